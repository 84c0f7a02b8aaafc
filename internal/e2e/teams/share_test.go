package teams

import (
	"fmt"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

const hiddenValue = "not-for-readers"

// withHidden adds a sensitive output, whose value is in no configuration file.
const withHidden = valued + `
output "hidden" {
  value     = join("-", ["not", "for", "readers"])
  sensitive = true
}
`

// reader returns a configuration with no key, whose output v is that of the producer.
func (b *backend) reader(producer *e2e.Project) *e2e.Project {
	arguments := b.arguments
	if b.kind == "local" {
		arguments = fmt.Sprintf("path = %q\n", producer.Path("terraform.tfstate"))
	}
	return e2e.New(b.t, map[string]string{"main.tf": fmt.Sprintf(`
data "terraform_remote_state" "s" {
  backend = %q
  config = {
    %s}
}
output "v" { value = "${data.terraform_remote_state.s.outputs.v} is shared" }
`, b.kind, arguments)}, b.env...)
}

func TestSharedOutputsStayCurrent(t *testing.T) {
	on(t, "s3 pg gcs azurerm", func(t *testing.T, b *backend) {
		p := b.folder(withHidden)
		p.Tofu("init").OK()
		p.Tofu("apply", "-auto-approve").OK()
		p.Corbel("init", "-share-outputs").Exit(1).Contains("-migrate-state")
		p.Corbel("init", "-migrate-state", "-force-copy", "-share-outputs").OK().Contains("leaves out hidden")

		reader := b.reader(p)
		reads := func(want string, programs ...string) {
			t.Helper()
			for _, program := range programs {
				reader.Run(program, "plan", "-no-color").OK().Contains(want + " is shared")
			}
		}
		reads("first", "tofu", "corbel")
		apply(p, "-var=v=second").OK()
		reads("second", "tofu", "corbel")
		if b.kind == "s3" {
			reads("second", "terraform")
		}
		p.Without(teamKey).Corbel("output", "-json").OK().Contains("second").Lacks(hiddenValue)
		if strings.Contains(b.contents(p), hiddenValue) {
			t.Fatal("the backend holds a sensitive output in clear")
		}
		p.Corbel("state", "pull", "-original").OK().Contains(hiddenValue)

		p.Tofu("apply", "-auto-approve", "-no-color").Exit(1).Contains("moved_to_corbel")
		p.Write("marker.tfstate", p.Tofu("state", "pull").OK().Stdout)
		p.Corbel("state", "push", "-force", "marker.tfstate").Exit(1).Contains("not a whole state")
		p.Corbel("plan", "-var=v=second", "-detailed-exitcode").Exit(0).Lacks("Warning")

		p.Tofu("apply", "-auto-approve", "-target=terraform_data.a").Exit(1)
		p.Write("unguard.tf", `provider "terraform" { alias = "moved_to_corbel" }`) // as their error advises
		p.Tofu("apply", "-auto-approve").Exit(1)
		p.Tofu("apply", "-auto-approve", "-target=terraform_data.a").OK()
		p.Remove("unguard.tf")
		apply(p).Exit(1).Contains("written over the marker", "-keep=corbel")
		reader.Corbel("plan").Exit(1).Contains("written over the marker")
		p.Corbel("init", "-force-copy", "-keep=peer").Exit(1).Contains("written over the marker")
		p.Corbel("state", "give-back", "-auto-approve").Exit(1).Contains("written over the marker")
		p.Corbel("init", "-force-copy", "-keep=corbel").OK()
		reads("second", "corbel")

		p.Corbel("init", "-share-outputs=false").OK()
		reader.Corbel("plan").Exit(1).Contains("no key")
	})
}

func TestSharedOutputsFollowEveryWriteAndMove(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "local")
	p := b.folder(valued)
	apply(p).OK()
	p.Corbel("init", "-share-outputs").OK()
	reader := b.reader(p)
	p.Terraform("plan", "-no-color").Exit(1).Contains("moved_to_corbel")
	p.Terraform("apply", "-auto-approve", "-target=terraform_data.a").Exit(1)

	p.Tofu("state", "rm", "terraform_state_has_moved_to_corbel.run_corbel_instead").OK()
	p.Corbel("init", "-force-copy", "-keep=peer").Exit(1).Contains("written over the marker")
	p.Corbel("init", "-force-copy", "-keep=corbel").OK()

	p.Write("first.tfstate", p.Corbel("state", "pull").OK().Stdout)
	behind := p.Read("terraform.tfstate")
	apply(p, "-var=v=second").OK()
	p.Write("terraform.tfstate", behind) // as a run leaves it that is killed at its very end
	p.Corbel("plan").OK().Contains("shared outputs are out of date")
	apply(p, "-var=v=second").OK().Contains("0 changed")
	reader.Corbel("plan").OK().Contains("second is shared")
	p.Corbel("state", "push", "-force", "first.tfstate").OK()
	reader.Corbel("plan").OK().Contains("first is shared")

	p.Write("backend.tf", "terraform {\nbackend \"local\" { path = \"moved.tfstate\" }\n}")
	p.Corbel("init", "-migrate-state", "-force-copy", "-workspace=default").Exit(1).Contains("backend has changed")
	p.Corbel("init", "-migrate-state", "-force-copy").OK()
	reader.Corbel("plan").Exit(1)
	reader.Write("main.tf", strings.ReplaceAll(reader.Read("main.tf"), "terraform.tfstate", "moved.tfstate"))
	reader.Corbel("plan").OK().Contains("first is shared")

	p.Write("main.tf", strings.Replace(valued, `output "v" { value = terraform_data.a.output }`, "output \"v\" {\nvalue = terraform_data.a.output\nsensitive = true\n}", 1))
	apply(p).OK()
	if strings.Contains(p.Read("moved.tfstate"), "first") {
		t.Error("an output that became sensitive is still shared")
	}
}

func TestASensitiveOutputIsNeverTakenForAbsent(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "local")
	p := b.folder(withHidden)
	apply(p).OK()
	p.Corbel("init", "-share-outputs").OK()
	p.Without(teamKey).Corbel("output", "-json").OK().Lacks(`"hidden"`)

	reader := b.reader(p)
	reader.Write("defaults.tf", fmt.Sprintf(`
data "terraform_remote_state" "d" {
  backend  = "local"
  config   = { path = %q }
  defaults = { hidden = "default" }
}
variable "late" { default = false }
resource "terraform_data" "new" {}
output "hidden" { value = try(data.terraform_remote_state.d.outputs[var.late && terraform_data.new.id != "" ? "hidden" : "v"], "default") }
`, p.Path("terraform.tfstate")))
	reader = reader.With("CORBEL_PASSPHRASE=a key that is only the reader's")
	reader.Corbel("plan", "-var=late=true", "-out=saved").OK()
	reader.Corbel("apply", "saved").Exit(1).Contains(`"hidden"`, "needs a key")
	reader.Corbel("plan", "-var=late=true").Exit(1).Contains(`"hidden"`, "needs a key")
	apply(reader).OK().Contains("first is shared")
}

func TestTerragruntReadsSharedOutputs(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "s3")
	p := e2e.New(t, map[string]string{
		"network/backend.tf":     b.block(),
		"network/main.tf":        valued,
		"network/terragrunt.hcl": "",
		"app/main.tf":            "variable \"v\" {}\noutput \"v\" { value = var.v }",
		"app/terragrunt.hcl":     "dependency \"n\" { config_path = \"../network\" }\ninputs = { v = dependency.n.outputs.v }",
	}, b.env...)
	owner := p.With(b.key)
	apply(owner, "-chdir=network", "-var=v=shared-value").OK()
	owner.Corbel("-chdir=network", "init", "-share-outputs").OK()
	p.With("TG_TF_PATH="+tools.Path(t, "tofu")).Run("terragrunt", "plan", "--working-dir=app").OK().Contains("shared-value")
}

func TestGivingAStateBack(t *testing.T) {
	on(t, "local pg gcs azurerm", func(t *testing.T, b *backend) {
		p := b.folder(valued)
		p.Corbel("state", "give-back", "-auto-approve").Exit(1).Contains("nothing to give back")
		apply(p).OK()
		p.Corbel("state", "give-back").Exit(3).Contains("-auto-approve")
		p.Without(teamKey).Corbel("state", "give-back", "-auto-approve").Exit(1).Contains("No key")
		p.Corbel("state", "give-back", "-auto-approve").OK()

		p.Tofu("init").OK()
		p.Tofu("plan", "-detailed-exitcode").Exit(0)
		p.Tofu("apply", "-auto-approve", "-var=v=second").OK()
		b.reader(p).Corbel("plan").OK().Contains("second is shared")
		apply(p).Exit(1).Contains("must be migrated")
		p.Corbel("init", "-migrate-state", "-force-copy").OK()
		wantOutput(t, p, "second")
	})
}

func TestGivingBackIsFinishedByRepeatingIt(t *testing.T) {
	t.Parallel()
	p := startBackend(t, "local").folder(valued)
	apply(p).OK()
	ours := p.Read("corbel.state")
	p.Corbel("state", "give-back", "-auto-approve").OK()
	p.Write("corbel.state", ours) // as if killed before it erased that
	apply(p).Exit(1).Contains("Both Corbel")
	p.Corbel("state", "give-back", "-auto-approve").OK()
	if p.Exists("corbel.state") {
		t.Error("Corbel's state is still there")
	}
}

func TestAStateWithACallInDoubtIsNotGivenBack(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "s3")
	p := b.folder(`resource "aws_sqs_queue" "q" {}`)
	tools.Mirror(t)
	held := b.cloud.HoldReply(testcloud.Match{Action: "CreateQueue"})
	running := p.Start("apply", "-auto-approve")
	must(t, held.Wait(t.Context(), 1))
	running.Kill()
	p.Corbel("force-unlock", "-force").OK()
	p.Corbel("state", "give-back", "-auto-approve").Exit(1).Contains("aws_sqs_queue.q", "in doubt", "-force")
	p.Corbel("state", "give-back", "-auto-approve", "-force").OK().Contains("aws_sqs_queue.q")
}
