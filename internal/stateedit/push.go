package stateedit

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/state"
	"github.com/corbel-iac/corbel/internal/store"
	"github.com/corbel-iac/corbel/internal/tfstate"
)

// Push readies a tfstate to replace the current state, which log holds. Unless forced, it must
// descend from that state. It returns the creates that stay in doubt.
func Push(log *store.Log, current, pushed *state.State, force bool) (inDoubt []state.Ref, _ error) {
	lineage := cmp.Or(current.Origin.Lineage, log.Lineage())
	serial := current.Origin.Serial + log.Head().Position
	switch {
	case force || len(current.Objects)+len(current.Intents)+len(current.Outputs) == 0:
	case pushed.Origin.Lineage != lineage:
		return nil, problem.New(nil, "The state file is of another lineage", "Its lineage is %q, and this state's is %q. To replace the state all the same, use -force.", pushed.Origin.Lineage, lineage)
	case pushed.Origin.Serial < serial:
		return nil, problem.New(nil, "The state file is older than the state", "Its serial is %d, and this state's is %d. To go back to it all the same, use -force.", pushed.Origin.Serial, serial)
	}
	pushed.Origin.KeepCR = pushKeepsCR(current, pushed, lineage)
	pushed.Origin.Serial = max(pushed.Origin.Serial, current.Origin.Serial)
	return carryOver(current, pushed), nil
}

// carryOver gives pushed what a tfstate cannot hold, for the objects that are
// still the same ones. It returns the creates that stay in doubt.
func carryOver(current, pushed *state.State) (inDoubt []state.Ref) {
	pushed.Deleted = current.Deleted
	kept := map[state.Ref]bool{}
	for ref, o := range pushed.Objects {
		if old := current.Objects[ref]; old != nil && sameObject(old, o) {
			merged := *o
			merged.Target = old.Target
			merged.Pending = old.Pending
			merged.Declaration = old.Declaration
			merged.Changed = old.Changed
			merged.Unfinished = old.Unfinished
			merged.Protected = old.Protected
			merged.Retained = o.Retained || old.Retained // Terraform drops the flag from a tfstate
			merged.DestroyProvisioner = old.DestroyProvisioner
			pushed.Objects[ref] = &merged
			kept[ref] = true
		}
	}
	for _, intent := range current.InDoubt() {
		unsettled := intent.Op == state.OpCreate && pushed.Objects[intent.Ref] == nil
		if unsettled || kept[intent.Ref] {
			pushed.Intents[intent.Ref] = intent
		}
		if unsettled {
			inDoubt = append(inDoubt, intent.Ref)
		}
	}
	return inDoubt
}

func sameObject(a, b *state.Object) bool {
	if id := a.ID(); id != "" {
		return id == b.ID()
	}
	var x, y bytes.Buffer
	return json.Compact(&x, a.Attributes) == nil && json.Compact(&y, b.Attributes) == nil && bytes.Equal(x.Bytes(), y.Bytes())
}

// pushKeepsCR decides how heredocs are read after a push. A tool that only edits a pulled
// tfstate, as `tofu state mv` does, drops its note that the values hold no carriage returns.
// So a descendant of such a state changes the reading only if it has gained some.
func pushKeepsCR(current, pushed *state.State, lineage string) bool {
	descends := pushed.Origin.Lineage == lineage && pushed.Origin.Serial > current.Origin.Serial
	if !pushed.Origin.KeepCR || current.Origin.KeepCR || !descends {
		return pushed.Origin.KeepCR
	}
	return countCRLF(pushed) > countCRLF(current)
}

func countCRLF(s *state.State) int {
	text, _, _ := tfstate.Write(s, "", 0) // a state that cannot be written counts as having none
	return bytes.Count(text, []byte(`\r\n`))
}
