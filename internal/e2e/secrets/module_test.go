package secrets

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/rds"

	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/testcloud"
)

// useModule calls a copy of the module by its path.
func (a *account) useModule(inputs string) {
	a.Remove("database")
	a.run("get", "corbel/database/aws", "database").OK()
	a.callModule(inputs)
}

func (a *account) callModule(inputs string) {
	a.Write("main.tf", `
		resource "aws_vpc" "this" { cidr_block = "10.0.0.0/16" }
		resource "aws_subnet" "this" {
		  count             = 2
		  vpc_id            = aws_vpc.this.id
		  cidr_block        = "10.0.${count.index}.0/24"
		  availability_zone = "us-east-1${["a", "b"][count.index]}"
		}
		module "db" {
		  source     = "./database"
		  name       = "shop"
		  vpc_id     = aws_vpc.this.id
		  subnet_ids = aws_subnet.this[*].id
		  disposable = true
		  `+inputs+`
		}
		output "master" { value = module.db.master_secret_arn }`)
}

const day = 24 * time.Hour

func (a *account) rotateDue(after time.Duration, want ...string) {
	a.t.Helper()
	names, err := a.cloud.RotateDue(a.t.Context(), after)
	must(a.t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "rds!") })
	if !slices.Equal(names, want) {
		a.t.Fatalf("after %s these rotated: %q, want %q", after, names, want)
	}
	a.cloud.AwaitSecrets()
}

func TestAnInstanceWithAManagedMasterRotatesItsUserOnSchedule(t *testing.T) {
	a := newAccount(t, testcloud.AWSOptions{})
	a.runsFunction()
	const inputs = `
		engine                = "mysql"
		managed_master_secret = true
		private_endpoints     = true
		users                 = { app = { grants = [{ privileges = ["SELECT", "INSERT"] }] } }
		rotation              = { days = 7 }
	`
	a.useModule(inputs + `
		engine_version    = "8.4.3"
		parameters        = { slow_query_log = "1" }
		allocated_storage = 50`)
	a.apply().OK()
	out, err := rds.NewFromConfig(a.cloud.Config()).DescribeDBInstances(t.Context(), &rds.DescribeDBInstancesInput{DBInstanceIdentifier: new("shop")})
	must(t, err)
	if group := *out.DBInstances[0].DBParameterGroups[0].DBParameterGroupName; group != "shop-mysql8-4" {
		t.Errorf("the parameter group is %s", group)
	}
	master := fmt.Sprint(a.Outputs()["master"])
	if got := a.logIn("shop/users/app", "shop").Text(secret.MasterARN); got != master {
		t.Errorf("masterarn is %q, want %q", got, master)
	}
	a.run("rotate", master).OK()
	a.value(master)
	a.rotateDue(6 * day)
	a.rotateDue(8*day, "shop/users/app")
	if got := a.logIn("shop/users/app", "shop").Text(secret.Username); got != "app_clone" {
		t.Errorf("after a rotation the user is %s", got)
	}
	a.policyAllowsJustWhatTheFunctionDid()

	// RDS would neither delete the group that the instance is in, nor shrink its storage.
	a.callModule(inputs)
	a.apply().OK().Contains("aws_db_parameter_group.this[0] will be updated", "0 destroyed").Lacks("aws_db_instance.this[0] will")
	a.noPasswordIsKept()

	// An upgrade moves the emptied group too. A new instance of no given version is left out of it.
	a.run("plan", "-replace=module.db.aws_db_instance.this[0]").OK().Contains(`"shop-mysql8-4" -> (known after apply)`)
	a.callModule(inputs + `engine_version = "9.1.0"`)
	a.run("plan").OK().Contains("aws_db_parameter_group.this[0] must be replaced", `parameter_group_name`, `"shop-mysql9-1"`)
}

// The emulator enforces no policy, so this compares the role's with the calls that were made.
func (a *account) policyAllowsJustWhatTheFunctionDid() {
	out, err := iam.NewFromConfig(a.cloud.Config()).GetRolePolicy(a.t.Context(), &iam.GetRolePolicyInput{RoleName: new("shop-rotation"), PolicyName: new("rotation")})
	must(a.t, err)
	text, err := url.QueryUnescape(*out.PolicyDocument)
	must(a.t, err)
	var policy struct {
		Statement []struct{ Action, Resource []string }
	}
	must(a.t, json.Unmarshal([]byte(text), &policy))
	var allowed, used []string
	for _, s := range policy.Statement {
		for _, action := range s.Action {
			for _, resource := range s.Resource {
				if !strings.HasPrefix(action, "ec2:") && !strings.HasPrefix(action, "logs:") { // Lambda's own needs
					allowed = append(allowed, action+" "+resource)
				}
			}
		}
	}
	for _, call := range a.cloud.Calls("", "") {
		resource := call.Params["SecretId"]
		if call.Service == "rds" {
			resource = "arn:aws:rds:us-east-1:" + a.cloud.Account + ":db:" + call.Params["DBInstanceIdentifier"]
		}
		if call.AccessKey == testcloud.FunctionKey {
			used = append(used, call.Service+":"+call.Action+" "+resource)
		}
	}
	slices.Sort(allowed)
	slices.Sort(used)
	if used = slices.Compact(used); !slices.Equal(allowed, used) {
		a.t.Errorf("the role allows\n%s\nand the function used\n%s", strings.Join(allowed, "\n"), strings.Join(used, "\n"))
	}
}

// The same cluster then turns to a managed master, which changes what its function may act on.
func TestACallOfTheEarlierModuleKeepsItsObjects(t *testing.T) {
	const inputs = `
		engine = "aurora-postgresql"
		users  = { app = { grants = [{ privileges = ["CREATE"] }] } }
	`
	a := newAccount(t, testcloud.AWSOptions{})
	a.runsFunction()
	a.add("internal/e2e/secrets/testdata/earlier-module", "database")
	a.Write("function.zip", "never run")
	a.callModule(inputs + `rotation = { package = "function.zip" }`)
	a.apply().OK()
	before := a.logIn("shop/users/app", "shop")

	a.useModule(inputs)
	a.apply().OK().Contains("2 added", "0 destroyed")
	if a.logIn("shop/users/app", "shop").ID != before.ID {
		t.Error("the user's secret changed")
	}
	a.planIsEmpty()
	a.rotateDue(31*day, "shop/master", "shop/users/app")

	a.useModule(inputs + "managed_master_secret = true")
	a.apply().OK()
	a.run("rotate", "-remote", "shop/users/app").OK()
	if got := a.logIn("shop/users/app", "shop").Text(secret.MasterARN); got != a.Outputs()["master"] || !strings.Contains(got, ":rds!") {
		t.Errorf("masterarn is %s", got)
	}
}
