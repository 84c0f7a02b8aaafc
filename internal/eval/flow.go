package eval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/funcs"
)

var (
	restless = []string{"bcrypt", "plantimestamp", "timestamp", "uuid"}
	// shapeKeeping functions give a result whose parts stand where they stood in an argument.
	shapeKeeping = []string{"merge", "nonsensitive", "sensitive", "tomap", "try"}
)

// trace returns the sources of a part of an expression's value. It follows the part through the
// syntax that only builds or picks. Of anything that computes, it compares the result with what it was.
func (pl *place) trace(e hcl.Expression, at path) Sources {
	switch e := e.(type) {
	case *hclsyntax.LiteralValueExpr:
		return Sources{}
	case *hclsyntax.ScopeTraversalExpr:
		return pl.mention(e.Traversal, at)
	case *hclsyntax.ParenthesesExpr:
		return pl.trace(e.Expression, at)
	case *hclsyntax.TemplateWrapExpr:
		return pl.trace(e.Wrapped, at)
	case *hclsyntax.RelativeTraversalExpr:
		return pl.trace(e.Source, pathOf(e.Traversal).then(at))
	case *hclsyntax.IndexExpr:
		return unite(pl.trace(e.Key, nil), pl.trace(e.Collection, path{keyOf(pl.valueNow(e.Key))}.then(at)))
	case *hclsyntax.ObjectConsExpr:
		return pl.object(e, at)
	case *hclsyntax.TupleConsExpr:
		key, rest := at.split()
		k, _ := addr.KeyOf(key)
		if n, ok := k.AsInt(); ok && n < len(e.Exprs) {
			return pl.trace(e.Exprs[n], rest)
		}
		return pl.traceAll(e.Exprs, rest)
	case *hclsyntax.ConditionalExpr:
		return unite(pl.trace(e.Condition, nil), pl.traceAll(pl.branches(e), at))
	case *hclsyntax.FunctionCallExpr:
		if key, ok := pl.pickedBy(e); ok {
			return unite(pl.trace(e.Args[1], nil), pl.trace(e.Args[0], path{key}.then(at)), pl.traceAll(e.Args[2:], at))
		}
	case *hclsyntax.SplatExpr:
		if key, _ := at.split(); key.IsKnown() { // one element needs no comparing of all
			if within, ok := pl.beforeSplat(e, at); ok {
				return pl.trace(e.Source, within)
			}
		}
	}
	s := pl.computed(e, at)
	if s.Differ() && at.same(pl.valueThen(e), pl.valueNow(e)) {
		return s.Steady()
	}
	return s
}

func (pl *place) traceAll(exprs []hclsyntax.Expression, at path) Sources {
	all := make([]Sources, len(exprs))
	for n, e := range exprs {
		all[n] = pl.trace(e, at)
	}
	return unite(all...)
}

// pickedBy returns the key of a call that is only another way to write an index.
func (pl *place) pickedBy(call *hclsyntax.FunctionCallExpr) (key cty.Value, ok bool) {
	name := functionName(call)
	if name != "lookup" && name != "element" || call.ExpandFinal || len(call.Args) < 2 {
		return cty.NilVal, false
	}
	if key = keyOf(pl.valueNow(call.Args[1])); name == "lookup" {
		return key, key.IsKnown()
	}
	list := call.Args[0]
	if splat, is := list.(*hclsyntax.SplatExpr); is {
		list = splat.Source
	}
	// Past the end, element wraps around, and so reads the length too.
	_, diags := hcl.Index(pl.valueNow(list), key, nil)
	return key, key.IsKnown() && !diags.HasErrors()
}

// beforeSplat returns the part of a splat's source that a part of its result is.
func (pl *place) beforeSplat(e *hclsyntax.SplatExpr, at path) (path, bool) {
	step, ok := e.Each.(*hclsyntax.RelativeTraversalExpr)
	if ty := pl.valueNow(e.Source).Type(); !ok || step.Source != e.Item || !ty.IsListType() && !ty.IsTupleType() {
		return nil, false
	}
	key, rest := at.split()
	return path{key}.then(pathOf(step.Traversal)).then(rest), true
}

// branches returns the one that is taken, or both.
func (pl *place) branches(e *hclsyntax.ConditionalExpr) []hclsyntax.Expression {
	switch condition := keyOf(pl.valueNow(e.Condition)); {
	case condition.RawEquals(cty.True):
		return []hclsyntax.Expression{e.TrueResult}
	case condition.RawEquals(cty.False):
		return []hclsyntax.Expression{e.FalseResult}
	}
	return []hclsyntax.Expression{e.TrueResult, e.FalseResult}
}

// objectItems indexes an object's syntax, so that picking from it does not cost its size.
type objectItems struct {
	byKey  map[string]hclsyntax.Expression
	values []hclsyntax.Expression
	// keys holds the sources of the keys. vague is set if one of those is unknown or secret.
	keys  Sources
	vague bool
}

func nameOf(key cty.Value) (string, bool) {
	text, err := convert.Convert(keyOf(key), cty.String)
	if err != nil || !text.IsKnown() {
		return "", false
	}
	return text.AsString(), true
}

func (pl *place) object(e *hclsyntax.ObjectConsExpr, at path) Sources {
	items := pl.objects.get(e, func() objectItems {
		items := objectItems{byKey: map[string]hclsyntax.Expression{}}
		var keys []Sources
		for _, item := range e.Items {
			name, known := nameOf(pl.valueNow(item.KeyExpr))
			items.byKey[name], items.vague = item.ValueExpr, items.vague || !known
			items.values, keys = append(items.values, item.ValueExpr), append(keys, pl.trace(item.KeyExpr, nil))
		}
		items.keys = unite(keys...)
		return items
	})
	key, rest := at.split()
	name, known := nameOf(key)
	switch {
	case !known || items.vague:
		return unite(items.keys, pl.traceAll(items.values, rest))
	case items.byKey[name] == nil:
		return items.keys
	}
	return unite(items.keys, pl.trace(items.byKey[name], rest))
}

// computed returns the sources of the operands that a part of a result may come from.
func (pl *place) computed(e hcl.Expression, at path) Sources {
	switch e := e.(type) {
	case *hclsyntax.FunctionCallExpr:
		if slices.Contains(shapeKeeping, functionName(e)) && !e.ExpandFinal {
			return pl.traceAll(e.Args, at)
		}
	case *hclsyntax.SplatExpr:
		if within, ok := pl.beforeSplat(e, at); ok {
			return pl.trace(e.Source, within)
		}
	case *hclsyntax.ForExpr:
		return pl.loop(e, at)
	}
	return pl.operands.get(identity(e), func() Sources {
		switch e := e.(type) {
		case *hclsyntax.FunctionCallExpr:
			if slices.Contains(restless, functionName(e)) {
				return Sources{Calls: []string{functionName(e)}}
			}
			return pl.traceAll(e.Args, nil)
		case *hclsyntax.TemplateExpr:
			return pl.traceAll(e.Parts, nil)
		case *hclsyntax.BinaryOpExpr:
			return unite(pl.trace(e.LHS, nil), pl.trace(e.RHS, nil))
		}
		return mentions(e, func(t hcl.Traversal) Sources { return pl.mention(t, nil) })
	})
}

// loop takes what a for expression reads of its symbol as read of the collection's elements.
func (pl *place) loop(e *hclsyntax.ForExpr, at path) Sources {
	key := cty.DynamicVal
	if e.KeyVar != "" && e.KeyExpr != nil && hcl.ExprAsKeyword(e.KeyExpr) == e.KeyVar {
		key, _ = at.split()
	}
	var all []Sources
	readsElements := false
	for _, inner := range []hclsyntax.Expression{e.KeyExpr, e.ValExpr, e.CondExpr} {
		if inner == nil {
			continue
		}
		all = append(all, mentions(inner, func(t hcl.Traversal) Sources {
			if t.RootName() != e.ValVar {
				return pl.mention(t, nil)
			}
			readsElements = true
			return pl.elements(e.CollExpr, path{key}.then(pathOf(t)))
		}))
	}
	if !readsElements {
		all = append(all, pl.elements(e.CollExpr, path{key}))
	}
	return unite(all...)
}

// elements is trace for a collection that many parts of a result read in the same way.
func (pl *place) elements(e hclsyntax.Expression, at path) Sources {
	if pl.valueNow(e).Type().IsSetType() { // the syntax behind a set does not have its keys
		at = nil
	}
	return pl.operands.get(readKey{e, at.String()}, func() Sources { return pl.trace(e, at) })
}

// mentions unites what follow says of each reference in e, and adds the calls in it.
func mentions(e hcl.Expression, follow func(hcl.Traversal) Sources) Sources {
	var all []Sources
	for _, t := range funcs.References(e) {
		all = append(all, follow(t))
	}
	if root, ok := e.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(root, func(n hclsyntax.Node) hcl.Diagnostics {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && slices.Contains(restless, functionName(call)) {
				all = append(all, Sources{Calls: []string{functionName(call)}})
			}
			return nil
		})
	}
	return unite(all...)
}

func functionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}
