package ui

import (
	"maps"
	"slices"

	"github.com/corbel-iac/corbel"
	"github.com/corbel-iac/corbel/internal/run"
)

// reword has the plan shown in a program's own names.
func (p *Plan) reword(names run.Vocabulary) {
	labelled := map[*shape]*shape{}
	for _, c := range slices.Concat(p.changes, p.later, p.drift) {
		c.names = names
		c.label = names.Object(c.instance)
		plain := c.values.shape
		if labelled[plain] == nil {
			labelled[plain] = plain.labelled(names.Properties(c.instance.Resource), nil)
		}
		c.values.shape = labelled[plain]
	}
}

// labelled returns a copy of the shape at a path of attributes, with a label on each attribute below it.
func (s *shape) labelled(label func(attributes ...string) string, path []string) *shape {
	copied := *s
	if s.element != nil {
		copied.element = s.element.labelled(label, path)
	}
	copied.attributes = maps.Clone(s.attributes)
	for name, attribute := range s.attributes {
		below := append(slices.Clone(path), name)
		copied.attributes[name] = attribute.labelled(label, below)
		copied.attributes[name].label = label(below...)
	}
	return &copied
}

// ExpectsRetained reports whether a destroy that leaves objects is a success, as it is to Pulumi and CloudFormation.
func ExpectsRetained(p *corbel.Plan) bool { return (*run.Plan)(p).ExpectsRetained() }
