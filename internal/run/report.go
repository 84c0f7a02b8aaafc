package run

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
)

// Event is one step of a run. The root package's Event documents the fields, and its EventKind the kinds.
type Event struct {
	Kind  string
	Time  time.Time
	Round int
	Total int

	Address  string
	Deposed  string
	Provider string
	Action   plan.Action
	ID       string
	Elapsed  time.Duration

	Message    string
	Until      time.Time
	Plan       *Plan
	Diagnostic *Diagnostic
}

// The kinds of event that do not come from the engine.
const (
	eventInstalling = "installing"
	eventKeyCreated = "key_created"
	eventPlanned    = "planned"
	eventWaiting    = "waiting"
	eventNotice     = "notice"
	eventWarning    = "warning"
	eventLog        = "log"
)

// Reporter is the way out for all that a run says: events, warnings, the debug log
// and the text of errors. It masks the run's secrets in them.
type Reporter struct {
	opts    *Options
	life    *lifetime
	secrets *diag.Secrets
	log     *debugLog
	// vocabulary gives nil for a configuration in HCL.
	vocabulary func() Vocabulary
	// config is what snippets are quoted from, or nil before it is loaded.
	config *config.Config

	mu     sync.Mutex
	warned map[string]bool
}

func newReporter(opts *Options, life *lifetime) *Reporter {
	return &Reporter{opts: opts, life: life, secrets: new(diag.Secrets), warned: map[string]bool{}}
}

func (r *Reporter) emit(ev Event) {
	if r.log.core {
		r.logf("%s", strings.Join(strings.Fields(fmt.Sprintln(ev.Kind, ev.Action, ev.Address, ev.Provider, ev.Message)), " "))
	}
	r.deliver(ev)
}

func (r *Reporter) deliver(ev Event) {
	if r.opts.Events == nil {
		return
	}
	if ev.Time.IsZero() {
		ev.Time = time.Now()
	}
	r.life.contain(func() { r.opts.Events(ev) })
}

func (r *Reporter) notice(text string) { r.emit(Event{Kind: eventNotice, Message: text}) }

// Warn sends a warning, unless the run has sent the same one.
func (r *Reporter) Warn(summary, detail string) {
	_ = r.check(hcl.Diagnostics{{Severity: hcl.DiagWarning, Summary: summary, Detail: detail}})
}

// check sends the warnings among diags, each once in a run, and returns the errors.
func (r *Reporter) check(diags hcl.Diagnostics) error {
	var failures hcl.Diagnostics
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			failures = append(failures, d)
		} else if r.firstTime(d.Error()) {
			warning := r.diagnostic(d)
			r.emit(Event{Kind: eventWarning, Message: warning.Summary, Diagnostic: &warning})
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failures
}

func (r *Reporter) firstTime(warning string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.warned[warning]
	r.warned[warning] = true
	return !seen
}
