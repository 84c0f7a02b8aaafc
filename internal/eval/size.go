package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// Drawing repeats work of the run, so a census draws only what may be huge.

// multiplies reports whether a part, whose expression in m is expr, can be much larger than what it is made from.
func (g *Graph) multiplies(m *config.Module, of part, expr hcl.Expression) bool {
	return g.multiplied.get(of, func() bool { return callsMultiplier(expr) || g.readsMultiplied(m, g.refs[of]) })
}

func callsMultiplier(expr hcl.Expression) bool {
	return calls(expr, func(call *hclsyntax.FunctionCallExpr) bool {
		name := functionName(call)
		return name == "setproduct" || name == "flatten" || call.ExpandFinal
	})
}

func calls(expr hcl.Expression, wanted func(*hclsyntax.FunctionCallExpr) bool) (found bool) {
	if root, native := expr.(hclsyntax.Node); native {
		_ = hclsyntax.VisitAll(root, func(n hclsyntax.Node) hcl.Diagnostics {
			call, ok := n.(*hclsyntax.FunctionCallExpr)
			found = found || ok && wanted(call)
			return nil
		})
	}
	return found
}

func (g *Graph) readsMultiplied(m *config.Module, read refs) bool {
	return slices.ContainsFunc(edgesOf(m, read, true), func(e edge) bool {
		switch n, in := e.to, e.to.module; {
		case n.kind == localNode:
			return g.multiplies(in, part{n, bodyRole}, in.Locals[n.name].Expr)
		case n.kind == outputNode:
			return g.outputMultiplies(in, n.name)
		case n.kind == moduleNode:
			return slices.ContainsFunc(sortedKeys(in.Outputs), func(name string) bool { return g.outputMultiplies(in, name) })
		case n.kind == variableNode && in.Parent != nil && in.Call.Inputs[n.name] != nil:
			return g.multiplies(in.Parent, part{named(in, inputNode, n.name), bodyRole}, in.Call.Inputs[n.name].Expr)
		}
		return false
	})
}

func (g *Graph) outputMultiplies(m *config.Module, name string) bool {
	s := outputSite(m, nil, name)
	return g.multiplies(m, s.of, s.expr)
}

// readsMultiplied says the same of one reference. During the run, what that names counts only if it is in fact huge.
func (c *census) readsMultiplied(s *site, r *ref) bool {
	switch {
	case len(c.each) > 0 && (r.kind == refEach || r.kind == refVariable || r.kind == refLocal): // the graph does not follow each.value
		t := c.definedAs(s, r)
		return t != nil && t.multiplies
	case !c.ev.graph.readsMultiplied(s.module, refs{r}):
		return false
	case s.instance == nil:
		return true
	case r.kind == refLocal:
		return c.isHuge(s.local(r.name))
	case r.kind == refVariable:
		return c.isHuge(c.argument(s.module, s.instance, r.name))
	}
	return c.readsHugeOutput(s, r)
}

// readsHugeOutput looks at no instance that the run would not read: that would plan more than its targets.
func (c *census) readsHugeOutput(s *site, r *ref) bool {
	c.release()
	call := s.instance.call(r.name)
	positions, _, picked := s.instance.picked(r, s.self, call.expansion)
	names := sortedKeys(call.config.Outputs)
	if !r.whole {
		names = names[:0]
		for _, p := range r.picks {
			names = append(names, p.output)
		}
	}
	for i, name := range names {
		isHuge := func(m *module) bool { return c.isHuge(outputSite(m.config, m, name)) }
		if picked && isHuge(call.instances[positions[i]]) ||
			!picked && call.huge.get(name, func() bool { return slices.ContainsFunc(call.instances, isHuge) }) {
			return true
		}
	}
	return false
}

// isHuge reports whether a site is not to be read from the run.
func (c *census) isHuge(s *site) bool {
	return c.ev.graph.multiplies(s.module, s.of, s.expr) && c.size(s, s.expr).weight > MaxBlockInstances/s.owner.peers
}

// size is what all the censuses of a run know of an expression that has one value. Its values may be NilVal.
type size struct {
	measure, length cty.Value
	// weight counts its elements, and those of its parts that multiply, up to just past the limit.
	// A measure or a module weighs that much in the run, where to read it would build something huge.
	weight int64
}

// size draws an expression of the run once for all that read it.
func (c *census) size(s *site, expr hcl.Expression) size {
	c.release()
	return c.ev.sizes.get(phraseKey{s.key(), identity(expr)}, func() size {
		own := newCensus(c.ev, c.ev.steps)
		defer own.release()
		own.home = s.key()
		t := own.termIn(s, nil, expr)
		if !t.multiplies {
			return size{}
		}
		if measure := own.measure(t); measure != cty.NilVal {
			return size{measure: measure, weight: heaviest}
		}
		return size{length: own.length(t), weight: own.weigh(t)}
	})
}

// sized returns the size of t, if other censuses may meet t too.
func (c *census) sized(t *term) (size, bool) {
	if t.phrase == nil || t.only == nil || !t.multiplies || t.site.instance == nil || t.site.key() == c.home {
		return size{}, false
	}
	return c.size(t.site, t.expr), true
}

const heaviest = MaxBlockInstances + 1

func (c *census) weigh(t *term) (weight int64) {
	switch known, shared := c.sized(t); {
	case shared:
		return known.weight
	case !t.multiplies:
		return 0
	case c.measure(t) != cty.NilVal && c.precedesRun():
		return bounded(t.measure)
	case t.measure != cty.NilVal:
		return heaviest
	case c.origin(t) != nil:
		return c.weigh(t.origin)
	case t.cast != nil:
		return c.weigh(t.cast.from)
	case t.members != nil && !c.precedesRun():
		return heaviest
	}
	if length := c.length(t); length != cty.NilVal {
		weight = bounded(length)
	}
	if weight > 0 && weight <= short {
		c.elements(t, func(item element) bool {
			weight += c.weigh(item.value)
			return weight < heaviest
		})
	}
	return min(weight, heaviest)
}

// bounded returns the least that v can be, up to just past the limit, or 0 if v is no number.
func bounded(v cty.Value) int64 {
	if v = least(v); v.Type() != cty.Number || !isPlain(v) {
		return 0
	}
	n, _ := v.AsBigFloat().Int64()
	return min(max(n, 0), heaviest)
}
