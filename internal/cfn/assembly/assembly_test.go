package assembly

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/cfn"
	"github.com/corbel-iac/corbel/internal/cfn/cfntest"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

var target = cfn.Environment{Partition: "aws", Account: "123456789012", Region: "eu-west-1", URLSuffix: "amazonaws.com", Zones: []string{"eu-west-1a", "eu-west-1b"}}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestTheAppsCompile(t *testing.T) {
	for name, wanted := range map[string][]string{
		"api":      {"# Notes/Table/Resource (AWS::DynamoDB::Table)", `filename = "corbel-assets/`, "max_message_size = 1048576"},
		"bucket":   {"force_destroy = true", `resource "aws_s3_bucket_notification"`},
		"database": {`name = "pool"`, `master_username = "owner"`, "skip_final_snapshot = false", "apply_immediately = true"},
		"service":  {"vpc_id = aws_vpc.Network_Vpc8378EB38.id", "ignore_changes = [name, desired_count, alarms]", "healthy_threshold = 5", "containerPort = 80"},
	} {
		app, err := Read(filepath.Join(cfntest.App(name), "out"), target)
		tools.Require(t, err)
		compiled, err := cfn.Compile(app, target, nil)
		tools.Require(t, err)
		var text string
		for _, file := range compiled.Files {
			text += string(file.Text)
		}
		contains(t, text, wanted...)
	}
}

func synthesize(t *testing.T, files map[string]string) (*cfn.App, string, error) {
	if runtime.GOOS == "windows" {
		t.Skip("the apps are commands for sh")
	}
	dir := t.TempDir()
	for name, text := range files {
		tools.Require(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var said string
	app, err := Synthesize(t.Context(), Options{Dir: dir, OutDir: t.TempDir(), Env: tools.Env(t), Target: target, Say: func(text string) { said += text }})
	return app, said, err
}

func TestTheAppIsGivenItsContext(t *testing.T) {
	_, said, err := synthesize(t, map[string]string{
		"cdk.json":         "\ufeff" + `{"build": "echo built", "app": "echo $CDK_CONTEXT_JSON $CDK_DEFAULT_ACCOUNT", "context": {"a": 1, "b": 1}}`,
		"cdk.context.json": `{"b": 2, "c": 2}`,
	})
	contains(t, said, `built{"a":1,"availability-zones:account=123456789012:region=eu-west-1":["eu-west-1a","eu-west-1b"],"b":1,"c":2} 123456789012`)
	contains(t, err.Error(), "ended without writing its stacks")
}

func TestAnAppThatCannotRunSaysWhy(t *testing.T) {
	for project, want := range map[string]string{
		`{"app": "echo broken >&2; exit 3"}`:    "(exit status 3): broken",
		`{"app": "true", "profile": "sandbox"}`: `names the profile "sandbox"`,
		`{}`:                                    `cdk.json has no "app"`,
		`{"app": }`:                             "cdk.json: invalid character",
	} {
		_, _, err := synthesize(t, map[string]string{"cdk.json": project})
		contains(t, err.Error(), want)
	}
}
