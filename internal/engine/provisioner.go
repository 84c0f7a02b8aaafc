package engine

import (
	"context"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/provision"
)

// decodeProvisioner evaluates a provisioner's block and its connection. The values keep their marks.
func decodeProvisioner(p *config.Provisioner, ctx *hcl.EvalContext) (provision.Request, *failure) {
	req := provision.Request{Kind: p.Kind, Connection: noValue}
	spec, ok := provision.Spec(p.Kind)
	if !ok {
		return req, fail(errorf(&p.Range, "Unsupported provisioner", "Corbel has the local-exec, remote-exec and file provisioners, and not %q.", p.Kind))
	}
	var diags hcl.Diagnostics
	req.Config, diags = hcldec.Decode(p.Body, spec, ctx)
	connection := map[string]cty.Value{}
	for _, body := range p.Connections {
		v, more := hcldec.Decode(body, provision.ConnectionSpec(), ctx)
		diags = append(diags, more...)
		if more.HasErrors() {
			continue
		}
		given := v.AsValueMap()
		maps.DeleteFunc(given, func(name string, v cty.Value) bool { return v.IsNull() && connection[name] != cty.NilVal })
		maps.Copy(connection, given)
		req.Connection = cty.ObjectVal(connection)
	}
	if diags.HasErrors() {
		return req, fail(diags)
	}
	return req, nil
}

// prepareProvisioner is decodeProvisioner for one that is sure to have an instance, whose values must make sense.
func prepareProvisioner(p *config.Provisioner, ctx *hcl.EvalContext) (provision.Request, *failure) {
	req, f := decodeProvisioner(p, ctx)
	if f != nil {
		return req, f
	}
	if err := provision.Validate(p.Kind, req.Config, req.Connection); err != nil {
		return req, fail(errorf(&p.Range, "Invalid "+p.Kind+" provisioner", "%s", err))
	}
	return req, nil
}

// provision runs, in order, those of the provisioners that are for a destroy, or those that are not.
func (t *task) provision(provisioners []*config.Provisioner, onDestroy bool, ctx *hcl.EvalContext) *failure {
	for _, p := range provisioners {
		if p.OnDestroy != onDestroy {
			continue
		}
		req, f := prepareProvisioner(p, ctx)
		if f != nil {
			return f
		}
		// A new object's provisioners are part of its create, which an interrupt lets finish.
		waiting := t.ctx
		if !t.started.IsZero() {
			waiting = context.WithoutCancel(waiting)
		}
		if !take(waiting, t.slots) {
			return halted
		}
		t.start()
		err := t.runProvisioner(req)
		<-t.slots
		if err == nil {
			continue
		}
		diags := errorf(&p.Range, p.Kind+" provisioner error", "%s", err)
		if !p.Continue {
			return fail(diags)
		}
		t.diags.addFor(t.ref.String(), asWarnings(diags))
	}
	return nil
}

func (t *task) runProvisioner(req provision.Request) error {
	say := func(line string) {
		event := t.event(Provisioning)
		event.ID, event.Message = req.Kind, line
		t.emit(event)
	}
	req.Output = say
	// A connection's secrets reach no command, so masking them is enough.
	if req.Config.ContainsMarked() {
		say("(output suppressed due to sensitive value in config)")
		req.Output = nil
	}
	req.Config, req.Connection = t.unmark(req.Config), t.unmark(req.Connection)
	req.Dir, req.Env = t.opts.Functions.BaseDir, t.opts.Env

	ctx, cancel := context.WithCancel(context.WithoutCancel(t.ctx))
	defer cancel()
	go func() {
		select {
		case <-t.opts.Abandon:
			cancel()
		case <-ctx.Done():
		}
	}()
	return provision.Run(ctx, req)
}

// unmark returns v without its marks, and notes the strings that had one, which an error may quote.
func (t *task) unmark(v cty.Value) cty.Value {
	v, marks := v.UnmarkDeepWithPaths()
	for _, m := range marks {
		t.secrets.addAt(v, []cty.Path{m.Path})
	}
	return v
}
