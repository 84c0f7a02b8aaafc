package eval

import (
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/funcs"
)

// History is what the state held when the plan began.
type History interface {
	// Was returns an instance's value before and after its refresh, or cty.NilVal twice if it had none.
	Was(addr.Instance) (stored, refreshed cty.Value)
	// Keys lists the stored instances of a managed block.
	Keys(addr.ModuleInstance, addr.Resource) []addr.Key
	Instances() iter.Seq[addr.Instance]
}

// Past evaluates today's configuration on the objects of a History, to tell what makes a value change.
// It is lazy, reports nothing, and reads only cells that the evaluator has read for the same expression.
type Past struct {
	root    *module
	history History

	objects  memo[addr.Instance, [2]cty.Value]
	places   memo[placeKey, *place]
	values   memo[readKey, cty.Value]
	sources  memo[readKey, Sources]
	occupied cell[map[addr.ModuleInstance]bool]
}

type placeKey struct {
	in *module
	part
}

// readKey names a part of a block, a call, an instance or an expression.
type readKey struct {
	of   any
	part string
}

// Past returns the evaluator's one Past. The first h given is kept.
func (ev *Evaluator) Past(h History) *Past {
	return ev.past.get(func() *Past { return &Past{root: ev.root, history: h} })
}

func (p *Past) was(a addr.Instance) (stored, refreshed cty.Value) {
	both := p.objects.get(a, func() (both [2]cty.Value) {
		both[0], both[1] = p.history.Was(a)
		return both
	})
	return both[0], both[1]
}

// place is a scope, as it is now and as it was.
type place struct {
	past *Past
	in   *module
	refs refs
	self repetition
	// repeat is where each.value comes from.
	repeat *place
	// expr is the one expression of a local, an input, an output or a repetition.
	expr hcl.Expression

	now, then   cell[*hcl.EvalContext]
	nows, thens memo[any, cty.Value]
	was         cell[cty.Value]
	parts       memo[string, Sources]
	operands    memo[any, Sources]
	objects     memo[*hclsyntax.ObjectConsExpr, objectItems]
	keys        cell[map[addr.Key]bool]
}

func (p *Past) place(in *module, of part, expr hcl.Expression) *place {
	return p.places.get(placeKey{in, of}, func() *place {
		return &place{past: p, in: in, refs: in.ev.graph.refs[of], expr: expr}
	})
}

func (p *Past) local(m *module, name string) *place {
	return p.place(m, part{named(m.config, localNode, name), bodyRole}, m.config.Locals[name].Expr)
}

func (p *Past) output(m *module, name string) *place {
	return p.place(m, part{named(m.config, outputNode, name), bodyRole}, m.config.Outputs[name].Expr)
}

// input returns nil for a root variable, and for one that is left to its default.
func (p *Past) input(m *module, name string) *place {
	if m.parent == nil || m.config.Call.Inputs[name] == nil {
		return nil
	}
	of, expr := part{named(m.config, inputNode, name), bodyRole}, m.config.Call.Inputs[name].Expr
	rs := m.ev.graph.refs[of]
	if !rs.readRepetition() {
		return p.place(m.parent, of, expr) // all instances share it
	}
	repeat := p.callRepetition(m.parent, m.config)
	return p.places.get(placeKey{m, of}, func() *place {
		return &place{past: p, in: m.parent, refs: rs, self: m.self, repeat: repeat, expr: expr}
	})
}

func (p *Past) instance(i *Instance) *place {
	m := i.block.module
	n := resourceOf(m.config, i.Addr.Resource)
	return &place{past: p, in: m, refs: m.ev.graph.refs[part{n, bodyRole}], self: i.self, repeat: p.repetition(m, n, i.Config.Repetition)}
}

func (p *Past) callRepetition(parent *module, child *config.Module) *place {
	return p.repetition(parent, named(child, callNode, ""), child.Call.Repetition)
}

// repetition returns nil for a block with no count, for_each or enabled.
func (p *Past) repetition(m *module, n node, rep config.Repetition) *place {
	if _, expr := repeatedBy(rep); expr != nil {
		return p.place(m, part{n, repetitionRole}, expr)
	}
	return nil
}

func repeatedBy(rep config.Repetition) (argument string, expr hcl.Expression) {
	switch {
	case rep.Count != nil:
		return "count", rep.Count
	case rep.ForEach != nil:
		return "for_each", rep.ForEach
	}
	return "enabled", rep.Enabled
}

// identity gives a map key for an expression; only native ones are sure to be pointers.
func identity(e hcl.Expression) any {
	if _, native := e.(hclsyntax.Expression); native {
		return e
	}
	return e.Range()
}

func valueOrUnknown(e hcl.Expression, ctx *hcl.EvalContext) cty.Value {
	v, diags := e.Value(ctx.NewChild()) // a splat keeps its state by context, and readers share ctx
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

func (pl *place) valueNow(e hcl.Expression) cty.Value {
	return pl.nows.get(identity(e), func() cty.Value {
		return valueOrUnknown(e, pl.now.get(func() *hcl.EvalContext {
			ctx, _ := pl.in.scope(pl.refs, pl.self)
			return ctx
		}))
	})
}

func (pl *place) valueThen(e hcl.Expression) cty.Value {
	return pl.thens.get(identity(e), func() cty.Value { return valueOrUnknown(e, pl.contextThen()) })
}

// earlierPlanTime stands for plantimestamp, since no state records when its plan was made.
var earlierPlanTime = function.New(&function.Spec{
	Type: function.StaticReturnType(cty.String),
	Impl: func([]cty.Value, cty.Type) (cty.Value, error) { return cty.UnknownVal(cty.String), nil },
})

func (pl *place) contextThen() *hcl.EvalContext {
	return pl.then.get(func() *hcl.EvalContext {
		var tree names
		for _, r := range pl.refs {
			if r.inScope(pl.self) {
				tree.set(pl.readThen(r), r.path()...)
			}
		}
		ctx := pl.in.ev.functions(pl.in.config).NewChild()
		ctx.Variables = tree.attributes()
		ctx.Functions = map[string]function.Function{"plantimestamp": earlierPlanTime, "core::plantimestamp": earlierPlanTime}
		return ctx
	})
}

func (pl *place) readThen(r *ref) cty.Value {
	p, m := pl.past, pl.in
	switch {
	case r.kind == refResource:
		return pl.resourceThen(r)
	case r.kind == refModule:
		return pl.callThen(r)
	case r.kind == refLocal:
		return p.local(m, r.name).whole(m.local(r.name).value, nil)
	case r.kind == refVariable && p.input(m, r.name) != nil:
		return p.input(m, r.name).whole(m.input(r.name).value, m.config.Variables[r.name].Convert)
	case pl.readsElement(r) && pl.repeat.part(nil).Differ():
		return path{pl.self.key.Value()}.of(pl.repeat.valueThen(pl.repeat.expr))
	}
	return m.read(r, pl.self).value
}

// readsElement reports whether r is an each.value that is more than its key.
func (pl *place) readsElement(r *ref) bool {
	return r.kind == refEach && r.name == "value" && pl.self.kind == keyed && !pl.repeat.valueNow(pl.repeat.expr).Type().IsSetType()
}

// whole returns what the place's expression was worth, passed through finish if there is one.
func (pl *place) whole(now cty.Value, finish func(cty.Value) (cty.Value, error)) cty.Value {
	return pl.was.get(func() cty.Value {
		if !pl.part(nil).Differ() {
			return now
		}
		v := pl.valueThen(pl.expr)
		if finish == nil {
			return v
		}
		if v, err := finish(v); err == nil {
			return v
		}
		return cty.DynamicVal
	})
}

func (p *Past) outputThen(m *module, name string) cty.Value {
	return p.output(m, name).whole(m.output(name).value, func(v cty.Value) (cty.Value, error) {
		o := m.config.Outputs[name]
		if o.Type == cty.NilType {
			return v, nil
		}
		return funcs.ConvertWithDefaults(v, o.Type, o.Defaults)
	})
}

// instanceThen returns cty.NilVal for an object that is new. What is only read, and was not stored, is as it is now.
func (p *Past) instanceThen(i *Instance) cty.Value {
	stored, _ := p.was(i.Addr)
	if stored == cty.NilVal && i.Addr.Resource.Mode != addr.Managed {
		return i.Outcome().Value
	}
	return stored
}

func orUnknown(v cty.Value) cty.Value {
	if v == cty.NilVal {
		return cty.DynamicVal
	}
	return v
}

func (pl *place) resourceThen(r *ref) cty.Value {
	p, b := pl.past, pl.in.block(r.resource)
	positions, keys, ok := pl.in.picked(r, pl.self, b.expansion)
	if !ok {
		return p.values.get(readKey{of: b}, func() cty.Value { return p.blockThen(b) })
	}
	attrs := make(map[string]cty.Value, len(keys))
	for n, key := range keys {
		attrs[key] = orUnknown(p.instanceThen(b.instances[positions[n]]))
	}
	return cty.ObjectVal(attrs)
}

// blockThen collects the instances that were there, whether or not they stay.
func (p *Past) blockThen(b *block) cty.Value {
	was := map[addr.Key]cty.Value{}
	for _, i := range b.instances {
		if v := p.instanceThen(i); v != cty.NilVal {
			was[i.Addr.Key] = v
		}
	}
	for _, a := range p.dropped(b) {
		if b.absence(a.Key) != WrongRepetition {
			was[a.Key], _ = p.was(a)
		}
	}
	then := expansion{kind: b.kind, known: b.known}
	var values []cty.Value
	for key, v := range was {
		if b.kind == counted {
			v = was[addr.IntKey(len(values))]
		}
		then.items, values = append(then.items, repetition{key: key}), append(values, orUnknown(v))
	}
	return then.collect(values, Planning)
}

// dropped lists the stored instances that a block no longer has.
func (p *Past) dropped(b *block) (gone []addr.Instance) {
	for _, key := range p.history.Keys(b.module.addr, b.config.Addr) {
		if _, stays := b.index[key]; !stays {
			gone = append(gone, addr.Instance{Module: b.module.addr, Resource: b.config.Addr, Key: key})
		}
	}
	return gone
}

// outputsRead names what r reads of a call. Any other output may be waiting for the reader.
func outputsRead(r *ref, c *call) []string {
	if r.whole {
		return sortedKeys(c.config.Outputs)
	}
	var outputs []string
	for _, p := range r.picks {
		outputs = append(outputs, p.output)
	}
	slices.Sort(outputs)
	return slices.Compact(outputs)
}

func (pl *place) callThen(r *ref) cty.Value {
	p, c := pl.past, pl.in.call(r.name)
	if positions, keys, ok := pl.in.picked(r, pl.self, c.expansion); ok {
		var tree names
		for n, key := range keys {
			tree.set(p.outputThen(c.instances[positions[n]], r.picks[n].output), key, r.picks[n].output)
		}
		return cty.ObjectVal(tree.attributes())
	}
	outputs := outputsRead(r, c)
	return p.values.get(readKey{c, strings.Join(outputs, " ")}, func() cty.Value {
		if repeat := p.callRepetition(pl.in, c.config); repeat != nil && !repeat.keepsKeys(c.expansion) {
			return cty.DynamicVal
		}
		values := make([]cty.Value, len(c.instances))
		for n, m := range c.instances {
			attrs := make(map[string]cty.Value, len(outputs))
			for _, name := range outputs {
				attrs[name] = p.outputThen(m, name)
			}
			values[n] = cty.ObjectVal(attrs)
		}
		return c.collect(values, Planning)
	})
}
