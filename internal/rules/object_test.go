package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// value evaluates HCL in which unset, unknown and marked stand for such strings.
func value(t testing.TB, src string) cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(src), "", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	v, diags := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
		"unset": cty.NullVal(cty.String), "unknown": cty.UnknownVal(cty.String), "marked": cty.StringVal("m").Mark("sensitive"),
		"unknown_list": cty.UnknownVal(cty.List(cty.EmptyObject)),
	}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return v
}

func TestLookupByImportID(t *testing.T) {
	for _, c := range []struct{ typeName, values, name, id string }{
		{"aws_ssm_parameter", `{name = "/a/P", region = "eu-west-1", arn = unknown}`, "/a/P@eu-west-1", "/a/P@eu-west-1"},
		{"aws_ssm_parameter", `{name = "p"}`, "p", "p"},
		{"aws_ssm_parameter", `{name = marked, region = unset}`, "m", "m"},
		{"aws_ssm_parameter", `{name = "p", region = unknown}`, "", ""},
		{"aws_ssm_parameter", `{name = unknown, region = "eu-west-1"}`, "", ""},
		{"aws_ssm_parameter", `{name = unset, region = "eu-west-1"}`, "", ""},
		{"aws_ssm_parameter", `{name = "", region = "eu-west-1"}`, "", ""},
		{"aws_iam_role", `{name = "Deployer", path = "/team/"}`, "deployer", "Deployer"},
		{"aws_iam_role", `{name = unset, name_prefix = "a"}`, "", ""},
		{"aws_iam_user", `{name = "Bot"}`, "bot", "Bot"},
		{"aws_s3_bucket", `{bucket = "b", region = "eu-west-1"}`, "b", "b@eu-west-1"},
		{"aws_lambda_function", `{function_name = "F", region = "eu-west-1"}`, "F@eu-west-1", "F@eu-west-1"},
		{"aws_rds_cluster", `{cluster_identifier = "C"}`, "c", "c"},
		{"aws_rds_cluster_instance", `{identifier = "i", cluster_identifier = "c"}`, "i", "i"},
		{"aws_db_proxy", `{name = "p"}`, "p", "p"},
		{"aws_vpc", `{name = "v"}`, "", ""},
		{"postgresql_role", `{name = "App"}`, "App", "App"},
		{"postgresql_database", `{name = "app"}`, "app", "app"},
	} {
		provider, _, _ := strings.Cut(c.typeName, "_")
		l, ok := rulesFor(t, provider).Lookup(c.typeName, value(t, c.values))
		if ok != (c.name != "") || l.Name != c.name || l.ImportID != c.id || l.DataType != "" {
			t.Errorf("%s %s: got %+v, %t", c.typeName, c.values, l, ok)
		}
		if ok && l.NotFound(denied) {
			t.Errorf("%s: a denial proves that it is absent", c.typeName)
		}
	}
}

func TestLookupOfASecret(t *testing.T) {
	p := rulesFor(t, "aws")
	l, ok := p.Lookup("aws_secretsmanager_secret", value(t, `{name = "s", region = "eu-west-1", arn = unknown}`))
	if !ok || l.ImportID != "" || l.DataType != "aws_secretsmanager_secret" || !l.DataConfig.RawEquals(value(t, `{name = "s", region = "eu-west-1"}`)) {
		t.Fatalf("got %+v, %t", l, ok)
	}
	result := value(t, `{arn = "arn:s-AbCdEf", created_date = "2026-01-02T03:04:05Z"}`)
	if id, ok := l.ImportIDFrom(result); !ok || id != "arn:s-AbCdEf" {
		t.Errorf("id: got %q, %t", id, ok)
	}
	if at, ok := l.Created(cty.NilVal, result); !ok || !at.Equal(began) {
		t.Errorf("created: got %s, %t", at, ok)
	}
	if _, ok := l.Created(value(t, `{name = "s"}`), cty.NilVal); ok {
		t.Error("a creation time came from nowhere")
	}
	for text, want := range map[string]bool{
		"reading Secrets Manager Secret (s): couldn't find resource\n\n":                                            true,
		"Secrets Manager Secret \"s\" not found\n\n":                                                                true,
		"reading Secrets Manager Secret (arn:s-AbCdEf) policy: couldn't find resource\n\n":                          false,
		aws("reading Secrets Manager Secret (s)", "Secrets Manager: DescribeSecret", "400", "AccessDenied: denied"): false,
	} {
		if l.NotFound(text) != want {
			t.Errorf("NotFound(%q) is not %t", text, want)
		}
	}
	if l, _ := p.Lookup("aws_secretsmanager_secret", value(t, `{name = "s"}`)); !l.DataConfig.RawEquals(value(t, `{name = "s"}`)) {
		t.Errorf("a provider with no region argument is given %#v", l.DataConfig)
	}
}

func TestLookupOfAPolicyBuildsItsARN(t *testing.T) {
	p, caller := rulesFor(t, "aws"), value(t, `{arn = "arn:aws-cn:sts::1:assumed-role/r/s", account_id = "1"}`)
	for values, want := range map[string]string{
		`{name = "P", path = "/team/"}`: "arn:aws-cn:iam::1:policy/team/P",
		`{name = "P", path = unset}`:    "arn:aws-cn:iam::1:policy/P",
		`{name = "P", path = unknown}`:  "",
	} {
		l, ok := p.Lookup("aws_iam_policy", value(t, values))
		if ok != (want != "") {
			t.Errorf("%s: got %t", values, ok)
		}
		if !ok {
			continue
		}
		if id, _ := l.ImportIDFrom(caller); id != want || l.Name != "p" || !l.DataConfig.RawEquals(cty.EmptyObjectVal) {
			t.Errorf("%s: got %q from %+v", values, id, l)
		}
	}
}

func TestValuesThatAreNotObjects(t *testing.T) {
	p := rulesFor(t, "aws")
	for _, v := range []cty.Value{cty.NilVal, cty.DynamicVal, null, cty.True, cty.NullVal(cty.EmptyObject), cty.EmptyObjectVal.Mark(1)} {
		_, looks := p.Lookup("aws_iam_role", v)
		_, recovers := p.Recovery("aws_secretsmanager_secret", v)
		if print := p.Fingerprint(v, map[string]cty.Value{"aws_region": v}, []string{""}); looks || recovers || print != "" {
			t.Errorf("%#v: got %t, %t, %q", v, looks, recovers, print)
		}
	}
}

func TestALinkedRoleThatAValueNamesIsAPrerequisite(t *testing.T) {
	const scaling = "arn:aws:iam::111111111111:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
	p := rulesFor(t, "aws")
	for _, c := range []struct{ typeName, text, target, want string }{
		{"aws_kms_key", `["` + scaling + `","` + scaling + `"]`, "aws/111111111111/eu-west-1", "AWSServiceRoleForAutoScaling/"},
		{"aws_kms_grant", scaling + "_disks", "aws/111111111111/eu-west-1", "AWSServiceRoleForAutoScaling_disks/disks"},
		{"aws_kms_key", scaling + "*", "aws/111111111111/eu-west-1", ""},
		{"aws_kms_key", scaling, "aws/222222222222/eu-west-1", ""},
		{"aws_kms_key", scaling, "", ""},
		{"aws_iam_role_policy", scaling, "aws/111111111111/eu-west-1", ""},
	} {
		planned := cty.ObjectVal(map[string]cty.Value{"id": cty.UnknownVal(cty.String), "nested": cty.ListVal([]cty.Value{cty.StringVal(c.text)})})
		got := ""
		for _, need := range p.Prerequisites(c.typeName, planned, c.target) {
			got += need.Name + "/" + need.Params["suffix"]
			plain := value(t, `{ aws_service_name = "autoscaling.amazonaws.com" }`)
			if p.Performs("aws_iam_service_linked_role", plain, need) != (need.Params["suffix"] == "") {
				t.Errorf("%s is mistaken for another role", need.Name)
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPrerequisites(t *testing.T) {
	p := rulesFor(t, "aws")
	for _, c := range []struct{ typeName, values, role, service string }{
		{"aws_db_proxy", `{}`, "RDS", "rds"},
		{"aws_ecs_service", `{}`, "ECS", "ecs"},
		{"aws_ecs_capacity_provider", `{}`, "ECS", "ecs"},
		{"aws_opensearch_domain", `{vpc_options = [{subnet_ids = unknown}]}`, "AmazonOpenSearchService", "opensearchservice"},
		{"aws_opensearch_domain", `{vpc_options = unknown_list}`, "AmazonOpenSearchService", "opensearchservice"},
		{"aws_opensearch_domain", `{vpc_options = []}`, "", ""},
		{"aws_elasticsearch_domain", `{vpc_options = [{}]}`, "AmazonElasticsearchService", "es"},
		{"aws_elasticsearch_domain", `{vpc_options = null}`, "", ""},
		{"aws_spot_instance_request", `{}`, "EC2Spot", "spot"},
		{"aws_spot_fleet_request", `{}`, "EC2SpotFleet", "spotfleet"},
		{"aws_ec2_fleet", `{type = unset}`, "EC2Fleet", "ec2fleet"},
		{"aws_ec2_fleet", `{type = "instant"}`, "", ""},
		{"aws_db_instance", `{}`, "", ""},
	} {
		list := p.Prerequisites(c.typeName, value(t, c.values), "")
		if len(list) != min(len(c.role), 1) {
			t.Errorf("%s %s: got %+v", c.typeName, c.values, list)
		}
		for _, got := range list {
			role, service := "AWSServiceRoleFor"+c.role, c.service+".amazonaws.com"
			if got.Name != role || !maps.Equal(got.Params, map[string]string{"role": role, "service": service}) ||
				!strings.HasSuffix(got.Command, " "+service) || !got.Missing(noLinkedRole) || got.Missing(denied) {
				t.Errorf("%s: got %+v", c.typeName, got)
			}
		}
	}
	if made := p.Prerequisites("aws_db_proxy", cty.NilVal, "")[0].MadeBy; !slices.Contains(made, "aws_rds_cluster") || !slices.Contains(made, "aws_db_instance") {
		t.Errorf("the RDS role is made by %v", made)
	}
}

func TestRecovery(t *testing.T) {
	p, day := rulesFor(t, "aws"), 24*time.Hour
	for _, c := range []struct {
		values, id string
		window     time.Duration
	}{
		{`{name = "s", region = "r", arn = unknown, recovery_window_in_days = 7}`, "", 7 * day},
		{`{name = "s", region = "r", arn = "arn:s", recovery_window_in_days = null}`, "arn:s", 30 * day},
		{`{name = "s", region = "r", arn = "arn:s", recovery_window_in_days = 0}`, "arn:s", 0},
	} {
		r, ok := p.Recovery("aws_secretsmanager_secret", value(t, c.values))
		if !ok || r.Name != "s@r" || r.ID != c.id || r.Window != c.window || !maps.Equal(r.Params, map[string]string{"name": "s", "region": "r"}) {
			t.Errorf("%s: got %+v, %t", c.values, r, ok)
		}
	}
	if r, ok := p.Recovery("aws_secretsmanager_secret", value(t, `{name = unknown, name_prefix = "s"}`)); ok {
		t.Errorf("a secret with no name yet: got %+v", r)
	}
}

func TestFingerprint(t *testing.T) {
	const caller = `aws_caller_identity = {arn = "arn:aws:iam::1:user/u", account_id = "1"}`
	for _, c := range []struct{ provider, config, data, env, want string }{
		{"aws", `{}`, `{` + caller + `, aws_region = {region = "us-east-1"}}`, "", "aws/1/us-east-1"},
		{"aws", `{}`, `{` + caller + `, aws_region = {name = "us-east-1"}}`, "", "aws/1/us-east-1"},
		{"aws", `{}`, `{` + caller + `}`, "", ""},
		{"postgresql", `{host = "DB", port = 1, database = "d", password = "x"}`, `{}`, "PGHOST=h PGPORT=2", "db:1/d"},
		{"cyrilgdn/postgresql", `{host = unset}`, `{}`, "PGHOST=old PGHOST=h PGPORT=2 PGDATABASE=e", "h:2/e"},
		{"postgresql", `{}`, `{}`, "PGPORT=", "localhost:5432/postgres"},
		{"postgresql", `{host = unknown}`, `{}`, "PGHOST=h", ""},
		{"petoju/mysql", `{}`, `{}`, "MYSQL_ENDPOINT=h:3306", "h:3306"},
		{"random", `{}`, `{}`, "", "local"},
		{"terraform", `{}`, `{}`, "", "local"},
		{"cloudflare", `{}`, `{}`, "", ""},
		{"cloudflare", `{account_id = "a1"}`, `{}`, "", "account a1"},
	} {
		got := rulesFor(t, c.provider).Fingerprint(value(t, c.config), value(t, c.data).AsValueMap(), strings.Fields(c.env))
		if got != c.want {
			t.Errorf("%s %s %s: got %q, want %q", c.provider, c.config, c.env, got, c.want)
		}
	}
}

func TestFactsAboutProviders(t *testing.T) {
	amazon, pg, corbel := rulesFor(t, "aws"), rulesFor(t, "postgresql"), rulesFor(t, "corbel")
	for fact, holds := range map[string]bool{
		"AWS is asked for its account":   len(amazon.TargetReads(value(t, `{skip_requesting_account_id = null}`))) == 2,
		"unless the block forbids it":    amazon.TargetReads(value(t, `{skip_requesting_account_id = true}`)) == nil,
		"AWS is no server":               amazon.TargetArguments() == nil,
		"PostgreSQL is one":              slices.Equal(pg.TargetArguments(), []string{"host", "port"}),
		"a key is a credential":          amazon.IsCredential("secret_key") && amazon.IsCredential("assume_role_with_web_identity"),
		"a role or a region is not":      !amazon.IsCredential("assume_role") && !amazon.IsCredential("region"),
		"anyone's token is":              rulesFor(t, "acme/x").IsCredential("token"),
		"late proof is probed":           pg.ProbesCredentials() && rulesFor(t, "cloudflare").ProbesCredentials(),
		"early or no proof is not":       !amazon.ProbesCredentials() && !rulesFor(t, "random").ProbesCredentials(),
		"local types are repeatable":     rulesFor(t, "opentofu/tls").Repeatable("tls_private_key") && rulesFor(t, "terraform").Repeatable("terraform_data"),
		"a namesake's are not":           !rulesFor(t, "acme/time").Repeatable("time_sheet") && !amazon.Repeatable("aws_vpc"),
		"Corbel's own are":               corbel.Repeatable("corbel_database_user") && corbel.StableEphemeral("corbel_secret_value"),
		"like brings no target":          corbel.TargetReads(cty.EmptyObjectVal) == nil,
		"only a version loses nothing":   amazon.HarmlessReplace("aws_secretsmanager_secret_version") && !amazon.HarmlessReplace("aws_secretsmanager_secret"),
		"a drawn password is not stable": amazon.StableEphemeral("aws_ssm_parameter") && !amazon.StableEphemeral("aws_secretsmanager_random_password"),
	} {
		if !holds {
			t.Error(fact)
		}
	}
}

func TestProtection(t *testing.T) {
	for _, c := range []struct{ provider, typeName, object, want string }{
		{"aws", "aws_db_instance", `{deletion_protection = true}`, "deletion_protection"},
		{"aws", "aws_db_instance", `{deletion_protection = false}`, ""},
		{"aws", "aws_dynamodb_table", `{deletion_protection_enabled = true}`, "deletion_protection_enabled"},
		{"aws", "aws_dynamodb_table", `{name = "from an older provider"}`, ""},
		{"aws", "aws_alb", `{enable_deletion_protection = true}`, "enable_deletion_protection"},
		{"aws", "aws_eks_cluster", `{deletion_protection = true, status = "ACTIVE"}`, "deletion_protection"},
		{"aws", "aws_eks_cluster", `{deletion_protection = true, status = "FAILED"}`, ""},
		{"aws", "aws_cognito_user_pool", `{deletion_protection = "ACTIVE"}`, "deletion_protection"},
		{"aws", "aws_cognito_user_pool", `{deletion_protection = "INACTIVE"}`, ""},
		{"aws", "aws_instance", `{disable_api_termination = true}`, ""},
		{"google-beta", "google_sql_database_instance", `{deletion_protection = true}`, "deletion_protection"},
	} {
		if got, _ := rulesFor(t, c.provider).Protection(c.typeName, value(t, c.object)); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.typeName, c.object, got, c.want)
		}
	}
	const off = "provider \"aws\" {\nprotection \"off\" {\ntypes = [\"*\"]\nwhen = false\n}\n}"
	if _, on := rulesFor(t, "aws", off).Protection("aws_db_instance", value(t, `{deletion_protection = true}`)); on {
		t.Error("the user's rule did not turn the built-in one off")
	}
}

func TestReadinessOfSlowTypes(t *testing.T) {
	aws := rulesFor(t, "aws")
	for _, c := range []struct {
		typeName, attribute, value string
		want                       Readiness
	}{
		{"aws_eks_cluster", "status", "CREATING", StillBeingMade},
		{"aws_eks_cluster", "status", "ACTIVE", Ready},
		{"aws_eks_node_group", "status", "CREATE_FAILED", NeverReady},
		{"aws_db_instance", "status", "creating", StillBeingMade},
		{"aws_db_instance", "status", "incompatible-restore", NeverReady},
		{"aws_db_instance", "address", "db.example.com", Ready},
		{"aws_rds_cluster_instance", "endpoint", "", StillBeingMade},
		{"aws_opensearch_domain", "endpoint", "", StillBeingMade},
		{"aws_opensearch_domain", "endpoint", "search.example.com", Ready},
		{"aws_elasticache_replication_group", "configuration_endpoint_address", "cache.example.com", Ready},
		{"aws_cloudfront_distribution", "status", "InProgress", StillBeingMade},
		{"aws_iam_role", "name", "r", Ready},
		{"aws_lambda_function", "function_name", "f", Ready},
		{"aws_rds_cluster", "cluster_identifier", "creating", StillBeingMade},
		{"aws_rds_cluster", "cluster_identifier", "available", Ready},
	} {
		// A cluster here is named after its status.
		inspect := func(_ string, params map[string]string) (Finding, error) { return Finding{Status: params["name"]}, nil }
		got, err := aws.Readiness(c.typeName, cty.ObjectVal(map[string]cty.Value{c.attribute: cty.StringVal(c.value)}), StatusSource{Inspect: inspect})
		if err != nil || got != c.want || !aws.CanTellReadiness(c.typeName) {
			t.Errorf("%s with %s = %q: got %d, want %d", c.typeName, c.attribute, c.value, got, c.want)
		}
	}
}
