package stack

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Expr is an expression that the engine evaluates: a reference, or something made from
// references. It has no value in Go, so build strings from it with [Template] and not with fmt.
// A mistake in one is reported by the declaration that uses it.
type Expr struct {
	text string
	// compound is set if the text needs parentheses to be an operand.
	compound bool
	err      error
}

// The references that a block with "for_each" or "count" can use.
var (
	EachKey    = Expr{text: "each.key"}
	EachValue  = Expr{text: "each.value"}
	CountIndex = Expr{text: "count.index"}
)

// Attr returns an attribute of e: e.name.
func (e Expr) Attr(name string) Expr {
	if checkName(name) != nil {
		return e.Index(name)
	}
	e = expr(e)
	return Expr{text: e.operand() + "." + name, err: e.err}
}

// Index returns an element or an instance of e: e[key].
func (e Expr) Index(key any) Expr {
	e, k := expr(e), expr(key)
	return Expr{text: e.operand() + "[" + k.text + "]", err: errors.Join(e.err, k.err)}
}

var errExprInStruct = errors.New("an Expr has no value in Go, and cannot be in a struct or in JSON; use a map, with Call(\"jsonencode\", ...) for JSON")

// MarshalJSON always fails, so that an Expr is never silently marshalled as {}.
func (Expr) MarshalJSON() ([]byte, error) { return nil, errExprInStruct }

// formatted is in the text that fmt makes of an Expr.
const formatted = "(stack.Expr="

var errFormatted = errors.New("a string was made from an Expr with fmt, but an Expr has no value in Go; use Template")

// Format prints e as fmt prints a mistake, as in %!v(stack.Expr=each.key).
// A declaration that is given such text reports it.
func (e Expr) Format(f fmt.State, verb rune) { fmt.Fprintf(f, "%%!%c%s%s)", verb, formatted, e.text) }

// Call calls a built-in function, or a provider's as in "provider::aws::arn_parse".
func Call(function string, args ...any) Expr {
	for part := range strings.SplitSeq(function, "::") {
		if err := checkName(part); err != nil {
			return Expr{err: err}
		}
	}
	call := list(function+"(", reflect.ValueOf(args), ")", 0)
	if call.err != nil {
		call.err = within(function, call.err)
	}
	return call
}

// Template joins values into a string, as interpolation does.
func Template(parts ...any) Expr {
	var text strings.Builder
	lone := ""
	for _, part := range parts {
		e := expr(part)
		if e.err != nil {
			return e
		}
		if s, ok := part.(string); ok {
			text.WriteString(escape(s))
		} else {
			lone = "${" + e.text + "}"
			text.WriteString(lone)
		}
	}
	// A lone interpolation would keep its operand's type.
	if lone != "" && text.String() == lone {
		text.WriteString(`${""}`)
	}
	return Expr{text: `"` + text.String() + `"`}
}

// syntax returns e parsed, or nil if it holds a mistake.
func (e Expr) syntax() hclsyntax.Expression {
	parsed, diags := hclsyntax.ParseExpression([]byte(e.text), "", hcl.InitialPos)
	if e.err != nil || diags.HasErrors() {
		return nil
	}
	return parsed
}

func (e Expr) operand() string {
	if e.compound {
		return "(" + e.text + ")"
	}
	return e.text
}

func invalid(format string, args ...any) Expr { return Expr{err: fmt.Errorf(format, args...)} }
