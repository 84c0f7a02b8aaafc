package stack

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

const maxDepth = 100

var errTooDeep = fmt.Errorf("it is nested more than %d deep, or contains itself", maxDepth)

// expr turns a Go value into an expression.
func expr(value any) Expr { return nested(value, 0) }

func nested(value any, depth int) Expr {
	if depth > maxDepth {
		return Expr{err: errTooDeep}
	}
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return Expr{text: "null"}
	}
	switch value := value.(type) {
	case Expr:
		if value.text == "" && value.err == nil {
			return invalid("an Expr is used before it is set")
		}
		return value
	case Block, Labeled:
		return invalid("a block cannot be part of a value; use []stack.Block to repeat a block, or map[string]any for an object")
	case []byte:
		return invalid("a []byte is ambiguous; convert it to a string, as text or in base64")
	case time.Duration:
		return literal(value.String())
	case json.Number:
		text, err := json.Marshal(value)
		return Expr{text: string(text), compound: true, err: err}
	case cty.Value:
		return fromCty(value, depth)
	case encoding.TextMarshaler:
		text, err := value.MarshalText()
		if err != nil {
			return Expr{err: err}
		}
		return literal(string(text))
	case json.RawMessage:
		return fromJSON(value, depth)
	}
	return byKind(v, depth)
}

func byKind(v reflect.Value, depth int) Expr {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return literal(v.String())
	case kind == reflect.Bool:
		return Expr{text: strconv.FormatBool(v.Bool())}
	case v.CanInt():
		return Expr{text: strconv.FormatInt(v.Int(), 10), compound: true}
	case v.CanUint():
		return Expr{text: strconv.FormatUint(v.Uint(), 10), compound: true}
	case v.CanFloat():
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return invalid("%v is not a number that a configuration can hold", v.Float())
		}
		return Expr{text: strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), compound: true}
	case kind == reflect.Pointer && isPlainStruct(v.Type().Elem()): // its marshaller may need the pointer
		return fromJSON(v.Interface(), depth)
	case kind == reflect.Pointer:
		return nested(v.Elem().Interface(), depth+1)
	case kind == reflect.Slice, kind == reflect.Array:
		return list("[", v, "]", depth)
	case kind == reflect.Map:
		return object(v, depth, quote)
	case kind == reflect.Struct:
		return fromJSON(v.Interface(), depth)
	}
	return invalid("a %s cannot be a value", v.Type())
}

func list(open string, v reflect.Value, end string, depth int) Expr {
	items := make([]string, v.Len())
	for i := range items {
		item := nested(v.Index(i).Interface(), depth+1)
		if item.err != nil {
			return Expr{err: within(fmt.Sprintf("[%d]", i), item.err)}
		}
		items[i] = item.text
	}
	return Expr{text: open + strings.Join(items, ", ") + end}
}

func object(m reflect.Value, depth int, spell func(key string) (string, error)) Expr {
	if m.Type().Key().Kind() != reflect.String {
		return invalid("a %s cannot be a value: its keys must be strings", m.Type())
	}
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	items, seen := make([]string, len(keys)), map[string]bool{}
	for i, key := range keys {
		name, err := spell(key.String())
		if err != nil {
			return Expr{err: err}
		}
		normal := cty.NormalizeString(key.String())
		if seen[normal] {
			return invalid("two keys are both %q once normalised", normal)
		}
		seen[normal] = true
		item := nested(m.MapIndex(key).Interface(), depth+1)
		if item.err != nil {
			return Expr{err: within(fmt.Sprintf("[%q]", key.String()), item.err)}
		}
		items[i] = name + " = " + item.text
	}
	return Expr{text: "{" + strings.Join(items, ", ") + "}"}
}

func fromCty(v cty.Value, depth int) Expr {
	switch {
	case v.ContainsMarked():
		return invalid("a marked cty.Value may be a secret; use Secret")
	case v.IsNull():
		return Expr{text: "null"}
	case !v.IsWhollyKnown():
		return invalid("a cty.Value must be known; use a reference for what the engine computes")
	case v.Type().IsSetType():
		return Call("toset", nested(v.AsValueSlice(), depth))
	case v.Type().IsListType(), v.Type().IsTupleType():
		return nested(v.AsValueSlice(), depth)
	case v.Type().IsMapType(), v.Type().IsObjectType():
		return nested(v.AsValueMap(), depth)
	}
	return fromJSON(ctyjson.SimpleJSONValue{Value: v}, depth)
}

func literal(s string) Expr {
	text, err := quote(s)
	return Expr{text: text, err: err}
}

func quote(s string) (string, error) { return `"` + escape(s) + `"`, checkText(s) }

// escape spells s for the inside of a quoted template. A $ or % that could begin a sequence
// is written by its code point: unlike doubling it, that holds whatever stands beside it.
func escape(s string) string {
	var out strings.Builder
	for i, r := range s {
		switch {
		case r == '"', r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case (r == '$' || r == '%') && (i+1 == len(s) || strings.IndexByte("{$%", s[i+1]) >= 0):
			fmt.Fprintf(&out, `\u%04x`, r)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return out.String()
}

func checkText(s string) error {
	if strings.Contains(s, formatted) {
		return errFormatted
	}
	if !utf8.ValidString(s) {
		return errors.New("a string is not UTF-8; encode binary data in base64")
	}
	return nil
}
