package pulumi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/pulumi/monitor"
	"github.com/corbel-iac/corbel/internal/pulumi/project"
)

// handler answers one process of the program.
type handler struct {
	run      *run
	program  *Program
	pass     program.Pass
	project  *project.Project
	declared *declarations
	// until lists the providers after which the process is ended, if any. stop ends it.
	until []addr.ProviderConfig
	stop  context.CancelFunc
	// secretSettings is nil if the stack has none.
	secretSettings *diag.Secrets
	held           heldLines
}

// invokes numbers the calls of functions, which have no names.
var invokes atomic.Int64

// launch runs the program to its end, or until it has declared some providers.
func (r *run) launch(until []addr.ProviderConfig) {
	ctx, stop := context.WithCancel(r.pass.Host.Context)
	defer stop()
	h := &handler{run: r, program: r.program, pass: r.pass, project: r.program.opened(), declared: r.declared(), until: until, stop: stop}
	h.secretSettings = secretsOf(h.project.Secrets())
	err := h.project.Run(ctx, project.RunOptions{Dry: !r.pass.Real, CacheDir: r.program.opts.CacheDir, Output: h.say}, h)
	h.showLines()
	switch {
	case err == nil:
		h.declared.complete.Store(true)
	case ctx.Err() == nil && !r.pass.Host.Diags.HasErrors():
		r.pass.Host.Diags.Add(diag.Errorf(nil, "The program failed", "%s\n\nNothing was deleted for being undeclared.", problem.Sentence(err.Error())))
	}
}

// say passes on a line of the runs that a user would see under Pulumi.
func (h *handler) say(line string) {
	if len(h.until) > 0 {
		return
	}
	if hasRoom := h.held.add(line); h.pass.Real || !hasRoom {
		h.showLines()
	}
}

func (h *handler) showLines() {
	for _, line := range h.held.take() {
		h.program.opts.Say(h.pass.Host.Diags.Secrets.Redact(line))
	}
}

// Register implements monitor.Handler.
func (h *handler) Register(reg monitor.Registration) (monitor.Reply, bool) {
	h.noteSecrets(reg.Inputs)
	r := h.newResource(reg)
	var err error
	switch {
	case strings.HasPrefix(reg.Type, providerTypes):
		err = h.declareProvider(r)
	case reg.Custom:
		r.Inputs = h.markSettings(r.Inputs)
		err = h.declareGoal(r, false)
	}
	h.add(r, err)
	switch {
	case r.refused || r.block != nil:
		return h.reply(r)
	case r.declaration == nil:
		return monitor.Reply{}, true
	}
	if len(h.until) > 0 && !slices.ContainsFunc(h.until, func(a addr.ProviderConfig) bool { return !h.declared.providers.Has(a) }) {
		h.stop()
	}
	return monitor.Reply{ID: cty.StringVal(r.provider.Alias), Outputs: reg.Inputs}, true
}

// Read implements monitor.Handler.
func (h *handler) Read(reg monitor.Registration) (monitor.Reply, bool) {
	h.noteSecrets(reg.Inputs)
	r := h.newResource(reg)
	if reg.Type == "pulumi:pulumi:StackReference" {
		return h.readStack(r)
	}
	h.add(r, h.declareGoal(r, true))
	return h.reply(r)
}

// Invoke implements monitor.Handler.
func (h *handler) Invoke(call monitor.Invocation) (cty.Value, bool) {
	h.noteSecrets(call.Args)
	r := &resource{Registration: monitor.Registration{Type: call.Token, Provider: call.Provider, Version: call.Version, Inputs: call.Args, At: call.At}}
	h.refuse(r, h.declareInvoke(r, invokes.Add(1)))
	reply, ok := h.reply(r)
	// The SDKs cannot take a result that is unknown in part.
	if ok && !reply.Outputs.IsWhollyKnown() {
		return cty.DynamicVal, true
	}
	return reply.Outputs, ok
}

func (h *handler) add(r *resource, err error) {
	h.refuse(r, err)
	h.declared.byURN.Set(r.URN, r)
}

// refuse reports what is wrong with a resource, if anything.
func (h *handler) refuse(r *resource, err error) {
	r.refused = err != nil
	if err == nil || errors.Is(err, errReported) {
		return
	}
	name := r.Type
	if r.Name != "" {
		name += " " + addr.Quote(r.Name)
	}
	h.pass.Host.Diags.Add(diag.Errorf(rangeOf(r.At), "Corbel cannot run "+name, "%s", problem.Sentence(err.Error())))
}

// reply has the engine answer a goal. A dry run goes on after an error, so that the plan names them all.
func (h *handler) reply(r *resource) (monitor.Reply, bool) {
	o := h.outcome(r)
	if h.pass.Real && o.Read.Failed {
		h.stop()
		return monitor.Reply{}, false
	}
	if !o.Value.IsKnown() || o.Value.IsNull() {
		return monitor.Reply{ID: cty.UnknownVal(cty.String), Outputs: cty.DynamicVal}, true
	}
	r.answer.Store(&o.Value)
	id, outputs := r.kind.ToProgram(funcs.MarkSensitive(o.Value, r.secrets), r.schema)
	h.noteSecrets(outputs)
	return monitor.Reply{ID: id, Outputs: outputs}, true
}

// outcome asks the engine. A run that renews credentials must not wait for
// the calls that wait for it, so it takes what the run under way has been told.
func (h *handler) outcome(r *resource) program.Outcome {
	if !h.pass.Fresh || r.refused || r.block.Transient {
		return goal{h.run, r}.Outcome()
	}
	return h.run.outcomes.Get(r, func() program.Outcome {
		if same, ok := h.program.current().byURN.Get(r.URN); ok && same.answer.Load() != nil {
			return program.Outcome{Value: *same.answer.Load()}
		}
		return program.Outcome{Value: cty.DynamicVal}
	})
}

// readStack answers a StackReference.
func (h *handler) readStack(r *resource) (monitor.Reply, bool) {
	id, _ := r.ID.Unmark()
	if !id.IsKnown() {
		return monitor.Reply{ID: id, Outputs: cty.DynamicVal}, true
	}
	outputs, err := h.program.opts.StackOutputs(h.pass.Host.Context, id.AsString())
	h.add(r, err)
	if err != nil {
		h.stop()
		return monitor.Reply{}, false
	}
	var secrets []cty.Value
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if funcs.IsSensitive(outputs[name]) {
			secrets = append(secrets, cty.StringVal(name))
			h.noteSecrets(outputs[name])
		}
	}
	return monitor.Reply{ID: id, Outputs: cty.ObjectVal(map[string]cty.Value{
		"name": id, "outputs": cty.ObjectVal(outputs), "secretOutputNames": cty.TupleVal(secrets),
	})}, true
}

// Outputs implements monitor.Handler.
func (h *handler) Outputs(urn string, outputs cty.Value) {
	h.noteSecrets(outputs)
	if r, ok := h.declared.byURN.Get(urn); !ok || r.Type != monitor.StackType || !outputs.IsKnown() || outputs.IsNull() {
		return
	}
	outputs, marks := h.markSettings(outputs).Unmark()
	values := outputs.AsValueMap()
	for name, v := range values {
		values[name] = v.WithMarks(marks)
	}
	h.declared.outputs.Store(&values)
}

// Log implements monitor.Handler. An error that the program logs fails it, as under Pulumi.
func (h *handler) Log(severity monitor.Severity, _, message string) {
	switch severity {
	case monitor.Error:
		h.pass.Host.Diags.Add(diag.Errorf(nil, "The program failed", "%s", strings.TrimSpace(message)))
	case monitor.Warning:
		h.pass.Host.Diags.Add(diag.Warningf(nil, "The program warns", "%s", strings.TrimSpace(message)))
	default:
		h.say(strings.TrimSpace(message))
	}
}

// Refuse implements monitor.Handler.
func (h *handler) Refuse(what string, at monitor.Position) {
	h.pass.Host.Diags.Add(diag.Errorf(rangeOf(at), "Unsupported Pulumi feature", "Corbel does not support %s. See docs/pulumi.md for its limits.", what))
	h.stop()
}
