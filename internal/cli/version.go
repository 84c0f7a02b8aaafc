package cli

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsimple"

	"github.com/corbel-iac/corbel"
)

func versionCommand() *command {
	return &command{
		name:    "version",
		summary: "Print the versions of Corbel and the locked providers",
		example: "corbel version -json",
		define: func(a *app, f *flags) func([]string) error {
			asJSON := f.Bool("json", false, "Print JSON. Its terraform_version is the one that Corbel answers to.")
			return func([]string) error { return a.printVersion(*asJSON) }
		},
	}
}

func (a *app) printVersion(asJSON bool) error {
	own := strings.TrimPrefix(corbel.Version(), "v")
	platform := runtime.GOOS + "_" + runtime.GOARCH
	providers := lockedVersions(a.path(".terraform.lock.hcl"))
	if asJSON {
		return writeJSON(a.stdout, map[string]any{
			"corbel_version":      own,
			"terraform_version":   corbel.TerraformVersion,
			"terraform_outdated":  false,
			"platform":            platform,
			"provider_selections": providers,
		})
	}
	// Wrappers such as Terragrunt judge the first line's version as Terraform's.
	if name := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"); name == "terraform" || name == "tofu" {
		a.printLine("Terraform v%s", corbel.TerraformVersion)
	}
	a.printLine("Corbel v%s", own)
	a.printLine("on %s, compatible with Terraform v%s", platform, corbel.TerraformVersion)
	for _, source := range slices.Sorted(maps.Keys(providers)) {
		a.printLine("+ provider %s v%s", source, providers[source])
	}
	return nil
}

// lockedVersions opens no stack and ignores errors: tools ask for the version
// before every command, and in folders that are broken or not initialised.
func lockedVersions(path string) map[string]string {
	var file struct {
		Providers []struct {
			Source  string   `hcl:"source,label"`
			Version string   `hcl:"version"`
			Rest    hcl.Body `hcl:",remain"`
		} `hcl:"provider,block"`
	}
	versions := map[string]string{}
	if hclsimple.DecodeFile(path, nil, &file) == nil {
		for _, provider := range file.Providers {
			versions[provider.Source] = provider.Version
		}
	}
	return versions
}
