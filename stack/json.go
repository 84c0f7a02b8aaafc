package stack

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// isPlainStruct reports whether t is a struct that has no meaning of its own here.
func isPlainStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Expr]() && t != reflect.TypeFor[Labeled]() && t != reflect.TypeFor[cty.Value]()
}

func fromJSON(value any, depth int) Expr {
	text, err := json.Marshal(value)
	if errors.Is(err, errExprInStruct) {
		return Expr{err: errExprInStruct}
	} else if err != nil {
		return Expr{err: err}
	}
	if err := lostInJSON(reflect.ValueOf(value)); err != nil {
		return Expr{err: err}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return Expr{err: err}
	}
	return nested(plain, depth)
}

// lostInJSON reports what encoding/json would spoil in v without an error. It follows
// only what that package does, so a value that was marshalled has no cycle for it.
func lostInJSON(v reflect.Value) (err error) {
	if !v.IsValid() || marshalsItself(v.Type()) || v.CanAddr() && marshalsItself(v.Addr().Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		return checkText(v.String())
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
			return errors.New("a cty.Value cannot be in a struct; use a map")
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
