package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A census follows a name, an attribute or an index to the expression that it stands for, and builds nothing on the way.

// origin returns the term that t only passes on, or nil. That may lack t's marks, or be null where t has a default.
func (c *census) origin(t *term) *term {
	if t.phrase != nil && !t.followed {
		t.origin, t.followed = c.follow(t), true
	}
	return t.origin
}

// definition follows t to its last origin, and returns that term's expression too, if it has one.
func (c *census) definition(t *term) (*term, hcl.Expression) {
	if origin := c.origin(t); origin != nil {
		return c.definition(origin)
	}
	if t.phrase == nil {
		return t, nil
	}
	return t, t.expr
}

func (c *census) follow(t *term) *term {
	switch e := t.expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.inner(t, e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return c.inner(t, e.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		if symbol := t.loops.lookup(e.Traversal.RootName()); symbol != nil {
			return c.along(symbol, e.Traversal[1:])
		} else if len(t.refs) == 1 && len(e.Traversal) > 1 {
			return c.along(c.referent(t.site, t.refs[0]), e.Traversal[2:])
		}
	}
	if !t.multiplies {
		return nil
	}
	switch e := t.expr.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		return c.along(c.inner(t, e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return c.index(t, e.Collection, e.Key)
	case *hclsyntax.FunctionCallExpr:
		if e.ExpandFinal || len(e.Args) == 0 {
			return nil
		}
		if origin := c.chosen(t, functionName(e), e.Args); origin != nil {
			c.ev.unmarked.Store(true) // a function may add marks, drop them, or lift them to its whole result
			return origin
		}
	}
	return nil
}

// chosen returns the argument, or the part of one, that a function returns as it is.
func (c *census) chosen(t *term, function string, args []hclsyntax.Expression) *term {
	switch function {
	case "sensitive", "nonsensitive":
		return c.inner(t, args[0])
	case "lookup", "element":
		if len(args) > 1 {
			return c.index(t, args[0], args[1])
		}
	case "one":
		return c.part(c.inner(t, args[0]), cty.Zero)
	case "coalescelist":
		for _, arg := range args {
			empty := true
			if ended := c.elements(c.inner(t, arg), func(element) bool { empty = false; return false }); !empty {
				return c.inner(t, arg)
			} else if !ended {
				break
			}
		}
	case "try":
		return c.tried(t, args)
	}
	return nil
}

// tried returns the first argument that succeeds.
func (c *census) tried(t *term, args []hclsyntax.Expression) *term {
	for _, expr := range args {
		arg := c.inner(t, expr)
		if c.cannotFail(arg) {
			return arg
		} else if arg.multiplies {
			break
		}
		if succeeds, known := truth(c.value(c.inner(t, c.probe(expr)))); succeeds {
			return arg
		} else if !known {
			break
		}
	}
	return nil
}

// cannotFail reports, without building t, that it fails only with the whole run. A loop may fail on its last element.
func (c *census) cannotFail(t *term) bool {
	switch e := t.expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return c.origin(t) != nil
	case *hclsyntax.FunctionCallExpr:
		if !t.multiplies || len(e.Args) != 1 || e.ExpandFinal || !c.cannotFail(c.inner(t, e.Args[0])) {
			return false
		}
		switch arg := c.inner(t, e.Args[0]); functionName(e) {
		case "length":
			return c.length(arg) != cty.NilVal
		case "toset", "tolist":
			is, known := c.isSequence(arg)
			return is && known && c.uniform(c.drawingOf(arg), func(element) bool { return true })
		}
	}
	return false
}

// probe returns can(expr), the same one each time.
func (c *census) probe(expr hclsyntax.Expression) hclsyntax.Expression {
	if c.probes[expr] == nil {
		c.probes[expr] = &hclsyntax.FunctionCallExpr{Name: "can", Args: []hclsyntax.Expression{expr}}
	}
	return c.probes[expr]
}

func (c *census) index(t *term, collection, key hclsyntax.Expression) *term {
	if from := c.inner(t, collection); from.multiplies {
		return c.part(from, c.value(c.inner(t, key)))
	}
	return nil
}

func (c *census) along(t *term, steps hcl.Traversal) *term {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			t = c.part(t, cty.StringVal(step.Name))
		case hcl.TraverseIndex:
			t = c.part(t, step.Key)
		default:
			return nil
		}
	}
	return t
}

// part returns the element that t, which may be nil, is sure to have at key, or nil.
func (c *census) part(t *term, key cty.Value) *term {
	if t == nil {
		return nil
	}
	d, expr := c.definition(t)
	name, ok := keyText(key)
	switch {
	case !ok:
		return nil
	case d.members != nil:
		return d.members.at(name)
	case !d.multiplies:
		return nil
	case d.cast != nil:
		return c.castPart(d.cast, name)
	case d.parts == nil && isListed(expr):
		d.parts = c.partsByName(d)
	}
	return d.parts[name]
}

// isListed reports whether the elements of expr can be drawn without their values.
func isListed(expr hcl.Expression) bool {
	switch e := expr.(type) {
	case *hclsyntax.ForExpr:
		return !e.Group
	case *hclsyntax.FunctionCallExpr:
		return functionName(e) == "merge"
	case *hclsyntax.ObjectConsExpr, *hclsyntax.TupleConsExpr, *hclsyntax.SplatExpr:
		return true
	}
	return false
}

// partsByName returns all the elements of a short collection, or none.
func (c *census) partsByName(t *term) map[string]*term {
	parts := map[string]*term{}
	if !c.elements(t, func(item element) bool {
		name, ok := keyText(c.value(item.key))
		parts[name] = item.value
		return ok && len(parts) <= short && (item.value.derive == nil || item.value.origin != nil)
	}) {
		clear(parts)
	}
	return parts
}

func keyText(key cty.Value) (name string, ok bool) {
	text, err := convert.Convert(key, cty.String)
	if err != nil || !isPlain(text) {
		return "", false
	}
	return text.AsString(), true
}

// needed returns an object with just the attributes of t that paths lead to, so that what multiplies beside them
// is not built. It returns NilVal if t, which may be nil, has to be read whole, and DynamicVal if an attribute is unknown.
func (c *census) needed(t *term, paths []hcl.Traversal) cty.Value {
	if t == nil || !t.multiplies || slices.ContainsFunc(paths, func(p hcl.Traversal) bool { return nameAt(p, 0) == "" }) {
		return cty.NilVal
	}
	rest := map[string][]hcl.Traversal{}
	for _, p := range paths {
		rest[nameAt(p, 0)] = append(rest[nameAt(p, 0)], p[1:])
	}
	attrs := make(map[string]cty.Value, len(rest))
	for _, name := range sortedKeys(rest) {
		part := c.part(t, cty.StringVal(name))
		v := c.needed(part, rest[name])
		if v == cty.NilVal && part != nil && (!part.multiplies || c.measure(part) != cty.NilVal) {
			v = c.value(part)
		}
		if v == cty.NilVal {
			return v
		} else if !v.IsKnown() {
			return cty.DynamicVal
		}
		attrs[name] = v
	}
	return cty.ObjectVal(attrs)
}
