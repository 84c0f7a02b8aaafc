package cdk

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/corbel-iac/corbel/internal/cfn/cfntest"
	"github.com/corbel-iac/corbel/internal/pulumi/pulumitest"
	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/testcloud"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

func TestATemplateKeepsCloudFormationsMeaning(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{}).withFile("testdata/shop.yaml")
	p.Write("corbel.tf", `terraform {`+"\n"+`required_providers { aws = { source = "hashicorp/aws" } }`+"\n}")
	const template = "-template=shop.yaml"
	p.Corbel("plan", template, "-input=false").Exit(1).Contains(`"Token" is not set`)
	p.Corbel("plan", template, "-var=Token=hunter2", "-var=Days=3", "-out=saved").OK().Contains("Logs (AWS::Logs::LogGroup) will be created").Lacks("hunter2")
	p.Corbel("apply", template, "saved").OK()
	outputs := p.Outputs()
	store := secret.NewStore(p.cloud.Config())
	login := must(store.Get(t.Context(), "login", secret.Current))(t)
	if got := p.calls("logs", "PutRetentionPolicy", 1)[0].Params["retentionInDays"]; got != "3" || len(login.Text("pin")) != 8 || strings.Trim(login.Text("pin"), "23456789") != "" {
		t.Errorf("logs are kept for %s days, and the pin is %s", got, login.Text("pin"))
	}

	// The role is retained, and the policy that is taken from it is not. A new template keeps the generated value.
	p.Setenv("TF_VAR_Token=hunter3")
	p.edit("shop.yaml", `, "arn:aws:iam::aws:policy/AdministratorAccess"`, "", `"team": "a"`, `"group": "b"`, "TimeToLiveSpecification:", "#")
	p.apply(template, "-replace=aws_ssm_parameter.Setting").OK() // its fixed name has it deleted first
	p.calls("ssm", "DeleteParameter", 1)
	p.calls("iam", "DetachRolePolicy", 1)
	if expiry := fmt.Sprint(p.calls("dynamodb", "UpdateTimeToLive", 2)[1].Params); !strings.Contains(expiry, "false") || !strings.Contains(expiry, "expires") {
		t.Errorf("the table's items still expire: %s", expiry)
	}
	if !slices.ContainsFunc(p.cloud.Calls("", "PutSecretValue"), func(c testcloud.Call) bool { return c.Params["SecretString"] == "hunter3" }) {
		t.Error("the new token was not written")
	}
	if now := must(store.Get(t.Context(), "login", secret.Current))(t); now.Encode() != `{"group":"b","pin":"`+login.Text("pin")+`"}` {
		t.Errorf("the secret went from %s to %s", login.Encode(), now.Encode())
	}

	p.edit("shop.yaml", "STANDARD", "INFREQUENT_ACCESS")
	p.apply(template).Exit(1).Contains("Logs (shop.yaml line 9)", "can change LogGroupClass only by replacing it")

	p.post("ssm", http.Header{"X-Amz-Target": {"AmazonSSM.PutParameter"}, "Content-Type": {"application/x-amz-json-1.1"}}, `{"Name": "/secure", "Type": "SecureString", "Value": "hunter4"}`)
	p.edit("shop.yaml", "INFREQUENT_ACCESS", "STANDARD", "ssm:/shop/setting", "ssm:/secure")
	p.apply(template).Exit(1).Contains("The SSM parameter is a SecureString").Lacks("hunter4")

	p.edit("shop.yaml", "ssm:/secure", "ssm:/shop/setting", "  Login:", "  Renamed:")
	p.apply(template).Exit(1).Contains("corbel state mv aws_secretsmanager_secret.Login aws_secretsmanager_secret.Renamed")
	p.calls("secretsmanager", "DeleteSecret", 0)

	p.Corbel("apply").Exit(1).Contains("give -template=FILE")
	p.Write("other.json", `{"Resources": {"Other": {"Type": "AWS::SNS::Topic"}}}`)
	p.destroy("-template=other.json").Exit(1).Contains("The state is another template's")

	p.destroy(template, "-var=Days=3").OK()
	left := must(iam.NewFromConfig(p.cloud.Config()).ListAttachedRolePolicies(t.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: new(outputs["RoleName"].(string))}))(t)
	if len(left.AttachedPolicies) != 1 {
		t.Errorf("the retained role has %d policies", len(left.AttachedPolicies))
	}
}

// createStack deploys an empty stack with the test cloud's CloudFormation.
func (p *project) createStack(name string) {
	form := url.Values{"Action": {"CreateStack"}, "Version": {"2010-05-15"}, "StackName": {name}, "TemplateBody": {`{"Resources": {}}`}}
	p.post("cloudformation", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
}

// post calls a service of the test cloud for which Corbel has no client.
func (p *project) post(service string, header http.Header, body string) {
	req := must(http.NewRequestWithContext(p.t.Context(), http.MethodPost, p.cloud.URL, strings.NewReader(body)))(p.t)
	req.Header = header
	credentials := must(p.cloud.Config().Credentials.Retrieve(p.t.Context()))(p.t)
	tools.Require(p.t, signer.NewSigner().SignHTTP(p.t.Context(), credentials, req, "UNSIGNED-PAYLOAD", service, testcloud.Region, time.Now()))
	tools.Require(p.t, must(http.DefaultClient.Do(req))(p.t).Body.Close())
}

func TestAStackThatCloudFormationHasIsLeftAlone(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{})
	p.Write("shop.json", `{"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}`)
	denied := p.cloud.Deny(testcloud.Match{Action: "DescribeStacks"}, testcloud.Error{Status: 403, Code: "AccessDenied", Message: "no"})
	p.apply("-template=shop.json").Exit(1).Contains("needs cloudformation:DescribeStacks")
	denied.Release()

	p.createStack("shop")
	p.apply("-template=shop.json").Exit(1).Contains("CloudFormation has a stack named shop")
	p.Corbel("convert", "-template=shop.json", "-stack=other").OK().Contains(`"other-Topic-`)
	p.calls("sns", "", 0)
}

func TestAStackIsDeletedOnlyOnPurpose(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{})
	p.Write("cdk.json", `{"app": "out"}`)
	p.Write("out/shop.json", `{"Resources": {"News": {"Type": "AWS::SNS::Topic"}}}`)
	p.Write("out/manifest.json", `{"artifacts": {"my-shop": {"type": "aws:cloudformation:stack",
		"environment": "aws://unknown-account/unknown-region", "properties": {"templateFile": "shop.json", "terminationProtection": true}}}}`)
	p.apply().OK()
	p.edit("out/manifest.json", "true", "false")
	p.destroy().Exit(1).Contains("To delete the stack my-shop, first apply")
	p.Corbel("resolve").OK()
	p.apply().OK()

	p.edit("out/manifest.json", "my-shop", "my-shop-prod")
	p.apply().Exit(1).Contains("The state has the stack my-shop, and all")
	p.edit("out/manifest.json", "my-shop-prod", "my-shop")
	p.Write("out/shop.json", "{}")
	p.apply().OK().Contains("1 destroyed")
	p.edit("out/manifest.json", "my-shop", "my-shop-prod")
	p.apply().OK()
	p.destroy().OK()
}

func TestRealCDKIsRunWithItsContext(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{}).withFile("testdata/app.js")
	p.Env = pulumitest.WithNode(t, p.Env)
	tools.Require(t, os.Symlink(cfntest.NodeModules(t), p.Path("node_modules")))
	p.Write("handler/index.js", "exports.handle = () => 1;")
	p.Write("cdk.json", `{"app": "node app.js", "context": {"@aws-cdk/aws-ec2:restrictDefaultSecurityGroup": true, "@aws-cdk/core:defaultCrossStackReferences": "weak"}}`)
	p.Corbel("plan").OK().Contains(
		`availability_zone = "us-east-1c"`, "Base/Vpc/RestrictDefaultSecurityGroupCustomResource/Default (Custom::VpcRestrictDefaultSG) will be created",
		"Work/Handler/Resource (AWS::Lambda::Function) will be created", `"team" = "core"`, `source_code_hash = "`)

	p.Write("cdk.context.json", `{"more": true}`)
	p.apply().Exit(1).Contains(
		"the look-up hosted-zone is not supported", "Work/Key/Resource - the type AWS::KMS::Key is not supported",
		"Work/Call/Resource/Default - the custom resource Custom::AWS", "Far - the stack is for the region eu-west-1", "Work/Handler - Not like this")
	p.calls("ec2", "CreateVpc", 0)
}
