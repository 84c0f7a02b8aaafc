package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/funcs"
)

// How a census draws the results of functions and conversions.

// drawer returns nil for a call that is not worth drawing, or that cannot be drawn.
func (c *census) drawer(t *term, e *hclsyntax.FunctionCallExpr) drawing {
	switch {
	case t.multiplies && e.ExpandFinal && functionName(e) == "concat" && len(e.Args) == 1:
		return func(yield receiver) bool { return c.tuples(c.inner(t, e.Args[0]), numbered(yield)) }
	case !t.multiplies || e.ExpandFinal || len(e.Args) == 0:
		return nil
	}
	arguments := func(yield receiver) bool {
		return c.all(t, e.Args, func(arg *term) bool { return c.elements(arg, yield) })
	}
	joined := func(yield receiver) bool { return arguments(numbered(yield)) }
	list := cty.List(cty.DynamicPseudoType)
	switch functionName(e) {
	case "setproduct":
		return func(yield receiver) bool { return c.product(t, e.Args, yield) }
	case "flatten":
		return func(yield receiver) bool { return c.flatten(c.inner(t, e.Args[0]), numbered(yield)) }
	case "concat":
		for _, arg := range e.Args {
			if _, expr := c.definition(c.inner(t, arg)); makesTuple(expr) { // only among lists does it convert elements
				return joined
			}
		}
	case "tolist":
		return c.converted(arguments, list, nil)
	case "toset", "setunion":
		return c.converted(arguments, cty.Set(cty.DynamicPseudoType), nil)
	case "distinct":
		return func(yield receiver) bool {
			return c.converted(arguments, list, nil)(c.unique(numbered(yield)))
		}
	case "sort":
		return c.converted(func(yield receiver) bool { return arguments(shuffle(yield)) }, cty.List(cty.String), nil)
	case "values":
		return joined
	case "keys":
		return func(yield receiver) bool {
			next := numbered(yield)
			return arguments(func(item element) bool { return next(element{value: item.key, shuffled: item.shuffled}) })
		}
	}
	return nil
}

// inSet gives elements the keys that they have in a set.
func inSet(yield receiver) receiver {
	return func(item element) bool { return yield(element{item.value, item.value, true}) }
}

func shuffle(yield receiver) receiver {
	return func(item element) bool { return yield(element{item.key, item.value, true}) }
}

// partsOf takes the elements of list, whose positions are no surer than its own.
func partsOf(list element, yield receiver) receiver {
	if list.shuffled {
		return shuffle(yield)
	}
	return yield
}

// unique drops the repeats among values of one type.
func (c *census) unique(yield receiver) receiver {
	byHash := map[int][]cty.Value{}
	return func(item element) bool {
		c.spent += evaluationSteps
		v := c.value(item.value)
		if !v.IsWhollyKnown() || v.ContainsMarked() {
			return false
		}
		hash := v.Hash()
		if slices.ContainsFunc(byHash[hash], v.RawEquals) {
			return true
		}
		byHash[hash] = append(byHash[hash], v)
		return yield(item)
	}
}

// tuples draws the elements of each of lists, as long as those are tuples.
func (c *census) tuples(lists *term, yield receiver) bool {
	return c.elements(lists, func(list element) bool {
		_, expr := c.definition(list.value)
		return makesTuple(expr) && c.elements(list.value, partsOf(list, yield))
	})
}

func (c *census) flatten(list *term, yield receiver) bool {
	return c.elements(list, func(item element) bool {
		switch nested, known := c.isSequence(item.value); {
		case nested:
			return c.flatten(item.value, partsOf(item, yield))
		case known:
			return yield(item)
		}
		return false
	})
}

// isSequence tells a list, a set or a tuple from the rest, by its syntax where it can.
func (c *census) isSequence(t *term) (is, known bool) {
	d, expr := c.definition(t)
	if makesTuple(expr) {
		return true, true
	}
	switch e := expr.(type) {
	case *hclsyntax.ForExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.TemplateExpr:
		return false, true
	case *hclsyntax.ConditionalExpr:
		if makesTuple(e.TrueResult) || makesTuple(e.FalseResult) {
			return true, true
		}
	case *hclsyntax.FunctionCallExpr:
		if c.drawer(d, e) != nil {
			return true, true
		}
	}
	v := c.value(t)
	ty := v.Type()
	return ty.IsListType() || ty.IsTupleType() || ty.IsSetType(), isPlain(v)
}

func makesTuple(expr hcl.Expression) bool {
	switch e := expr.(type) {
	case *hclsyntax.ForExpr:
		return e.KeyExpr == nil
	case *hclsyntax.FunctionCallExpr:
		return functionName(e) == "flatten"
	case *hclsyntax.TupleConsExpr:
		return true
	}
	return false
}

func (c *census) product(t *term, args []hclsyntax.Expression, yield receiver) bool {
	kind, next := cty.List, numbered(yield)
	for _, arg := range args {
		if c.value(c.inner(t, arg)).Type().IsSetType() {
			kind, next = cty.Set, inSet(yield)
		}
	}
	factors := make([][]cty.Value, len(args))
	for i, arg := range args {
		v, err := funcs.Convert(c.value(c.inner(t, arg)), kind(cty.DynamicPseudoType))
		if err != nil || v.IsNull() || v.ContainsMarked() || !v.IsWhollyKnown() || v.LengthInt() == 0 {
			return false
		}
		factors[i] = v.AsValueSlice()
	}
	var extend func(chosen []cty.Value) bool
	extend = func(chosen []cty.Value) bool {
		if len(chosen) == len(factors) {
			return c.step() && next(element{value: given(cty.TupleVal(chosen))})
		}
		return !slices.ContainsFunc(factors[len(chosen)], func(v cty.Value) bool { return !extend(append(chosen, v)) })
	}
	return extend(make([]cty.Value, 0, len(factors)))
}

// converted draws the elements of from as a collection of type ty has them.
func (c *census) converted(from drawing, ty cty.Type, defaults *typeexpr.Defaults) drawing {
	each := func(yield receiver) bool {
		return from(func(item element) bool {
			c.spent += evaluationSteps
			v := c.value(item.value)
			if !v.IsKnown() {
				return false
			}
			if defaults != nil && defaults.Children[""] != nil {
				v = defaults.Children[""].Apply(v)
			}
			v, err := funcs.Convert(v, ty.ElementType())
			return err == nil && yield(element{item.key, given(v), item.shuffled})
		})
	}
	return func(yield receiver) bool {
		switch {
		case ty.IsListType():
			yield = numbered(yield)
		case ty.IsSetType():
			yield = c.unique(inSet(yield))
		}
		return c.uniform(each, yield)
	}
}

// uniform draws the elements of from if they have one type, so that putting them in one collection changes none.
// Past the limit it takes that for granted: converting so many of several types compares every pair, and would not end.
func (c *census) uniform(from drawing, yield receiver) bool {
	var ty cty.Type
	var held []element
	seen := 0
	release := func() bool {
		items := held
		held = nil
		return !slices.ContainsFunc(items, func(item element) bool { return !yield(item) })
	}
	return from(func(item element) bool {
		its := c.value(item.value).Type()
		if seen++; seen == 1 {
			ty = its
		}
		held = append(held, item)
		return its.Equals(ty) && !its.HasDynamicTypes() && (seen <= MaxBlockInstances || release())
	}) && release()
}
