package provision

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
)

// block reads the arguments of a decoded block. Absent ones are null.
type block struct{ value cty.Value }

func (b block) get(name string) cty.Value {
	if b.value.IsNull() {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	v, _ := b.value.UnmarkDeep()
	switch {
	case !v.IsKnown():
		return cty.DynamicVal
	case v.Type().IsObjectType() && v.Type().HasAttribute(name):
		return v.GetAttr(name)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

func (b block) has(name string) bool {
	v := b.get(name)
	return v.IsKnown() && !v.IsNull()
}

// empty reports whether a string is certainly null or "".
func (b block) empty(name string) bool { return b.get(name).IsKnown() && b.text(name) == "" }

func (b block) text(name string) string {
	if !b.has(name) {
		return ""
	}
	if v := b.get(name); v.Type() == cty.Number {
		return v.AsBigFloat().Text('f', -1)
	}
	return b.get(name).AsString()
}

func (b block) flag(name string, fallback bool) bool {
	if !b.has(name) {
		return fallback
	}
	return b.get(name).True()
}

// list returns the strings that are not null, and an error if one is.
func (b block) list(name string) (all []string, err error) {
	if !b.has(name) {
		return nil, nil
	}
	for i, v := range b.get(name).AsValueSlice() {
		if v.IsNull() {
			err = fmt.Errorf("%s[%d] must not be null", name, i)
		} else {
			all = append(all, v.AsString())
		}
	}
	return all, err
}
