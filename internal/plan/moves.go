package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/state"
)

// Move is one instance going to another address.
type Move struct {
	From, To addr.Instance
	// Range is the moved block that took it from From, or nil if the move is implied.
	Range *hcl.Range
	hops  int
}

// Moves returns where the moved blocks of cfg send the instances of s, with the
// moves implied by adding or removing count.
func Moves(cfg *config.Config, s *state.State) ([]Move, hcl.Diagnostics) {
	statements, diags := statementsOf(cfg)
	if diags.HasErrors() {
		return nil, diags
	}
	occupied := map[addr.Instance]bool{}
	for ref := range s.Objects {
		occupied[ref.Instance] = true
	}
	for ref := range s.Intents {
		occupied[ref.Instance] = true
	}
	var moves []Move
	for from := range occupied {
		if from.Resource.Mode != addr.Managed {
			continue
		}
		m, cycle := follow(statements, from)
		if cycle != nil {
			return nil, hcl.Diagnostics{cycle}
		}
		m.To = implied(cfg, statements, m.To)
		if m.To != from {
			moves = append(moves, m)
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Or(cmp.Compare(a.hops, b.hops), a.From.Compare(b.From)) })
	return slices.DeleteFunc(moves, func(m Move) bool {
		if occupied[m.To] {
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagWarning, Summary: "Unresolved resource instance address changes", Subject: m.Range,
				Detail: fmt.Sprintf("%s cannot move to %s, because an object is there already. It stays where it is, and is destroyed if nothing declares it.", m.From, m.To),
			})
			return true
		}
		occupied[m.To] = true
		return false
	}), diags
}

func follow(statements *statements, from addr.Instance) (Move, *hcl.Diagnostic) {
	m := Move{From: from, To: from}
	var used []*statement
	for {
		s, to := statements.next(m.To, used)
		if s == nil {
			return m, nil
		}
		if to == from {
			return m, moveError(s.Moved, "Cyclic dependency in move statements", "The moved blocks lead from %s back to itself.", from)
		}
		m.To, m.Range, m.hops = to, cmp.Or(m.Range, &s.Range), m.hops+1
		used = append(used, s)
	}
}

// implied moves an instance to or from index 0 where count was added or
// removed, unless a moved block deals with that block's keys.
func implied(cfg *config.Config, statements *statements, i addr.Instance) addr.Instance {
	rekey := func(key addr.Key, rep config.Repetition, b addr.Block, within []addr.Step) addr.Key {
		switch {
		case statements.rekeys(b, within):
		case rep.Count != nil && key == addr.NoKey:
			return addr.IntKey(0)
		case rep.Count == nil && rep.ForEach == nil && key == addr.IntKey(0):
			return addr.NoKey
		}
		return key
	}
	r := cfg.Resource(i.Block())
	if r == nil {
		return i
	}
	steps := i.Module.Steps()
	i.Key = rekey(i.Key, r.Repetition, r.Block(), steps)
	for n, m := len(steps)-1, r.Module; n >= 0; n, m = n-1, m.Parent {
		steps[n].Key = rekey(steps[n].Key, m.Call.Repetition, addr.Block{Module: m.Path}, steps[:n])
	}
	i.Module = addr.ModuleInstanceOf(steps)
	return i
}

// Relocate carries out moves in s, and keeps the stored edges pointing at the objects that moved.
func Relocate(s *state.State, moves []Move) {
	if len(moves) == 0 {
		return
	}
	to := map[addr.Instance]addr.Instance{}
	follow := map[addr.Dep][]addr.Dep{}
	for _, m := range moves {
		to[m.From] = m.To
		for _, d := range m.From.Selectors() {
			if !d.Selects(m.To) {
				follow[d] = addr.MergeDeps(follow[d], []addr.Dep{addr.DepOn(m.To)})
			}
		}
	}
	objects, intents := maps.Clone(s.Objects), maps.Clone(s.Intents)
	clear(s.Objects)
	clear(s.Intents)
	for ref, o := range objects {
		ref.Instance = cmp.Or(to[ref.Instance], ref.Instance)
		s.Objects[ref] = withMovedDeps(o, follow)
	}
	for ref, intent := range intents {
		moved := *intent
		moved.Ref.Instance = cmp.Or(to[ref.Instance], ref.Instance)
		if moved.Planned != nil {
			moved.Planned = withMovedDeps(moved.Planned, follow)
		}
		s.Intents[moved.Ref] = &moved
	}
}

func withMovedDeps(o *state.Object, follow map[addr.Dep][]addr.Dep) *state.Object {
	deps := o.Deps
	for _, d := range o.Deps {
		deps = addr.MergeDeps(deps, follow[d])
	}
	if slices.Equal(deps, o.Deps) {
		return o
	}
	moved := *o
	moved.Deps = deps
	return &moved
}
