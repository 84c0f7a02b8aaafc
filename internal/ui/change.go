package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/valuetext"
)

// headline says what happens to the object, after its name. One that only moves has none: see title.
func (c *change) headline() string {
	switch {
	case c.extras.Deferred && c.action == added:
		return "will be created in a later round"
	case c.extras.Deferred && c.importing != nil:
		return "will be imported in a later round"
	case c.extras.Deferred:
		return "will be updated in a later round"
	}
	switch c.action {
	case added:
		if c.extras.Restores {
			return "will be restored"
		}
		return "will be created"
	case reading:
		return "will be read during apply"
	case changed:
		return "will be updated in-place"
	case removed:
		return "will be destroyed"
	case dropped:
		return "will be removed from the state, but will not be destroyed"
	case same:
		if c.extras.TakenBack {
			return "will be taken back"
		}
		if c.extras.Adopted {
			return "will be adopted"
		}
		return "will be imported"
	}
	switch c.reason {
	case plan.BecauseTainted:
		return "is tainted, so must be replaced"
	case plan.BecauseRequested:
		return "will be replaced, as requested"
	case plan.BecauseTriggered:
		return "will be replaced due to changes in replace_triggered_by"
	}
	if c.mayStay {
		return "may be replaced"
	}
	return "must be replaced"
}

// title is the object's name and its headline.
func (c *change) title() (name, rest string) {
	if c.action == same && c.importing == nil && !c.extras.TakenBack {
		return objectName(c.movedFrom.String(), c.Deposed), "has moved to " + Text(c.Address)
	}
	return objectName(cmp.Or(c.label, c.Address), c.Deposed), c.headline()
}

// because explains a delete or a read, or is empty.
func (c *change) because() string {
	key := c.instance.Key.String()
	switch c.reason {
	case plan.BecauseNoBlock:
		if c.label != "" {
			return "because the program does not declare it"
		}
		return "because " + c.instance.Resource.String() + " is not in configuration"
	case plan.BecauseNoModule:
		return "because " + string(c.instance.Module) + " is not in configuration"
	case plan.BecauseNoMoveTarget:
		return "because " + c.movedFrom.String() + " was moved to " + c.Address + ", which is not in configuration"
	case plan.BecauseCountIndex:
		return "because index " + key + " is out of range for count"
	case plan.BecauseEachKey:
		return "because key " + key + " is not in for_each map"
	case plan.BecauseDisabled:
		return "because enabled is false"
	case plan.BecauseRepetition:
		switch _, isString := c.instance.Key.AsString(); {
		case c.instance.Key == addr.NoKey:
			return "because resource uses count or for_each"
		case isString:
			return "because resource does not use for_each"
		}
		return "because resource does not use count"
	case plan.BecauseConfigUnknown:
		return "config refers to values not yet known"
	case plan.BecauseDependency:
		return "depends on a resource or a module with changes pending"
	case plan.BecauseCheck:
		return "config will be reloaded to verify a check block"
	}
	return ""
}

var skipReasons = map[plan.SkipReason]string{
	plan.SkipTainted:     "it is tainted",
	plan.SkipCreateFirst: "it is replaced under create_before_destroy",
	plan.SkipNoBlock:     "its block is gone; a removed block can hold the provisioner",
}

// remarks are the lines under the headline. They are not yet safe to print.
func (c *change) remarks() []string {
	var all []string
	add := func(when bool, text string) {
		if when {
			all = append(all, text)
		}
	}
	e, because := c.extras, c.because()
	add(because != "", because)
	retainedBy, freed := "lifecycle.destroy is false", "first"
	if c.names != nil {
		retainedBy = c.names.Retention()
		if c.names.DeletesLast() {
			freed = "only later, so this may be refused"
		}
	}
	add(c.retains, retainedBy+", so the existing object is left in place, and is no longer managed")
	add(c.Deposed != "", "left over from a partially-failed replacement of this instance")
	add(!c.movedFrom.IsZero() && (c.action != same || c.importing != nil), "moved from "+c.movedFrom.String())
	if c.importing != nil && !e.Deferred {
		add(e.Adopted, "its create was in doubt, and this object matches what was planned")
		id := c.importID()
		if id == c.importing.ID {
			id = quote(id)
		}
		add(c.importing.ID != "", "imported from "+id)
		add(c.importing.ID == "" && !e.Adopted, "imported by its identity")
		add(c.action == deleteFirst || c.action == createFirst, "Warning: this will destroy the imported resource")
	}
	add(e.EveryInstance, "this stands for each new instance; how many there are is not known yet")
	switch pending := strings.Join(e.Pending, ", "); {
	case len(e.Redrawn) > 0:
		add(true, "gets the new value of "+strings.Join(valuetext.Addresses(e.Redrawn), ", ")+", so that it agrees with the others that do")
	case e.Unfinished && pending != "":
		add(true, "its create did not finish, so this sends "+pending+" again")
	case e.Unfinished:
		add(true, "its create did not finish")
	case pending != "":
		add(true, "an earlier update did not finish, so this sends "+pending+" again")
	}
	add(e.SkipsProvisioner != "", "Warning: its destroy provisioner will not run, because "+skipReasons[e.SkipsProvisioner])
	add(e.Restores, "the deleted object of this name is restored, emptied, and given the configured values")
	add(e.Tentative && c.action == removed, "unless the program declares it once more of its values are known")
	add(e.Tentative && c.action != removed, "this waits for a value, and is then planned again; if the value is as before, less or nothing happens")
	add(e.TakenBack, "the object from before the failed replacement fits the configuration, and is current again")
	add(!e.KeptAs.IsZero(), "the same remote object as "+e.KeptAs.String()+", which stays")
	add(e.Harmless, "this may become a replacement, which loses nothing")
	add(e.StandsInFor != "", "through "+e.Provider+", which has the same target as the removed "+e.StandsInFor)
	for _, other := range e.Follows {
		add(true, "the same remote object as "+refOf(other).String()+", which is destroyed "+freed)
	}
	return all
}

// importID hides an id that is, or holds, one of the object's secrets: a password is imported by its value.
func (c *change) importID() string {
	id, secret := c.importing.ID, false
	for _, v := range [...]*value{c.values.before, c.values.after} {
		v.eachString(false, func(s *value, sensitive bool) {
			secret = secret || sensitive && (s.text == id || len(s.text) >= shortestSecret && strings.Contains(id, s.text))
		})
	}
	if secret {
		return sensitiveText
	}
	return id
}

func (p *page) comment(parts ...string) {
	if p.margin == besideText {
		p.put("  ")
	}
	p.put("# ")
	p.line(parts...)
}

// change writes a planned change.
func (p *page) change(c *change) {
	name, rest := c.title()
	if strings.Contains(string(c.action), string(removed)) {
		rest = p.paint(red, rest)
	}
	p.comment(p.paint(bold, name), " ", rest)
	for _, remark := range c.remarks() {
		for _, line := range wrap("("+Text(remark)+")", p.Width-len("  # ")) {
			p.comment(line)
		}
	}
	p.object(c)
}

// drift writes a change that was made outside.
func (p *page) drift(c *change) {
	switch c.action {
	case removed:
		p.comment(p.paint(bold, c.String()), " has been deleted")
		// Its identifying attributes say enough.
		gone := *c
		gone.values.after = gone.values.before
		c = &gone
	case same:
		p.comment(p.paint(bold, Text(c.movedFrom.String())), " has moved to ", c.String())
	default:
		p.comment(p.paint(bold, c.String()), " has changed")
	}
	p.object(c)
}

// object writes the block of a change.
func (p *page) object(c *change) {
	d := c.values
	p.start(0, c.action)
	if c.label == "" {
		p.put(opening(c.instance.Resource))
	} else {
		p.put(Text(c.Address), " ")
	}
	if d.masked() || !d.either().is(objectKind) {
		differ{page: p}.value(d, 0, "", "")
	} else {
		differ{page: p, whole: c.importing != nil, lenient: c.action != changed}.body(d, c.fields(), 0, "", "")
	}
	p.line()
	p.gap()
}

// fields returns the object's attributes and blocks, with what is pending marked.
func (c *change) fields() []delta {
	fields := c.values.fields()
	for i := range fields {
		fields[i].resent = slices.Contains(c.extras.Pending, fields[i].name)
	}
	return fields
}
