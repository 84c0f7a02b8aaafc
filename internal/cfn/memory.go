package cfn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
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

// Edited returns each drifting argument that has a new value, and what is no longer given, such as a name.
func (b *block) Edited(last *state.Declaration, wanted cty.Value) (edited []cty.Path) {
	last = cmp.Or(last, new(state.Declaration))
	now := b.Declaration(wanted)
	for _, argument := range b.drifts {
		if text, known := now.Values[argument]; !known || text != last.Values[argument] {
			edited = append(edited, cty.GetAttrPath(argument))
		}
	}
	for _, path := range b.removed(last) {
		edited = append(edited, cty.GetAttrPath(path))
	}
	return edited
}

// removed returns the paths that the template sets less often than it did, but for those that may stay.
func (b *block) removed(last *state.Declaration) []string {
	if last == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(last.Given)), func(path string) bool {
		return b.given[path] >= last.Given[path] || within(path, b.stays)
	})
}

func within(path string, outer []string) bool {
	return slices.ContainsFunc(outer, func(one string) bool { return strings.HasPrefix(path+".", one+".") })
}

// defaults returns the mapping's resets for an object, by their paths.
func (b *block) defaults(object cty.Value) map[string]cty.Value {
	if b.resets == nil {
		return nil
	}
	v, _ := b.resets.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"self": object}}) // one that fails is unknown
	all := v.AsValueMap()
	maps.DeleteFunc(all, func(_ string, v cty.Value) bool { return !v.IsWhollyKnown() })
	return all
}

// WithDefaults leaves out an argument that the object lacks: it may be one that the service refused.
func (b *block) WithDefaults(last *state.Declaration, s *schema.Block, before, wanted cty.Value) cty.Value {
	for _, path := range b.removed(last) {
		steps := strings.Split(path, ".")
		if v, ok := b.defaults(before)[path]; ok && b.given[path] == 0 && hasValueAt(before, steps) {
			if reset, err := s.Coerce(withValueAt(wanted, steps, v)); err == nil {
				wanted = reset
			}
		}
	}
	return wanted
}

// hasValueAt takes zero for a value.
func hasValueAt(object cty.Value, path []string) bool {
	v := object.GetAttr(path[0])
	if len(path) == 1 || schema.IsEmpty(v) {
		return !schema.IsEmpty(v) || v.RawEquals(cty.Zero)
	}
	return slices.ContainsFunc(v.AsValueSlice(), func(nested cty.Value) bool { return hasValueAt(nested, path[1:]) })
}

// withValueAt sets an argument or a list of blocks, in each of the nested blocks on the way.
func withValueAt(object cty.Value, path []string, v cty.Value) cty.Value {
	all := object.AsValueMap()
	if len(path) > 1 {
		var blocks []cty.Value
		for _, nested := range all[path[0]].AsValueSlice() {
			blocks = append(blocks, withValueAt(nested, path[1:], v))
		}
		v = cty.TupleVal(blocks)
	}
	all[path[0]] = v
	return cty.ObjectVal(all)
}

// Objection is to a property that was removed, that has no default, and whose last value the provider would leave in force.
func (b *block) Objection(last *state.Declaration, s *schema.Block, before, after cty.Value) string {
	var kept []string
	for _, path := range b.removed(last) {
		if within(path, slices.AppendSeq(slices.Clone(kept), maps.Keys(b.defaults(before)))) {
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
		kept[i] = "  - " + path
		if properties := slices.Compact(slices.Sorted(slices.Values(b.reads[outermost]))); len(properties) > 0 {
			kept[i] = fmt.Sprintf("  - %s (%s)", strings.Join(properties, ", "), path)
		}
	}
	return "The template no longer sets this, and the AWS provider would leave its last value in force:\n\n" + strings.Join(kept, "\n") +
		"\n\nKeep the property and give it the value that you want. Or take it off the object with the AWS console or CLI, and plan again."
}

// computedAt returns the nested blocks at a path, or the values there that the provider may choose and that are not empty.
func computedAt(s *schema.Block, v cty.Value, path []string) (all []cty.Value) {
	if !v.IsKnown() || v.IsNull() || !v.Type().HasAttribute(path[0]) {
		return nil
	}
	v = v.GetAttr(path[0])
	nested := s.Blocks[path[0]]
	switch {
	case !v.IsKnown() || schema.IsEmpty(v):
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
