package engine

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// orphans plans the removal of the stored objects that no goal claims.
type orphans struct {
	pass      *pass
	req       plan.Request
	draft     *draft
	selection *selection
	refresher *refresher
	providers *providerFinder
	renames   *renames
	servers   *servers

	protections *protections
}

var absenceReasons = map[program.Absence]plan.Reason{
	program.NoModule: plan.BecauseNoModule, program.NoBlock: plan.BecauseNoBlock, program.WrongRepetition: plan.BecauseRepetition,
	program.NoIndex: plan.BecauseCountIndex, program.NoEachKey: plan.BecauseEachKey, program.Disabled: plan.BecauseDisabled,
}

// plan finds the orphans and plans each. In a destroy, every object is one.
func (o *orphans) plan() {
	var refs []state.Ref
	for ref := range o.draft.stored.Objects {
		refs = append(refs, ref)
	}
	for ref, intent := range o.draft.stored.Intents {
		if o.draft.stored.Objects[ref] == nil && intent.Op == state.OpCreate && !intent.Repeatable {
			refs = append(refs, ref)
		}
	}
	// One goroutine for each block is enough to find the few orphans among many objects.
	blocks := map[addr.Block][]state.Ref{}
	for _, ref := range refs {
		if ref.Instance.Resource.Mode == addr.Managed && o.selection.isChosen(ref) {
			blocks[ref.Instance.Block()] = append(blocks[ref.Instance.Block()], ref)
		}
	}
	var groups [][]state.Ref
	for _, group := range blocks {
		groups = append(groups, group)
	}
	concurrent.Each(groups, func(group []state.Ref) {
		reasons := map[state.Ref]plan.Reason{}
		orphans := slices.DeleteFunc(group, func(ref state.Ref) bool {
			reason, is := o.orphaned(ref)
			if is {
				reasons[ref] = reason
			}
			return !is
		})
		concurrent.Each(orphans, func(ref state.Ref) { o.pass.diags.Failed(ref.String(), o.planRemoval(ref, reasons[ref])) })
	})
}

func (o *orphans) orphaned(ref state.Ref) (plan.Reason, bool) {
	if o.req.Mode == plan.Destroy {
		return "", true
	}
	goal, absence, _ := o.pass.run.Find(ref.Instance)
	switch {
	case absence == program.Undecided && o.req.Mode == plan.Normal:
		o.draft.locked(func() { o.draft.undecided = append(o.draft.undecided, ref) })
		return "", false
	case ref.Deposed != "":
		if goal != nil && o.req.Mode == plan.Normal {
			goal.Outcome() // its instance may take it back
		}
		return "", true
	case absence == program.NoBlock && o.draft.moves[ref.Instance].Range != nil:
		return plan.BecauseNoMoveTarget, true
	}
	return absenceReasons[absence], absence != program.Present
}

// planRemoval plans to delete or forget one object. A refresh only reads it.
func (o *orphans) planRemoval(ref state.Ref, reason plan.Reason) *diag.Failure {
	stored, intent := o.draft.prior(ref)
	if stored == nil && intent != nil {
		stored = intent.Planned
	} else if stored == nil { // it was read for a provider's sake, and is gone
		return nil
	}
	if removal := o.pass.program.Removal(ref.Instance); removal != nil && removal.Forget && o.req.Mode != plan.RefreshOnly {
		return o.planForget(ref, reason)
	}
	if intent == nil && o.pass.retains(ref, stored) && o.req.Mode != plan.RefreshOnly {
		return o.planForget(ref, reason)
	}
	b, standsIn := o.providers.providerFor(ref, stored)
	if wait := o.draft.providerDelay(b, ref); wait != nil {
		o.draft.putOff(ref, b, b.trace, wait)
		return nil
	}
	if o.req.Mode == plan.Destroy && b.hasNoServer() {
		if gone, wait := o.servers.serverIsGone(b, stored); gone {
			return o.planForget(ref, reason)
		} else if wait != nil {
			o.draft.putOff(ref, nil, b.trace, wait)
			return nil
		}
	} else if b.unknown != cty.NilVal && o.req.Mode == plan.RefreshOnly {
		return nil
	}
	res, f := b.resource(ref)
	if f != nil {
		return f
	}
	res.deps = stored.Deps
	l := o.refresher.load(res)
	f = l.failure
	if f == nil && l.object != nil && o.req.Mode != plan.RefreshOnly {
		f = o.planDelete(res, l, reason, standsIn, stored.Provider)
	}
	if l.inDoubt {
		o.draft.putOff(ref, nil, b.trace, doubted())
	} else if f != nil && f.Early {
		o.draft.putOff(ref, b, b.trace, b.notReady())
		return nil
	}
	return f
}

func (o *orphans) planDelete(res *resource, l loaded, reason plan.Reason, standsIn bool, madeBy addr.ProviderConfig) *diag.Failure {
	if o.pass.retains(res.ref, l.stored) {
		return o.planForget(res.ref, reason)
	}
	if f := o.pass.checkProtection(res.ref, l.stored, "the plan would delete it"); f != nil {
		return f
	}
	if _, f := res.planDelete(l.Object); f != nil {
		return f
	}
	change := &plan.Change{
		Ref: res.ref, Provider: res.provider.addr, Action: plan.Delete, Reason: reason, Import: l.imported,
		Before: l.Value, BeforeSensitive: l.stored.Sensitive, After: res.null(), Deps: storable(res.provider.trace.Deps),
	}
	if o.req.Mode == plan.Normal {
		change.CreateFirst = l.stored.CreateFirst || res.ref.Deposed != "" || res.block != nil && res.block.CreateFirst
	}
	if standsIn {
		change.StandsInFor = madeBy
	}
	o.protections.note(res, l.object, change)
	o.renames.noteDelete(res, l.object, change)
	o.draft.add(change)
	return nil
}

// planForget needs no provider configuration, as that may have gone with the block.
func (o *orphans) planForget(ref state.Ref, reason plan.Reason) *diag.Failure {
	stored, intent := o.draft.prior(ref)
	if stored == nil {
		o.draft.putOff(ref, nil, program.Trace{}, doubted())
		return nil
	}
	decoded, f := o.pass.decodeOffline(ref, stored)
	if f != nil {
		return f
	}
	if intent != nil && intent.Op != state.OpCreate {
		o.draft.keep(state.Record{End: []state.Ending{intent.Ending()}})
	}
	change := &plan.Change{
		Ref: ref, Provider: stored.Provider, Action: plan.Forget, Reason: reason, Retains: o.pass.retains(ref, stored),
		Before: decoded.Value, BeforeSensitive: decoded.stored.Sensitive, After: cty.NullVal(decoded.Value.Type()),
	}
	if composite, ok := o.pass.program.(program.Composite); ok && o.req.Mode == plan.Normal {
		change.CreateFirst = composite.RemovesLast(change)
	}
	o.draft.add(change)
	return nil
}
