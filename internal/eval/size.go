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

func callsMultiplier(expr hcl.Expression) (found bool) {
	if root, native := expr.(hclsyntax.Node); native {
		_ = hclsyntax.VisitAll(root, func(n hclsyntax.Node) hcl.Diagnostics {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok {
				name := functionName(call)
				found = found || name == "setproduct" || name == "flatten" || call.ExpandFinal
			}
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
			return g.multiplies(in, part{n, bodyRole}, in.Outputs[n.name].Expr)
		case n.kind == variableNode && in.Parent != nil && in.Call.Inputs[n.name] != nil:
			return g.multiplies(in.Parent, part{named(in, inputNode, n.name), bodyRole}, in.Call.Inputs[n.name].Expr)
		}
		return false
	})
}

// multiplies says the same of a phrase. During the run, what it reads counts only if that is in fact huge.
func (c *census) multiplies(p *phrase) bool {
	s := p.site
	return callsMultiplier(p.expr) || c.ev.graph.readsMultiplied(s.module, p.refs) &&
		(s.instance == nil || slices.ContainsFunc(p.refs, func(r *ref) bool { return c.readsHuge(s, r) }))
}

func (c *census) readsHuge(s *site, r *ref) bool {
	switch r.kind {
	case refLocal:
		return c.size(s.local(r.name)).huge
	case refVariable:
		return c.size(c.argument(s.module, s.instance, r.name)).huge
	case refModule:
		return slices.ContainsFunc(r.picks, func(p pick) bool { return c.size(c.output(s, r.name, p.output)).huge })
	}
	return false
}

// size is what all the censuses of a run know of a site. Its values may be NilVal.
type size struct {
	measure, length cty.Value
	// huge says that it is not to be read from the run: it is too long, or is a measure.
	huge bool
}

// size draws a site of the run, which may be nil, once for all that read it.
func (c *census) size(s *site) size {
	ev := c.ev
	if s == nil || !ev.graph.multiplies(s.module, s.of, s.expr) {
		return size{}
	}
	c.release()
	return ev.sizes.get(s.key(), func() size {
		own := newCensus(ev, ev.steps)
		defer own.release()
		t := own.term(s)
		if !t.multiplies {
			return size{}
		}
		if measure := own.measure(t); measure != cty.NilVal {
			return size{measure: measure, huge: true}
		}
		length := own.length(t)
		return size{length: length, huge: length != cty.NilVal && least(length).GreaterThan(cty.NumberIntVal(MaxBlockInstances/s.owner.peers)).True()}
	})
}

// sized returns the size of t, if t is a whole site of the run and its reader is another.
func (c *census) sized(t, reader *term) (size, bool) {
	if t.phrase == nil || t.site.instance == nil || t.site.key() == reader.site.key() {
		return size{}, false
	}
	return c.size(t.site), true
}
