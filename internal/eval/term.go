package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/funcs"
)

// short is the most elements or results that a census keeps of one expression in case they are needed again.
const short = 5000

// term is a value that a census computes only if it must.
type term struct {
	*phrase // nil for a value that is given or derived
	loops   *binding
	derive  func() cty.Value
	// multiplies says that it may be huge, or hold or follow from something that is.
	multiplies bool

	// At most one of these says how to draw it, other than by its expression.
	origin  *term
	cast    *cast
	members *members

	value, measure, length    cty.Value
	followed, measured, drawn bool
	// first is the type of its first element, if it was peeked at and has one.
	first  []cty.Type
	peeked bool
	// elements are all of them, or nil. So are parts.
	elements []element
	parts    map[string]*term
}

// phrase is an expression at a site, whichever elements the loops around it have reached.
type phrase struct {
	expr hcl.Expression
	site *site
	refs refs
	// paths are what it reads of each of refs.
	paths [][]hcl.Traversal
	// symbols are what it reads of the loops around it. With none, it has only one term.
	symbols []hcl.Traversal
	only    *term
	// large says that it multiplies whatever its symbols are, and seesMarks that its value may depend on their marks.
	large, seesMarks bool

	// ctx is nil if it reads something that the census does not know.
	ctx   *hcl.EvalContext
	ready bool
	// results spare evaluations where a product repeats its factors.
	results map[scalars]cty.Value
}

// scalars are the values of a phrase's symbols, where those are few and primitive. Equal ones may yet differ as keys.
type scalars [4]cty.Value

type phraseKey struct {
	placeKey
	expr any // its identity
}

// binding is the element that a loop has reached.
type binding struct {
	outer *binding
	loop  *hclsyntax.ForExpr
	element
}

func (b *binding) lookup(symbol string) *term {
	switch {
	case b == nil:
		return nil
	case symbol == b.loop.ValVar:
		return b.value
	case symbol == b.loop.KeyVar:
		return b.key
	}
	return b.outer.lookup(symbol)
}

func given(v cty.Value) *term { return &term{value: v} }

func (c *census) text(t *term) *term {
	return &term{derive: func() cty.Value {
		text, _ := convert.Convert(c.value(t), cty.String)
		return orUnknown(text)
	}}
}

func (c *census) term(s *site) *term { return c.termIn(s, nil, s.expr) }

// inner returns an expression that is nested in t, and in no other loop.
func (c *census) inner(t *term, expr hcl.Expression) *term { return c.termIn(t.site, t.loops, expr) }

func (c *census) termIn(s *site, loops *binding, expr hcl.Expression) *term {
	key := phraseKey{s.key(), identity(expr)}
	p := c.phrases[key]
	if p == nil {
		p = c.newPhrase(s, loops, expr)
		c.phrases[key] = p
	}
	if p.only != nil {
		return p.only
	}
	multiplies := func(s hcl.Traversal) bool { return loops.lookup(s.RootName()).multiplies }
	return &term{phrase: p, loops: loops, multiplies: p.large || slices.ContainsFunc(p.symbols, multiplies)}
}

func (c *census) newPhrase(s *site, loops *binding, expr hcl.Expression) *phrase {
	p := &phrase{expr: expr, site: s, large: callsMultiplier(expr), seesMarks: calls(expr, seesMarks)}
	free := map[[2]string][]hcl.Traversal{}
	for _, t := range funcs.References(expr) {
		if root := t.RootName(); loops.lookup(root) == nil {
			name := [2]string{root, nameAt(t, 1)}
			free[name] = append(free[name], t[min(2, len(t)):])
		} else {
			p.symbols = append(p.symbols, t)
		}
	}
	for _, r := range c.ev.graph.refs[s.of] {
		if paths := free[[2]string(r.path())]; paths != nil {
			p.refs, p.paths = append(p.refs, r), append(p.paths, paths)
			p.large = p.large || c.readsMultiplied(s, r)
		}
	}
	if len(p.symbols) == 0 {
		p.only = &term{phrase: p, multiplies: p.large}
	}
	return p
}

func seesMarks(call *hclsyntax.FunctionCallExpr) bool {
	return slices.Contains([]string{"issensitive", "ephemeralasnull", "templatefile", "templatestring"}, functionName(call))
}

func nameAt(t hcl.Traversal, position int) string {
	if position >= len(t) {
		return ""
	}
	attr, _ := t[position].(hcl.TraverseAttr)
	return attr.Name
}

// value returns what t is worth, or an unknown.
func (c *census) value(t *term) cty.Value {
	switch {
	case t.value != cty.NilVal:
	case t.derive != nil:
		t.value = t.derive()
	case c.measure(t) != cty.NilVal:
		t.value = t.measure
	case t.site.instance != nil && t.site.of.node.kind == localNode && identity(t.expr) == identity(t.site.expr):
		t.value = orUnknown(c.read(t.site, &ref{subject: subject{kind: refLocal, name: t.site.of.node.name}})) // built once, for the run too
	default:
		t.value = c.evaluate(t)
	}
	return t.value
}

func (c *census) evaluate(t *term) cty.Value {
	if !t.ready {
		t.ctx, t.ready, t.results = c.context(t.phrase), true, map[scalars]cty.Value{}
	}
	// Once the run is refused, an evaluation that was abandoned may still read the context that bind writes.
	if t.ctx == nil || c.ev.overLimit() || !c.bind(t) || t.seesMarks && c.ev.unmarked.Load() {
		return cty.DynamicVal
	}
	key, scalar := t.scalars()
	if v, seen := t.results[key]; scalar && seen {
		return v
	}
	c.spent += evaluationSteps
	v, diags := c.ev.compute(t.expr, t.ctx.NewChild(), t.large) // a splat keeps its state by context
	if diags.HasErrors() {
		v = cty.DynamicVal
	}
	if scalar {
		t.results[key] = v
	}
	return v
}

// bind puts t's symbols in its context, and reports whether they are known.
func (c *census) bind(t *term) bool {
	for _, s := range t.symbols {
		name, v := s.RootName(), cty.NilVal
		symbol := t.loops.lookup(name)
		if symbol.multiplies && symbol.value == cty.NilVal {
			var paths []hcl.Traversal
			for _, other := range t.symbols {
				if other.RootName() == name {
					paths = append(paths, other[1:])
				}
			}
			v = c.needed(symbol, paths)
		}
		if v == cty.NilVal {
			v = c.value(symbol)
		}
		if t.ctx.Variables[name] = v; !v.IsKnown() {
			return false
		}
	}
	return true
}

func (t *term) scalars() (key scalars, ok bool) {
	if len(t.symbols) > len(key) || len(t.results) == short {
		return key, false
	}
	for i, s := range t.symbols {
		v, diags := s[1:].TraverseRel(t.ctx.Variables[s.RootName()])
		if diags.HasErrors() || !v.Type().IsPrimitiveType() || !isPlain(v) {
			return key, false
		}
		key[i] = v
	}
	return key, true
}

func (c *census) context(p *phrase) *hcl.EvalContext {
	var tree names
	for i, r := range p.refs {
		v := cty.NilVal
		if p.large {
			v = c.needed(c.referent(p.site, r), p.paths[i])
		}
		if v == cty.NilVal {
			v = c.read(p.site, r)
		} else if !v.IsKnown() {
			return nil
		}
		if v == cty.NilVal {
			return nil
		}
		tree.set(v, r.path()...)
	}
	ctx := c.ev.functions(p.site.module).NewChild()
	ctx.Variables = tree.attributes()
	return ctx
}

// read returns what r is worth in s, or NilVal.
func (c *census) read(s *site, r *ref) cty.Value {
	if s.instance != nil {
		c.release()
		if got := s.instance.read(r, s.self); !got.Failed {
			return got.value
		}
	} else if v := c.constant(s, r); v.IsKnown() {
		return v
	}
	return cty.NilVal
}

// constant returns what r is worth in every instance of its module, or an unknown.
func (c *census) constant(s *site, r *ref) cty.Value {
	switch r.kind {
	case refVariable:
		return c.variable(s.module, s.module.Variables[r.name])
	case refLocal, refEach:
		if t := c.definedAs(s, r); t != nil {
			return c.value(t)
		}
	case refPath, refTerraform:
		return c.ev.setting(s.module, r)
	case refModule:
		call := c.call(s, r)
		if r.whole || call == nil {
			break
		}
		outputs := map[string]cty.Value{}
		for _, p := range r.picks {
			if outputs[p.output] = c.value(call.members.at(p.output)); !outputs[p.output].IsKnown() {
				return cty.DynamicVal
			}
		}
		return cty.ObjectVal(outputs)
	}
	return cty.DynamicVal
}

// variable returns the value of v, if that passes its validations.
func (c *census) variable(m *config.Module, v *config.Variable) cty.Value {
	n := named(m, variableNode, v.Name)
	if _, seen := c.variables[n]; !seen {
		c.variables[n] = markedAs(c.unchecked(m, v), v.Sensitive, v.Ephemeral) // its validations read it
		for _, validation := range v.Validations {
			passed, _ := c.value(c.term(&site{module: m, of: part{n, bodyRole}, expr: validation.Test})).Unmark()
			if holds, _ := truth(passed); !holds {
				c.variables[n] = cty.DynamicVal
			}
		}
	}
	return c.variables[n]
}

func (c *census) unchecked(m *config.Module, v *config.Variable) cty.Value {
	s := c.argument(m, nil, v.Name)
	switch {
	case m.Parent == nil:
		return orUnknown(c.ev.opts.Variables[v.Name])
	case c.ev.opts.Phase == Validating:
		return cty.DynamicVal
	case s == nil:
		return orUnknown(v.Default)
	}
	argument := c.value(c.term(s))
	value, err := v.Convert(argument)
	if err != nil || !argument.IsKnown() {
		return cty.DynamicVal
	}
	return value
}

// unmark drops marks that the run would move to a whole collection.
func (c *census) unmark(v cty.Value) cty.Value {
	if v.IsMarked() {
		c.ev.unmarked.Store(true)
		v, _ = v.Unmark()
	}
	return v
}

func isPlain(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }

func truth(v cty.Value) (holds, known bool) {
	known = v.Type() == cty.Bool && isPlain(v)
	return known && v.True(), known
}
