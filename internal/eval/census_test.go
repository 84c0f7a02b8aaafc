package eval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
)

func TestPlainCountsPastTheLimitPlanNothing(t *testing.T) {
	const text = "variable \"n\" {}\nresource \"t\" \"first\" {}\nmodule \"m\" {\nsource = \"./m\"\ncount = var.n\neach = 2\ndepends_on = [t.first]\n}\n---\n" +
		"variable \"each\" {}\nlocals { n = var.each + 1 }\nresource \"t\" \"a\" { count = local.n }"
	w := walk(t, text, false, Options{Phase: Planning, Variables: map[string]cty.Value{"n": cty.NumberIntVal(MaxInstances / 4)}})
	if wantOne(t, w.diags, "limit of 250000"); len(w.asked) > 0 {
		t.Errorf("%d instances were planned", len(w.asked))
	}
}

// Building these collections would fail at the limit of setproduct, with another error.
func TestACollectionPastTheLimitIsNeverBuilt(t *testing.T) {
	const (
		keyed = `{ for p in local.all : "${p[0]}${p[1]}${p[2]}" => p }`
		child = `
---
variable "n" { default = [] }
variable "in" {
  type    = list(list(string))
  default = []
}
variable "secret" {
  type      = object({ prefix = string, all = list(list(string)) })
  sensitive = true
  default   = { prefix = "", all = [] }
}
resource "t" "a" { for_each = { for i, p in var.in : i => p } }
resource "t" "b" { count = length([for p in var.secret.all : p if var.secret.prefix != ""]) }
output "all" { value = setproduct(var.n, var.n, var.n) }
output "typed" {
  type  = list(list(string))
  value = setproduct(var.n, var.n, var.n)
}`
	)
	resource := func(argument string) string { return "resource \"t\" \"a\" { " + argument + " }\n" }
	over := func(collection string) string {
		return resource(`for_each = { for i, p in ` + collection + ` : i => p }`)
	}
	call := func(arguments string) string { return "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}" }
	cases := []struct{ name, text string }{
		{"keys", resource(`for_each = ` + keyed)},
		{"a length", resource(`count = length(local.all) * 2 + 1`)},
		{"an attribute", resource(`for_each = { for i, p in local.config.lists.all : "${local.config.prefix}${i}" => p }`)},
		{"an input", call("in = local.all")},
		{"an output", resource(`count = length(module.m.all)`) + call("n = local.n")},
		{"an instance's value", call("for_each = { a = { all = [] }, b = { all = local.all } }\nin = each.value.all")},
		{"an index", over(`local.all`)},
		{"a filter", resource(`for_each = { for i, p in local.all : i => p if endswith(p[2], "0") }`)},
		{"a condition", resource(`for_each = true && length(local.all) != 0 ? ` + keyed + ` : {}`)},
		{"a splat", resource(`count = length(distinct(true ? local.all : [])[*][0])`)},
		{"a merge", resource(`count = length(merge([for p in local.all : { "${p[0]}${p[1]}${p[2]}" = 1 }]...))`)},
		{"a merge's values", resource(`count = length([for v in merge({ for i, p in local.all : i => i }, { 0 = 1 }) : v if v > 0])`)},
		{"a lookup", over(`lookup({ for name in ["a", "b"] : name => local.all }, "b", [])`)},
		{"a reference that is tried", over(`try(local.n.none, local.config.lists.all, [])`)},
		{"a length that is tried", resource(`count = try(length(local.all), 0)`)},
		{"a set that is tried", resource(`for_each = try(toset(local.firsts), [])`)},
		{"a fallback", over(`coalesce(null, coalescelist([], flatten([for p in local.all : p[0]])), ["a"])`)},
		{"functions of lists", over(`reverse(chunklist(compact(slice(concat(local.all[*][0], tolist(["a"])), 1, 1e6)), 1))`)},
		{"a difference", resource(`for_each = setsubtract([for p in local.all : "${p[0]}${p[1]}${p[2]}"], ["n0n0n0"])`)},
		{"a sensitive input's attribute", call(`secret = { prefix = "a", all = local.all }`)},
		{"an output with a type", over(`module.m.typed`) + call("n = local.n")},
		{"an instance's output", over(`module.m[1].all`) + call("count = 2\nn = local.n")},
		{"every instance's output", over(`flatten(values(module.m)[*].all)`) + call("for_each = { a = 1, b = 2 }\nn = local.n")},
	}
	for _, c := range cases {
		for from, n := range map[string]string{"constants": "local.names", "a resource": "t.seed.v"} {
			if strings.Contains(c.text, "each.value") && from != "constants" { // that is followed only before the run
				continue
			}
			t.Run(c.name+" of "+from, func(t *testing.T) {
				t.Parallel()
				w := planned(t, c.text+`
resource "t" "seed" { v = local.names }
locals {
  names  = [for i in range(101) : "n${i}"]
  n      = `+n+`
  all    = setproduct(local.n, local.n, local.n)
  firsts = [for p in local.all : "${p[0]}${p[1]}${p[2]}"]
  config = { prefix = "p", lists = { all = setproduct(local.n, local.n, local.n) } }
}`+child)
				wantOne(t, w.diags, "main.tf:", "argument is over the limit of 100000")
			})
		}
	}
}

func TestCountingReadsNoInstanceThatATargetDoesNotNeed(t *testing.T) {
	g, _ := load(t, `
resource "t" "a" { for_each = toset(module.m["x"].all) }
module "m" {
  source   = "./m"
  for_each = toset(["w", "x", "y"])
}
---
resource "t" "seed" {}
output "all" { value = flatten([t.seed.id]) }`, false)
	w := &walked{read: map[string]Trace{}, asked: map[string]int{}}
	w.Evaluator = New(g, Options{Phase: Planning, Source: w.source})
	w.WalkTargets([]addr.Target{{Resource: addr.Resource{Type: "t", Name: "a"}}})
	if len(w.asked) != 2 || w.asked[`module.m["x"].t.seed`] != 1 {
		t.Errorf("planned %v", w.asked)
	}
}

func TestValidatingCountsTheBlocksOfModules(t *testing.T) {
	const text = "module \"m\" {\nsource = \"./m\"\ncount = 2\n}\n---\nlocals { n = [for i in range(101) : \"n${i}\"] }\n" +
		`resource "t" "a" { count = length(setproduct(local.n, local.n, local.n)) }`
	wantOne(t, walk(t, text, false, Options{Phase: Validating}).diags, "argument is over the limit of 100000")
}

func TestBlocksThatAddUpPastTheLimitAreNotPlanned(t *testing.T) {
	const text = "module \"m\" {\nsource = \"./m\"\ncount = 30\nk = count.index\n}\n---\nvariable \"k\" {}\n" +
		`resource "t" "a" { for_each = { for p in setproduct(range(100), range(100)) : "${var.k} ${p[0]} ${p[1]}" => p } }`
	w := planned(t, text)
	if wantOne(t, w.diags, "limit of 250000"); len(w.asked) > 0 {
		t.Errorf("%d instances were planned", len(w.asked))
	}
}

func TestSmallBlocksThatAddUpAreCountedBeforeTheyAreBuilt(t *testing.T) {
	w := planned(t, `module "m" {
  source   = "./m"
  for_each = { for i in range(70) : i => 80 }
  size     = each.value
}
---
variable "size" {}
locals { all = flatten([for a in range(var.size) : [for b in range(50) : "${a}-${b}"]]) }
resource "t" "a" { for_each = toset(local.all) }`)
	if wantOne(t, w.diags, "limit of 250000"); w.foreseen.Load() <= MaxInstances {
		t.Errorf("only %d instances were counted ahead", w.foreseen.Load())
	}
}

func TestACollectionThatManyInstancesReadIsDrawnOnce(t *testing.T) {
	const elements = 60 * 60
	w := planned(t, `locals { all = flatten([for a in range(60) : [for b in range(60) : { a = a, b = b }]]) }
module "m" {
  source = "./m"
  count  = 50
  k      = count.index
  in     = local.all
}
---
variable "k" {}
variable "in" { type = list(object({ a = number })) }
resource "t" "a" { count = var.k >= 0 && length(var.in) > 0 ? 1 : 0 }`)
	if len(w.asked) != 50 || w.steps.spent > 2*elements {
		t.Errorf("%d instances took %d steps: %v", len(w.asked), w.steps.spent, w.diags)
	}
}

func TestALocalThatManyBlocksReadIsNotMadeForEach(t *testing.T) {
	const elements, blocks = 80 * 80, 20
	text := "locals {\nall = [for p in setproduct(range(80), range(80)) : p if p != []]\nm0 = { a = 1 }\n}\n"
	for i := range blocks {
		text += fmt.Sprintf("resource \"t\" \"a%d\" { count = length(local.all) > 0 ? 1 : 0 }\n", i)
		text += fmt.Sprintf("resource \"t\" \"b%d\" { for_each = { for p in local.all : 1 => p if false } }\n", i)
		text += fmt.Sprintf("locals { m%d = merge(local.m%d, local.m%[2]d) }\n", i+1, i)
	}
	w := planned(t, text+fmt.Sprintf(`resource "t" "c" { for_each = local.m%d }`, blocks))
	c := newCensus(w.Evaluator, newStepPool())
	// It is made twice, and each block then takes a step for each element.
	const most = elements * (2*(1+evaluationSteps) + blocks + 1)
	if found := c.instances(w.root.config, 1, everything); found != blocks+1 || c.spent > most {
		t.Errorf("found %d instances in %d steps, of at most %d", found, c.spent, most)
	}
}

func TestAChainOfListsIsNotDrawnTwiceForEachLink(t *testing.T) {
	const links = 16
	text := "locals { l0 = tolist(flatten([\"a\"])) }\n"
	for i := range links {
		text += fmt.Sprintf("locals { l%d = concat(local.l%d, tolist([\"b\"])) }\n", i+1, i)
	}
	w := planned(t, text+fmt.Sprintf(`resource "t" "a" { count = length(local.l%d) }`, links))
	c := newCensus(w.Evaluator, newStepPool())
	if found := c.instances(w.root.config, 1, everything); found != links+1 || c.spent > 10*links*links {
		t.Errorf("found %d instances in %d steps", found, c.spent)
	}
}

func TestASmallValueOfEachIsNotCountedAlone(t *testing.T) {
	w := planned(t, `module "m" {
  source   = "./m"
  for_each = { a = { on = length(flatten([1])) > 0, n = length(flatten([1])) } }
}
---
locals {}`)
	if newCensus(w.Evaluator, newStepPool()).heavyInstance(w.root.config.Children["m"], everything) {
		t.Error("a module was counted twice for a number and a bool")
	}
}

func TestAModuleWithNoInstancesPassesNoLimit(t *testing.T) {
	const text = "variable \"n\" {}\nmodule \"m\" {\nsource = \"./m\"\ncount = var.n\nk = 1\n}\n---\nvariable \"k\" {}\n" +
		`resource "t" "b" { count = length(flatten([setproduct(range(230), range(230)), var.k])) }` + "\n" +
		`resource "t" "a" { for_each = { for p in setproduct(range(320), range(320)) : var.k => p } }`
	for phase, n := range map[Phase]cty.Value{Validating: cty.DynamicVal, Planning: cty.Zero} {
		if w := walk(t, text, false, Options{Phase: phase, Variables: map[string]cty.Value{"n": n}}); len(w.diags) > 0 {
			t.Error(w.diags)
		}
	}
}

func TestAnInstanceThatIsCountedAloneSpeaksForNoOther(t *testing.T) {
	found, actual, failed := counts(t, `
module "m" {
  source   = "./m"
  for_each = { a = length(flatten([range(9)])) * 1e5, b = 1, c = 2 }
  n        = each.value
  name     = each.key
}
---
variable "n" {}
variable "name" {}
resource "t" "a" { count = var.name != "a" && var.n > 9 ? 1e6 : min(var.n, 9) }`)
	if found != 3 || actual != 15 || failed {
		t.Errorf("found %d of %d; failed: %v", found, actual, failed)
	}
}

func TestTheCensusCountsWhatTargetsReach(t *testing.T) {
	w := planned(t, `
resource "t" "a" { count = 1 }
resource "t" "b" { count = 2 }
resource "t" "c" {
  count      = 4
  depends_on = [t.b]
}
module "m" {
  source = "./m"
  count  = 10
}
---
resource "t" "a" { count = 10 }
resource "t" "c" { count = 20 }`)
	for target, want := range map[string]int64{
		"t.a": 1, "t.b[0]": 2, "t.c": 6, "t.none": 0, "module.m": 310, "module.m.t.c": 210, "module.m[0].t.c": 10,
	} {
		parsed, err := addr.ParseTarget(target)
		if err != nil {
			t.Fatal(err)
		}
		if got := newCensus(w.Evaluator, newStepPool()).instances(w.root.config, 1, []addr.Target{parsed}); got != want {
			t.Errorf("%s: counted %d, want %d", target, got, want)
		}
	}
}

// counts returns how many instances the census finds, and how many there are.
func counts(t *testing.T, text string) (found, actual int64, failed bool) {
	t.Helper()
	w := planned(t, text)
	c := newCensus(w.Evaluator, newStepPool())
	c.few = 0
	return c.instances(w.root.config, 1, everything), w.instances.Load(), w.diags.HasErrors()
}

func TestTheCensusFindsWhatNoProviderDecides(t *testing.T) {
	for _, argument := range []string{
		`count = length(local.words)`,
		`count = try(local.pairs.nothing, 2)`,
		`lifecycle { enabled = length(local.words) > 1 }`,
		`for_each = toset(local.words)`,
		`for_each = (local.pairs)`,
		`for_each = { for w in local.words : w => w... }`,
		`for_each = { for i, w in local.words : "${w}${i}" => i if w != "a" }`,
		`for_each = { for p in setproduct([1, 2], [3, 4]) : p[0] * p[1] => p }`,
		`for_each = { for k, p in local.pairs : "${terraform.workspace}${k}" => p }`,
		`for_each = merge(local.pairs, { more = uuid() })`,
		`for_each = merge([for w in local.words : { for k, _ in local.pairs : "${w}${k}" => 1 }]...)`,
		`for_each = length(local.words) > 9 ? {} : local.pairs`,
		`count = length(path.module)`,
		`count = ceil(length(setproduct(local.words, local.words)) / 2)`,
		`for_each = zipmap(keys(local.pairs), values(local.pairs))`,
		`for_each = setunion(local.words, sort(concat(flatten([["c"]]), ["d"])))`,
		`for_each = core::toset(flatten([for w in distinct(local.words) : [w, ["${w}2"]]]))`,
	} {
		const locals = `locals {
  words = ["a", "b", "a"]
  pairs = { for p in setproduct(toset(local.words), [1, "x"]) : join("-", p) => p }
}`
		if found, actual, failed := counts(t, fmt.Sprintf("%s\nresource \"t\" \"a\" {\n%s\n}", locals, argument)); found != actual || found == 0 || failed {
			t.Errorf("%s: found %d of %d; failed: %v", argument, found, actual, failed)
		}
	}
}

func TestTheCensusTakesNoFallbackThatTheRunWouldNot(t *testing.T) {
	for _, count := range []string{
		`try(length(t.a.id), 1e6)`, `can(t.a.id) ? 1 : 1e6`, `try(length(flatten([for v in [1] : { a = v.no }])) * 1e6, 1)`,
		`var.text == 1 ? 1e6 : 1`, `issensitive(var.secret) ? 1 : 1e6`,
		`length(try(flatten([for p in setproduct(range(2), range(2)) : [1, 1, 1][p[0] * 2 + p[1]]]), [])) * 1e6 + 1`,
		`issensitive({ n = length(sensitive(flatten([1]))) }.n) ? 1 : 1e6`, `[for n in [length(sensitive(flatten([1])))] : issensitive(n) ? 1 : 1e6][0]`,
		`length([for v in setunion(setsubtract([], flatten([["a"]])), [1]) : v if v == 1]) * 1e6`,
		`issensitive(local.one.n) ? 1 : 1e6`,
		`(true ? 1 : t.a.id) == "1" ? 1 : 1e6`, `try(length(true ? 12 : t.a.id), 1e6)`,
	} {
		w := planned(t, "module \"m\" {\nsource = \"./m\"\ntext = 1\nsecret = 1\n}\n---\nvariable \"text\" { type = string }\n"+
			"locals { one = one([{ l = flatten([1]), n = 1, s = sensitive(2) }]) }\n"+
			"variable \"secret\" { sensitive = true }\nresource \"t\" \"a\" {}\nresource \"t\" \"b\" { count = "+count+" }")
		if len(w.diags) > 0 {
			t.Errorf("%s: %v", count, w.diags)
		}
	}
}

func TestAConversionThatFailsOnItsLastElementIsNotTaken(t *testing.T) {
	g, _ := load(t, `
locals { mixed = concat([for p in setproduct(range(320), range(320)) : p[0]], [{}]) }
output "o" { value = try(toset(local.mixed), []) }`, false)
	c := newCensus(New(g, Options{Phase: Planning}), newStepPool())
	if origin := c.origin(c.term(outputSite(g.Config.Root, nil, "o"))); origin != nil {
		t.Errorf("took %s", origin.expr.Range())
	}
}

func TestAValueThatFailsItsValidationIsNotCounted(t *testing.T) {
	const text = "variable \"n\" {\nvalidation {\ncondition = var.n < 10\nerror_message = \"Below ten.\"\n}\n}\nresource \"t\" \"a\" { count = var.n }"
	wantOne(t, walk(t, text, false, Options{Phase: Planning, Variables: map[string]cty.Value{"n": cty.NumberIntVal(1e6)}}).diags, "Below ten.")
}
