package plugin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/provider/providertest"
	"github.com/corbel-iac/corbel/internal/provider/providertest/demo"
	"github.com/corbel-iac/corbel/internal/schema"
)

type attrs = map[string]cty.Value

var str = cty.StringVal

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func factory(t testing.TB, opts Options) *Factory {
	if opts.Path == "" {
		opts.Path = providertest.Binary(t)
	}
	f := NewFactory(opts)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

// session drives one resource type of a configured provider.
type session struct {
	provider.Provider
	t        testing.TB
	schema   schema.Provider
	typeName string
	block    *schema.Block
	dir      string
	meta     cty.Value
}

func open(t testing.TB, f provider.Factory, typeName string, config attrs) *session {
	t.Helper()
	s := &session{t: t, Provider: must(f.Start(t.Context())), schema: must(f.Schema(t.Context())), typeName: typeName}
	s.block = s.schema.Resource(addr.Managed, typeName).Block
	v := must(s.schema.Config().Coerce(cty.ObjectVal(config)))
	s.clean(must(s.ValidateProvider(t.Context(), v)))
	s.clean(must(s.Configure(t.Context(), v)))
	return s
}

func openDemo(t testing.TB, f provider.Factory) *session {
	dir := t.TempDir()
	s := open(t, f, "demo_file", attrs{"dir": str(dir)})
	s.dir = dir
	return s
}

func (s *session) clean(diags provider.Diagnostics) {
	s.t.Helper()
	if diags.HasErrors() {
		s.t.Fatal(diags.ErrorText())
	}
}

func (s *session) ok(resp provider.Response, err error) provider.Object {
	s.t.Helper()
	check(s.t, err)
	s.clean(resp.Diagnostics)
	return resp.Object
}

func (s *session) plan(prior provider.Object, given attrs) (provider.PlanResponse, provider.ApplyRequest) {
	s.t.Helper()
	config := cty.NullVal(s.block.Type())
	if given != nil {
		config = must(s.block.Coerce(cty.ObjectVal(given)))
		s.clean(must(s.Validate(s.t.Context(), addr.Managed, s.typeName, config)))
	}
	resp := must(s.Plan(s.t.Context(), provider.PlanRequest{Type: s.typeName, Prior: prior, Config: config, Proposed: s.block.Proposed(prior.Value, config), Meta: s.meta}))
	s.clean(resp.Diagnostics)
	if !resp.Legacy {
		check(s.t, errors.Join(s.block.CheckPlan(prior.Value, config, resp.Value)...))
	}
	return resp, provider.ApplyRequest{Type: s.typeName, Prior: prior.Value, Planned: resp.Object, Config: config, Meta: s.meta}
}

func (s *session) change(prior provider.Object, given attrs) provider.Object {
	s.t.Helper()
	_, req := s.plan(prior, given)
	made := s.ok(s.Apply(s.t.Context(), req))
	check(s.t, errors.Join(s.block.CheckCompatible(req.Planned.Value, made.Value)...))
	return made
}

func (s *session) create(ctx context.Context, given attrs) func() (provider.Response, error) {
	_, req := s.plan(provider.Object{}, given)
	return func() (provider.Response, error) { return s.Apply(ctx, req) }
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

func (s *session) awaitBlocked(name string) (pid string) {
	eventually(s.t, name+" blocks", func() bool {
		data, _ := os.ReadFile(filepath.Join(s.dir, name+".blocked"))
		pid = string(data)
		return pid != ""
	})
	return pid
}

func bothWays(t *testing.T, test func(*testing.T, *session)) {
	t.Run("process", func(t *testing.T) { test(t, openDemo(t, factory(t, Options{}))) })
	t.Run("linked", func(t *testing.T) { test(t, openDemo(t, InProcess("demo", demo.NewServer))) })
}

func TestLifecycle(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		s.meta = must(s.schema.Meta().Coerce(cty.ObjectVal(attrs{"module_name": str("net")})))
		config := attrs{
			"name": str("a"), "content": str("one"), "password_wo": str("hunter2"),
			"settings": cty.ObjectVal(attrs{"token": str("t")}),
			"rules":    cty.TupleVal([]cty.Value{cty.ObjectVal(attrs{"port": cty.NumberIntVal(80)})}),
		}
		made := s.change(provider.Object{}, config)
		if v := made.Value; !v.GetAttr("password_wo").IsNull() || v.GetAttr("settings").GetAttr("mode") != str("plain") || len(made.Private) == 0 || made.Identity.GetAttr("name") != str("a") {
			t.Fatalf("made %#v", made)
		}
		if file := string(must(os.ReadFile(filepath.Join(s.dir, "a.json")))); !strings.Contains(file, `"module":"net"`) || !strings.Contains(file, "f52fbd32") {
			t.Errorf("provider_meta or the write-only value did not arrive: %s", file)
		}
		read := s.ok(s.Read(t.Context(), provider.ReadRequest{Type: "demo_file", Prior: made}))
		if again, _ := s.plan(read, config); !again.Value.RawEquals(made.Value) || string(again.Private) != string(made.Private) {
			t.Errorf("second plan is %#v", again)
		}
		data := must(s.schema.Resource(addr.Data, "demo_file").Block.Coerce(cty.ObjectVal(attrs{"name": str("a")})))
		s.clean(must(s.Validate(t.Context(), addr.Data, "demo_file", data)))
		if got := s.ok(s.ReadData(t.Context(), provider.DataRequest{Type: "demo_file", Config: data})); got.Value.GetAttr("content") != str("one") {
			t.Errorf("data source is %#v", got.Value)
		}
		if renamed, _ := s.plan(read, attrs{"name": str("b")}); len(renamed.RequiresReplace) != 1 || schema.PathString(renamed.RequiresReplace[0]) != "name" {
			t.Errorf("RequiresReplace is %#v", renamed.RequiresReplace)
		}
		s.change(read, nil)
		if gone := s.ok(s.Read(t.Context(), provider.ReadRequest{Type: "demo_file", Prior: made})); !gone.Value.IsNull() {
			t.Error("the object outlived its delete")
		}
	})
}

func TestStoredObjects(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		upgrade := func(stored provider.Stored) (provider.Response, error) {
			stored.JSON = []byte(`{"name":"a","gone":1,"rules":[{"port":1,"gone":2}]}`)
			return s.Upgrade(t.Context(), provider.UpgradeRequest{Type: "demo_file", Stored: stored})
		}
		for name, object := range map[string]provider.Object{
			"old identity":       s.ok(upgrade(provider.Stored{IdentityJSON: []byte(`{"file":"a"}`)})),
			"current identity":   s.ok(upgrade(provider.Stored{IdentityVersion: 1, IdentityJSON: []byte(`{"name":"a"}`)})),
			"import by identity": s.ok(s.Import(t.Context(), provider.ImportRequest{Type: "demo_file", Identity: cty.ObjectVal(attrs{"name": str("a")})})),
			"move": s.ok(s.Move(t.Context(), provider.MoveRequest{
				Type: "demo_file", FromProvider: addr.ImpliedProvider("old"), FromType: "old_file", Stored: provider.Stored{JSON: []byte(`{"name":"a"}`)},
			})),
		} {
			if object.Value.GetAttr("name") != str("a") || object.Identity.GetAttr("name") != str("a") {
				t.Errorf("%s gave %#v", name, object)
			}
		}
		if stub := s.ok(s.Import(t.Context(), provider.ImportRequest{Type: "demo_file", ID: "b"})); stub.Value.GetAttr("name") != str("b") {
			t.Errorf("import gave %#v", stub)
		}
		for _, newer := range []provider.Stored{{Version: 1}, {IdentityVersion: 2, IdentityJSON: []byte(`{}`)}} {
			if text := must(upgrade(newer)).Diagnostics.ErrorText(); !strings.Contains(text, "newer provider") {
				t.Errorf("a newer version gave %q", text)
			}
		}
	})
}

func TestEphemeralResource(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		config := must(s.schema.Resource(addr.Ephemeral, "demo_token").Block.Coerce(cty.ObjectVal(attrs{"name": str("t"), "renew_ms": cty.NumberIntVal(5)})))
		s.clean(must(s.Validate(t.Context(), addr.Ephemeral, "demo_token", config)))
		lease := must(s.Open(t.Context(), provider.DataRequest{Type: "demo_token", Config: config}))
		renewed := must(s.Renew(t.Context(), "demo_token", lease.Private))
		s.clean(must(s.Release(t.Context(), "demo_token", renewed.Private)))
		if lease.Value.GetAttr("value").IsNull() || lease.RenewAt.IsZero() || renewed.RenewAt.Before(lease.RenewAt) {
			t.Errorf("leases are %#v and %#v", lease, renewed)
		}
		if log := string(must(os.ReadFile(filepath.Join(s.dir, "tokens.log")))); log != "open t\nrenew t\nclose t\n" {
			t.Errorf("events are %q", log)
		}
	})
}

func TestFunctionsAndBadInput(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		if got := must(s.Call(t.Context(), "repeat", []cty.Value{str("ab"), cty.NumberIntVal(2)})); got != str("abab") {
			t.Errorf("got %#v", got)
		}
		var blamed function.ArgError
		if _, err := s.Call(t.Context(), "repeat", []cty.Value{str("ab"), cty.NumberIntVal(-1)}); !errors.As(err, &blamed) || blamed.Index != 1 {
			t.Errorf("got %v", err)
		}
		diags := must(s.Validate(t.Context(), addr.Managed, "demo_file", must(s.block.Coerce(cty.ObjectVal(attrs{"name": str("a/b")})))))
		if !diags.HasErrors() || schema.PathString(diags[0].Path) != "name" {
			t.Errorf("got %#v", diags)
		}
		if _, err := s.Read(t.Context(), provider.ReadRequest{Type: "demo_none"}); err == nil {
			t.Error("read a type that does not exist")
		}
		marked := must(s.block.Coerce(cty.ObjectVal(attrs{"name": str("hunter2").Mark("secret")})))
		resp := must(s.Apply(t.Context(), provider.ApplyRequest{Type: "demo_file", Planned: provider.Object{Value: marked}}))
		if text := resp.Diagnostics.ErrorText(); !strings.Contains(text, "Cannot send") || strings.Contains(text, "hunter2") {
			t.Errorf("got %q", text)
		}
	})
}

func TestApplyOutlivesItsContextAndHeedsStop(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		ctx, cancel := context.WithCancel(t.Context())
		apply := s.create(ctx, attrs{"name": str("a"), "on_create": str("block")})
		done := make(chan provider.Response)
		go func() { done <- must(apply()) }()
		s.awaitBlocked("a")
		cancel()
		check(t, s.Stop(t.Context()))
		if resp := <-done; resp.Value.GetAttr("id") != str("a") || !strings.Contains(resp.Diagnostics.ErrorText(), "stopped") {
			t.Errorf("got %#v", resp)
		}
	})
}

// overdue is a context in the moment between its deadline and its end.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestADeadlineFailsNoCallBeforeItsContextEnds(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		made := s.ok(s.create(overdue{t.Context()}, attrs{"name": str("a")})())
		s.ok(s.Read(overdue{t.Context()}, provider.ReadRequest{Type: s.typeName, Prior: made}))
	})
}

func TestPanicBecomesCrashError(t *testing.T) {
	bothWays(t, func(t *testing.T, s *session) {
		apply := s.create(t.Context(), attrs{"name": str("a"), "on_create": str("panic")})
		for _, unsent := range []bool{false, true} {
			var crash *provider.CrashError
			if _, err := apply(); !errors.As(err, &crash) || crash.Unsent != unsent || !strings.HasPrefix(crash.Panic, "panic: demo_file a panicked") {
				t.Fatalf("got %#v", err)
			}
		}
		check(t, errors.Join(s.Close(), s.Close()))
	})
}

func (s *session) stored(object provider.Object) provider.Stored {
	return provider.Stored{Version: s.schema.Resource(addr.Managed, s.typeName).Version, JSON: must(ctyjson.Marshal(object.Value, s.block.Type()))}
}
