package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// measure evaluates t if that is the length of a collection that multiplies, or follows from one
// by arithmetic and logic. Otherwise it returns NilVal. A length past the limit may be an unknown with a lower bound.
func (c *census) measure(t *term) cty.Value {
	if t.multiplies && !t.measured {
		t.measure, t.measured = c.takeMeasure(t), true
	}
	return t.measure
}

// passedOn returns the measure of a term that another passes on.
func (c *census) passedOn(t *term) cty.Value {
	known, shared := c.sized(t)
	v := known.measure
	if !shared {
		v = c.measure(t)
	}
	if v == cty.NilVal || v.IsNull() {
		return cty.NilVal
	}
	return v
}

func (c *census) takeMeasure(t *term) cty.Value {
	if origin := c.origin(t); origin != nil {
		return c.passedOn(origin)
	} else if t.cast != nil {
		if v := c.passedOn(t.cast.from); v != cty.NilVal && v.Type().Equals(t.cast.ty) {
			return v
		}
	}
	if t.phrase == nil {
		return cty.NilVal
	}
	switch e := t.expr.(type) {
	case *hclsyntax.UnaryOpExpr:
		op := *e
		return c.operate(t, &op, &op.Val)
	case *hclsyntax.BinaryOpExpr:
		op := *e
		return c.operate(t, &op, &op.LHS, &op.RHS)
	case *hclsyntax.ConditionalExpr:
		op := *e
		return c.operate(t, &op, &op.Condition, &op.TrueResult, &op.FalseResult)
	case *hclsyntax.FunctionCallExpr:
		switch name := functionName(e); {
		case e.ExpandFinal:
		case name == "length" && len(e.Args) == 1:
			return c.length(c.inner(t, e.Args[0]))
		case name == "ceil" || name == "floor" || name == "max" || name == "min":
			op := *e
			op.Args = slices.Clone(e.Args)
			operands := make([]*hclsyntax.Expression, len(op.Args))
			for i := range operands {
				operands[i] = &op.Args[i]
			}
			return c.operate(t, &op, operands...)
		}
	}
	return cty.NilVal
}

func (c *census) length(t *term) cty.Value {
	origin := c.origin(t)
	if as := t.cast; as != nil && (as.ty.IsListType() || as.ty.IsMapType()) { // those keep every element
		origin = as.from
	}
	if origin != nil {
		if known, shared := c.sized(origin); shared {
			return known.length
		}
		return c.length(origin)
	}
	if t.length == cty.NilVal {
		t.length = c.countElements(t)
	}
	return t.length
}

func (c *census) countElements(t *term) cty.Value {
	var n int64
	last := c.spent + lengthSteps
	ended := c.elements(t, func(element) bool {
		n++
		return n <= MaxBlockInstances || c.spent < last
	})
	switch {
	case ended:
		return cty.NumberIntVal(n)
	case n > MaxBlockInstances:
		return atLeast(cty.NumberIntVal(n))
	}
	return cty.NilVal
}

// operate evaluates op, a copy of t's expression, with values in place of its operands, if one of them is a measure.
func (c *census) operate(t *term, op hclsyntax.Expression, operands ...*hclsyntax.Expression) cty.Value {
	if !slices.ContainsFunc(operands, func(e *hclsyntax.Expression) bool { return c.measure(c.inner(t, *e)) != cty.NilVal }) {
		return cty.NilVal
	}
	values := make([]cty.Value, len(operands))
	for i, e := range operands {
		if values[i] = c.value(c.inner(t, *e)); !values[i].IsKnown() && values[i].Type() == cty.DynamicPseudoType {
			return cty.DynamicVal
		}
		*e = &hclsyntax.LiteralValueExpr{Val: values[i]}
	}
	v := valueOrUnknown(op, c.ev.builtins)
	if binary, ok := op.(*hclsyntax.BinaryOpExpr); ok && !v.IsKnown() {
		return bound(binary.Op, values[0], values[1], v)
	}
	return v
}

// bound gives the unknown result of an operator the lower bound that HCL drops.
func bound(op *hclsyntax.Operation, a, b, result cty.Value) cty.Value {
	x, y := least(a), least(b)
	for _, v := range []cty.Value{x, y} {
		if v.Type() != cty.Number || !isPlain(v) || v.AsBigFloat().Sign() <= 0 || v.AsBigFloat().IsInf() {
			return result
		}
	}
	switch op {
	case hclsyntax.OpAdd:
		return atLeast(x.Add(y))
	case hclsyntax.OpMultiply:
		return atLeast(x.Multiply(y))
	}
	return result
}

func atLeast(n cty.Value) cty.Value {
	return cty.UnknownVal(cty.Number).Refine().NotNull().NumberRangeLowerBound(n, true).NewValue()
}

// least returns the lower bound of an unknown number, and any other value as it is.
func least(v cty.Value) cty.Value {
	if v.IsKnown() || v.IsMarked() || v.Type() != cty.Number {
		return v
	}
	lower, _ := v.Range().NumberLowerBound()
	return lower
}
