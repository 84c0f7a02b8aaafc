package rules

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/config"
)

// These types, and the rules of each kind, are the file format, which docs/rules.md describes. Exported
// fields are as written; check fills in the others.

// section is one provider block.
type section struct {
	Name              string              `hcl:"name,label"`
	Also              []string            `hcl:"also,optional"`
	Like              []string            `hcl:"like,optional"`
	Credentials       []string            `hcl:"credentials,optional"`
	ChecksCredentials *bool               `hcl:"configure_checks_credentials"`
	Caches            bool                `hcl:"caches,optional"`
	Stateless         bool                `hcl:"stateless,optional"`
	WideReads         *bool               `hcl:"wide_reads"`
	Repeatable        []string            `hcl:"repeatable,optional"`
	HarmlessReplace   []string            `hcl:"harmless_replace,optional"`
	StableEphemeral   []string            `hcl:"stable_ephemeral,optional"`
	DeleteFirst       []string            `hcl:"delete_first,optional"`
	NotServers        []string            `hcl:"not_servers,optional"`
	TookEffect        []string            `hcl:"took_effect,optional"`
	Target            *targetRule         `hcl:"target,block"`
	Kubeconfig        *kubeconfigRule     `hcl:"kubeconfig,block"`
	Errors            []*errorRule        `hcl:"error,block"`
	Lookups           []*lookupRule       `hcl:"lookup,block"`
	Searches          []*searchRule       `hcl:"search,block"`
	Readiness         []*readyRule        `hcl:"ready,block"`
	Seeds             []*seedRule         `hcl:"seed,block"`
	Prerequisites     []*prerequisiteRule `hcl:"prerequisite,block"`
	Performs          []*performsRule     `hcl:"performs,block"`
	Recoveries        []*recoveryRule     `hcl:"recovery,block"`
	Protections       []*argumentRule     `hcl:"protection,block"`
	DeleteNeeds       []*argumentRule     `hcl:"delete_needs,block"`
	Parts             []*partRule         `hcl:"part,block"`
	Body              hcl.Body            `hcl:",body"`
	Range             hcl.Range           `hcl:",def_range"`

	// sources have "" in each part that may be anything.
	sources    []addr.Provider
	tookEffect pattern
}

type readyRule struct {
	Name       string         `hcl:"name,label"`
	Types      []string       `hcl:"types"`
	Action     string         `hcl:"action,optional"`
	Params     *hcl.Attribute `hcl:"params"`
	DataSource string         `hcl:"data_source,optional"`
	DataConfig *hcl.Attribute `hcl:"data_config"`
	When       *hcl.Attribute `hcl:"when"`
	Failed     *hcl.Attribute `hcl:"failed"`
	Body       hcl.Body       `hcl:",body"`
	Range      hcl.Range      `hcl:",def_range"`
}

type seedRule struct {
	Type       string         `hcl:"type,label"`
	Arguments  []string       `hcl:"arguments"`
	ParentType string         `hcl:"parent_type,optional"`
	ParentName *hcl.Attribute `hcl:"parent_name"`
	DataSource string         `hcl:"data_source"`
	DataConfig *hcl.Attribute `hcl:"data_config"`
	NotFound   []string       `hcl:"not_found"`
	Body       hcl.Body       `hcl:",body"`
	Range      hcl.Range      `hcl:",def_range"`

	notFound pattern
}

type recoveryRule struct {
	Type    string         `hcl:"type,label"`
	Action  string         `hcl:"action"`
	Params  *hcl.Attribute `hcl:"params"`
	ID      *hcl.Attribute `hcl:"id"`
	Window  *hcl.Attribute `hcl:"window"`
	Choices string         `hcl:"choices,optional"`
	Body    hcl.Body       `hcl:",body"`
	Range   hcl.Range      `hcl:",def_range"`
}

func parse(f File) ([]*section, hcl.Diagnostics) {
	file, diags := config.ParseFile(f.Name, f.Text)
	if diags.HasErrors() {
		return nil, diags
	}
	if _, ok := file.Body.(*hclsyntax.Body); !ok {
		checker{diags: &diags}.failAt(file.Body.MissingItemRange(), "Rules are written in HCL, not in JSON.")
		return nil, diags
	}
	var content struct {
		Sections []*section `hcl:"provider,block"`
	}
	if diags = gohcl.DecodeBody(file.Body, nil, &content); diags.HasErrors() {
		return nil, diags
	}
	for _, s := range content.Sections {
		s.check(checker{&diags, s.Body, s.Range})
	}
	return content.Sections, diags
}

// parseSource reads *, TYPE, NAMESPACE/TYPE or HOST/NAMESPACE/TYPE.
func parseSource(s string) (addr.Provider, error) {
	if s == "*" {
		return addr.Provider{}, nil
	}
	p, err := addr.ParseProvider(s)
	switch strings.Count(s, "/") {
	case 0:
		p.Host, p.Namespace = "", ""
	case 1:
		p.Host = ""
	}
	return p, err
}

func (s *section) covers(p addr.Provider) bool {
	fits := func(want, got string) bool { return want == "" || want == got }
	return slices.ContainsFunc(s.sources, func(want addr.Provider) bool {
		return fits(want.Host, p.Host) && fits(want.Namespace, p.Namespace) && fits(want.Type, p.Type)
	})
}
