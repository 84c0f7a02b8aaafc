package engine

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/state"
)

// A block with a Memory has its declaration stored only once the object matches it. So an edit
// whose update failed is still an edit in the next plan.

// declaration returns what to store with an object that is as its block wants. It may be nil.
func (r *resource) declaration() *state.Declaration {
	if r.block.Memory == nil {
		return nil
	}
	return r.block.Memory.Declaration(r.config)
}

// attemptedDeclaration returns what to store while an update may have half worked. What it
// adds counts as given, so that undoing the edit removes it from the object again.
func (r *resource) attemptedDeclaration(last *state.Declaration) *state.Declaration {
	now := r.declaration()
	if now == nil || last == nil {
		return last
	}
	both := &state.Declaration{Label: now.Label, Given: map[string]int{}, Values: last.Values}
	maps.Copy(both.Given, last.Given)
	for path, n := range now.Given {
		if !state.Paths(r.block.UniqueNames).Has(cty.GetAttrPath(path)) { // undoing a rename that failed must not draw a new name
			both.Given[path] = max(n, last.Given[path])
		}
	}
	return both
}

// heedingEdits returns the resource with what has been edited since o was last applied:
// ignore_changes does not cover that, and what was removed has its default.
func (r *resource) heedingEdits(o *object) *resource {
	if r.block.Memory == nil {
		return r
	}
	edited := state.Paths(r.block.Memory.Edited(o.stored.Declaration, r.config))
	other := r.at(r.ref)
	other.config = r.block.Memory.WithDefaults(o.stored.Declaration, r.schema.Block, o.Value, r.config)
	other.block = new(*r.block)
	other.block.Ignore = slices.DeleteFunc(slices.Clone(r.block.Ignore), func(path cty.Path) bool { return edited.Has(path) })
	return other
}

// remember lets the front end object to a change that keeps o, and stores the declaration of an object that needs none.
func (p *planner) remember(r *resource, o *object, change *plan.Change) *diag.Failure {
	if r.block.Memory == nil {
		return nil
	}
	if reason := r.block.Memory.Objection(o.stored.Declaration, r.schema.Block, o.Value, change.After); reason != "" {
		return diag.Failf(r.where(), "An edit would have no effect", "%s", reason)
	}
	stored, _ := p.draft.prior(r.ref)
	if now := r.declaration(); change.Action == plan.NoOp && stored != nil && !now.Equal(stored.Declaration) {
		stored = new(*stored)
		stored.Declaration = now
		p.draft.keep(state.Record{Put: []state.Entry{{Ref: r.ref, Object: stored}}})
	}
	return nil
}
