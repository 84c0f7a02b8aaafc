// Package engine plans and applies a program, in rounds, and keeps the log that makes a crash harmless.
// It knows no language: goals come from a program.Program, and calls to providers go through a gateway.
package engine

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/state"
)

// Options configure an Engine.
type Options struct {
	Program program.Program

	// Providers is asked once for each provider that is needed.
	Providers func(addr.Provider) (provider.Factory, error)
	Rules     *rules.Set
	Actions   map[string]rules.Action

	// Dir is where provisioners run.
	Dir string
	// Env is the environment of provisioners, and what rules see of the providers'.
	Env []string

	// Parallelism bounds the provider calls in flight. The default is 10, and more for reads where rules allow that.
	Parallelism int
	// ScarceProcesses says that providers wait for a place in a pool.
	ScarceProcesses bool
	// Narrow is plan.Request.Narrow for the commands that make no plan.
	Narrow bool
	// TryProtectedDeletes plans the deletes that a rule says would be refused. A test must delete all that it can, and its objects may be made up.
	TryProtectedDeletes bool
	// Events is called by one goroutine at a time. It may be nil.
	Events func(Event)
	// Abandon, when closed, asks providers to cut short the calls in flight.
	// Cancelling a context only keeps new calls from starting.
	Abandon <-chan struct{}
	// StopProviders is Abandon that lets provisioners finish.
	StopProviders <-chan struct{}
	// Secrets collects what must not be shown. It may be nil.
	Secrets *diag.Secrets
	Clock   gateway.Clock // nil is the real one
}

type realClock struct{}

func (realClock) Now() time.Time                         { return time.Now() }
func (realClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Log keeps records. Append stores all or none, and returns once they are durable. An apply makes one call at a time.
type Log interface {
	Append(ctx context.Context, records ...[]byte) error
}

// Engine serves one command: a plan, a plan and its apply, the apply of a saved
// plan, or one of the smaller ones. Providers stay up until Close. Its methods
// must not be called concurrently.
//
// Diagnostics that it returns hold no secret, are grouped by cause, and may
// have a *diag.Info in Extra.
type Engine struct {
	opts    Options
	gateway *gateway.Gateway
	diags   *diag.Collector
	cache   cache
	history history
	// prepared is set once the program is ready to be planned.
	prepared bool
	eventMu  sync.Mutex
}

// cache holds what need not be asked twice in one command.
type cache struct {
	metas         concurrent.Lazy[metaKey, cty.Value]
	prerequisites concurrent.Lazy[prerequisiteKey, *prerequisite]
	validated     concurrent.Map[addr.Instance, cty.Value]
	results       concurrent.Map[addr.Instance, dataResult]
	// unanswered holds the types for which a look before a create hung, or crashed the provider.
	unanswered concurrent.Map[string, bool]
	// ephemerals are opened once for a configuration, so that a password drawn at random is the same in every round.
	ephemerals concurrent.Lazy[addr.Instance, *leaseCell]
}

// New returns an engine that has started nothing yet.
func New(opts Options) *Engine {
	wideReads := opts.Parallelism <= 0
	if wideReads {
		opts.Parallelism = 10
	}
	if opts.Rules == nil {
		opts.Rules, _ = rules.Load(nil)
	}
	if opts.Clock == nil {
		opts.Clock = realClock{}
	}
	if opts.Secrets == nil {
		opts.Secrets = new(diag.Secrets)
	}
	e := &Engine{opts: opts, diags: &diag.Collector{Secrets: opts.Secrets}}
	e.gateway = gateway.New(gateway.Options{
		Providers:       opts.Providers,
		Rules:           opts.Rules,
		Actions:         opts.Actions,
		Dir:             opts.Dir,
		Env:             opts.Env,
		Parallelism:     opts.Parallelism,
		ScarceProcesses: opts.ScarceProcesses,
		WideReads:       wideReads,
		Abandon:         opts.Abandon,
		Stop:            opts.StopProviders,
		Clock:           opts.Clock,
		Diags:           e.diags,
		Notify:          e.relay,
	})
	return e
}

// Close releases ephemeral resources and ends every provider process.
func (e *Engine) Close() { e.gateway.Close() }

// begin prepares the program for a plan. It reports false after an error.
func (e *Engine) begin(ctx context.Context, req plan.Request, withheld []string) bool {
	e.prepared = e.prepare(ctx, program.Setup{Narrow: req.InNarrowOrder(), Withheld: withheld})
	return e.prepared
}

func (e *Engine) prepare(ctx context.Context, setup program.Setup) bool {
	e.opts.Program.Prepare(e.newPass(ctx, program.Validating).host(), setup)
	return !e.diags.HasErrors()
}

// finish returns the diagnostics of a command, with one more if it was cut short.
func (e *Engine) finish(ctx context.Context) hcl.Diagnostics {
	if ctx.Err() != nil {
		e.diags.Add(diag.Because(diag.Interrupted, diag.Errorf(nil, "Interrupted", "No new call was started, and the results of those in flight were recorded.")))
	}
	return e.diags.Take()
}

// Inspect prepares the program, and returns a pass that answers each goal from s. That
// configures no provider: what the state lacks is unknown. It is of no use if there are errors.
func (e *Engine) Inspect(ctx context.Context, s *state.State) (program.Pass, hcl.Diagnostics) {
	e.prepare(ctx, program.Setup{Narrow: e.opts.Narrow, NoInputs: true})
	p := e.newPass(ctx, program.Observing)
	p.time = p.clock.Now().UTC()
	return p.describe(func(g program.Goal) program.Outcome {
		ref := state.Ref{Instance: g.Addr()}
		return p.asStored(ref, s.Objects[ref])
	}), e.finish(ctx)
}
