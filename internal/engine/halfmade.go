package engine

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/state"
)

// afterCreate deals with an object that came with an error. It stays tainted, unless the
// trouble was the caller's and not the object's: dead credentials, throttling or lag.
func (t *task) afterCreate(sent *creation) (*object, *failure) {
	switch class := sent.verdict.Class; {
	case sent.failure == nil:
		return sent.made, sent.fault
	case class == rules.DeadCredentials && t.conn.broken() != nil && !t.provisions():
		// The next run's refresh and plan are the ones that would have followed a renewal.
		sound := &object{Object: sent.made.Object, stored: new(*sent.made.stored)}
		sound.stored.Tainted = false
		t.setPending(sound, t.unconfirmed())
		t.x.journal.record(&state.Record{Put: []state.Entry{{Ref: t.ref, Object: sound.stored}}})
		return nil, sent.failure
	case !sent.retry || class != rules.DeadCredentials && class != rules.Throttled && class != rules.NotReady:
		return nil, sent.failure
	}
	v, ok := t.readWhenReady(sent.made.Object)
	if !ok {
		return nil, sent.failure
	}
	pending := t.unconfirmed()
	if len(pending) > 0 {
		var f *failure
		v, pending, f = t.reread(v, pending)
		if f != nil || v.Value.IsNull() {
			return nil, sent.failure
		}
	}
	o, f := t.store(v, *sent.made.stored)
	if f != nil {
		return nil, f
	}
	t.setPending(o, pending)
	return t.converge(o)
}

// unconfirmed returns the configured secrets as pending attributes that may still be unset.
// A create may set a password in its last step, and no read shows whether it got that far.
func (t *task) unconfirmed() map[string]cty.Value {
	pending := map[string]cty.Value{}
	for name, attr := range t.schema.Block.Attributes {
		if attr.Sensitive && !attr.WriteOnly && !t.config.GetAttr(name).IsNull() {
			pending[name] = cty.NullVal(t.schema.Block.Type().AttributeType(name))
		}
	}
	return pending
}

// readWhenReady reads an object whose create was cut short, perhaps while the provider waited for it.
func (t *task) readWhenReady(made provider.Object) (provider.Object, bool) {
	for pause := t.readyPauses(); ; {
		v, f := t.read(t.call(rules.Read, proving), made)
		if f != nil || v.Value.IsNull() {
			return v, false
		}
		if l, ok := t.kind.rules.Lookup(t.typeName, v.Value); !ok || l.Ready(v.Value) {
			return v, true
		}
		if again, _ := pause(); !again {
			return v, false
		}
	}
}
