package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/corbel-iac/corbel/internal/addr"
)

// Record is one atomic change of a state. Its parts apply in the order of its
// fields. A snapshot is the record that makes a state from nothing.
type Record struct {
	// End closes intents.
	End []Ending `json:"end,omitempty"`
	// Drop forgets objects.
	Drop []Ref `json:"drop,omitempty"`
	// Put stores objects.
	Put []Entry `json:"put,omitempty"`
	// Begin opens intents.
	Begin []*Intent `json:"begin,omitempty"`
	// Outputs sets outputs; a nil one is removed.
	Outputs map[string]*Output `json:"outputs,omitempty"`
	// Unbury and Bury remove and add tombstones.
	Unbury []*Tombstone `json:"unbury,omitempty"`
	Bury   []*Tombstone `json:"bury,omitempty"`
	Origin *Origin      `json:"origin,omitempty"`
	// Basis is set on a record that a store refused, if it ends no intent. See State.Basis.
	Basis string `json:"basis,omitempty"`
}

// Entry is an object at its address.
type Entry struct {
	Ref
	Object *Object `json:"object"`
}

// Ending names the intent that a record closes.
type Ending struct {
	Ref
	ID string `json:"id"`
}

// Ending returns what closes i.
func (i *Intent) Ending() Ending { return Ending{i.Ref, i.ID} }

// IsEmpty reports whether r changes nothing.
func (r *Record) IsEmpty() bool {
	return len(r.End)+len(r.Drop)+len(r.Put)+len(r.Begin)+len(r.Outputs)+len(r.Unbury)+len(r.Bury) == 0 && r.Origin == nil
}

// Apply changes s as r says.
func (s *State) Apply(r *Record) {
	for _, e := range r.End {
		if i := s.Intents[e.Ref]; i != nil && i.ID == e.ID {
			delete(s.Intents, e.Ref)
		}
	}
	for _, ref := range r.Drop {
		delete(s.Objects, ref)
	}
	for _, e := range r.Put {
		s.Objects[e.Ref] = e.Object
	}
	for _, i := range r.Begin {
		s.Intents[i.Ref] = i
	}
	for name, o := range r.Outputs {
		if o == nil {
			delete(s.Outputs, name)
		} else {
			s.Outputs[name] = *o
		}
	}
	for _, t := range r.Unbury {
		delete(s.Deleted, t.Key())
	}
	for _, t := range r.Bury {
		s.Deleted[t.Key()] = t
	}
	if r.Origin != nil {
		s.Origin = *r.Origin
	}
}

// Basis returns a digest of the objects and outputs that r would change, as s has them.
func (s *State) Basis(r *Record) string {
	var touched []any
	for _, ref := range r.Drop {
		touched = append(touched, s.Objects[ref])
	}
	for _, e := range r.Put {
		touched = append(touched, s.Objects[e.Ref])
	}
	for _, name := range slices.Sorted(maps.Keys(r.Outputs)) {
		if output, ok := s.Outputs[name]; ok {
			touched = append(touched, name, &output)
		}
	}
	data, _ := json.Marshal(touched) // what a state holds can be encoded
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// Awaits reports whether r may be taken in late, from an emergency file. It may if it is the
// result of calls that s still has in doubt, or if all that it changes is still as it found it.
func (s *State) Awaits(r *Record) bool {
	if len(r.End) == 0 {
		return r.Basis == s.Basis(r)
	}
	for _, e := range r.End {
		if i := s.Intents[e.Ref]; i == nil || i.ID != e.ID {
			return false
		}
	}
	return true
}

// Diff returns the record that turns from into to.
func Diff(from, to *State) *Record {
	r := &Record{Outputs: map[string]*Output{}}
	for ref, i := range from.Intents {
		if !i.Equal(to.Intents[ref]) {
			r.End = append(r.End, i.Ending())
		}
	}
	for _, i := range to.InDoubt() {
		if !i.Equal(from.Intents[i.Ref]) {
			r.Begin = append(r.Begin, i)
		}
	}
	for ref := range from.Objects {
		if to.Objects[ref] == nil {
			r.Drop = append(r.Drop, ref)
		}
	}
	for ref, o := range to.Objects {
		if !o.Equal(from.Objects[ref]) {
			r.Put = append(r.Put, Entry{ref, o})
		}
	}
	slices.SortFunc(r.End, func(a, b Ending) int { return a.Compare(b.Ref) })
	slices.SortFunc(r.Drop, Ref.Compare)
	slices.SortFunc(r.Put, func(a, b Entry) int { return a.Compare(b.Ref) })
	r.diffOutputs(from, to)
	r.diffTombstones(from, to)
	if !reflect.DeepEqual(from.Origin, to.Origin) {
		r.Origin = &to.Origin
	}
	return r
}

func (r *Record) diffOutputs(from, to *State) {
	for name := range from.Outputs {
		if _, ok := to.Outputs[name]; !ok {
			r.Outputs[name] = nil
		}
	}
	for name, o := range to.Outputs {
		if old, ok := from.Outputs[name]; !ok || !old.Equal(o) {
			r.Outputs[name] = &o
		}
	}
}

func (r *Record) diffTombstones(from, to *State) {
	for _, key := range slices.Sorted(maps.Keys(from.Deleted)) {
		if to.Deleted[key] == nil {
			r.Unbury = append(r.Unbury, from.Deleted[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to.Deleted)) {
		if t, old := to.Deleted[key], from.Deleted[key]; old == nil || old.ID != t.ID || !old.Until.Equal(t.Until) {
			r.Bury = append(r.Bury, t)
		}
	}
}

// Equal reports whether o and p would be stored alike.
func (o *Object) Equal(p *Object) bool {
	if o == p || o == nil || p == nil {
		return o == p
	}
	sameJSON := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	return o.Provider == p.Provider && o.Target == p.Target &&
		o.SchemaVersion == p.SchemaVersion && sameJSON(o.Attributes, p.Attributes) && maps.Equal(o.Flatmap, p.Flatmap) &&
		o.Sensitive.Equal(p.Sensitive) && bytes.Equal(o.Private, p.Private) &&
		o.IdentityVersion == p.IdentityVersion && sameJSON(o.Identity, p.Identity) &&
		o.Tainted == p.Tainted && o.Unfinished == p.Unfinished && o.Protected == p.Protected && o.Retained == p.Retained && o.DestroyProvisioner == p.DestroyProvisioner &&
		o.Triggered == p.Triggered && o.CreateFirst == p.CreateFirst && slices.Equal(o.Deps, p.Deps) &&
		maps.EqualFunc(o.Pending, p.Pending, sameJSON) && o.Declaration.Equal(p.Declaration) && o.Changed.Equal(p.Changed)
}

// Equal reports whether d and e would be stored alike. Either may be nil.
func (d *Declaration) Equal(e *Declaration) bool {
	return d == e || d != nil && e != nil && d.Label == e.Label && maps.Equal(d.Given, e.Given) && maps.Equal(d.Values, e.Values)
}

// Equal reports whether i and j would be stored alike. j may be nil.
func (i *Intent) Equal(j *Intent) bool {
	return j != nil && i.ID == j.ID && i.Ref == j.Ref && i.Op == j.Op && i.Time.Equal(j.Time) && i.Planned.Equal(j.Planned) &&
		i.Absent == j.Absent && slices.Equal(i.Existing, j.Existing) && i.Search == j.Search && i.Restore == j.Restore && i.Repeatable == j.Repeatable
}

// Encode returns r as it is stored.
func (r *Record) Encode() ([]byte, error) { return json.Marshal(r) }

// Snapshot returns s as it is stored.
func (s *State) Snapshot() ([]byte, error) { return Diff(New(), s).Encode() }

// DecodeRecord reads a stored record or snapshot. A field that it does not
// know is an error, since ignoring it could lose an object.
func DecodeRecord(data []byte) (*Record, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	r := new(Record)
	if err := dec.Decode(r); err != nil {
		return nil, err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the record's end")
	}
	return r, r.check()
}

func (r *Record) check() error {
	for _, e := range r.Put {
		if e.Object == nil || e.Instance.IsZero() || e.Instance.Resource.Mode == addr.Ephemeral {
			return errors.New("an object has no content or no valid address")
		}
	}
	for _, i := range r.Begin {
		if i == nil || i.Ref.Instance.IsZero() || !slices.Contains([]Op{OpCreate, OpUpdate, OpDelete}, i.Op) || i.Op == OpCreate && i.Planned == nil {
			return errors.New("an intent is incomplete")
		}
	}
	if slices.Contains(r.Bury, nil) || slices.Contains(r.Unbury, nil) {
		return errors.New("a tombstone is empty")
	}
	return nil
}

// Replay returns the state made by a snapshot, which may be empty, and the records after it.
func Replay(snapshot []byte, records [][]byte) (*State, error) {
	s := New()
	if len(snapshot) > 0 {
		r, err := DecodeRecord(snapshot)
		if err != nil {
			return nil, fmt.Errorf("reading the state's snapshot: %w", err)
		}
		s.Apply(r)
	}
	for n, data := range records {
		r, err := DecodeRecord(data)
		if err != nil {
			return nil, fmt.Errorf("reading record %d after the state's snapshot: %w", n+1, err)
		}
		s.Apply(r)
	}
	return s, nil
}
