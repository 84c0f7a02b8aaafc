package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/redshift"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/corbel-iac/corbel/internal/rotation"
	"github.com/corbel-iac/corbel/internal/testcloud"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

const attach = `
resource "corbel_secret_attachment" %q {
  secret_id  = %[1]q
  target_arn = %q
}
`

func TestALoginIsGeneratedOnceAndAttached(t *testing.T) {
	s := newStack(t, testcloud.AWSOptions{NoDatabases: true})
	arn, _ := s.newInstance("orders", "oracle-ee", "irrelevant")
	const others = `"big":12345678901234567890.10,"extra":{"b": "<&>", "a": 1e400}`
	s.newSecret("db", "{"+others+"}")
	s.write("main.tf", `
		resource "terraform_data" "later" { input = { secret = "db", target = %q } }
		resource "corbel_secret_value" "db" {
		  secret_id = terraform_data.later.output.secret
		  username  = "boss"
		  engine    = "oracle-ee"
		}
		ephemeral "corbel_secret_value" "db" {
		  secret_id = corbel_secret_value.db.id
		  lifecycle {
		    postcondition {
		      condition     = length(self.password) == 30 && self.username == "boss"
		      error_message = "Not the login."
		    }
		  }
		}
		resource "corbel_secret_attachment" "db" {
		  secret_id  = corbel_secret_value.db.id
		  target_arn = terraform_data.later.output.target
		}`, arn)
	s.run(apply, 0)
	first := s.value("db")
	if text := first.Encode(); first.Text("engine") != "oracle" || first.Text("dbInstanceIdentifier") != "orders" || first.Text("host") == "" ||
		!strings.Contains(text, `12345678901234567890.10`) || !strings.Contains(text, `{"b": "<&>", "a": 1e400}`) {
		t.Fatalf("the secret is %s", text)
	}

	s.must(os.Remove(filepath.Join(s.dir, "terraform.tfstate"))) // as after a crash
	s.run(apply, 0)
	if s.value("db").ID != first.ID {
		t.Fatal("creating again wrote to the secret")
	}

	first.Set("password", strings.Repeat("r", 30))
	s.must(s.put("db", first.Encode()))
	s.run(plan, 0)
	s.savePlan()
	_, err := rds.NewFromConfig(s.cloud.Config()).ModifyDBInstance(t.Context(), &rds.ModifyDBInstanceInput{DBInstanceIdentifier: new("orders"), DBPortNumber: new(int32(1600))})
	s.must(err)
	s.run(apply, 0, "differ in port", "1 changed")
	if got := string(s.value("db").Document["port"]); got != "1600" {
		t.Errorf("the port is %s", got)
	}

	s.run("state rm corbel_secret_attachment.db", 0)
	s.run("import corbel_secret_attachment.db "+s.arnOf("db")+","+arn, 0)
	s.run(plan, 0)
	s.run(destroy, 0)
	if got, want := s.value("db").Encode(), fmt.Sprintf(`{%s,"password":%q,"username":"boss"}`, others, strings.Repeat("r", 30)); got != want {
		t.Errorf("after destroy the secret is %s", got)
	}
}

func (s *stack) arnOf(name string) string {
	out, err := s.secrets.DescribeSecret(s.Context(), &secretsmanager.DescribeSecretInput{SecretId: &name})
	s.must(err)
	return *out.ARN
}

func TestWhatCannotBeAttachedIsLeftAlone(t *testing.T) {
	s := newStack(t, testcloud.AWSOptions{NoDatabases: true})
	arn, managed := s.newInstance("orders", "postgres", "")
	s.newSecret("text", "hunter2")
	s.newSecret("taken", `{"dbClusterIdentifier":"other"}`)
	s.newSecret("empty", "")
	s.newSecret("login", `{"username":"someone","password":"their-password"}`)
	s.write("main.tf", "%s", fmt.Sprintf(attach, "text", arn)+fmt.Sprintf(attach, "taken", arn)+
		fmt.Sprintf(attach, "empty", strings.Replace(arn, s.cloud.Account, "999999999999", 1))+
		fmt.Sprintf(attach, "login", strings.Replace(arn, "orders", "absent", 1))+fmt.Sprintf(`
		resource "corbel_secret_attachment" "managed" {
		  secret_id  = %q
		  target_arn = %q
		}
		resource "corbel_secret_value" "login" {
		  secret_id = "login"
		  username  = "boss"
		  engine    = "postgres"
		}
		resource "corbel_secret_value" "foreign" {
		  secret_id = "arn:aws:secretsmanager:us-east-1:888888888888:secret:empty-AbCdEf"
		  username  = "boss"
		  engine    = "postgres"
		}`, managed, arn))
	s.run(apply, 1, "not a JSON object", "attached elsewhere", "managed by AWS", "is in account 999999999999", "is in account 888888888888",
		"absent: it does not exist", `already holds a login for "someone"`)
	if len(s.cloud.Calls("", "PutSecretValue")) > 0 || strings.Contains(s.seen.String(), "hunter2") {
		t.Error("a secret was written or shown")
	}
	s.write("main.tf", attach, "empty", strings.Replace(arn, ":db:", ":snapshot:", 1))
	s.run("validate", 1, "is not the ARN of")
}

func TestManagedSecretsAreJoinedWithTheirDatabases(t *testing.T) {
	s := newStack(t, testcloud.AWSOptions{NoDatabases: true})
	arn, managed := s.newInstance("orders", "mysql", "")
	warehouse, err := redshift.NewFromConfig(s.cloud.Config()).CreateCluster(t.Context(), &redshift.CreateClusterInput{
		ClusterIdentifier: new("warehouse"), NodeType: new("ra3.large"), MasterUsername: new("chief"), DBName: new("sales"), ManageMasterPassword: new(true),
	})
	s.must(err)
	s.write("main.tf", `
		resource "terraform_data" "url" { input = %q }
		provider "corbel" {
		  endpoints {
		    secretsmanager = terraform_data.url.output
		  }
		}
		data "corbel_managed_secret" "all" {
		  count      = 2
		  secret_id  = [%q, %q][count.index]
		  depends_on = [terraform_data.url]
		}
		output "all" { value = [for d in data.corbel_managed_secret.all : "${d.engine} ${d.username} ${d.port} ${d.dbname} ${d.target_arn}"] }`,
		s.cloud.URL, managed, *warehouse.Cluster.MasterPasswordSecretArn)
	s.run(apply, 0, "mysql boss 3306 shop_db "+arn, "redshift chief 5439 sales arn:aws:redshift:us-east-1:"+s.cloud.Account+":cluster:warehouse")
	if len(s.cloud.Calls("", "GetSecretValue")) > 0 {
		t.Error("the data source read a password")
	}
}

type server interface {
	Login(ctx context.Context, user, password string) error
	SetPassword(ctx context.Context, user, password string) error
}

func TestAUsersLife(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"postgres", "mysql", "mariadb"} {
		t.Run(engine, func(t *testing.T) { usersLife(t, engine) })
	}
}

func usersLife(t *testing.T, engine string) {
	if engine == "mariadb" {
		tools.Path(t, "mariadbd") // the cloud starts it during a call, too late to skip
	}
	s := newStack(t, testcloud.AWSOptions{Databases: testcloud.DBOptions{RequireTLS: true}})
	_, master := s.newInstance("orders", engine, "")
	var db server
	var bundle string
	var setUp, revoke func() error
	ctx := t.Context()
	if p := s.cloud.Postgres("orders"); p != nil {
		db, bundle = p, p.CAFile
		setUp = func() error {
			return p.Exec(ctx, "CREATE ROLE staff", "GRANT staff TO boss WITH ADMIN OPTION", "CREATE ROLE stranger")
		}
		revoke = func() error { return p.Exec(ctx, "REVOKE CREATE ON DATABASE shop_db FROM app") }
	} else {
		m := s.cloud.MySQL("orders")
		db, bundle = m, m.CAFile
		setUp = func() error {
			return m.Exec(ctx, "CREATE ROLE staff", "GRANT staff TO boss WITH ADMIN OPTION", "CREATE USER stranger")
		}
		revoke = func() error { return m.Exec(ctx, "REVOKE CREATE ON `shop\\_db`.* FROM app") }
	}
	s.must(setUp())
	s.newSecret("app", `{"note":"kept"}`)
	declare := func(name, rest string) {
		s.write("main.tf", `
			provider "corbel" { database_ca_bundle = %q }
			resource "corbel_database_user" "app" {
			  master_secret_id = %q
			  secret_id        = "app"
			  username         = %q
			  %s
			}`, bundle, master, name, rest)
	}
	login := func() error { v := s.value("app"); return db.Login(ctx, v.Text("username"), v.Text("password")) }

	declare("stranger", "")
	s.run(apply, 1, "already exists in the database")
	const grants = `grants = [{ privileges = ["CREATE"] }, { privileges = ["SELECT", "insert"], table = "*" }]`
	declare("app", "roles = [\"staff\"]\n"+grants)
	s.run(apply, 0)
	s.must(login())
	s.must(os.Remove(filepath.Join(s.dir, "terraform.tfstate"))) // as after a crash
	before := s.value("app")
	s.run(apply, 0)
	if s.value("app").ID != before.ID || before.Text("masterarn") != master {
		t.Fatal("creating again wrote to the secret, or it lacks masterarn")
	}

	_, err := rotation.Rotate(ctx, "app", rotation.Options{Env: s.env, CABundle: bundle})
	s.must(err)
	s.run(plan, 0)
	s.savePlan()
	s.must(errors.Join(revoke(), db.SetPassword(ctx, "app_clone", "changed-by-hand")))
	s.run(apply, 0, "the user lacks CREATE on shop_db")
	s.must(login())

	declare("app", "rotation = \"single\"\n"+grants)
	s.run(apply, 0)
	s.run(plan, 0)
	s.must(login())
	last := s.value("app")
	if last.Text("username") != "app" || last.Text("masterarn") != "" || db.Login(ctx, "app_clone", last.Text("password")) == nil {
		t.Error("the user still alternates")
	}
	s.run(destroy, 0)
	if got := s.value("app").Encode(); got != `{"note":"kept"}` || db.Login(ctx, "app", last.Text("password")) == nil {
		t.Errorf("after destroy the user logs in, or the secret is %s", got)
	}
}

// Corbel sends no delete for a user whose database goes too, so the secret still names that one.
func TestTheSecretOfAUserWhoWentWithItsDatabaseServesAnother(t *testing.T) {
	s := newStack(t, testcloud.AWSOptions{})
	arn, master := s.newInstance("orders", "postgres", "")
	s.newSecret("app", `{"username":"app","password":"as-before","host":"gone.invalid","dbInstanceIdentifier":"gone"}`)
	s.write("main.tf", `
		resource "corbel_database_user" "app" {
		  master_secret_id = %q
		  secret_id        = "app"
		  username         = "app"
		  ssl              = false
		}
		output "target" { value = corbel_database_user.app.target_arn }`, master)
	s.run(apply, 0, arn)
	s.must(s.cloud.Postgres("orders").Login(s.Context(), "app", "as-before"))
}

// Whatever keeps a user from logging in, the plan that mends it must be possible.
func TestAUserWhoseDatabaseChangesCanStillBeManaged(t *testing.T) {
	s := newStack(t, testcloud.AWSOptions{})
	_, master := s.newInstance("orders", "postgres", "")
	db, ctx := s.cloud.Postgres("orders"), t.Context()
	s.must(db.Exec(ctx, "CREATE DATABASE one OWNER boss"))
	s.newSecret("app", "")
	declare := func(database, privilege string) {
		s.write("main.tf", `
			resource "corbel_database_user" "app" {
			  master_secret_id = %q
			  secret_id        = "app"
			  username         = "app"
			  ssl              = false
			  database         = %q
			  grants           = [{ privileges = [%q] }]
			}`, master, database, privilege)
	}
	declare("one", "CREATE")
	s.run(apply, 0)
	s.must(db.Exec(ctx, "REVOKE CONNECT ON DATABASE one FROM PUBLIC"))
	declare("one", "CONNECT")
	s.run(apply, 0, "was not checked", "1 changed")

	s.must(db.Exec(ctx, "ALTER DATABASE one RENAME TO two"))
	declare("two", "CONNECT")
	s.run(apply, 0, "the database is gone", "1 changed")

	password := s.value("app").Text("password")
	s.must(errors.Join(db.Login(ctx, "app", password), db.Exec(ctx, "DROP DATABASE two WITH (FORCE)")))
	s.run(destroy, 0)
	if db.Login(ctx, "app", password) == nil {
		t.Error("the user outlived destroy")
	}
}
