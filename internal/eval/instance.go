package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/program"
)

// Instance is one instance of a resource block.
type Instance struct {
	Addr   addr.Instance
	Config *config.Resource

	block   *block
	self    repetition
	outcome concurrent.Cell[program.Outcome]
}

// Outcome returns what the Source says of the instance.
func (i *Instance) Outcome() program.Outcome {
	return i.outcome.Get(func() program.Outcome {
		o := i.block.module.ev.opts.Source(i)
		if o.Value == cty.NilVal {
			o.Value = cty.DynamicVal
		}
		i.noticeWithheld(o.Value)
		return o
	})
}

// noticeWithheld must see the instance's value before any expression does.
func (i *Instance) noticeWithheld(v cty.Value) {
	if i.Addr.Resource.Type == "terraform_remote_state" {
		i.block.module.ev.budget.Notice(v)
	}
}

// result is what a reader of this one instance gets.
func (i *Instance) result() result {
	o := i.Outcome()
	self := program.Trace{Deps: []addr.Dep{{Block: i.Config.Block(), Within: i.Addr.Module, Key: i.Addr.Key, One: true}}}
	if o.Changing {
		self.Changing = self.Deps
	}
	return result{o.Value, program.Join(self, i.seenThrough(o))}
}

// seenThrough returns the part of what the instance read that its readers inherit.
func (i *Instance) seenThrough(o program.Outcome) program.Trace {
	t := o.Read
	if i.Addr.Resource.Mode == addr.Managed {
		t.Deps, t.Changing, t.Replacing = nil, nil, o.Replacing
		t.Upstream = t.Upstream || o.Changing
	}
	if o.Changed.After(t.Changed) {
		t.Changed = o.Changed
	}
	return t
}

// Scope is the context of one block's expressions, with everything that they refer to read.
type Scope struct {
	Context *hcl.EvalContext
	program.Trace
	// Waits says that a data source or an ephemeral resource with this scope
	// could give another answer once the plan is applied.
	Waits bool

	module *module
	refs   refs
	self   repetition
	of     *Instance
	// siblings holds the instances of its own block that it names.
	siblings map[string]cty.Value
}

// Scope reads all that the instance refers to, but for its provider and its triggers.
func (i *Instance) Scope() *Scope {
	m := i.block.module
	s := &Scope{module: m, self: i.self, of: i, Waits: i.block.waits}
	s.refs = m.ev.graph.refs[part{resourceOf(m.config, i.Addr.Resource), bodyRole}]
	var read, beside program.Trace
	s.Context, read = m.scope(s.refs, i.self)
	s.siblings, beside = i.readSiblings()
	s.Trace = program.Join(i.block.Trace, read, beside)
	if i.Addr.Resource.Mode == addr.Managed {
		return s
	}
	// A resource that its count or for_each names is awaited like one that an argument names.
	for _, r := range slices.Concat(s.refs, m.ev.graph.refs[part{resourceOf(m.config, i.Addr.Resource), repetitionRole}]) {
		if r.kind == refResource && r.resource.Mode == addr.Managed {
			b := m.block(r.resource)
			s.Trace, s.Waits = program.Join(s.Trace, b.whole().Trace), s.Waits || b.changes()
		}
	}
	s.Waits = s.Waits || s.Upstream && len(i.Config.Preconditions)+len(i.Config.Postconditions) > 0
	return s
}

// Arguments returns what each top-level argument read.
func (s *Scope) Arguments() map[string]program.Trace {
	traces := map[string]program.Trace{}
	for _, r := range s.refs {
		if !r.inScope(s.self) || len(r.arguments) == 0 {
			continue
		}
		t := s.module.read(r, s.self).Trace
		if r.kind == refEach && r.name == "value" && s.of != nil {
			t = s.of.block.Trace
		}
		for _, name := range r.arguments {
			traces[name] = program.Join(traces[name], t)
		}
	}
	return traces
}

// Preconditions judges the instance's preconditions, and reports those that fail.
func (s *Scope) Preconditions() program.Status {
	return s.judge(s.of.Config.Preconditions, s.Context, "Resource precondition failed")
}

// Postconditions does the same for its postconditions.
func (s *Scope) Postconditions(self cty.Value) program.Status {
	if len(s.of.Config.Postconditions) == 0 {
		return program.Passes
	}
	s.of.noticeWithheld(self)
	return s.judge(s.of.Config.Postconditions, s.WithSelf(self), "Resource postcondition failed")
}

func (s *Scope) judge(conditions []*config.Condition, ctx *hcl.EvalContext, summary string) program.Status {
	if len(conditions) == 0 {
		return program.Passes
	}
	return s.module.judge(program.Check{Kind: "resource", Address: s.of.Addr.String(), Block: s.of.Config.Block().String()}, conditions, ctx, summary, nil)
}

// DestroyContext returns the context of a provisioner that runs before an object is deleted.
func (ev *Evaluator) DestroyContext(m *config.Module, key addr.Key, self cty.Value) *hcl.EvalContext {
	var tree names
	tree.set(self, "self")
	tree.set(key.Value(), "count", "index")
	tree.set(key.Value(), "each", "key")
	tree.set(cty.StringVal(m.Dir), "path", "module")
	tree.set(cty.StringVal("."), "path", "root")
	tree.set(cty.StringVal(ev.opts.WorkingDir), "path", "cwd")
	tree.set(cty.StringVal(ev.opts.Workspace), "terraform", "workspace")
	tree.set(cty.StringVal(ev.opts.Workspace), "tofu", "workspace")
	ctx := ev.functions(m).NewChild()
	ctx.Variables = tree.attributes()
	return ctx
}

// Triggers evaluates replace_triggered_by, and reads the instances that it names.
func (s *Scope) Triggers() (watches []program.Watch, t program.Trace) {
	for _, trigger := range s.of.Config.ReplaceTriggeredBy {
		w, read := s.watch(trigger)
		watches, t = append(watches, w), program.Join(t, read)
	}
	return watches, t
}

func (s *Scope) watch(trigger *config.Trigger) (program.Watch, program.Trace) {
	ev, b := s.module.ev, s.module.block(trigger.Resource)
	w := program.Watch{Range: trigger.Range}
	for _, step := range trigger.Path {
		if step.Key == nil {
			w.Path = append(w.Path, hcl.TraverseAttr{Name: step.Name, SrcRange: trigger.Range})
			continue
		}
		key := ev.value(step.Key, s.Context, program.Trace{})
		if key.Failed {
			return w, key.Trace
		}
		w.Path = append(w.Path, hcl.TraverseIndex{Key: key.value, SrcRange: trigger.Range})
	}
	if trigger.Key == nil || !b.known || ev.opts.Phase == program.Validating {
		w.Instances = b.addrs()
		return w, b.whole().Trace
	}
	key := ev.value(trigger.Key, s.Context, program.Trace{})
	position, _, ok := b.lookup(key.value)
	if !ok {
		return w, program.Trace{Failed: key.Failed || ev.report(errorAt(trigger.Range, "Invalid replace_triggered_by reference", "%s has no instance with that key.", trigger.Resource))}
	}
	w.Instances = []addr.Instance{b.instances[position].Addr}
	return w, b.instances[position].result().Trace
}
