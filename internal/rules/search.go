package rules

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Search says how to list the objects that a create with no name of its own may have made.
// The zero Search is that of a type with no rule: its list resource, and nothing known of it.
type Search struct {
	// DataType is the data source that lists them, and Action the action. With neither, the type's list resource does.
	DataType, Action string
	// Config is a partial object of its arguments. Params holds them for an action.
	Config cty.Value
	Params map[string]string
	// Same names the arguments that the create's first request sets, and that are read back as they were given.
	Same []string
	// Doubles says that the provider may send the create twice, and make two objects.
	Doubles bool

	rule *searchRule
	self cty.Value
}

type searchRule struct {
	Type          string         `hcl:"type,label"`
	Also          []string       `hcl:"also,optional"`
	DataSource    string         `hcl:"data_source,optional"`
	Action        string         `hcl:"action,optional"`
	Config        *hcl.Attribute `hcl:"config"`
	IDs           *hcl.Attribute `hcl:"ids"`
	IDSuffix      *hcl.Attribute `hcl:"id_suffix"`
	Key           string         `hcl:"key,optional"`
	NotFound      []string       `hcl:"not_found,optional"`
	Same          []string       `hcl:"same,optional"`
	When          *hcl.Attribute `hcl:"when"`
	Sure          *hcl.Attribute `hcl:"sure"`
	Created       *hcl.Attribute `hcl:"created"`
	CreatedSource string         `hcl:"created_source,optional"`
	CreatedConfig *hcl.Attribute `hcl:"created_config"`
	Later         []string       `hcl:"later,optional"`
	Clears        []string       `hcl:"clears,optional"`
	Doubles       bool           `hcl:"doubles,optional"`
	Body          hcl.Body       `hcl:",body"`
	Range         hcl.Range      `hcl:",def_range"`

	notFound pattern
}

func (r *searchRule) check(c checker) {
	if r.DataSource != "" {
		c.require("ids")
	}
	c.onlyIf(r.DataSource != "", "together with data_source", "ids", "id_suffix")
	c.onlyIf(r.DataSource == "", "without data_source", "action")
	c.expression(r.Config, cty.EmptyObject, "self")
	c.expression(r.IDs, cty.List(cty.String), "self", "result")
	c.expression(r.IDSuffix, cty.String, "self")
	c.expression(r.When, cty.Bool, "self", "found")
	c.expression(r.Sure, cty.Bool, "self", "found")
	c.onlyIf(r.CreatedSource != "", "together with created_source", "created_config")
	c.expression(r.CreatedConfig, cty.EmptyObject, "self", "found")
	c.expression(r.Created, cty.String, "self", "found", "result")
	c.globs("later", r.Later)
	r.notFound = c.pattern("not_found", r.NotFound)
}

func (p *Provider) searchFor(typeName string) *searchRule {
	if i := slices.IndexFunc(p.searches, func(r *searchRule) bool { return r.Type == typeName || slices.Contains(r.Also, typeName) }); i >= 0 {
		return p.searches[i]
	}
	return nil
}

// Search returns the rule's search for planned values. It returns false if there is no rule, or it lacks a value.
func (p *Provider) Search(typeName string, values cty.Value) (Search, bool) {
	r := p.searchFor(typeName)
	if r == nil {
		return Search{}, false
	}
	self := scope{"self": values}
	config, ok := self.attributes(r.Config)
	s := Search{DataType: r.DataSource, Action: r.Action, Config: cty.ObjectVal(config), Same: r.Same, Doubles: r.Doubles, rule: r, self: values}
	if r.Action != "" {
		s.Params, ok = self.texts(r.Config)
	}
	return s, ok
}

// HasFinder reports whether a lookup or a search is written for the type. Its schemas are then not used in their place.
func (p *Provider) HasFinder(typeName string) bool {
	return p.lookupFor(typeName) != nil || p.searchFor(typeName) != nil
}

// SetLater reports whether a create sets an argument only after its first request, so that a half-made object may lack it.
func (p *Provider) SetLater(typeName, argument string) bool {
	lookup := p.lookupFor(typeName)
	search := p.searchFor(typeName)
	return lookup != nil && named(lookup.Later, argument) || search != nil && named(search.Later, argument)
}

// Key names the attribute that tells one object of a type from another.
func (p *Provider) Key(typeName string) string {
	if r := p.searchFor(typeName); r != nil && r.Key != "" {
		return r.Key
	}
	return "id"
}

// Clears names the collections that the service fills, and that a later step of the create empties.
func (p *Provider) Clears(typeName string) []string {
	if r := p.searchFor(typeName); r != nil {
		return r.Clears
	}
	return nil
}

// Complete reports whether the object would be listed if it existed. Only a rule can vouch for that.
func (s Search) Complete() bool { return s.rule != nil }

// ImportIDs returns the ids in the data source's result. It returns false if they cannot be told.
func (s Search) ImportIDs(result cty.Value) (ids []string, ok bool) {
	in := scope{"self": s.self, "result": result}
	list := in.value(s.rule.IDs)
	if list.IsNull() { // it has a type unless the attribute is missing or the expression failed
		return nil, list.Type().IsCollectionType()
	}
	if !list.IsKnown() || !list.CanIterateElements() {
		return nil, false
	}
	suffix, _ := in.text(s.rule.IDSuffix)
	for _, v := range list.AsValueSlice() {
		id, ok := textOf(v)
		if !ok {
			return nil, false
		}
		ids = append(ids, id+suffix)
	}
	return ids, true
}

// NotFound reports whether an error's text proves that there is nothing to list.
func (s Search) NotFound(text string) bool { return s.rule != nil && s.rule.notFound.inText(text) }

// Excludes reports whether the rule's condition shows that the create did not make an object.
func (s Search) Excludes(found cty.Value) bool {
	return s.rule != nil && scope{"self": s.self, "found": found}.value(s.rule.When).RawEquals(cty.False)
}

// Doubts reports whether the rule says that nothing can show an object to be the create's work.
func (s Search) Doubts(found cty.Value) bool {
	return s.rule != nil && scope{"self": s.self, "found": found}.value(s.rule.Sure).RawEquals(cty.False)
}

// Created returns an object's creation time, if the rule can tell it. read gives a data source's result, or cty.NilVal.
func (s Search) Created(found cty.Value, read func(dataType string, config cty.Value) cty.Value) (time.Time, bool) {
	if s.rule == nil {
		return time.Time{}, false
	}
	in := scope{"self": s.self, "found": found}
	if config, ok := in.attributes(s.rule.CreatedConfig); ok && s.rule.CreatedSource != "" {
		in["result"] = read(s.rule.CreatedSource, cty.ObjectVal(config))
	}
	text, _ := in.text(s.rule.Created)
	return parseTime(text)
}
