package stack

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL is one expression in the language's own syntax, for operators, for expressions, types
// and the names in "ignore_changes". In its code, $1, $2 and so on stand for the values in args.
//
// The source is code: pass anything that comes from outside the program in args.
func HCL(source string, args ...any) Expr {
	if strings.Contains(source, formatted) {
		return invalid("HCL: its source was made from an Expr with fmt; write $1, and pass the Expr in args")
	}
	text, err := substitute(strings.TrimSpace(source), args)
	if err != nil {
		return Expr{err: within("HCL", err)}
	}
	parsed, diags := hclsyntax.ParseExpression([]byte(text+"\n"), "", hcl.InitialPos)
	if diags.HasErrors() {
		return invalid("HCL: %s: %s", diags[0].Summary, strings.TrimSuffix(diags[0].Detail, "."))
	}
	if !fitsArgument(text) {
		return Expr{text: "(\n" + text + "\n)"}
	}
	switch parsed.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr:
		return Expr{text: text}
	}
	return Expr{text: text, compound: true}
}

var placeholder = regexp.MustCompile(`^\$[0-9]+`)

// placeholders returns the byte ranges of those that are code, and not part of a string or a comment.
func placeholders(source string) (found [][2]int) {
	tokens, _ := hclsyntax.LexExpression([]byte(source), "", hcl.InitialPos)
	for _, token := range tokens {
		start := token.Range.Start.Byte
		if name := placeholder.FindString(source[start:]); token.Type == hclsyntax.TokenInvalid && name != "" {
			found = append(found, [2]int{start, start + len(name)})
		}
	}
	return found
}

// keyStarts returns the offsets at which the keys of objects begin.
func keyStarts(source string, holes [][2]int) map[int]bool {
	text, starts := []byte(source+"\n"), map[int]bool{}
	for _, hole := range holes {
		text[hole[0]] = '_' // so that it parses, as a name
	}
	if parsed, diags := hclsyntax.ParseExpression(text, "", hcl.InitialPos); !diags.HasErrors() {
		_ = hclsyntax.VisitAll(parsed, func(node hclsyntax.Node) hcl.Diagnostics {
			if key, ok := node.(*hclsyntax.ObjectConsKeyExpr); ok {
				starts[key.Range().Start.Byte] = true
			}
			return nil
		})
	}
	return starts
}

func substitute(source string, args []any) (string, error) {
	var out strings.Builder
	holes, used, done := placeholders(source), make([]bool, len(args)), 0
	keys := keyStarts(source, holes)
	for _, hole := range holes {
		start, end := hole[0], hole[1]
		name := source[start:end]
		n, _ := strconv.Atoi(name[1:])
		if n < 1 || n > len(args) {
			return "", fmt.Errorf("%s has no argument", name)
		}
		arg := expr(args[n-1])
		if arg.err != nil {
			return "", within(name, arg.err)
		}
		if keys[start] {
			ref, ok := arg.syntax().(*hclsyntax.ScopeTraversalExpr)
			arg.compound = arg.compound || ok && len(ref.Traversal) > 1 // the language refuses {a.b = 1} as ambiguous
		} else if strings.HasSuffix(strings.TrimSpace(source[:start]), "[") && strings.HasPrefix(strings.TrimSpace(source[end:]), "]") {
			arg.compound = false // an address can have no parentheses
		}
		out.WriteString(source[done:start] + arg.operand())
		used[n-1], done = true, end
	}
	for i, ok := range used {
		if !ok {
			return "", fmt.Errorf("$%d is not used; inside a string, write ${$%[1]d}", i+1)
		}
	}
	return out.String() + source[done:], nil
}

// fitsArgument reports whether an expression can stand, with more after it, where a
// newline would end it. One that has a heredoc or a line comment at its end cannot.
func fitsArgument(text string) bool {
	_, diags := hclsyntax.ParseConfig([]byte("a = {b = "+text+"}\n"), "", hcl.InitialPos)
	if diags.HasErrors() {
		return false
	}
	_, diags = hclsyntax.ParseConfig([]byte("a = "+text+"\n"), "", hcl.InitialPos)
	return !diags.HasErrors()
}
