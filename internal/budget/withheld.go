package budget

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// An output of another state that the reader has no key for is a placeholder among the others. It may
// be passed around with them, but picking it out is an error, and so is storing it. It is text, since a mark
// would not survive a saved plan, a default would replace a null, and an unknown would make its neighbours unknown.

const placeholderStart = "corbel-withheld-output:"

var placeholder = regexp.MustCompile(placeholderStart + `([\pL\pN_-]*)`)

// ErrWithheld is wrapped by the error for using a placeholder. Neither try nor can may hide it.
var ErrWithheld = errors.New("a sensitive output of another state is withheld")

// Placeholder returns what stands in for a withheld output.
func Placeholder(name string) cty.Value { return cty.StringVal(placeholderStart + name + ";") }

// Notice makes b's expressions look for placeholders from now on, if v holds one.
func (b *Budget) Notice(v cty.Value) {
	if firstWithheld(v) != nil {
		b.hasPlaceholders.Store(true)
	}
}

// CheckStorable returns an error if any part of v is a placeholder.
func (b *Budget) CheckStorable(v cty.Value, at hcl.Range) hcl.Diagnostics {
	if !b.hasPlaceholders.Load() {
		return nil
	}
	return withheldAt(firstWithheld(v), at)
}

// WithheldIn returns the error among diags that is for using a placeholder, or nil.
func WithheldIn(diags hcl.Diagnostics) error {
	for _, d := range diags {
		err, _ := d.Extra.(error)
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok {
			err = call.FunctionCallError()
		}
		if errors.Is(err, ErrWithheld) {
			return err
		}
	}
	return nil
}

// withheld returns an error if v is a placeholder, or text that was made from one.
func withheld(v cty.Value) error {
	v, _ = v.Unmark()
	if v == cty.NilVal || v.Type() != cty.String || !v.IsKnown() || v.IsNull() || !strings.Contains(v.AsString(), placeholderStart) {
		return nil
	}
	return fmt.Errorf("%w: reading %q needs a key of that state, and access to it. Without those, only the outputs that it shares can be used",
		ErrWithheld, placeholder.FindStringSubmatch(v.AsString())[1])
}

func firstWithheld(v cty.Value) error {
	for _, part := range cty.DeepValues(v) {
		if err := withheld(part); err != nil {
			return err
		}
	}
	return nil
}

func withheldAt(err error, at hcl.Range) hcl.Diagnostics {
	if err == nil {
		return nil
	}
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Sensitive output is not shared", Detail: fmt.Sprintf("This cannot be evaluated, since %s.", err), Subject: &at, Extra: err}}
}

// guard makes a copy of e fail where it picks a placeholder out of something, even on the way to a part of it.
func guard(e, copied hclsyntax.Expression) hclsyntax.Expression {
	switch copied := copied.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
			for n := range copied.Traversal {
				v, _ := copied.Traversal[:n+1].TraverseAbs(ctx)
				if diags := withheldAt(withheld(v), e.Range()); diags != nil {
					return cty.DynamicVal, diags
				}
			}
			return copied.Value(ctx)
		})
	case *hclsyntax.RelativeTraversalExpr:
		source := copied.Source
		for _, step := range copied.Traversal {
			source = guardValue(e, &hclsyntax.RelativeTraversalExpr{Source: source, Traversal: hcl.Traversal{step}, SrcRange: e.Range()})
		}
		return source
	}
	switch e.(type) {
	case *hclsyntax.IndexExpr, *hclsyntax.FunctionCallExpr:
		return guardValue(e, copied)
	}
	return copied
}

func guardValue(e, copied hclsyntax.Expression) hclsyntax.Expression {
	return newHook(e, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := copied.Value(ctx)
		if refusal := withheldAt(withheld(v), e.Range()); refusal != nil {
			return cty.DynamicVal, append(diags, refusal...)
		}
		return v, diags
	})
}
