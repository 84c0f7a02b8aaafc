// Package program is the contract between a front end and the engine. A front end declares goals: the
// objects that should exist. The engine answers each with its planned or its applied value.
//
// A front end need not know all its goals at the start. One that runs a user's program learns of a goal
// only after earlier ones have their answers, so a Run's methods may wait, and each goal is asked about once.
package program

import (
	"context"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/rules"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
)

// Program is what the user wrote. Prepare comes first; the other methods are then safe for concurrent use.
type Program interface {
	// Prepare checks the program and settles its inputs. It reports its errors to the host.
	Prepare(Host, Setup)
	// Run begins one pass over the program.
	Run(Pass) Run
	// Inputs returns the inputs that a saved plan may hold, and the names of those that must be given again.
	Inputs() (stored map[string]cty.Value, withheld []string)
	// Renew asks again for the inputs that are credentials. Later passes see the new values.
	Renew(Host) error

	// Block returns a declaration of resources, or nil if there has been none.
	Block(addr.Block) *Block
	// Removal returns what the program says of an instance whose block is gone, or nil.
	Removal(addr.Instance) *Removal
	// Moves returns the objects of a state that the program has at other addresses.
	Moves(*state.State) ([]plan.Move, hcl.Diagnostics)
	// Provider returns the declaration of a provider configuration, whatever the key, or nil if it has none.
	Provider(addr.ProviderConfig) *Provider
	// Providers lists those declarations, in the order of the source.
	Providers() []*Provider
	// Uses reports whether a block has this provider configuration, which has no key.
	Uses(addr.ProviderConfig) bool
	// Meta returns what a module tells a provider about itself, or cty.NilVal. meta is nil if the provider takes nothing.
	Meta(module addr.Module, p addr.Provider, meta *schema.Block) (cty.Value, hcl.Diagnostics)
}

// Stream is a Program that is a process: it declares each goal once, and waits for the answer. The plan
// answers a dry run of it. The apply answers one real run, each goal once its change is done, and deletes
// what is undeclared only after that run has ended well. Any other pass gets the goals of the last run again.
//
// Its methods know only what has been declared so far, and its runs' Find never waits.
type Stream interface {
	Program
	// ProtectionAdvice says how a user lifts an object's protection.
	ProtectionAdvice() string
}

// Composite is a Program with objects that are only settings of others, and go with them.
type Composite interface {
	Program
	// Settings finds the changes that delete a setting, and gives for each the change that deletes its owner.
	Settings([]*plan.Change) map[*plan.Change]*plan.Change
	// RemovesLast reports whether the object that a change lets go of must stay until every create and update has succeeded.
	RemovesLast(*plan.Change) bool
}

// Setup says how a command will use a program.
type Setup struct {
	// Narrow lets a reference to one instance depend on that instance alone.
	Narrow bool
	// NoInputs is for a command that only validates.
	NoInputs bool
	// Generating allows blocks that are Undeclared.
	Generating bool
	// Withheld names the inputs that the saved plan being applied does not hold.
	Withheld []string
}

// Host is what the engine lends a front end.
type Host struct {
	Context context.Context
	Diags   *diag.Collector
	Rules   *rules.Set
	Schema  func(addr.Provider) (schema.Provider, *diag.Failure)
	// Function finds a function that a provider defines.
	Function func(p addr.Provider, name string) (function.Function, bool)
}

// Block declares any number of instances of one resource.
type Block struct {
	Source diag.Source
	// TypeRange is where it names its type. It may be nil.
	TypeRange *hcl.Range
	// Provider has no key. If ProviderPerInstance is set, each goal has its own.
	Provider            addr.ProviderConfig
	ProviderPerInstance bool
	// Reads lists the nearest blocks that it depends on.
	Reads func() []addr.Block

	// CreateFirst makes a replacement before it deletes the old object, and Protected forbids deletes.
	CreateFirst, Protected bool
	// ProtectionVaries is set if Run.Protects must be asked in place of Protected.
	ProtectionVaries bool
	// Retained has an object forgotten wherever it would be deleted. It wins over Protected.
	Retained bool
	// LifecycleAsStored has Protected and Retained ignored, in favour of what was last applied.
	LifecycleAsStored bool
	// A replacement that keeps one of its UniqueNames deletes first, whatever CreateFirst says.
	UniqueNames []cty.Path
	// A change at ReplaceOn replaces the object.
	ReplaceOn []cty.Path
	// Formerly lists the addresses from which a Stream's Moves may take the object.
	Formerly []addr.Instance
	// Changes to the arguments at Ignore, or with IgnoreAll to any, are not applied.
	Ignore    []cty.Path
	IgnoreAll bool
	// Memory may be nil.
	Memory Memory

	HasConditions                           bool
	ProvisionsOnCreate, ProvisionsOnDestroy bool
	// Check names the check that a data source belongs to, if any. Its errors are then only warnings.
	Check string
	// Credential is set for a data source that only gives providers a secret. It is never stored.
	Credential bool
	// Transient is set for a data source that is no secret, and is not stored either.
	Transient bool
	// External is set for a resource that is only read, by the id of its Import, and never stored.
	External bool
	// Undeclared is set if only an import names the resource, whose arguments are still to be written.
	Undeclared bool
}

// Unstored reports whether a data source's result is kept out of the state and of plans.
func (b *Block) Unstored() bool { return b.Credential || b.Transient }

// Memory lets a block go by what it declared when its object was last applied. That is nil for an imported object.
type Memory interface {
	// Declaration returns what is stored with an object once it has the wanted values.
	Declaration(wanted cty.Value) *state.Declaration
	// Edited returns those of Block.Ignore that are applied all the same, since they have been edited.
	Edited(last *state.Declaration, wanted cty.Value) []cty.Path
	// WithDefaults returns wanted with a default for each argument that is no longer given, and that the provider would leave as it was before.
	WithDefaults(last *state.Declaration, s *schema.Block, before, wanted cty.Value) cty.Value
	// Objection says why a change in place, or none, would fall short of what was edited. Otherwise it is "".
	Objection(last *state.Declaration, s *schema.Block, before, after cty.Value) string
}

// Removal is a statement that some objects are no longer wanted.
type Removal struct {
	// Forget leaves the objects in place.
	Forget              bool
	ProvisionsOnDestroy bool
}

// Provider declares a provider configuration.
type Provider struct {
	// Addr has no key. Keyed is set if its instances do.
	Addr   addr.ProviderConfig
	Keyed  bool
	Source diag.Source
	// Empty is set if it has no arguments.
	Empty bool
	// CredentialSources names where its credentials come from.
	CredentialSources []string
}
