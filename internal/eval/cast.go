package eval

import (
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/funcs"
)

// cast is a term on its way through a variable or an output that has a type.
type cast struct {
	from *term
	declaration
}

// declaration is what a variable or an output does to a value.
type declaration struct {
	ty                   cty.Type
	defaults             *typeexpr.Defaults
	sensitive, ephemeral bool
}

// apply returns an unknown for a null, which a default may replace.
func (as declaration) apply(v cty.Value) cty.Value {
	if !v.IsKnown() || v.IsNull() {
		return cty.DynamicVal
	}
	v, err := funcs.ConvertWithDefaults(v, as.ty, as.defaults)
	if err != nil {
		return cty.DynamicVal
	}
	return markedAs(v, as.sensitive, as.ephemeral)
}

// declared returns from, which may be nil, as a declaration passes it on.
func (c *census) declared(from *term, as declaration) *term {
	if from == nil {
		return nil
	}
	t := &term{multiplies: from.multiplies, derive: func() cty.Value { return as.apply(c.value(from)) }}
	if as.sensitive || as.ephemeral {
		if !from.multiplies {
			return t
		}
		c.ev.unmarked.Store(true)
	}
	if as.ty == cty.DynamicPseudoType {
		t.origin = from
	} else {
		t.cast = &cast{from, as}
	}
	return t
}

// castPart returns an element of a cast, if no other element can change its type.
func (c *census) castPart(whole *cast, name string) *term {
	as, child := whole.declaration, ""
	switch ty := as.ty; {
	case ty.IsObjectType() && ty.HasAttribute(name):
		as.ty, child = ty.AttributeType(name), name
	case (ty.IsMapType() || ty.IsListType()) && !ty.HasDynamicTypes():
		as.ty = ty.ElementType()
	default:
		return nil
	}
	as.defaults = defaultsAt(as.defaults, child)
	return c.declared(c.part(whole.from, cty.StringVal(name)), as)
}

// defaultsAt returns the defaults of an attribute, or with "" those of a collection's elements.
func defaultsAt(defaults *typeexpr.Defaults, name string) *typeexpr.Defaults {
	if defaults == nil {
		return nil
	}
	return defaults.Children[name]
}
