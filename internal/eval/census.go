package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// census refuses a configuration whose plain counts alone pass the limit. Counting
// blocks as they expand would first plan hundreds of thousands of instances.
func (ev *Evaluator) census() {
	root := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(ev.opts.Variables)}}
	if leastInstances(ev.root.config, root) > MaxInstances {
		ev.refuseAll()
	}
}

// leastInstances counts what one instance of m is sure to hold, up to just past the limit.
func leastInstances(m *config.Module, ctx *hcl.EvalContext) (total int64) {
	for _, r := range m.Resources {
		total += leastCopies(r.Repetition, ctx)
	}
	for _, child := range m.Children {
		total += leastCopies(child.Call.Repetition, ctx) * (1 + leastInstances(child, nil))
	}
	return min(total, MaxInstances+1)
}

func leastCopies(rep config.Repetition, ctx *hcl.EvalContext) (n int64) {
	switch {
	case rep.Count != nil:
		if v, diags := rep.Count.Value(ctx); !diags.HasErrors() {
			parseCount(v, func(count int) bool { n = int64(count); return false })
		}
	case rep.ForEach == nil && rep.Enabled == nil:
		n = 1
	}
	return n
}
