package rules

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// scope holds the objects that an expression may read. An attribute that is
// missing or "" reads as null, so one rule serves many versions of a provider.
type scope map[string]cty.Value

var null = cty.NullVal(cty.DynamicPseudoType)

// value evaluates an attribute. One that is absent or fails is null.
func (s scope) value(attr *hcl.Attribute) cty.Value {
	if attr == nil {
		return null
	}
	read := map[string]map[string]cty.Value{}
	for _, tr := range attr.Expr.Variables() {
		root := tr.RootName()
		if read[root] == nil {
			read[root] = map[string]cty.Value{}
		}
		name, _ := attributeName(tr)
		read[root][name] = attributeOf(s[root], name)
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions}
	for root, attrs := range read {
		ctx.Variables[root] = cty.ObjectVal(attrs)
	}
	v, diags := attr.Expr.Value(ctx)
	if diags.HasErrors() {
		return null
	}
	return v
}

// knows reports whether all that an attribute reads is known.
func (s scope) knows(attr *hcl.Attribute) bool {
	return !slices.ContainsFunc(attr.Expr.Variables(), func(tr hcl.Traversal) bool {
		name, _ := attributeName(tr)
		return !attributeOf(s[tr.RootName()], name).IsWhollyKnown()
	})
}

// attributeName returns the NAME of root.NAME.
func attributeName(tr hcl.Traversal) (string, bool) {
	if len(tr) < 2 {
		return "", false
	}
	step, ok := tr[1].(hcl.TraverseAttr)
	return step.Name, ok
}

func attributeOf(object cty.Value, name string) cty.Value {
	if object.Type() == cty.NilType {
		return null
	}
	object, _ = object.Unmark()
	switch {
	case !object.IsKnown():
		return cty.DynamicVal
	case object.IsNull() || !object.Type().IsObjectType() || !object.Type().HasAttribute(name):
		return null
	}
	v, _ := object.GetAttr(name).UnmarkDeep()
	if v.RawEquals(cty.StringVal("")) {
		return cty.NullVal(cty.String)
	}
	return v
}

// text evaluates an attribute to a string that is known and not empty.
func (s scope) text(attr *hcl.Attribute) (string, bool) { return textOf(s.value(attr)) }

func textOf(v cty.Value) (string, bool) {
	v, err := convert.Convert(v, cty.String)
	if err != nil || !v.IsKnown() || v.IsNull() {
		return "", false
	}
	return v.AsString(), v.AsString() != ""
}

// attributes evaluates an optional attribute to a wholly known object, without its nulls.
func (s scope) attributes(attr *hcl.Attribute) (map[string]cty.Value, bool) {
	if attr == nil {
		return nil, true
	}
	v := s.value(attr)
	if v.IsNull() || !v.IsWhollyKnown() || !v.Type().IsObjectType() {
		return nil, false
	}
	attrs := v.AsValueMap()
	for name, a := range attrs {
		if a.IsNull() {
			delete(attrs, name)
		}
	}
	return attrs, true
}

// texts is attributes for an object of strings.
func (s scope) texts(attr *hcl.Attribute) (map[string]string, bool) {
	attrs, ok := s.attributes(attr)
	texts := map[string]string{}
	for name, a := range attrs {
		if texts[name], ok = textOf(a); !ok {
			return nil, false
		}
	}
	return texts, ok
}

type truth uint8

const (
	no truth = iota
	yes
	notYetKnown
)

// truth evaluates a condition. One that is absent or fails does not hold.
func (s scope) truth(attr *hcl.Attribute) truth {
	v, err := convert.Convert(s.value(attr), cty.Bool)
	switch {
	case err != nil || v.IsNull():
		return no
	case !v.IsKnown():
		return notYetKnown
	case v.True():
		return yes
	}
	return no
}

func objectOf(values map[string]cty.Value) cty.Value {
	attrs := map[string]cty.Value{}
	for name, v := range values {
		if v.Type() != cty.NilType {
			attrs[name] = v
		}
	}
	return cty.ObjectVal(attrs)
}

// environment returns NAME=value pairs as an object. The last of a name wins, as in os/exec.
func environment(env []string) cty.Value {
	attrs := map[string]cty.Value{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		attrs[name] = cty.StringVal(value)
	}
	return cty.ObjectVal(attrs)
}

var functions = map[string]function.Function{
	"can":        tryfunc.CanFunc,
	"coalesce":   coalesceFunc,
	"contains":   stdlib.ContainsFunc,
	"join":       stdlib.JoinFunc,
	"length":     stdlib.LengthFunc,
	"lower":      stdlib.LowerFunc,
	"prefixed":   prefixedFunc,
	"range":      stdlib.RangeFunc,
	"regex":      stdlib.RegexFunc,
	"replace":    stdlib.ReplaceFunc,
	"split":      stdlib.SplitFunc,
	"trimprefix": stdlib.TrimPrefixFunc,
	"trimsuffix": stdlib.TrimSuffixFunc,
	"try":        tryfunc.TryFunc,
	"upper":      stdlib.UpperFunc,
}

// coalesceFunc returns its first argument that is not null, whatever their types.
var coalesceFunc = function.New(&function.Spec{
	VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
	Type:     function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		for _, v := range args {
			if !v.IsNull() {
				return v, nil
			}
		}
		return null, nil
	},
})

// prefixedFunc joins a prefix to a value, or returns "" if the value is null.
var prefixedFunc = function.New(&function.Spec{
	Params: []function.Parameter{
		{Name: "prefix", Type: cty.String},
		{Name: "value", Type: cty.String, AllowNull: true, AllowDynamicType: true},
	},
	Type: function.StaticReturnType(cty.String),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if args[1].IsNull() {
			return cty.StringVal(""), nil
		}
		return cty.StringVal(args[0].AsString() + args[1].AsString()), nil
	},
})
