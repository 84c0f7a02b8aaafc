package cfn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// Label returns the construct path or the logical id of an object, with its type. For one that the configuration
// lacks, it returns what s has stored, or else the address. Both c and s may be nil.
func (c *Configuration) Label(a addr.Instance, s *state.State) string {
	if c != nil && c.blocks[a.String()] != nil {
		return c.blocks[a.String()].label()
	}
	if s != nil {
		if o := s.Current(a); o != nil && o.Declaration != nil {
			return o.Declaration.Label
		}
	}
	return a.String()
}

func (b *block) label() string {
	if b.main || len(b.owner.blocks) == 1 {
		return b.owner.label()
	}
	return b.owner.label() + ", its " + b.typeName
}

// IsOthers reports whether a state holds objects, and none of a resource of this template.
func (t *Template) IsOthers(s *state.State) bool {
	ids := map[string]bool{}
	for _, f := range t.root.get("Resources").members() {
		ids[f.name] = true
	}
	others := false
	for ref := range s.Objects {
		if r := ref.Instance.Resource; r.Mode == addr.Managed {
			if ids[strings.TrimPrefix(ownerName(r.Name), "_")] {
				return false
			}
			others = true
		}
	}
	return others
}

// ProtectedStack returns the name of a stack in the state that has termination protection and is not in the app, which may be nil.
func (a *App) ProtectedStack(s *state.State) string {
	for ref, o := range s.Objects {
		name := strings.ReplaceAll(ref.Instance.Resource.Name, "_", "-")
		if o.Protected && ref.Instance.Resource.Type == markerType && !a.has(name) {
			return name
		}
	}
	return ""
}

// MissingStack returns the first name of a stack that has resources in the state and is not in the app, which may be nil.
// The CDK CLI leaves such a stack alone, and apps often choose their stacks by context.
func (a *App) MissingStack(s *state.State) string {
	if a == nil {
		return ""
	}
	var missing []string
	for ref := range s.Objects {
		r := ref.Instance.Resource
		name := ownerName(r.Name)
		if end := strings.LastIndex(name, "_"); end > 0 && r.Mode == addr.Managed && r.Type != markerType {
			missing = append(missing, strings.ReplaceAll(name[:end], "_", "-"))
		}
	}
	slices.Sort(missing)
	return cmp.Or(slices.DeleteFunc(missing, a.has)...)
}

func (a *App) has(stack string) bool {
	return a != nil && slices.ContainsFunc(a.Stacks, func(s *Stack) bool { return s.Name == stack })
}

// Refine adds to the compiled program what HCL has no words for. c is nil for a destroy, which does not run the app.
func (c *Configuration) Refine(p program.Program) program.Program {
	return refined{p, cmp.Or(c, new(Configuration))}
}

type refined struct {
	program.Program
	compiled *Configuration
}

// Prepare gives each block its memory. It has an object with a fixed name deleted first, where it is tainted or -replace names it.
func (p refined) Prepare(host program.Host, setup program.Setup) {
	p.Program.Prepare(host, setup)
	for _, b := range p.compiled.blocks {
		a := addr.Instance{Resource: addr.Resource{Mode: addr.Managed, Type: b.typeName, Name: b.name}}
		declared := p.Block(a.Block())
		if declared == nil {
			continue
		}
		declared.Memory = b
		if b.fixedName != "" {
			declared.UniqueNames = []cty.Path{cty.GetAttrPath(b.fixedName)}
		}
	}
}

// Removal has a part deleted when only its property is gone. Retain keeps a role's
// policies with the role, but must not keep a policy that was taken from it.
func (p refined) Removal(a addr.Instance) *program.Removal {
	if p.compiled.isDroppedPart(a) {
		return new(program.Removal)
	}
	return p.Program.Removal(a)
}

// RemovesLast is CloudFormation's cleanup. Deleting a part by itself is how its resource is updated.
func (p refined) RemovesLast(c *plan.Change) bool { return !p.compiled.isDroppedPart(c.Instance) }

// isDroppedPart reports whether an object is a part that its resource, which is still in the template, no longer has.
func (c *Configuration) isDroppedPart(a addr.Instance) bool {
	name := a.Resource.Name
	owner := c.resources[ownerName(name)]
	return owner != nil && name != owner.name && c.blocks[a.String()] == nil
}
