package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/corbel-iac/corbel/internal/funcs"
)

// How a census draws the results of functions.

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
		if c.agree(t, e.Args) {
			return joined
		}
	case "coalesce":
		return c.coalesced(t, e.Args)
	case "compact":
		return func(yield receiver) bool {
			blank := func(v cty.Value) bool { return v.IsNull() || v.AsString() == "" }
			return c.converted(arguments, cty.List(cty.String), nil)(c.without(blank, numbered(yield)))
		}
	case "setsubtract":
		return c.subtracted(t, e.Args)
	case "reverse":
		return func(yield receiver) bool { return arguments(shuffle(numbered(yield))) }
	case "slice":
		return c.sliced(t, e.Args)
	case "chunklist":
		return c.chunked(t, e.Args)
	case "tolist":
		return c.converted(arguments, list, nil)
	case "toset", "setunion":
		if len(e.Args) == 1 || c.agree(t, e.Args) { // even an empty set has a type to convert the others to
			return c.converted(arguments, cty.Set(cty.DynamicPseudoType), nil)
		}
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
	if d.members != nil {
		return d.members.counted, true
	}
	if as := d.cast; as != nil && d.multiplies && (as.ty.IsListType() || as.ty.IsSetType()) { // or null, which is not drawn
		return true, true
	}
	switch e := expr.(type) {
	case *hclsyntax.SplatExpr:
		return true, true
	case *hclsyntax.ForExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.TemplateExpr:
		return false, true
	case *hclsyntax.ConditionalExpr:
		if makesTuple(e.TrueResult) || makesTuple(e.FalseResult) {
			return true, true
		}
	case *hclsyntax.FunctionCallExpr:
		if functionName(e) != "coalesce" && c.drawer(d, e) != nil {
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
		v, err := funcs.Convert(c.unmark(c.value(c.inner(t, arg))), kind(cty.DynamicPseudoType))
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

// without drops the elements whose values are unwanted.
func (c *census) without(unwanted func(cty.Value) bool, yield receiver) receiver {
	return func(item element) bool {
		v := c.value(item.value)
		return v.IsWhollyKnown() && !v.ContainsMarked() && (unwanted(v) || yield(item))
	}
}

func (c *census) subtracted(t *term, args []hclsyntax.Expression) drawing {
	if len(args) != 2 || c.inner(t, args[1]).multiplies {
		return nil
	}
	set := cty.Set(cty.DynamicPseudoType)
	less, err := funcs.Convert(c.value(c.inner(t, args[1])), set)
	if err != nil || less.IsNull() || less.ContainsMarked() || !less.IsWhollyKnown() {
		return nil
	}
	return func(yield receiver) bool {
		next := c.without(func(v cty.Value) bool { return less.HasElement(v).True() }, yield)
		return c.converted(c.drawingOf(c.inner(t, args[0])), set, nil)(c.ofTypes(elementTypes(less), next))
	}
}

// whole returns the value of an argument that is a whole number, or -1.
func (c *census) whole(t *term, arg hclsyntax.Expression) (n int) {
	if v := c.value(c.inner(t, arg)); !isPlain(v) || gocty.FromCtyValue(v, &n) != nil {
		return -1
	}
	return n
}

func (c *census) sliced(t *term, args []hclsyntax.Expression) drawing {
	if len(args) != 3 {
		return nil
	}
	from, to := c.whole(t, args[1]), c.whole(t, args[2])
	if from < 0 || to <= from {
		return nil
	}
	return func(yield receiver) bool {
		next, position, ended := numbered(yield), 0, false
		c.elements(c.inner(t, args[0]), func(item element) bool {
			if position++; item.shuffled || position > from && !next(item) {
				return false
			}
			ended = position == to
			return !ended
		})
		return ended
	}
}

func (c *census) chunked(t *term, args []hclsyntax.Expression) drawing {
	if len(args) != 2 || c.whole(t, args[1]) <= 0 {
		return nil
	}
	return func(yield receiver) bool {
		next, size := numbered(yield), c.whole(t, args[1])
		var chunk []cty.Value
		flush := func() bool {
			list := cty.ListVal(chunk)
			chunk = chunk[:0]
			return next(element{value: given(list)})
		}
		return c.converted(c.drawingOf(c.inner(t, args[0])), cty.List(cty.DynamicPseudoType), nil)(func(item element) bool {
			chunk = append(chunk, c.value(item.value))
			return !item.shuffled && (len(chunk) < size || flush())
		}) && (len(chunk) == 0 || flush())
	}
}
