package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/state"
)

func ref(address string) state.Ref {
	address, deposed, _ := strings.Cut(address, "#")
	i, err := addr.ParseInstance(address)
	if err != nil {
		panic(err)
	}
	return state.Ref{Instance: i, Deposed: deposed}
}

func on(addresses ...string) (deps []addr.Dep) {
	for _, a := range addresses {
		deps = append(deps, addr.DepOn(ref(a).Instance))
	}
	return deps
}

// planOf makes a plan from changes and the stored edges. What is not created is in state.
func planOf(stored map[string][]addr.Dep, changes ...*Change) *Plan {
	p := &Plan{Prior: state.New(), Changes: changes}
	for _, c := range changes {
		if c.Action != Create {
			p.Prior.Objects[c.Ref] = &state.Object{}
		}
	}
	for address, deps := range stored {
		p.Prior.Objects[ref(address)] = &state.Object{Deps: deps}
	}
	return p
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// ordered answers questions about the graph of a plan.
type ordered struct {
	*Graph
	t fataler
}

func order(t fataler, p *Plan) ordered {
	t.Helper()
	SpreadCreateFirst(p)
	g, err := Order(p)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return ordered{g, t}
}

type step struct {
	state.Ref
	remove bool
}

func put(address string) step    { return step{ref(address), false} }
func remove(address string) step { return step{ref(address), true} }

func (s step) String() string {
	return map[bool]string{false: "put ", true: "delete "}[s.remove] + s.Ref.String()
}

func (o ordered) find(s step) int {
	o.t.Helper()
	is := func(op Op) bool { return op.Change != nil && op.Change.Ref == s.Ref && op.Remove == s.remove }
	n := slices.IndexFunc(o.Ops, is)
	if n < 0 || slices.ContainsFunc(o.Ops[n+1:], is) {
		o.t.Fatalf("the graph must have exactly one %s", s)
	}
	return n
}

func (o ordered) precedes(first, then step) bool {
	return o.Downstream([]int{o.find(first)})[o.find(then)]
}

func (o ordered) want(steps ...step) {
	o.t.Helper()
	for n, then := range steps[1:] {
		if !o.precedes(steps[n], then) {
			o.t.Fatalf("%s must precede %s", steps[n], then)
		}
	}
}

// drawDeps draws edges with no cycle, each to one instance or to a whole block.
func drawDeps(t *rapid.T, blocks [][]state.Ref) map[state.Ref][]addr.Dep {
	deps := map[state.Ref][]addr.Dep{}
	blocks = rapid.Permutation(blocks).Draw(t, "order")
	for n, block := range blocks {
		for _, from := range block {
			for _, to := range blocks[:n] {
				switch rapid.IntRange(0, 4).Draw(t, "edge") {
				case 0:
					deps[from] = append(deps[from], addr.Dep{Block: to[0].Instance.Block()})
				case 1:
					deps[from] = append(deps[from], addr.DepOn(rapid.SampledFrom(to).Draw(t, "to").Instance))
				}
			}
		}
	}
	return deps
}

// dependsOn follows deps among members the slow way.
func dependsOn(deps map[state.Ref][]addr.Dep, members []state.Ref, b, a state.Ref) bool {
	return slices.ContainsFunc(members, func(next state.Ref) bool {
		return slices.ContainsFunc(deps[b], func(d addr.Dep) bool { return d.Selects(next.Instance) }) &&
			(next == a || dependsOn(deps, members, next, a))
	})
}

// The stored and the new edges are drawn apart, so that dependencies are often reversed.
func TestOrderKeepsTheOrderingRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		blocks := make([][]state.Ref, rapid.IntRange(2, 5).Draw(t, "blocks"))
		for b := range blocks {
			for key := range rapid.IntRange(1, 2).Draw(t, "count") {
				blocks[b] = append(blocks[b], ref(fmt.Sprintf("t.b%d[%d]", b, key)))
			}
		}
		stored, fresh := drawDeps(t, blocks), drawDeps(t, blocks)
		p := &Plan{Prior: state.New()}
		var existing, staying []state.Ref
		for _, r := range slices.Concat(blocks...) {
			c := &Change{Ref: r, Action: rapid.SampledFrom([]Action{NoOp, Create, Update, Replace, Delete}).Draw(t, "action")}
			c.CreateFirst = c.Removes() && rapid.IntRange(0, 3).Draw(t, "create first") == 0
			if c.Action != Create {
				p.Prior.Objects[r], existing = &state.Object{Deps: stored[r]}, append(existing, r)
			}
			if c.Action != Delete {
				c.Deps, staying = fresh[r], append(staying, r)
			}
			p.Changes = append(p.Changes, c)
		}
		o := order(t, p)
		for _, b := range p.Changes {
			for _, a := range p.Changes {
				was := b.Action != Create && dependsOn(stored, existing, b.Ref, a.Ref)
				is := b.Action != Delete && dependsOn(fresh, staying, b.Ref, a.Ref)
				checkPair(o, b, a, was, is)
			}
		}
	})
}

// checkPair checks the rules for a b that depended on a, or now does.
func checkPair(o ordered, b, a *Change, was, is bool) {
	deleteAndPut := func(deleted, made *Change) {
		switch {
		case !deleted.Removes() || !made.Puts():
		case deleted.CreateFirst:
			o.want(step{made.Ref, false}, step{deleted.Ref, true})
		default:
			o.want(step{deleted.Ref, true}, step{made.Ref, false})
		}
	}
	if a == b {
		deleteAndPut(a, a)
	}
	if is && a.Puts() && b.Puts() {
		o.want(step{a.Ref, false}, step{b.Ref, false})
	}
	if is && a.Action == Replace {
		deleteAndPut(a, b)
	}
	if !was {
		return
	}
	if a.Removes() && b.Removes() {
		o.want(step{b.Ref, true}, step{a.Ref, true})
		if b.CreateFirst && !a.CreateFirst {
			o.t.Fatalf("create_before_destroy did not spread from %s to %s", b.Ref, a.Ref)
		}
	}
	deleteAndPut(a, b)
	deleteAndPut(b, a)
}

func TestPairedInstancesDoNotWaitForOtherPairs(t *testing.T) {
	o := order(t, planOf(map[string][]addr.Dep{"t.b[0]": on("t.a[0]"), "t.b[1]": on("t.a[1]")},
		&Change{Ref: ref("t.a[0]"), Action: Replace}, &Change{Ref: ref("t.a[1]"), Action: Replace},
		&Change{Ref: ref("t.b[0]"), Action: Replace, Deps: on("t.a[0]")}, &Change{Ref: ref("t.b[1]"), Action: Replace, Deps: on("t.a[1]")}))
	o.want(remove("t.b[0]"), remove("t.a[0]"), put("t.a[0]"), put("t.b[0]"))
	if o.precedes(remove("t.b[0]"), put("t.b[1]")) {
		t.Error("one pair waits for the other")
	}
}

func TestEdgesBetweenWholeBlocksStayLinear(t *testing.T) {
	const n = 500
	whole := []addr.Dep{{Block: ref("t.a").Instance.Block()}}
	stored := map[string][]addr.Dep{}
	var changes []*Change
	for i := range n {
		a, b := fmt.Sprintf("t.a[%d]", i), fmt.Sprintf("t.b[%d]", i)
		stored[b] = whole
		changes = append(changes, &Change{Ref: ref(a), Action: Replace}, &Change{Ref: ref(b), Action: Replace, Deps: whole})
	}
	o := order(t, planOf(stored, changes...))
	o.want(remove("t.b[7]"), remove("t.a[9]"), put("t.a[9]"), put("t.b[3]"))
	if edges := len(slices.Concat(o.Needs...)); edges > 20*2*n {
		t.Errorf("%d changes have %d edges", 2*n, edges)
	}
}

func TestADeposedObjectGoesAfterItsUsersHaveMovedOn(t *testing.T) {
	order(t, planOf(map[string][]addr.Dep{"t.user": on("t.a")},
		&Change{Ref: ref("t.a"), Action: NoOp},
		&Change{Ref: ref("t.a#1"), Action: Delete, CreateFirst: true},
		&Change{Ref: ref("t.user"), Action: Update, Deps: on("t.a")},
	)).want(put("t.user"), remove("t.a#1"))
}

func TestAProvidersObjectsGoBeforeWhatItReads(t *testing.T) {
	order(t, planOf(nil,
		&Change{Ref: ref("t.role"), Action: Delete},
		&Change{Ref: ref("t.inner"), Action: Delete, Deps: on("t.role")},
	)).want(remove("t.inner"), remove("t.role"))
}

func TestOrderPassesThroughAnObjectThatHasVanished(t *testing.T) {
	p := planOf(map[string][]addr.Dep{"t.c": on("t.b")}, &Change{Ref: ref("t.a"), Action: Delete}, &Change{Ref: ref("t.c"), Action: Delete})
	p.Drift = []*Change{{Ref: ref("t.b"), Action: Delete, Deps: on("t.a")}}
	order(t, p).want(remove("t.c"), remove("t.a"))
}

func TestARenamedObjectIsDeletedFirstEvenUnderCreateBeforeDestroy(t *testing.T) {
	order(t, planOf(map[string][]addr.Dep{"t.user": on("t.old")},
		&Change{Ref: ref("t.old"), Action: Delete, CreateFirst: true},
		&Change{Ref: ref("t.user"), Action: Delete, CreateFirst: true},
		&Change{Ref: ref("t.new"), Action: Create, Follows: []state.Ref{ref("t.old")}},
	)).want(remove("t.user"), remove("t.old"), put("t.new"))
}

func TestACycleInStoredEdgesDoesNotStopADestroy(t *testing.T) {
	o := order(t, planOf(map[string][]addr.Dep{"t.a": on("t.b"), "t.b": on("t.a", "t.c")},
		&Change{Ref: ref("t.a"), Action: Delete}, &Change{Ref: ref("t.b"), Action: Delete}, &Change{Ref: ref("t.c"), Action: Delete}))
	o.want(remove("t.b"), remove("t.c"))
}

func TestDeposedObjectsKeepTheirOrderWhenTheirSuccessorsReverseIt(t *testing.T) {
	late := func(address string) *Change { return &Change{Ref: ref(address), Action: Delete, CreateFirst: true} }
	order(t, planOf(map[string][]addr.Dep{"t.c#1": on("t.b"), "t.b#1": on("t.a"), "t.a": on("t.b", "t.c")},
		late("t.a#1"), late("t.b#1"), late("t.c#1"), &Change{Ref: ref("t.b"), Action: NoOp}, &Change{Ref: ref("t.c"), Action: NoOp},
	)).want(remove("t.c#1"), remove("t.b#1"), remove("t.a#1"))
}

func TestOrphansKeepTheirOrderWhenANewerEdgeClosesACycle(t *testing.T) {
	order(t, planOf(map[string][]addr.Dep{"t.a": on("t.stays"), "t.b": on("t.a"), "t.stays": on("t.b")},
		&Change{Ref: ref("t.a"), Action: Delete}, &Change{Ref: ref("t.b"), Action: Delete}, &Change{Ref: ref("t.stays"), Action: NoOp},
	)).want(remove("t.b"), remove("t.a"))
}

func TestInACycleAnObjectGoesBeforeTheOldOneWhoseIDItHolds(t *testing.T) {
	// The edge of t.parent#1 leads to a t.base that was made after it, and closes the cycle.
	p := planOf(map[string][]addr.Dep{"t.child": on("t.parent"), "t.parent#1": on("t.base"), "t.base#1": on("t.child")},
		&Change{Ref: ref("t.child"), Action: Delete}, &Change{Ref: ref("t.parent#1"), Action: Delete}, &Change{Ref: ref("t.base#1"), Action: Delete})
	p.Prior.Objects[ref("t.parent#1")].Attributes = []byte(`{"id":"p-1"}`)
	p.Prior.Objects[ref("t.child")].Attributes = []byte(`{"id":"c-1","parent":"p-1"}`)
	order(t, p).want(remove("t.child"), remove("t.parent#1"))
}

func TestACycleInNewEdgesIsNamed(t *testing.T) {
	_, err := Order(planOf(nil, &Change{Ref: ref("t.a"), Action: Create, Deps: on("t.b")}, &Change{Ref: ref("t.b"), Action: Create, Deps: on("t.a")}))
	if err == nil || !strings.Contains(err.Error(), "t.a, t.b") {
		t.Errorf("got %v", err)
	}
}

func TestDeferralHoldsBackDeletesOfWhatItUses(t *testing.T) {
	for name, tt := range map[string]struct {
		deferral Deferral
		held     bool
	}{
		"in use":                      {Deferral{}, true},
		"waiting for the replacement": {Deferral{Awaits: on("t.used")}, false},
		"lost with its server":        {Deferral{Lost: true}, false},
	} {
		p := planOf(map[string][]addr.Dep{"t.deferred": on("t.used")}, &Change{Ref: ref("t.used"), Action: Replace}, &Change{Ref: ref("t.other"), Action: Delete})
		tt.deferral.Existing = []state.Ref{ref("t.deferred")}
		p.Deferred = []*Deferral{&tt.deferral}
		o := order(t, p)
		for s, want := range map[step]bool{remove("t.used"): tt.held, put("t.used"): tt.held, remove("t.other"): false} {
			if got := o.Ops[o.find(s)].Held; got != want {
				t.Errorf("%s: %s is held: %v", name, s, got)
			}
		}
	}
}

func TestClosuresFollowStoredEdges(t *testing.T) {
	s := planOf(map[string][]addr.Dep{"t.a": nil, "t.b": on("t.a"), "t.c": on("t.b"), "t.d": on("t.a")}).Prior
	isB := func(i addr.Instance) bool { return i == ref("t.b").Instance }
	if got := WithDependents(s, isB); len(got) != 2 || !got[ref("t.b")] || !got[ref("t.c")] {
		t.Errorf("dependents: %v", got)
	}
	if got := WithDependencies(s, isB); len(got) != 2 || !got[ref("t.b")] || !got[ref("t.a")] {
		t.Errorf("dependencies: %v", got)
	}
}

func TestOnlyADeleteThatNoPutWaitsForGoesLast(t *testing.T) {
	late := func() Op { return Op{Change: &Change{Action: Delete, CreateFirst: true}, Remove: true} }
	g := &Graph{Ops: []Op{late(), late(), {Change: &Change{Action: Create}}}, Needs: [][]int{nil, nil, {0}}}
	g.RemoveLast(func(*Change) bool { return true })
	if after := g.Downstream([]int{2}); after[0] || !after[1] {
		t.Errorf("the operations need %v", g.Needs)
	}
}
