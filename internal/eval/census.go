package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// WithinLimits counts the instances that follow from constants, variables, locals and functions
// alone, and reports an error if those pass a limit. Counting blocks only as they expand would
// first build whole collections and plan hundreds of thousands of instances.
func (ev *Evaluator) WithinLimits() bool {
	if newCensus(ev).instances(ev.root.config) > MaxInstances && ev.opts.Phase != Validating {
		ev.refuseAll()
	}
	return !ev.overLimit()
}

// census may count too few instances, and never too many. It takes all instances of a module
// as one: what differs among them is unknown, as is all that a provider gives.
type census struct {
	ev        *Evaluator
	variables map[node]cty.Value
	values    map[site]cty.Value
	// The collections that were drawn to their end.
	drawnKeys     map[site][]string
	drawnElements map[site][]element
	// steps is how many more elements may be drawn, so that a large collection
	// which is filtered down is not built twice.
	steps int
}

func newCensus(ev *Evaluator) *census {
	return &census{
		ev: ev, variables: map[node]cty.Value{}, values: map[site]cty.Value{},
		drawnKeys: map[site][]string{}, drawnElements: map[site][]element{}, steps: MaxInstances + MaxBlockInstances,
	}
}

// site is an expression in one of the modules that share its file.
type site struct {
	module *config.Module
	expr   any // its identity
}

// instances counts what one instance of m is sure to hold, up to just past the limit.
func (c *census) instances(m *config.Module) (total int64) {
	for _, r := range sortedResources(m) {
		if total += c.copies(m, r.Repetition); total > MaxInstances {
			break
		}
	}
	for _, name := range sortedKeys(m.Children) {
		if total > MaxInstances {
			break
		}
		if n := c.copies(m, m.Children[name].Call.Repetition); n > 0 {
			total += n * (1 + c.instances(m.Children[name]))
		}
	}
	return min(total, MaxInstances+1)
}

func (c *census) copies(m *config.Module, rep config.Repetition) (n int64) {
	switch {
	case c.ev.overLimit():
	case rep.Count != nil:
		_, _, problem := parseCount(c.value(m, rep.Count), func(count int) bool { n = int64(count); return false })
		if problem == overBlockLimit {
			c.ev.refuse(invalidArgument("count", rep.Count, problem))
		}
	case rep.ForEach != nil:
		distinct := map[string]bool{}
		c.keys(m, rep.ForEach, func(key string) bool {
			distinct[key] = true
			return len(distinct) <= MaxBlockInstances
		})
		if n = int64(len(distinct)); n > MaxBlockInstances {
			c.ev.refuse(invalidArgument("for_each", rep.ForEach, overBlockLimit))
		}
	case rep.Enabled != nil:
		parseEnabled(c.value(m, rep.Enabled), func(int) bool { n = 1; return false })
	default:
		n = 1
	}
	return n
}

func (c *census) value(m *config.Module, expr hcl.Expression) cty.Value {
	at := site{m, identity(expr)}
	v, seen := c.values[at]
	if !seen {
		v = valueOrUnknown(expr, c.context(m, expr))
		c.values[at] = v
	}
	return v
}

// context defines every name that exprs read: try would take a missing one for a failure.
func (c *census) context(m *config.Module, exprs ...hcl.Expression) *hcl.EvalContext {
	var tree names
	var unknown []string
	for _, expr := range exprs {
		for _, t := range expr.Variables() {
			if n, ok := namedBy(m, t); ok {
				tree.set(c.named(n), t.RootName(), n.name)
			} else {
				unknown = append(unknown, t.RootName())
			}
		}
	}
	ctx := c.ev.functions(m).NewChild()
	ctx.Variables = tree.attributes()
	for _, root := range unknown {
		ctx.Variables[root] = cty.DynamicVal
	}
	return ctx
}

// namedBy returns the variable or local with which t begins.
func namedBy(m *config.Module, t hcl.Traversal) (node, bool) {
	if len(t) < 2 {
		return node{}, false
	}
	switch attr, _ := t[1].(hcl.TraverseAttr); t.RootName() {
	case "var":
		return named(m, variableNode, attr.Name), m.Variables[attr.Name] != nil
	case "local":
		return named(m, localNode, attr.Name), m.Locals[attr.Name] != nil
	}
	return node{}, false
}

func (c *census) named(n node) cty.Value {
	if n.kind == localNode {
		return c.value(n.module, n.module.Locals[n.name].Expr)
	}
	v, seen := c.variables[n]
	if !seen {
		v = c.variable(n.module, n.module.Variables[n.name])
		c.variables[n] = v
	}
	return v
}

func (c *census) variable(m *config.Module, v *config.Variable) cty.Value {
	var value cty.Value
	switch {
	case m.Parent == nil:
		value = orUnknown(c.ev.opts.Variables[v.Name])
	case m.Call.Inputs[v.Name] == nil:
		value = orUnknown(v.Default)
	default:
		var err error
		if value, err = v.Convert(c.value(m.Parent, m.Call.Inputs[v.Name].Expr)); err != nil {
			return cty.DynamicVal
		}
	}
	return markedAs(value, v.Sensitive, v.Ephemeral)
}
