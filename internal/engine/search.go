package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// listingLife is how long a listing serves the creates that follow it, so that many siblings cost one.
const listingLife = 30 * time.Second

// search lists the objects among which is what a create made, when the service chooses its identity.
type search struct {
	rules.Search
	// query is equal for two searches that ask the same and get answers of the same form.
	query string
}

// listed is one answer to a search.
type listed struct {
	provider.ImportRequest
	// key is the import id, or else the identity as JSON.
	key string
}

// search returns the search of a rule, or else one by the type's list resource.
func (r *resource) search(planned cty.Value) (search, bool) {
	planned = cty.UnknownAsNull(planned) // as the intent has it
	s, ok := r.plugin.Rules.Search(r.typeName, planned)
	if !r.plugin.Rules.HasFinder(r.typeName) {
		s.Config, ok = r.listConfig(planned)
	}
	source := s.DataType + s.Action
	if !ok || source == "" && r.schema.List == nil {
		return search{}, false
	}
	if source == "" {
		source = fmt.Sprint(r.schema.Identity.Version, r.schema.Identity.Block.Type().GoString())
	}
	return search{Search: s, query: digest(r.typeName + " " + source + " " + jsonOf(s.Config))}, true
}

// keyOf returns what tells an object from the others of its type, or "".
func (r *resource) keyOf(v cty.Value) string { return textOf(v, r.plugin.Rules.Key(r.typeName)) }

// listConfig gives each argument of the list resource the planned value of that name.
func (r *resource) listConfig(planned cty.Value) (cty.Value, bool) {
	if r.schema.List == nil {
		return cty.NilVal, false
	}
	given := map[string]cty.Value{}
	for name, attr := range r.schema.List.Attributes {
		if own := r.schema.Block.Attributes[name]; own != nil && !schema.IsEmpty(planned.GetAttr(name)) {
			given[name] = planned.GetAttr(name)
		} else if attr.Required {
			return cty.NilVal, false
		}
	}
	return cty.ObjectVal(given), true
}

// list runs a search, and reports whether it got a whole answer. It fails only if no call can be made at all.
func (l looker) list(s search) (_ []listed, ok bool, _ *diag.Failure) {
	ask := l.listByResource
	if s.DataType != "" {
		ask = l.listByData
	} else if s.Action != "" {
		ask = l.listByAction
	}
	all, ok, f := ask(s)
	if f != nil && l.stops(f) == nil {
		return nil, f.Text != "" && s.NotFound(f.Text), nil
	}
	return all, ok, f
}

func (l looker) listByData(s search) ([]listed, bool, *diag.Failure) {
	result, f := l.readData(s.DataType, s.Config)
	if f != nil || result == cty.NilVal {
		return nil, false, f
	}
	ids, ok := s.ImportIDs(result)
	return l.byID(ids), ok, nil
}

func (l looker) listByAction(s search) ([]listed, bool, *diag.Failure) {
	found, err := l.client.Inspect(s.Action, s.Params)
	return l.byID(found.Listed), err == nil, nil
}

func (l looker) byID(ids []string) (all []listed) {
	for _, id := range ids {
		all = append(all, listed{provider.ImportRequest{Type: l.typeName, ID: id}, id})
	}
	return all
}

func (l looker) listByResource(s search) (all []listed, ok bool, _ *diag.Failure) {
	config, ok := ruleConfig(l.schema.List, s.Config)
	if !ok {
		return nil, false, nil
	}
	var identities []cty.Value
	_, f := l.ask(gateway.Looking, func(ctx context.Context, p provider.Provider) (resp provider.Response, err error) {
		identities, resp.Diagnostics, err = p.List(ctx, provider.DataRequest{Type: l.typeName, Config: config})
		return resp, err
	})
	for _, identity := range identities {
		all = append(all, listed{provider.ImportRequest{Type: l.typeName, Identity: identity}, jsonOf(identity)})
	}
	return all, f == nil, f
}

// listing is what a search found before some creates.
type listing struct {
	mu       sync.Mutex
	at       time.Time
	existing []string
}

// lookBefore notes in the intent what exists already. Without that, an object found
// after a crash might be someone else's. A look that is refused only leaves the note out.
func (t *task) lookBefore(intent *state.Intent, planned provider.Object) *diag.Failure {
	if intent.Repeatable || t.pass.cache.unanswered.Has(t.res.typeName) {
		return nil
	}
	l := looker{resource: t.res, hurried: true}
	if lookup, ok := t.res.lookup(planned); ok {
		s, f := l.look(lookup)
		intent.Absent = s.absent
		if s.found {
			intent.Existing = []string{digest(jsonOf(s.Value))}
		}
		return f
	}
	s, ok := t.res.search(planned.Value)
	if !ok {
		return nil
	}
	if !s.Complete() {
		l.timeout = unruledListTimeout
	}
	before := t.applier.searches.listings.Get(t.res.provider.addr.String()+s.query, func() *listing { return new(listing) })
	before.mu.Lock()
	defer before.mu.Unlock()
	if now := t.pass.clock.Now(); now.Sub(before.at) > listingLife {
		if t.pass.cache.unanswered.Has(t.res.typeName) {
			return nil
		}
		all, ok, f := l.list(s)
		if !ok {
			return f
		}
		before.at = now
		before.existing = nil
		for _, one := range all {
			before.existing = append(before.existing, digest(one.key))
		}
		slices.Sort(before.existing)
	}
	intent.Search = s.query
	intent.Existing = before.existing
	return nil
}
