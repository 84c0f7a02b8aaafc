package engine

import (
	"errors"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/panics"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// task is one operation being carried out.
type task struct {
	pass    *pass
	applier *applier
	// n is its place in the applier's graph.
	n      int
	change *plan.Change
	res    *resource // nil until its provider is bound
	args   program.Body

	report  Event
	started time.Time
	// lane is held from before the change is prepared until it is sent or waits.
	// It keeps a large apply from planning everything again before it changes anything.
	lane chan struct{}
	// isProvisioning is set while it has one of the applier's places for that.
	isProvisioning bool
	// inSlot is set during a changing call, and results holds what that has recorded.
	inSlot  bool
	results []*entry
	// promised is an intent that is durable, and whose call has not begun.
	promised *state.Intent
}

// postponed is the failure of a change that the next round must plan again.
var postponed = new(diag.Failure)

func (a *applier) newTask(n int) *task {
	c := a.graph.Ops[n].Change
	return &task{pass: a.pass, applier: a, n: n, change: c, report: Event{Round: a.pass.round, Ref: c.Ref, Provider: c.Provider, Action: c.Action}}
}

func (a *applier) perform(n int) {
	op := a.graph.Ops[n]
	c := op.Change
	t := a.newTask(n)
	var f *diag.Failure
	work := t.put
	if op.Remove {
		work = t.remove
	}
	// The results of the other calls in flight must still be stored.
	if caught := panics.Catch(func() { f = work() }); caught != nil {
		a.journal.halt()
		f = diag.Failf(nil, "Corbel failed unexpectedly", "%s", caught)
	}
	t.leaveLane()
	t.endProvisioning()
	s := &a.steps[n]
	s.status = done
	t.report.Kind = Finished
	switch {
	case f == postponed:
		s.status = putOff
		t.report.Kind = Postponed
	case a.pass.diags.Failed(t.report.Ref.String(), f):
		s.status = failed
		t.report.Kind = Failed
	}
	// What an open breaker kept from starting is named in its one error, and needs no lines of its own.
	if f != nil && f != diag.Halted && c.Action != plan.NoOp && !f.Has(diag.DeadCredentials) {
		t.start()
	}
	if !t.started.IsZero() {
		s.action = t.report.Action
		s.elapsed = max(a.pass.clock.Now().Sub(t.started), 1)
		t.report.Elapsed = s.elapsed
		a.pass.emit(t.report)
	}
}

// start announces the task, once.
func (t *task) start() {
	t.leaveLane()
	if t.started.IsZero() {
		t.started = t.pass.clock.Now()
		event := t.report
		event.Kind = Started
		t.pass.emit(event)
	}
}

func (t *task) leaveLane() {
	if t.lane != nil {
		<-t.lane
		t.lane = nil
	}
}

// attach binds the task to its provider, for the object at ref.
func (t *task) attach(ref state.Ref) (f *diag.Failure) {
	if t.res, f = t.pass.bind(t.change.Provider).resource(ref); f != nil {
		return f
	}
	t.res.deps = t.change.Deps
	lanes := t.applier.lanes.Get(t.change.Provider, func() chan struct{} { return make(chan struct{}, 2*t.pass.opts.Parallelism) })
	if !concurrent.Take(t.pass.ctx, lanes) {
		return diag.Halted
	}
	t.lane = lanes
	return nil
}

// mayPostpone reports whether the change may wait for the next round. Each may once.
func (t *task) mayPostpone() bool {
	first := !t.pass.history.postponed.Has(t.res.ref.Instance)
	t.pass.history.postponed.Set(t.res.ref.Instance, true)
	return first
}

// prepare attaches the task and evaluates what its instance reads. args stays nil if the program no longer has the instance.
func (t *task) prepare() *diag.Failure {
	if f := t.attach(t.change.Ref); f != nil {
		return f
	}
	i, _, trace := t.applier.values.Find(t.res.ref.Instance)
	if i != nil {
		t.args = i.Read()
		trace = t.args.Trace()
		t.res.block = t.pass.blockAt(t.applier.values, t.res.ref.Instance)
	}
	if trace.Failed {
		return diag.Halted
	}
	return nil
}

// put creates, updates or reads, with what the instance reads now known.
func (t *task) put() *diag.Failure {
	if t.change.Action == plan.Replace {
		t.report.Action = plan.Create
	}
	if f := t.prepare(); f != nil {
		return f
	}
	if t.args != nil && t.args.Preconditions() == program.Fails {
		return diag.Halted
	}
	if t.change.Action == plan.NoOp {
		return t.recheck()
	}
	if t.args == nil {
		return t.contradicts(errors.New("its block no longer has this instance"))
	}
	if f := t.res.decode(t.args); f != nil {
		return f
	}
	if !t.res.config.IsWhollyKnown() {
		return t.contradicts(errors.New("its configuration is still not known"))
	}
	o, f := t.carryOut()
	if f != nil {
		return f
	}
	t.report.ID = idOf(o.Value, o.stored.Sensitive)
	if t.args.Postconditions(o.marked()) == program.Fails {
		return diag.Halted
	}
	t.pass.recency.note(t.change, o.stored.Changed)
	t.applier.settle(t.res.ref.Instance, o.Value, o.stored.Sensitive)
	return nil
}

func (t *task) carryOut() (o *object, f *diag.Failure) {
	switch t.change.Action {
	case plan.Read:
		t.start()
		if o, f = t.res.readData(); f == nil {
			t.pass.cache.results.Set(t.res.ref.Instance, dataResult{object: o, applied: true, config: t.res.config})
			t.applier.note(t.res.ref, o.stored)
		}
		return o, f
	case plan.Update:
		t.applier.damage.notePut(t.res.ref)
		o, f = t.update()
	default:
		t.applier.damage.notePut(t.res.ref)
		if o, f = t.create(); f == nil {
			t.noteMade(o)
			o, f = t.finishCreate(o)
		}
	}
	if f != nil {
		return nil, f
	}
	result := *t.change
	result.After = o.Value
	if t.started.IsZero() {
		result.Action = plan.NoOp
	}
	t.pass.history.changed.Set(t.res.ref.Instance, &result)
	if len(t.res.drawn) > 0 {
		t.pass.history.writes.Set(t.res.ref.Instance, t.res.writes(t.change, wasSent))
	}
	if !plan.Holds(t.change.After, o.Value) {
		t.applier.mu.Lock()
		defer t.applier.mu.Unlock()
		for _, d := range t.res.ref.Instance.Selectors() {
			t.applier.strayed[d] = true
		}
	}
	return o, nil
}

// recheck judges an unchanged object again, now that what it reads is final.
// If it would change after all, that is for another round.
func (t *task) recheck() *diag.Failure {
	c := t.change
	if t.applier.damage.risk.BeforeUse[c.Ref] {
		if hurt, f := t.check(); f != nil {
			return f
		} else if hurt {
			return postponed
		}
	}
	if t.args == nil {
		return nil
	}
	if c.Recheck && t.args.Postconditions(funcs.MarkSensitive(c.After, c.AfterSensitive)) == program.Fails {
		return diag.Halted
	}
	if !t.applier.readsStray(c) {
		return nil
	}
	var d *difference
	o, f := t.res.open(t.applier.journal.object(t.res.ref))
	if f == nil {
		if f = t.res.decode(t.args); f == nil {
			d, f = t.res.diff(o)
		}
	}
	if f != nil || d.action != plan.NoOp {
		t.applier.stale.Store(true)
	}
	return nil
}

// keepsPromise checks a plan made just before the change against the one that was approved.
func (t *task) keepsPromise(d *difference) *diag.Failure {
	return t.contradicts(t.res.schema.Block.CheckCompatible(t.change.After, d.planned.Value)...)
}

// contradicts hands a change that is no longer the approved one to the next
// round, which plans it afresh and asks again if it must.
func (t *task) contradicts(problems ...error) *diag.Failure {
	if len(problems) == 0 {
		return nil
	} else if t.mayPostpone() {
		return postponed
	}
	if !t.hasPlannedArguments() {
		return diag.Failf(t.res.where(), "Configuration differs from the plan", "Its arguments or its instances were not the planned ones, in two rounds: %s.\n\n"+
			"Look for a file that keeps changing, or for a module input that comes from a function such as uuid or timestamp, turns out null, and so takes its default.", schema.ErrorString(problems[0]))
	}
	return t.res.fault("Provider produced inconsistent final plan", "planned this change differently each time", problems...)
}

// hasPlannedArguments reports whether the program still says what it did when a later round was planned.
func (t *task) hasPlannedArguments() bool {
	if t.args == nil || !t.res.config.IsWhollyKnown() {
		return false
	}
	return t.change.Outline == cty.NilVal || plan.Holds(t.change.Outline, t.res.schema.Block.Outline(t.res.config))
}
