package budget

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/jsonexpr"
	"github.com/corbel-iac/corbel/internal/linear"
)

// What each kind of work costs, in steps of about a tenth of a microsecond.
const (
	nodeSteps      = 2
	operatorSteps  = 6
	iterationSteps = 5
	objectSteps    = 20
	callSteps      = 60
	elementSteps   = 4  // each that a call gives beyond those that it takes
	digitsSteps    = 40 // writing a number as text
	blockSteps     = 100
	templateSteps  = 200
	errorSteps     = 50
)

// isSimple reports whether an expression only names or spells a value that exists already.
func isSimple(expr hcl.Expression) bool {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.ScopeTraversalExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return e.IsStringLiteral()
	}
	return false
}

// Value evaluates an expression. The result is unknown if m has failed.
func (m *Meter) Value(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	c := copier{meter: m}
	if m.depth == 0 {
		m.at = expr.Range()
		c.repeat = m.repeatAt(ctx)
	} else {
		m.steps += templateSteps
	}
	m.depth++
	defer func() { m.depth-- }()
	if native, ok := expr.(hclsyntax.Expression); ok {
		return c.watch(native, 0, result).Value(ctx)
	}
	native, ok := c.repeat.native(expr).(hclsyntax.Expression)
	if !ok || ctx == nil { // with no context, JSON's strings are not templates
		return expr.Value(ctx)
	}
	v, diags := c.watch(native, 0, result).Value(ctx)
	if m.failure == nil && WithheldIn(diags) == nil && (diags.HasErrors() || jsonexpr.MayRepeatKeys(native)) {
		return expr.Value(ctx) // for JSON's own errors, now that it is known to end
	}
	return v, diags
}

// hook stands in the copy for an expression. To all but Value it looks like the original.
type hook struct {
	hclsyntax.ParenthesesExpr
	value func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics)
	// operand is set if the value is shared.
	operand operand
}

func newHook(original hclsyntax.Expression, value func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics)) *hook {
	return &hook{ParenthesesExpr: hclsyntax.ParenthesesExpr{Expression: original, SrcRange: original.Range()}, value: value}
}

func (h *hook) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return h.value(ctx) }
func (h *hook) UnwrapExpression() hcl.Expression                        { return h.Expression }

// use is what becomes of an expression's value.
type use uint8

const (
	result  use = iota // it is part of what is being built
	text               // it is too, as part of a string
	dropped            // it only decides
)

// watch returns a copy of e that, each time it is evaluated, spends its own steps and some more, and measures its value.
func (c *copier) watch(e hclsyntax.Expression, more int, as use) hclsyntax.Expression {
	if e == nil {
		return nil
	}
	m := c.meter
	own := copier{meter: m, repeat: c.repeat, steps: more}
	inner := own.copy(e)
	steps := own.steps
	return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		if !m.spend(steps) {
			return cty.DynamicVal, nil
		}
		held := m.held
		v, diags := inner.Value(ctx)
		switch {
		case as == dropped:
			m.held = held
		case isConstructor(e): // its parts have been measured
			m.held += valueSize
		default:
			m.held = held
			m.hold(v)
		}
		if _, named := e.(*hclsyntax.ScopeTraversalExpr); !named {
			m.built += ownSize(v)
		}
		if as == text && v.Type() == cty.Number {
			m.steps += digitsSteps
		}
		if !m.spend(errorSteps * len(diags)) {
			return cty.DynamicVal, nil
		}
		return v, diags
	})
}

func isConstructor(e hclsyntax.Expression) bool {
	switch e.(type) {
	case *hclsyntax.ForExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr:
		return true
	}
	return false
}

// copier copies syntax down to the next hooks, and adds up what it costs to evaluate once.
type copier struct {
	meter *Meter
	// repeat is the innermost one around the syntax, or nil.
	repeat *repeat
	steps  int
}

func (c *copier) copy(e hclsyntax.Expression) hclsyntax.Expression {
	if mayBeCostly(e) {
		if r := c.constantIn(e); r != nil {
			return c.share(e, r).hook(e)
		}
	}
	return c.copyNode(e)
}

func (c *copier) copyNode(e hclsyntax.Expression) hclsyntax.Expression {
	if c.meter.budget.hasPlaceholders.Load() {
		return guard(e, c.copyUnguarded(e))
	}
	return c.copyUnguarded(e)
}

func (c *copier) copyUnguarded(e hclsyntax.Expression) hclsyntax.Expression {
	c.steps += nodeSteps
	if isSimple(e) {
		return e
	}
	switch e := e.(type) {
	case *hclsyntax.ForExpr:
		return c.loop(e)
	case *hclsyntax.TupleConsExpr:
		out := *e
		out.Exprs = c.operands(e.Exprs, result)
		return &out
	case *hclsyntax.ObjectConsExpr:
		c.steps += objectSteps
		out := *e
		out.Items = make([]hclsyntax.ObjectConsItem, len(e.Items))
		for n, item := range e.Items {
			out.Items[n] = hclsyntax.ObjectConsItem{KeyExpr: c.copy(item.KeyExpr), ValueExpr: c.operand(item.ValueExpr, result)}
		}
		return &out
	case *hclsyntax.TemplateExpr:
		out := *e
		out.Parts = c.operands(e.Parts, text)
		return &out
	case *hclsyntax.FunctionCallExpr:
		c.steps += callSteps
		out := *e
		out.Args = make([]hclsyntax.Expression, len(e.Args))
		for n, arg := range e.Args {
			out.Args[n] = c.argument(arg, n == 0)
		}
		m := c.meter
		return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return m.call(out, ctx) })
	}
	return c.copyOther(e)
}

// loop copies a for expression. Its symbols lose the marks of its collection,
// so the errors in a loop over a marked one must not lead to their values.
func (c *copier) loop(e *hclsyntax.ForExpr) hclsyntax.Expression {
	marked := false
	collection := c.watch(e.CollExpr, 0, dropped)
	out := *e
	out.CollExpr = newHook(e.CollExpr, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := collection.Value(ctx)
		marked = v.IsMarked()
		return v, diags
	})
	each := copier{meter: c.meter, repeat: &repeat{outer: c.repeat, varying: []string{e.KeyVar, e.ValVar}}}
	out.CondExpr = each.watch(e.CondExpr, iterationSteps, dropped)
	out.KeyExpr = each.watch(e.KeyExpr, iterationSteps, text)
	out.ValExpr = each.watch(e.ValExpr, iterationSteps, result)
	return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		each.repeat.shared = new(Shared)
		v, diags := out.Value(ctx)
		if marked {
			HideValues(diags)
		}
		return v, diags
	})
}

// branch copies a result of a conditional. Beside [] or {}, HCL makes it a list or a map, which is slow for a long one.
func (c *copier) branch(e, other hclsyntax.Expression) hclsyntax.Expression {
	copied := c.copy(e)
	var want cty.Type
	if tuple, ok := other.(*hclsyntax.TupleConsExpr); ok && len(tuple.Exprs) == 0 {
		want = cty.List(cty.DynamicPseudoType)
	} else if object, ok := other.(*hclsyntax.ObjectConsExpr); ok && len(object.Items) == 0 {
		want = cty.Map(cty.DynamicPseudoType)
	} else {
		return copied
	}
	return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := copied.Value(ctx)
		return linear.Prepare(v, want), diags
	})
}

// HideValues keeps errors from showing the values in their expressions.
func HideValues(diags hcl.Diagnostics) {
	for _, d := range diags {
		d.Expression = nil
	}
}

func (c *copier) operands(exprs []hclsyntax.Expression, as use) []hclsyntax.Expression {
	out := make([]hclsyntax.Expression, len(exprs))
	for n, e := range exprs {
		out[n] = c.operand(e, as)
	}
	return out
}

// operand copies a part of what a constructor or a template builds. A short literal is not worth measuring.
func (c *copier) operand(e hclsyntax.Expression, as use) hclsyntax.Expression {
	_, named := e.(*hclsyntax.ScopeTraversalExpr)
	if at := e.Range(); isSimple(e) && !named && at.End.Byte-at.Start.Byte <= valueSize {
		c.steps += nodeSteps
		return e
	}
	return c.watch(e, 0, as)
}

// copyOther copies the syntax that builds nothing itself.
func (c *copier) copyOther(e hclsyntax.Expression) hclsyntax.Expression {
	switch e := e.(type) {
	case *hclsyntax.BinaryOpExpr:
		c.steps += operatorSteps
		out := *e
		if comparison := comparisons[e.Op]; comparison != nil && (isNull(e.LHS) || isNull(e.RHS)) {
			out.Op = comparison
		}
		out.LHS = c.copy(e.LHS)
		out.RHS = c.copy(e.RHS)
		return &out
	case *hclsyntax.UnaryOpExpr:
		c.steps += operatorSteps
		out := *e
		out.Val = c.copy(e.Val)
		return &out
	case *hclsyntax.ConditionalExpr:
		c.steps += operatorSteps
		out := *e
		out.Condition = c.copy(e.Condition)
		out.TrueResult = c.branch(e.TrueResult, e.FalseResult)
		out.FalseResult = c.branch(e.FalseResult, e.TrueResult)
		return &out
	case *hclsyntax.IndexExpr:
		out := *e
		out.Collection = c.copy(e.Collection)
		out.Key = c.copy(e.Key)
		return &out
	case *hclsyntax.SplatExpr:
		out := *e
		out.Source = c.copy(e.Source)
		each := copier{meter: c.meter} // nothing in it is shared: its element has no name
		out.Each = each.copy(e.Each)
		c.steps += each.steps
		return &out
	case *hclsyntax.RelativeTraversalExpr:
		out := *e
		out.Source = c.copy(e.Source)
		return &out
	case *hclsyntax.ParenthesesExpr:
		out := *e
		out.Expression = c.copy(e.Expression)
		return &out
	case *hclsyntax.ObjectConsKeyExpr:
		if isSimple(e.Wrapped) {
			return e
		}
		out := *e
		out.Wrapped = c.copy(e.Wrapped)
		return &out
	case *hclsyntax.TemplateWrapExpr:
		out := *e
		out.Wrapped = c.copy(e.Wrapped)
		return &out
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: c.copy(e.Tuple)}
	}
	return e
}
