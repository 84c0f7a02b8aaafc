// Package state is what Corbel remembers between runs: objects, the calls that
// were begun and not seen to end, and the records that change both.
package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/corbel-iac/corbel/internal/addr"
)

// State is not safe for concurrent use. What its maps point to never changes:
// to alter an Object, store a copy.
type State struct {
	Objects map[Ref]*Object
	// Intents are the changing calls that have no result: the objects in doubt.
	Intents map[Ref]*Intent
	Outputs map[string]Output
	// Deleted holds the objects that this state deleted and could restore, by Tombstone.Key.
	Deleted map[string]*Tombstone
	Origin  Origin
}

// Origin is what a state keeps of the tfstate it came from: what that engine
// needs to accept it back, and how that engine read the configuration.
type Origin struct {
	// Lineage and Serial are those of the imported tfstate, if there was one.
	Lineage string `json:"lineage,omitempty"`
	Serial  uint64 `json:"serial,omitempty"`
	// Engine is its terraform_version.
	Engine string `json:"engine,omitempty"`
	// Hosts holds the hostnames that were spelled otherwise than in addr.Provider.
	Hosts map[addr.Provider]string `json:"hosts,omitempty"`
	// KeepCR is set if Terraform or OpenTofu applied the state. Heredocs then keep the
	// carriage returns of a file with CRLF, as they did there, or their values would change.
	KeepCR bool `json:"keep_cr,omitempty"`
}

// New returns a state in which nothing exists.
func New() *State {
	return &State{
		Objects: map[Ref]*Object{},
		Intents: map[Ref]*Intent{},
		Outputs: map[string]Output{},
		Deleted: map[string]*Tombstone{},
	}
}

// Clone returns a state that can change without changing s.
func (s *State) Clone() *State {
	return &State{maps.Clone(s.Objects), maps.Clone(s.Intents), maps.Clone(s.Outputs), maps.Clone(s.Deleted), s.Origin}
}

// Current returns the object of an instance, or nil.
func (s *State) Current(i addr.Instance) *Object { return s.Objects[Ref{Instance: i}] }

// Knows reports whether an instance has a current object, or a call in doubt.
func (s *State) Knows(i addr.Instance) bool {
	return s.Current(i) != nil || s.Intents[Ref{Instance: i}] != nil
}

// Refs lists the objects in order.
func (s *State) Refs() []Ref { return slices.SortedFunc(maps.Keys(s.Objects), Ref.Compare) }

// InDoubt lists the intents in the order of their addresses.
func (s *State) InDoubt() []*Intent {
	return slices.SortedFunc(maps.Values(s.Intents), func(a, b *Intent) int { return a.Ref.Compare(b.Ref) })
}

// Ref names an instance's current object, or one that create_before_destroy
// has deposed and not yet deleted.
type Ref struct {
	Instance addr.Instance `json:"address"`
	Deposed  string        `json:"deposed,omitempty"`
}

func (r Ref) String() string {
	if r.Deposed == "" {
		return r.Instance.String()
	}
	return r.Instance.String() + " (deposed object " + r.Deposed + ")"
}

// Compare orders by instance, the current object first.
func (r Ref) Compare(o Ref) int {
	return cmp.Or(r.Instance.Compare(o.Instance), strings.Compare(r.Deposed, o.Deposed))
}

// Object is one remote object or the last result of a data source. Its
// attributes stay JSON until a schema is at hand.
type Object struct {
	Provider addr.ProviderConfig `json:"provider"`
	// Target is the fingerprint of where the object lives, or "".
	Target string `json:"target,omitempty"`

	SchemaVersion   int64             `json:"schema_version,omitempty"`
	Attributes      json.RawMessage   `json:"attributes,omitempty"`
	Flatmap         map[string]string `json:"flatmap,omitempty"`
	Sensitive       Paths             `json:"sensitive,omitempty"`
	Private         []byte            `json:"private,omitempty"`
	IdentityVersion int64             `json:"identity_version,omitempty"`
	Identity        json.RawMessage   `json:"identity,omitempty"`

	Tainted bool `json:"tainted,omitempty"`
	// Unfinished is set if its create was cut short or gave no answer. The object may
	// not be ready, and may lack the arguments that no read can see.
	Unfinished bool `json:"unfinished,omitempty"`
	// Protected is prevent_destroy, and DestroyProvisioner says that its block has one.
	// Both are kept here for when the block is gone.
	Protected          bool `json:"protected,omitempty"`
	DestroyProvisioner bool `json:"destroy_provisioner,omitempty"`
	// Retained is destroy = false: the object is forgotten wherever it would be deleted.
	Retained bool `json:"retained,omitempty"`
	// Triggered is set while replace_triggered_by may owe the object a replacement. It is a
	// digest of what the object watches, from before the change that was to trigger it.
	Triggered string `json:"triggered,omitempty"`
	// CreateFirst is create_before_destroy, whether written or spread from a dependent.
	CreateFirst bool       `json:"create_first,omitempty"`
	Deps        []addr.Dep `json:"deps,omitempty"`
	// Pending holds, by top-level attribute, the values of an update that was
	// sent and not seen to succeed. Attributes holds those from before it.
	Pending map[string]json.RawMessage `json:"pending,omitempty"`
	// Declaration is nil unless the object is from a CDK app or a template.
	Declaration *Declaration `json:"declaration,omitempty"`
	// Changed is when Corbel last created or updated the object.
	Changed time.Time `json:"changed,omitzero"`
}

// Declaration is what a program said of an object when that was last applied.
type Declaration struct {
	// Label is the program's own name for it.
	Label string `json:"label"`
	// Given counts the arguments and nested blocks that it set, by a path of names with dots between.
	Given map[string]int `json:"given,omitempty"`
	// Values holds those that it gave to the arguments which something else changes too.
	Values map[string]string `json:"values,omitempty"`
}

// Op is a kind of changing call.
type Op string

// The changing calls.
const (
	OpCreate Op = "create"
	OpUpdate Op = "update"
	OpDelete Op = "delete"
)

// Intent is a changing call that was about to be made.
type Intent struct {
	ID   string    `json:"id"`
	Ref  Ref       `json:"ref"`
	Op   Op        `json:"op"`
	Time time.Time `json:"time"`
	// Planned is the object that a create was to make, with null for what was unknown.
	Planned *Object `json:"planned,omitempty"`
	// Absent says that a look just before a create found no such object.
	Absent bool `json:"absent,omitempty"`
	// Existing holds digests of what that look did find: the value of the one object of the
	// planned name, or the key of each object that a search listed.
	Existing []string `json:"existing,omitempty"`
	// Search identifies that search, if there was one.
	Search string `json:"search,omitempty"`
	// Restore says that the create brings back an object that this state deleted.
	Restore bool `json:"restore,omitempty"`
	// Repeatable says that the create can simply be made again.
	Repeatable bool `json:"repeatable,omitempty"`
}

// Tombstone remembers a deleted object that its service keeps for a while.
type Tombstone struct {
	Type   string    `json:"type"`
	Name   string    `json:"name"`
	Target string    `json:"target,omitempty"`
	ID     string    `json:"id"`
	Until  time.Time `json:"until"`
}

// Key identifies the name that the object holds.
func (t *Tombstone) Key() string { return t.Type + "\x00" + t.Target + "\x00" + t.Name }
