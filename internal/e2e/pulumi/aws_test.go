package pulumi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud"
)

func TestANewRoleIsAssumedOnceItHasSpread(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"new-role", "new-role-v6"} {
		t.Run(program, func(t *testing.T) {
			p := newProject(t, program)
			p.Write("corbel.tf", "terraform {\nrequired_providers {\naws = { source = \"hashicorp/aws\", version = \"~> 6.0\" }\n}\n}")
			cloud := p.withAWS(testcloud.AWSOptions{NoDatabases: true, RoleLag: 20 * time.Second})
			// A slow machine would outlast a lag that is only a time.
			cloud.Deny(testcloud.Match{Action: "AssumeRole", Times: 1}, testcloud.Error{Code: "AccessDenied", Status: http.StatusForbidden, Message: "not authorized"})

			p.run("plan", "-out=saved").OK().Contains(`"site" will be created in a later round`)
			p.run("apply", "saved").OK().Contains("new role to spread through IAM", "3 added")
			for _, call := range cloud.Calls("s3", "") {
				if !strings.HasPrefix(call.Role, "publisher-") {
					t.Errorf("%s was called as %q", call.Action, call.Caller)
				}
			}
			p.planIsEmpty()
			p.run("destroy", "-auto-approve").OK().Contains("3 destroyed")
		})
	}
}

func TestADatabaseAndItsSecretAgree(t *testing.T) {
	p := newProject(t, "database-secret")
	cloud := p.withAWS(testcloud.AWSOptions{})
	logIn := func() (password string) {
		t.Helper()
		value, err := secretsmanager.NewFromConfig(cloud.Config()).GetSecretValue(t.Context(), &secretsmanager.GetSecretValueInput{SecretId: new(p.output("secretArn"))})
		must(t, err)
		var login struct{ Username, Password string }
		must(t, json.Unmarshal([]byte(*value.SecretString), &login))
		identifier := cloud.Calls("rds", "CreateDBInstance")[0].Params["DBInstanceIdentifier"]
		must(t, cloud.Postgres(identifier).Login(t.Context(), login.Username, login.Password))
		return login.Password
	}
	made := p.apply().OK()
	first := logIn()

	changed := []string{"-var=generation=2", "-var=secretName=orders/renamed"}
	held := cloud.HoldReply(testcloud.Match{Action: "ModifyDBInstance", Times: 1})
	run := p.Start(append([]string{"apply", "-auto-approve"}, changed...)...)
	must(t, held.Wait(t.Context(), 1))
	killProviders(t, run)
	held.Release()
	rotated := run.Wait().OK().Contains("crashed")
	second := logIn()
	equal(t, "the password is the old one", second == first, false)
	p.planIsEmpty(changed...)

	p.InNoFile(first, second)
	made.Lacks(first)
	rotated.Lacks(first, second)
}

// killProviders needs Linux's /proc.
func killProviders(t *testing.T, run *e2e.Process) {
	t.Helper()
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", run.Cmd.Process.Pid))
	if err != nil || len(lists) == 0 {
		t.Skip("the children of a process cannot be listed here")
	}
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			program, _ := os.Readlink("/proc/" + child + "/exe")
			if pid, _ := strconv.Atoi(child); strings.Contains(program, "terraform-provider-aws") {
				process, err := os.FindProcess(pid)
				must(t, errors.Join(err, process.Kill()))
			}
		}
	}
}

func TestTheFeaturesOfTheModel(t *testing.T) {
	p := newProject(t, "features")
	cloud := p.withAWS(testcloud.AWSOptions{NoDatabases: true})
	buckets := s3.NewFromConfig(cloud.Config(), func(o *s3.Options) { o.UsePathStyle = true })
	_, err := buckets.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("existing")})
	must(t, err)
	known, err := secretsmanager.NewFromConfig(cloud.Config()).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("known")})
	must(t, err)
	// The program looks for a secret by a name that it draws, and for one by a made-up id.
	p.Write("index.ts", strings.NewReplacer(`"some-arn"`, `"`+*known.ARN+`"`, "name: pet.id }", `name: pet.id.apply(() => "known") }`).Replace(p.Read("index.ts")))
	p.Write("Pulumi.dev.yaml", "config:\n  aws:s3UsePathStyle: true\n")

	p.apply().OK().Contains("dryRun=false", "4 added")
	p.wantState("aws_s3_object.page", "random_id.inner", "random_pet.pet", "module.shop-parts-Queue.aws_sqs_queue.jobs-q")
	equal(t, "the queue's region", cloud.Calls("sqs", "CreateQueue")[0].Region, "us-west-2")
	equal(t, "the page", string(cloud.Calls("s3", "PutObject")[0].Body), "hello")
	equal(t, "what was looked up", fmt.Sprint(p.Outputs()["arns"]), fmt.Sprint([]string{*known.ARN, *known.ARN}))
	p.planIsEmpty()
	p.run("destroy", "-auto-approve").Exit(1).Contains("It is protected")
}

func TestAnotherRunLeavesAnAssetToTheApplyThatNeedsIt(t *testing.T) {
	p := newProject(t, "")
	cloud := p.withAWS(testcloud.AWSOptions{NoDatabases: true})
	_, err := s3.NewFromConfig(cloud.Config(), func(o *s3.Options) { o.UsePathStyle = true }).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("site")})
	must(t, err)
	p.Write("Pulumi.dev.yaml", "config:\n  aws:s3UsePathStyle: true\n")
	p.write(`new aws.s3.BucketObjectv2("page", {bucket: "site", key: "page", source: new pulumi.asset.StringAsset("hello")});`)
	p.run("plan", "-out=saved").OK()

	// The look before the create comes after the asset is written, and before it is read.
	held := cloud.Hold(testcloud.Match{Action: "HeadObject", Times: 1})
	applying := p.Start("apply", "saved")
	must(t, held.Wait(t.Context(), 1))
	p.write(`// nothing, so that this plan is quick`, `pulumi.getStack();`).run("plan").OK()
	held.Release()
	applying.Wait().OK()
	equal(t, "the page", string(cloud.Calls("s3", "PutObject")[0].Body), "hello")
	equal(t, "assets are left", p.Exists(".terraform/corbel/assets"), false)
}

func TestAnObjectWithAGivenNameIsDeletedBeforeItsReplacement(t *testing.T) {
	p := newProject(t, "")
	cloud := p.withAWS(testcloud.AWSOptions{NoDatabases: true})
	role := func(path string) *project {
		return p.write(
			`const trust = {Version: "2012-10-17", Statement: [{Effect: "Allow", Action: "sts:AssumeRole", Principal: {Service: "lambda.amazonaws.com"}}]};`,
			`const role = new aws.iam.Role("worker", {name: "worker", path: "`+path+`", assumeRolePolicy: trust});`,
			`new aws.iam.Role("prefixed", {namePrefix: "other-", path: "`+path+`", assumeRolePolicy: trust});`,
			`const policy = {Version: "2012-10-17", Statement: [{Effect: "Allow", Action: "s3:*", Resource: "*"}]};`,
			`new aws.iam.RolePolicy("by-id", {role: role, policy});`,
			`new aws.iam.RolePolicyAttachment("by-name", {role: role.name, policyArn: new aws.iam.Policy("p", {policy}).arn});`)
	}
	role("/").apply().OK()
	role("/svc/").applyReviewed().Contains("+/- aws_iam_role.prefixed", "-/+ aws_iam_role.worker")
	equal(t, "attachments", len(cloud.Calls("iam", "AttachRolePolicy")), 2)
	p.planIsEmpty()
}

func TestAKilledRunKeepsTheNameThatItDrew(t *testing.T) {
	p := newProject(t, "")
	cloud := p.withAWS(testcloud.AWSOptions{NoDatabases: true})
	p.write(`exports.name = new aws.secretsmanager.Secret("login").name;`)
	held := cloud.HoldReply(testcloud.Match{Action: "CreateSecret", Times: 1})
	run := p.Start("apply", "-auto-approve")
	must(t, held.Wait(t.Context(), 1))
	run.Kill()
	held.Release()

	p.apply().OK().Contains("will be adopted")
	creates := cloud.Calls("secretsmanager", "CreateSecret")
	equal(t, "creates", len(creates), 1)
	equal(t, "the name", p.output("name"), creates[0].Params["Name"])
}
