package funcs

import (
	"strconv"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

func TestConvertAgreesWithTheLibrary(t *testing.T) {
	anything := cty.DynamicPseudoType
	types := []cty.Type{anything}
	for _, of := range []cty.Type{
		anything, cty.String, cty.Number, cty.Bool, cty.List(cty.String), cty.Set(cty.Number), cty.List(anything), cty.Map(cty.String), cty.Map(anything),
		cty.Object(map[string]cty.Type{"a": cty.Number}), cty.Object(map[string]cty.Type{"a": anything}),
		cty.ObjectWithOptionalAttrs(map[string]cty.Type{"a": cty.String, "b": anything}, []string{"b"}),
		cty.ObjectWithOptionalAttrs(map[string]cty.Type{
			"a": cty.String, "b": cty.List(cty.ObjectWithOptionalAttrs(map[string]cty.Type{"c": cty.Bool}, []string{"c"})),
		}, []string{"a", "b"}),
	} {
		types = append(types, cty.List(of), cty.Set(of), cty.Map(of))
	}
	shapes := []func(cty.Value) cty.Value{
		func(v cty.Value) cty.Value { return v },
		func(v cty.Value) cty.Value { return cty.TupleVal([]cty.Value{v, cty.StringVal("1")}) },
		func(v cty.Value) cty.Value { return cty.ObjectVal(map[string]cty.Value{"a": v}) },
		func(v cty.Value) cty.Value {
			return cty.ObjectVal(map[string]cty.Value{"a": v, "b": cty.TupleVal([]cty.Value{cty.EmptyObjectVal})})
		},
	}
	for _, odd := range []cty.Value{
		cty.StringVal("7"), cty.StringVal("x"), cty.True, cty.NumberIntVal(7), cty.StringVal("7").Mark(Sensitive),
		cty.UnknownVal(cty.String), cty.UnknownVal(cty.String).RefineNotNull(), cty.DynamicVal, cty.NullVal(cty.String), cty.NullVal(anything),
	} {
		for _, shape := range shapes {
			elements, attributes := []cty.Value{shape(odd)}, map[string]cty.Value{"odd": shape(odd)}
			for i := range 36 {
				text := strconv.Itoa(i % 34)
				element := shape(cty.StringVal(text))
				elements, attributes["k"+text] = append(elements, element), element
			}
			for _, ty := range types {
				convertsAlike(t, cty.TupleVal(elements), ty)
				convertsAlike(t, cty.ObjectVal(attributes), ty)
			}
		}
	}
}

func convertsAlike(t *testing.T, v cty.Value, ty cty.Type) {
	t.Helper()
	got, gotErr := Convert(v, ty)
	want, wantErr := convert.Convert(v, ty)
	if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !got.RawEquals(want) {
		t.Errorf("%#v to %#v: got %#v, %v; want %#v, %v", v, ty, got, gotErr, want, wantErr)
	}
}
