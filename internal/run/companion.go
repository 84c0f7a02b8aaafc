package run

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/problem"
)

// companionFile may stand beside a Pulumi program, a CDK app or a template, for the backend and to pin providers.
const companionFile = "corbel.tf"

// holdsHCL reports whether there is a configuration besides the companion file.
func (o *Options) holdsHCL() bool {
	entries, _ := os.ReadDir(o.Dir) // loading the configuration reports that
	return o.FS != nil || len(o.Files) > 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		extension := filepath.Ext(strings.TrimSuffix(e.Name(), ".json"))
		return e.Name() != companionFile && (extension == ".tf" || extension == ".tofu")
	})
}

func hasOnlySettings(root *config.Module) bool {
	return len(root.Resources)+len(root.Calls)+len(root.Providers)+len(root.Outputs)+len(root.Checks)+len(root.Imports)+len(root.Moved)+len(root.Removed) == 0
}

func checkCompanion(root *config.Module, beside string) error {
	if hasOnlySettings(root) {
		return nil
	}
	return problem.New(nil, "Invalid "+companionFile, "Beside %s it may hold only a terraform block, for the backend and required_providers.", beside)
}
