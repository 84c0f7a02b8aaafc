// Package budget bounds the work and the memory that HCL expressions take, and stops them when
// their run ends. HCL has no hook for that, so a Meter evaluates a copy of the syntax whose loops,
// calls and constructors report to it. It counts what happens, and predicts nothing.
// In that copy, a part that has the same value each time it is repeated is computed once,
// and an output that another state withholds cannot be used.
package budget

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/linear"
)

// The limits of one expression, or of all the arguments of one block.
const (
	maxSteps = 50_000_000
	maxSize  = 256 << 20
	// MaxElements bounds the collections that one call takes, since it cannot be stopped half way.
	MaxElements = 500_000
	// maxResult bounds the one that it gives, which ends a list that flatten doubles.
	maxResult = 1_000_000
)

const (
	// maxKept bounds the values of a Budget's expressions together. Only those of largeValue
	// or more count, so that no number of ordinary instances comes near it.
	maxKept    = 1 << 30
	largeValue = 1 << 20
	// crowded is the steps of unfinished expressions past which they go on one at a time.
	// Otherwise a thousand instances would each build up to the limit before the first is refused.
	crowded = maxSteps / 8
	// reportEvery is how many steps a Meter takes between two looks at its Budget.
	reportEvery = 1000
)

// Summary is that of the errors for a limit. Their details quote no value.
const Summary = "Expression is past a limit"

// Budget is what the expressions of one evaluator share. It is safe for concurrent use.
type Budget struct {
	// Context, when it ends, stops the expressions. It may be nil.
	Context context.Context
	// Grace is how long each expression may still take once the Context has ended or another was refused.
	Grace time.Duration
	// Functions, which may be nil, returns nil unless the named function evaluates expressions of
	// its own. Then it returns the functions to call in its place, which use the caller's Meter.
	Functions func(m *Meter, name string) map[string]function.Function
	// IsPure, which may be nil, reports whether the named function gives one result for the same arguments.
	IsPure func(name string) bool
	// Shortcut, which may be nil, answers a call whose first argument is a long collection, if it can.
	Shortcut func(name string, first *linear.Collection, rest []cty.Value) (cty.Value, bool)

	kept, unfinished atomic.Int64
	turn             sync.Mutex
	refusal          atomic.Pointer[hcl.Diagnostic]
	hasPlaceholders  atomic.Bool
}

// variable carries a Budget in an hcl.EvalContext. No expression can spell it.
const variable = "\x00budget"

var capsule = cty.Capsule("budget", reflect.TypeFor[Budget]())

// Root returns an empty context whose descendants draw on b.
func (b *Budget) Root() *hcl.EvalContext {
	return &hcl.EvalContext{Variables: map[string]cty.Value{variable: cty.CapsuleVal(capsule, b)}}
}

// Refuse makes expressions fail with why, unless there is an earlier reason.
func (b *Budget) Refuse(why *hcl.Diagnostic) { b.refusal.CompareAndSwap(nil, new(*why)) }

// stopped returns the reason for which expressions must stop, or nil.
func (b *Budget) stopped() *hcl.Diagnostic {
	if why := b.refusal.Load(); why != nil {
		return why
	}
	if b.Context != nil && b.Context.Err() != nil {
		return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Evaluation stopped", Detail: "The run was interrupted before an expression had its value."}
	}
	return nil
}

// Meter counts for one expression or one block, on one goroutine. Once it has failed, all that it
// evaluates is unknown, and only Run says why. So neither try nor can hides a limit.
type Meter struct {
	budget *Budget
	scope  *hcl.EvalContext
	// dynamic is shared by the iterations of dynamic blocks.
	dynamic Shared
	// at is the outermost expression being evaluated, and depth counts the templates within it.
	at      hcl.Range
	depth   int
	failure *hcl.Diagnostic

	steps, reported int
	// held is the size of the values being built, in which a shared part counts each time it
	// appears: that is what any reader has to walk. built is roughly the memory that is new.
	held, built int
	hasTurn     bool
	deadline    time.Time
}

// Value is expr.Value within the limits.
func Value(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if isSimple(expr) && !budgetOf(ctx).hasPlaceholders.Load() {
		return expr.Value(ctx)
	}
	var v cty.Value
	var diags hcl.Diagnostics
	if failure := Run(ctx, func(m *Meter) { v, diags = m.Value(expr, ctx) }); failure != nil {
		return cty.DynamicVal, failure
	}
	return v, diags
}

// Run calls evaluate with a new Meter, which draws on the Budget of ctx if there is one.
// It returns the error for which the Meter failed, or nil.
func Run(ctx *hcl.EvalContext, evaluate func(*Meter)) hcl.Diagnostics {
	m := &Meter{budget: budgetOf(ctx), scope: ctx}
	defer m.release()
	evaluate(m)
	if kept := min(m.held, m.built); kept >= largeValue && m.budget.kept.Add(int64(kept)) > maxKept {
		m.refuse("With this one, the large values of the configuration pass the limit of %d GiB.", maxKept>>30)
	}
	if m.failure == nil {
		return nil
	}
	return hcl.Diagnostics{new(*m.failure)} // a copy, since callers add to it
}

func budgetOf(ctx *hcl.EvalContext) *Budget {
	for ctx != nil && ctx.Parent() != nil {
		ctx = ctx.Parent()
	}
	if ctx == nil || ctx.Variables[variable] == cty.NilVal {
		return new(Budget)
	}
	return ctx.Variables[variable].EncapsulatedValue().(*Budget)
}

// release gives back what m has of its Budget. A diagnostic may evaluate a part of the copy again later.
func (m *Meter) release() {
	if m.reported > 0 {
		m.budget.unfinished.Add(-int64(m.reported))
	}
	if m.hasTurn {
		m.budget.turn.Unlock()
	}
	m.budget = new(Budget)
	m.reported = 0
	m.hasTurn = false
}

func (m *Meter) refuse(format string, args ...any) {
	if m.failure == nil {
		m.failure = &hcl.Diagnostic{Severity: hcl.DiagError, Summary: Summary, Detail: fmt.Sprintf(format, args...), Subject: new(m.at)}
		m.budget.Refuse(m.failure)
	}
}

// spend counts some work, and reports whether the evaluation may go on.
func (m *Meter) spend(steps int) bool {
	m.steps += steps
	if m.steps > maxSteps {
		m.refuse("This takes more than the limit of %d million steps. Look for loops inside each other, and use a map to find an element.", maxSteps/1_000_000)
	}
	if m.failure == nil && m.steps-m.reported >= reportEvery {
		m.report()
	}
	return m.failure == nil
}

func (m *Meter) report() {
	b := m.budget
	unfinished := b.unfinished.Add(int64(m.steps - m.reported))
	m.reported = m.steps
	if unfinished > crowded && !m.hasTurn {
		b.turn.Lock()
		m.hasTurn = true
	}
	why := b.stopped()
	if why != nil && m.deadline.IsZero() {
		m.deadline = time.Now().Add(b.Grace)
	}
	if why != nil && !time.Now().Before(m.deadline) {
		m.failure = why
	}
}
