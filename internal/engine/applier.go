package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// applier runs the operations of one round.
//
// Its pass evaluates provider blocks against the planned values, which were
// enough to configure them: a delete needs its provider before any put is done.
type applier struct {
	pass *pass
	// plan is the part of whole that this round applies.
	plan, whole *plan.Plan
	damage      *damage
	graph       *plan.Graph
	journal     *journal
	result      *Result
	steps       []step
	changes     map[addr.Instance]*plan.Change
	deferred    plan.DeferralIndex
	// values evaluates everything else, against the results so far.
	values program.Run
	// lanes bounds, for each provider, the changes that are prepared and not sent yet.
	lanes concurrent.Lazy[addr.ProviderConfig, chan struct{}]
	// ahead bounds, for each provider, the intents that are stored before their calls have a slot.
	ahead concurrent.Lazy[addr.ProviderConfig, chan struct{}]
	// provisioning bounds the objects that are between their create and their last provisioner.
	// An interrupt waits for those, and a kill leaves them tainted.
	provisioning chan struct{}

	searches *searches
	settings *settings

	// releases finds the update that stops using an object.
	releases func() map[state.Ref]*plan.Change

	// continues is set for the deletes that end a stream's round.
	continues bool
	// unfinished says that steps wait for another round, and progressed that one would not be this one again.
	unfinished, progressed bool
	// stale says that an object planned as unchanged reads a result that strayed from its plan.
	stale atomic.Bool

	mu      sync.Mutex
	settled map[addr.Instance]settled
	strayed map[addr.Dep]bool
	deposed map[addr.Instance]state.Ref
	// made holds the names and identities of the objects that this round has created.
	made map[objectName]addr.Instance
	// notes are stored with the next intent, or at the end. A crash that loses them loses no object.
	notes state.Record
}

// settled is the final value of an instance in this round.
type settled struct {
	value     cty.Value
	sensitive state.Paths
}

// newApplier returns the applier of a round, with a pass of its own.
func (e *Engine) newApplier(ctx context.Context, j *journal, p *plan.Plan, result *Result) *applier {
	a := applierIn(e.applyingPass(ctx, j, p), j, p, result)
	forProviders := a.pass.describe(a.planned)
	forProviders.ForProviders = true
	forProviders.Until = declaredProviders(p.Prior)
	a.pass.run = e.opts.Program.Run(forProviders)
	a.values = e.opts.Program.Run(a.pass.describe(a.current))
	if a.pass.stream() != nil && p.Mode == plan.Destroy && len(forProviders.Until) > 0 {
		a.pass.run.Walk(nil)
	}
	return a
}

func (e *Engine) applyingPass(ctx context.Context, j *journal, p *plan.Plan) *pass {
	pass := e.newPass(ctx, program.Applying)
	pass.round = p.Round
	pass.time = p.Time
	pass.snapshot = j.snapshot
	pass.recency = newRecency(pass, func() *state.State { return p.Prior })
	return pass
}

func applierIn(pass *pass, j *journal, p *plan.Plan, result *Result) *applier {
	a := &applier{
		pass:     pass,
		plan:     pass.firstPart(p),
		searches: new(searches),
		settings: findSettings(pass, p),
		whole:    p,
		damage:   newDamage(p),
		releases: sync.OnceValue(func() map[state.Ref]*plan.Change { return plan.Releases(p) }),
		journal:  j,
		result:   result,
		changes:  make(map[addr.Instance]*plan.Change, len(p.Changes)),
		settled:  make(map[addr.Instance]settled, len(p.Changes)),
		strayed:  map[addr.Dep]bool{},
		deposed:  map[addr.Instance]state.Ref{},
		made:     map[objectName]addr.Instance{},

		provisioning: make(chan struct{}, pass.opts.Parallelism),
	}
	for _, c := range p.Changes {
		if c.Deposed == "" {
			a.changes[c.Instance] = c
		}
	}
	a.deferred.Add(a.plan.Deferred)
	return a
}

// planned answers the goals that provider configurations read.
func (a *applier) planned(i program.Goal) program.Outcome {
	ref := state.Ref{Instance: i.Addr()}
	if c := a.changes[i.Addr()]; c != nil && c.Action != plan.Delete && c.Action != plan.Forget {
		return program.Outcome{Value: funcs.MarkSensitive(c.After, c.AfterSensitive)}
	}
	stored := a.plan.Prior.Objects[ref]
	if stored == nil && i.Addr().Resource.Mode != addr.Managed {
		return a.pass.readNow(i, false)
	}
	o := a.pass.asStored(ref, stored)
	if i.Addr().Resource.Mode == addr.Data {
		o.Read.Deps = stored.Deps
	}
	return o
}

// current answers all others. The order of operations sees to it that only
// the outputs, at the end, can ask for an instance that is not settled.
func (a *applier) current(i program.Goal) program.Outcome {
	a.mu.Lock()
	s, ok := a.settled[i.Addr()]
	a.mu.Unlock()
	ref := state.Ref{Instance: i.Addr()}
	mode := i.Addr().Resource.Mode
	stored := a.plan.Prior.Objects[ref]
	switch {
	case ok:
		return program.Outcome{Value: funcs.MarkSensitive(s.value, s.sensitive)}
	case i.Block().Check != "" && a.changes[i.Addr()] != nil:
		return a.readForCheck(i)
	case mode == addr.Ephemeral, i.Block().Credential:
		if !a.deferred.Covers(i.Addr()) {
			return a.pass.readNow(i, false)
		}
	case mode == addr.Data && stored != nil:
		return a.pass.asStored(ref, stored)
	}
	return program.Outcome{Read: program.Trace{Held: program.Hold{Kind: program.Deferred, Cause: i.Addr().String()}}}
}

// readForCheck reads a check block's data source, after all else. Its errors are warnings.
func (a *applier) readForCheck(i program.Goal) program.Outcome {
	res, _, t := a.pass.ready(i)
	if res == nil {
		return program.Outcome{Read: t}
	}
	o, f := res.readData()
	if f != nil {
		a.pass.diags.AddFor(i.Addr().String(), diag.AsWarnings(f.Diags))
		return program.Outcome{}
	}
	a.note(res.ref, o.stored)
	return program.Outcome{Value: o.marked()}
}

func (a *applier) settle(instance addr.Instance, v cty.Value, sensitive state.Paths) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.settled[instance] = settled{v, sensitive}
}

func (a *applier) note(ref state.Ref, o *state.Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.notes.Put = append(a.notes.Put, state.Entry{Ref: ref, Object: o})
}

// takeNotes hands over the notes so far. An edge that an unchanged object has dropped
// must be stored before a change reverses it, or a crash would leave a cycle.
func (a *applier) takeNotes() (entries []state.Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entries = a.notes.Put
	a.notes.Put = nil
	return entries
}

func (a *applier) run() {
	var err error
	if a.graph, err = plan.Order(a.plan); err != nil {
		a.pass.diags.Add(diag.Errorf(nil, "Cycle", "The changes cannot be ordered: %s.", err))
		return
	}
	if composite, ok := a.pass.program.(program.Composite); ok {
		a.graph.RemoveLast(composite.RemovesLast)
	}
	if !a.checkFingerprints() || !a.journal.promise(state.Diff(a.journal.snapshot(), a.plan.Prior)) {
		return
	}
	for _, c := range a.whole.Changes {
		a.progressed = a.progressed || c.Import != nil
	}
	if !a.continues {
		a.result.Rounds++
		a.pass.announce(countActs(a.graph))
	}
	a.readBeforeDeletes(a.whole.Changes)
	a.schedule()
	if !a.pass.stopped() {
		a.checkWork()
		a.reportDoubles()
	}
	a.conclude()
}

func countActs(g *plan.Graph) (total int) {
	for _, op := range g.Ops {
		if op.Acts() && !op.Held {
			total++
		}
	}
	return total
}

// announce says that a round begins, unless it is a later one with nothing to do.
func (p *pass) announce(total int) {
	if p.round == 1 || total > 0 {
		p.emit(Event{Kind: RoundStarted, Round: p.round, Total: total})
	}
}

// checkFingerprints configures the providers that have work, now or in a later round, and sees that they point where they did in the plan.
func (a *applier) checkFingerprints() bool {
	busy := map[addr.ProviderConfig]bool{}
	for _, op := range a.graph.Ops {
		if op.Acts() && op.Change.Action != plan.Forget {
			busy[op.Change.Provider] = true
		}
	}
	for _, c := range a.plan.Later {
		if a.plan.Fingerprints[c.Provider] != "" {
			busy[c.Provider] = true
		}
	}
	concurrent.Each(slices.Collect(maps.Keys(busy)), func(config addr.ProviderConfig) { a.pass.bind(config).checkFingerprint(a.plan) })
	return !a.pass.stopped()
}

func (b *binding) checkFingerprint(p *plan.Plan) {
	now := b.fingerprint()
	if was := p.Fingerprints[b.addr]; was != "" && now != "" && now != was {
		b.pass.diags.Add(diag.Because(diag.Stale, diag.Errorf(b.source().Range, "Provider points at another target",
			"The plan was made for %s, but %s now leads to %s. Nothing was changed there. Check the credentials, or plan again.", was, b.addr.Short(), now)))
	}
}

// keepEdges stores the edges of an object that is otherwise unchanged.
func (a *applier) keepEdges(c *plan.Change) {
	if o := a.plan.Prior.Objects[c.Ref]; o != nil && (o.CreateFirst != c.CreateFirst || !slices.Equal(o.Deps, c.Deps)) {
		next := *o
		next.Deps = c.Deps
		next.CreateFirst = c.CreateFirst
		a.note(c.Ref, &next)
	}
}

func (a *applier) readsStray(c *plan.Change) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.strayed) > 0 && !a.pass.history.changed.Has(c.Instance) && slices.ContainsFunc(c.Deps, func(d addr.Dep) bool { return a.strayed[d] })
}

// conclude judges the checks, and stores the outputs and the notes.
func (a *applier) conclude() {
	clean := !a.pass.stopped()
	if a.plan.Mode == plan.Normal && clean && !a.plan.Targeted() {
		a.values.Finish()
	}
	a.notes.Outputs = a.outputs()
	if a.plan.Mode == plan.Destroy && clean {
		for ref := range a.plan.Prior.Objects {
			wanted := len(a.plan.Targets) == 0 || anyContains(a.plan.Targets, ref.Instance)
			if ref.Instance.Resource.Mode == addr.Data && wanted && len(a.plan.Excludes) == 0 {
				a.notes.Drop = append(a.notes.Drop, ref)
			}
		}
	}
	a.journal.record(&a.notes)
}
