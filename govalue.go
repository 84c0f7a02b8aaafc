package corbel

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
)

// valueOf converts one of Options.Variables. Its errors quote no part of the value, which may be a secret.
func valueOf(given any) (cty.Value, error) {
	if v, ok := given.(cty.Value); ok {
		if v == cty.NilVal || v.ContainsMarked() || !v.IsWhollyKnown() {
			return cty.NilVal, errors.New("a cty.Value must be known, and have no marks")
		}
		return v, nil
	}
	text, err := json.Marshal(given)
	if err != nil {
		return cty.NilVal, fmt.Errorf("a %T cannot be written as JSON", given)
	}
	if err := lostInJSON(reflect.ValueOf(given)); err != nil {
		return cty.NilVal, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return cty.NilVal, err
	}
	return fromPlain(plain)
}

// fromPlain converts what encoding/json has decoded. cty's own decoder fails on a key that is not in NFC.
func fromPlain(plain any) (v cty.Value, err error) {
	switch plain := plain.(type) {
	case bool:
		return cty.BoolVal(plain), nil
	case string:
		return cty.StringVal(plain), nil
	case json.Number:
		return cty.ParseNumberVal(plain.String())
	case []any:
		items := make([]cty.Value, len(plain))
		for i, item := range plain {
			if items[i], err = fromPlain(item); err != nil {
				return cty.NilVal, err
			}
		}
		return cty.TupleVal(items), nil
	case map[string]any:
		attributes := make(map[string]cty.Value, len(plain))
		for key, item := range plain {
			if attributes[cty.NormalizeString(key)], err = fromPlain(item); err != nil {
				return cty.NilVal, err
			}
		}
		if len(attributes) < len(plain) {
			return cty.NilVal, errors.New("two keys of a map are the same once their Unicode is normalised; remove one")
		}
		return cty.ObjectVal(attributes), nil
	}
	return cty.NullVal(cty.DynamicPseudoType), nil
}

// lostInJSON reports what encoding/json would spoil in v without an error. It follows
// only what that package does, so a value that was marshalled has no cycle for it.
func lostInJSON(v reflect.Value) (err error) {
	if !v.IsValid() || marshalsItself(v.Type()) || v.CanAddr() && marshalsItself(v.Addr().Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return errors.New("a string is not UTF-8; encode binary data in base64")
		}
	case reflect.Pointer, reflect.Interface:
		return lostInJSON(v.Elem())
	case reflect.Map, reflect.Slice, reflect.Array:
		for key, element := range v.Seq2() {
			if err = cmp.Or(lostInJSON(key), lostInJSON(element)); err != nil {
				break
			}
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[cty.Value]() {
			return errors.New("a cty.Value inside a Go value would be lost; give one cty.Value, such as an Output's Value or a cty.ObjectVal")
		}
		for field, value := range v.Fields() {
			if err == nil && isMarshalled(field, value) {
				err = lostInJSON(value)
			}
		}
	}
	return err
}

func marshalsItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func isMarshalled(field reflect.StructField, value reflect.Value) bool {
	tag := field.Tag.Get("json")
	promotes := field.Anonymous && field.Type.Kind() == reflect.Struct
	return (field.IsExported() || promotes) && tag != "-" && (!strings.Contains(tag, ",omitzero") || !value.IsZero())
}
