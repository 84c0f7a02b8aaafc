package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel"
	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/jsonplan"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/run"
	"github.com/corbel-iac/corbel/internal/state"
)

// Plan is a plan ready to be shown.
type Plan struct {
	// changes has no plain no-ops.
	changes []*change
	// later is what later rounds may do with no further approval.
	later []*change
	drift []*change
	// read holds, by address, the attributes that the changes read; "" stands for all.
	read    map[string][]string
	outputs []output
	extras  jsonplan.Extension
	// planned has every change, no-ops included.
	planned []*plan.Change
	// stack and workspace are empty if they are not known.
	stack, workspace string
}

// objectRef names an object as events do.
type objectRef struct {
	Address string
	Deposed string
}

func refOf(ref state.Ref) objectRef { return objectRef{ref.Instance.String(), ref.Deposed} }

func (r objectRef) String() string { return objectName(r.Address, r.Deposed) }

// change is what happens, or has happened, to one object.
type change struct {
	objectRef
	instance addr.Instance
	// label is what a program in another language calls the object, or "".
	label string
	// names is nil for a configuration in HCL.
	names run.Vocabulary
	// movedFrom is zero unless the object moves.
	movedFrom addr.Instance
	reason    plan.Reason
	action    symbol
	importing *plan.Import
	values    delta
	extras    jsonplan.Notes
	// mayStay is set on a replacement that only values which are not known yet force.
	mayStay bool
	// retains is set if the old object is forgotten because of destroy = false.
	retains bool
}

func (c *change) causes() []jsonplan.Cause {
	return slices.Concat(c.extras.Causes, c.extras.OtherCauses)
}

// differs reports whether a cause names anything that is known to differ.
func differs(c jsonplan.Cause) bool { return len(c.Reads)+len(c.Changed)+len(c.Calls) > 0 }

type output struct {
	delta
	sensitive bool
}

var actionSymbols = map[plan.Action]symbol{
	plan.NoOp: same, plan.Create: added, plan.Read: reading, plan.Update: changed,
	plan.Replace: deleteFirst, plan.Delete: removed, plan.Forget: dropped,
}

// ReadPlan prepares a plan for showing.
func ReadPlan(p *corbel.Plan) (*Plan, error) {
	made := (*run.Plan)(p).Contents()
	cfg, schemas := (*run.Plan)(p).Sources()
	shown, err := newPlan(made, jsonplan.NewExtension(made), jsonplan.RelevantDrift(made, cfg), schemas)
	if err != nil {
		return nil, err
	}
	if names := (*run.Plan)(p).Vocabulary(); names != nil {
		shown.reword(names)
	}
	shown.stack, shown.workspace = (*run.Plan)(p).Names()
	return shown, nil
}

func newPlan(made *plan.Plan, extras jsonplan.Extension, relevant []jsonplan.RelevantAttribute, schemas jsonplan.Schemas) (*Plan, error) {
	p := &Plan{extras: extras, read: map[string][]string{}, planned: slices.Concat(made.Changes, made.Later)}
	types := newShapes(schemas)
	var err error
	for _, noted := range extras.Changes {
		if p.changes, err = appendChange(p.changes, noted.Change, noted.Notes, types); err != nil {
			return nil, err
		}
	}
	for _, drifted := range made.Drift {
		if p.drift, err = appendChange(p.drift, drifted, jsonplan.Notes{}, types); err != nil {
			return nil, err
		}
	}
	if err := types.catalog.Err(); err != nil {
		return nil, err
	}
	for _, r := range relevant {
		name := ""
		if len(r.Attribute) > 0 {
			name, _ = r.Attribute[0].(string)
		}
		p.read[r.Resource] = append(p.read[r.Resource], name)
	}
	for _, name := range sortedKeys(made.Outputs) {
		if c := made.Outputs[name]; c.Action != plan.NoOp {
			p.outputs = append(p.outputs, newOutput(name, c))
		}
	}
	if err := p.checkDepth(); err != nil {
		return nil, err
	}
	p.maskCopies()
	isLater := func(c *change) bool { return c.extras.Deferred }
	p.later = slices.DeleteFunc(slices.Clone(p.changes), func(c *change) bool { return !isLater(c) })
	slices.SortStableFunc(p.later, func(a, b *change) int { return a.instance.Compare(b.instance) })
	p.changes = slices.DeleteFunc(p.changes, isLater)
	return p, nil
}

// checkDepth refuses a plan with a value that neither a saved plan nor the state could hold.
func (p *Plan) checkDepth() error {
	const format = "The plan cannot be shown\nThe value of %s is nested more than %d levels deep. Give it a flatter one."
	for _, c := range p.changes {
		if c.values.after.tooDeep() {
			return fmt.Errorf(format, c, deepestValue)
		}
	}
	for _, o := range p.outputs {
		if o.after.tooDeep() {
			return fmt.Errorf(format, "the output "+quote(o.name), deepestValue)
		}
	}
	return nil
}

// appendChange adds planned to changes, unless there is nothing to say of it.
func appendChange(changes []*change, planned *plan.Change, notes jsonplan.Notes, types shapes) ([]*change, error) {
	c := &change{objectRef: refOf(planned.Ref), instance: planned.Instance, reason: planned.Reason, importing: planned.Import, extras: notes}
	var known bool
	if c.action, known = actionSymbols[planned.Action]; !known {
		return nil, fmt.Errorf("the plan has the unknown action %q for %s", planned.Action, c)
	}
	switch {
	case planned.Action != plan.Replace:
	case planned.Retains && planned.CreateFirst:
		c.action = forgetLast
	case planned.Retains:
		c.action = forgetFirst
	case planned.CreateFirst:
		c.action = createFirst
	}
	c.retains = planned.Retains
	c.mayStay = planned.MayNotReplace()
	if planned.From != planned.Instance {
		c.movedFrom = planned.From
	}
	if c.action == same && c.movedFrom.IsZero() && c.importing == nil && !notes.TakenBack {
		return changes, nil
	}
	block := types.catalog.Resource(planned.Provider.Provider, planned.Instance.Resource).Block
	form := types.of(block)
	object := func(v cty.Value, sensitive state.Paths) *value {
		return newValue(v, jsonplan.NewPathTree(sensitive, block.SensitivePaths(v)), form).orAbsent()
	}
	c.values = delta{
		before: object(planned.Before, planned.BeforeSensitive),
		after:  object(planned.After, planned.AfterSensitive),
		shape:  form,
		forced: jsonplan.NewPathTree(planned.ForcedBy),
	}
	c.values.forced.Whole = false // only an attribute can force a replacement
	if c.action == dropped {
		c.values.after = c.values.before
	}
	return append(changes, c), nil
}

// newOutput masks both sides if either is sensitive: they may be the same secret.
func newOutput(name string, c *plan.OutputChange) output {
	o := output{delta: delta{name: name, shape: anyShape}, sensitive: c.BeforeSensitive || c.AfterSensitive}
	secret := &jsonplan.PathTree{Whole: o.sensitive}
	if c.Action != plan.Create {
		o.before = newValue(c.Before, secret, anyShape)
	}
	if c.Action != plan.Delete {
		o.after = newValue(c.After, secret, anyShape)
	}
	return o
}

func indexChanges(changes []*change) map[objectRef]*change {
	index := make(map[objectRef]*change, len(changes))
	for _, c := range changes {
		index[c.objectRef] = c
	}
	return index
}

// maskCopies takes an object's drift and its change together, since the marks
// of the configuration are only on the change.
func (p *Plan) maskCopies() {
	drifted := indexChanges(p.drift)
	for _, c := range p.changes {
		values := []*value{c.values.before, c.values.after}
		if d := drifted[c.objectRef]; d != nil {
			values = append(values, d.values.before, d.values.after)
			for _, v := range values[2:] {
				v.maskLike(c.values.before)
				v.maskLike(c.values.after)
			}
			delete(drifted, c.objectRef)
		}
		maskCopies(values...)
	}
	for _, d := range drifted {
		maskCopies(d.values.before, d.values.after)
	}
}

// tally counts changes as the summary line does.
type tally struct {
	Import int `json:"import"`
	Add    int `json:"add"`
	Change int `json:"change"`
	Remove int `json:"remove"`
	Forget int `json:"forget"`
}

func (p *Plan) tally() tally {
	var t tally
	for _, c := range p.changes {
		if c.importing != nil {
			t.Import++
		}
		if c.instance.Resource.Mode == addr.Data {
			continue
		}
		for sym, n := range map[symbol]*int{added: &t.Add, changed: &t.Change, removed: &t.Remove, dropped: &t.Forget} {
			if strings.Contains(string(c.action), string(sym)) {
				*n++
			}
		}
	}
	return t
}

// describe words the counts with a verb for each; the first and the last are left out if zero.
func (t tally) describe(imported, add, change, destroy, forget string) string {
	text := fmt.Sprintf("%d %s, %d %s, %d %s", t.Add, add, t.Change, change, t.Remove, destroy)
	if t.Import > 0 {
		text = fmt.Sprintf("%d %s, %s", t.Import, imported, text)
	}
	if t.Forget > 0 {
		text += fmt.Sprintf(", %d %s", t.Forget, forget)
	}
	return text + "."
}

func (t tally) planned() string {
	return t.describe("to import", "to add", "to change", "to destroy", "to forget")
}

// hasActions reports whether any object changes, now or in a later round. The
// read of a check block's data source happens in every run, and does not count.
func (p *Plan) hasActions() bool {
	return len(p.extras.Deferred) > 0 ||
		slices.ContainsFunc(p.changes, func(c *change) bool { return c.reason != plan.BecauseCheck })
}

// shownDrift is all drift in a refresh-only plan. Otherwise it is the part that
// the plan reads or undoes: the rest is mostly providers normalising values.
func (p *Plan) shownDrift() []*change {
	if p.extras.Mode == plan.RefreshOnly {
		return p.drift
	}
	planned := indexChanges(p.changes)
	var shown []*change
	for _, d := range p.drift {
		read, c := p.read[d.Address], planned[d.objectRef]
		matters := func(name string) bool {
			return slices.Contains(read, name) || slices.Contains(read, "") ||
				c != nil && c.values.after != nil && c.values.field(name).symbol() != same
		}
		if d.action == removed && (c != nil || read != nil) || d.action == changed && slices.ContainsFunc(d.drifted(), matters) {
			shown = append(shown, d)
		}
	}
	return shown
}

// drifted names the attributes that differ by more than null against empty.
func (c *change) drifted() []string {
	var names []string
	for _, f := range c.values.fields() {
		if f.symbol() != same && (!f.before.isEmpty() || !f.after.isEmpty()) {
			names = append(names, f.name)
		}
	}
	return names
}
