package plan

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/state"
)

// relation is who depends on whom. Its first vertices are objects; the rest
// each stand for a Dep that selects several, which keeps the edges linear.
type relation struct {
	refs    []state.Ref
	index   map[state.Ref]int
	members map[addr.Dep][]int
	needs   [][]int
}

func newRelation(refs []state.Ref, deps func(state.Ref) []addr.Dep) *relation {
	return newRelationTo(refs, len(refs), deps)
}

// newRelationTo has edges only to the first n of refs.
func newRelationTo(refs []state.Ref, n int, deps func(state.Ref) []addr.Dep) *relation {
	r := &relation{refs: refs, index: make(map[state.Ref]int, len(refs)), members: map[addr.Dep][]int{}, needs: make([][]int, len(refs))}
	for v, ref := range refs {
		r.index[ref] = v
		if v >= n {
			continue
		}
		for _, d := range ref.Instance.Selectors() {
			r.members[d] = append(r.members[d], v)
		}
	}
	joins := map[addr.Dep]int{}
	for v, ref := range refs {
		for _, d := range deps(ref) {
			to := r.members[d]
			if len(to) > 1 {
				if _, ok := joins[d]; !ok {
					joins[d], r.needs = len(r.needs), append(r.needs, slices.Clone(to))
				}
				to = []int{joins[d]}
			}
			r.needs[v] = append(r.needs[v], to...)
		}
	}
	return r
}

// dropCycles removes the edges that close a cycle, and reports whether there were any.
// Stored edges can hold one after an apply that reversed a dependency and stopped half-way.
func (r *relation) dropCycles() (dropped bool) {
	const open, done = 1, 2
	mark := make([]uint8, len(r.needs))
	var visit func(int)
	visit = func(v int) {
		mark[v] = open
		r.needs[v] = slices.DeleteFunc(r.needs[v], func(w int) bool {
			if mark[w] == 0 {
				visit(w)
			}
			dropped = dropped || mark[w] == open
			return mark[w] == open
		})
		mark[v] = done
	}
	for v := range r.needs {
		if mark[v] == 0 {
			visit(v)
		}
	}
	return dropped
}

// byGeneration is a relation with no cycles that keeps the edges of deposed objects, and then
// of orphans, in preference to those that lead to them. An edge names an instance or a block, not
// an object: where two disagree, that of a current object is the newer, and means a current one.
// But an edge to an old object comes first if its reader holds that object's id, which shows what it means.
func byGeneration(s *state.State, refs []state.Ref, orphaned map[state.Ref]bool, deps func(state.Ref) []addr.Dep) *relation {
	var current, orphans, deposed []state.Ref
	for _, ref := range refs {
		switch {
		case ref.Deposed != "":
			deposed = append(deposed, ref)
		case orphaned[ref]:
			orphans = append(orphans, ref)
		default:
			current = append(current, ref)
		}
	}
	r := newRelationTo(slices.Concat(current, orphans, deposed), len(current), deps)
	r.dropCycles()
	link := func(readers []state.Ref, old state.Ref, accepts func(state.Ref) bool) {
		below := reach(r.needs, []int{r.index[old]})
		for _, ref := range readers {
			if v := r.index[ref]; !below[v] && slices.ContainsFunc(deps(ref), func(d addr.Dep) bool { return d.Selects(old.Instance) }) && accepts(ref) {
				r.needs[v] = append(r.needs[v], r.index[old])
			}
		}
	}
	olds := r.refs[len(current):]
	for _, old := range olds {
		if id := quotedID(s.Objects[old]); id != nil {
			link(r.refs, old, func(ref state.Ref) bool {
				return s.Objects[ref] != nil && bytes.Contains(s.Objects[ref].Attributes, id)
			})
		}
	}
	for _, readers := range [][]state.Ref{deposed, orphans, current} {
		for _, old := range olds {
			link(readers, old, func(state.Ref) bool { return true })
		}
	}
	return r
}

// quotedID returns an object's id as it stands in stored attributes, or nil if that is no string with something in it.
func quotedID(o *state.Object) []byte {
	var attributes struct {
		ID json.RawMessage `json:"id"`
	}
	if o == nil || json.Unmarshal(o.Attributes, &attributes) != nil || len(attributes.ID) <= len(`""`) || attributes.ID[0] != '"' {
		return nil
	}
	return attributes.ID
}

// reach marks all that can be reached from start along edges, start included.
func reach(edges [][]int, start []int) []bool {
	reached := make([]bool, len(edges))
	stack := slices.Clone(start)
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !reached[v] {
			reached[v] = true
			stack = append(stack, edges[v]...)
		}
	}
	return reached
}

func reversed(edges [][]int) [][]int {
	back := make([][]int, len(edges))
	for v, to := range edges {
		for _, w := range to {
			back[w] = append(back[w], v)
		}
	}
	return back
}

// storedRelation is the dependencies of the objects that exist, or did until this refresh.
func storedRelation(p *Plan) *relation {
	deps := make(map[state.Ref][]addr.Dep, len(p.Prior.Objects))
	for ref, o := range p.Prior.Objects {
		deps[ref] = o.Deps
	}
	refs := p.Prior.Refs()
	add := func(ref state.Ref, more []addr.Dep) {
		if _, ok := deps[ref]; !ok {
			refs = append(refs, ref)
		}
		deps[ref] = slices.Concat(deps[ref], more)
	}
	for _, c := range slices.Concat(p.Drift, p.Changes) {
		if c.Action == Delete {
			add(c.Ref, c.Deps)
		}
	}
	for _, i := range p.Prior.InDoubt() {
		if i.Planned != nil {
			add(i.Ref, i.Planned.Deps)
		}
	}
	depsOf := func(ref state.Ref) []addr.Dep { return deps[ref] }
	if r := newRelation(refs, depsOf); !r.dropCycles() {
		return r
	}
	orphaned := map[state.Ref]bool{}
	for _, c := range p.Changes {
		orphaned[c.Ref] = c.Action == Delete && p.Mode == Normal
	}
	return byGeneration(p.Prior, refs, orphaned, depsOf)
}

// WithDependents returns the objects of s that selected accepts, and all that depend on them.
func WithDependents(s *state.State, selected func(addr.Instance) bool) map[state.Ref]bool {
	r := storedRelation(&Plan{Prior: s})
	return r.closure(reversed(r.needs), selected)
}

// WithDependencies returns the objects of s that selected accepts, and all that they depend on.
func WithDependencies(s *state.State, selected func(addr.Instance) bool) map[state.Ref]bool {
	r := storedRelation(&Plan{Prior: s})
	return r.closure(r.needs, selected)
}

func (r *relation) closure(edges [][]int, selected func(addr.Instance) bool) map[state.Ref]bool {
	var start []int
	for v, ref := range r.refs {
		if selected(ref.Instance) {
			start = append(start, v)
		}
	}
	set := map[state.Ref]bool{}
	for v, in := range reach(edges, start)[:len(r.refs)] {
		if in {
			set[r.refs[v]] = true
		}
	}
	return set
}

// freshRelation is the dependencies of the objects that there will be, and their changes by vertex.
func freshRelation(p *Plan) (*relation, []*Change) {
	changes := slices.DeleteFunc(slices.Clone(p.Changes), func(c *Change) bool { return c.Action == Delete || c.Action == Forget })
	refs := make([]state.Ref, len(changes))
	deps := make(map[state.Ref][]addr.Dep, len(changes))
	for v, c := range changes {
		refs[v] = c.Ref
		deps[c.Ref] = c.Deps
	}
	return newRelation(refs, func(ref state.Ref) []addr.Dep { return deps[ref] }), changes
}
