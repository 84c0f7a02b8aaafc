package secrets

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/jackc/pgx/v5"

	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/testcloud"
)

const (
	bossPassword = "the boss's own"
	appPassword  = "what the app has"
)

// makeLegacy makes a cluster by hand, with a user who owns a table.
func (a *account) makeLegacy(groups ...string) {
	ctx, client := a.t.Context(), rds.NewFromConfig(a.cloud.Config())
	tags := []types.Tag{{Key: new("team"), Value: new("sales")}}
	_, err := client.CreateDBCluster(ctx, &rds.CreateDBClusterInput{
		DBClusterIdentifier: new("legacy"), Engine: new("aurora-postgresql"), DatabaseName: new("shop"), VpcSecurityGroupIds: groups,
		MasterUsername: new("boss"), MasterUserPassword: new(bossPassword), BackupRetentionPeriod: new(int32(21)),
		EnableCloudwatchLogsExports: []string{"postgresql"}, Tags: tags,
		ServerlessV2ScalingConfiguration: &types.ServerlessV2ScalingConfiguration{MinCapacity: new(1.0), MaxCapacity: new(4.0)},
	})
	must(a.t, err)
	_, err = client.CreateDBInstance(ctx, &rds.CreateDBInstanceInput{
		DBInstanceIdentifier: new("legacy-writer"), DBClusterIdentifier: new("legacy"), Engine: new("aurora-postgresql"), DBInstanceClass: new("db.r6g.large"),
		Tags: tags,
	})
	must(a.t, err)
	a.query("legacy", "boss", bossPassword, "CREATE ROLE app LOGIN PASSWORD '"+appPassword+"'; CREATE TABLE orders (n int); GRANT SELECT ON orders TO app")
	a.passwords = append(a.passwords, bossPassword, appPassword)
}

func (a *account) query(identifier, user, password, statements string) {
	a.t.Helper()
	conn, err := pgx.Connect(a.t.Context(), a.cloud.Postgres(identifier).URLFor(user, password))
	must(a.t, err)
	defer conn.Close(a.t.Context())
	_, err = conn.Exec(a.t.Context(), statements)
	must(a.t, err)
}

func TestAnExistingClusterKeepsItsPasswords(t *testing.T) {
	a := newAccount(t, testcloud.AWSOptions{})
	a.runsFunction()
	a.Write("network/main.tf", `
		resource "aws_vpc" "this" { cidr_block = "10.0.0.0/16" }
		resource "aws_subnet" "this" {
		  vpc_id     = aws_vpc.this.id
		  cidr_block = "10.0.0.0/24"
		}
		resource "aws_security_group" "this" { vpc_id = aws_vpc.this.id }
		output "network" { value = { vpc_id = aws_vpc.this.id, subnet_ids = [aws_subnet.this.id], security_group_ids = [aws_security_group.this.id] } }`)
	a.run("-chdir=network", "apply", "-auto-approve").OK()
	network := a.run("-chdir=network", "output", "-json", "network").OK().Stdout
	var present struct {
		Groups []string `json:"security_group_ids"`
	}
	must(t, json.Unmarshal([]byte(network), &present))
	a.makeLegacy(present.Groups...)
	a.add("examples/database-existing", ".")
	a.Setenv("TF_VAR_network=" + network)
	a.Write("provider.tf", `
		provider "aws" {
		  default_tags { tags = { stage = "live" } }
		}`)

	passwords := func(boss, app string) string { return `-var=passwords={ boss = "` + boss + `", app = "` + app + `" }` }
	a.apply(passwords("wrong-one", appPassword)).Exit(1).Contains("login refused", "-replace for its corbel_secret_value").Lacks("wrong-one")
	a.apply(passwords(bossPassword, "wrong-one"), "-replace=module.database.corbel_secret_value.master[0]").
		Exit(1).Contains("does not work, so nothing was changed").Lacks("wrong-one")
	a.query("legacy", "app", appPassword, "SELECT FROM orders")
	a.apply(passwords(bossPassword, appPassword)).OK()
	if a.logIn("legacy/master", "legacy").Text(secret.Password) != bossPassword || a.logIn("legacy/users/app", "legacy").Text(secret.Password) != appPassword {
		t.Error("a password changed")
	}
	for _, call := range a.cloud.Calls("rds", "") {
		resizes := call.Action == "ModifyDBInstance" && call.Params["DBInstanceClass"] != ""
		resets := call.Params["MasterUserPassword"] + call.Params["BackupRetentionPeriod"] +
			call.Params["CloudwatchLogsExportConfiguration.DisableLogTypes.member.1"] + call.Params["ServerlessV2ScalingConfiguration.MaxCapacity"]
		if call.Action == "ModifyDBCluster" && resets != "" || resizes || call.Action == "DeleteDBCluster" || call.Action == "RemoveTagsFromResource" {
			t.Errorf("the cluster was sent %s", call.Action)
		}
	}
	a.run("state", "show", "module.database.aws_rds_cluster.this[0]").OK().Contains(`"legacy-final-`, "max_capacity")
	a.noPasswordIsKept() // and without the variable, the plan is empty

	a.rotateDue(91*day, "legacy/users/app")
	v := a.logIn("legacy/users/app", "legacy")
	a.query("legacy", v.Text(secret.Username), v.Text(secret.Password), "SELECT FROM orders")
	a.query("legacy", "app", appPassword, "SELECT FROM orders") // a client that has not read the secret yet

	a.Write("override.tf", `module "database" { tags = { audit = "yes" } }`)
	a.apply().OK()
	a.Remove("override.tf")
	a.run("plan", "-target=module.database.aws_rds_cluster.this").OK().Contains(`- "audit" = "yes" -> null`).Lacks(`- "team"`)

	// It would be deleted, and the call does not say enough to make another.
	a.run("plan", "-replace=module.database.aws_rds_cluster.this[0]").Exit(1).Contains("would make legacy anew")

	a.Write("override.tf", `
		module "database" {
		  existing = null
		  engine   = "aurora-mysql"
		}`)
	a.run("plan").Exit(1).Contains("would have to be replaced", "its engine is aurora-postgresql, not aurora-mysql", "its subnet group is")

	a.Write("override.tf", `
		module "database" {
		  existing = { instance_identifiers = ["other", "legacy-writer"], security_group_ids = [], publicly_accessible = false }
		}`)
	a.run("plan").Exit(1).Contains("Instance 0 is legacy-writer")

	_, err := rds.NewFromConfig(a.cloud.Config()).DeleteDBInstance(t.Context(), &rds.DeleteDBInstanceInput{DBInstanceIdentifier: new("legacy-writer")})
	must(t, err)
	a.Write("override.tf", `module "database" { instance_class = "db.r6g.large" }`)
	a.run("plan").OK().Contains("aws_rds_cluster_instance.this[0] will be created")
}

func TestARestoredClusterGetsNewPasswords(t *testing.T) {
	a := newAccount(t, testcloud.AWSOptions{})
	a.runsFunction()
	a.makeLegacy()
	_, err := rds.NewFromConfig(a.cloud.Config()).CreateDBClusterSnapshot(t.Context(), &rds.CreateDBClusterSnapshotInput{
		DBClusterIdentifier: new("legacy"), DBClusterSnapshotIdentifier: new("yesterday"),
	})
	must(t, err)
	// Only provider "aws" has a region, so the corbel provider goes by the ARNs.
	a.Project = a.Without("AWS_REGION")
	a.Write("provider.tf", `provider "aws" { region = "us-east-1" }`)
	a.useModule(`
		engine              = "aurora-postgresql"
		snapshot_identifier = "yesterday"
		master_username     = "boss"
		users               = { app = {} }`)
	a.cloud.Deny(testcloud.Match{Times: 1, When: func(c testcloud.Call) bool { return c.AccessKey == testcloud.FunctionKey }},
		testcloud.Error{Code: "AccessDeniedException", Message: "User: shop-rotation is not authorized to perform: secretsmanager:DescribeSecret"})
	a.apply().OK().Contains("new permissions to spread")
	master, app := a.logIn("shop/master", "shop"), a.logIn("shop/users/app", "shop")
	if master.Text(secret.Password) == bossPassword || app.Text(secret.Password) == appPassword {
		t.Error("the copy has a password of the original")
	}
	a.query("shop", "app", app.Text(secret.Password), "SELECT FROM orders")
	a.query("legacy", "app", appPassword, "SELECT FROM orders")
	a.noPasswordIsKept()
}

func TestARestoredInstanceKeepsItsSnapshotsSizeAndKey(t *testing.T) {
	a := newAccount(t, testcloud.AWSOptions{NoDatabases: true})
	client := rds.NewFromConfig(a.cloud.Config())
	key := func(id string) string { return "arn:aws:kms:us-east-1:" + a.cloud.Account + ":key/" + id }
	_, err := client.CreateDBInstance(t.Context(), &rds.CreateDBInstanceInput{
		DBInstanceIdentifier: new("legacy"), Engine: new("postgres"), DBInstanceClass: new("db.t3.micro"), DBName: new("sales"), AllocatedStorage: new(int32(100)),
		MasterUsername: new("dbadmin"), MasterUserPassword: new(bossPassword), StorageEncrypted: new(true), KmsKeyId: new(key("old")),
	})
	must(t, err)
	_, err = client.CreateDBSnapshot(t.Context(), &rds.CreateDBSnapshotInput{DBInstanceIdentifier: new("legacy"), DBSnapshotIdentifier: new("yesterday")})
	must(t, err)
	inputs := "readers = 1\nrotation = null\nkms_key_arn = \"" + key("new") + "\"\n"
	a.useModule(inputs + `snapshot_identifier = "yesterday"`)
	a.apply().OK()
	out, err := client.DescribeDBInstances(t.Context(), &rds.DescribeDBInstancesInput{DBInstanceIdentifier: new("shop")})
	must(t, err)
	if db := out.DBInstances[0]; *db.AllocatedStorage != 100 || len(db.ReadReplicaDBInstanceIdentifiers) != 1 {
		t.Errorf("it has %d GiB, and the replicas %v", *db.AllocatedStorage, db.ReadReplicaDBInstanceIdentifiers)
	}
	a.planIsEmpty()

	// No edit replaces the database, or is passed over, unless -replace asks for it.
	a.callModule(inputs)
	a.run("plan").Exit(1).Contains("has its snapshot's size")
	a.callModule(inputs + "allocated_storage = 100")
	a.run("plan").Exit(1).Contains("its database_name is sales, not app", "its kms_key_arn is")
	a.callModule(inputs + `snapshot_identifier = "today"`)
	a.run("plan").Exit(1).Contains("its snapshot_identifier is yesterday, not today", "aws_db_instance.this[0]")
	a.run("plan", "-replace=module.db.aws_db_instance.this[0]", "-out=saved").OK()
	var plan tfjson.Plan
	a.run("show", "-json", "saved").OK().JSON(&plan)
	for _, change := range plan.ResourceChanges {
		if change.Type == "aws_db_instance" && !change.Change.Actions.Replace() {
			t.Errorf("the actions for %s are %v", change.Address, change.Change.Actions)
		}
	}
}
