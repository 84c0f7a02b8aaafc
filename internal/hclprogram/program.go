// Package hclprogram is the front end for a configuration in HCL. It presents
// what config has parsed, and what eval makes of it, as a program.Program.
package hclprogram

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/eval"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/schema"
)

// Options describe a configuration and what it is given.
type Options struct {
	Config *config.Config
	// Variables holds the root variables that were given, converted to their types. The others
	// take their defaults. For a saved plan, it holds the plan's variables and the withheld ones.
	Variables map[string]cty.Value
	// Renew, if set, gives new values for some variables when a credential has died.
	Renew func(context.Context) (map[string]cty.Value, error)
	// Overridden, if set, returns the outputs that a test puts in place of a module instance.
	Overridden func(addr.ModuleInstance) (map[string]cty.Value, bool)
	// Planned, if set, returns the value that a test's plan gave an instance. The outputs that this plan knew then keep their values.
	Planned func(addr.Instance) (cty.Value, bool)
	// EphemeralOutputs lets the root module have them. The caller must keep them from the engine.
	EphemeralOutputs bool
	// Functions needs only its folders set.
	Functions  funcs.Options
	Workspace  string
	WorkingDir string
}

// Program is a configuration, for one command.
type Program struct {
	opts        Options
	graph       *eval.Graph
	credentials eval.Credentials
	blocks      map[addr.Block]*program.Block
	providers   []*program.Provider
	providerOf  map[*config.Provider]*program.Provider
	used        map[addr.ProviderConfig]bool
	// variables holds every root variable. Renewal replaces the map.
	variables atomic.Pointer[map[string]cty.Value]
}

// New returns a program that has evaluated nothing yet.
func New(opts Options) *Program { return &Program{opts: opts} }

// Prepare checks the references and settles the variables.
func (p *Program) Prepare(host program.Host, setup program.Setup) {
	if !setup.NoInputs && (host.Diags.AddFor("", p.checkWithheld(setup.Withheld)) || host.Diags.AddFor("", p.opts.Config.Unbound)) {
		return
	}
	if !setup.NoInputs && !setup.Generating && host.Diags.AddFor("", p.checkDeclared()) {
		return
	}
	if host.Diags.AddFor("", p.link(setup.Narrow)) {
		return
	}
	if !setup.NoInputs {
		p.findCredentials(host)
		host.Diags.Add(p.settleVariables(host.Diags.Secrets))
	}
	p.declare()
	p.warnOfDeprecated(host)
}

func (p *Program) checkDeclared() (diags hcl.Diagnostics) {
	for _, r := range p.opts.Config.Root.Resources {
		if r.Undeclared {
			diags = append(diags, diag.Errorf(&r.Range, "Configuration for import target does not exist",
				"No block declares %s. Correct the address, write the resource block, or have it written with `corbel plan -generate-config-out=generated.tf`.", r.Addr)...)
		}
	}
	return diags
}

func (p *Program) link(narrow bool) (diags hcl.Diagnostics) {
	p.graph, diags = eval.NewGraph(p.opts.Config, !narrow)
	return diags
}

// declare describes each block to the engine.
func (p *Program) declare() {
	p.blocks = map[addr.Block]*program.Block{}
	p.used = map[addr.ProviderConfig]bool{}
	p.providerOf = map[*config.Provider]*program.Provider{}
	p.providers = nil
	for m := range p.opts.Config.Modules() {
		for _, r := range m.Resources {
			p.blocks[r.Block()] = p.describe(r)
			p.used[r.Provider.Addr] = true
		}
		for _, block := range slices.SortedFunc(maps.Values(m.Providers), byPosition) {
			p.providerOf[block] = &program.Provider{
				Addr: block.Addr, Keyed: block.ForEach != nil, Source: sourceOf(&block.Range, block.Body),
				Empty: len(config.Expressions(block.Body)) == 0, CredentialSources: p.credentials.Sources[block],
			}
			p.providers = append(p.providers, p.providerOf[block])
		}
	}
}

func byPosition(a, b *config.Provider) int {
	return cmp.Or(cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte), cmp.Compare(a.Range.Filename, b.Range.Filename))
}

func (p *Program) describe(r *config.Resource) *program.Block {
	b := &program.Block{
		Source:              sourceOf(&r.Range, r.Body),
		TypeRange:           &r.TypeRange,
		Provider:            r.Provider.Addr,
		ProviderPerInstance: r.Provider.Key != nil,
		Reads:               func() []addr.Block { return p.graph.Reads(r) },
		CreateFirst:         p.graph.CreatesFirst(r),
		Protected:           r.PreventDestroy,
		ProtectionVaries:    r.PreventDestroyExpr != nil,
		Retained:            r.Retain,
		IgnoreAll:           r.IgnoreAllChanges,
		HasConditions:       len(r.Preconditions)+len(r.Postconditions) > 0,
		Credential:          p.credentials.Data[r.Block()],
		Undeclared:          r.Undeclared,
	}
	for _, traversal := range r.IgnoreChanges {
		b.Ignore = append(b.Ignore, pathOf(traversal))
	}
	for _, provisioner := range r.Provisioners {
		b.ProvisionsOnCreate = b.ProvisionsOnCreate || !provisioner.OnDestroy
		b.ProvisionsOnDestroy = b.ProvisionsOnDestroy || provisioner.OnDestroy
	}
	if r.Check != nil {
		b.Check = r.Check.Name
	}
	return b
}

func sourceOf(header *hcl.Range, body hcl.Body) diag.Source {
	return diag.Source{Range: header, Locate: func(path cty.Path) (hcl.Range, bool) { return schema.Locate(body, path) }}
}

func pathOf(traversal hcl.Traversal) (path cty.Path) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			path = path.GetAttr(step.Name)
		case hcl.TraverseAttr:
			path = path.GetAttr(step.Name)
		case hcl.TraverseIndex:
			path = path.Index(step.Key)
		}
	}
	return path
}

// Block returns a resource, data or ephemeral block.
func (p *Program) Block(b addr.Block) *program.Block { return p.blocks[b] }

// Provider returns a provider block.
func (p *Program) Provider(a addr.ProviderConfig) *program.Provider {
	return p.providerOf[p.opts.Config.Provider(a)]
}

// Providers lists the provider blocks.
func (p *Program) Providers() []*program.Provider { return p.providers }

// Uses reports whether a block is bound to the provider configuration.
func (p *Program) Uses(a addr.ProviderConfig) bool { return p.used[a] }

// Meta decodes a module's provider_meta block.
func (p *Program) Meta(module addr.Module, provider addr.Provider, meta *schema.Block) (cty.Value, hcl.Diagnostics) {
	m := p.opts.Config.Module(module)
	if m == nil || m.ProviderMeta[provider] == nil {
		return cty.NilVal, nil
	}
	body := m.ProviderMeta[provider]
	if meta == nil {
		return cty.NilVal, diag.Errorf(new(body.MissingItemRange()), "Unsupported provider_meta block", "The provider %s takes no provider_meta.", provider.Short())
	}
	return meta.Decode(body, nil)
}
