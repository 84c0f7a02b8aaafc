package eval

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

// withheld has a remote state whose output "secret" is withheld, and whose output "open" is "shared".
const withheld = `
data "terraform_remote_state" "s" { count = 1 }
locals {
  all      = data.terraform_remote_state.s[0].outputs
  name     = "secret"
  template = "$${all.secret}"
}
`

func TestAWithheldOutputCannotBeUsed(t *testing.T) {
	texts := []string{
		`output "o" { value = local.all }`,
		`resource "t" "r" { v = local.all }`,
		`resource "t" "r" { v = [merge({ secret = "default" }, local.all)] }`,
		`resource "t" "r" { count = can(local.all.secret) ? 1 : 0 }`,
		"resource \"t\" \"r\" {\nfor_each = local.all\nv = each.value\n}",
		"data \"terraform_remote_state\" \"own\" {\nlifecycle {\npostcondition {\ncondition = can(self.outputs.secret)\nerror_message = \"No.\"\n}\n}\n}",
		"module \"m\" {\nsource = \"./m\"\nin = local.all\n}\n---\n" +
			"variable \"in\" { type = object({ secret = optional(string, \"default\") }) }\nlocals { v = var.in.secret }",
	}
	for _, expr := range []string{
		`local.all.secret`, `local.all[local.name]`, `sensitive(local.all).secret`,
		`try(local.all.secret, "default")`, `try(try(local.all.secret, 1), 2)`, `can(local.all.secret)`,
		`try(local.all.secret.password, "default")`, `try(merge(local.all).secret[0].password, "default")`,
		`try(data.terraform_remote_state.s[*].outputs.secret, [])`, `try(jsondecode(local.all.secret), {})`,
		`lookup(local.all, "secret", "default")`, `try(lookup(local.all, "secret"), "default")`,
		`sha256(jsonencode(local.all))`, `{ for name, v in local.all : name => v != "" }`,
		`try(templatestring(local.template, { all = local.all, more = sensitive(1) }), "default")`,
	} {
		texts = append(texts, "locals { v = "+expr+" }")
	}
	for _, text := range texts {
		t.Run(text, func(t *testing.T) { wantOne(t, planned(t, withheld+text).diags, `"secret"`, "needs a key") })
	}
}

func TestTheOutputsBesideAWithheldOneCanBeUsed(t *testing.T) {
	for _, expr := range []string{
		`local.all.open`, `lookup(local.all, "open", "default")`, `try(local.all.absent, "shared")`,
		`try(local.all, {}).open`, `merge({ open = "default" }, local.all).open`, `one(data.terraform_remote_state.s[*].outputs).open`,
		`local.all != null ? local.all.open : local.all.secret`, `[for name, v in local.all : v if name == "open"][0]`,
		`contains(keys(local.all), "secret") ? "shared" : "absent"`, `module.m.all.open`,
	} {
		w := planned(t, withheld+"module \"m\" {\nsource = \"./m\"\nin = local.all\n}\noutput \"o\" { value = "+expr+" }\n---\n"+
			"variable \"in\" {}\noutput \"all\" { value = var.in }")
		if got, _ := w.Output("o"); len(w.diags) > 0 || !got.RawEquals(cty.StringVal("shared")) {
			t.Errorf("%s is %#v: %v", expr, got, w.diags)
		}
	}
}
