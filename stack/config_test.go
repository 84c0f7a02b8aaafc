package stack_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel"
	"github.com/corbel-iac/corbel/stack"
)

func nextLine() (string, int) {
	_, file, line, _ := runtime.Caller(1)
	return file, line + 1
}

func TestMistakesPointAtTheGoLine(t *testing.T) {
	loop, ring := map[string]any{}, stack.Block{}
	loop["a"], ring["a"] = loop, ring
	for want, value := range map[string]any{
		"x: [1]: a chan int cannot be a value": []any{1, make(chan int)},
		`x: y: ["k"]: NaN is not a number`:     stack.Block{"y": map[string]any{"k": math.NaN()}},
		"keys must be strings":                 map[int]int{},
		"not UTF-8":                            "\xff",
		"[]byte is ambiguous":                  []byte("a"),
		"once normalised":                      map[string]int{"\u00e9": 1, "e\u0301": 2},
		"contains itself":                      loop,
		"nested more than":                     ring,
		"before it is set":                     stack.Expr{}.Attr("id"),
		"cannot be part of a value":            []any{stack.Block{}},
		"cannot be in a struct":                struct{ ID stack.Expr }{stack.EachKey},
		"may be a secret":                      cty.ListVal([]cty.Value{cty.StringVal("a").Mark("sensitive")}),
		"must be known":                        cty.UnknownVal(cty.String),
		`"a = 1\nb" is not a name`:             stack.Block{"a = 1\nb": 2},
		`"f()" is not a name`:                  stack.Call("f()"),
		"Extra characters":                     stack.HCL("1\n}\nlocals {\nb = 2"),
		"cty.Value cannot be in a struct":      &struct{ V []cty.Value }{[]cty.Value{cty.True}},
		"encode binary data":                   struct{ S string }{"\xff"},
		"with fmt, but":                        fmt.Sprintf("id-%v", stack.EachKey),
		"use Template":                         struct{ S string }{fmt.Sprintf("%03d", stack.CountIndex)},
		"pass the Expr in args":                stack.HCL(fmt.Sprintf(`"id-%s"`, stack.EachKey)),
		"$2 has no argument":                   stack.HCL("$2", 1),
		"$1 is not used":                       stack.HCL(`"$1"`, 1),
	} {
		c := stack.New()
		file, line := nextLine()
		c.Resource("terraform_data", "a", stack.Block{
			"x": value,
		})
		_, err := c.Options(corbel.Options{})
		prefix := fmt.Sprintf("%s:%d: Invalid terraform_data.a: ", file, line)
		if err == nil || !strings.HasPrefix(err.Error(), prefix) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s...%s", err, prefix, want)
		}
	}
}

func TestAnArgumentMeansTheSameInEveryGoType(t *testing.T) {
	text := func(alias, each, providers any) string {
		c := stack.New()
		c.Resource("null_resource", "a", stack.Block{"provider": c.Provider("null", stack.Block{"alias": alias}), "for_each": each})
		c.Module("m", stack.Block{"providers": providers})
		return string(generated(t, c).Text)
	}
	west := stack.HCL("null.west")
	providers := map[string]stack.Expr{"null.west": west}
	want := text("west", []string{"a"}, providers)
	for _, got := range []string{
		text(new("west"), &[]string{"a"}, &providers),
		text(cty.StringVal("west"), cty.ListVal([]cty.Value{cty.StringVal("a")}), stack.HCL("{$1 = $1}", west)),
		text(stack.Template("we", "st"), json.RawMessage(`["a"]`), providers),
	} {
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	if got, want := text(nil, json.RawMessage(`{"a":1}`), nil), text(nil, map[string]int{"a": 1}, nil); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEveryMistakeIsReported(t *testing.T) {
	c := stack.New()
	file, line := nextLine()
	c.Local("a", 1)
	c.Local("a", 2)
	c.Data("x", `a" "b`, nil)
	c.Module("m", stack.Block{"providers": map[string]stack.Expr{"a b": stack.HCL("aws")}})
	c.Variable("v", stack.Block{"sensitive": true, "default": "hunter2"})
	c.Credential("c", nil)
	c.Secret("s", "hunter2")
	_, err := c.Open(corbel.Options{Variables: map[string]any{"s": "other"}})

	want := []string{fmt.Sprintf("already declared at %s:%d", file, line), "not a name", "not a name", "use Secret", "is nil", "a value too"}
	failure, ok := errors.AsType[*corbel.Error](err)
	if !ok || len(failure.Diagnostics) != len(want) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
	for i, d := range failure.Diagnostics {
		if !strings.Contains(d.Detail, want[i]) || d.Range.Start.Line != line+1+i {
			t.Errorf("got %v, want %q at line %d", d, want[i], line+1+i)
		}
	}
}

func TestOriginFollowsEachLine(t *testing.T) {
	c := stack.New()
	file, line := nextLine()
	c.Output("first", stack.HCL("<<E\none\nE"))
	c.Require("second", "a/b", "1.0.0")
	c.Local("third", "a\nb")
	c.Require("fourth", "a/c", "")
	f := generated(t, c)
	for i, word := range []string{"one", "second", "third", "fourth"} {
		before, _, _ := strings.Cut(string(f.Text), word)
		if gotFile, got := f.Origin(1 + strings.Count(before, "\n")); gotFile != file || got != line+i {
			t.Errorf("%s is from %s:%d, want line %d", word, gotFile, got, line+i)
		}
	}
	if got, _ := f.Origin(1000); got != "" {
		t.Errorf("a line past the end is from %s", got)
	}
}

func TestSecretsTravelBesideTheText(t *testing.T) {
	c := stack.New()
	c.Output("o", c.Secret("password", "hunter2"), stack.Block{"sensitive": true})
	c.Credential("token", func(context.Context) (string, error) { return "t", nil })
	base := corbel.Options{Variables: map[string]any{"other": 1}}
	opts, err := c.Options(base)
	if err != nil {
		t.Fatal(err)
	}
	if shown := fmt.Sprintf("%s %+v %#v", opts.Files[stack.FileName].Text, c, c); strings.Contains(shown, "hunter2") {
		t.Errorf("the secret is in %s", shown)
	}
	if opts.Variables["password"] != "hunter2" || opts.Variables["other"] != 1 || opts.Credentials["token"] == nil || len(base.Variables) != 1 {
		t.Errorf("got %v and %v, from %v", opts.Variables, opts.Credentials, base.Variables)
	}
}

func TestTheTextDoesNotDependOnOrder(t *testing.T) {
	text := func(names ...string) string {
		c := stack.New()
		for _, name := range names {
			c.Require(name, "example/"+name, "")
			c.Resource("terraform_data", name, stack.Block{"input": map[string]int{"a": 1, "b": 2, "c": 3}, "count": 1})
		}
		return string(generated(t, c).Text)
	}
	if a, b := text("x", "y", "z"), text("z", "x", "y"); a != b {
		t.Errorf("got\n%s\nand\n%s", a, b)
	}
}
