package engine

import (
	"slices"

	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/rules"
)

// findParts returns the deletes of objects that a rule places inside another which the plan deletes, each
// with that other's change. An object with a destroy provisioner is left out, since that must run.
func findParts(known *rules.Set, p *plan.Plan) map[*plan.Change]*plan.Change {
	owners := map[*plan.Change]*plan.Change{}
	for _, part := range p.Changes {
		if part.Action != plan.Delete {
			continue
		}
		typeName := part.Instance.Resource.Type
		rule := known.For(part.Provider.Provider)
		if stored := p.Prior.Objects[part.Ref]; stored == nil || stored.DestroyProvisioner || !rule.MayBePart(typeName) {
			continue
		}
		i := slices.IndexFunc(p.Changes, func(c *plan.Change) bool {
			return c != part && c.Deletes() && !c.Tentative && rule.IsPart(typeName, part.Before, c.Instance.Resource.Type, c.Before)
		})
		if i >= 0 {
			owners[part] = p.Changes[i]
		}
	}
	return owners
}
