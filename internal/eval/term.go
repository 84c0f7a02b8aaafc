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

	value, measure, length cty.Value
	measured, drawn        bool
	// elements are all of them, or nil.
	elements []element
}

// phrase is an expression at a site, whichever elements the loops around it have reached.
type phrase struct {
	expr hcl.Expression
	site *site
	refs refs
	// symbols are what it reads of the loops around it. With none, it has only one term.
	symbols    []hcl.Traversal
	only       *term
	multiplies bool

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
	return &term{phrase: p, loops: loops}
}

func (c *census) newPhrase(s *site, loops *binding, expr hcl.Expression) *phrase {
	p := &phrase{expr: expr, site: s}
	free := map[[2]string]bool{}
	for _, t := range funcs.References(expr) {
		if root := t.RootName(); loops.lookup(root) == nil {
			free[[2]string{root, nameAt(t, 1)}] = true
		} else {
			p.symbols = append(p.symbols, t)
		}
	}
	for _, r := range c.ev.graph.refs[s.of] {
		if path := r.path(); free[[2]string(path)] {
			p.refs = append(p.refs, r)
		}
	}
	if p.multiplies = c.multiplies(p); len(p.symbols) == 0 {
		p.only = &term{phrase: p}
	}
	return p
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
	default:
		t.value = c.evaluate(t)
	}
	return t.value
}

func (c *census) evaluate(t *term) cty.Value {
	if !t.ready {
		t.ctx, t.ready, t.results = c.context(t.site, t.refs), true, map[scalars]cty.Value{}
	}
	if t.ctx == nil || slices.ContainsFunc(t.symbols, func(s hcl.Traversal) bool { return !c.value(t.loops.lookup(s.RootName())).IsKnown() }) {
		return cty.DynamicVal
	}
	key, scalar := t.scalars()
	if v, seen := t.results[key]; scalar && seen {
		return v
	}
	for _, s := range t.symbols {
		t.ctx.Variables[s.RootName()] = t.loops.lookup(s.RootName()).value
	}
	c.spent += evaluationSteps
	v := valueOrUnknown(t.expr, t.ctx)
	if scalar {
		t.results[key] = v
	}
	return v
}

func (t *term) scalars() (key scalars, ok bool) {
	if len(t.symbols) > len(key) || len(t.results) == short {
		return key, false
	}
	for i, s := range t.symbols {
		v, diags := s[1:].TraverseRel(t.loops.lookup(s.RootName()).value)
		if diags.HasErrors() || !v.Type().IsPrimitiveType() || !isPlain(v) {
			return key, false
		}
		key[i] = v
	}
	return key, true
}

func (c *census) context(s *site, read refs) *hcl.EvalContext {
	if s.instance != nil {
		c.release()
		ctx, t := s.instance.scope(read, s.self)
		if t.Failed {
			return nil
		}
		return ctx
	}
	var tree names
	for _, r := range read {
		v := c.constant(s, r)
		if !v.IsKnown() {
			return nil
		}
		tree.set(v, r.path()...)
	}
	ctx := c.ev.functions(s.module).NewChild()
	ctx.Variables = tree.attributes()
	return ctx
}

// constant returns what r is worth in every instance of its module, or an unknown.
func (c *census) constant(s *site, r *ref) cty.Value {
	switch r.kind {
	case refVariable:
		return c.variable(s.module, s.module.Variables[r.name])
	case refLocal:
		return c.value(c.term(s.local(r.name)))
	case refPath, refTerraform:
		return c.ev.setting(s.module, r)
	case refModule:
		if r.whole {
			break
		}
		outputs := map[string]cty.Value{}
		for _, p := range r.picks {
			output := c.output(s, r.name, p.output)
			if output == nil {
				return cty.DynamicVal
			}
			v := c.value(c.term(output))
			if !v.IsKnown() {
				return cty.DynamicVal
			}
			outputs[p.output] = v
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

// origin returns the term that t only names, or nil. If that is a module's argument, as is the variable that takes it.
func (c *census) origin(t *term) (_ *term, as *config.Variable) {
	if t.phrase == nil {
		return nil, nil
	}
	switch e := t.expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.inner(t, e.Expression), nil
	case *hclsyntax.TemplateWrapExpr:
		return c.inner(t, e.Wrapped), nil
	case *hclsyntax.ScopeTraversalExpr:
		if len(e.Traversal) == 1 {
			return t.loops.lookup(e.Traversal.RootName()), nil
		}
		if s, as := c.named(t.phrase, e.Traversal); s != nil {
			return c.term(s), as
		}
	}
	return nil, nil
}

// definition follows t to the term that it is the same as, and returns that term's expression too, if it has one.
func (c *census) definition(t *term) (*term, hcl.Expression) {
	if origin, as := c.origin(t); origin != nil && (as == nil || as.Type == cty.DynamicPseudoType) {
		return c.definition(origin)
	}
	if t.phrase == nil {
		return t, nil
	}
	return t, t.expr
}

func isPlain(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }

func truth(v cty.Value) (holds, known bool) {
	known = v.Type() == cty.Bool && isPlain(v)
	return known && v.True(), known
}
