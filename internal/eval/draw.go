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

// A census draws a collection's elements one by one, so that it can stop at a limit: a
// few lines can describe a million, and HCL would build them all. What is drawn may lack
// elements or repeat them, but holds nothing that the collection does not.
// Each of these methods returns false once its yield has.

// keys draws the keys that expr would give as a for_each.
func (c *census) keys(m *config.Module, expr hcl.Expression, yield func(string) bool) bool {
	return drawOnce(c, c.drawnKeys, m, expr, c.drawKeys, yield)
}

// drawOnce draws from the expression behind expr, or repeats what that gave before: many blocks may read one local.
func drawOnce[T any](c *census, drawn map[site][]T, m *config.Module, expr hcl.Expression,
	draw func(*config.Module, hcl.Expression, func(T) bool) bool, yield func(T) bool,
) bool {
	m, expr = definition(m, expr)
	at := site{m, identity(expr)}
	items, seen := drawn[at]
	if seen {
		return !slices.ContainsFunc(items, func(item T) bool { return !c.step() || !yield(item) })
	}
	ended := c.step() && draw(m, expr, func(item T) bool {
		items = append(items, item)
		return yield(item)
	})
	if ended {
		drawn[at] = items
	}
	return ended
}

func (c *census) drawKeys(m *config.Module, expr hcl.Expression, yield func(string) bool) bool {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if v, input := inputOf(m, e); input != nil && v.Type.IsMapType() {
			return c.keys(m.Parent, input, yield)
		} else if input != nil && v.Type.Equals(cty.Set(cty.String)) {
			return c.texts(m.Parent, input, yield)
		}
	case *hclsyntax.ConditionalExpr:
		if holds, known := truth(c.value(m, e.Condition)); holds {
			return c.keys(m, e.TrueResult, yield)
		} else if known {
			return c.keys(m, e.FalseResult, yield)
		}
		return true
	case *hclsyntax.ForExpr:
		text := whileText(yield)
		return e.KeyExpr == nil || c.loop(m, e, e.KeyExpr, nil, func(item element) bool { return text(item.key) })
	case *hclsyntax.FunctionCallExpr:
		switch name := functionName(e); {
		case name == "toset" && len(e.Args) == 1 && !e.ExpandFinal:
			return c.texts(m, e.Args[0], yield)
		case name == "merge" && len(e.Args) == 1 && e.ExpandFinal:
			return c.elements(m, e.Args[0], func(part element) bool { return c.keysOf(part.value, yield) })
		case (name == "merge" || name == "tomap") && !e.ExpandFinal:
			return !slices.ContainsFunc(e.Args, func(arg hclsyntax.Expression) bool { return !c.keys(m, arg, yield) })
		}
	}
	return c.keysOf(c.value(m, expr), yield)
}

func (c *census) keysOf(v cty.Value, yield func(string) bool) bool {
	if ty := v.Type(); ty.IsListType() || ty.IsTupleType() {
		return true
	}
	text := whileText(yield)
	return c.elementsOf(v, func(e element) bool { return text(e.key) })
}

// texts draws elements as long as they are strings, which no conversion of their collection changes.
func (c *census) texts(m *config.Module, expr hcl.Expression, yield func(string) bool) bool {
	text := whileText(yield)
	return c.elements(m, expr, func(e element) bool { return text(e.value) })
}

func whileText(yield func(string) bool) func(cty.Value) bool {
	return func(v cty.Value) bool {
		return v.Type() == cty.String && isPlain(v) && yield(v.AsString())
	}
}

// element is a part of a collection. Its key is unknown where it would take the whole to tell.
type element struct{ key, value cty.Value }

func (c *census) elements(m *config.Module, expr hcl.Expression, yield func(element) bool) bool {
	return drawOnce(c, c.drawnElements, m, expr, c.drawElements, yield)
}

func (c *census) drawElements(m *config.Module, expr hcl.Expression, yield func(element) bool) bool {
	unkeyed := func(v cty.Value) bool { return yield(element{cty.DynamicVal, v}) }
	switch e := expr.(type) {
	case *hclsyntax.ForExpr:
		if !e.Group {
			return c.loop(m, e, e.KeyExpr, e.ValExpr, yield)
		}
	case *hclsyntax.ScopeTraversalExpr:
		if v, input := inputOf(m, e); input != nil && v.Type.IsCollectionType() && !v.Type.HasDynamicTypes() {
			return c.converted(m.Parent, input, v, yield)
		}
	case *hclsyntax.FunctionCallExpr:
		switch name := functionName(e); {
		case e.ExpandFinal:
		case name == "setproduct":
			return c.product(m, e.Args, unkeyed)
		case name == "flatten" && len(e.Args) == 1:
			return c.elements(m, e.Args[0], func(part element) bool { return c.flattened(part.value, unkeyed) })
		case (name == "toset" || name == "tolist" || name == "distinct" || name == "sort") && len(e.Args) == 1:
			return c.texts(m, e.Args[0], func(s string) bool { return unkeyed(cty.StringVal(s)) })
		}
	}
	return c.elementsOf(c.value(m, expr), yield)
}

func (c *census) elementsOf(v cty.Value, yield func(element) bool) bool {
	if !isPlain(v) || !v.CanIterateElements() {
		return true
	}
	for key, value := range v.Elements() {
		if !c.step() || !yield(element{key, value}) {
			return false
		}
	}
	return true
}

// loop draws key and value, which are parts of e or nil, for each element that passes e's condition.
func (c *census) loop(m *config.Module, e *hclsyntax.ForExpr, key, value hcl.Expression, yield func(element) bool) bool {
	var read []hcl.Traversal
	for _, part := range []hcl.Expression{key, value, e.CondExpr} {
		if part != nil {
			read = append(read, part.Variables()...)
		}
	}
	readsKey := slices.ContainsFunc(read, func(t hcl.Traversal) bool { return t.RootName() == e.KeyVar })
	ctx, ok := c.context(m, slices.DeleteFunc(read, func(t hcl.Traversal) bool { return t.RootName() == e.KeyVar || t.RootName() == e.ValVar }))
	valueOr := func(part hcl.Expression, otherwise cty.Value) cty.Value {
		if part == nil {
			return otherwise
		}
		return valueOrUnknown(part, ctx)
	}
	return !ok || c.elements(m, e.CollExpr, func(item element) bool {
		if readsKey && !item.key.IsKnown() || !item.value.IsKnown() {
			return false
		}
		ctx.Variables[e.KeyVar], ctx.Variables[e.ValVar] = item.key, item.value
		if holds, known := truth(valueOr(e.CondExpr, cty.True)); !holds {
			return known
		}
		name, err := convert.Convert(valueOr(key, cty.DynamicVal), cty.String)
		return err == nil && yield(element{name, valueOr(value, cty.DynamicVal)})
	})
}

// converted draws the elements of a module's input as its variable takes them.
func (c *census) converted(m *config.Module, input hcl.Expression, v *config.Variable, yield func(element) bool) bool {
	return c.elements(m, input, func(item element) bool {
		alone := cty.TupleVal([]cty.Value{item.value})
		if v.Type.IsMapType() {
			alone = cty.ObjectVal(map[string]cty.Value{"": item.value})
		} else {
			item.key = cty.DynamicVal
		}
		taken, err := v.Convert(alone)
		return err == nil && isPlain(taken) && yield(element{item.key, taken.AsValueSlice()[0]})
	})
}

func (c *census) flattened(v cty.Value, yield func(cty.Value) bool) bool {
	switch ty := v.Type(); {
	case !isPlain(v):
		return false
	case ty.IsListType() || ty.IsTupleType() || ty.IsSetType():
		return c.elementsOf(v, func(part element) bool { return c.flattened(part.value, yield) })
	}
	return yield(v)
}

func (c *census) product(m *config.Module, args []hclsyntax.Expression, yield func(cty.Value) bool) bool {
	factors := make([][]cty.Value, len(args))
	for i, arg := range args {
		v, err := funcs.Convert(c.value(m, arg), cty.List(cty.DynamicPseudoType))
		if err != nil || !isPlain(v) || !v.IsWhollyKnown() || v.LengthInt() == 0 {
			return true
		}
		factors[i] = v.AsValueSlice()
	}
	var extend func(chosen []cty.Value) bool
	extend = func(chosen []cty.Value) bool {
		if len(chosen) == len(factors) {
			return c.step() && yield(cty.TupleVal(chosen))
		}
		return !slices.ContainsFunc(factors[len(chosen)], func(v cty.Value) bool { return !extend(append(chosen, v)) })
	}
	return extend(make([]cty.Value, 0, len(factors)))
}

func (c *census) step() bool {
	c.steps--
	return c.steps >= 0
}

// definition follows locals, parentheses and inputs with no type to the expression behind them.
func definition(m *config.Module, expr hcl.Expression) (*config.Module, hcl.Expression) {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return definition(m, e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return definition(m, e.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		if n, ok := namedBy(m, e.Traversal); ok && len(e.Traversal) == 2 && n.kind == localNode {
			return definition(m, m.Locals[n.name].Expr)
		}
		if v, input := inputOf(m, e); input != nil && v.Type == cty.DynamicPseudoType {
			return definition(m.Parent, input)
		}
	}
	return m, expr
}

// inputOf returns the variable that e is, and the argument of m's call for it, if there are both.
func inputOf(m *config.Module, e *hclsyntax.ScopeTraversalExpr) (*config.Variable, hcl.Expression) {
	n, ok := namedBy(m, e.Traversal)
	if !ok || len(e.Traversal) != 2 || n.kind != variableNode || m.Parent == nil || m.Call.Inputs[n.name] == nil {
		return nil, nil
	}
	v := m.Variables[n.name]
	if v.Sensitive || v.Ephemeral {
		return nil, nil
	}
	return v, m.Call.Inputs[n.name].Expr
}

func isPlain(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }

func truth(v cty.Value) (holds, known bool) {
	known = v.Type() == cty.Bool && isPlain(v)
	return known && v.True(), known
}
