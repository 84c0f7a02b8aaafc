// Package gojson sees a caller's Go value as encoding/json does, and refuses what that would silently spoil.
package gojson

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

// ErrCty means that the value holds a cty.Value, which encoding/json writes as {}.
var ErrCty = errors.New("a cty.Value inside a Go value would be lost")

// Decode returns text, which is what json.Marshal made of v, as maps, slices, strings,
// booleans and json.Numbers. checkText judges each string as it was in v.
func Decode(text []byte, v any, checkText func(string) error) (plain any, err error) {
	if err := lost(reflect.ValueOf(v), checkText, map[uintptr]bool{}); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&plain)
	return plain, err
}

// lost reports what encoding/json would spoil in v without an error. open holds the pointers
// on the way: a field that another shadows is not marshalled, and may close a cycle.
func lost(v reflect.Value, checkText func(string) error, open map[uintptr]bool) (err error) {
	if !v.IsValid() || marshalsItself(v.Type()) || v.CanAddr() && marshalsItself(v.Addr().Type()) {
		return nil
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map {
		if open[v.Pointer()] {
			return nil
		}
		open[v.Pointer()] = true
		defer delete(open, v.Pointer())
	}
	switch v.Kind() {
	case reflect.String:
		return checkText(v.String())
	case reflect.Pointer, reflect.Interface:
		return lost(v.Elem(), checkText, open)
	case reflect.Map, reflect.Slice, reflect.Array:
		for key, element := range v.Seq2() {
			if err = cmp.Or(lost(key, checkText, open), lost(element, checkText, open)); err != nil {
				break
			}
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[cty.Value]() {
			return ErrCty
		}
		for field, value := range v.Fields() {
			if err == nil && isMarshalled(field, value) {
				err = lost(value, checkText, open)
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
