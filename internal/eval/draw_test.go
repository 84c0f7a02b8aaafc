package eval

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
)

// collections is a grammar of expressions: L is a list or set of scalars, O one of objects,
// M what for_each takes, S a scalar and N a number.
var collections = map[byte][]string{
	'S': {`"a"`, `"b"`, `"c"`, `"b"`, `"1"`, `1`, `2`, `true`, `t.known.id`},
	'L': {
		`[S, S]`, `[S, S, S]`, `["c", "a", "c"]`, `[]`, `flatten([["b", "a"], [S]])`, `toset(L)`, `tolist(L)`, `distinct(L)`, `sort(L)`,
		`flatten([L, L])`, `concat(L, L)`, `concat([for w in L : [w, S]]...)`, `[for k, v in M : "${k}${v == 1}"]`, `(S == "a" ? L : L)`, `(N > 1 ? L : [])`, `keys(M)`, `values(M)`, `O[*].a`,
		`[for v in L : "${v}x"]`, `[for k, v in L : "${k}${v}"]`, `[for v in L : v if v != 1]`, `[for k, v in M : k]`, `[for k, v in L : v if k != 1]`,
		`flatten([for v in L : [v, S]])`, `flatten([for w in L : [for k, v in L : "${w}${k}${v}"]])`, `[for v in L : (true ? v : S) == "1"]`,
		`[for p in setproduct(L, L) : "${p[0] == 1}${p[1]}"]`, `[for k, p in setproduct(L, L) : "${p[0]}${k == 1}"]`, `[for k, o in O : "${k == 0}${o.a == 1}"]`,
		`{ x = L, y = L, (S) = L }.x`, `[L, L][N % 2]`, `lookup({ x = L }, "x", [])`, `one([L])`, `element([L, L], N)`, `coalescelist(L, L)`,
		`merge({ x = L }, { x = L }, { y = 1 }).x`, `{ for w in L : w => L }[S]`, `flatten([{ x = L }, { x = L }][*].x)`, `nonsensitive(sensitive(L))`,
		`flatten([for g in [{ l = L, n = S }] : [for v in g.l : "${g.n}${v == 1}"]])`, `[for g in [{ l = L }] : try(g.l[1], g.no, "z")]`,
		`flatten([for g in [{ l = L }] : try(g.no, g.l, [])])`, `try(L[2], L)`, `[for g in [sensitive([L])] : issensitive(g[0])]`,
		`flatten([for g in [{ l = L }] : try(toset(g.l), ["z"])])`, `flatten([for l in [concat(L, [[S]])] : try(tolist(l), ["z"])])`,
		`flatten([for m in [M] : try(tolist(m), ["z"])])`, `[for l in [(N > 1 ? L : null), N, M] : try(length(l), 7)]`,
		`compact(concat(L, ["", null]))`, `reverse(L)`, `slice(L, 1, N)`, `[for c in chunklist(L, 2) : join("", c)]`, `setsubtract(L, L)`,
		`concat(tolist(L), tolist(L))`, `coalesce(null, L, L)`, `(N > 1 ? L : null)`, `(N > 1 ? L : slice(tolist(L), 0, 0))`, `tolist(flatten([[2, 1]]))`,
	},
	'O': {`[{ a = S }, { a = S }]`, `flatten([for v in L : [{ a = v }, { a = S }]])`, `distinct(O)`, `toset(O)`, `(N != 0 ? O : [])`},
	'M': {
		`{ b = 1, a = 2 }`, `{ for k, v in M : "${k}${v == 1}" => v }`, `toset(L)`, `merge(M, M)`, `(S == "a" ? M : M)`, `{ for v in L : v => 1... }`,
		`{ for k, v in L : "k${k}${v}" => v... if v != "1" }`, `merge([for v in L : { "${v}" = 1 }]...)`, `{ for k, v in L : "${v}${k}" => v }`,
		`(N >= 2 ? M : {})`, `setunion(L, L)`, `zipmap(flatten([["b", S]]), [1, 2])`,
		`merge([for k, v in L : { a = v, "k${v}" = k }]...)`, `merge(M, [for w in L : { for v in L : "k${v}" => w... }]...)`, `coalesce(M, M)`,
		`{ for k, v in M : k => v if v != 1 }`, `{ a = N, b = S }`,
	},
	'N': {
		`2`, `length(L)`, `length(M)`, `length(O)`, `(N + N)`, `min(N, 3)`, `(N > 2 ? N : "1")`, `{ n = N, l = L }.n`, `length(sensitive(L))`,
		`[for n in [N] : issensitive(n) ? 2 : 3][0]`, `length([for v in L : v if sensitive(v != 1)])`,
	},
}

func generate(random *rand.Rand, symbol byte, depth int) string {
	choices := collections[symbol]
	if depth <= 0 && symbol != 'S' {
		choices = slices.DeleteFunc(slices.Clone(choices), func(rule string) bool { return strings.ContainsAny(rule, "LMNO") })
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

// shape is a configuration in which t.a, of the root module or of its child, is repeated by an expression of the grammar.
type shape struct {
	symbol  byte
	text    string
	inChild bool
}

func shapes() (all []shape) {
	loop := func(over string) string {
		return `for_each = { for k, v in ` + over + ` : "${k}${v}" => 1... if v != 1 }`
	}
	call := func(arguments string) string { return "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}\n" }
	input := func(symbol byte, given, declared, argument string) {
		all = append(all, shape{symbol, call("in = "+given) + "---\nvariable \"in\" {\n" + declared + "\n}\nresource \"t\" \"a\" { " + argument + " }", true})
	}
	output := func(repetition, declared, argument string) {
		all = append(all, shape{'L', "resource \"t\" \"a\" { " + argument + " }\n" + call("in = @\n"+repetition) +
			"---\nvariable \"in\" {}\noutput \"n\" { value = 1 }\noutput \"out\" {\nvalue = var.in\n" + declared + "\n}", false})
	}
	for _, ty := range []string{"any", "set(string)", "map(any)"} {
		input('M', "@", "type = "+ty, "for_each = var.in")
	}
	for _, ty := range []string{"list(string)", "list(any)", "set(string)", "any"} {
		input('L', "@", "type = "+ty, loop("var.in"))
		output("", "type = "+ty, loop("module.m.out"))
		input('L', "{ l = @, d = null }", "type = object({ l = "+ty+`, d = optional(any, "d") })`, `for_each = { for k, v in var.in.l : "${var.in.d}${k}${v == 1}" => 1... }`)
		input('L', `{ x = @, y = ["1"] }`, "type = map("+ty+")", loop(`var.in["x"]`))
	}
	for _, each := range []string{"{ a = { l = @ } }", `tomap({ a = { l = @ }, b = { l = ["1"] } })`, `true ? { a = { l = @ } } : { b = { l = ["1"] } }`} {
		input('L', "each.value.l\nfor_each = "+each, "", loop("var.in"))
	}
	input('M', "@", "type = map(string)", loop("var.in"))
	input('O', "@", `type = list(object({ a = string, b = optional(string, "d") }))`, `for_each = { for k, o in var.in : "${k}${o.a == 1}${o.b}" => o }`)
	input('N', "@", "type = number", "count = var.in")
	input('L', "@", "type = set(any)", "count = length(var.in)")
	input('L', "@", "sensitive = true", loop("nonsensitive(var.in)"))
	input('N', "{ n = @ }", "sensitive = true", "count = issensitive(var.in.n) ? 2 : 3")
	output("", "sensitive = true", "count = length(module.m.out)")
	output("lifecycle { enabled = true }", "", loop("module.m.out"))
	output("count = 2", "type = list(string)", loop("module.m[module.m[0].n].out"))
	output("count = 2", "", loop("flatten(module.m[*].out)"))
	output("count = 0", "", loop(`try(module.m[0].out, ["x", "y"])`))
	output(`for_each = toset(["b", "a"])`, "", loop(`flatten([for k, m in module.m : [k, m.n, m.out]])`))
	return all
}

// A key or a length that the run would not have could refuse a configuration that is within the limits.
func TestTheCensusDrawsWhatTheRunBuilds(t *testing.T) {
	const seeds = 3000
	shapes := shapes()
	var whole int
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		shape := shapes[random.IntN(len(shapes))]
		text := "resource \"t\" \"known\" {}\n" + strings.Replace(shape.text, "@", generate(random, shape.symbol, 2+random.IntN(3)), 1)
		w := planned(t, text)
		if w.diags.HasErrors() {
			continue
		}
		m, call := w.root, w.root.call("m")
		if shape.inChild {
			m = call.instances[0]
		}
		// Whatever has an element is then huge.
		w.root.peers, w.sizes, call.huge = MaxInstances, memo[phraseKey, size]{}, memo[string, bool]{}
		for _, child := range call.instances {
			child.peers = MaxInstances
		}
		b := m.block(addr.Resource{Type: "t", Name: "a"})
		for _, instance := range []*module{nil, m} {
			drawn, ended := drawKeys(b, instance)
			lacks := func(key addr.Key) bool { _, has := b.index[key]; return !has }
			if slices.ContainsFunc(drawn, lacks) || ended && len(drawn) != len(b.index) {
				t.Errorf("seed %d: drew %v, to the end: %v; the run has %v in\n%s", seed, drawn, ended, b.addrs(), text)
			}
			if ended && len(drawn) > 1 {
				whole++
			}
		}
	}
	if whole < seeds/3 {
		t.Errorf("only %d cases drew several keys to their end", whole)
	}
}

// drawKeys returns the keys that a census finds for b, before the run or within an instance of its module.
func drawKeys(b *block, instance *module) (_ []addr.Key, ended bool) {
	m := b.module
	c := newCensus(m.ev, newStepPool())
	if call := m.config.Call; instance == nil && call != nil && call.ForEach != nil {
		forEach := c.term(&site{module: m.config.Parent, of: part{named(m.config, callNode, ""), repetitionRole}, expr: call.ForEach})
		c.elements(forEach, func(item element) bool {
			if c.value(item.key).RawEquals(m.self.key.Value()) {
				c.each[m.config] = item
			}
			return true
		})
	}
	argument, expr := repeatedBy(b.config.Repetition)
	t := c.term(&site{module: m.config, instance: instance, owner: instance, of: part{resourceOf(m.config, b.config.Addr), repetitionRole}, expr: expr})
	keys := map[addr.Key]bool{}
	if argument == "count" {
		ended = c.value(t).IsKnown()
		for i := range int(c.count(b.config.Repetition, c.value(t))) {
			keys[addr.IntKey(i)] = true
		}
	} else {
		ended = c.keys(t, func(key *term) bool {
			name := c.value(key)
			known := name.Type() == cty.String && isPlain(name)
			if known {
				keys[addr.StringKey(name.AsString())] = true
			}
			return known
		})
	}
	return slices.Collect(maps.Keys(keys)), ended
}
