package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/program"
)

// input returns a variable's value before its validation.
func (m *module) input(name string) result {
	r := m.givenInput(name)
	if m.ev.opts.Phase == program.Validating && !r.Failed {
		// The module may have no instances, so no particular value may fail what reads it.
		v := m.config.Variables[name]
		r.value = funcs.MarkedAs(cty.UnknownVal(v.Type.WithoutOptionalAttributesDeep()), v.Sensitive, v.Ephemeral)
	}
	return r
}

func (m *module) givenInput(name string) result {
	if m.sharesInput(name) {
		m = m.caller.instances[0]
	}
	return m.values.Get(valueKey{inputNode, name}, func() result {
		v := m.config.Variables[name]
		r := m.given(v)
		r.value = funcs.MarkedAs(r.value, v.Sensitive, v.Ephemeral)
		return r
	})
}

// sharesInput reports whether an input is the same for all instances of the call, so that one stands
// for all. Converting a large collection again for each would be quadratic.
func (m *module) sharesInput(name string) bool {
	return m.caller != nil && m.ev.graph.sameInputs[named(m.config, inputNode, name)]
}

func (m *module) given(v *config.Variable) result {
	if m.parent == nil {
		if value, ok := m.ev.opts.Variables[v.Name]; ok {
			return result{value: value}
		}
		return result{value: cty.UnknownVal(v.Type.WithoutOptionalAttributesDeep())}
	}
	r := result{value: v.Default}
	if attr := m.config.Call.Inputs[v.Name]; attr != nil {
		of := part{named(m.config, inputNode, v.Name), bodyRole}
		ctx, t := m.parent.scope(m.ev.graph.refs[of], m.self)
		expr := attr.Expr
		if v.Sensitive || v.Ephemeral {
			expr = discreet{expr}
		}
		r = m.ev.value(expr, ctx, t)
		if r.Failed {
			return r
		}
		given := r.value
		var err error
		if r.value, err = v.Convert(given); err != nil {
			m.ev.report(m.ev.budget.CheckStorable(given, attr.Expr.Range())) // a placeholder need not have its output's type
			m.ev.report(about(expr, ctx, errorAt(attr.Expr.Range(), "Invalid value for input variable", "The value is not suitable for %s.var.%s, declared at %s: %s.", m.config.Path, v.Name, v.Range, err)))
			return failed(t)
		}
		if !v.Ephemeral && funcs.IsEphemeral(r.value) {
			m.ev.report(errorAt(attr.Expr.Range(), "Ephemeral value not allowed", "%s.var.%s does not set ephemeral = true, so it cannot take an ephemeral value.", m.config.Path, v.Name))
			return failed(t)
		}
	}
	return r
}

func (m *module) variable(name string) result {
	if len(m.config.Variables[name].Validations) == 0 || m.ev.graph.late[named(m.config, variableNode, name)] {
		return m.input(name)
	}
	return m.validate(name)
}

func (m *module) validate(name string) result {
	return m.values.Get(valueKey{variableNode, name}, func() result {
		r := m.input(name)
		ctx, t := m.scopeWith(m.ev.graph.refs[part{named(m.config, variableNode, name), bodyRole}], repetition{}, func(read string) result {
			// A plan has judged the instances that there are. Without one, a variable's own rules see what its call gives.
			if read == name && !m.ev.opts.Unplanned {
				return m.givenInput(name)
			}
			return m.input(read)
		})
		r.Trace = program.Join(r.Trace, t)
		if r.Failed {
			return failed(r.Trace)
		}
		if m.judge(m.checkOf("var", "var."+name), m.config.Variables[name].Validations, ctx, "Invalid value for variable", m.argumentFor(name)) == program.Fails {
			return failed(r.Trace)
		}
		return r
	})
}

// argumentFor returns where the module's call gives a variable its value, or nil.
func (m *module) argumentFor(name string) *hcl.Range {
	if m.parent == nil || m.config.Call.Inputs[name] == nil {
		return nil
	}
	return new(m.config.Call.Inputs[name].Expr.Range())
}

func (m *module) local(name string) result {
	return m.values.Get(valueKey{localNode, name}, func() result {
		of := part{named(m.config, localNode, name), bodyRole}
		ctx, t := m.scope(m.ev.graph.refs[of], repetition{})
		return m.ev.value(m.config.Locals[name].Expr, ctx, t)
	})
}

func (m *module) output(name string) result {
	if m.isOverridden() {
		return m.overriddenOutput(name)
	}
	return m.values.Get(valueKey{outputNode, name}, func() result {
		o, n := m.config.Outputs[name], named(m.config, outputNode, name)
		order, _ := m.dependsOn(m.ev.graph.refs[part{n, dependsOnRole}])
		ctx, read := m.scope(m.ev.graph.refs[part{n, bodyRole}], repetition{})
		t := program.Join(m.trace, order, read)
		if t.Failed || m.judge(m.checkOf("output_value", "output."+name), o.Preconditions, ctx, "Module output value precondition failed", nil) == program.Fails {
			return failed(t)
		}
		if v, ok := m.plannedOutput(name); ok {
			return result{v, t}
		}
		expr := o.Expr
		if o.Sensitive || o.Ephemeral {
			expr = discreet{expr}
		}
		r := m.ev.value(expr, ctx, t)
		if r.Failed {
			return r
		}
		r.value, r.Failed = m.finishOutput(o, r.value)
		if r.Failed {
			return failed(t)
		}
		return r
	})
}

func (m *module) finishOutput(o *config.Output, v cty.Value) (_ cty.Value, failed bool) {
	if m.parent == nil && m.ev.report(m.ev.budget.CheckStorable(v, o.Expr.Range())) {
		return v, true
	}
	if o.Type != cty.NilType {
		var err error
		if v, err = funcs.ConvertWithDefaults(v, o.Type, o.Defaults); err != nil {
			return v, m.ev.report(errorAt(o.Expr.Range(), "Invalid output value", "The value does not have the output's type: %s.", err))
		}
	}
	unstored := o.Ephemeral && m.ev.opts.EphemeralOutputs
	switch root := m.parent == nil && !unstored; {
	case root && o.Ephemeral && m.ev.opts.Phase != program.Validating:
		return v, m.ev.report(errorAt(o.Range, "Ephemeral output not allowed", "The root module's outputs are stored, so none can be ephemeral. Remove the output, or its ephemeral argument."))
	case root && holdsInfinity(v):
		return v, m.ev.report(errorAt(o.Expr.Range(), "Invalid output value", "It holds an infinite number, which a state cannot store. Look for a division by zero."))
	case (root || !o.Ephemeral) && funcs.IsEphemeral(v):
		return v, m.ev.report(errorAt(o.Expr.Range(), "Ephemeral value not allowed", "Only an output of a child module that sets ephemeral = true can hold an ephemeral value."))
	case root && !o.Sensitive && funcs.IsSensitive(v) && m.ev.opts.Phase != program.Applying:
		return v, m.ev.report(errorAt(o.Range, "Output refers to sensitive values", "To export a sensitive value on purpose, add this to the output:\n    sensitive = true"))
	}
	return funcs.MarkedAs(v, o.Sensitive, o.Ephemeral), false
}

func holdsInfinity(v cty.Value) bool {
	v, _ = v.UnmarkDeep()
	for _, part := range cty.DeepValues(v) {
		if part.Type() == cty.Number && part.IsKnown() && !part.IsNull() && part.AsBigFloat().IsInf() {
			return true
		}
	}
	return false
}
