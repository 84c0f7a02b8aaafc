package basics

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/install/registrytest"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

const registryToken = "registry-token-8d1f"

// fromRegistry returns a project that installs from a new registry, and from nowhere else.
func fromRegistry(t *testing.T, config string) (*e2e.Project, *registrytest.Server) {
	registry := registrytest.New(t)
	registry.RequireToken(registryToken)
	p := e2e.New(t, map[string]string{"main.tf": strings.NewReplacer("HOST", registry.Host, "FILES", registry.FilesURL).Replace(config)})
	settings := filepath.Join(t.TempDir(), "cli.tfrc")
	check(t, os.WriteFile(settings, []byte(`credentials "`+registry.Host+`" { token = "`+registryToken+`" }`), 0o600))
	p.Setenv("TF_CLI_CONFIG_FILE="+settings, "SSL_CERT_FILE="+registry.CertFile, "CORBEL_CACHE_DIR="+t.TempDir())
	return p, registry
}

func TestAProviderGoesFromARegistryToAMirror(t *testing.T) {
	t.Parallel()
	platform := runtime.GOOS + "_" + runtime.GOARCH
	programs, err := filepath.Glob(filepath.Join(tools.Mirror(t), "registry.opentofu.org/hashicorp/null/*", platform, "terraform-provider-*"))
	if err != nil || len(programs) == 0 {
		t.Fatalf("the mirror has no null provider: %v", err)
	}
	program, err := os.ReadFile(programs[0])
	check(t, err)
	p, registry := fromRegistry(t, `
terraform {
  required_providers {
    null = { source = "HOST/acme/null", version = "~> 1.0" }
  }
}
resource "null_resource" "a" {}`)
	registry.AddProvider(registrytest.Provider{Name: "acme/null", Version: "1.0.0", Program: program, Platforms: []string{platform}})
	registry.AddProvider(registrytest.Provider{Name: "acme/null", Version: "2.0.0"})

	p.Corbel("init", "-lockfile=readonly").Exit(1)
	p.With("TF_LOG=trace", "TF_LOG_PATH=log.txt").Corbel("apply", "-auto-approve").OK().Contains("1.0.0", "1 added")
	p.InNoFile(registryToken)
	p.Corbel("providers", "lock", "-platform=plan9_arm").Exit(1).Contains("plan9_arm")
	p.Corbel("providers", "mirror", "mirror").OK()

	registry.Requests()
	offline := p.With("CORBEL_CACHE_DIR=" + t.TempDir())
	offline.Remove(".terraform")
	offline.Corbel("init", "-plugin-dir=mirror").OK()
	offline.Corbel("plan", "-detailed-exitcode").OK()
	if asked := registry.Requests(); len(asked) > 0 {
		t.Errorf("the registry was asked for %v", asked)
	}
}

func TestModulesComeFromARegistryAndAnArchive(t *testing.T) {
	t.Parallel()
	p, registry := fromRegistry(t, `
module "net" {
  source  = "HOST/acme/net/any"
  version = "~> 1.0"
}
module "zipped" { source = "FILES/files/zipped.zip//inner" }
output "all" { value = "${module.net.name} ${module.zipped.name}" }`)
	release := func(version string) {
		registry.AddModule("acme/net/any", version, map[string]string{
			"main.tf":     `module "sub" { source = "./sub" }` + "\n" + `output "name" { value = module.sub.name } # ` + version,
			"sub/main.tf": `output "name" { value = file("${path.module}/name") }`,
			"sub/name":    version,
		})
	}
	release("1.0.0")
	p.Corbel("get").Exit(1).Contains("main.tf line 6", "404")
	registry.Put("/files/zipped.zip", registrytest.Zip(t, map[string]string{"inner/main.tf": `output "name" { value = "zipped" }`}))
	p.Corbel("apply", "-auto-approve").OK().Contains(`all = "1.0.0 zipped"`)

	release("1.1.0")
	release("2.0.0")
	p.Corbel("plan", "-detailed-exitcode", "-out=old.plan").OK()
	p.Corbel("get", "-update").OK()
	p.Corbel("apply", "old.plan").Exit(1).Contains("stale")
	p.Corbel("apply", "-auto-approve").OK().Contains(`all = "1.1.0 zipped"`)
	p.InNoFile(registryToken)
}

// path.module reaches the arguments of resources, so another path would replace them.
func TestFetchedModulesAreWhereThePeersHaveThem(t *testing.T) {
	t.Parallel()
	for peer, dataDir := range map[string]string{"tofu": "", "terraform": filepath.Join(t.TempDir(), "data")} {
		p, registry := fromRegistry(t, `module "net" {
  source  = "HOST/acme/net/any//sub"
  version = "1.0.0"
}`)
		p.Setenv("TF_DATA_DIR=" + dataDir)
		for _, v := range []string{"1.0.0", "2.0.0"} {
			registry.AddModule("acme/net/any", v, map[string]string{
				"sub/main.tf":   `module "inner" { source = "../inner" }`,
				"inner/main.tf": `resource "terraform_data" "a" { triggers_replace = ["` + v + `", path.module] }`,
			})
		}
		p.Run(peer, "init").OK()
		p.Run(peer, "apply", "-auto-approve").OK()
		p.Remove(".terraform")
		check(t, os.RemoveAll(dataDir))
		p.Corbel("plan", "-detailed-exitcode").Exit(0)

		// Each engine notices when the other has changed what the folder holds.
		first := p.Read("main.tf")
		p.Write("main.tf", strings.Replace(first, "1.0.0", "2.0.0", 1))
		p.Run(peer, "init").OK()
		p.Write("main.tf", first)
		p.Corbel("plan", "-detailed-exitcode").Exit(0)
		p.Run(peer, "plan", "-detailed-exitcode").Exit(0)
	}
}
