package engine

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/rules"
)

// protections fails a plan with a delete that the service would refuse. What depends on
// the object is deleted first, so the refusal would come when the object is already unusable.
type protections struct {
	pass  *pass
	draft *draft
	found concurrent.Map[*plan.Change, protection]
}

type protection struct {
	argument string
	tainted  bool
	at       *hcl.Range
}

// note takes in a change of o, which may be nil.
func (p *protections) note(res *resource, o *object, c *plan.Change) {
	if o == nil || !c.Deletes() || p.pass.opts.TryProtectedDeletes {
		return
	}
	argument, on := res.plugin.Rules.Protection(res.typeName, o.Value)
	if on && p.draft.plan.SkipRefresh { // it may have been turned off since it was stored
		read := res.call(rules.Read, gateway.Proving)
		read.Hurried = true
		read.Quiet = true
		if now, unread := res.read(read, o.Object); unread == nil {
			argument, on = res.plugin.Rules.Protection(res.typeName, now.Value)
		}
	}
	if on {
		p.found.Set(c, protection{argument: argument, tainted: o.stored.Tainted, at: res.where()})
	}
}

// check runs once the changes are final: a delete may have become a forget, and a replacement may yet be spared.
func (p *protections) check() {
	for _, c := range p.draft.plan.Changes {
		if found, ok := p.found.Get(c); ok && c.Deletes() && !c.Tentative && !p.mayBeLifted(c) {
			p.pass.diags.Failed(c.String(), found.refusal(c))
		}
	}
}

// mayBeLifted reports whether the delete follows a destroy provisioner that could be there to turn protection
// off: the object's own, or that of a local object, such as a terraform_data, which refers to it.
func (p *protections) mayBeLifted(protected *plan.Change) bool {
	return slices.ContainsFunc(p.draft.plan.Changes, func(c *plan.Change) bool {
		stored := p.draft.plan.Prior.Objects[c.Ref]
		if stored == nil || !c.Deletes() || c.SkipsProvisioner != "" {
			return false
		}
		removal := p.pass.program.Removal(c.Instance)
		provisions := stored.DestroyProvisioner || removal != nil && removal.ProvisionsOnDestroy
		local := p.pass.rules.For(c.Provider.Provider).Repeatable(c.Instance.Resource.Type)
		refers := slices.ContainsFunc(stored.Deps, func(d addr.Dep) bool { return d.Selects(protected.Instance) })
		return provisions && (c == protected || local && refers)
	})
}

func (p protection) refusal(c *plan.Change) *diag.Failure {
	advice := "If that is meant, first turn it off in an apply that keeps the object, or in the service itself."
	switch {
	case c.Deposed != "":
		advice = "No apply updates a deposed object. Turn it off in the service itself, or leave the object out with -exclude."
	case p.tainted:
		advice = fmt.Sprintf("It is tainted, so no apply updates it. Turn it off in the service itself, or in an apply after `corbel untaint '%s'`.", c.Instance)
	}
	return diag.Failf(p.at, "Deletion protection is on", "The plan would %s this object, and its %s would make that fail. %s", c.Action, p.argument, advice)
}
