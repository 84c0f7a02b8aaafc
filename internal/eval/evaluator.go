// Package eval evaluates a configuration. Each variable, local, output,
// expansion and instance is a cell, computed once when it is first read, that
// records what it read. What a resource instance is worth comes from a Source,
// so one evaluator serves validating, planning and applying.
package eval

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/budget"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/program"
)

// Source says what a resource instance is worth. It is asked once for each.
type Source func(*Instance) program.Outcome

// Options configure an Evaluator. Its callbacks are called concurrently, and
// all but Source and Report may be nil.
type Options struct {
	// Context, when it ends, stops the expressions that take long. It may be nil.
	Context context.Context
	Phase   program.Phase
	// Variables holds the root variables, converted to their types. A missing one is unknown.
	Variables map[string]cty.Value
	Functions funcs.Options
	// Unplanned says that the blocks being validated get no instances in this run, and so pass no limit.
	Unplanned bool
	// Placeholders gives a block whose instances are not known one that stands for them all. It has no key.
	Placeholders bool
	Workspace    string
	// WorkingDir is path.cwd.
	WorkingDir string

	Source Source
	// Shrinks reports whether state has instances of a block beyond those that has accepts.
	Shrinks func(m addr.ModuleInstance, r addr.Resource, has func(addr.Key) bool) bool
	// Stored lists an instance of each block, in each module instance, that state has under a call.
	Stored func(parent addr.ModuleInstance, call string) []addr.Instance
	// PlannedKeys lists the instances of a block whose count or for_each is not known, if a plan has them.
	PlannedKeys func(block addr.Target) []addr.Key
	// Overridden returns the outputs that a test puts in place of a module instance.
	Overridden func(addr.ModuleInstance) (map[string]cty.Value, bool)
	// Planned returns the value that a test's plan gave an instance. Every output that those values make known keeps its value.
	Planned func(addr.Instance) (cty.Value, bool)
	// EphemeralOutputs lets the root module have them, for a test that stores none.
	EphemeralOutputs bool
	// ProviderFunction finds a provider-defined function.
	ProviderFunction func(p addr.Provider, name string) (function.Function, bool)

	Report func(hcl.Diagnostics)
	// Unexpanded hears of a block whose instances cannot be listed in this round.
	Unexpanded func(block addr.Target, why string, t program.Trace)
	// Checked hears the outcome of each object's conditions.
	Checked func(program.Check)
	// Abort is called when a limit is passed, and going on would be a waste.
	Abort func()
}

// Evaluator holds the cells of one phase. It is safe for concurrent use.
type Evaluator struct {
	graph     *Graph
	opts      Options
	root      *module
	budget    *budget.Budget
	builtins  *hcl.EvalContext
	contexts  concurrent.Lazy[*config.Module, *hcl.EvalContext]
	imports   concurrent.Lazy[addr.Block, *importSet]
	instances atomic.Int64
	refusal   sync.Once
	// refused is set by the first limit that the run passes.
	refused atomic.Bool
	// calledImpure is set by the first call of a function that a plan leaves unknown.
	calledImpure atomic.Bool
	planView     concurrent.Cell[*Evaluator]
}

// module is one instance of a module, and its cells. The Graph has no cycles, so they cannot wait for each other.
type module struct {
	ev     *Evaluator
	config *config.Module
	addr   addr.ModuleInstance
	parent *module
	caller *call // nil for the root
	self   repetition
	// trace is what its existence read, and waits whether its depends_on has changes.
	trace program.Trace
	waits bool

	values    concurrent.Lazy[valueKey, result]
	blocks    concurrent.Lazy[addr.Resource, *block]
	calls     concurrent.Lazy[string, *call]
	providers concurrent.Lazy[*config.Provider, *expansion]
}

type valueKey struct {
	kind nodeKind
	name string
}

// applyGrace lets an interrupted apply finish what it began: the provisioners of a create in flight, and the outputs.
const applyGrace = 2 * time.Second

// New returns an evaluator with no cell computed.
func New(g *Graph, opts Options) *Evaluator {
	ev := &Evaluator{graph: g, opts: opts}
	ev.root = &module{ev: ev, config: g.Config.Root}
	opts.Functions.Provider = func(name string) (function.Function, bool) {
		for m := range g.Config.Modules() {
			if f, ok := ev.providerFunction(m, name); ok {
				return f, true
			}
		}
		return function.Function{}, false
	}
	ev.budget = &budget.Budget{Context: opts.Context}
	if opts.Phase == program.Applying {
		ev.budget.Grace = applyGrace
	}
	opts.Functions.CalledImpure = func() { ev.calledImpure.Store(true) }
	ev.builtins = funcs.Context(opts.Functions, ev.budget)
	return ev
}

var providerCall = regexp.MustCompile(`provider::[\pL\pN_-]+(::[\pL\pN_-]+){1,2}`)

func providerFunctionNames(cfg *config.Config) []string {
	var names []string
	for _, f := range cfg.Files {
		for _, name := range providerCall.FindAll(f.Bytes, -1) {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (ev *Evaluator) providerFunction(m *config.Module, name string) (function.Function, bool) {
	parts := strings.Split(name, "::")
	if len(parts) < 3 || ev.opts.ProviderFunction == nil || m.Requirements[parts[1]] == nil {
		return function.Function{}, false
	}
	return ev.opts.ProviderFunction(m.ProviderFor(parts[1]), parts[len(parts)-1])
}

// functions returns the context that holds the functions of m.
func (ev *Evaluator) functions(m *config.Module) *hcl.EvalContext {
	if len(ev.graph.functions) == 0 {
		return ev.builtins
	}
	return ev.contexts.Get(m, func() *hcl.EvalContext {
		ctx := ev.builtins.NewChild()
		ctx.Functions = map[string]function.Function{}
		for _, name := range ev.graph.functions {
			if f, ok := ev.providerFunction(m, name); ok {
				ctx.Functions[name] = f
			}
		}
		return ctx
	})
}

// report passes diags on, and says whether they hold an error.
func (ev *Evaluator) report(diags hcl.Diagnostics) bool {
	if len(diags) > 0 {
		ev.opts.Report(diags)
	}
	return diags.HasErrors()
}

// Walk computes every cell, but for ephemeral resources that nothing reads.
func (ev *Evaluator) Walk() {
	ev.root.walk(func(m *module) {
		concurrent.Each(sortedResources(m.config), func(r *config.Resource) {
			if b := m.block(r.Addr); r.Addr.Mode != addr.Ephemeral || ev.opts.Phase == program.Validating {
				b.force()
			}
		})
	})
	ev.WalkValues()
}

// WalkValues computes the outputs, validations and checks, and only the instances that they read.
func (ev *Evaluator) WalkValues() { ev.root.walk((*module).walkValues) }

// WalkTargets computes the instances that targets select, and what those read.
func (ev *Evaluator) WalkTargets(targets []addr.Target) {
	concurrent.Each(targets, func(t addr.Target) { ev.root.walkTarget(t, t.Steps) })
}

func (m *module) walkTarget(t addr.Target, steps []addr.Step) {
	switch {
	case len(steps) > 0:
		if m.config.Children[steps[0].Name] != nil {
			concurrent.Each(m.call(steps[0].Name).instances, func(child *module) {
				if steps[0].Key == addr.NoKey || steps[0].Key == child.self.key {
					child.walkTarget(t, steps[1:])
				}
			})
		}
	case t.IsModule():
		m.walk(func(m *module) {
			concurrent.Each(sortedResources(m.config), func(r *config.Resource) {
				if r.Addr.Mode != addr.Ephemeral {
					m.block(r.Addr).force()
				}
			})
		})
	case m.config.Resources[t.Resource] != nil:
		concurrent.Each(m.block(t.Resource).instances, func(i *Instance) {
			if t.Key == addr.NoKey || t.Key == i.Addr.Key {
				i.Outcome()
			}
		})
	}
}

func (m *module) walk(visit func(*module)) {
	if m.ev.overLimit() || m.isOverridden() {
		return
	}
	concurrent.Each(append([]string{""}, sortedKeys(m.config.Children)...), func(name string) {
		if name == "" {
			visit(m)
			return
		}
		concurrent.Each(m.call(name).instances, func(child *module) { child.walk(visit) })
	})
}

func (m *module) walkValues() {
	for _, name := range sortedKeys(m.config.Variables) {
		m.variable(name)
		if m.ev.graph.late[named(m.config, variableNode, name)] {
			m.validate(name)
		}
	}
	for _, name := range sortedKeys(m.config.Outputs) {
		m.output(name)
	}
	for _, name := range sortedKeys(m.config.Checks) {
		m.check(name)
	}
	if m.ev.opts.Phase <= program.Planning {
		for _, name := range sortedKeys(m.config.Locals) {
			m.local(name)
		}
	}
}

// Output returns a root output's value, with its marks.
func (ev *Evaluator) Output(name string) (cty.Value, program.Trace) {
	r := ev.root.output(name)
	return r.value, r.Trace
}

// Expr evaluates an expression as if it stood in the root module.
func (ev *Evaluator) Expr(expr hcl.Expression) (cty.Value, program.Trace) {
	f := finder{module: ev.root.config}
	f.exprs(expr)
	if ev.report(f.diags) {
		return cty.DynamicVal, program.Trace{Failed: true}
	}
	ctx, t := ev.root.scope(f.refs, repetition{})
	if native, ok := expr.(hclsyntax.Node); ok {
		ctx.Functions = map[string]function.Function{}
		_ = hclsyntax.VisitAll(native, func(n hclsyntax.Node) hcl.Diagnostics {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok {
				if f, ok := ev.providerFunction(ev.root.config, call.Name); ok {
					ctx.Functions[call.Name] = f
				}
			}
			return nil
		})
	}
	r := ev.value(expr, ctx, t)
	return r.value, r.Trace
}

// Find returns the instance at an address. If that is Undecided, the trace says why.
func (ev *Evaluator) Find(a addr.Instance) (*Instance, program.Absence, program.Trace) {
	m := ev.root
	for _, step := range a.Module.Steps() {
		if m.config.Children[step.Name] == nil {
			return nil, program.NoBlock, program.Trace{}
		}
		c := m.call(step.Name)
		if !c.known {
			if ev.graph.Config.Resource(a.Block()) == nil {
				return nil, program.NoBlock, program.Trace{}
			}
			return nil, program.Undecided, c.Trace
		}
		n, ok := c.index[step.Key]
		if !ok {
			return nil, program.NoModule, program.Trace{}
		}
		m = c.instances[n]
	}
	if m.config.Resources[a.Resource] == nil {
		return nil, program.NoBlock, program.Trace{}
	}
	b := m.block(a.Resource)
	if !b.known {
		return nil, program.Undecided, b.Trace
	}
	if n, ok := b.index[a.Key]; ok {
		return b.instances[n], program.Present, program.Trace{}
	}
	return nil, b.absence(a.Key), program.Trace{}
}
