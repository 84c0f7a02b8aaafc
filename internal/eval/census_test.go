package eval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestPlainCountsPastTheLimitPlanNothing(t *testing.T) {
	const text = "variable \"n\" {}\nresource \"t\" \"first\" {}\nmodule \"m\" {\nsource = \"./m\"\ncount = var.n\neach = 2\ndepends_on = [t.first]\n}\n---\n" +
		"variable \"each\" {}\nlocals { n = var.each + 1 }\nresource \"t\" \"a\" { count = local.n }"
	w := walk(t, text, false, Options{Phase: Planning, Variables: map[string]cty.Value{"n": cty.NumberIntVal(MaxInstances / 4)}})
	if wantOne(t, w.diags, "limit of 250000"); len(w.asked) > 0 {
		t.Errorf("%d instances were planned", len(w.asked))
	}
}

// Building the second collection would fail at the limit of setproduct, with another error.
func TestAForEachPastTheLimitIsNeverBuilt(t *testing.T) {
	const names = "\nlocals { n = [for i in range(1000) : \"n${i}\"] }"
	for _, text := range []string{
		`resource "t" "a" { for_each = toset(flatten([for a in local.n : [for b in local.n : "${a}${b}"]])) }`,
		"module \"m\" {\nsource = \"./m\"\nall = { for p in setproduct(local.n, local.n, local.n) : join(\"\", p) => p }\n}",
	} {
		w := planned(t, text+names+"\n---\nvariable \"all\" { type = map(any) }\nresource \"t\" \"a\" { for_each = var.all }")
		wantOne(t, w.diags, "main.tf:", "for_each argument is over the limit of 100000")
	}
}

// counts returns how many instances the census finds, and how many there are.
func counts(t *testing.T, text string) (found, actual int64, failed bool) {
	t.Helper()
	w := planned(t, text)
	c := newCensus(w.Evaluator)
	c.small = 0
	return c.instances(w.root.config, 1), w.instances.Load(), w.diags.HasErrors()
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
		`try(length(t.a.id), 1e6)`, `can(t.a.id) ? 1 : 1e6`, `try(length(path.module), 1e6)`,
		`var.text == 1 ? 1e6 : 1`, `issensitive(var.secret) ? 1 : 1e6`,
		`(true ? 1 : t.a.id) == "1" ? 1 : 1e6`, `try(length(true ? 12 : path.module), 1e6)`,
	} {
		w := planned(t, "module \"m\" {\nsource = \"./m\"\ntext = 1\nsecret = 1\n}\n---\nvariable \"text\" { type = string }\n"+
			"variable \"secret\" { sensitive = true }\nresource \"t\" \"a\" {}\nresource \"t\" \"b\" { count = "+count+" }")
		if len(w.diags) > 0 {
			t.Errorf("%s: %v", count, w.diags)
		}
	}
}

func TestAValueThatFailsItsValidationIsNotCounted(t *testing.T) {
	const text = "variable \"n\" {\nvalidation {\ncondition = var.n < 10\nerror_message = \"Below ten.\"\n}\n}\nresource \"t\" \"a\" { count = var.n }"
	wantOne(t, walk(t, text, false, Options{Phase: Planning, Variables: map[string]cty.Value{"n": cty.NumberIntVal(1e6)}}).diags, "Below ten.")
}

// collections is a grammar of expressions: L is a list or set, M what for_each takes, S a scalar.
var collections = map[byte][]string{
	'S': {`"a"`, `"b"`, `"1"`, `1`, `2`, `true`, `t.known.id`},
	'L': {
		`[S, S]`, `[S, S, S]`, `[]`, `toset(L)`, `tolist(L)`, `distinct(L)`, `sort(L)`, `flatten([L, L])`, `(S == "a" ? L : L)`,
		`[for v in L : "${v}x"]`, `[for k, v in L : "${k}"]`, `[for v in L : v if v != 1]`, `[for k, v in M : k]`,
		`flatten([for v in L : [v, S]])`, `[for v in L : (true ? v : S) == "1"]`, `[for p in setproduct(L, L) : "${p[0] == 1}${p[1]}"]`,
	},
	'M': {
		`{ a = 1, b = 2 }`, `{ for k, v in M : "${k}${v == 1}" => v }`, `toset(L)`, `merge(M, M)`, `(S == "a" ? M : M)`, `{ for v in L : v => 1... }`,
		`{ for k, v in L : "k${k}" => v... if v != "1" }`, `merge([for v in L : { "${v}" = 1 }]...)`,
	},
}

func generate(random *rand.Rand, symbol byte, depth int) string {
	choices := collections[symbol]
	if depth <= 0 && symbol != 'S' {
		choices = slices.DeleteFunc(slices.Clone(choices), func(rule string) bool { return strings.ContainsAny(rule, "LM") })
	}
	var text strings.Builder
	for _, c := range []byte(choices[random.IntN(len(choices))]) {
		if collections[c] != nil {
			text.WriteString(generate(random, c, depth-1))
		} else {
			text.WriteByte(c)
		}
	}
	return text.String()
}

// Too high a count would refuse a configuration that is within the limits.
func TestTheCensusNeverCountsTooMany(t *testing.T) {
	const seeds = 1000
	const loop = `{ for v in var.in : "${v}" => 1... if v != 1 }`
	shapes := []struct {
		symbol      byte
		ty, forEach string
	}{
		{'M', "any", "var.in"}, {'M', "set(string)", "var.in"}, {'M', "map(any)", "var.in"},
		{'M', "map(string)", `{ for k, v in var.in : k => 1 if v != "1" }`}, {'L', "list(string)", loop}, {'L', "set(number)", loop},
	}
	var drew int
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		shape := shapes[random.IntN(len(shapes))]
		text := fmt.Sprintf("resource \"t\" \"known\" {}\nmodule \"m\" {\nsource = \"./m\"\nin = %s\n}\n---\n"+
			"variable \"in\" { type = %s }\nresource \"t\" \"a\" { for_each = %s }", generate(random, shape.symbol, 4), shape.ty, shape.forEach)
		found, actual, failed := counts(t, text)
		if !failed && found > actual {
			t.Errorf("seed %d: found %d of %d in\n%s", seed, found, actual, text)
		}
		if !failed && found > 2 {
			drew++
		}
	}
	if drew < seeds/10 {
		t.Errorf("only %d cases drew a key", drew)
	}
}
