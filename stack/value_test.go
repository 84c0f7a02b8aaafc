package stack_test

import (
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/corbel-iac/corbel"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/stack"
)

func generated(t *testing.T, c *stack.Config) corbel.File {
	t.Helper()
	opts, err := c.Options(corbel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return opts.Files[stack.FileName]
}

// evaluate returns what the language makes of a value, with no variables or functions in scope.
func evaluate(t *testing.T, value any) cty.Value {
	t.Helper()
	c := stack.New()
	c.Local("x", value)
	text := generated(t, c).Text
	file, diags := config.ParseFile(stack.FileName, text)
	if diags.HasErrors() {
		t.Fatalf("%v in\n%s", diags, text)
	}
	result, diags := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["x"].Expr.Value(&hcl.EvalContext{})
	if diags.HasErrors() {
		t.Fatalf("%v in\n%s", diags, text)
	}
	return result
}

func TestAStringIsAlwaysALiteral(t *testing.T) {
	pieces := []string{
		"$", "%", "{", "}", "${", "%{", "$${", "%%{", "~", `"`, `\`, `\u0024`, "$1", "\n", "\r", "\t", "\x00", "\x7f",
		" ", "#", "/*", "<<E\n", "a", "for", "null", "var.x", "é", "\u0301", "\u0600", "\u0d4e", "\u200d", "\ufeff", "\ufffd", "😀", "\U000e0001",
	}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() string {
		var s strings.Builder
		for range random.IntN(6) {
			s.WriteString(pieces[random.IntN(len(pieces))])
		}
		return s.String()
	}
	for range 3000 {
		a, b := draw(), draw()
		got := evaluate(t, []any{
			a,
			map[string]string{a: b},
			stack.Template(a, b, 1, b),
			stack.HCL("$1", map[string]string{a: b}).Index(a),
			stack.HCL(`"<${$1}>"`, a),
		})
		want := cty.TupleVal([]cty.Value{
			cty.StringVal(a),
			cty.ObjectVal(map[string]cty.Value{a: cty.StringVal(b)}),
			cty.StringVal(a + b + "1" + b),
			cty.StringVal(b),
			cty.StringVal("<" + a + ">"),
		})
		if !got.RawEquals(want) {
			t.Fatalf("%+q and %+q gave\n%#v, want\n%#v", a, b, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	type colour string
	type record struct {
		Name string `json:"name"`
		TTL  int64  `json:"ttl,omitempty"`
	}
	for _, tc := range []struct {
		value any
		want  string
	}{
		{[]any{nil, (*int)(nil), new(3), true, colour("red")}, `[null,null,3,true,"red"]`},
		{[]any{-1, uint64(1<<64 - 1), float32(0.1), 1e21, json.Number("1.50")}, `[-1,18446744073709551615,0.1,1000000000000000000000,1.5]`},
		{[]any{[]string(nil), map[colour]int(nil), [1]int{7}}, `[[],{},[7]]`},
		{[]any{90 * time.Second, netip.MustParsePrefix("10.0.0.0/8")}, `["1m30s","10.0.0.0/8"]`},
		{[]record{{Name: "${a}"}, {"b", 1<<53 + 1}}, `[{"name":"${a}"},{"name":"b","ttl":9007199254740993}]`},
		{&struct {
			N big.Int
			V cty.Value `json:",omitzero"`
		}{N: *big.NewInt(5)}, `{"N":5}`},
		{stack.HCL(`[for s in [{k = "a"}] : {$1 = 1, $2.k = 2, $3 : 3}]`, stack.HCL("s.k"), stack.HCL(`{k = "b"}`), "c"), `[{"a":1,"b":2,"c":3}]`},
		{json.RawMessage(`{"a":[1]}`), `{"a":[1]}`},
		{cty.MapVal(map[string]cty.Value{"%{k}": cty.ListVal([]cty.Value{cty.StringVal("${v}"), cty.NullVal(cty.String)})}), `{"%{k}":["${v}",null]}`},
		{stack.HCL("$1 * $2 - $1", -2, stack.HCL("1 + 2")), `-4`},
		{stack.HCL(`"$1${$1}"`, "x"), `"$1x"`},
		{stack.HCL(`true ? {a = 1} : {a = 2}`).Attr("a"), `1`},
		{stack.HCL("$1.a", map[string]any{"a": map[string]int{"b.c": 2}}).Attr("b.c"), `2`},
		{map[string]any{"a": stack.HCL("1 # $1"), "b": stack.HCL("1 +\n2"), "c": stack.HCL("<<E\n  x\nE\n")}, `{"a":1,"b":3,"c":"  x\n"}`},
		{stack.Template(), `""`},
	} {
		got, err := json.Marshal(ctyjson.SimpleJSONValue{Value: evaluate(t, tc.value)})
		if err != nil || string(got) != tc.want {
			t.Errorf("got %s, %v; want %s", got, err, tc.want)
		}
	}
}
