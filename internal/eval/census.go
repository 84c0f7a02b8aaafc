package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// census finds a configuration whose plain counts alone pass the limit: those made of constants, variables
// and locals, with no function. Counting blocks as they expand would first plan hundreds of thousands of instances.
type census struct {
	variables map[string]cty.Value
	values    map[node]cty.Value
}

// instances counts what one instance of m is sure to hold, up to just past the limit.
func (c census) instances(m *config.Module) (total int64) {
	for _, r := range m.Resources {
		total += c.copies(m, r.Repetition)
	}
	for _, child := range m.Children {
		if n := c.copies(m, child.Call.Repetition); n > 0 {
			total += n * (1 + c.instances(child))
		}
	}
	return min(total, MaxInstances+1)
}

func (c census) copies(m *config.Module, rep config.Repetition) (n int64) {
	switch {
	case rep.Count != nil:
		parseCount(c.value(m, rep.Count), func(count int) bool { n = int64(count); return false })
	case rep.ForEach == nil && rep.Enabled == nil:
		n = 1
	}
	return n
}

func (c census) value(m *config.Module, expr hcl.Expression) cty.Value {
	var tree names
	for _, t := range expr.Variables() {
		if len(t) < 2 {
			continue
		}
		if attr, ok := t[1].(hcl.TraverseAttr); ok && t.RootName() == "var" && m.Variables[attr.Name] != nil {
			tree.set(c.named(named(m, variableNode, attr.Name)), "var", attr.Name)
		} else if ok && t.RootName() == "local" && m.Locals[attr.Name] != nil {
			tree.set(c.named(named(m, localNode, attr.Name)), "local", attr.Name)
		}
	}
	return valueOrUnknown(expr, &hcl.EvalContext{Variables: tree.attributes()})
}

func (c census) named(n node) cty.Value {
	v, seen := c.values[n]
	switch m := n.module; {
	case seen:
	case n.kind == localNode:
		v = c.value(m, m.Locals[n.name].Expr)
	case m.Parent == nil:
		v = c.variables[n.name]
	case m.Call.Inputs[n.name] != nil:
		v = c.value(m.Parent, m.Call.Inputs[n.name].Expr)
	default:
		v = m.Variables[n.name].Default
	}
	c.values[n] = orUnknown(v)
	return c.values[n]
}
