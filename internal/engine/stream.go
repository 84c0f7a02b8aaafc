package engine

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// streamer applies the real run of a program.Stream. No graph is known beforehand, so each goal gets a plan of its
// own, on the part of the state that is its own, which is held to the approval and applied as a round would be.
type streamer struct {
	engine  *Engine
	pass    *pass
	journal *journal
	// plan is the one that was approved.
	plan *plan.Plan
	opts ApplyOptions
	// refs holds the objects and the creates in doubt that each instance had at the start.
	refs   map[addr.Instance][]state.Ref
	claims concurrent.Lazy[addr.Instance, *instanceLock]
	// shaken holds the objects that depend on one which was deleted to be replaced.
	shaken concurrent.Map[state.Ref, bool]
	// repaired holds the instances that were put again because a delete hurt them.
	repaired concurrent.Map[addr.Instance, bool]
	// searches is shared by the creates of all goals.
	searches *searches
	// clearing lets one replacement at a time delete its dependents.
	clearing sync.Mutex

	// refused is set once a plan was not approved.
	refused atomic.Bool

	// asking guards approval, and mu guards result.
	asking   sync.Mutex
	approval *plan.Approval
	mu       sync.Mutex
	result   *Result
}

// instanceLock is held while an instance's objects are being changed.
type instanceLock struct {
	sync.Mutex
	declared bool
}

// stream applies the goals of the real run. It returns the approved plan of what is
// left, which is the deletes, or nil if the run failed or that was not approved.
func (e *Engine) stream(ctx context.Context, j *journal, p *plan.Plan, approval *plan.Approval, opts ApplyOptions, result *Result) *plan.Plan {
	if !j.promise(state.Diff(j.snapshot(), p.Prior)) {
		return nil
	}
	s := &streamer{
		engine: e, pass: e.applyingPass(ctx, j, p), journal: j, plan: p, opts: opts, approval: approval, result: result,
		refs: map[addr.Instance][]state.Ref{}, searches: new(searches),
	}
	for _, ref := range slices.Concat(p.Prior.Refs(), slices.Collect(maps.Keys(p.Prior.Intents))) {
		s.refs[ref.Instance] = append(s.refs[ref.Instance], ref)
	}
	total := 0
	for _, c := range p.Changes {
		if c.Puts() {
			total++
		}
		if c.Removes() {
			total++
		}
		if c.Import != nil {
			result.Imported++
		}
	}
	e.history.note(p)
	result.Rounds++
	s.pass.announce(total)

	real := s.pass.describe(s.answer)
	real.Real = true
	s.pass.run = e.opts.Program.Run(real)
	s.pass.run.Walk(nil)
	if s.stopped() {
		return nil
	}
	(&applier{pass: s.pass, journal: j, searches: s.searches}).reportDoubles()
	rest := e.planRound(ctx, j.snapshot(), p.Request, 2)
	if rest == nil || !s.approved(rest) {
		return nil
	}
	rest.Round = 1
	return rest
}

func (s *streamer) stopped() bool { return s.pass.stopped() || s.refused.Load() }

// answer applies one goal. After an error no goal is begun, since nothing tells when the program has no more to declare.
func (s *streamer) answer(g program.Goal) program.Outcome {
	if s.stopped() {
		return broken
	}
	if b, _ := s.pass.providerOf(g); b != nil {
		b.checkFingerprint(s.plan)
	}
	if g.Addr().Resource.Mode != addr.Managed {
		return s.pass.readNow(g, true)
	}
	claim := s.claimOn(g.Addr())
	claim.Lock()
	defer claim.Unlock()
	claim.declared = true
	for !s.stopped() {
		p := s.approvedPlan(g)
		if p == nil {
			break
		}
		if c := p.Changes[0]; c.Action == plan.Replace && c.Deletes() && !c.CreateFirst && !s.clearWay(c) {
			break
		}
		if done, ok := s.apply(p).settled[g.Addr()]; ok {
			return program.Outcome{Value: funcs.MarkSensitive(done.value, done.sensitive)}
		}
	}
	return broken
}

// approvedPlan returns the goal's plan with its prior state stored, or nil.
func (s *streamer) approvedPlan(g program.Goal) *plan.Plan {
	// What a create in doubt made must be told from the objects of the creates that are under way.
	if s.plan.Prior.Intents[state.Ref{Instance: g.Addr()}] != nil {
		inFlight := s.searches.lock(g.Addr().Resource.Type)
		inFlight.Lock()
		defer inFlight.Unlock()
	}
	p, prior := s.planGoal(g)
	if p == nil || !s.approved(p) || !s.journal.promise(prior) {
		return nil
	}
	return p
}

func (s *streamer) claimOn(a addr.Instance) *instanceLock {
	return s.claims.Get(a, func() *instanceLock { return new(instanceLock) })
}

// planGoal returns a plan whose one change is the goal's, and the record that stores its prior state. The plan is nil after an error.
func (s *streamer) planGoal(g program.Goal) (*plan.Plan, *state.Record) {
	ref := state.Ref{Instance: g.Addr()}
	refs := []state.Ref{ref}
	for _, a := range append([]addr.Instance{g.Addr()}, g.Block().Formerly...) {
		refs = append(refs, s.refs[a]...)
	}
	own := s.journal.part(refs)
	d := newDraft(own, s.plan.Request, 2, s.plan.Time)
	d.recency = newRecency(s.pass, state.New) // the change is applied at once, so no error is to wait for it
	d.suspects = map[state.Ref]bool{ref: s.shaken.Has(ref) || s.pass.history.postponed.Has(ref.Instance)}
	p := assemblePlanner(s.pass, d)
	if !p.mover.move() {
		return nil, nil
	}
	p.selection.choose()
	if p.planManaged(g).Read.Held.Kind != program.NotHeld {
		s.pass.diags.Failed(ref.String(), stillInDoubt())
	}
	if d.changes[ref] == nil || s.stopped() {
		return nil, nil
	}
	d.plan.Changes = []*plan.Change{d.changes[ref]}
	p.storeLifecycles()
	p.renames.followRenames()
	p.replacements.checkProtected()
	p.protections.check()
	if c := d.changes[ref]; s.shaken.Has(ref) && c.Puts() && s.wasHurt(c, own.Objects[ref], d.plan.Prior.Objects[ref]) {
		p.markRepairs()
		s.repaired.Set(ref.Instance, true)
	}
	if s.stopped() {
		return nil, nil
	}
	d.changes[ref].Follows = nil // a deposed object of its name goes at the end
	return d.plan, state.Diff(own, d.plan.Prior)
}

// wasHurt reports whether a read found a stored object changed or gone, or the change reads one that was repaired.
func (s *streamer) wasHurt(c *plan.Change, stored, read *state.Object) bool {
	if stored != nil && (read == nil || !bytes.Equal(stored.Attributes, read.Attributes)) {
		return true
	}
	return slices.ContainsFunc(c.Deps, func(d addr.Dep) bool { return s.repaired.Has(d.Instance()) })
}

// approved asks about a plan that the approval does not cover. It shows that one, and
// any with a change that the first plan did not have, such as a repair or what was deferred.
func (s *streamer) approved(p *plan.Plan) bool {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.stopped() {
		return false
	}
	opts := s.opts
	isNew := func(c *plan.Change) bool { return !s.approval.Foresaw(c) }
	if len(s.approval.Uncovered(p)) == 0 && !slices.ContainsFunc(p.Changes, isNew) {
		opts.Planned = nil
	}
	approved, asked := s.engine.approve(p, s.approval, opts, true)
	if asked { // the answer must not take the place of what the first plan deferred
		s.approval.Add(&plan.Plan{Later: s.plan.Later})
	} else if !approved {
		s.result.Rest = s.engine.rest(p)
	}
	s.refused.Store(!approved)
	return approved
}

// apply carries out a part of the round. An object that a replacement deposes stays until the end.
func (s *streamer) apply(p *plan.Plan) *applier {
	var result Result
	a := applierIn(s.pass, s.journal, p, &result)
	a.values = s.pass.run
	a.searches = s.searches
	a.graph, _ = plan.Order(p) // stored edges are freed of cycles, and there is at most one put
	for n, op := range a.graph.Ops {
		a.graph.Ops[n].Held = op.Remove && op.Change.CreateFirst
	}
	a.schedule()
	s.journal.record(&a.notes)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Added += result.Added
	s.result.Changed += result.Changed
	s.result.Destroyed += result.Destroyed
	s.result.Imported += result.Imported
	s.result.Forgotten += result.Forgotten
	return a
}

// clearWay readies the delete that begins a replacement. It deletes the dependents that go
// with it in the approved plan, and has the others read again. It reports false after an error.
func (s *streamer) clearWay(replacement *plan.Change) bool {
	s.clearing.Lock()
	defer s.clearing.Unlock()
	now := s.journal.snapshot()
	deletes := &plan.Plan{Prior: now}
	for _, c := range plan.ReplacedWith(s.plan, replacement.Instance) {
		stored := now.Objects[c.Ref]
		claim := s.claimOn(c.Instance)
		if stored == nil || c.CreateFirst || !s.reaches(c.Provider) || !claim.TryLock() {
			continue
		}
		defer claim.Unlock()
		if claim.declared {
			continue
		}
		if s.pass.diags.Failed(c.String(), s.pass.checkProtection(c.Ref, stored, "it would go with "+replacement.String())) {
			return false
		}
		deletes.Changes = append(deletes.Changes, &plan.Change{Ref: c.Ref, Provider: c.Provider, Action: plan.Delete, Before: c.Before, BeforeSensitive: c.BeforeSensitive, After: cty.NullVal(c.Before.Type())})
	}

	dependents := plan.WithDependents(now, func(a addr.Instance) bool { return a == replacement.Instance })
	delete(dependents, replacement.Ref)
	concurrent.Each(slices.Collect(maps.Keys(dependents)), func(ref state.Ref) {
		if stored := now.Objects[ref]; stored != nil && !s.shaken.Has(ref) && s.reaches(stored.Provider) {
			s.pass.noteDrift(ref, stored.Provider, stored)
		}
		s.shaken.Set(ref, true)
	})

	s.apply(deletes)
	for _, c := range deletes.Changes {
		s.pass.history.removed.Set(c.Instance, c.Before)
	}
	return !s.stopped()
}

// reaches reports whether a provider can be configured already.
func (s *streamer) reaches(a addr.ProviderConfig) bool {
	return a.Alias == "" || s.pass.program.Provider(a) != nil
}
