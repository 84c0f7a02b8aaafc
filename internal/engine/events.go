package engine

import (
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/state"
)

// EventKind says what an Event reports.
type EventKind uint8

// The kinds of event.
const (
	// RoundStarted comes before a round's first change. Total is how many Started events it may have.
	RoundStarted EventKind = iota + 1
	// Refreshing and Refreshed enclose the read of an object.
	Refreshing
	Refreshed
	// Started begins a Create, Update, Delete, Forget or the Read of a data
	// source; a replacement is two. Finished, Failed or Postponed ends it.
	Started
	Finished
	Failed
	// Postponed means that the change must be planned again, in the next round.
	Postponed
	// Waiting says, in Message, what a call is waiting for, and Until when.
	// Ref is zero if it is the provider itself that waits.
	Waiting
	// Provisioning is a line of output, in Message, from the provisioner named in ID.
	Provisioning
	// Notice is something that Corbel did by itself, such as restarting a provider.
	Notice
)

// Event is one step of a run. It holds no secret.
type Event struct {
	Kind     EventKind
	Time     time.Time
	Round    int
	Total    int
	Ref      state.Ref
	Provider addr.ProviderConfig
	Action   plan.Action
	// ID is the object's id, if it has one that is not sensitive.
	ID      string
	Elapsed time.Duration
	Message string
	Until   time.Time
}

func (e *Engine) emit(ev Event) {
	if e.opts.Events == nil {
		return
	}
	ev.Time = e.opts.Clock.Now()
	ev.Message = e.opts.Secrets.Redact(ev.Message)
	e.eventMu.Lock()
	defer e.eventMu.Unlock()
	e.opts.Events(ev)
}

// relay passes on what the gateway did by itself, or waits for.
func (e *Engine) relay(n gateway.Notice) {
	kind := Notice
	if !n.Until.IsZero() {
		kind = Waiting
	}
	e.emit(Event{Kind: kind, Round: n.Round, Ref: n.Ref, Provider: n.Provider, Message: n.Message, Until: n.Until})
}

// idOf returns the id of an unmarked object for an event.
func idOf(v cty.Value, sensitive state.Paths) string {
	if sensitive.Has(cty.GetAttrPath("id")) {
		return ""
	}
	return textOf(v, "id")
}

// textOf returns an attribute of an unmarked object, or "" if that is no known string.
func textOf(v cty.Value, name string) string {
	if v == cty.NilVal || v.IsNull() || !v.IsKnown() || !v.Type().HasAttribute(name) {
		return ""
	}
	if text := v.GetAttr(name); text.IsKnown() && !text.IsNull() && text.Type() == cty.String {
		return text.AsString()
	}
	return ""
}
