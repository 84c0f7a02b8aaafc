package cfn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// CloudFormation compares a template with the one before it, and the provider compares a configuration with
// the object. Where the two give different results, a block goes by what it declared when it was last applied.

// Declaration implements program.Memory.
func (b *block) Declaration(wanted cty.Value) *state.Declaration {
	d := &state.Declaration{Label: b.label(), Given: b.given, Values: map[string]string{}}
	for _, argument := range b.drifts {
		if text, err := convert.Convert(wanted.GetAttr(argument), cty.String); err == nil && text.IsKnown() && !text.IsNull() {
			d.Values[argument] = text.AsString()
		}
	}
	return d
}

// Edited returns each drifting argument that has a new value, and a name that is no longer given.
func (b *block) Edited(last *state.Declaration, wanted cty.Value) (edited []cty.Path) {
	last = cmp.Or(last, new(state.Declaration))
	now := b.Declaration(wanted)
	for _, argument := range b.drifts {
		if text, known := now.Values[argument]; !known || text != last.Values[argument] {
			edited = append(edited, cty.GetAttrPath(argument))
		}
	}
	for _, argument := range b.drawn {
		if last.Given[argument] > 0 {
			edited = append(edited, cty.GetAttrPath(argument))
		}
	}
	return edited
}

// Objection is to a property that was removed, and whose last value the provider would leave in force.
func (b *block) Objection(last *state.Declaration, s *schema.Block, before, after cty.Value) string {
	if last == nil {
		return ""
	}
	var kept []string
	for _, path := range slices.Sorted(maps.Keys(last.Given)) {
		within := func(outer string) bool { return strings.HasPrefix(path+".", outer+".") }
		if b.given[path] >= last.Given[path] || slices.ContainsFunc(slices.Concat(b.stays, kept), within) {
			continue
		}
		steps := strings.Split(path, ".")
		left := computedAt(s, after, steps)
		if len(left) > b.given[path] && slices.EqualFunc(left, computedAt(s, before, steps), schema.KnownEqual) {
			kept = append(kept, path)
		}
	}
	if len(kept) == 0 {
		return ""
	}
	for i, path := range kept {
		outermost, _, _ := strings.Cut(path, ".")
		kept[i] = fmt.Sprintf("  - %s (%s)", strings.Join(slices.Compact(slices.Sorted(slices.Values(b.reads[outermost]))), ", "), path)
	}
	return "The template no longer sets this, and the AWS provider would leave its last value in force, where CloudFormation goes back to the default:\n\n" +
		strings.Join(kept, "\n") + "\n\nKeep the property, and give it the value that you want."
}

// computedAt returns the nested blocks at a path, or the values there that the provider may choose and that are not empty.
func computedAt(s *schema.Block, v cty.Value, path []string) (all []cty.Value) {
	if !v.IsKnown() || v.IsNull() || !v.Type().HasAttribute(path[0]) {
		return nil
	}
	v = v.GetAttr(path[0])
	nested := s.Blocks[path[0]]
	switch {
	case !v.IsKnown() || isEmpty(v):
	case nested == nil && s.Attributes[path[0]].Computed:
		all = append(all, v)
	case nested != nil && len(path) == 1:
		all = v.AsValueSlice()
	case nested != nil:
		for _, element := range v.AsValueSlice() {
			all = append(all, computedAt(nested.Block, element, path[1:])...)
		}
	}
	return all
}

func isEmpty(v cty.Value) bool {
	return v.IsNull() || slices.ContainsFunc([]cty.Value{cty.StringVal(""), cty.Zero, cty.False}, v.RawEquals) || v.CanIterateElements() && v.LengthInt() == 0
}
