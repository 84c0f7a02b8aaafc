package eval

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/funcs"
)

// How a census draws a collection whose elements may be converted on the way.

// converted draws the elements of from as a collection of type ty has them.
func (c *census) converted(from drawing, ty cty.Type, defaults *typeexpr.Defaults) drawing {
	each := func(yield receiver) bool {
		return from(func(item element) bool {
			c.spent += evaluationSteps
			v := c.value(item.value)
			if !v.IsKnown() {
				return false
			}
			v, err := funcs.ConvertWithDefaults(v, ty.ElementType(), defaultsAt(defaults, ""))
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

// ofTypes takes elements of one type, and gives up if that differs from any of types.
func (c *census) ofTypes(types []cty.Type, yield receiver) receiver {
	return func(item element) bool {
		its := c.value(item.value).Type()
		for ; len(types) > 0; types = types[1:] {
			if !types[0].Equals(its) {
				return false
			}
		}
		return yield(item)
	}
}

// elementTypes returns the types that the elements of v would be unified with.
func elementTypes(v cty.Value) []cty.Type {
	switch ty := v.Type(); {
	case ty.IsTupleType():
		return ty.TupleElementTypes()
	case ty.IsObjectType():
		return slices.Collect(maps.Values(ty.AttributeTypes()))
	case ty.IsCollectionType() && (ty.ElementType() != cty.DynamicPseudoType || !isPlain(v) || v.LengthInt() > 0):
		return []cty.Type{ty.ElementType()}
	}
	return nil
}

// unified draws taken, if making one type of it and the others changes none of its elements.
func (c *census) unified(taken *term, others ...*term) drawing {
	_, expr := c.definition(taken)
	var types []cty.Type
	for _, other := range others {
		if other.multiplies {
			return nil
		}
		v := c.value(other)
		// A set and a list come to either, and so to other keys or fewer elements.
		switch ty := v.Type(); {
		case !v.IsKnown(), ty.IsSetType(), ty.IsPrimitiveType():
			return nil
		case !makesTuple(expr) && (ty.IsListType() || ty.IsTupleType() && ty.Length() > 0):
			return nil
		}
		types = append(types, elementTypes(v)...)
	}
	return func(yield receiver) bool { return c.uniform(c.drawingOf(taken), c.ofTypes(types, yield)) }
}

// coalesced draws the first argument that is not null, if that is the one that multiplies.
func (c *census) coalesced(t *term, args []hclsyntax.Expression) drawing {
	var taken *term
	var others []*term
	for _, expr := range args {
		switch arg := c.inner(t, expr); {
		case taken == nil && arg.multiplies:
			taken = arg
		case taken == nil && !c.value(arg).IsNull():
			return nil
		default:
			others = append(others, arg)
		}
	}
	if taken == nil {
		return nil
	}
	return c.unified(taken, others...)
}

// agree reports whether lists have one type of element. The first element of a long one speaks for all.
func (c *census) agree(t *term, lists []hclsyntax.Expression) bool {
	var types []cty.Type
	return c.all(t, lists, func(list *term) bool {
		had := len(types)
		if list.multiplies {
			types = append(types, c.firstType(list)...)
		} else {
			types = append(types, elementTypes(c.value(list))...)
		}
		return len(types) > had
	}) && !slices.ContainsFunc(types, func(ty cty.Type) bool { return ty.HasDynamicTypes() || !ty.Equals(types[0]) })
}

// firstType peeks once: each link in a chain of lists would otherwise double the work.
func (c *census) firstType(list *term) []cty.Type {
	d, _ := c.definition(list)
	if !d.peeked {
		d.peeked = true
		c.elements(list, func(item element) bool { d.first = []cty.Type{c.value(item.value).Type()}; return false })
	}
	return d.first
}
