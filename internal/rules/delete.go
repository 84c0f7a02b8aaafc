package rules

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// argumentRule says when an argument bears on the delete of an object: a protection block or a delete_needs block.
type argumentRule struct {
	Argument string         `hcl:"argument,label"`
	Types    []string       `hcl:"types"`
	When     *hcl.Attribute `hcl:"when"`
	Body     hcl.Body       `hcl:",body"`
	Range    hcl.Range      `hcl:",def_range"`
}

type partRule struct {
	Type  string         `hcl:"type,label"`
	Of    []string       `hcl:"of"`
	When  *hcl.Attribute `hcl:"when"`
	Body  hcl.Body       `hcl:",body"`
	Range hcl.Range      `hcl:",def_range"`
}

func (r *argumentRule) check(c checker) {
	c.require("when")
	c.globs("types", r.Types)
	c.expression(r.When, cty.Bool, "self")
}

func (r *partRule) check(c checker) {
	c.require("when")
	c.globs("of", r.Of)
	c.expression(r.When, cty.Bool, "self", "owner")
}

// argumentFor returns the argument of the first rule for a type, if its condition holds.
func argumentFor(all []*argumentRule, typeName string, values cty.Value) (string, bool) {
	i := slices.IndexFunc(all, func(r *argumentRule) bool { return named(r.Types, typeName) })
	if i < 0 || (scope{"self": values}).truth(all[i].When) != yes {
		return "", false
	}
	return all[i].Argument, true
}

// Protection returns the argument for which the delete of an object would be refused, if there is one.
func (p *Provider) Protection(typeName string, object cty.Value) (argument string, on bool) {
	return argumentFor(p.protections, typeName, object)
}

// DeleteNeeds returns the argument without which an object of this configuration could not be deleted, if there is one.
func (p *Provider) DeleteNeeds(typeName string, config cty.Value) (argument string, needed bool) {
	return argumentFor(p.deleteNeeds, typeName, config)
}

// MayBePart reports whether objects of this type can be kept inside others.
func (p *Provider) MayBePart(typeName string) bool { return p.partRuleFor(typeName) != nil }

// IsPart reports whether an object is kept inside owner, and so goes when that is deleted.
func (p *Provider) IsPart(typeName string, object cty.Value, ownerType string, owner cty.Value) bool {
	r := p.partRuleFor(typeName)
	return r != nil && named(r.Of, ownerType) && scope{"self": object, "owner": owner}.truth(r.When) == yes
}

func (p *Provider) partRuleFor(typeName string) *partRule {
	if i := slices.IndexFunc(p.parts, func(r *partRule) bool { return r.Type == typeName }); i >= 0 {
		return p.parts[i]
	}
	return nil
}
