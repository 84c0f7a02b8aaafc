package engine

import (
	"maps"
	"sync"

	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// settings keeps a round from undoing the settings of an object before it deletes the object.
// They get no call, and leave the state once their owner is gone. So a failed delete changes nothing.
type settings struct {
	owners map[*plan.Change]*plan.Change

	mu sync.Mutex
	// waiting has an entry for each owner whose delete has not begun.
	waiting map[*plan.Change][]*task
}

func findSettings(pass *pass, p *plan.Plan) *settings {
	s := &settings{owners: findParts(pass.rules, p), waiting: map[*plan.Change][]*task{}}
	if composite, ok := pass.program.(program.Composite); ok {
		maps.Copy(s.owners, composite.Settings(p.Changes))
	}
	for _, owner := range s.owners {
		s.waiting[owner] = nil
	}
	return s
}

// leaveToOwner reports whether a delete is of a setting, and is now up to the delete of its owner.
func (s *settings) leaveToOwner(t *task) bool {
	if t.change.Action == plan.Replace && !t.change.CreateFirst {
		return false // its successor needs the address
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := s.owners[t.change]
	others, ok := s.waiting[owner]
	if ok {
		s.waiting[owner] = append(others, t)
	}
	return ok
}

// take returns the deletes that were left to an owner.
func (s *settings) take(owner *plan.Change) []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.waiting[owner]
	delete(s.waiting, owner)
	return left
}

// dropSettings follows the delete of their owner. After a crash between the two, the next refresh finds them gone.
func (t *task) dropSettings(settings []*task) {
	for _, setting := range settings {
		t.applier.journal.record(&state.Record{Drop: []state.Ref{setting.report.Ref}})
		for _, kind := range []EventKind{Started, Finished} {
			t.pass.emit(Event{Kind: kind, Round: t.pass.round, Ref: setting.report.Ref, Provider: setting.change.Provider, Action: plan.Delete})
		}
	}
	t.applier.steps[t.n].settings = len(settings)
}
