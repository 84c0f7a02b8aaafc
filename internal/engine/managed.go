package engine

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// candidate is an instance of the configuration on its way to a change.
type candidate struct {
	res  *resource
	goal program.Goal
	args program.Body
	// trace is all that it read, its provider included.
	trace program.Trace
}

// planManaged plans one instance of a resource block.
func (p *planner) planManaged(i program.Goal) program.Outcome {
	c := &candidate{goal: i}
	ref := state.Ref{Instance: i.Addr()}
	if len(p.req.Excludes) > 0 { // what reads an excluded object is not even refreshed
		c.args = i.Read()
		if c.args.Trace().Held.Kind == program.Excluded {
			return excluded(i.Addr())
		}
	}
	if o, ok := p.attach(c); !ok {
		return o
	}
	// The refresh needs only the provider, so it does not wait for the instance's dependencies.
	if stored := p.draft.stored.Objects[ref]; stored != nil {
		c.res.deps = stored.Deps
	}
	l := p.refresher.load(c.res)
	if l.failure != nil {
		return p.giveUp(c, l.failure)
	} else if l.inDoubt {
		return p.draft.putOff(ref, nil, c.trace, doubted())
	}
	if o, ok := p.readScope(c); !ok {
		return o
	}
	c.res.block = p.pass.blockAt(p.pass.run, ref.Instance)
	watches, watched := c.args.Triggers()
	c.trace = program.Join(c.trace, watched)
	if o, ok := p.mayGoOn(c); !ok {
		return o
	}
	if stored := p.draft.stored.Objects[ref]; l.object == nil && stored == nil {
		var wait *delay
		if l, wait = p.planImport(c); wait != nil {
			return p.draft.putOff(ref, nil, c.trace, wait)
		} else if l.failure != nil {
			return p.giveUp(c, l.failure)
		}
	}
	if c.res.block.Undeclared {
		return p.noteUndeclared(c, l)
	}
	change, f := p.decide(c, l, watches)
	if f != nil {
		return p.giveUp(c, f)
	}
	p.draft.add(change)
	o := program.Outcome{Value: funcs.MarkSensitive(change.After, change.AfterSensitive), Read: c.trace, Changing: change.Action != plan.NoOp}
	o.Replacing = change.Action == plan.Create || change.Action == plan.Replace
	if l.object != nil {
		o.Changed = l.stored.Changed
	}
	return o
}

// attach finds the candidate's provider. If it cannot be used, the outcome says so.
func (p *planner) attach(c *candidate) (program.Outcome, bool) {
	ref := state.Ref{Instance: c.goal.Addr()}
	b, t := p.pass.providerOf(c.goal)
	c.trace = t
	if t.Failed {
		return broken, false
	}
	if b == nil {
		return p.draft.putOff(ref, nil, t, unknownProviderKey(t)), false
	}
	if wait := p.draft.providerDelay(b, ref); wait != nil {
		return p.draft.putOff(ref, b, t, wait), false
	}
	var f *diag.Failure
	c.res, f = b.resource(ref)
	return broken, !p.pass.diags.Failed(ref.String(), f)
}

// readScope evaluates all that the candidate refers to.
func (p *planner) readScope(c *candidate) (program.Outcome, bool) {
	if c.args == nil {
		c.args = c.goal.Read()
	}
	c.trace = program.Join(c.trace, c.args.Trace())
	return p.mayGoOn(c)
}

func (p *planner) mayGoOn(c *candidate) (program.Outcome, bool) {
	c.res.deps = storable(c.trace.Deps)
	switch {
	case c.trace.Failed:
		return broken, false
	case c.trace.Held.Kind != program.NotHeld:
		return p.draft.putOff(c.res.ref, nil, c.trace, heldBy(c.trace.Held)), false
	}
	return program.Outcome{}, true
}

// prepare judges the candidate's preconditions and decodes its block.
func (p *planner) prepare(c *candidate) (program.Status, *diag.Failure) {
	status := c.args.Preconditions()
	if status == program.Fails {
		return status, diag.Halted
	}
	p.draft.locked(func() { p.draft.decoded[c.res.ref.Instance.Block()] = true })
	return status, c.res.decode(c.args)
}

// decide returns the candidate's change.
func (p *planner) decide(c *candidate, l loaded, watches []program.Watch) (*plan.Change, *diag.Failure) {
	change := &plan.Change{
		Ref: c.res.ref, Provider: c.res.provider.addr, Action: plan.NoOp, Before: c.res.null(), Import: l.imported,
		Deps: c.res.deps, DeleteFirst: c.res.plugin.Rules.DeleteFirst(c.res.typeName),
	}
	change.CreateFirst = c.res.block.CreateFirst && !change.DeleteFirst
	// An instance changes once in an apply, unless it is owed a drawn value or a repair.
	owed := p.drawnValues.resends[c.res.ref.Instance] != nil || p.draft.suspects[c.res.ref]
	if l.object != nil && p.pass.history.changed.Has(c.res.ref.Instance) && !owed {
		change.Before = l.Value
		change.BeforeSensitive = l.stored.Sensitive
		change.After = change.Before
		change.AfterSensitive = change.BeforeSensitive
		change.AfterIdentity = l.Identity
		writes, _ := p.pass.history.writes.Get(c.res.ref.Instance)
		p.draft.locked(func() {
			p.draft.decoded[c.res.ref.Instance.Block()] = true
			p.drawnValues.writes = append(p.drawnValues.writes, writes...)
		})
		return change, nil
	}
	before, f := p.prepare(c)
	if f != nil {
		return nil, f
	}
	if old, f := p.takeBack(c.res, l); f != nil {
		return nil, f
	} else if old != nil {
		l = loaded{object: old}
		change.TakenBack = true
		change.Import = nil
	}
	if f := p.chooseAction(c, l.object, change, watches); f != nil {
		return nil, f
	}
	if change.Action == plan.Replace && keepsAName(change, c.res.block) {
		change.CreateFirst = false
	}
	if (p.pass.round > 1 || p.pass.phase == program.Applying) && change.Puts() {
		change.Outline = c.res.schema.Block.Outline(c.res.config)
	}
	change.Retains = change.Action == plan.Replace && c.res.block.Retained
	if f := p.replacements.note(c, change); f != nil {
		return nil, f
	}
	p.protections.note(c.res, l.object, change)
	after := program.Passes
	if c.res.block.HasConditions {
		after = c.args.Postconditions(funcs.MarkSensitive(change.After, change.AfterSensitive))
		if after == program.Fails {
			return nil, diag.Halted
		}
	}
	change.Recheck = change.Action == plan.NoOp && max(before, after) == program.Unknown
	if writes := c.res.writes(change, willSend); len(writes) > 0 {
		p.draft.locked(func() { p.drawnValues.writes = append(p.drawnValues.writes, writes...) })
	}
	p.renames.noteNames(c.res, change)
	p.notePrerequisites(c.res, change)
	if change.Action == plan.Create || change.Action == plan.Replace {
		return change, p.planRestore(c.res, change)
	}
	return change, nil
}

// keepsAName reports whether the two objects of a replacement may have one unique name.
func keepsAName(c *plan.Change, block *program.Block) bool {
	return !block.Retained && slices.ContainsFunc(block.UniqueNames, func(path cty.Path) bool {
		name := schema.ValueAt(c.After, path)
		return !name.IsKnown() || !name.IsNull() && name.RawEquals(schema.ValueAt(c.Before, path))
	})
}

// chooseAction asks the provider, and fills in the change's action and new value.
func (p *planner) chooseAction(c *candidate, o *object, change *plan.Change, watches []program.Watch) *diag.Failure {
	requested := slices.Contains(p.req.Replace, c.res.ref.Instance) && !p.pass.history.made(c.res.ref.Instance)
	if o != nil && o.stored.Unfinished && !o.stored.Tainted && !requested {
		var f *diag.Failure
		if o, f = p.refresher.loadUnfinished(c.res, o); f != nil {
			return f
		}
	}
	if o != nil {
		change.Before = o.Value
		change.BeforeSensitive = o.stored.Sensitive
	}
	tainted := o != nil && o.stored.Tainted
	if tainted {
		o = nil
	} else if writes := p.drawnValues.resends[c.res.ref.Instance]; o != nil && writes != nil {
		o = c.res.owing(o, writes)
		c.res.owed = true
	}
	d, f := c.res.diff(o)
	if f != nil {
		return f
	}
	change.Action = d.action
	change.ForcedBy = d.forcedBy
	change.Pending = d.resent
	switch trigger, certain := p.triggers.triggered(c.res.ref, watches); {
	case tainted:
		change.Action = plan.Replace
		change.Reason = plan.BecauseTainted
	case o == nil:
	case len(trigger) > 0:
		change.Action = plan.Replace
		change.Reason = plan.BecauseTriggered
		change.Tentative = !certain && !requested && d.action != plan.Replace
		change.Causes = []plan.Cause{{Argument: "replace_triggered_by", Reads: trigger}}
	case requested:
		change.Action = plan.Replace
		change.Reason = plan.BecauseRequested
	case d.action == plan.Replace:
		change.Reason = plan.BecauseCannotUpdate
	case p.renames.seedsNewObject(c.res, o.Value):
		change.Action = plan.Replace
	default:
		change.Before = d.prior.Value
	}
	if change.Action == plan.Replace && o != nil {
		o = nil
		change.Pending = nil
		if d, f = c.res.compare(provider.Object{Value: c.res.null(), Private: d.planned.Private}, c.res.null()); f != nil {
			return f
		}
	}
	change.After = d.planned.Value
	change.AfterIdentity = d.planned.Identity
	change.AfterSensitive = c.res.afterSensitive(d.planned.Value, o)
	if change.Action == plan.NoOp && !sameSensitivity(change.After, change.BeforeSensitive, change.AfterSensitive) {
		change.Action = plan.Update
	}
	if o != nil && o.stored.Unfinished {
		change.Unfinished = change.Action == plan.Update
		if change.Action == plan.NoOp {
			p.draft.keep(state.Record{Put: []state.Entry{{Ref: c.res.ref, Object: finished(o.stored)}}})
		}
	}
	change.Harmless = change.Action == plan.Update && c.res.plugin.Rules.HarmlessReplace(c.res.typeName)
	if o == nil {
		return nil
	}
	return p.remember(c.res, o, change)
}
