package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
)

// site is the expression of a local, an argument, an output or a repetition, where a census meets it.
type site struct {
	module *config.Module
	of     part
	expr   hcl.Expression
	// instance is where it is evaluated, and owner the instance that it differs by. Both are nil before the run.
	instance, owner *module
	self            repetition
}

func (s *site) key() placeKey { return placeKey{s.owner, s.of} }

func (s *site) local(name string) *site {
	return &site{module: s.module, of: part{named(s.module, localNode, name), bodyRole}, expr: s.module.Locals[name].Expr, instance: s.instance, owner: s.instance}
}

// argument returns what the call of m gives for a variable, or nil.
func (c *census) argument(m *config.Module, instance *module, name string) *site {
	if m.Parent == nil || m.Call.Inputs[name] == nil || c.ev.opts.Phase == Validating { // validating gives a module no inputs
		return nil
	}
	s := &site{module: m.Parent, of: part{named(m, inputNode, name), bodyRole}, expr: m.Call.Inputs[name].Expr}
	if instance != nil {
		s.instance, s.owner, s.self = instance.parent, instance.parent, instance.self
		if c.ev.graph.refs[s.of].readRepetition() {
			s.owner = instance
		}
	}
	return s
}

func outputSite(m *config.Module, instance *module, name string) *site {
	return &site{module: m, of: part{named(m, outputNode, name), bodyRole}, expr: m.Outputs[name].Expr, instance: instance, owner: instance}
}

// referent returns the term that r stands for in s, if that is to be followed.
func (c *census) referent(s *site, r *ref) *term {
	multiplies := c.readsMultiplied(s, r)
	if s.instance != nil && !multiplies { // the run builds that once, for all
		return nil
	}
	if r.kind != refModule {
		return c.definedAs(s, r)
	}
	t := c.call(s, r)
	if t != nil {
		t.multiplies = multiplies
	}
	return t
}

// definedAs returns the term of a local, an input or an attribute of each, or nil.
func (c *census) definedAs(s *site, r *ref) *term {
	switch r.kind {
	case refLocal:
		return c.term(s.local(r.name))
	case refVariable:
		if v, argument := s.module.Variables[r.name], c.argument(s.module, s.instance, r.name); argument != nil {
			return c.declared(c.term(argument), declaration{v.Type, v.Defaults, v.Sensitive, v.Ephemeral})
		}
	case refEach:
		if item := c.each[s.of.node.module]; s.of.node.kind == inputNode {
			return map[string]*term{"key": item.key, "value": item.value}[r.name]
		}
	}
	return nil
}

// members are the outputs of a module's instance, or the instances of a call.
type members struct {
	at func(name string) *term
	// draw is nil for outputs.
	draw    drawing
	counted bool
}

// call returns the module call that r names. Before the run, that must have just one instance.
func (c *census) call(s *site, r *ref) *term {
	child := s.module.Children[r.name]
	if s.instance == nil {
		if child.Call.Repetition != (config.Repetition{}) || c.ev.opts.Phase == Validating {
			return nil
		}
		return c.outputs(child, nil, func() cty.Value { return cty.DynamicVal })
	}
	c.release()
	call := s.instance.call(r.name)
	whole := func() cty.Value { return orUnknown(c.read(s, r)) }
	switch {
	case !call.known || call.kind == single && len(call.instances) == 0:
		return nil
	case call.kind == single:
		return c.outputs(child, call.instances[0], whole)
	}
	t := &term{derive: whole}
	instance := func(m *module) *term {
		return c.outputs(child, m, func() cty.Value { return indexOrUnknown(c.value(t), m.self.key.Value()) })
	}
	t.members = &members{
		counted: call.kind == counted,
		at: func(name string) *term {
			if position, _, ok := call.lookup(cty.StringVal(name)); ok {
				return instance(call.instances[position])
			}
			return nil
		},
		draw: func(yield receiver) bool {
			return !slices.ContainsFunc(call.instances, func(m *module) bool {
				return !c.step() || !yield(element{key: given(m.self.key.Value()), value: instance(m)})
			})
		},
	}
	return t
}

func (c *census) outputs(m *config.Module, instance *module, whole func() cty.Value) *term {
	return &term{multiplies: true, derive: whole, members: &members{at: func(name string) *term {
		o := m.Outputs[name]
		if o == nil {
			return nil
		}
		as := declaration{o.Type, o.Defaults, o.Sensitive, o.Ephemeral}
		if as.ty == cty.NilType {
			as.ty = cty.DynamicPseudoType
		}
		return c.declared(c.term(outputSite(m, instance, name)), as)
	}}}
}

func indexOrUnknown(collection, key cty.Value) cty.Value {
	v, _ := hcl.Index(collection, key, nil)
	return v
}
