package eval

import (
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
	if m.Parent == nil || m.Call.Inputs[name] == nil {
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

// output returns nil unless the call in s has one instance, whose output is just its expression.
func (c *census) output(s *site, call, name string) *site {
	child := s.module.Children[call]
	o := child.Outputs[name]
	if o == nil || o.Type != cty.NilType || o.Sensitive || o.Ephemeral || child.Call.Repetition != (config.Repetition{}) || c.ev.opts.Phase == Validating {
		return nil
	}
	output := &site{module: child, of: part{named(child, outputNode, name), bodyRole}, expr: o.Expr}
	if s.instance != nil {
		c.release()
		instances := s.instance.call(call).instances
		if len(instances) != 1 {
			return nil
		}
		output.instance, output.owner = instances[0], instances[0]
	}
	return output
}

// named returns the site that p, which is the traversal t, stands for, if that is to be followed.
// For an argument it returns the variable too.
func (c *census) named(p *phrase, t hcl.Traversal) (*site, *config.Variable) {
	s := p.site
	if len(p.refs) != 1 || s.instance != nil && !p.multiplies { // the run builds that once, for all
		return nil, nil
	}
	switch r := p.refs[0]; {
	case r.kind == refLocal && len(t) == 2:
		return s.local(r.name), nil
	case r.kind == refModule && len(t) == 3:
		return c.output(s, r.name, nameAt(t, 2)), nil
	case r.kind == refVariable && len(t) == 2:
		if v := s.module.Variables[r.name]; !v.Sensitive && !v.Ephemeral {
			return c.argument(s.module, s.instance, v.Name), v
		}
	}
	return nil, nil
}
