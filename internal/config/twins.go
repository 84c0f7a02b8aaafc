package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// warnOfTwins finds names that differ only in how Unicode composes a letter. Values
// normalise their keys, so an expression that reads both names gets one of them twice.
func (d *decoder) warnOfTwins() {
	m, declared := d.module, map[string]hcl.Range{}
	for name, v := range m.Variables {
		declared["var."+name] = v.Range
	}
	for name, l := range m.Locals {
		declared["local."+name] = l.Range
	}
	for name, o := range m.Outputs {
		declared["output."+name] = o.Range
	}
	for name, c := range m.Calls {
		declared["module."+name] = c.Range
	}
	for address, r := range m.Resources {
		declared[address.String()] = r.Range
	}
	seen := map[string]hcl.Range{}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		normal := cty.NormalizeString(name)
		if twin, ok := seen[normal]; ok {
			d.warnf(declared[name], "Two spellings of one name",
				"%s is also declared at %s, with other Unicode characters that look the same. An expression that reads both gets one of them twice. Rename one.", normal, twin)
		}
		seen[normal] = declared[name]
	}
}
