package engine

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// update plans an update again and applies it.
func (t *task) update() (*object, *diag.Failure) {
	o, f := t.res.open(t.applier.journal.object(t.res.ref))
	if f != nil {
		return nil, f
	}
	t.report.ID = idOf(o.Value, o.stored.Sensitive)
	if t.applier.damage.risk.BeforeUse[t.res.ref] {
		if o, f = t.checkBeforeUpdate(o); f != nil {
			return nil, f
		}
	}
	d, f := t.res.diff(o)
	switch {
	case f != nil:
		return nil, f
	case d.action == plan.Replace:
		return nil, t.contradicts(fmt.Errorf("%s forces a replacement", schema.PathString(d.forcedBy[0])))
	}
	if f := t.keepsPromise(d); f != nil {
		return nil, f
	}
	if d.action == plan.Update {
		return t.sendUpdates(o, d)
	}
	// Only what is sensitive, or what the object depends on, can have changed.
	next := t.updated(o)
	if !sameSensitivity(o.Value, o.stored.Sensitive, next.Sensitive) {
		t.start()
	}
	t.applier.journal.record(&state.Record{Put: []state.Entry{{Ref: t.res.ref, Object: &next}}})
	return &object{Object: o.Object, stored: &next}, nil
}

// updated returns o's stored form with what the configuration now says of it.
func (t *task) updated(o *object) state.Object {
	next := *o.stored
	if next.Unfinished {
		next = *finished(&next)
	}
	next.Sensitive = t.res.afterSensitive(o.Value, o)
	next.Deps = t.change.Deps
	next.CreateFirst = t.change.CreateFirst
	next.Declaration = t.res.declaration()
	return next
}

// sendUpdates sends an update until it succeeds or fails for good.
func (t *task) sendUpdates(o *object, d *difference) (*object, *diag.Failure) {
	c := t.res.call(rules.Update, gateway.Proving)
	unsure, f := t.provide(c, d.planned.Value)
	if f != nil {
		return nil, f
	}
	for {
		var fault *diag.Failure
		a := t.try(c, func(p provider.Provider) (provider.Diagnostics, error) {
			intent := &state.Intent{Op: state.OpUpdate}
			meanwhile := t.res.attempted(o, d.planned.Value)
			meanwhile.stored.Deps = addr.MergeDeps(o.stored.Deps, t.change.Deps) // it may be using either
			meanwhile.stored.Declaration = t.res.attemptedDeclaration(o.stored.Declaration)
			if err := t.begin(intent, meanwhile.stored); err != nil {
				return nil, err
			}
			resp, err := p.Apply(t.pass.ctx, provider.ApplyRequest{Type: t.res.typeName, Prior: d.prior.Value, Planned: d.planned, Config: d.config, Meta: t.res.meta})
			o, fault = t.recordUpdate(o, meanwhile, intent, d, resp, err)
			return resp.Diagnostics, err
		})
		if a.Failure == nil {
			return o, fault
		} else if !a.Retry {
			return nil, t.blame(a.Failure, unsure)
		}
		if !a.Sent || a.Verdict.Rejected {
			continue
		}
		// Some of it may have taken effect.
		if o, d, f = t.planAgain(o); f != nil {
			return nil, f
		} else if d.action == plan.NoOp {
			next := t.updated(o)
			next.Changed = t.pass.clock.Now().UTC()
			t.applier.journal.record(&state.Record{Put: []state.Entry{{Ref: t.res.ref, Object: &next}}})
			return &object{Object: o.Object, stored: &next}, nil
		}
	}
}

// recordUpdate stores the answer to an update. After an error, what was sent stays pending
// whatever the provider returns: the old SDK returns the values that were asked for.
func (t *task) recordUpdate(old, meanwhile *object, intent *state.Intent, d *difference, resp provider.Response, err error) (*object, *diag.Failure) {
	record := &state.Record{End: []state.Ending{intent.Ending()}}
	defer t.record(record)
	if err != nil || resp.Value.IsNull() {
		if err == nil && !resp.Diagnostics.HasErrors() {
			return meanwhile, t.checkResult(d, resp)
		}
		return meanwhile, nil
	}
	v := resp.Object
	like := t.updated(old)
	v.Value = t.res.schema.Block.StripWriteOnly(v.Value)
	like.Pending = nil
	if v.Identity == cty.NilVal || v.Identity.IsNull() {
		v.Identity = old.Identity
	}
	var pending map[string]cty.Value
	var fault *diag.Failure
	if resp.Diagnostics.HasErrors() {
		kept := map[string]cty.Value{}
		for name, now := range v.Value.AsValueMap() {
			if _, sent := meanwhile.pending[name]; sent || !now.IsWhollyKnown() || now.IsNull() {
				kept[name] = old.Value.GetAttr(name)
			}
		}
		v.Value = withAttributes(v.Value, kept)
		like = *meanwhile.stored
		pending = meanwhile.pending
	} else {
		like.Changed = t.pass.clock.Now().UTC()
		fault = t.checkResult(d, resp)
		t.res.client.Remember(provider.ReadRequest{Type: t.res.typeName, Prior: old.Object, Meta: t.res.meta})
	}
	o, f := t.res.store(v, like)
	if f != nil {
		return meanwhile, f
	}
	t.res.setPending(o, pending)
	record.Put = []state.Entry{{Ref: t.res.ref, Object: o.stored}}
	return o, fault
}

// planAgain reads an object after an update that may have half worked, and plans what is left.
func (t *task) planAgain(o *object) (*object, *difference, *diag.Failure) {
	now, pending, f := t.res.reread(o.Object, o.pending)
	if f != nil {
		return nil, nil, f
	} else if now.Value.IsNull() {
		return nil, nil, t.contradicts(errors.New("the object is gone"))
	}
	if o, f = t.res.store(now, *o.stored); f != nil {
		return nil, nil, f
	}
	t.res.setPending(o, pending)
	d, f := t.res.diff(o)
	if f == nil && d.action == plan.Replace {
		f = t.contradicts(errors.New("the update has become a replacement"))
	}
	return o, d, f
}
