package secrets

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/rds"

	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/testcloud"
)

const (
	replaceCluster = "-replace=module.db.aws_rds_cluster.this[0]"
	replaceKind    = "-replace=module.db.terraform_data.kind"
)

// callLasting is callModule for a database that is not disposable.
func (a *account) callLasting(inputs string) {
	a.callModule(inputs)
	a.Write("main.tf", strings.Replace(a.Read("main.tf"), "disposable = true", "", 1))
}

func TestAReplacedClusterGetsItsRotatedLoginsInTheSameApply(t *testing.T) {
	const inputs = `
		users               = { app = { grants = [{ privileges = ["CREATE"] }] } }
		rotation            = null
		deletion_protection = false
	`
	a := newAccount(t, testcloud.AWSOptions{})
	a.useModule("")
	a.callLasting(inputs + `engine = "aurora-postgresql"`)
	a.apply().OK()
	before := map[string]string{"shop/master": "", "shop/users/app": ""}
	for name := range before {
		a.run("rotate", name).OK()
		before[name] = a.logIn(name, "shop").Text(secret.Password)
	}
	a.apply(replaceCluster).OK()
	for name, password := range before {
		if a.logIn(name, "shop").Text(secret.Password) != password {
			t.Errorf("the password of %s changed", name)
		}
	}
	a.run("rotate", "shop/users/app").OK()
	a.logIn("shop/users/app", "shop")
	a.noPasswordIsKept()

	taken := a.cloud.Calls("rds", "DeleteDBCluster")[0].Params["FinalDBSnapshotIdentifier"]
	a.run("state", "show", "module.db.aws_rds_cluster.this[0]").OK().Contains(`"shop-final-`).Lacks(taken)

	a.callLasting(inputs + `engine = "postgres"`)
	a.run("plan", "-target=module.db.corbel_database_user.this").Exit(1).Contains("it was made as a cluster", "terraform_data.kind")
	a.run("plan", replaceKind).OK().Contains("aws_rds_cluster.this[0] will be destroyed", "aws_db_instance.this[0] will be created")
}

func TestADestroyIsRefusedWholeOrLeavesTheSnapshotWhole(t *testing.T) {
	const users = `users = { app = { grants = [{ privileges = ["USAGE", "CREATE"], schema = "public" }] } }` + "\n"
	a := newAccount(t, testcloud.AWSOptions{})
	a.runsFunction()
	a.useModule("")
	a.callLasting(users + `engine = "aurora-postgresql"`)
	a.apply().OK()
	password := a.logIn("shop/users/app", "shop").Text(secret.Password)
	a.query("shop", "app", password, "CREATE TABLE orders (n int)")

	a.run("destroy", "-auto-approve").Exit(1).Contains("Deletion protection is on", "module.db.aws_rds_cluster.this[0]").Lacks("Destroying")
	a.callLasting(users + `engine = "postgres"`)
	a.apply().Exit(1).Contains("it was made as a cluster").Lacks("Destroying")

	client := rds.NewFromConfig(a.cloud.Config())
	_, err := client.ModifyDBCluster(t.Context(), &rds.ModifyDBClusterInput{DBClusterIdentifier: new("shop"), DeletionProtection: new(false)})
	must(t, err)
	// The server is left as the final snapshot would have found it.
	a.cloud.Deny(testcloud.Match{Action: "DeleteDBCluster", Times: 1}, testcloud.Error{Code: "SnapshotQuotaExceeded", Message: "no room"})
	a.run("destroy", "-auto-approve", "-refresh=false").Exit(1).Contains("no room")
	a.query("shop", "app", password, "ALTER TABLE orders ADD m int; CREATE TABLE more (n int)")

	// As when a destroy is cut short while RDS goes on: the user's database, function and secrets are all gone.
	_, err = client.DeleteDBCluster(t.Context(), &rds.DeleteDBClusterInput{DBClusterIdentifier: new("shop"), SkipFinalSnapshot: new(true)})
	must(t, err)
	a.run("destroy", "-auto-approve").OK().Contains(`corbel_database_user.this["app"]: Destruction complete`)
}
