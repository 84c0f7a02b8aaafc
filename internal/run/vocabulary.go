package run

import (
	"cmp"
	"slices"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/cfn"
	"github.com/corbel-iac/corbel/internal/state"
)

// Vocabulary is what a program in another language calls objects and their attributes.
type Vocabulary interface {
	Object(addr.Instance) string
	Properties(addr.Resource) func(attributes ...string) string
	// Reword puts those names into a provider's message.
	Reword(r addr.Resource, message string) string
	// Retention says why an object is kept when it is no longer wanted.
	Retention() string
	// DeletesLast reports whether what has left the program goes only after all else, even if its name is needed.
	DeletesLast() bool
}

// vocabulary is nil for a configuration in HCL. With no state, it goes by the one that the run began with.
func (r *Run) vocabulary(s *state.State) Vocabulary {
	if r.cdk != nil {
		return constructs{r.cdk.compiled, cmp.Or(s, r.cdk.opened)}
	}
	if r.pulumi != nil {
		if names := r.pulumi.names(); names != nil {
			return names
		}
	}
	return nil
}

// useVocabulary words a diagnostic about some objects as their program would.
func (r *Reporter) useVocabulary(d *Diagnostic) {
	names := r.vocabulary()
	if names == nil {
		return
	}
	if first, err := addr.ParseInstance(d.Address); err == nil {
		d.Summary = names.Reword(first.Resource, d.Summary)
		d.Detail = names.Reword(first.Resource, d.Detail)
	}
	d.Addresses = slices.Clone(d.Addresses)
	for n, address := range d.Addresses {
		if a, err := addr.ParseInstance(address); err == nil {
			d.Addresses[n] = names.Object(a)
		}
	}
}

// constructs is the vocabulary of a CDK app or a template. Attributes keep the provider's names.
type constructs struct {
	compiled *cfn.Configuration
	stored   *state.State
}

func (c constructs) Object(a addr.Instance) string { return c.compiled.Label(a, c.stored) }

func (constructs) Properties(addr.Resource) func(attributes ...string) string {
	return func(attributes ...string) string { return attributes[len(attributes)-1] }
}

func (constructs) Reword(_ addr.Resource, message string) string { return message }

func (constructs) Retention() string { return "its policy is Retain" }

func (constructs) DeletesLast() bool { return false }
