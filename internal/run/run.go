// Package run is one command's life. A [Run] loads the configuration, gathers the variables and the
// keys, opens the state, installs and starts the providers, and hands them to the engine. When it
// ends, it closes all that it opened.
package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/panics"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/provider"
)

// Run is one command, with all that it has opened.
type Run struct {
	// Report sends the run's events and words its errors.
	Report *Reporter
	// States finds and opens the state.
	States *States

	opts      *Options
	life      *lifetime
	inputs    *inputs
	loader    *loader
	keys      *keyring
	providers *providerSet
	// pulumi is nil unless the folder holds a Pulumi program.
	pulumi *pulumiProject
	// cdk is nil unless the run is of a CDK app or a CloudFormation template.
	cdk *cdkProject
}

// Begin starts a run, which the caller must End. The operation names it in
// the lock and the history, as the command line spells it.
func Begin(ctx context.Context, opts *Options, operation string) *Run {
	isCDK := opts.holdsCDK()
	if isCDK { // the run adds the files that it compiles
		opts = new(*opts)
		opts.Files = map[string]File{}
	}
	r := &Run{opts: opts, life: newLifetime(ctx)}
	r.Report = newReporter(opts, r.life)
	r.keys = newKeyring(opts, r.life, r.Report)
	r.inputs = &inputs{opts: opts, life: r.life, report: r.Report}
	r.loader = newLoader(opts, r.life, r.Report, r.inputs)
	r.States = &States{opts: opts, life: r.life, report: r.Report, keys: r.keys, loader: r.loader, operation: operation}
	r.providers = &providerSet{
		opts: opts, life: r.life, report: r.Report, loader: r.loader, remoteOutputs: r.States.remoteOutputs,
		factories: map[addr.Provider]provider.Factory{},
	}
	r.States.readFile = r.ReadStateFile
	if isCDK {
		r.cdk = &cdkProject{run: r, operation: operation, outline: !slices.Contains(readsApp, operation)}
		r.loader.generate = r.cdk.generate
	} else if opts.holdsPulumi() {
		r.pulumi = newPulumiProject(r)
		r.States.takeIn = r.pulumi.takeIn
	}
	r.Report.vocabulary = func() Vocabulary { return r.vocabulary(nil) }
	r.Report.openLog(operation)
	return r
}

// Do calls f. A panic, in f or in a callback, stops the run as an interrupt does, and is added to the error.
func (r *Run) Do(f func() error) (err error) {
	r.life.contain(func() {
		err = f()
		if unshared := r.States.shareOutputs(); unshared != nil {
			err = problem.Join(err, unshared)
		}
	})
	caught := r.life.panicked.Load()
	if caught == nil {
		return err
	}
	return problem.Join(problem.New(nil, "The run failed unexpectedly", "%s", caught), err)
}

// End stops the run's providers, and releases its lock and its files.
func (r *Run) End() { r.life.end() }

// MoreCauses returns what the run's error should match besides: its diagnostics tell of these, but do not wrap them.
func (r *Run) MoreCauses(err error) (causes []error) {
	if ended := r.life.err(); ended != nil && (errors.Is(err, ended) || errors.Is(err, ErrInterrupted)) {
		causes = append(causes, ErrInterrupted, ended)
	}
	if errors.Is(err, ErrDeadCredentials) {
		causes = append(causes, r.inputs.renewalErrors()...)
	}
	return causes
}

// lifetime holds a run's context, and what must be done when the run ends.
type lifetime struct {
	// given is the caller's context. ctx ends with it, or after a panic.
	given, ctx context.Context
	cancel     context.CancelFunc
	// panicked is the first panic of the run.
	panicked atomic.Pointer[panics.Error]

	mu       sync.Mutex
	cleanups []func()
}

func newLifetime(given context.Context) *lifetime {
	ctx, cancel := context.WithCancel(given)
	return &lifetime{given: given, ctx: ctx, cancel: cancel}
}

// atEnd has f called when the run ends, before those given earlier.
func (l *lifetime) atEnd(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, f)
}

func (l *lifetime) end() {
	l.mu.Lock()
	cleanups := l.cleanups
	l.cleanups = nil
	l.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		l.contain(f)
	}
	l.cancel()
}

// contain calls f. A panic in it stops the run as an interrupt does, and becomes the run's error.
func (l *lifetime) contain(f func()) {
	if caught := panics.Catch(f); caught != nil {
		l.panicked.CompareAndSwap(nil, caught)
		l.cancel()
	}
}

// err is the context's error. It reads the clock too, since a dialler can notice a deadline before the context does.
func (l *lifetime) err() error {
	if deadline, ok := l.ctx.Deadline(); ok && l.ctx.Err() == nil && time.Now().After(deadline) {
		return context.DeadlineExceeded
	}
	return cmp.Or(l.given.Err(), l.ctx.Err())
}

// interruptedBy reports whether err comes from the end of the run's context.
func (l *lifetime) interruptedBy(err error) bool { return l.err() != nil && errors.Is(err, l.err()) }
