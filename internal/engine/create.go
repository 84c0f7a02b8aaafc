package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/state"
)

// creation is how one attempt at a create ended.
type creation struct {
	attempt *gateway.Attempt
	intent  *state.Intent
	// made is the object, if the provider returned one. It is stored.
	made *object
	// inDoubt is set if the intent is still open.
	inDoubt bool
	// fault is a result that breaks the protocol.
	fault *diag.Failure
}

// create makes the object. It never sends a second create unless the first is known to have made nothing.
func (t *task) create() (*object, *diag.Failure) {
	c := t.res.call(rules.Create, gateway.Proving)
	var unsure []rules.Prerequisite
	var dismissed *state.Intent
	for first := true; ; first = false {
		d, f := t.res.diff(nil)
		if f == nil {
			f = t.keepsPromise(d)
		}
		if f == nil && first {
			unsure, f = t.provide(c, d.planned.Value)
		}
		if f != nil {
			return nil, f
		}
		if ours, f := t.res.restorable(d.planned.Value, t.applier.journal.tombstone); f != nil {
			return nil, f
		} else if ours != nil {
			return t.restore(d, ours)
		}
		sent, f := t.sendCreate(c, d)
		switch {
		case f != nil:
			return nil, f
		case sent.made != nil:
			return t.afterCreate(sent)
		case sent.inDoubt:
			if o, neverMade, f := t.settleNow(sent); !neverMade {
				return o, f
			}
			dismissed = sent.intent
		case dismissed != nil && !sent.attempt.Retry:
			// The request that seemed to have made nothing may only have been slow, and hold the name now.
			if o, _, f := t.reclaim(dismissed, true, false); f == nil && o != nil {
				return t.finishAdopted(o)
			}
		}
		missing := slices.IndexFunc(unsure, func(p rules.Prerequisite) bool { return !p.Named && p.Missing(sent.attempt.Diags.ErrorText()) })
		if !sent.attempt.Retry && missing >= 0 {
			if f := t.awaitMaker(c, unsure[missing]); f != nil {
				return nil, f
			}
			unsure = slices.Delete(unsure, missing, missing+1)
		} else if !sent.attempt.Retry {
			return nil, t.blame(cmp.Or(sent.fault, sent.attempt.Failure), unsure)
		}
	}
}

func (t *task) createIntent(d *difference) (*state.Intent, *diag.Failure) {
	planned, f := t.res.store(provider.Object{Value: d.planned.Value, Identity: t.res.plannedIdentity(d.planned)}, t.like())
	if f != nil {
		return nil, f
	}
	lookup, _ := t.res.plugin.Rules.Lookup(t.res.typeName, d.planned.Value)
	repeatable := lookup.Repeatable || t.res.plugin.Rules.Repeatable(t.res.typeName)
	return &state.Intent{Op: state.OpCreate, Planned: planned.stored, Repeatable: repeatable}, nil
}

// like returns what a new object has from its configuration.
func (t *task) like() state.Object {
	like := state.Object{Sensitive: t.res.marked, Deps: t.change.Deps, CreateFirst: t.change.CreateFirst, Declaration: t.res.declaration()}
	return withLifecycle(like, t.res.block)
}

func (t *task) provisions() bool { return t.res.block.ProvisionsOnCreate }

func (t *task) sendCreate(c *gateway.Call, d *difference) (*creation, *diag.Failure) {
	intent, f := t.createIntent(d)
	if f != nil {
		return nil, f
	}
	if t.provisions() && !t.beginProvisioning(t.pass.ctx) {
		return nil, diag.Halted
	}
	if f := t.lookBefore(intent, d.planned); f != nil {
		return nil, f
	}
	if intent.Repeatable {
		if f := t.promiseAhead(intent); f != nil {
			return nil, f
		}
	}
	inFlight := t.applier.searches.lock(t.res.typeName)
	inFlight.RLock()
	defer inFlight.RUnlock()
	sent := &creation{intent: intent}
	sent.attempt = t.try(c, func(p provider.Provider) (provider.Diagnostics, error) {
		if err := t.begin(intent, nil); err != nil {
			return nil, err
		}
		resp, err := p.Apply(t.pass.ctx, provider.ApplyRequest{Type: t.res.typeName, Prior: t.res.null(), Planned: d.planned, Config: d.config, Meta: t.res.meta})
		t.recordCreate(c, d, sent, resp, err)
		return resp.Diagnostics, err
	})
	if sent.made == nil || sent.attempt.Failure != nil { // it may now wait for another change, which needs the place
		t.endProvisioning()
	}
	if s, _ := t.res.plugin.Rules.Search(t.res.typeName, d.planned.Value); s.Doubles && intent.Search != "" && sent.made != nil {
		t.applier.searches.mayBeDoubled.Set(t.res.ref, sentCreate{t.res, intent})
	}
	return sent, nil
}

// recordCreate stores the answer to a create, while the call still holds its slot.
func (t *task) recordCreate(c *gateway.Call, d *difference, sent *creation, resp provider.Response, err error) {
	refused := resp.Diagnostics.HasErrors()
	if err == nil && !resp.Value.IsNull() {
		if !refused {
			sent.fault = t.checkResult(d, resp)
		}
		like := t.like()
		like.Tainted = refused || sent.fault != nil || t.provisions()
		like.Unfinished = refused
		var f *diag.Failure
		if sent.made, f = t.arrive(resp.Object, sent.intent, like); f != nil {
			sent.fault = f
			sent.inDoubt = true
		} else if !refused {
			t.res.client.Remember(provider.ReadRequest{Type: t.res.typeName, Prior: sent.made.Object, Meta: t.res.meta})
		}
		return
	}
	switch crash, crashed := errors.AsType[*provider.CrashError](err); {
	case err != nil:
		sent.inDoubt = !crashed || !crash.Unsent
	case !refused:
		sent.inDoubt = true
		sent.fault = t.checkResult(d, resp)
	default:
		verdict := t.res.client.Classify(c, resp.Diagnostics)
		// After Stop, a provider's errors say only that it gave up waiting.
		sent.inDoubt = !verdict.Rejected && (verdict.Class != rules.Fatal || verdict.TookEffect || t.pass.gateway.Abandoned())
	}
	sent.inDoubt = sent.inDoubt && !sent.intent.Repeatable
	if !sent.inDoubt {
		t.end(sent.intent)
	}
}

// checkResult holds a provider to the plan that it was asked to apply.
func (t *task) checkResult(d *difference, resp provider.Response) *diag.Failure {
	var problems []error
	switch {
	case resp.Value.IsNull():
		problems = append(problems, errors.New("the object is absent"))
	case !resp.Value.IsWhollyKnown():
		problems = append(problems, errors.New("some values are still unknown"))
	case !resp.Legacy:
		problems = t.res.schema.Block.CheckCompatible(d.planned.Value, resp.Value)
	}
	return t.res.fault("Provider produced inconsistent result after apply", "returned something other than it planned", problems...)
}

// arrive stores a new object, and ends its intent.
func (t *task) arrive(v provider.Object, intent *state.Intent, like state.Object) (*object, *diag.Failure) {
	like.Changed = t.pass.clock.Now().UTC()
	v.Value = t.res.schema.Block.StripWriteOnly(v.Value)
	o, f := t.res.store(v, like)
	if f != nil {
		return nil, f
	}
	record, deposed := arrival(t.res.ref, o.stored, t.applier.journal.object(t.res.ref), intent)
	for _, name := range t.res.tombstones(o.Value, like.Changed) {
		if ours := t.applier.journal.tombstone(name.Key()); ours != nil {
			record.Unbury = append(record.Unbury, ours)
		}
	}
	t.record(record)
	t.applier.mu.Lock()
	defer t.applier.mu.Unlock()
	t.applier.deposed[t.res.ref.Instance] = deposed
	return o, nil
}

// settleNow looks into a create of this run that is in doubt, and adopts its object if it can.
func (t *task) settleNow(sent *creation) (o *object, neverMade bool, _ *diag.Failure) {
	ended := sent.attempt.Crash() != nil || sent.attempt.Retry
	// An object that came of a create that failed for good is stored as tainted, as if the provider had returned it.
	failed := sent.attempt.Verdict.TookEffect && sent.attempt.Verdict.Class == rules.Fatal && !t.pass.gateway.Abandoned()
	o, absent, f := t.reclaim(sent.intent, ended, failed)
	switch {
	case f == nil && o != nil && failed:
		return nil, false, sent.attempt.Failure
	case f == nil && o != nil:
		o, f = t.finishAdopted(o)
		return o, false, f
	case f == nil && absent && ended:
		return nil, true, nil
	}
	// After a timeout the request may still be at work, so finding nothing proves nothing yet.
	why := sent.fault
	if why == nil {
		why = &diag.Failure{Diags: slices.Clone(sent.attempt.Failure.Diags)}
	}
	if !why.Diags.HasErrors() {
		return nil, false, stillInDoubt()
	}
	if t.res.client.Broken() != nil {
		t.pass.diags.Failed(t.res.ref.String(), why)
		return nil, false, stillInDoubt()
	}
	why.Advise("The object may have been made all the same, so it is in doubt. The next run looks for it, and never makes it twice. " + resolveAdvice)
	why.Diags = diag.Because(diag.InDoubt, why.Diags)
	return nil, false, why
}

// reclaim looks for the object of a create of this run, and stores it. If the request is known
// to have ended, it waits for the object, and ends the intent of a create that made nothing.
func (t *task) reclaim(intent *state.Intent, ended, failed bool) (o *object, absent bool, f *diag.Failure) {
	var s lookResult
	if l, named := t.res.lookupOf(intent); named {
		s, f = t.res.investigateNamed(l, intent, ended)
	} else if _, ok := t.res.search(t.res.plannedObject(intent).Value); ok {
		inFlight := t.applier.searches.lock(t.res.typeName)
		inFlight.Lock()
		defer inFlight.Unlock()
		var results map[string]lookResult
		results, f = t.res.investigateUnnamed(t.applier.journal.snapshot(), intent, ended)
		s = results[intent.ID]
	}
	isOpen := intent.Equal(t.applier.journal.snapshot().Intents[t.res.ref])
	if !isOpen {
		intent = nil
	}
	switch {
	case f != nil:
	case s.found:
		like := t.like()
		like.Tainted = failed || t.provisions() || t.res.lacksSecret(s.Value)
		like.Unfinished = true
		o, f = t.arrive(s.Object, intent, like)
	case s.absent && ended && isOpen:
		t.end(intent)
	}
	return o, s.absent, f
}

// finishAdopted gives an object that reclaim stored what its create would have.
func (t *task) finishAdopted(o *object) (*object, *diag.Failure) {
	if t.res.lacksSecret(o.Value) {
		return nil, diag.Failf(t.res.where(), "The object's secret was lost",
			"It was made by a call that gave no answer, and no read shows the secret that was in that answer. It is stored as tainted, and the next apply replaces it.")
	}
	t.pass.emit(Event{Kind: Notice, Round: t.pass.round, Ref: t.res.ref, Provider: t.res.provider.addr, Message: t.res.ref.String() + " was made by a call that gave no answer, and has been adopted."})
	return t.finish(o)
}

// finishCreate runs a new object's provisioners. Until they have succeeded it is stored as tainted.
func (t *task) finishCreate(o *object) (*object, *diag.Failure) {
	if !o.stored.Tainted {
		return o, nil
	}
	defer t.endProvisioning()
	if f := t.provision(t.args.Provisioners(o.marked())); f != nil {
		return nil, f
	}
	sound := *o
	sound.stored = new(*o.stored)
	sound.stored.Tainted = false
	sound.stored.Changed = t.pass.clock.Now().UTC() // what they did may lag too
	t.applier.journal.record(&state.Record{Put: []state.Entry{{Ref: t.res.ref, Object: sound.stored}}})
	return &sound, nil
}
