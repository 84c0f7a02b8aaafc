package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A census draws a collection's elements one by one, so that it can stop at a limit.
// Each of these methods returns true only if it drew them all, and may give up at any point.

// element is a part of a collection.
type element struct {
	key, value *term
	// shuffled is set if the collection may have it at another position than it is drawn in.
	shuffled bool
}

// receiver takes elements for as long as it returns true.
type receiver func(element) bool

// keys draws the keys that t would give as a for_each, some of them perhaps twice.
func (c *census) keys(t *term, yield func(*term) bool) bool {
	return c.moreKeys(t, map[*term]bool{}, yield)
}

// moreKeys skips the terms in drawn, since merges may reach one local by many ways.
func (c *census) moreKeys(t *term, drawn map[*term]bool, yield func(*term) bool) bool {
	keys := func(t *term) bool { return c.moreKeys(t, drawn, yield) }
	key := func(item element) bool { return yield(item.key) }
	texts := func(t *term) bool {
		return c.elements(t, func(item element) bool { return yield(c.text(item.value)) })
	}
	d, expr := c.definition(t)
	if drawn[d] {
		return true
	} else if expr != nil && d.only != nil {
		drawn[d] = true
	}
	if as := d.cast; as != nil && as.ty.IsMapType() {
		return keys(as.from)
	} else if as != nil && as.ty.Equals(cty.Set(cty.String)) {
		return texts(as.from)
	}
	switch e := expr.(type) {
	case *hclsyntax.ConditionalExpr:
		taken, _ := c.branches(d, e)
		return taken != nil && keys(c.inner(d, taken))
	case *hclsyntax.ForExpr:
		return c.loop(d, e, key)
	case *hclsyntax.FunctionCallExpr:
		switch name := functionName(e); {
		case len(e.Args) == 0:
			return false
		case e.ExpandFinal && name == "merge" && len(e.Args) == 1:
			return c.elements(c.inner(d, e.Args[0]), func(part element) bool { return keys(part.value) })
		case e.ExpandFinal:
			return c.elementsOf(c.value(t), key)
		case name == "merge" || name == "tomap":
			return c.all(d, e.Args, keys)
		case name == "toset" || name == "setunion":
			return c.all(d, e.Args, texts)
		case name == "zipmap":
			return texts(c.inner(d, e.Args[0]))
		}
	}
	return c.elements(t, key)
}

func (c *census) all(t *term, exprs []hclsyntax.Expression, draw func(*term) bool) bool {
	return !slices.ContainsFunc(exprs, func(e hclsyntax.Expression) bool { return !draw(c.inner(t, e)) })
}

// branches returns nil if the condition is not known.
func (c *census) branches(t *term, e *hclsyntax.ConditionalExpr) (taken, other hclsyntax.Expression) {
	switch holds, known := truth(c.unmark(c.value(c.inner(t, e.Condition)))); {
	case holds:
		return e.TrueResult, e.FalseResult
	case known:
		return e.FalseResult, e.TrueResult
	}
	return nil, nil
}

// elements draws each element of t once. Many blocks may read one local, so it keeps those of
// a short collection, and of a long one when that is drawn a second time.
func (c *census) elements(t *term, yield receiver) bool {
	d, _ := c.definition(t)
	switch {
	case d.elements != nil:
		return !slices.ContainsFunc(d.elements, func(item element) bool { return !c.step() || !yield(item) })
	case d.cast == nil && (d.phrase == nil || d.only == nil):
		return c.draw(t, d, yield)
	}
	kept, again := []element{}, d.drawn
	d.drawn = true
	ended := c.draw(t, d, func(item element) bool {
		if again || len(kept) <= short {
			kept = append(kept, item)
		}
		return yield(item)
	})
	if ended && (again || len(kept) <= short) {
		d.elements = kept
	}
	return ended
}

// draw draws the elements of t, whose definition is d.
func (c *census) draw(t, d *term, yield receiver) bool {
	switch {
	case d.cast != nil && d.multiplies && d.cast.ty.IsCollectionType():
		return c.converted(c.drawingOf(d.cast.from), d.cast.ty, d.cast.defaults)(yield)
	case d.members != nil && d.members.draw != nil:
		return d.members.draw(yield)
	case d.phrase == nil:
		return c.elementsOf(c.value(t), yield)
	}
	switch e := d.expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		if d.multiplies {
			return c.attributes(d, e, yield)
		}
	case *hclsyntax.TupleConsExpr:
		next := numbered(yield)
		return c.all(d, e.Exprs, func(item *term) bool { return c.step() && next(element{value: item}) })
	case *hclsyntax.ForExpr:
		if e.KeyExpr == nil || d.multiplies && !e.Group {
			return c.loop(d, e, yield)
		} else if d.multiplies {
			return c.byKeys(t, yield)
		}
	case *hclsyntax.ConditionalExpr:
		if taken, other := c.branches(d, e); isEmpty(taken) {
			return true
		} else if taken != nil && d.multiplies {
			if draw := c.unified(c.inner(d, taken), c.inner(d, other)); draw != nil {
				return draw(yield)
			}
		}
	case *hclsyntax.SplatExpr:
		if step, ok := e.Each.(*hclsyntax.RelativeTraversalExpr); ok && d.multiplies && step.Source == e.Item {
			if is, known := c.isSequence(c.inner(d, e.Source)); is && known {
				return c.splat(c.inner(d, e.Source), step.Traversal, numbered(yield))
			}
		}
	case *hclsyntax.FunctionCallExpr:
		if draw := c.drawer(d, e); draw != nil {
			return draw(yield)
		} else if name := functionName(e); d.multiplies && name == "merge" {
			return c.merged(t, d, e, yield)
		} else if d.multiplies && (name == "tomap" || name == "zipmap") {
			return c.byKeys(t, yield)
		}
	}
	return c.elementsOf(c.value(t), yield)
}

func (c *census) attributes(t *term, e *hclsyntax.ObjectConsExpr, yield receiver) bool {
	values := map[string]hclsyntax.Expression{}
	for _, item := range e.Items {
		name, ok := keyText(c.value(c.inner(t, item.KeyExpr)))
		if !ok {
			return false
		}
		values[name] = item.ValueExpr
	}
	return !slices.ContainsFunc(sortedKeys(values), func(name string) bool {
		return !c.step() || !yield(element{key: given(cty.StringVal(name)), value: c.inner(t, values[name])})
	})
}

// merged draws the maps of a merge from the last, so that a key comes first with the value that it keeps.
func (c *census) merged(t, d *term, e *hclsyntax.FunctionCallExpr, yield receiver) bool {
	var maps []*term
	for _, arg := range e.Args {
		maps = append(maps, c.inner(d, arg))
	}
	if last := len(maps) - 1; e.ExpandFinal {
		list := maps[last]
		maps = maps[:last]
		if !c.elements(list, func(item element) bool {
			maps = append(maps, item.value)
			return !item.shuffled && len(maps) <= MaxBlockInstances
		}) {
			return c.byKeys(t, yield)
		}
	}
	first, drawn := c.firstByKey(yield), map[*term]bool{}
	for _, m := range slices.Backward(maps) {
		d, expr := c.definition(m)
		if drawn[d] {
			continue
		}
		drawn[d] = true
		if loop, isLoop := expr.(*hclsyntax.ForExpr); isLoop && !loop.Group {
			if !c.loop(d, loop, first) {
				return false
			}
		} else if !c.elements(m, first) {
			return false
		}
	}
	return true
}

// byKeys draws a map in which a later element may replace or join an earlier one. It builds the map only for a value.
func (c *census) byKeys(t *term, yield receiver) bool {
	first := c.firstByKey(yield)
	return c.keys(t, func(key *term) bool {
		return first(element{key: key, value: &term{derive: func() cty.Value { return indexOrUnknown(c.value(t), c.value(key)) }}})
	})
}

// firstByKey drops the elements of a map whose keys came before.
func (c *census) firstByKey(yield receiver) receiver {
	seen := map[string]bool{}
	return func(item element) bool {
		name := c.value(item.key)
		if name.Type() != cty.String || !isPlain(name) {
			return false
		}
		if seen[name.AsString()] {
			return true
		}
		seen[name.AsString()] = true
		return yield(element{item.key, item.value, true})
	}
}

// drawing is a way to draw a collection.
type drawing func(yield receiver) bool

func (c *census) drawingOf(t *term) drawing {
	return func(yield receiver) bool { return c.elements(t, yield) }
}

func isEmpty(expr hclsyntax.Expression) bool {
	tuple, isTuple := expr.(*hclsyntax.TupleConsExpr)
	object, isObject := expr.(*hclsyntax.ObjectConsExpr)
	return isTuple && len(tuple.Exprs) == 0 || isObject && len(object.Items) == 0
}

// numbered gives elements their positions as keys, for as long as those are sure.
func numbered(yield receiver) receiver {
	position, shuffled := int64(-1), false
	return func(item element) bool {
		position++
		key := cty.DynamicVal
		if shuffled = shuffled || item.shuffled; !shuffled {
			key = cty.NumberIntVal(position)
		}
		return yield(element{given(key), item.value, shuffled})
	}
}

func (c *census) elementsOf(v cty.Value, yield receiver) bool {
	if v = c.unmark(v); !isPlain(v) || !v.CanIterateElements() {
		return false
	}
	if v.Type().IsSetType() { // which is sorted anew each time that it is read
		members := v.AsValueSlice()
		return cty.TupleVal(members).IsWhollyKnown() && !slices.ContainsFunc(members, func(member cty.Value) bool {
			return !c.step() || !yield(element{key: given(member), value: given(member)})
		})
	}
	for key, value := range v.Elements() {
		if !c.step() || !yield(element{key: given(key), value: given(value)}) {
			return false
		}
	}
	return true
}

// loop draws an element for each one that passes e's condition, even where e would group them.
func (c *census) loop(t *term, e *hclsyntax.ForExpr, yield receiver) bool {
	next := numbered(yield)
	return c.elements(c.inner(t, e.CollExpr), func(item element) bool {
		loops := &binding{t.loops, e, item}
		if e.CondExpr != nil {
			if holds, known := truth(c.unmark(c.value(c.termIn(t.site, loops, e.CondExpr)))); !holds {
				return known
			}
		}
		value := c.termIn(t.site, loops, e.ValExpr)
		if e.KeyExpr == nil {
			return next(element{value: value, shuffled: item.shuffled})
		}
		return yield(element{c.text(c.termIn(t.site, loops, e.KeyExpr)), value, true})
	})
}

func (c *census) splat(source *term, steps hcl.Traversal, yield receiver) bool {
	return c.elements(source, func(item element) bool {
		selected := &term{origin: c.along(item.value, steps), derive: func() cty.Value {
			v, _ := steps.TraverseRel(c.value(item.value))
			return v
		}}
		if selected.origin != nil {
			selected.multiplies = selected.origin.multiplies
		} else if selected = given(c.value(selected)); !selected.value.IsKnown() {
			return false
		}
		return yield(element{value: selected, shuffled: item.shuffled})
	})
}
