package eval

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/budget"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/schema"
)

// load reads a root module and, after a line of dashes, the module in ./m.
func load(t *testing.T, text string, wide bool) (*Graph, hcl.Diagnostics) {
	t.Helper()
	root, child, _ := strings.Cut(text, "\n---\n")
	cfg, diags := config.Load(config.Options{Dir: t.TempDir(), FS: fstest.MapFS{"main.tf": {Data: []byte(root)}, "m/main.tf": {Data: []byte(child)}}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	g, more := NewGraph(cfg, wide)
	return g, append(diags, more...)
}

// anyResource is the schema of every type in these tests.
var anyResource = &schema.Block{
	Attributes: map[string]*schema.Attribute{"v": {Type: cty.DynamicPseudoType, Optional: true}},
	Blocks: map[string]*schema.NestedBlock{"rule": {Nesting: schema.List, Block: &schema.Block{
		Attributes: map[string]*schema.Attribute{"v": {Type: cty.String, Optional: true}},
	}}},
}

// walked is a whole evaluation. An instance's id is its address, but that of
// type "new" is about to be created, and has an unknown id.
type walked struct {
	*Evaluator
	mu         sync.Mutex
	read       map[string]program.Trace
	asked      map[string]int
	unexpanded []string
	diags      hcl.Diagnostics
}

func walk(t *testing.T, text string, wide bool, opts Options) *walked {
	t.Helper()
	g, diags := load(t, text, wide)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	w := &walked{read: map[string]program.Trace{}, asked: map[string]int{}, diags: diags}
	opts.Source, opts.Functions = w.source, funcs.Options{Planning: opts.Phase != program.Applying}
	opts.Report = func(diags hcl.Diagnostics) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.diags = append(w.diags, diags...)
	}
	opts.Unexpanded = func(block addr.Target, why string, t program.Trace) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unexpanded = append(w.unexpanded, fmt.Sprint(block, ": ", why, t.Changing))
	}
	w.Evaluator = New(g, opts)
	w.Walk()
	return w
}

func planned(t *testing.T, text string) *walked {
	t.Helper()
	return walk(t, text, false, Options{Phase: program.Planning})
}

func (w *walked) source(i *Instance) program.Outcome {
	s := i.Scope()
	o := program.Outcome{Read: s.Trace, Changing: i.Addr.Resource.Type == "new"}
	if !s.Failed {
		v, diags := anyResource.Decode(i.Config.Body, s.Context)
		id := cty.StringVal(i.Addr.String())
		if o.Read.Failed = w.report(diags); o.Changing {
			id = cty.UnknownVal(cty.String)
		}
		o.Value = cty.ObjectVal(map[string]cty.Value{"id": id, "v": v.GetAttr("v")})
	}
	if i.Addr.Resource.Type == "terraform_remote_state" {
		outputs := cty.ObjectVal(map[string]cty.Value{"open": cty.StringVal("shared"), "secret": budget.Placeholder("secret")})
		o.Value = cty.ObjectVal(map[string]cty.Value{"outputs": outputs})
		s.Postconditions(o.Value)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read[i.Addr.String()] = s.Trace
	w.asked[i.Addr.String()]++
	return o
}

// wantOne checks that there is one diagnostic, and that it holds each of parts.
func wantOne(t *testing.T, diags hcl.Diagnostics, parts ...string) {
	t.Helper()
	if len(diags) != 1 {
		t.Fatalf("want one diagnostic about %q, got %d: %v", parts, len(diags), diags)
	}
	for _, part := range parts {
		if !strings.Contains(diags[0].Error(), part) {
			t.Errorf("%q is not in: %s", part, diags[0])
		}
	}
}
