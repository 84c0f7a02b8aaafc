package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// A create whose object has no name of its own is settled by a search. The creates of one type are
// settled together, because identical ones, such as two route tables of a VPC, fit the same objects.

// listingLag is how long a service may take to list a new object.
const listingLag = 10 * time.Second

// inquiry looks into the unnamed creates of one type and target.
type inquiry struct {
	looker
	// owned holds the key, the name and the identity of each object of the type that the state has.
	owned map[string]bool
	// listings and objects hold what was asked already, by query and by key. A listing that failed is nil.
	listings map[string]*[]listed
	objects  map[string]lookResult
}

// suspect is one create of an inquiry.
type suspect struct {
	claim
	intent  *state.Intent
	planned cty.Value
	// completed holds the fitting objects, with the planned values that no read can see.
	completed map[string]lookResult
	// exhausted says that whatever the create made is among the claim's objects.
	exhausted bool
}

func (r *resource) newInquiry(s *state.State) *inquiry {
	q := &inquiry{looker: looker{resource: r}, owned: map[string]bool{}, listings: map[string]*[]listed{}, objects: map[string]lookResult{}}
	key := r.plugin.Rules.Key(r.typeName)
	for ref, o := range s.Objects {
		if ref.Instance.Resource.Mode == addr.Managed && ref.Instance.Resource.Type == r.typeName {
			var attributes map[string]string
			_ = json.Unmarshal(o.Attributes, &attributes) // it goes on past the attributes that are not text
			q.owned[attributes[key]] = true
			if v, err := decodeStored(r.schema, o); err == nil {
				name, _ := r.nameOf(v.Value)
				q.owned[name] = true
			}
			q.owned[o.Flatmap[key]] = true
			q.owned[string(o.Identity)] = true
		}
	}
	delete(q.owned, "")
	return q
}

// siblings returns the open creates that a search must settle together with intent, which need not be open.
func (r *resource) siblings(s *state.State, intent *state.Intent) []*state.Intent {
	all := slices.DeleteFunc(s.InDoubt(), func(other *state.Intent) bool {
		if other.ID == intent.ID || other.Op != state.OpCreate || other.Ref.Instance.Resource.Type != r.typeName || placeOf(other) != placeOf(intent) {
			return true
		}
		_, named := r.lookupOf(other)
		return named
	})
	all = append(all, intent)
	slices.SortFunc(all, func(a, b *state.Intent) int { return a.Ref.Compare(b.Ref) })
	return all
}

// placeOf is equal for two creates that the same provider could have made.
func placeOf(intent *state.Intent) string {
	return cmp.Or(intent.Planned.Target, intent.Planned.Provider.String())
}

// investigateUnnamed finds out what became of a create and its siblings in s, by intent id.
// Unless patient, it does not wait for a listing to catch up, and finding nothing proves nothing.
func (r *resource) investigateUnnamed(s *state.State, intent *state.Intent, patient bool) (map[string]lookResult, *diag.Failure) {
	intents := r.siblings(s, intent)
	latest := slices.MaxFunc(intents, func(a, b *state.Intent) int { return a.Time.Compare(b.Time) })
	wait := min(latest.Time.Add(listingLag).Sub(r.pass.clock.Now()), listingLag)
	results, f := r.newInquiry(s).settle(intents)
	// Only a create that seems to have made nothing is sent again, and so could be doubled.
	isAbsent := func(i *state.Intent) bool { return results[i.ID].absent }
	if f != nil || wait <= 0 || !patient || !slices.ContainsFunc(intents, isAbsent) {
		return results, f
	}
	select {
	case <-r.pass.ctx.Done():
		return nil, diag.Halted
	case <-r.pass.clock.After(wait):
		return r.newInquiry(s).settle(intents)
	}
}

func (q *inquiry) settle(intents []*state.Intent) (map[string]lookResult, *diag.Failure) {
	var suspects []*suspect
	var claims []claim
	for _, intent := range intents {
		s, f := q.examine(intent)
		if f != nil {
			return nil, f
		}
		suspects = append(suspects, s)
		claims = append(claims, s.claim)
	}
	given, disputed := pair(claims, func(i, j int) bool { return q.interchangeable(suspects[i].planned, suspects[j].planned) })
	results := map[string]lookResult{}
	for i, s := range suspects {
		if given[i] != "" {
			results[s.intent.ID] = s.completed[given[i]]
			continue
		}
		var result lookResult
		for _, key := range slices.Concat(s.fitting, s.unsure) {
			if !slices.Contains(given, key) {
				result.candidates = append(result.candidates, q.objects[key])
			}
		}
		result.absent = s.exhausted && !disputed[i] && len(result.candidates) == 0
		results[s.intent.ID] = result
	}
	return results, nil
}

// interchangeable reports whether an update can turn what one create first asked for into the other's object.
// If not, and both fit one object, they differ in something that no read can see.
func (q *inquiry) interchangeable(a, b cty.Value) bool {
	for name, v := range q.arguments(a) {
		if !v.RawEquals(b.GetAttr(name)) && !q.plugin.Rules.SetLater(q.typeName, name) {
			return false
		}
	}
	return true
}

// examine sorts the objects that are new since a create began, and that the state does not own.
func (q *inquiry) examine(intent *state.Intent) (*suspect, *diag.Failure) {
	s := &suspect{intent: intent, planned: q.plannedObject(intent).Value, completed: map[string]lookResult{}}
	search, ok := q.search(s.planned)
	if !ok {
		return s, nil
	}
	if _, asked := q.listings[search.query]; !asked {
		all, ok, f := q.list(search)
		if f != nil {
			return nil, f
		}
		q.listings[search.query] = nil
		if ok {
			q.listings[search.query] = &all
		}
	}
	all := q.listings[search.query]
	if all == nil {
		return s, nil
	}
	s.exhausted = search.Complete()
	for _, one := range *all {
		if q.owned[one.key] || intent.Search == search.query && slices.Contains(intent.Existing, digest(one.key)) {
			continue
		}
		if f := q.judge(s, search, one); f != nil {
			return nil, f
		}
	}
	return s, nil
}

// judge adds an object to the suspect's claim, unless it is shown not to be the create's work.
func (q *inquiry) judge(s *suspect, search search, one listed) *diag.Failure {
	o, fetched := q.objects[one.key]
	if !fetched {
		var f *diag.Failure
		if o, f = q.fetch(one.ImportRequest); q.stops(f) != nil {
			return f
		}
		o.id = cmp.Or(o.id, one.key)
		q.objects[one.key] = o
	}
	if o.absent || o.found && (q.owns(o) || search.Excludes(o.Value)) {
		return nil
	}
	readable := o.found
	var f *diag.Failure
	if readable {
		if o.Object, readable, f = q.complete(o.Object, s.planned); q.stops(f) != nil {
			return f
		}
	}
	if !readable {
		s.unsure = append(s.unsure, one.key)
		return nil
	}
	differences, f := q.differences(o.Object, s.planned)
	if f != nil {
		return f
	}
	isOthers := func(name string) bool {
		want := s.planned.GetAttr(name)
		return slices.Contains(search.Same, name) && !schema.IsEmpty(want) && !includes(o.Value.GetAttr(name), want)
	}
	unexplained := func(name string) bool { return !q.mayFollow(name, o.Value.GetAttr(name)) }
	switch {
	case slices.ContainsFunc(differences, isOthers):
	case s.intent.Search != search.query, search.Doubts(o.Value), slices.ContainsFunc(differences, unexplained), q.madeAtAnotherTime(s.intent, search, o):
		s.unsure = append(s.unsure, one.key)
	default:
		s.fitting = append(s.fitting, one.key)
		s.completed[one.key] = o
		if len(differences) == 0 {
			s.exact = append(s.exact, one.key)
		}
	}
	return nil
}

func (q *inquiry) madeAtAnotherTime(intent *state.Intent, search search, o lookResult) bool {
	created, dated := search.Created(o.Value, func(dataType string, config cty.Value) cty.Value {
		if result, f := q.readData(dataType, config); f == nil {
			return result
		}
		return cty.NilVal
	})
	return dated && !madeDuring(intent, created)
}

func (q *inquiry) owns(o lookResult) bool {
	name, _ := q.nameOf(o.Value)
	return q.owned[q.keyOf(o.Value)] || q.owned[name] || q.isWholeIdentity(o.Identity) && q.owned[jsonOf(o.Identity)]
}

// searches is what the unnamed creates of a round share.
type searches struct {
	listings concurrent.Lazy[string, *listing]
	// inFlight is held for reading while a create of the type is sent, and for writing while one
	// is settled. Otherwise a search could take the object of a create that is about to be answered.
	inFlight concurrent.Lazy[string, *sync.RWMutex]
	// mayBeDoubled holds the creates that worked, and that the provider may have sent twice.
	mayBeDoubled concurrent.Map[state.Ref, sentCreate]
}

type sentCreate struct {
	res    *resource
	intent *state.Intent
}

func (s *searches) lock(typeName string) *sync.RWMutex {
	return s.inFlight.Get(typeName, func() *sync.RWMutex { return new(sync.RWMutex) })
}

// reportDoubles warns of objects that look like ones that this round made, and that no create returned.
// A provider's SDK repeats a request whose reply was lost, and not every service notices.
func (a *applier) reportDoubles() {
	creates := a.searches.mayBeDoubled.Values()
	if len(creates) == 0 {
		return
	}
	slices.SortFunc(creates, func(x, y sentCreate) int { return x.res.ref.Compare(y.res.ref) })
	s := a.journal.snapshot()
	inquiries := map[string]*inquiry{}
	for _, c := range creates {
		if len(c.res.siblings(s, c.intent)) > 1 { // the object may be that of a create in doubt
			continue
		}
		group := c.res.provider.addr.String() + " " + c.res.typeName
		if inquiries[group] == nil {
			inquiries[group] = c.res.newInquiry(s)
			inquiries[group].hurried = true
		}
		q := inquiries[group]
		found, f := q.examine(c.intent)
		if f != nil || len(found.fitting) == 0 {
			continue
		}
		var ids []string
		for _, key := range found.fitting {
			ids = append(ids, q.objects[key].id)
			q.owned[key] = true // it is reported once
		}
		a.pass.diags.AddFor(c.res.ref.String(), diag.Warningf(c.res.where(), "An object may have been made twice",
			"While %s was being created, another like it appeared, which is in no state of this configuration: %s.\n\n"+
				"A provider repeats a request whose reply was lost. If nobody else made it, delete it.", c.res.ref, strings.Join(ids, ", ")))
	}
}
