package ui

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// ask queues what is under an address as a user spelled it, or says why there is nothing.
func (t *trace) ask(address string) error {
	if kind, _, _ := strings.Cut(address, "."); kind == "output" || kind == "var" || kind == "local" {
		return fmt.Errorf("%s is not a resource or a module: ask about one that reads it, or that it reads", Text(address))
	}
	if t.follow(address); len(t.queue) > 0 {
		return nil
	}
	known, plain := t.plan.knownScopes(), plainAddress(address)
	for _, scope := range sortedKeys(known) {
		if plainAddress(scope) != plain {
			continue
		}
		if t.follow(scope); len(t.queue) > 0 {
			return nil
		}
		return fmt.Errorf("the plan does not change %s: it is up to date", Text(scope))
	}
	if t.follow(plain); len(t.queue) > 0 {
		return nil
	}
	hint := ""
	if near := nearest(plain, known); near != "" {
		hint = ". Did you mean " + Text(near) + "?"
	}
	return fmt.Errorf("the plan does not change %s: it is up to date, or is not in the configuration or the state%s", Text(address), hint)
}

// knownScopes returns the addresses that take in anything planned, whether or not it changes.
func (p *Plan) knownScopes() map[string]bool {
	var whole struct {
		Changes []objectRef `json:"resource_changes"`
	}
	if p.wholeJSON != nil {
		if text, err := p.wholeJSON(); err == nil {
			_ = json.Unmarshal(text, &whole) // without it, only the hint is poorer
		}
	}
	known := map[string]bool{}
	for _, c := range whole.Changes {
		maps.Copy(known, scopes(c.Address))
	}
	for _, c := range p.changes {
		maps.Copy(known, scopes(c.Address))
	}
	for _, d := range p.extras.Deferred {
		maps.Copy(known, scopes(d.Address))
	}
	return known
}

// plainAddress gives all spellings of an address the same one. What is no address stays as it is.
func plainAddress(address string) string {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if diags.HasErrors() {
		return address
	}
	var steps []step
	for _, part := range traversal {
		switch part := part.(type) {
		case hcl.TraverseRoot:
			steps = append(steps, step{name: part.Name})
		case hcl.TraverseAttr:
			steps = append(steps, step{name: part.Name})
		case hcl.TraverseIndex:
			if part.Key.Type() == cty.String {
				steps[len(steps)-1].key += "[" + strconv.Quote(part.Key.AsString()) + "]"
			} else {
				steps[len(steps)-1].key += "[" + part.Key.AsBigFloat().Text('g', 20) + "]"
			}
		}
	}
	if n := moduleSteps(steps); n+2 < len(steps) && steps[n].name == "resource" {
		steps = append(steps[:n], steps[n+1:]...)
	}
	return joinSteps(steps)
}

// nearest returns the known address that a slip of the keys, or a shell that ate the quotes, would make of this one.
// Failing that, it tries the address without an attribute at its end, and inside modules.
func nearest(address string, known map[string]bool) string {
	best, least := "", 3
	all := sortedKeys(known)
	for _, scope := range all {
		if d := levenshtein.Distance(strings.ReplaceAll(address, `"`, ""), strings.ReplaceAll(scope, `"`, ""), nil); d < least {
			best, least = scope, d
		}
	}
	if steps := splitAddress(address); best == "" && len(steps) > moduleSteps(steps)+2 && known[joinSteps(steps[:len(steps)-1])] {
		best = joinSteps(steps[:len(steps)-1])
	}
	for _, scope := range all {
		if best == "" && strings.HasSuffix(scope, "."+address) {
			best = scope
		}
	}
	return best
}
