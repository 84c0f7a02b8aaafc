package eval

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
)

// Membership is the count, for_each or enabled that brings an instance in, or leaves it out.
type Membership struct {
	// Module is the address of the call that has the argument, or empty if the resource has it.
	Module   string
	Argument string
	Sources
}

// Membership explains an instance that is only in the configuration, or only in the state.
// Its sources are empty if no argument that decides on the instance reads anything.
func (p *Past) Membership(a addr.Instance) Membership {
	m := p.root
	for _, step := range a.Module.Steps() {
		if m.config.Children[step.Name] == nil {
			return Membership{}
		}
		c := m.call(step.Name)
		n, present := c.index[step.Key]
		if repeat := p.callRepetition(m, c.config); repeat != nil && (!present || !p.occupies(c.instances[n].addr)) {
			if s := repeat.decides(c.expansion, step.Key); !s.Empty() {
				argument, _ := repeatedBy(c.config.Call.Repetition)
				return Membership{string(m.addr.Child(step.Name, addr.NoKey)), argument, s}
			}
		}
		if !present {
			return Membership{}
		}
		m = c.instances[n]
	}
	if r := m.config.Resources[a.Resource]; r != nil {
		if repeat := p.repetition(m, resourceOf(m.config, r.Addr), r.Repetition); repeat != nil {
			argument, _ := repeatedBy(r.Repetition)
			return Membership{Argument: argument, Sources: repeat.decides(m.block(r.Addr).expansion, a.Key)}
		}
	}
	return Membership{}
}

// occupies reports whether the state has an object in a module instance.
func (p *Past) occupies(m addr.ModuleInstance) bool {
	return p.occupied.get(func() map[addr.ModuleInstance]bool {
		all := map[addr.ModuleInstance]bool{}
		for a := range p.history.Instances() {
			if all[a.Module] {
				continue
			}
			for steps := a.Module.Steps(); len(steps) > 0; steps = steps[:len(steps)-1] {
				all[addr.ModuleInstanceOf(steps)] = true
			}
		}
		return all
	})[m]
}

// decides returns what makes a repetition give a key, or not give it.
func (pl *place) decides(x *expansion, key addr.Key) Sources {
	if !x.known || x.absence(key) == WrongRepetition {
		return Sources{}
	}
	var at path
	if x.kind == keyed && !pl.valueNow(pl.expr).Type().IsSetType() {
		at = path{key.Value()}
	}
	s := pl.part(at)
	if !s.Differ() {
		return s
	}
	_, is := x.index[key]
	if keys := pl.keysThen(x); keys != nil && keys[key] == is {
		return s.Steady()
	}
	return s
}

// keepsKeys reports whether a repetition is known to have given the keys that it gives now.
func (pl *place) keepsKeys(x *expansion) bool {
	if !pl.part(nil).Differ() {
		return true
	}
	keys := pl.keysThen(x)
	for key := range x.index {
		if !keys[key] {
			return false
		}
	}
	return keys != nil && len(keys) == len(x.index)
}

// keysThen returns nil if the keys are not known.
func (pl *place) keysThen(x *expansion) map[addr.Key]bool {
	return pl.keys.get(func() map[addr.Key]bool {
		parse := [...]func(cty.Value, func(int) bool) ([]repetition, bool, string){single: parseEnabled, counted: parseCount, keyed: parseForEach}[x.kind]
		items, known, _ := parse(pl.valueThen(pl.expr), func(int) bool { return true })
		if !known {
			return nil
		}
		keys := make(map[addr.Key]bool, len(items))
		for _, item := range items {
			keys[item.key] = true
		}
		return keys
	})
}
