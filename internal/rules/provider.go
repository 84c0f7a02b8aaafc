package rules

import (
	"cmp"
	"path"
	"slices"
)

// Provider is the rules for one provider, in order of precedence. It never
// changes. Its methods accept marked, unknown and null values.
type Provider struct {
	like              []string
	credentials       []string
	checksCredentials *bool
	caches            bool
	stateless         bool
	wideReads         *bool
	repeatable        []string
	harmlessReplace   []string
	stableEphemeral   []string
	deleteFirst       []string
	notServers        []string
	tookEffect        []pattern
	target            *targetRule
	kubeconfig        *kubeconfigRule
	errors            []*errorRule
	lookups           []*lookupRule
	searches          []*searchRule
	readiness         []*readyRule
	seeds             []*seedRule
	prerequisites     []*prerequisiteRule
	performs          []*performsRule
	recoveries        []*recoveryRule
	protections       []*argumentRule
	deleteNeeds       []*argumentRule
	parts             []*partRule
}

// add puts a section's rules after those that p has.
func (p *Provider) add(s *section) {
	p.borrow(s)
	p.like = append(p.like, s.Like...)
	p.checksCredentials = cmp.Or(p.checksCredentials, s.ChecksCredentials)
	p.caches = p.caches || s.Caches
	p.stateless = p.stateless || s.Stateless
	p.wideReads = cmp.Or(p.wideReads, s.WideReads)
	p.repeatable = append(p.repeatable, s.Repeatable...)
	p.harmlessReplace = append(p.harmlessReplace, s.HarmlessReplace...)
	p.stableEphemeral = append(p.stableEphemeral, s.StableEphemeral...)
	p.deleteFirst = append(p.deleteFirst, s.DeleteFirst...)
	p.notServers = append(p.notServers, s.NotServers...)
	p.seeds = append(p.seeds, s.Seeds...)
	p.readiness = append(p.readiness, s.Readiness...)
	for _, r := range s.Lookups {
		if r.Ready != nil {
			p.readiness = append(p.readiness, &readyRule{Types: append([]string{r.Type}, r.Also...), When: r.Ready})
		}
	}
	p.target = cmp.Or(p.target, s.Target)
	p.kubeconfig = cmp.Or(p.kubeconfig, s.Kubeconfig)
	p.lookups = append(p.lookups, s.Lookups...)
	p.performs = append(p.performs, s.Performs...)
	p.searches = append(p.searches, s.Searches...)
	p.recoveries = append(p.recoveries, s.Recoveries...)
	p.deleteNeeds = append(p.deleteNeeds, s.DeleteNeeds...)
	p.parts = append(p.parts, s.Parts...)
	for _, r := range s.Prerequisites {
		if !slices.ContainsFunc(p.prerequisites, func(o *prerequisiteRule) bool { return o.Name == r.Name }) {
			p.prerequisites = append(p.prerequisites, r)
		}
	}
}

// borrow adds what providers of one service share: its errors, its credentials and its protections.
func (p *Provider) borrow(s *section) {
	p.credentials = append(p.credentials, s.Credentials...)
	p.tookEffect = append(p.tookEffect, s.tookEffect)
	p.errors = append(p.errors, s.Errors...)
	p.protections = append(p.protections, s.Protections...)
}

// Caches reports whether a process of the provider keeps what it has learned of its service, even once that changes.
func (p *Provider) Caches() bool { return p.caches }

// Stateless reports whether a process of the provider is quick to start and keeps nothing between calls, so that any may serve any call.
func (p *Provider) Stateless() bool { return p.stateless }

// WideReads reports whether the provider's service takes more reads at once than the default parallelism.
func (p *Provider) WideReads() bool { return p.wideReads != nil && *p.wideReads }

// Repeatable reports whether a create of this type can be made again with no harm.
func (p *Provider) Repeatable(typeName string) bool { return named(p.repeatable, typeName) }

// HarmlessReplace reports whether replacing an object of this type loses nothing.
func (p *Provider) HarmlessReplace(typeName string) bool { return named(p.harmlessReplace, typeName) }

// StableEphemeral reports whether an ephemeral type reads a stored value, rather than draws a new one.
func (p *Provider) StableEphemeral(typeName string) bool { return named(p.stableEphemeral, typeName) }

// DeleteFirst reports whether a replacement of this type deletes first, whatever create_before_destroy says.
func (p *Provider) DeleteFirst(typeName string) bool { return named(p.deleteFirst, typeName) }

// MayBeServer reports whether another provider's objects could live on an object of this type.
func (p *Provider) MayBeServer(typeName string) bool { return !named(p.notServers, typeName) }

// IsCredential reports whether a top-level argument or block of the provider holds a credential.
func (p *Provider) IsCredential(argument string) bool { return named(p.credentials, argument) }

// ProbesCredentials reports whether dead credentials would first show in an
// ordinary call, so that calls should go one at a time until one has worked.
func (p *Provider) ProbesCredentials() bool {
	if p.checksCredentials != nil && *p.checksCredentials {
		return false
	}
	return slices.ContainsFunc(p.errors, func(r *errorRule) bool { return r.verdict.Class == DeadCredentials })
}

// named reports whether name is in a list whose entries may hold a *.
func named(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name) // checked when the file was read
		return ok
	})
}
