// Package testrun runs test files. Each run block gets an engine of its own, whose program and providers
// are wrapped here: the engine knows nothing of mocks. No state but a test's own is ever opened.
package testrun

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/engine"
	"github.com/corbel-iac/corbel/internal/hclprogram"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/state"
	"github.com/corbel-iac/corbel/internal/testfile"
)

// Options are what a command lends its tests.
type Options struct {
	// Engine and Program are completed for each run block.
	Engine  engine.Options
	Program hclprogram.Options
	// Config returns the module of a run block, already loaded.
	Config func(*testfile.Run) *config.Config
	// Input returns what the command gives a variable of a file.
	Input func(f *testfile.File, name string) (cty.Value, bool)
	// NewRecord returns an empty record. It may return nil and no error, if none can be kept.
	NewRecord func() (Record, error)
	// Report hears how a file, or a run block of it, is getting on. It is called by one goroutine at a time.
	Report func(Event)
}

// Status is the outcome of a run block or a file. Where two meet, the greater wins.
type Status uint8

// The outcomes. After Errored, a file's other run blocks are skipped.
const (
	Pending Status = iota
	Skipped
	Passed
	Failed
	Errored
)

func (s Status) String() string { return [...]string{"pending", "skip", "pass", "fail", "error"}[s] }

// Stage is how far a file or a run block has got.
type Stage string

// The stages.
const (
	Starting    Stage = "starting"
	TearingDown Stage = "teardown"
	Complete    Stage = "complete"
)

// Event is one step of a file or, if Run is set, of a run block.
type Event struct {
	Stage Stage
	File  *testfile.File
	Run   *testfile.Run
	// The rest is set at the stage Complete.
	Result
}

// Result is how a file or a run block ended.
type Result struct {
	Status      Status
	Started     time.Time
	Elapsed     time.Duration
	Diagnostics hcl.Diagnostics
	// Plan is set for a run block that only plans, and State for one that applies. Either may be missing after an error.
	Plan  *plan.Plan
	State *state.State
}

// Runner runs files one after another.
type Runner struct {
	opts      Options
	processes *processes
	reporting sync.Mutex
}

// New returns a runner that has started nothing yet. The caller must close it.
func New(opts Options) *Runner {
	return &Runner{opts: opts, processes: &processes{factory: opts.Engine.Providers, sets: map[addr.Provider]*processSet{}}}
}

// Close ends the providers.
func (r *Runner) Close() { r.processes.retire(func(*process) bool { return true }) }

func (r *Runner) report(ev Event) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.opts.Report(ev)
}

// withEngine calls f with an engine for a program.
func (r *Runner) withEngine(ctx context.Context, p *mockedProgram, f func(*engine.Engine)) {
	borrowed := &borrower{processes: r.processes}
	opts := r.opts.Engine
	opts.Program = p
	opts.TryProtectedDeletes = true
	if p.destroying != nil { // the interrupt that ended the tests must not end their teardown
		opts.Abandon = ctx.Done()
		opts.StopProviders = nil
	}
	opts.Providers = func(a addr.Provider) (provider.Factory, error) {
		real, err := borrowed.factory(unmocked(a))
		if err != nil || !isMocked(a) {
			return real, err
		}
		return mockFactory{real, p}, nil
	}
	e := engine.New(opts)
	defer e.Close()
	defer borrowed.finished.Store(true)
	f(e)
}

// tidy masks the secrets in diags, and drops what they repeat.
func (r *Runner) tidy(diags hcl.Diagnostics) hcl.Diagnostics {
	c := diag.Collector{Secrets: r.opts.Engine.Secrets}
	c.Add(diags)
	return c.Take()
}

// untilAbandoned returns the context of a teardown, which goes on after the interrupt that ended the tests.
func (r *Runner) untilAbandoned(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	select {
	case <-r.opts.Engine.Abandon: // that was meant for the run block
	default:
		go func() {
			select {
			case <-r.opts.Engine.Abandon:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, cancel
}
