package hclprogram

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/eval"
	"github.com/corbel-iac/corbel/internal/program"
)

// run is one evaluation of the configuration.
type run struct {
	program   *Program
	pass      program.Pass
	evaluator *eval.Evaluator
}

// Run returns an evaluation that has computed nothing yet.
func (p *Program) Run(pass program.Pass) program.Run {
	r := &run{program: p, pass: pass}
	r.evaluator = eval.New(p.graph, r.options())
	return r
}

func (r *run) options() eval.Options {
	pass := r.pass
	given := r.program.opts
	opts := eval.Options{
		Context:          pass.Host.Context,
		Phase:            pass.Phase,
		Functions:        given.Functions,
		Unplanned:        pass.AfterPlan,
		Placeholders:     pass.Outline,
		Workspace:        given.Workspace,
		WorkingDir:       given.WorkingDir,
		Source:           func(i *eval.Instance) program.Outcome { return pass.Answer(goal{r, i}) },
		Overridden:       given.Overridden,
		Planned:          given.Planned,
		EphemeralOutputs: given.EphemeralOutputs,
		Shrinks:          pass.Shrinks,
		Stored:           pass.Stored,
		ProviderFunction: pass.Host.Function,
		Report:           pass.Host.Diags.Add,
		Unexpanded:       pass.Unexpanded,
		Checked:          pass.Checked,
		Abort:            pass.Abort,
	}
	if pass.Outline {
		opts.Report = func(hcl.Diagnostics) {}
	}
	if variables := r.program.variables.Load(); variables != nil && pass.Phase != program.Validating {
		opts.Variables = *variables
	}
	opts.Functions.Planning = pass.Phase <= program.Planning && !pass.ForProviders
	opts.Functions.StopClock = pass.ForProviders
	opts.Functions.PlanTime = pass.Time
	return opts
}

func (r *run) Walk(targets []addr.Target) {
	if len(targets) > 0 {
		r.evaluator.WalkTargets(targets)
		return
	}
	r.evaluator.Walk()
	if r.pass.Phase <= program.Planning && !r.pass.AfterPlan {
		r.evaluator.CheckImports()
	}
}

func (r *run) Find(a addr.Instance) (program.Goal, program.Absence, program.Trace) {
	i, absence, t := r.evaluator.Find(a)
	if i == nil {
		return nil, absence, t
	}
	return goal{r, i}, absence, t
}

func (r *run) Protects(a addr.Instance) (protected, ok bool) { return r.evaluator.Protects(a) }

func (r *run) Finish() { r.evaluator.WalkValues() }

func (r *run) Provider(a addr.ProviderConfig) (program.Arguments, bool) {
	block := r.program.opts.Config.Provider(a)
	if block == nil {
		return arguments{}, true
	}
	scope, found := r.evaluator.ProviderScope(block, a.Key)
	return arguments{scope: scope, source: block.Body}, found
}

func (r *run) ProviderKeys(p *program.Provider) []addr.Key {
	return r.evaluator.ProviderKeys(r.program.opts.Config.Provider(p.Addr))
}

func (r *run) Outputs() []string {
	return slices.Collect(maps.Keys(r.program.opts.Config.Root.Outputs))
}

func (r *run) Output(name string) (cty.Value, program.Trace) { return r.evaluator.Output(name) }

// Console returns what evaluates expressions in the root module. Values carry marks, and a variable with no value is unknown.
func (p *Program) Console(pass program.Pass) func(hcl.Expression) (cty.Value, hcl.Diagnostics) {
	_ = p.settleVariables(pass.Host.Diags.Secrets)
	opts := (&run{program: p, pass: pass}).options()
	opts.Functions.Console = true
	return func(expr hcl.Expression) (cty.Value, hcl.Diagnostics) {
		// A new evaluator each time, so that a cell that fails says so each time.
		v, _ := eval.New(p.graph, opts).Expr(expr)
		return v, pass.Host.Diags.Take()
	}
}

// Graph returns each resource block with the blocks that it depends on.
func (p *Program) Graph(narrow bool) (map[addr.Block][]addr.Block, hcl.Diagnostics) {
	diags := p.link(narrow)
	if diags.HasErrors() {
		return nil, diags
	}
	graph := map[addr.Block][]addr.Block{}
	for m := range p.opts.Config.Modules() {
		for _, r := range m.Resources {
			graph[r.Block()] = p.graph.Reads(r)
		}
	}
	return graph, diags
}
