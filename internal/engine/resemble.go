package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/gateway"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
)

// arguments returns the top-level values of v that a configuration can set.
func (r *resource) arguments(v cty.Value) map[string]cty.Value {
	all := v.AsValueMap()
	maps.DeleteFunc(all, func(name string, _ cty.Value) bool {
		attr := r.schema.Block.Attributes[name]
		return attr != nil && !attr.Required && (!attr.Optional || name == "id")
	})
	return all
}

// complete gives an imported object the planned values that no read can see, such as its password.
// The object is as it was given if it cannot be read with them.
func (r *resource) complete(found provider.Object, planned cty.Value) (_ provider.Object, readable bool, _ *diag.Failure) {
	given := r.arguments(planned)
	maps.DeleteFunc(given, func(name string, v cty.Value) bool {
		return v.IsNull() || !v.Type().IsPrimitiveType() && !found.Value.GetAttr(name).IsNull()
	})
	lookup, _ := r.plugin.Rules.Lookup(r.typeName, planned)
	for name, v := range lookup.Assumed {
		if attr := r.schema.Block.Attributes[name]; attr != nil && attr.Type.Equals(v.Type()) {
			given[name] = v
		}
	}
	assumed := found
	assumed.Value = withAttributes(found.Value, given)
	assumed.Private = nil // a provider may mark what it imports, and then plan its changes in another way
	now, f := r.read(r.call(rules.Read, gateway.Proving), assumed)
	if f != nil || now.Value.IsNull() {
		return found, false, f
	}
	return now, true, nil
}

// differences names the arguments in which an object is not what a create planned. A provider
// may write a value in its own way, as it does a policy or a domain, so its plan has the last word.
func (r *resource) differences(found provider.Object, planned cty.Value) (names []string, _ *diag.Failure) {
	arguments := r.arguments(planned)
	for name, want := range arguments {
		attr := r.schema.Block.Attributes[name]
		leftOpen := want.IsNull() && attr != nil && attr.Computed
		if !leftOpen && !alike(want, found.Value.GetAttr(name)) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	config := withAttributes(r.schema.Block.Empty(), arguments)
	req := provider.PlanRequest{Type: r.typeName, Prior: found, Config: config, Proposed: r.schema.Block.Proposed(found.Value, config), Meta: r.meta}
	l := looker{resource: r}
	next, f := l.ask(gateway.Local, func(ctx context.Context, p provider.Provider) (provider.Response, error) {
		resp, err := p.Plan(ctx, req)
		return resp.Response, err
	})
	if f != nil || next.Value.IsNull() {
		return names, l.stops(f)
	}
	return slices.DeleteFunc(names, func(name string) bool { return alike(next.Value.GetAttr(name), found.Value.GetAttr(name)) }), nil
}

// alike reports whether two values are the same, but for case and for the ways to write nothing.
func alike(a, b cty.Value) bool {
	switch {
	case !a.IsWhollyKnown() || !b.IsWhollyKnown():
		return false
	case schema.IsEmpty(a) || schema.IsEmpty(b):
		return schema.IsEmpty(a) && schema.IsEmpty(b)
	case a.Type() == cty.String && b.Type() == cty.String:
		return strings.EqualFold(a.AsString(), b.AsString())
	}
	return schema.KnownEqual(a, b)
}

// includes reports whether got is a map with all the entries of want, to which others may have added.
func includes(got, want cty.Value) bool {
	if !want.Type().IsMapType() || schema.IsEmpty(got) || schema.IsEmpty(want) {
		return false
	}
	entries := got.AsValueMap()
	for key, v := range want.AsValueMap() {
		if have, ok := entries[key]; !v.IsNull() && (!ok || !schema.KnownEqual(have, v)) {
			return false
		}
	}
	return true
}

// mayFollow reports whether an argument may differ only because a later step of the create did not happen.
// Tags that were never set are empty, and not someone else's.
func (r *resource) mayFollow(name string, got cty.Value) bool {
	return r.plugin.Rules.SetLater(r.typeName, name) && (!got.Type().IsMapType() || schema.IsEmpty(got))
}

// contradicted reports whether an object with the planned name holds a value that its create would not have given it.
// A collection that is empty proves nothing: many are filled in a later step.
func (r *resource) contradicted(found provider.Object, planned cty.Value) (bool, *diag.Failure) {
	names, f := r.differences(found, planned)
	return slices.ContainsFunc(names, func(name string) bool {
		want := planned.GetAttr(name)
		got := found.Value.GetAttr(name)
		switch {
		case r.mayFollow(name, got):
			return false
		case want.Type().IsPrimitiveType():
			return !want.IsNull() && !got.IsNull()
		case want.Type().IsMapType():
			return !schema.IsEmpty(got) && !includes(got, want)
		}
		return !schema.IsEmpty(got) && !schema.IsEmpty(want)
	}), f
}

// lacksSecret reports whether an object that no rule vouches for has an empty secret result.
// A service gives some only in its answer to the create, as it does an access key's secret.
func (r *resource) lacksSecret(found cty.Value) bool {
	for name, attr := range r.schema.Block.Attributes {
		if attr.Sensitive && !attr.Optional && !attr.Required && schema.IsEmpty(found.GetAttr(name)) {
			return !r.plugin.Rules.HasFinder(r.typeName)
		}
	}
	return false
}
