package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/program"
)

// A plan can know an output that reads an unknown value, and be wrong: an unknown input that turns out
// null takes its default, which may have another type. With a resource behind that input, the next
// round knows better. With a function such as uuid, no plan ever does. So an output that is known
// without those functions has that value in every phase, and no saved plan needs to hold it.

// newPlanView returns an evaluator that sees ev's instances, and calls functions as a plan does. It reports nothing.
func (ev *Evaluator) newPlanView() *Evaluator {
	opts := ev.opts
	opts.Functions.Planning = true
	opts.Report = func(hcl.Diagnostics) {}
	opts.Unexpanded = nil
	opts.Checked = nil
	opts.Abort = nil
	opts.Source = func(i *Instance) program.Outcome {
		if opts.Planned != nil {
			if v, ok := opts.Planned(i.Addr); ok {
				return program.Outcome{Value: v}
			}
		}
		if original, _, _ := ev.Find(i.Addr); original != nil {
			return original.Outcome()
		}
		return program.Outcome{}
	}
	return New(ev.graph, opts)
}

// plannedOutput returns the value that a plan gives an output, if that is wholly known. Call it once the output's scope is read.
func (m *module) plannedOutput(name string) (cty.Value, bool) {
	ev := m.ev
	if ev.opts.Functions.Planning || !ev.calledImpure.Load() && ev.opts.Planned == nil {
		return cty.NilVal, false
	}
	viewed := m.in(ev.planView.Get(ev.newPlanView))
	if viewed == nil {
		return cty.NilVal, false
	}
	r := viewed.output(name)
	return r.value, !r.Stopped() && r.value.IsWhollyKnown() && !funcs.IsEphemeral(r.value)
}

// in returns the same module instance in another evaluator, or nil.
func (m *module) in(other *Evaluator) *module {
	if m.parent == nil {
		return other.root
	}
	parent := m.parent.in(other)
	if parent == nil {
		return nil
	}
	c := parent.call(m.config.Call.Name)
	if n, ok := c.index[m.self.key]; ok {
		return c.instances[n]
	}
	return nil
}
