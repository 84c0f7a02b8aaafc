package engine

import (
	"context"
	"maps"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// planner makes the plan of one round. It answers each goal of the program, and its parts do the rest.
type planner struct {
	pass  *pass
	req   plan.Request
	abort context.CancelFunc
	draft *draft
	// validation is the pass that checks what the plan did not reach.
	validation *pass

	selection    *selection
	mover        *mover
	refresher    *refresher
	providers    *providerFinder
	orphans      *orphans
	triggers     *triggers
	renames      *renames
	replacements *replacements
	protections  *protections
	servers      *servers
	outliner     *outliner
	drawnValues  *drawnValues
	// undeclared holds the objects that were read for Engine.ReadUndeclared.
	undeclared concurrent.Map[addr.Instance, *Undeclared]
}

// Plan plans the first round. It leaves s as it is. The plan is nil if there are errors.
func (e *Engine) Plan(ctx context.Context, s *state.State, req plan.Request) (*plan.Plan, hcl.Diagnostics) {
	var p *plan.Plan
	if e.begin(ctx, req, nil) {
		p = e.planRound(ctx, s, req, 1)
	}
	return p, e.finish(ctx)
}

// planRound returns nil if there are errors.
func (e *Engine) planRound(ctx context.Context, s *state.State, req plan.Request, number int) *plan.Plan {
	resends := map[addr.Instance][]write{}
	for {
		p := e.newPlanner(ctx, s, req, number)
		p.drawnValues.resends = resends
		// An object that has to be sent a drawn value changes, and so may those that read it.
		if made, again := p.makePlan(); !again {
			return made
		}
	}
}

func (e *Engine) newPlanner(ctx context.Context, s *state.State, req plan.Request, round int) *planner {
	ctx, abort := context.WithCancel(ctx)
	pass := e.newPass(ctx, program.Observing)
	pass.round = round
	pass.time = pass.clock.Now().UTC()
	if round > 1 {
		pass.time = e.history.planned
	}
	d := newDraft(s, req, round, pass.time)
	d.suspects = e.history.suspects
	pass.snapshot = func() *state.State { return d.stored }
	pass.recency = newRecency(pass, pass.snapshot)
	d.recency = pass.recency

	p := assemblePlanner(pass, d)
	p.abort = abort
	p.validation = e.newPass(ctx, program.Validating)

	described := pass.describe((&observer{pass: pass, req: req, draft: d, selection: p.selection, refresher: p.refresher}).observe)
	if req.Mode == plan.Normal {
		pass.phase = program.Planning
		described = pass.describe(p.planGoal)
		described.Stored = p.selection.storedUnder()
	}
	described.Shrinks = p.selection.shrinks
	described.Unexpanded = p.unexpanded
	described.Checked = d.checked
	described.Abort = abort
	if req.Mode == plan.Destroy {
		described.Until = declaredProviders(s)
	}
	pass.run = e.opts.Program.Run(described)
	return p
}

func assemblePlanner(pass *pass, d *draft) *planner {
	req := d.plan.Request
	p := &planner{pass: pass, req: req, draft: d}
	p.selection = &selection{pass: pass, req: req, draft: d}
	p.mover = &mover{pass: pass, req: req, draft: d, selection: p.selection}
	p.refresher = &refresher{pass: pass, req: req, draft: d, selection: p.selection}
	p.providers = &providerFinder{pass: pass, req: req}
	p.triggers = &triggers{pass: pass, draft: d}
	p.renames = &renames{pass: pass, draft: d}
	p.replacements = &replacements{pass: pass, draft: d}
	p.protections = &protections{pass: pass, draft: d}
	p.drawnValues = &drawnValues{pass: pass, draft: d}
	p.outliner = &outliner{pass: pass, draft: d, selection: p.selection, drawnValues: p.drawnValues, triggers: p.triggers}
	p.servers = &servers{pass: pass, req: req, draft: d, selection: p.selection}
	p.servers.followChanges = sync.OnceValue(func() program.Run { return p.outliner.replay(p.servers.markChange) })
	p.orphans = &orphans{pass: pass, req: req, draft: d, selection: p.selection, refresher: p.refresher, providers: p.providers, renames: p.renames, servers: p.servers, protections: p.protections}
	p.refresher.orphans = p.orphans
	return p
}

// makePlan returns nil if there are errors, or if the round must be planned again.
func (p *planner) makePlan() (_ *plan.Plan, again bool) {
	defer p.abort()
	original := p.draft.stored
	if !p.mover.move() {
		return nil, false
	}
	p.selection.choose()
	p.tidy()
	if p.pass.stream() == nil {
		concurrent.Each([]func(){p.walk, p.orphans.plan}, func(f func()) { f() })
	} else if p.walkStream(original) {
		return nil, true
	}
	p.selection.sealed.Store(true)
	p.judgeEarlyFailures()
	p.dropDeclaredPrerequisites()
	p.storeLifecycles()
	if !p.pass.stopped() {
		p.mover.checkMoved()
		p.servers.loseObjects()
		p.planOutputs()
	}
	if !p.pass.stopped() && p.pass.round == 1 && p.req.Mode != plan.Destroy {
		p.validateRest()
	}
	if p.pass.stopped() {
		return nil, false
	}
	p.draft.listDeferrals()
	if p.req.Mode == plan.Normal {
		p.outliner.outlineRest()
		if p.drawnValues.share() {
			return nil, true
		}
	}
	p.mover.unmove(original)
	p.assemble()
	if p.pass.stream() == nil { // a stream's changes come in the program's order
		if _, err := plan.Order(plan.FirstPart(p.draft.plan)); err != nil {
			p.pass.diags.Add(diag.Errorf(nil, "Cycle", "The changes cannot be ordered: %s. Apply a part of them first, with -target.", err))
		}
	}
	if p.pass.stopped() {
		return nil, false
	}
	return p.draft.plan, false
}

func (p *planner) walk() {
	if p.req.Mode != plan.Destroy {
		p.pass.run.Walk(p.req.Targets)
	}
}

// planGoal plans one instance of the program.
func (p *planner) planGoal(i program.Goal) program.Outcome {
	if p.selection.sealed.Load() && p.selection.targeted() || anyContains(p.req.Excludes, i.Addr()) {
		return excluded(i.Addr())
	}
	var o program.Outcome
	switch i.Addr().Resource.Mode {
	case addr.Managed:
		if p.awaitsMove(i) {
			return program.Outcome{Read: i.Read().Trace()}
		}
		return p.planManaged(i)
	case addr.Data:
		o = p.planData(i)
	case addr.Ephemeral:
		o = p.planEphemeral(i)
	}
	p.draft.reads.Set(i.Addr(), o.Value)
	return o
}

// tidy drops from the prior state what this round reads afresh or no longer needs.
func (p *planner) tidy() {
	prior := p.draft.plan.Prior
	maps.DeleteFunc(prior.Objects, func(ref state.Ref, _ *state.Object) bool {
		return ref.Instance.Resource.Mode == addr.Data && (isCredential(p.pass.program.Block(ref.Instance.Block())) || !p.selection.targeted() && p.req.Mode != plan.Destroy)
	})
	maps.DeleteFunc(prior.Intents, func(_ state.Ref, i *state.Intent) bool { return i.Repeatable })
	maps.DeleteFunc(prior.Deleted, func(_ string, t *state.Tombstone) bool { return expired(t, p.pass.time) })
}

func isCredential(b *program.Block) bool { return b != nil && b.Credential }
