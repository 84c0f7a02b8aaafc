//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

const usesProvider = `terraform {
  required_providers {
    corbel = { source = "corbel/corbel" }
  }
}
resource "corbel_secret_value" "a" {
  count     = 0
  engine    = "postgres"
  secret_id = "a"
  username  = "a"
}`

// appliesElsewhere runs an installed corbel in a folder, and with a home, outside the checkout.
func appliesElsewhere(t *testing.T, corbel string) {
	p := e2e.New(t, map[string]string{"provider.tf": usesProvider}, "TF_VAR_password=hunter2-hunter2").Copy("examples/no-providers")
	p.Run(corbel, "apply", "-auto-approve").OK().Contains("3 added")
	p.Run(corbel, "plan", "-detailed-exitcode").Exit(0)
}

func TestGoInstall(t *testing.T) {
	t.Chdir(tools.Checkout())
	bin := t.TempDir()
	install := exec.Command("go", "install", "./cmd/corbel")
	install.Env = append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	appliesElsewhere(t, filepath.Join(bin, "corbel"))
}

// It follows docs/releases.md.
func TestInstallingFromArchives(t *testing.T) {
	t.Chdir(tools.Checkout())
	dist := t.TempDir()
	if err := run("go", dist, "v1.2.3", runtime.GOOS+"/"+runtime.GOARCH); err != nil {
		t.Fatal(err)
	}
	archive := func(program, format string) string {
		return filepath.Join(dist, "1.2.3", program+"_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH+format)
	}
	p := e2e.New(t, map[string]string{"main.tf": usesProvider}, "TF_CLI_CONFIG_FILE=")
	p.Run(must(exec.LookPath("tar")), "-xzf", archive("corbel", ".tar.gz"), "corbel").OK()
	p.Run(p.Path("corbel"), "version").OK().Contains("1.2.3")
	appliesElsewhere(t, p.Path("corbel"))

	provider := archive("terraform-provider-corbel", ".zip")
	p.Write("../home/.terraform.d/plugins/registry.opentofu.org/corbel/corbel/"+filepath.Base(provider), string(must(os.ReadFile(provider))))
	p.Tofu("init").OK().Contains("corbel/corbel v1.2.3")
	p.Tofu("validate").OK()
}
