package corbel

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/provider/providertest"
)

func (p *project) applyPlan(plan *Plan) error {
	_, err := p.stack().Apply(p.Context(), ApplyOptions{Plan: plan})
	return err
}

func TestSavedPlanKeepsItsVariablesAndAppliesOnce(t *testing.T) {
	p := newProject(t, twoObjects)
	p.write("terraform.tfvars", `word = "from-file"`)
	p.VarArgs = []VarArg{{Var: "word=from-argument"}}
	made := p.plan()
	p.VarArgs = nil
	plan := p.saved(made)
	before, _ := made.JSON()
	if after, err := plan.JSON(); err != nil || !bytes.Equal(before, after) {
		t.Errorf("saving changed the plan (%v) from\n%s\nto\n%s", err, before, after)
	}
	result, err := p.stack().Apply(t.Context(), ApplyOptions{Plan: plan})
	if p.ok(err); result.Outputs["word"].Value.AsString() != "from-argument" {
		t.Errorf("the outputs are %#v", result.Outputs)
	}
	p.fails(p.applyPlan(plan), ErrStalePlan, "state")
}

func TestStalePlanChangesNothing(t *testing.T) {
	for reason, change := range map[string]func(*project){
		"configuration": func(p *project) { p.write("more.tf", `resource "terraform_data" "c" {}`) },
		"state":         func(p *project) { p.ok(p.stack().Taint(p.Context(), "terraform_data.a")) },
		"workspace":     func(p *project) { p.Workspace = "other" },
		`"word"`:        func(p *project) { p.Variables = map[string]any{"word": "three"} },
	} {
		p := newProject(t, twoObjects)
		p.apply()
		p.Variables = map[string]any{"word": "two"}
		plan := p.plan()
		change(p)
		p.fails(p.applyPlan(p.saved(plan)), ErrStalePlan, reason)
		p.Workspace = ""
		if outputs, _ := p.stack().Outputs(t.Context()); outputs["word"].Value.AsString() != "one" {
			t.Errorf("%s: the outputs are %#v", reason, outputs)
		}
	}
}

func TestAFirstPlanMovesToAnotherStateOnlyAsAFile(t *testing.T) {
	for _, newStore := range []func() Store{func() Store { return nil }, func() Store { return SQLiteStore("s.db") }, MemoryStore} {
		alice, bob, keys := newProject(t, twoObjects), newProject(t, twoObjects), []Key{newAgeKey(t)}
		alice.Store, alice.Keys, bob.Store, bob.Keys = newStore(), keys, newStore(), keys
		plan := alice.plan()
		bob.fails(bob.applyPlan(plan), ErrStalePlan, "another state")
		bob.ok(bob.applyPlan(bob.saved(plan)))
		alice.ok(alice.applyPlan(plan))
	}
}

func TestSavedPlanIsBoundToTheProviderBinary(t *testing.T) {
	p, _ := newDemoProject(t, `resource "demo_file" "x" { name = "a" }`)
	plan := p.saved(p.plan())
	binary, err := os.ReadFile(providertest.Binary(t))
	p.ok(err)
	other := t.TempDir()
	path := filepath.Join(other, strings.TrimPrefix(providertest.Binary(t), providertest.Build(t)))
	p.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	p.ok(os.WriteFile(path, append(binary, 0), 0o700))
	p.ok(os.Remove(filepath.Join(p.Dir, ".terraform.lock.hcl")))
	p.PluginDirs = []string{other}
	p.fails(p.applyPlan(plan), ErrStalePlan, "demo")
}

func TestSavedPlanNeedsItsCredentialAgain(t *testing.T) {
	p, _ := newDemoProject(t, `resource "demo_file" "x" { name = "a" }`)
	p.Variables = map[string]any{"token": "first-token"}
	made := p.plan()
	p.Variables = nil
	plan := p.saved(made)
	if shown, err := plan.JSON(); err != nil || bytes.Contains(shown, []byte("first-token")) {
		t.Errorf("the plan is %s (%v)", shown, err)
	}
	p.fails(p.applyPlan(plan), nil, "TF_VAR_token") // and does not fall back to the default
	p.Variables = map[string]any{"token": "second-token"}
	p.ok(p.applyPlan(plan))
	p.holds("demo_file.x")
}

func TestUnusablePlanFiles(t *testing.T) {
	p := newProject(t, twoObjects)
	var file bytes.Buffer
	p.ok(p.plan().Save(&file))
	sealed := file.String()
	if strings.Contains(sealed, "terraform_data") {
		t.Error("the plan is in clear")
	}
	load := func(text string) error {
		_, err := p.stack().LoadPlan(t.Context(), strings.NewReader(text))
		return err
	}
	p.fails(load(""), nil, "Not a Corbel plan")
	p.fails(load("PK\x03\x04..."), nil, "OpenTofu")
	p.fails(load(sealed[:len(sealed)-1]), nil, "Damaged")
	p.Keys = []Key{newAgeKey(t)}
	p.fails(load(sealed), ErrWrongKey, "")
}
