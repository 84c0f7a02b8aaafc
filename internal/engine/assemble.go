package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/state"
)

// assemble puts what the walk found into the plan, in a fixed order.
func (p *planner) assemble() {
	made := p.draft.plan
	byRef := func(a, b *plan.Change) int { return a.Compare(b.Ref) }
	made.Changes = slices.SortedFunc(maps.Values(p.draft.changes), byRef)
	slices.SortFunc(made.Drift, byRef)
	slices.SortFunc(made.Later, byRef)
	made.KeepStoredData(p.draft.stored)
	p.renames.forgetKept()
	p.renames.followRenames()
	p.checkReplace()
	p.noteInertDeletes()
	if p.pass.stream() != nil {
		plan.OrderStream(made)
	} else {
		plan.ReleaseFirst(made)
		plan.SpreadCreateFirst(made)
		p.replacements.markTentative()
	}
	p.replacements.checkProtected()
	p.markRepairs()
	p.noteSkippedProvisioners()
	p.protections.check()
	slices.SortFunc(made.Prerequisites, func(a, b *plan.Prerequisite) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Provider.String(), b.Provider.String()))
	})
	for _, need := range made.Prerequisites {
		slices.SortFunc(need.NeededBy, addr.Instance.Compare)
	}
	for _, c := range p.draft.checks {
		for i, problem := range c.Problems {
			c.Problems[i] = p.pass.secrets.Redact(problem)
		}
		made.Checks = append(made.Checks, &plan.Check{Kind: c.Kind, Address: c.Address, Block: c.Block, Status: c.Status.String(), Problems: c.Problems})
	}
	slices.SortFunc(made.Checks, func(a, b *plan.Check) int { return cmp.Compare(a.Address, b.Address) })

	made.Variables, made.Withheld = p.pass.program.Inputs()
	made.Fingerprints = map[addr.ProviderConfig]string{}
	for _, b := range p.pass.bindings.Values() {
		if fingerprint := b.fingerprint(); fingerprint != "" {
			made.Fingerprints[b.addr] = fingerprint
		}
	}
}

// checkReplace warns of a -replace that names no instance.
func (p *planner) checkReplace() {
	for _, a := range p.req.Replace {
		deferred := slices.ContainsFunc(p.draft.plan.Deferred, func(d *plan.Deferral) bool { return d.Address.Contains(a) })
		if p.pass.round == 1 && p.draft.changes[state.Ref{Instance: a}] == nil && !deferred {
			p.pass.diags.Add(diag.Warningf(nil, "Nothing to replace", "-replace names %s, which this plan does not have. For a block with count or for_each, name one instance.", a))
		}
	}
}
