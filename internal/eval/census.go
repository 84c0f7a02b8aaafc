package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
)

// census counts instances without building the collections that give them: a few lines can
// describe a million elements, and HCL cannot be stopped while it builds them. It may count
// too few, and never more than the run would come to. Its findings only refuse a run; no value comes from them.
//
// One census precedes the run. It takes all instances of a module as one (but see heavyInstance), and evaluates
// nothing that reads what differs among them or what a provider gives: an unknown of no type
// can change even a known result, through a conditional or try. A block that it could not
// count gets a census of its own just before it is expanded, which reads the cells of the run.
type census struct {
	budget
	ev        *Evaluator
	phrases   map[phraseKey]*phrase
	variables map[node]cty.Value
	probes    map[hclsyntax.Expression]hclsyntax.Expression
	// each is the element that a module's for_each has reached, where one instance is counted alone.
	each map[*config.Module]element
	// home is the site that it was made for, during the run.
	home placeKey
	// few is the most instances that a resource block may have and go uncounted.
	few int64
}

func newCensus(ev *Evaluator, from *stepPool) *census {
	return &census{
		budget: budget{pool: from, allowed: freeSteps}, ev: ev,
		phrases: map[phraseKey]*phrase{}, variables: map[node]cty.Value{},
		probes: map[hclsyntax.Expression]hclsyntax.Expression{}, each: map[*config.Module]element{},
		few: MaxBlockInstances / 20,
	}
}

// WithinLimits counts the instances that follow from the configuration and its variables alone,
// and reports an error if those pass a limit. With targets, it counts only blocks that they are sure to reach.
// It must return before anything else is asked of ev.
func (ev *Evaluator) WithinLimits(targets ...addr.Target) bool {
	if len(targets) == 0 {
		targets = everything
	}
	ev.checkTotal(newCensus(ev, newStepPool()).instances(ev.root.config, 1, targets))
	return !ev.overLimit()
}

// everything is the targets that name a whole module, from within it.
var everything = []addr.Target{{}}

// instances counts what one instance of m, of which there are times, is sure to hold, up to just past the limit.
func (c *census) instances(m *config.Module, times int64, targets []addr.Target) (total int64) {
	targets = c.withDependsOn(m, targets)
	for _, r := range sortedResources(m) {
		selects := func(t addr.Target) bool {
			return len(t.Steps) == 0 && (t.Resource == r.Addr || t.IsModule() && r.Addr.Mode != addr.Ephemeral)
		}
		if total <= MaxInstances && slices.ContainsFunc(targets, selects) {
			total += c.copies(m, resourceOf(m, r.Addr), r.Repetition, c.few/times)
		}
	}
	for _, name := range sortedKeys(m.Children) {
		child := m.Children[name]
		inner, reached := targetsIn(targets, name)
		if !reached || total > MaxInstances {
			continue
		}
		n := c.copies(m, named(child, callNode, ""), child.Call.Repetition, 0)
		// Within an instance that is counted alone, counting both ways would double the work at each level.
		if n == 0 || c.heavyInstance(child, inner) && len(c.each) > 0 {
			continue
		}
		total += n * (1 + c.instances(child, min(times*n, MaxInstances), inner))
	}
	return min(total, MaxInstances+1)
}

// heavyInstance counts alone the first instance of m whose each.value may be huge, since the run would build
// that before it expands m. It reports whether there is one.
func (c *census) heavyInstance(m *config.Module, targets []addr.Target) (found bool) {
	if m.Call.ForEach == nil {
		return false
	}
	forEach := c.term(&site{module: m.Parent, of: part{named(m, callNode, ""), repetitionRole}, expr: m.Call.ForEach})
	if !forEach.multiplies {
		return false
	}
	var heavy element
	drawn := 0
	c.elements(forEach, func(item element) bool {
		drawn++
		heavy, found = item, c.weigh(item.value) == heaviest
		return !found && drawn < short
	})
	if found {
		phrases, variables := c.phrases, c.variables
		c.each[m], c.phrases, c.variables = heavy, map[phraseKey]*phrase{}, map[node]cty.Value{}
		c.ev.checkTotal(c.instances(m, 1, targets))
		c.phrases, c.variables = phrases, variables
		delete(c.each, m)
	}
	return found
}

// withDependsOn adds the resources of m that are planned whole before those among targets are expanded.
func (c *census) withDependsOn(m *config.Module, targets []addr.Target) []addr.Target {
	targets = slices.Clone(targets)
	for i := 0; i < len(targets); i++ {
		for _, r := range c.ev.graph.refs[part{resourceOf(m, targets[i].Resource), dependsOnRole}] {
			listed := func(t addr.Target) bool { return len(t.Steps) == 0 && t.Resource == r.resource }
			if len(targets[i].Steps) == 0 && r.kind == refResource && !slices.ContainsFunc(targets, listed) {
				targets = append(targets, addr.Target{Resource: r.resource})
			}
		}
	}
	return targets
}

// targetsIn returns what targets select in every instance of a call, and whether any leads to the call.
func targetsIn(targets []addr.Target, call string) (inner []addr.Target, reached bool) {
	for _, t := range targets {
		switch {
		case len(t.Steps) == 0 && t.IsModule():
			return everything, true
		case len(t.Steps) == 0 || t.Steps[0].Name != call:
			continue
		case t.Steps[0].Key == addr.NoKey:
			inner = append(inner, addr.Target{Steps: t.Steps[1:], Resource: t.Resource})
		}
		reached = true
	}
	return inner, reached
}

// copies counts the instances of the block n in any one instance of m.
func (c *census) copies(m *config.Module, n node, rep config.Repetition, few int64) (found int64) {
	_, expr := repeatedBy(rep)
	switch {
	case expr == nil:
		return 1
	case c.ev.overLimit():
		return 0
	}
	t := c.term(&site{module: m, of: part{n, repetitionRole}, expr: expr})
	settled, hadSteps := false, c.spend(0)
	if rep.ForEach != nil {
		found, settled = c.countKeys(t, few)
	} else {
		v := c.value(t)
		found, settled = c.count(rep, v), v.IsKnown()
	}
	if len(c.each) == 0 {
		c.ev.counted[n] = settled || hadSteps && !c.spend(0)
	}
	return found
}

// foresee counts a block that is about to be expanded, if its collection may be huge.
// It leaves out validating, which also expands the blocks of modules that have no instance.
func (m *module) foresee(n node, rep config.Repetition) {
	ev, of := m.ev, part{n, repetitionRole}
	_, expr := repeatedBy(rep)
	if rep.Count == nil && rep.ForEach == nil || !ev.stopsAtLimit() || ev.counted[n] || !ev.graph.multiplies(m.config, of, expr) {
		return
	}
	c := newCensus(ev, ev.steps)
	defer c.finish()
	s := &site{module: m.config, instance: m, owner: m, of: of, expr: expr}
	c.home = s.key()
	var found int64
	switch t := c.term(s); {
	case !t.multiplies:
	case rep.ForEach != nil:
		found, _ = c.countKeys(t, c.few/m.peers)
	default:
		found = c.count(rep, orUnknown(c.measure(t)))
	}
	ev.checkTotal(ev.foreseen.Add(found))
}

// count reads v as the value of a block's count or enabled.
func (c *census) count(rep config.Repetition, v cty.Value) (n int64) {
	take := func(count int) bool { n = int64(count); return false }
	if rep.Count == nil {
		parseEnabled(v, take)
	} else if _, _, problem := parseCount(least(v), take); problem == overBlockLimit {
		c.ev.refuse(invalidArgument("count", rep.Count, problem))
	}
	return n
}

// countKeys counts the distinct keys of a for_each, and says whether it came to their end.
// Up to few are not worth evaluating twice, and count as one.
func (c *census) countKeys(forEach *term, few int64) (n int64, ended bool) {
	// A loop that does not group fails on a repeated key, so even unknown ones are distinct.
	_, expr := c.definition(forEach)
	loop, isLoop := expr.(*hclsyntax.ForExpr)
	allDiffer := isLoop && loop.KeyExpr != nil && !loop.Group

	seen := map[string]bool{}
	var waiting []*term
	ended = c.keys(forEach, func(key *term) bool {
		// The first is evaluated at once, so that waiting for what it reads comes within the free steps.
		if waiting = append(waiting, key); n > 0 && n+int64(len(waiting)) <= few {
			return true
		}
		for ; len(waiting) > 0; waiting = waiting[1:] {
			switch name := c.value(waiting[0]); {
			case !name.IsKnown() && allDiffer:
				n++
			case name.Type() != cty.String || !isPlain(name):
				return false
			case !seen[name.AsString()]:
				seen[name.AsString()] = true
				n++
			}
		}
		return n <= MaxBlockInstances
	})
	if n > MaxBlockInstances {
		c.ev.refuse(invalidArgument("for_each", forEach.expr, overBlockLimit))
	}
	return n, ended
}

func (c *census) precedesRun() bool { return c.home == placeKey{} }

// step reports whether one more element may be drawn.
func (c *census) step() bool { return c.spend(1) && !c.ev.overLimit() }
