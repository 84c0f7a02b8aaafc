package eval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
)

// Sources is what can make a value other than it was.
type Sources struct {
	// Changing is what the plan changes in a part that the value reads.
	Changing []addr.Dep
	// Changed is what differs from the state in such a part already: drift, or a data source's result.
	Changed []addr.Dep
	// Calls names the functions whose result differs in every run.
	Calls []string
	// Inputs names the root variables and the other data sources. They are not known to differ.
	Inputs []string
}

// Differ reports whether anything is known to make the value differ.
func (s Sources) Differ() bool { return len(s.Changing)+len(s.Changed)+len(s.Calls) > 0 }

// Empty reports whether there is no source at all.
func (s Sources) Empty() bool { return !s.Differ() && len(s.Inputs) == 0 }

// Steady returns what is left of s when its differences turn out not to reach the value.
func (s Sources) Steady() Sources { return Sources{Inputs: s.Inputs} }

func unite(all ...Sources) Sources {
	all = slices.DeleteFunc(all, Sources.Empty)
	if len(all) == 1 {
		return all[0]
	}
	var out Sources
	for _, s := range all {
		out.Changing, out.Changed = append(out.Changing, s.Changing...), append(out.Changed, s.Changed...)
		out.Calls, out.Inputs = append(out.Calls, s.Calls...), append(out.Inputs, s.Inputs...)
	}
	slices.Sort(out.Calls)
	slices.Sort(out.Inputs)
	// Copies, so that a plan does not hold on to the long lists that these were cut from.
	return Sources{
		slices.Clone(addr.NormalizeDeps(out.Changing)), slices.Clone(addr.NormalizeDeps(out.Changed)),
		slices.Clone(slices.Compact(out.Calls)), slices.Clone(slices.Compact(out.Inputs)),
	}
}

// path leads into a value, by names and indexes alike. An unknown key stands for every element.
type path []cty.Value

// longestPath bounds how many parts of one value are told apart.
const longestPath = 8

func pathOf(t hcl.Traversal) (at path) {
	for _, step := range t {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			at = append(at, cty.StringVal(step.Name))
		case hcl.TraverseIndex:
			at = append(at, keyOf(step.Key))
		}
	}
	return at
}

// keyOf takes a secret for unknown, or the instance that it picks would give it away.
func keyOf(v cty.Value) cty.Value {
	if !isPlain(v) || !v.Type().IsPrimitiveType() {
		return cty.DynamicVal
	}
	return v
}

func (at path) then(rest path) path {
	return slices.Concat(at, rest)[:min(len(at)+len(rest), longestPath)]
}

// split returns the first key, which is unknown if there is none, and the others.
func (at path) split() (cty.Value, path) {
	if len(at) == 0 {
		return cty.DynamicVal, nil
	}
	return at[0], at[1:]
}

func (at path) String() string {
	var b strings.Builder
	for _, key := range at {
		b.WriteString(key.GoString())
	}
	return b.String()
}

// of returns the part of v, or null if it has none. It stops short where a key cannot choose.
func (at path) of(v cty.Value) cty.Value {
	for _, key := range at {
		if !key.IsKnown() || v.Type().IsSetType() {
			break
		}
		var diags hcl.Diagnostics
		if v, diags = hcl.Index(v, key, nil); diags.HasErrors() {
			return cty.NullVal(cty.DynamicPseudoType)
		}
	}
	return v
}

// same reports whether two values are known to be equal in this part.
func (at path) same(a, b cty.Value) bool {
	a, _ = at.of(a).UnmarkDeep()
	b, _ = at.of(b).UnmarkDeep()
	return a.IsNull() && b.IsNull() || a.RawEquals(b) && a.IsWhollyKnown()
}

// Arguments is an instance's body, to be asked what makes its values change.
type Arguments struct {
	place *place
	body  hcl.Body
	exprs []config.Expr
}

// Arguments returns the body of an instance whose scope has been read.
func (p *Past) Arguments(i *Instance) Arguments {
	return Arguments{p.instance(i), i.Config.Body, config.Expressions(i.Config.Body)}
}

// Names lists the top-level arguments and block types that are set, in order.
func (a Arguments) Names() []string {
	names := make([]string, len(a.exprs))
	for n, e := range a.exprs {
		names[n] = e.Argument
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Then returns the context that the body would have if all objects were as the state holds them.
func (a Arguments) Then() *hcl.EvalContext { return a.place.contextThen() }

// Sources returns the sources of some parts of a top-level argument, each given by the keys
// that lead to it. Where the syntax does not tell parts apart, they are those of the whole.
func (a Arguments) Sources(name string, parts ...[]cty.Value) Sources {
	var all []Sources
	if body, ok := a.body.(*hclsyntax.Body); ok && body.Attributes[name] != nil && len(parts) > 0 {
		for _, at := range parts {
			all = append(all, a.place.trace(body.Attributes[name].Expr, path(at).then(nil)))
		}
		return unite(all...)
	}
	for _, e := range a.exprs {
		if e.Argument == name {
			all = append(all, a.place.trace(e.Expr, nil))
		}
	}
	return unite(all...)
}

// part returns the sources of a part of the place's expression, found once for all its readers.
func (pl *place) part(at path) Sources {
	return pl.parts.get(at.String(), func() Sources { return pl.trace(pl.expr, at) })
}

// mention follows a reference to what it names.
func (pl *place) mention(t hcl.Traversal, at path) Sources {
	if root := t.RootName(); !slices.ContainsFunc(pl.refs, func(r *ref) bool { return r.spelled == root }) {
		return Sources{} // the symbol of a for expression or a dynamic block
	}
	p, m := pl.past, pl.in
	s, used, ok := (&finder{module: m.config}).parse(t)
	n := slices.IndexFunc(pl.refs, func(r *ref) bool { return r.subject == s })
	if !ok || n < 0 {
		return Sources{}
	}
	r, at := pl.refs[n], pathOf(t[used:]).then(at)
	switch {
	case r.kind == refResource && r.resource.Mode != addr.Ephemeral:
		return pl.resourceSources(r, at)
	case r.kind == refModule:
		return pl.callSources(r, at)
	case r.kind == refLocal:
		return p.local(m, r.name).part(at)
	case r.kind == refVariable && m.parent == nil:
		return Sources{Inputs: []string{"var." + r.name}}
	case r.kind == refVariable && p.input(m, r.name) != nil:
		return p.input(m, r.name).part(at)
	case pl.readsElement(r):
		return pl.repeat.part(path{pl.self.key.Value()}.then(at))
	}
	return Sources{}
}

// chosen returns the instances that a path and a ref's picks narrow a block to, and the path within them.
func (pl *place) chosen(r *ref, x *expansion, at path) (positions []int, within path, narrowed bool) {
	if x.kind == single {
		return nil, at, false
	}
	key, within := at.split()
	if position, _, ok := x.lookup(key); ok {
		return []int{position}, within, true
	}
	positions, _, narrowed = pl.in.picked(r, pl.self, x)
	return positions, within, narrowed
}

// mostNamed is how many instances of a block are named one by one. Every reader repeats the list.
const mostNamed = 16

func (pl *place) resourceSources(r *ref, at path) Sources {
	p, b := pl.past, pl.in.block(r.resource)
	positions, within, narrowed := pl.chosen(r, b.expansion, at)
	var all []Sources
	if narrowed {
		for _, n := range positions {
			all = append(all, p.instanceSources(b.instances[n], within))
		}
		return unite(all...)
	}
	if key, _ := at.split(); b.kind != single && key.IsKnown() && b.config.Addr.Mode == addr.Managed {
		k, _ := addr.KeyOf(key)
		gone := addr.Instance{Module: b.module.addr, Resource: r.resource, Key: k}
		if stored, _ := p.was(gone); stored == cty.NilVal {
			return Sources{}
		}
		return Sources{Changing: []addr.Dep{addr.DepOn(gone)}}
	}
	return p.sources.get(readKey{b, within.String()}, func() Sources {
		for _, i := range b.instances {
			all = append(all, p.instanceSources(i, within))
		}
		for _, gone := range p.dropped(b) {
			all = append(all, Sources{Changing: []addr.Dep{addr.DepOn(gone)}})
		}
		s := unite(all...)
		if len(s.Changing) > mostNamed {
			s.Changing = []addr.Dep{{Block: b.config.Block(), Within: b.module.addr}}
		}
		return s
	})
}

func (p *Past) instanceSources(i *Instance, at path) Sources {
	return p.sources.get(readKey{i, at.String()}, func() Sources {
		o, self := i.Outcome(), []addr.Dep{addr.DepOn(i.Addr)}
		stored, refreshed := p.was(i.Addr)
		steady := stored != cty.NilVal && at.same(stored, o.Value)
		switch {
		case o.Read.Stopped():
			return Sources{}
		case o.Changing && !steady && (stored == cty.NilVal || !at.same(refreshed, o.Value)):
			return Sources{Changing: self}
		case i.Addr.Resource.Mode == addr.Data && (steady || stored == cty.NilVal):
			return Sources{Inputs: []string{i.Addr.Block().String()}}
		case i.Addr.Resource.Mode == addr.Data:
			return unite(Sources{Changed: self}, p.asked(i))
		case steady || stored == cty.NilVal:
			return Sources{}
		}
		return Sources{Changed: self}
	})
}

// asked returns the sources of a data source's arguments, since another question may get another answer.
func (p *Past) asked(i *Instance) Sources {
	return p.sources.get(readKey{i, "arguments"}, func() Sources {
		a := p.Arguments(i)
		all := make([]Sources, len(a.exprs))
		for n, e := range a.exprs {
			all[n] = a.place.trace(e.Expr, nil)
		}
		return unite(all...)
	})
}

func (pl *place) callSources(r *ref, at path) Sources {
	p, c := pl.past, pl.in.call(r.name)
	positions, within, narrowed := pl.chosen(r, c.expansion, at)
	outputs := outputsRead(r, c)
	name, within := within.split()
	if name.IsKnown() {
		outputs = slices.DeleteFunc(outputs, func(output string) bool { return !name.RawEquals(cty.StringVal(output)) })
	}
	var all []Sources
	add := func(m *module) {
		for _, output := range outputs {
			all = append(all, p.output(m, output).part(within))
		}
	}
	if narrowed {
		for _, n := range positions {
			add(c.instances[n])
		}
		return unite(all...)
	}
	return p.sources.get(readKey{c, strings.Join(outputs, " ") + " " + within.String()}, func() Sources {
		for _, m := range c.instances {
			add(m)
		}
		if repeat := p.callRepetition(pl.in, c.config); repeat != nil && repeat.keepsKeys(c.expansion) {
			all = append(all, repeat.part(nil).Steady())
		} else if repeat != nil {
			all = append(all, repeat.part(nil))
		}
		return unite(all...)
	})
}
