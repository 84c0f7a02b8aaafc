package engine

import (
	"cmp"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/state"
)

// renames keeps the delete of an object from taking another that is the same remote one.
type renames struct {
	pass  *pass
	draft *draft
	// names and deletes are guarded by the draft's lock.
	names    []nameChange
	deletes  []namedDelete
	newNames concurrent.Map[objectName, bool]
}

// nameChange is a change that gives up or takes the name of a remote object.
type nameChange struct {
	name     objectName
	change   *plan.Change
	acquires bool
	// recoverable says that the object keeps its name after it is deleted.
	recoverable bool
}

type namedDelete struct {
	res    *resource
	change *plan.Change
	names  []objectName
}

type objectName struct{ namespace, typeName, name string }

// namespace says where the names of a provider's objects are unique, as far as Corbel knows.
func (b *binding) namespace() string { return cmp.Or(b.target, b.addr.String()) }

// noteNames records the names that a change frees and takes, where a rule or an identity gives them.
func (r *renames) noteNames(res *resource, c *plan.Change) {
	namespace := res.provider.namespace()
	var found []nameChange
	if c.Action == plan.Delete || c.Action == plan.Replace {
		if name, ok := res.nameOf(c.Before); ok {
			recovery, _ := res.plugin.Rules.Recovery(res.typeName, c.Before)
			found = append(found, nameChange{name: objectName{namespace, res.typeName, name}, change: c, recoverable: recovery.Window > 0})
		}
	}
	if c.Action == plan.Create || c.Action == plan.Replace {
		if name, ok := res.nameOf(c.After); ok {
			found = append(found, nameChange{name: objectName{namespace, res.typeName, name}, change: c, acquires: true})
		}
	}
	if len(found) > 0 {
		r.draft.locked(func() { r.names = append(r.names, found...) })
	}
	for _, n := range found {
		if n.acquires {
			r.newNames.Set(n.name, true)
		}
	}
}

// followRenames makes each create wait for the delete of the object that has
// its name. In the other order the delete would take the new object with it.
func (r *renames) followRenames() {
	freed := map[objectName]nameChange{}
	for _, n := range r.names {
		if !n.acquires && r.draft.changes[n.change.Ref] == n.change && n.change.Deletes() {
			freed[n.name] = n
		}
	}
	for _, n := range r.names {
		old, ok := freed[n.name]
		if !n.acquires || !ok || old.change.Action == plan.Replace && old.change.CreateFirst {
			continue
		}
		n.change.Restores = n.change.Restores || old.recoverable
		if old.change != n.change {
			n.change.Follows = append(n.change.Follows, old.change.Ref)
		}
	}
}

// noteDelete remembers an object that the plan deletes, for forgetKept.
func (r *renames) noteDelete(res *resource, o *object, c *plan.Change) {
	r.noteNames(res, c)
	if names := res.namesOf(o); len(names) > 0 {
		r.draft.locked(func() { r.deletes = append(r.deletes, namedDelete{res, c, names}) })
	}
}

// forgetKept turns the delete of an object that another address holds too into a forget, since it would take both.
func (r *renames) forgetKept() {
	readers := map[string]*resource{}
	for _, d := range r.deletes {
		readers[d.res.typeName] = d.res
	}
	if len(readers) == 0 {
		return
	}
	kept := map[objectName]addr.Instance{}
	for _, ref := range r.draft.plan.Prior.Refs() {
		res := readers[ref.Instance.Resource.Type]
		c := r.draft.changes[ref]
		if res == nil || ref.Deposed != "" || ref.Instance.Resource.Mode != addr.Managed || c != nil && c.Removes() {
			continue
		}
		if o, f := res.open(r.draft.plan.Prior.Objects[ref]); f == nil {
			for _, name := range res.namesOf(o) {
				kept[name] = ref.Instance
			}
		}
	}
	for _, d := range r.deletes {
		for _, name := range d.names {
			if holder, ok := kept[name]; ok {
				d.change.Action = plan.Forget
				d.change.KeptAs = holder
			}
		}
	}
}

// namesOf returns what an object shares only with itself: its name by a rule, and its identity.
func (r *resource) namesOf(o *object) (names []objectName) {
	namespace := cmp.Or(o.stored.Target, o.stored.Provider.String())
	if l, ok := r.plugin.Rules.Lookup(r.typeName, o.Value); ok {
		names = append(names, objectName{namespace, r.typeName, l.Name})
	}
	if len(o.stored.Identity) > 0 && r.isWholeIdentity(o.Identity) {
		names = append(names, objectName{namespace, r.typeName, "identity " + string(o.stored.Identity)})
	}
	return names
}

// isWholeIdentity is false for the identities full of nulls that providers give to some old objects.
func (r *resource) isWholeIdentity(identity cty.Value) (some bool) {
	if identity == cty.NilVal || identity.IsNull() {
		return false
	}
	for name, v := range identity.AsValueMap() {
		blank := v.IsNull() || v.RawEquals(cty.StringVal(""))
		if blank && r.schema.Identity.Block.Attributes[name].Required {
			return false
		}
		some = some || !blank
	}
	return some
}

func (t *task) noteMade(o *object) {
	names := t.res.namesOf(o)
	t.applier.mu.Lock()
	defer t.applier.mu.Unlock()
	for _, name := range names {
		t.applier.made[name] = t.res.ref.Instance
	}
}

// forgetIfMadeAgain drops an old object from the state if a create of this round has written over it. It reports whether it did.
func (t *task) forgetIfMadeAgain(o *object) bool {
	for _, name := range t.res.namesOf(o) {
		t.applier.mu.Lock()
		holder, made := t.applier.made[name]
		t.applier.mu.Unlock()
		if !made {
			continue
		}
		event := t.res.event(Notice)
		event.Message = "It is the same remote object as the new " + holder.String() + ", so it is not deleted."
		t.pass.emit(event)
		t.report.Action = plan.Forget
		t.start()
		t.applier.journal.record(&state.Record{Drop: []state.Ref{t.res.ref}})
		return true
	}
	return false
}

// sameObject reports whether a stored object and v have one id, or one name by a rule.
func (r *resource) sameObject(stored *state.Object, v cty.Value) bool {
	old, err := decodeStored(r.schema, stored)
	if err != nil {
		return false
	}
	if key := r.keyOf(v); key != "" && key == r.keyOf(old.Value) {
		return true
	}
	was, wasNamed := r.plugin.Rules.Lookup(r.typeName, old.Value)
	is, isNamed := r.plugin.Rules.Lookup(r.typeName, v)
	return wasNamed && isNamed && was.Name == is.Name
}
