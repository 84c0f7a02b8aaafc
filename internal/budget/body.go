package budget

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Body returns a body whose arguments, at any depth, m evaluates. Dynamic blocks are to be expanded on the result.
func (m *Meter) Body(original hcl.Body) hcl.Body { return body{original, m} }

type body struct {
	hcl.Body
	meter *Meter
}

func (b body) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(schema)
	return b.metered(content), diags
}

func (b body) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(schema)
	return b.metered(content), body{rest, b.meter}, diags
}

func (b body) metered(content *hcl.BodyContent) *hcl.BodyContent {
	b.meter.spend(blockSteps)
	for name, attr := range content.Attributes {
		// A dynamic block is unknown once its for_each is, which is what ends those inside each other.
		if name == "for_each" || !isSimple(attr.Expr) || b.meter.budget.hasPlaceholders.Load() {
			metered := *attr
			metered.Expr = argument{attr.Expr, b.meter}
			content.Attributes[name] = &metered
		}
	}
	for n, block := range content.Blocks {
		metered := *block
		metered.Body = body{block.Body, b.meter}
		content.Blocks[n] = &metered
	}
	return content
}

type argument struct {
	hcl.Expression
	meter *Meter
}

func (a argument) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := a.meter.Value(a.Expression, ctx)
	if refusal := a.meter.budget.CheckStorable(v, a.Range()); refusal != nil {
		return cty.DynamicVal, append(diags, refusal...)
	}
	return v, diags
}

func (a argument) UnwrapExpression() hcl.Expression { return a.Expression }
