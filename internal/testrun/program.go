package testrun

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/hclprogram"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// mockedProgram is a run block's module with the test's providers. It sends
// made-up objects to mock providers, and notes what the assertions will need.
type mockedProgram struct {
	*hclprogram.Program
	mocks *mocks
	// contexts holds what each of the test's real provider blocks refers to.
	contexts map[addr.ProviderConfig]providerContext
	// destroying is the state that is being torn down, or nil, and imports are those of that state.
	destroying *state.State
	imports    imports

	// answers holds the latest value of each instance, and planned its value in the latest plan.
	answers, planned concurrent.Map[addr.Instance, cty.Value]
	mu               sync.Mutex
	// failing holds, by address, the objects whose conditions have failed, and undecided the check blocks whose outcome is unknown.
	failing, undecided map[string]program.Check
}

type providerContext struct {
	context *hcl.EvalContext
	// forEach is cty.NilVal if the block has none.
	forEach cty.Value
}

var mockBlock = &program.Provider{Keyed: true, Empty: true}

func (p *mockedProgram) Provider(a addr.ProviderConfig) *program.Provider {
	if isMocked(a.Provider) {
		return mockBlock
	}
	block := p.Program.Provider(a)
	a.Key = addr.NoKey
	if given := p.mocks.providers[a]; given != nil && given.Body != nil {
		block = new(*block)
		block.Source = diag.Source{Range: &given.Range, Locate: func(path cty.Path) (hcl.Range, bool) { return schema.Locate(given.Body, path) }}
	}
	return block
}

// Block lifts prevent_destroy for a teardown: a test must leave nothing behind.
func (p *mockedProgram) Block(a addr.Block) *program.Block {
	block := p.Program.Block(a)
	if block != nil && p.destroying != nil {
		block = new(*block)
		block.Protected = false
		block.ProtectionVaries = false
	}
	return block
}

// Removal keeps a teardown from deleting what the test only imported.
func (p *mockedProgram) Removal(i addr.Instance) *program.Removal {
	if p.imports[i.String()] {
		return &program.Removal{Forget: true}
	}
	return p.Program.Removal(i)
}

func (p *mockedProgram) isMadeUp(i addr.Instance) bool {
	if p.destroying != nil && i.Resource.Mode == addr.Managed && p.destroying.Current(i) != nil {
		return isMocked(p.destroying.Current(i).Provider.Provider)
	}
	return p.mocks.find(i) != nil
}

func (p *mockedProgram) Run(pass program.Pass) program.Run {
	noted := pass.Phase != program.Validating && !pass.Outline && !pass.ForProviders
	answer := pass.Answer
	pass.Answer = func(g program.Goal) program.Outcome {
		o := answer(mockedGoal{g, p})
		if noted && o.Value != cty.NilVal {
			p.answers.Set(g.Addr(), o.Value)
			if pass.Phase == program.Planning {
				p.planned.Set(g.Addr(), o.Value)
			}
		}
		return o
	}
	if checked := pass.Checked; noted {
		pass.Checked = func(c program.Check) {
			p.noteCheck(c)
			if checked != nil {
				checked(c)
			}
		}
	}
	return mockedRun{p.Program.Run(pass), p}
}

// noteCheck keeps a failure, but for that of a check block which passes later.
func (p *mockedProgram) noteCheck(c program.Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case c.Status == program.Fails:
		p.failing[c.Address] = c
	case c.Kind != "check":
	case c.Status == program.Passes:
		delete(p.failing, c.Address)
	default:
		p.undecided[c.Address] = c
	}
}

type mockedGoal struct {
	program.Goal
	program *mockedProgram
}

func (g mockedGoal) Block() *program.Block { return g.program.Block(g.Addr().Block()) }

func (g mockedGoal) Provider() (addr.ProviderConfig, bool, program.Trace) {
	if g.program.isMadeUp(g.Addr()) {
		return mockConfig(g.Block().Provider.Provider, g.Addr()), true, program.Trace{}
	}
	return g.Goal.Provider()
}

type mockedRun struct {
	program.Run
	program *mockedProgram
}

func (r mockedRun) Find(a addr.Instance) (program.Goal, program.Absence, program.Trace) {
	g, absence, t := r.Run.Find(a)
	if g != nil {
		g = mockedGoal{g, r.program}
	}
	return g, absence, t
}

// Outputs leaves out the ephemeral ones, which only assertions and later run blocks may see.
func (r mockedRun) Outputs() []string {
	return slices.DeleteFunc(r.Run.Outputs(), func(name string) bool { return r.program.mocks.config.Root.Outputs[name].Ephemeral })
}

// Provider has nothing for a configuration that is mocked, so the real provider cannot be configured in its place.
func (r mockedRun) Provider(a addr.ProviderConfig) (program.Arguments, bool) {
	if isMocked(a.Provider) {
		return arguments{value: cty.ObjectVal(map[string]cty.Value{"instance": a.Key.Value()})}, true
	}
	block := a
	block.Key = addr.NoKey
	given := r.program.mocks.providers[block]
	if given == nil {
		return r.Run.Provider(a)
	}
	scope := r.program.contexts[block]
	ctx := scope.context
	if key, keyed := a.Key.AsString(); keyed && scope.forEach != cty.NilVal {
		value, found := elementOf(scope.forEach, key)
		if !found {
			return nil, false
		}
		ctx = ctx.NewChild()
		ctx.Variables = map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": a.Key.Value(), "value": value})}
	}
	return arguments{body: given.Body, context: ctx}, given.Mock == nil
}

func elementOf(forEach cty.Value, key string) (cty.Value, bool) {
	if forEach.IsMarked() || !forEach.IsWhollyKnown() || forEach.IsNull() || !forEach.CanIterateElements() {
		return cty.NilVal, false
	}
	for k, v := range forEach.Elements() {
		if k.RawEquals(cty.StringVal(key)) {
			return v, true
		}
	}
	return cty.NilVal, false
}

// arguments are a test's provider block, or else a value. They depend on nothing in the module.
type arguments struct {
	body    hcl.Body
	context *hcl.EvalContext
	value   cty.Value
}

func (arguments) Trace() program.Trace             { return program.Trace{} }
func (arguments) Traces() map[string]program.Trace { return nil }
func (arguments) Waits() bool                      { return false }

func (a arguments) Decode(s *schema.Block) (cty.Value, hcl.Diagnostics) {
	if a.body == nil {
		return a.value, nil
	}
	return s.Decode(a.body, a.context)
}

func (a arguments) DecodeGiven(s *schema.Block) (cty.Value, hcl.Diagnostics) { return a.Decode(s) }

// newProgram returns the program of a run block. Errors go to s.
func (r *Runner) newProgram(s *scope, variables map[string]cty.Value) *mockedProgram {
	m := newMocks(s.config, s.file, s.run)
	m.evaluate(s)
	opts := r.opts.Program
	opts.Config = s.config
	opts.Variables = variables
	opts.Overridden = m.outputs
	opts.EphemeralOutputs = true
	p := &mockedProgram{
		mocks: m, contexts: map[addr.ProviderConfig]providerContext{},
		failing: map[string]program.Check{}, undecided: map[string]program.Check{},
	}
	opts.Planned = p.planned.Get
	p.Program = hclprogram.New(opts)
	for a, given := range m.providers {
		if given.Mock != nil {
			continue
		}
		scope := providerContext{context: s.context(referencesOf(config.Expressions(given.Body)), s.providerVariable)}
		if given.ForEach != nil {
			scope.forEach = s.value(given.ForEach)
		}
		p.contexts[a] = scope
	}
	return p
}
