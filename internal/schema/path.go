package schema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/suggest"
)

// PathString spells a path as in rule[0].tags["Name"]. An index that is
// neither a string nor a number, as in a set of objects, is shown as [...].
func PathString(path cty.Path) string {
	var s strings.Builder
	for i, step := range path {
		if attr, ok := step.(cty.GetAttrStep); ok {
			if i > 0 {
				s.WriteByte('.')
			}
			s.WriteString(attr.Name)
			continue
		}
		switch key := stepKey(step); {
		case key.IsMarked() || !present(key):
			s.WriteString("[...]")
		case key.Type() == cty.String:
			s.WriteString("[" + addr.Quote(key.AsString()) + "]")
		case key.Type() == cty.Number:
			s.WriteString("[" + key.AsBigFloat().Text('f', -1) + "]")
		default:
			s.WriteString("[...]")
		}
	}
	return s.String()
}

// ErrorString returns err's text, after its path if it is a cty.PathError.
func ErrorString(err error) string {
	if at, ok := errors.AsType[cty.PathError](err); ok && len(at.Path) > 0 {
		return PathString(at.Path) + ": " + err.Error()
	}
	return err.Error()
}

func errorf(path cty.Path, format string, args ...any) error {
	if len(path) == 0 {
		return fmt.Errorf("the object: "+format, args...)
	}
	return fmt.Errorf("%s: %s", PathString(path), fmt.Sprintf(format, args...))
}

// stepKey returns a step as an index: a.b and a["b"] mean the same.
func stepKey(step cty.PathStep) cty.Value {
	if attr, ok := step.(cty.GetAttrStep); ok {
		return cty.StringVal(attr.Name)
	}
	return step.(cty.IndexStep).Key
}

func stepName(step cty.PathStep) (string, bool) {
	if key := stepKey(step); present(key) && !key.IsMarked() && key.Type() == cty.String {
		return key.AsString(), true
	}
	return "", false
}

// CheckTraversal checks that a traversal, relative to an object of this schema, names attributes
// that exist. It warns of a map's key written as an attribute, which has no effect in ignore_changes.
func (b *Block) CheckTraversal(traversal hcl.Traversal) (warning hcl.Diagnostics) {
	ty := b.Type()
	for _, step := range traversal {
		var key cty.Value
		switch step := step.(type) {
		case hcl.TraverseRoot:
			key = cty.StringVal(step.Name)
		case hcl.TraverseAttr:
			key = cty.StringVal(step.Name)
			if ty.IsMapType() && warning == nil {
				warning = hcl.Diagnostics{{
					Severity: hcl.DiagWarning, Summary: "Ineffective ignore_changes entry", Subject: &step.SrcRange,
					Detail: fmt.Sprintf("As in Terraform, a map's key is ignored only if it is in brackets. Write [%q].", step.Name),
				}}
			}
		case hcl.TraverseIndex:
			key = step.Key
		default:
			return warning
		}
		var diags hcl.Diagnostics
		if ty, diags = typeAt(ty, key, step.SourceRange()); diags != nil {
			return diags
		}
	}
	return warning
}

func typeAt(ty cty.Type, key cty.Value, at hcl.Range) (cty.Type, hcl.Diagnostics) {
	switch {
	case ty == cty.DynamicPseudoType || ty.IsTupleType() || !key.IsKnown():
		return cty.DynamicPseudoType, nil
	case ty.IsMapType():
		return ty.ElementType(), nil
	case ty.IsListType():
		if _, err := convert.Convert(key, cty.Number); err != nil {
			return ty, errorAt(at, "Invalid index", "This is a list. Choose an element first, as in [0].")
		}
		return ty.ElementType(), nil
	case ty.IsSetType():
		return ty, errorAt(at, "Cannot index a set", "The elements of a set have no keys. Refer to the whole set, or use a for expression.")
	case !ty.IsObjectType():
		return ty, errorAt(at, "Unsupported attribute", "A %s has no attributes or elements.", ty.FriendlyName())
	case key.IsNull() || key.Type() != cty.String:
		return ty, errorAt(at, "Invalid index", "This is a single object. Name one of its attributes instead.")
	case !ty.HasAttribute(key.AsString()):
		return ty, errorAt(at, "Unsupported attribute", "This object has no argument, nested block or exported attribute named %q.%s", key.AsString(), suggest.Key(key.AsString(), ty.AttributeTypes()))
	}
	return ty.AttributeType(key.AsString()), nil
}

// ValueAt returns the part of v at path, or null if there is none. As in an
// expression, a name reaches into a map and a key into an object.
func ValueAt(v cty.Value, path cty.Path) cty.Value {
	part, diags := hcl.ApplyPath(v, path, nil)
	if diags.HasErrors() {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return part
}

// IsEmpty reports whether a known value is null, or what the old SDK gives in place of null.
func IsEmpty(v cty.Value) bool {
	if v.IsNull() || v.RawEquals(cty.StringVal("")) || v.RawEquals(cty.False) || v.RawEquals(cty.Zero) {
		return true
	}
	return v.Type().IsCollectionType() && v.LengthInt() == 0
}

// KnownEqual reports whether two values are known to be equal.
func KnownEqual(a, b cty.Value) bool {
	if a.RawEquals(b) {
		return a.IsWhollyKnown()
	}
	return a.Equals(b).RawEquals(cty.True)
}

// DeprecatedStep returns the position of the first step of path that names a deprecated attribute or block, or -1.
func (b *Block) DeprecatedStep(path cty.Path) int {
	for n := 0; n < len(path); n++ {
		name, _ := stepName(path[n])
		attr := b.Attributes[name]
		nested := b.Blocks[name]
		var nesting Nesting
		switch {
		case attr != nil && attr.Deprecated, nested != nil && nested.Block.Deprecated:
			return n
		case attr != nil && attr.Nested != nil:
			b = &Block{Attributes: attr.Nested.Attributes}
			nesting = attr.Nested.Nesting
		case nested != nil:
			b = nested.Block
			nesting = nested.Nesting
		default:
			return -1
		}
		if nesting != Single && nesting != Group {
			n++ // the key of an element
		}
	}
	return -1
}
