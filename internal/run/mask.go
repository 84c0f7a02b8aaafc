package run

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/jsonplan"
	"github.com/corbel-iac/corbel/internal/schema"
)

// Mask returns text without the sensitive values that the plan's JSON has in clear.
func (p *Plan) Mask(text string) string {
	if text == "" {
		return ""
	}
	var secrets diag.Secrets
	p.eachSensitive(secrets.Add)
	return secrets.Redact(text)
}

func (p *Plan) eachSensitive(note func(cty.Value)) {
	add := func(object cty.Value, sensitive []cty.Path) {
		for _, path := range sensitive {
			note(schema.ValueAt(object, path))
		}
	}
	catalog := jsonplan.NewCatalog(p.schemas)
	for _, c := range slices.Concat(p.plan.Changes, p.plan.Later, p.plan.Drift) {
		block := catalog.Resource(c.Provider.Provider, c.Instance.Resource).Block
		if c.Before != cty.NilVal {
			add(c.Before, slices.Concat(c.BeforeSensitive, block.SensitivePaths(c.Before)))
		}
		if c.After != cty.NilVal {
			add(c.After, slices.Concat(c.AfterSensitive, block.SensitivePaths(c.After)))
		}
	}
	// The prior state also has the data sources, and the objects that -target left out.
	for ref, o := range p.plan.Prior.Objects {
		object, bySchema := catalog.StoredValue(ref, o)
		add(object, slices.Concat(o.Sensitive, bySchema))
	}
	for _, o := range p.plan.Prior.Outputs {
		if o.Sensitive {
			note(o.Value)
		}
	}
	for _, o := range p.plan.Outputs {
		if o.BeforeSensitive || o.AfterSensitive {
			note(o.Before)
			note(o.After)
		}
	}
	if p.config != nil {
		for name, value := range p.plan.Variables {
			if v := p.config.Root.Variables[name]; v != nil && v.Sensitive {
				note(value)
			}
		}
	}
}
