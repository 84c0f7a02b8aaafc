package stack

import (
	"encoding/json"
	"errors"
	"reflect"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/gojson"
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
	plain, err := gojson.Decode(text, value, checkText)
	if errors.Is(err, gojson.ErrCty) {
		return invalid("a cty.Value cannot be in a struct; use a map")
	} else if err != nil {
		return Expr{err: err}
	}
	return nested(plain, depth)
}
