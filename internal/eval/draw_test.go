package eval

import (
	"fmt"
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
	},
	'O': {`[{ a = S }, { a = S }]`, `flatten([for v in L : [{ a = v }, { a = S }]])`, `distinct(O)`, `toset(O)`, `(N != 0 ? O : [])`},
	'M': {
		`{ b = 1, a = 2 }`, `{ for k, v in M : "${k}${v == 1}" => v }`, `toset(L)`, `merge(M, M)`, `(S == "a" ? M : M)`, `{ for v in L : v => 1... }`,
		`{ for k, v in L : "k${k}${v}" => v... if v != "1" }`, `merge([for v in L : { "${v}" = 1 }]...)`, `{ for k, v in L : "${v}${k}" => v }`,
		`(N >= 2 ? M : {})`, `setunion(L, L)`, `zipmap(flatten([["b", S]]), [1, 2])`,
	},
	'N': {`2`, `length(L)`, `length(M)`, `length(O)`, `(N + N)`, `min(N, 3)`, `(N > 2 ? N : "1")`},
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

// A key or a length that the run would not have could refuse a configuration that is within the limits.
func TestTheCensusDrawsWhatTheRunBuilds(t *testing.T) {
	const seeds = 1500
	const loop = `for_each = { for k, v in var.in : "${k}${v}" => 1... if v != 1 }`
	shapes := []struct {
		symbol       byte
		ty, argument string
	}{
		{'M', "any", "for_each = var.in"}, {'M', "set(string)", "for_each = var.in"}, {'M', "map(any)", "for_each = var.in"},
		{'M', "map(string)", loop}, {'L', "list(string)", loop}, {'L', "list(any)", loop}, {'L', "set(string)", loop}, {'L', "any", loop},
		{'O', `list(object({ a = string, b = optional(string, "d") }))`, `for_each = { for k, o in var.in : "${k}${o.a == 1}${o.b}" => o }`},
		{'N', "number", "count = var.in"}, {'L', "set(any)", "count = length(var.in)"},
	}
	var whole int
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		shape := shapes[random.IntN(len(shapes))]
		text := fmt.Sprintf("resource \"t\" \"known\" {}\nmodule \"m\" {\nsource = \"./m\"\nin = %s\n}\n---\n"+
			"variable \"in\" { type = %s }\nresource \"t\" \"a\" { %s }", generate(random, shape.symbol, 2+random.IntN(3)), shape.ty, shape.argument)
		w := planned(t, text)
		if w.diags.HasErrors() {
			continue
		}
		m := w.root.call("m").instances[0]
		w.root.peers, w.sizes = MaxInstances, memo[placeKey, size]{} // whatever has an element is then huge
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
