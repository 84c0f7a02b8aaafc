package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// WithinLimits counts the instances that follow from constants, variables, locals and functions
// alone, and reports an error if those pass a limit. Counting blocks only as they expand would
// first build whole collections and plan hundreds of thousands of instances.
func (ev *Evaluator) WithinLimits() bool {
	if newCensus(ev).instances(ev.root.config, 1) > MaxInstances && ev.opts.Phase != Validating {
		ev.refuseAll()
	}
	return !ev.overLimit()
}

// census may count too few instances, and never too many. It takes all instances of a module
// as one, and evaluates nothing that reads what differs among them or what a provider gives:
// an unknown of no type can change even a known result, through a conditional or try.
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
	// small is the most instances that isSmall leaves uncounted in a block.
	small int64
}

func newCensus(ev *Evaluator) *census {
	return &census{
		ev: ev, variables: map[node]cty.Value{}, values: map[site]cty.Value{},
		drawnKeys: map[site][]string{}, drawnElements: map[site][]element{},
		steps: MaxInstances + MaxBlockInstances, small: MaxBlockInstances / 20,
	}
}

// site is an expression in one of the modules that share its file.
type site struct {
	module *config.Module
	expr   any // its identity
}

// instances counts what one instance of m, of which there are times, is sure to hold, up to just past the limit.
func (c *census) instances(m *config.Module, times int64) (total int64) {
	for _, r := range sortedResources(m) {
		if total <= MaxInstances && !c.isSmall(m, r.ForEach, times) {
			total += c.copies(m, r.Repetition)
		}
	}
	for _, name := range sortedKeys(m.Children) {
		// Validating gives a module no inputs.
		if total > MaxInstances || c.ev.opts.Phase == Validating {
			break
		}
		if n := c.copies(m, m.Children[name].Call.Repetition); n > 0 {
			total += n * (1 + c.instances(m.Children[name], min(times*n, MaxInstances)))
		}
	}
	return min(total, MaxInstances+1)
}

// isSmall reports whether forEach is a loop too short to be worth running twice.
func (c *census) isSmall(m *config.Module, forEach hcl.Expression, times int64) bool {
	m, forEach = definition(m, forEach)
	loop, ok := forEach.(*hclsyntax.ForExpr)
	var most int64
	return ok && c.elements(m, loop.CollExpr, func(element) bool {
		most += times
		return most <= c.small
	})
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
		v = c.evaluate(m, expr)
		c.values[at] = v
	}
	return v
}

func (c *census) evaluate(m *config.Module, expr hcl.Expression) cty.Value {
	if ctx, ok := c.context(m, expr.Variables()); ok {
		return valueOrUnknown(expr, ctx)
	}
	return cty.DynamicVal
}

// context defines the names that are read, if the census knows them all.
func (c *census) context(m *config.Module, read []hcl.Traversal) (*hcl.EvalContext, bool) {
	var tree names
	for _, t := range read {
		v := cty.DynamicVal
		if n, ok := namedBy(m, t); ok {
			v = c.named(n)
		} else if t.RootName() == "terraform" && attributeOf(t) == "workspace" {
			v = cty.StringVal(c.ev.opts.Workspace)
		}
		if !v.IsKnown() {
			return nil, false
		}
		tree.set(v, t.RootName(), attributeOf(t))
	}
	ctx := c.ev.functions(m).NewChild()
	ctx.Variables = tree.attributes()
	return ctx, true
}

func attributeOf(t hcl.Traversal) string {
	if len(t) < 2 {
		return ""
	}
	attr, _ := t[1].(hcl.TraverseAttr)
	return attr.Name
}

// namedBy returns the variable or local with which t begins.
func namedBy(m *config.Module, t hcl.Traversal) (node, bool) {
	switch name := attributeOf(t); t.RootName() {
	case "var":
		return named(m, variableNode, name), m.Variables[name] != nil
	case "local":
		return named(m, localNode, name), m.Locals[name] != nil
	}
	return node{}, false
}

func (c *census) named(n node) cty.Value {
	if n.kind == localNode {
		return c.value(n.module, n.module.Locals[n.name].Expr)
	}
	if _, seen := c.variables[n]; !seen {
		declared := n.module.Variables[n.name]
		c.variables[n] = c.variable(n.module, declared) // its validations read it
		for _, validation := range declared.Validations {
			passed, _ := c.evaluate(n.module, validation.Test).Unmark()
			if holds, _ := truth(passed); !holds {
				c.variables[n] = cty.DynamicVal
			}
		}
	}
	return c.variables[n]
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
		given := c.value(m.Parent, m.Call.Inputs[v.Name].Expr)
		if value, err = v.Convert(given); err != nil || !given.IsKnown() {
			return cty.DynamicVal
		}
	}
	return markedAs(value, v.Sensitive, v.Ephemeral)
}
