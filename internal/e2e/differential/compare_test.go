package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Everything in the documents is compared, but for what this file drops.
// docs/json.md lists those differences.

type object = map[string]any

// comparablePlan keeps identities only if asked to: OpenTofu prints none.
func comparablePlan(doc any, identities bool) any {
	drop(doc, "terraform_version", "timestamp", "corbel", "applyable", "complete", "relevant_attributes")
	plan := doc.(object)
	for _, key := range []string{"resource_changes", "resource_drift"} {
		changes := byAddress(plan[key], "deposed")
		for _, c := range changes {
			if !identities {
				drop(at(c, "change"), "before_identity", "after_identity")
			}
			if compact(at(c, "change", "actions")) == `["create"]` {
				drop(c, "action_reason") // OpenTofu may say that a trigger replaces what does not exist
			}
		}
		plan[key] = changes
	}
	plan["planned_values"] = comparablePlanned(plan)
	plan["prior_state"] = at(comparableValues(at(plan, "prior_state", "values")), "root_module")
	checks := object{}
	for _, c := range list(plan["checks"]) {
		if instances := list(at(c, "instances")); len(instances) > 0 {
			checks[text(at(c, "address", "to_display"))] = c
		}
	}
	plan["checks"] = checks
	dropVariables(plan)
	dropBuiltIn(plan["configuration"])
	return plan
}

func comparablePlanned(plan object) any {
	planned := comparableValues(plan["planned_values"])
	for address, c := range plan["resource_changes"].(object) {
		if actions := list(at(c, "change", "actions")); actions[0] == "forget" {
			drop(at(planned, "root_module"), address) // OpenTofu lists it, with no values
		} else if len(actions) == 2 {
			drop(at(planned, "root_module", address), "sensitive_values") // it loses the schema's marks here, but not in the change
		}
	}
	outputs, _ := at(planned, "outputs").(object)
	for name, o := range outputs {
		if at(o, "value") == nil && compact(at(plan, "output_changes", name, "actions")) != `["no-op"]` {
			drop(o, "type")
		}
	}
	return planned
}

// dropBuiltIn drops the keys of the terraform provider, which no block configures, and
// references to providers' functions, which only OpenTofu lists.
func dropBuiltIn(v any) {
	for _, element := range list(v) {
		dropBuiltIn(element)
	}
	o, _ := v.(object)
	for key, inner := range o {
		switch {
		case at(inner, "full_name") == "terraform.io/builtin/terraform", key == "provider_config_key" && strings.HasSuffix(text(inner), "terraform"):
			delete(o, key)
		case key == "references":
			o[key] = slices.DeleteFunc(list(inner), func(ref any) bool { return strings.HasPrefix(text(ref), "provider::") })
		default:
			dropBuiltIn(inner)
		}
	}
}

// dropVariables drops ephemeral variables, which Corbel withholds, and the
// values of typed ones, which a peer gives before converting them.
func dropVariables(plan object) {
	variables, _ := at(plan, "configuration", "root_module", "variables").(object)
	for name, v := range variables {
		if at(v, "ephemeral") == true {
			drop(v, "default")
			drop(plan["variables"], name)
		} else if at(v, "type") != nil {
			drop(at(plan, "variables", name), "value")
		}
	}
	if values, _ := plan["variables"].(object); len(values) == 0 {
		delete(plan, "variables")
	}
}

func comparableState(doc any) any { return comparableValues(at(doc, "values")) }

func comparableValues(values any) any {
	all := resources(at(values, "root_module"))
	for _, r := range all {
		drop(r, "depends_on", "identity", "identity_schema_version")
	}
	return object{"outputs": at(values, "outputs"), "root_module": all}
}

// resources returns the objects of a module and of those below it, each with the address of its module.
func resources(module any) object {
	all := byAddress(at(module, "resources"), "deposed_key")
	for _, r := range all {
		r.(object)["module"] = at(module, "address")
	}
	for _, child := range list(at(module, "child_modules")) {
		maps.Copy(all, resources(child))
	}
	return all
}

// byAddress indexes a list, less its ephemeral resources. A deposed key is random, so only its presence counts.
func byAddress(entries any, deposedKey string) object {
	all := object{}
	for _, e := range list(entries) {
		address := text(at(e, "address"))
		if at(e, deposedKey) != nil {
			e.(object)[deposedKey] = "deposed"
			address += " (deposed)"
		}
		for all[address] != nil {
			address += " (again)"
		}
		if at(e, "mode") != "ephemeral" {
			all[address] = e
		}
	}
	return all
}

// differences returns a line for each place where two documents part.
func differences(path string, ours, theirs any) (found []string) {
	a, isObject := ours.(object)
	b, alsoObject := theirs.(object)
	switch {
	case reflect.DeepEqual(ours, theirs):
	case isObject && alsoObject:
		both := maps.Clone(a)
		maps.Copy(both, b)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			found = append(found, differences(path+"/"+key, member(a, key), member(b, key))...)
		}
	case len(list(ours)) > 0 && len(list(ours)) == len(list(theirs)):
		for i := range list(ours) {
			found = append(found, differences(fmt.Sprint(path, "/", i), list(ours)[i], list(theirs)[i])...)
		}
	default:
		found = append(found, fmt.Sprintf("%s\n    corbel: %s\n    peer:   %s", strings.TrimPrefix(path, "/"), compact(ours), compact(theirs)))
	}
	return found
}

func member(o object, key string) any {
	if v, ok := o[key]; ok {
		return v
	}
	return "(absent)"
}

func compact(v any) string {
	data, _ := json.Marshal(v) // it came from JSON
	return fmt.Sprintf("%.400s", data)
}

func at(v any, path ...string) any {
	for _, key := range path {
		o, _ := v.(object)
		v = o[key]
	}
	return v
}

func drop(v any, keys ...string) {
	o, _ := v.(object)
	for _, key := range keys {
		delete(o, key)
	}
}

func list(v any) []any {
	l, _ := v.([]any)
	return l
}

func text(v any) string {
	s, _ := v.(string)
	return s
}
