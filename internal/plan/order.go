package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/state"
)

// Graph is the operations of one round and their order. It has no cycles.
//
// Deletes are early or, under create_before_destroy, late, and every edge leads
// from early deletes to puts to late deletes, or stays within one of the three.
type Graph struct {
	Ops []Op
	// Needs lists, for each operation, those that must be done before it.
	Needs [][]int
}

// Op is one step. With no Change it only passes an order along.
type Op struct {
	Change *Change
	// Remove is set for the delete of a Change, and clear for its put.
	Remove bool
	// Held is set if the step must wait for a later round, because a deferred
	// object may still be using what it, or a step before it, deletes.
	Held bool
}

// Acts reports whether the operation does anything of its own. A check's data source is read after all of them.
func (op Op) Acts() bool {
	return op.Change != nil && op.Change.Action != NoOp && op.Change.Reason != BecauseCheck
}

// Enables lists, for each operation, those that wait for it.
func (g *Graph) Enables() [][]int { return reversed(g.Needs) }

// Downstream marks the operations that wait, at any distance, for one of start.
func (g *Graph) Downstream(start []int) []bool { return reach(g.Enables(), start) }

// RemoveLast has each late delete that last accepts wait for every put, so that it does not happen if one of those fails.
// A delete for which some put waits keeps its place.
func (g *Graph) RemoveLast(last func(*Change) bool) {
	var puts []int
	for n, op := range g.Ops {
		if op.Change != nil && !op.Remove && op.Change.Puts() {
			puts = append(puts, n)
		}
	}
	awaited := reach(g.Needs, puts)
	allPuts := len(g.Ops)
	for n, op := range g.Ops {
		if op.Change != nil && op.Remove && op.Change.CreateFirst && !awaited[n] && last(op.Change) {
			g.edge(allPuts, n)
		}
	}
	g.Ops = append(g.Ops, Op{})
	g.Needs = append(g.Needs, puts)
}

func (g *Graph) edge(first, then int) { g.Needs[then] = append(g.Needs[then], first) }

// chain adds one operation per vertex of r, ordered like r or against it, and returns the first.
func (g *Graph) chain(r *relation, dependenciesFirst bool) int {
	base := len(g.Ops)
	g.Ops = append(g.Ops, make([]Op, len(r.needs))...)
	g.Needs = append(g.Needs, make([][]int, len(r.needs))...)
	for v, needs := range r.needs {
		for _, w := range needs {
			if dependenciesFirst {
				g.edge(base+w, base+v)
			} else {
				g.edge(base+v, base+w)
			}
		}
	}
	return base
}

// ordering is a Graph being built.
type ordering struct {
	*Graph
	fresh, stored *relation
	// puts, early and late find the operations that do something.
	puts, early, late map[state.Ref]int
}

// Order returns the graph of p's operations.
func Order(p *Plan) (*Graph, error) {
	o := &ordering{Graph: new(Graph), puts: map[state.Ref]int{}, early: map[state.Ref]int{}, late: map[state.Ref]int{}}
	o.addPuts(p)
	if slices.ContainsFunc(p.Changes, (*Change).Removes) {
		o.addDeletes(p)
		o.hold(p)
		o.linkRenames(p)
	}
	return o.Graph, o.checkCycles()
}

func (o *ordering) addPuts(p *Plan) {
	var changes []*Change
	o.fresh, changes = freshRelation(p)
	o.chain(o.fresh, true)
	for v, c := range changes {
		o.Ops[v].Change = c
		if c.Puts() {
			o.puts[c.Ref] = v
		}
	}
}

// linkRenames lets a delete go before the create that looks like the same object, where that holds nothing back.
func (o *ordering) linkRenames(p *Plan) {
	for _, m := range Renames(p) {
		if del, ok := o.early[state.Ref{Instance: m.From}]; ok && !o.Ops[del].Held {
			o.edge(del, o.puts[state.Ref{Instance: m.To}])
		}
	}
}

func (o *ordering) addDeletes(p *Plan) {
	o.stored = storedRelation(p)
	early, late := o.chain(o.stored, false), o.chain(o.stored, false)
	for v := range o.stored.needs {
		o.edge(early+v, late+v)
	}
	for _, c := range p.Changes {
		if v := o.stored.index[c.Ref]; c.Removes() && c.CreateFirst {
			o.Ops[late+v], o.late[c.Ref] = Op{Change: c, Remove: true}, late+v
		} else if c.Removes() {
			o.Ops[early+v], o.early[c.Ref] = Op{Change: c, Remove: true}, early+v
		}
	}
	// An early delete precedes the puts of its address and of its dependencies...
	for ref, put := range o.puts {
		if v, ok := o.stored.index[ref]; ok {
			o.edge(early+v, put)
		}
		for _, same := range o.Ops[put].Change.Follows {
			if del, ok := o.early[same]; ok {
				o.edge(del, put)
			}
		}
	}
	// ...and those of its dependents.
	o.link(o.stored, true, o.early, o.puts)
	o.linkFresh()
	// A late delete follows all three.
	if len(o.late) > 0 {
		o.link(o.stored, true, o.puts, o.late)
		o.link(o.stored, false, o.puts, o.late)
		o.link(o.fresh, false, o.puts, o.late)
	}
	for ref, del := range o.late {
		if put, ok := o.puts[state.Ref{Instance: ref.Instance}]; ok {
			o.edge(put, del)
		}
	}
}

// link orders each of firsts before each of thens that r leads to, at any distance.
func (o *ordering) link(r *relation, dependenciesFirst bool, firsts, thens map[state.Ref]int) {
	if len(firsts) == 0 || len(thens) == 0 {
		return
	}
	base := o.chain(r, dependenciesFirst)
	for v, ref := range r.refs {
		if first, ok := firsts[ref]; ok {
			o.edge(first, base+v)
		}
		if then, ok := thens[ref]; ok {
			o.edge(base+v, then)
		}
	}
}

// linkFresh orders early deletes before the puts that newly depend on their whole block,
// as a data source does on a block that shrinks.
func (o *ordering) linkFresh() {
	gone := map[addr.Dep]int{}
	for _, ref := range o.stored.refs {
		del, ok := o.early[ref]
		if !ok {
			continue
		}
		for _, d := range ref.Instance.Selectors() {
			if _, ok := gone[d]; !ok {
				gone[d] = len(o.Ops)
				o.Ops, o.Needs = append(o.Ops, Op{}), append(o.Needs, nil)
			}
			o.edge(del, gone[d])
		}
	}
	for _, put := range o.puts {
		for _, d := range o.Ops[put].Change.Deps {
			if join, ok := gone[d]; ok {
				o.edge(join, put)
			}
		}
	}
}

func (g *Graph) checkCycles() error {
	waiting := make([]int, len(g.Ops))
	var ready []int
	for n, needs := range g.Needs {
		waiting[n] = len(needs)
		if len(needs) == 0 {
			ready = append(ready, n)
		}
	}
	enables := g.Enables()
	for i := 0; i < len(ready); i++ {
		for _, n := range enables[ready[i]] {
			waiting[n]--
			if waiting[n] == 0 {
				ready = append(ready, n)
			}
		}
	}
	if len(ready) == len(g.Ops) {
		return nil
	}
	stuck := func(n int) bool { return waiting[n] > 0 }
	var path []int
	n := slices.IndexFunc(waiting, func(w int) bool { return w > 0 })
	for !slices.Contains(path, n) {
		path, n = append(path, n), g.Needs[n][slices.IndexFunc(g.Needs[n], stuck)]
	}
	var steps []string
	for _, n := range path[slices.Index(path, n):] {
		if op := g.Ops[n]; op.Remove {
			steps = append(steps, "the delete of "+op.Change.String())
		} else if op.Change != nil {
			steps = append(steps, op.Change.String())
		}
	}
	return fmt.Errorf("these changes wait for each other: %s", strings.Join(steps, ", "))
}

// SpreadCreateFirst makes the deletes of p agree with the stored edges: what a
// late delete depends on must be deleted late too. It must run before Order.
func SpreadCreateFirst(p *Plan) {
	if !slices.ContainsFunc(p.Changes, func(c *Change) bool { return c.Removes() && c.CreateFirst }) {
		return
	}
	r := storedRelation(p)
	var same, late []int
	followed := map[state.Ref]bool{}
	for _, c := range p.Changes {
		for _, ref := range c.Follows {
			same, followed[ref] = append(same, r.index[ref]), true
		}
	}
	// An object that is made again under another address has to go first, and so have its dependents.
	first := reach(reversed(r.needs), same)
	for _, c := range p.Changes {
		if (c.Action == Delete || c.Action == Forget) && first[r.index[c.Ref]] {
			c.CreateFirst = false
		}
		if c.Removes() && c.CreateFirst {
			late = append(late, r.index[c.Ref])
		}
	}
	used := reach(r.needs, late)
	for _, c := range p.Changes {
		if c.Removes() && used[r.index[c.Ref]] && !followed[c.Ref] && !c.DeleteFirst {
			c.CreateFirst = true
		}
	}
}
