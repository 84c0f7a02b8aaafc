package engine

import (
	"fmt"
	"regexp"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// An object whose create was cut short, or gave no answer, is unfinished until it is ready and
// an update has sent it the arguments that no read can see. A create may set a password in its
// last step, as the restore of a database does. Until then, what depends on the object waits.

// readyTimeout is how long a run waits for an object that is still being made.
const readyTimeout = time.Hour

// afterCreate deals with an object that came with an error. It stays tainted, unless the trouble
// was the caller's (dead credentials, throttling or lag) and Corbel can tell when it is ready,
// or the provider was asked to stop.
func (t *task) afterCreate(sent *creation) (*object, *diag.Failure) {
	if sent.attempt.Failure == nil {
		return sent.made, sent.fault
	}
	class := sent.attempt.Verdict.Class
	interrupted := t.pass.gateway.Abandoned()
	stopped := interrupted || class == rules.DeadCredentials && t.res.client.Broken() != nil
	passed := sent.attempt.Retry && (class == rules.DeadCredentials || class == rules.Throttled || class == rules.NotReady)
	if !stopped && !passed {
		return nil, sent.attempt.Failure
	}
	if !interrupted && !t.res.plugin.Rules.CanTellReadiness(t.res.typeName) && t.res.isSlow(sent.attempt.Diags.ErrorText()) {
		t.pass.diags.Failed(t.res.ref.String(), sent.attempt.Failure)
		return nil, diag.Failf(t.res.where(), "The object may not be ready",
			"Its create was cut short, and no rule says how to tell that a %s is ready. It is stored as tainted, and what depends on it was left out.\n\n"+
				"The next apply replaces it. To keep it, wait until it is ready and run `corbel untaint` on it; the next apply then finishes it.", t.res.typeName)
	}
	o := &object{Object: sent.made.Object, stored: new(*sent.made.stored)}
	o.stored.Tainted = t.provisions()
	t.applier.journal.record(&state.Record{Put: []state.Entry{{Ref: t.res.ref, Object: o.stored}}})
	if stopped {
		return nil, sent.attempt.Failure
	}
	return t.finish(o)
}

var mentionsWaiting = regexp.MustCompile(`(?i)\b(wait|waiting|polling)\b`)

// isSlow reports whether the provider waits for such an object: it has a timeout for that, or its error says so.
func (r *resource) isSlow(errorText string) bool {
	block := r.schema.Block.Type()
	if block.HasAttribute("timeouts") {
		if timeouts := block.AttributeType("timeouts"); timeouts.IsObjectType() && timeouts.HasAttribute("create") {
			return true
		}
	}
	return mentionsWaiting.MatchString(errorText)
}

// finish gives an unfinished object of this task what its create would have.
func (t *task) finish(unfinished *object) (*object, *diag.Failure) {
	o, readiness, f := t.res.awaitReady(unfinished)
	switch {
	case f != nil:
		return nil, f
	case o == nil || readiness == rules.NeverReady:
		return nil, diag.Failf(t.res.where(), "The create did not succeed", "It was cut short, and the object has since failed or gone. The next apply makes it again.")
	}
	d, f := t.res.diff(o)
	switch {
	case f != nil:
		return nil, f
	case d.action == plan.Replace:
		return nil, diag.Failf(t.res.where(), "The object differs from its configuration", "It is in the state, but only a replacement can give it the configured values. Run apply again to see that plan.")
	case d.action == plan.Update:
		return t.sendUpdates(o, d)
	}
	o = &object{Object: o.Object, stored: finished(o.stored)}
	t.applier.journal.record(&state.Record{Put: []state.Entry{{Ref: t.res.ref, Object: o.stored}}})
	return o, nil
}

// loadUnfinished readies, for planning, an object that an earlier run left unfinished. It
// returns nil if the object is gone, and a tainted one if it will never be ready.
func (r *refresher) loadUnfinished(res *resource, unfinished *object) (*object, *diag.Failure) {
	o, readiness, f := res.awaitReady(unfinished)
	switch {
	case f != nil:
		return nil, f
	case o == nil:
		r.draft.keep(state.Record{Drop: []state.Ref{res.ref}})
		return nil, nil
	}
	o.stored.Tainted = readiness == rules.NeverReady
	r.draft.keep(state.Record{Put: []state.Entry{{Ref: res.ref, Object: o.stored}}})
	return o, nil
}

// awaitReady reads an object until it is no longer being made, and returns it with the
// arguments pending that it may lack. It returns nil if the object is gone.
func (r *resource) awaitReady(o *object) (*object, rules.Readiness, *diag.Failure) {
	o = r.mayHold(o, withOtherVersions(r.schema.Block.StripSensitive(o.Value), r.schema.Block.WriteOnlyPaths(r.config)))
	for pause := r.readyPauses(); ; {
		now, pending, f := r.reread(o.Object, o.pending)
		if f != nil || now.Value.IsNull() {
			return nil, rules.NeverReady, f
		}
		readiness, f := r.readiness(now.Value)
		if f != nil {
			return nil, readiness, f
		}
		if readiness != rules.StillBeingMade {
			if o, f = r.store(now, *o.stored); f == nil {
				r.setPending(o, pending)
			}
			return o, readiness, f
		}
		if again, f := pause(); f != nil {
			return nil, rules.StillBeingMade, f
		} else if !again {
			return nil, rules.StillBeingMade, diag.Failf(r.where(), "The object is still not ready",
				"Its create was cut short, and after an hour it is still being made. What depends on it was left out. Apply again later, or give it up with -replace.")
		}
	}
}

func (r *resource) readiness(v cty.Value) (rules.Readiness, *diag.Failure) {
	if !r.plugin.Rules.CanTellReadiness(r.typeName) && r.isSlow("") && r.saysItIsBeingMade(v) {
		return rules.StillBeingMade, nil
	}
	readiness, err := r.plugin.Rules.Readiness(r.typeName, v, rules.StatusSource{Inspect: r.client.Inspect, Read: r.readStatus})
	if err != nil && r.pass.ctx.Err() != nil {
		return readiness, diag.Halted
	} else if err != nil {
		return readiness, diag.Failf(r.where(), "Cannot tell whether an object is ready", "Its create was cut short, and %s. Apply again when that is mended.", err)
	}
	return readiness, nil
}

func (r *resource) readStatus(dataType string, config cty.Value) (cty.Value, error) {
	result, f := looker{resource: r}.readData(dataType, config)
	switch {
	case f != nil:
		return cty.NilVal, fmt.Errorf("reading its status failed: %w", f.Diags)
	case result == cty.NilVal:
		return cty.NilVal, fmt.Errorf("the provider has no data source %s that shows its status", dataType)
	}
	return result, nil
}

var (
	statusName = regexp.MustCompile(`(^|_)(status|state)$`)
	beingMade  = regexp.MustCompile(`(?i)^(creating|pending|pending_create|provisioning|initializing|(creat(e|ion)_)?in_progress)$`)
)

// saysItIsBeingMade goes by the words that most services use, for a type with no rule.
func (r *resource) saysItIsBeingMade(v cty.Value) bool {
	for name, attr := range r.schema.Block.Attributes {
		if attr.Computed && attr.Type == cty.String && statusName.MatchString(name) && !schema.IsEmpty(v.GetAttr(name)) && beingMade.MatchString(v.GetAttr(name).AsString()) {
			return true
		}
	}
	return false
}

// finishing returns the resource with the arguments that finish o. A later step of some creates
// empties what the service fills in, such as the rule that lets all traffic out of a security group.
func (r *resource) finishing(o *object) *resource {
	emptied := map[string]cty.Value{}
	for _, name := range r.plugin.Rules.Clears(r.typeName) {
		if attr := r.schema.Block.Attributes[name]; o.stored.Unfinished && attr != nil && attr.Type.IsSetType() && r.config.GetAttr(name).IsNull() {
			emptied[name] = cty.SetValEmpty(attr.Type.ElementType())
		}
	}
	if len(emptied) == 0 {
		return r
	}
	other := r.at(r.ref)
	other.config = withAttributes(r.config, emptied)
	return other
}

// readyPauses returns a function that waits before the next look at an object that is
// still being made, and reports whether there is time for that look.
func (r *resource) readyPauses() func() (again bool, _ *diag.Failure) {
	waits := 0
	until := r.pass.clock.Now().Add(readyTimeout)
	return func() (bool, *diag.Failure) {
		if r.pass.clock.Now().After(until) {
			return false, nil
		}
		if waits == 0 {
			event := r.event(Waiting)
			event.Message = "an interrupted create to finish"
			event.Until = until
			r.pass.emit(event)
		}
		if !r.client.Pause(waits) {
			return false, diag.Halted
		}
		waits++
		return true, nil
	}
}

// finished returns an object that needs nothing more. What is still pending could only have been set by its create.
func finished(unfinished *state.Object) *state.Object {
	o := *unfinished
	o.Unfinished = false
	o.Pending = nil
	return &o
}
