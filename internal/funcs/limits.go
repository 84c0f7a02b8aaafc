package funcs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/corbel-iac/corbel/internal/budget"
)

const (
	maxBytes         = 256 << 20
	maxProduct       = 1_000_000
	maxFormatWidth   = 1_000_000
	maxNesting       = 1000
	maxBcryptCost    = 20
	maxTemplateDepth = 1024
	maxTemplateCalls = 50_000
)

// errLimit is wrapped by errors that name a limit. They never quote an argument.
var errLimit = errors.New("limit exceeded")

func overLimit(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errLimit, fmt.Sprintf(format, args...))
}

// catchable is a limit that try and can may hide. Past another, a fallback could stand in for a value that OpenTofu has.
type catchable struct{ error }

func (l catchable) Unwrap() error { return l.error }

// limitIn returns the error of a call that passed a limit or of using a withheld output, or nil. It prefers one that may not be hidden.
func limitIn(diags hcl.Diagnostics) (err error) {
	if err := budget.WithheldIn(diags); err != nil {
		return err
	}
	for _, diag := range diags {
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok && errors.Is(call.FunctionCallError(), errLimit) {
			err = call.FunctionCallError()
			if isFatal(err) {
				break
			}
		}
	}
	return err
}

func isFatal(err error) bool {
	_, caught := errors.AsType[catchable](err)
	return !caught && errors.Is(err, errLimit) || errors.Is(err, budget.ErrWithheld)
}

func checkSize(bytes float64) error {
	if bytes > maxBytes {
		return overLimit("a string may hold at most %d MiB", maxBytes>>20)
	}
	return nil
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	return data, checkSize(float64(len(data)))
}

// bounded runs check before f, if every argument is known and not null.
func bounded(f function.Function, check func(args []cty.Value) error) function.Function {
	return around(f, func(args []cty.Value) (cty.Value, error) {
		plain := make([]cty.Value, len(args))
		for i, arg := range args {
			plain[i], _ = arg.Unmark()
			if !arg.IsKnown() || arg.IsNull() {
				return f.Call(args)
			}
		}
		if err := check(plain); err != nil {
			return cty.NilVal, err
		}
		return f.Call(args)
	})
}

// decoding checks the numbers that f makes of a text.
func decoding(f function.Function) function.Function {
	return around(f, func(args []cty.Value) (cty.Value, error) {
		v, err := f.Call(args)
		if err != nil {
			return v, err
		}
		return v, CheckNumbers(v)
	})
}

var formatVerb = regexp.MustCompile(`%%|%[-+# 0]*(\d*)(?:\.(\d*))?`)

func checkFormat(args []cty.Value) error {
	for _, verb := range formatVerb.FindAllStringSubmatch(args[0].AsString(), -1) {
		for _, digits := range verb[1:] {
			if n, _ := strconv.ParseFloat(digits, 64); n > maxFormatWidth {
				return overLimit("a width or precision may be at most %d", maxFormatWidth)
			}
		}
	}
	return nil
}

func checkIndent(args []cty.Value) error {
	spaces, _ := args[0].AsBigFloat().Float64()
	return checkSize(spaces * float64(max(1, strings.Count(args[1].AsString(), "\n"))))
}

func checkJoin(args []cty.Value) error {
	elements := 0
	for _, list := range args[1:] {
		elements += list.LengthInt()
	}
	return checkSize(float64(len(args[0].AsString())) * float64(elements-1))
}

func checkProduct(args []cty.Value) error {
	size := 1.0
	for _, arg := range args {
		if !arg.CanIterateElements() {
			return nil
		}
		size *= float64(arg.LengthInt())
	}
	if size > maxProduct {
		return overLimit("setproduct may make at most %d combinations", maxProduct)
	}
	return nil
}

func checkJSON(args []cty.Value) error {
	src, depth, quoted := args[0].AsString(), 0, false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case !quoted && (c == ']' || c == '}'):
			depth--
		case !quoted && (c == '[' || c == '{'):
			if depth++; depth > maxNesting {
				err := overLimit("JSON may nest at most %d deep", maxNesting)
				if !json.Valid([]byte(src)) { // it has no value at any depth
					return catchable{err}
				}
				return err
			}
		}
	}
	return nil
}

// checkYAML bounds the nesting that needs no indentation, on which the decoder takes
// quadratic time. A bracket counts only where a value could begin, since plain text may hold one.
func checkYAML(args []cty.Value) error {
	brackets, previous := 0, ':'
	for _, c := range args[0].AsString() {
		switch {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			continue
		case c == ']' || c == '}':
			brackets = max(brackets-1, 0)
		case (c == '[' || c == '{') && strings.ContainsRune("[{,:-?", previous):
			brackets++
		}
		if previous = c; brackets > maxNesting {
			break
		}
	}
	if brackets > maxNesting || strings.Contains(args[0].AsString(), strings.Repeat("- ", maxNesting+1)) {
		return overLimit("YAML may nest at most %d deep", maxNesting)
	}
	return nil
}

// boundedRange rewords the library's own bound, which has no error type.
func boundedRange(args []cty.Value) (cty.Value, error) {
	v, err := stdlib.RangeFunc.Call(args)
	if err != nil && strings.Contains(err.Error(), "more than 1024 values") {
		err = catchable{overLimit("range may make at most 1024 values; use a smaller span or a larger step")}
	}
	return v, err
}
