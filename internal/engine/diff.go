package engine

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// difference is a provider's plan for one object.
type difference struct {
	action         plan.Action
	prior, planned provider.Object
	// config is the resource's, after ignore_changes.
	config   cty.Value
	forcedBy state.Paths
	// resent names the pending attributes that an update sends again.
	resent []string
}

// diff plans the way from o, which may be nil, to the decoded configuration.
// For a Replace, planned is the update that could not be made.
func (r *resource) diff(o *object) (*difference, *diag.Failure) {
	if o == nil {
		return r.compare(provider.Object{Value: r.null()}, r.null())
	}
	r = r.finishing(o).heedingEdits(o)
	d, f := r.compare(o.Object, o.Value)
	if f != nil {
		return nil, f
	}
	return r.resend(o, d)
}

// compare plans from prior. What ignore_changes covers has the value that it has in kept, unless that is null.
func (r *resource) compare(prior provider.Object, kept cty.Value) (*difference, *diag.Failure) {
	if r.restoring {
		kept = r.null()
	}
	block := r.schema.Block
	d := &difference{prior: prior, config: r.ignoring(kept, r.config)}
	req := provider.PlanRequest{Type: r.typeName, Prior: prior, Config: d.config, Proposed: block.Proposed(prior.Value, d.config), Meta: r.meta}
	var resp provider.PlanResponse
	if f := r.client.Do(r.call(rules.Plan, gateway.Local), func(p provider.Provider) (_ provider.Diagnostics, err error) {
		resp, err = p.Plan(r.pass.ctx, req)
		return resp.Diagnostics, err
	}); f != nil {
		return nil, f
	}
	if !resp.Legacy || resp.Value.IsNull() {
		if f := r.fault("Provider produced invalid plan", "planned a value that the configuration does not allow", block.CheckPlan(prior.Value, d.config, resp.Value)...); f != nil {
			return nil, f
		}
	}
	d.planned = resp.Object
	switch {
	case resp.Legacy && r.block.IgnoreAll && !kept.IsNull():
		d.planned.Value = kept
	case resp.Legacy:
		d.planned.Value = block.StripWriteOnly(r.ignoring(kept, resp.Value))
	}
	if prior.Value.IsNull() {
		d.action = plan.Create
		return d, nil
	}
	d.forcedBy = r.forcing(slices.Concat(resp.RequiresReplace, r.block.ReplaceOn), prior.Value, d.planned.Value)
	switch {
	case len(d.forcedBy) > 0:
		d.action = plan.Replace
	case schema.KnownEqual(d.planned.Value, prior.Value):
		d.action = plan.NoOp
	default:
		d.action = plan.Update
	}
	return d, nil
}

// ignoring applies ignore_changes to v.
func (r *resource) ignoring(prior, v cty.Value) cty.Value {
	switch {
	case prior.IsNull():
		return v
	case r.block.IgnoreAll:
		return r.schema.Block.IgnoreAll(prior, v)
	case len(r.block.Ignore) == 0:
		return v
	}
	// The prior value of a write-only argument is null. Its version alone decides whether it is sent.
	ignored := slices.DeleteFunc(slices.Clone(r.block.Ignore), r.schema.Block.IsWriteOnly)
	if name, needed := r.plugin.Rules.DeleteNeeds(r.typeName, r.config); needed {
		// An imported object has none, and could never be deleted if that were kept.
		path := cty.GetAttrPath(name)
		if kept := schema.ValueAt(prior, path); kept.IsNull() || kept.RawEquals(cty.StringVal("")) {
			ignored = slices.DeleteFunc(ignored, path.Equals)
		}
	}
	return r.schema.Block.IgnoreChanges(prior, v, ignored)
}

// forcing keeps those of the provider's paths that do change.
func (r *resource) forcing(paths []cty.Path, prior, planned cty.Value) (forced state.Paths) {
	for _, path := range paths {
		before := schema.ValueAt(prior, path)
		after := schema.ValueAt(planned, path)
		changes := !schema.KnownEqual(before, after) && (!before.IsNull() || !after.IsNull())
		if (changes || r.schema.Block.IsWriteOnly(path)) && !forced.Has(path) {
			forced = append(forced, path)
		}
	}
	slices.SortFunc(forced, func(a, b cty.Path) int { return cmp.Compare(schema.PathString(a), schema.PathString(b)) })
	return forced
}

// planDelete lets the provider object to a delete, and returns what to apply.
func (r *resource) planDelete(prior provider.Object) (provider.Object, *diag.Failure) {
	return r.ask(r.call(rules.Plan, gateway.Local), func(p provider.Provider) (provider.Response, error) {
		resp, err := p.Plan(r.pass.ctx, provider.PlanRequest{Type: r.typeName, Prior: prior, Config: r.null(), Proposed: r.null(), Meta: r.meta})
		resp.Value = r.null()
		return resp.Response, err
	})
}

// afterSensitive returns what is sensitive in a value that replaces or updates o, which may be nil.
// An ignored attribute keeps its old value, and so its old mark.
func (r *resource) afterSensitive(v cty.Value, o *object) state.Paths {
	marked := r.marked
	if o != nil && (r.block.IgnoreAll || len(r.block.Ignore) > 0) {
		ignored := r.block.Ignore
		marked = union(marked, slices.DeleteFunc(slices.Clone(o.stored.Sensitive), func(path cty.Path) bool {
			return !r.block.IgnoreAll && !slices.ContainsFunc(ignored, path.HasPrefix)
		}))
	}
	return r.sensitive(v, marked)
}
