package engine_test

import (
	"os"
	"testing"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/diag"
	fake "github.com/corbel-iac/corbel/internal/engine/enginetest"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/state"
)

const onDestroy = "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"true\"\n}"

// The fake cloud would delete a protected object, so these tests see just what the rule does.
func protectedDatabase(lines ...string) []string {
	return []string{
		res("fake_named.db", append(lines, `name = "db"`, `value = "protected"`)...),
		res("fake_thing.user", `parents = [fake_named.db.id]`),
	}
}

func (w *world) unprotectOutside(id string) {
	for _, o := range w.cloud.Objects() {
		if o.ID == id {
			o.Value = "open"
			w.cloud.Put(o)
		}
	}
}

func (w *world) taint(address string) {
	ref := state.Ref{Instance: instance(address)}
	o := *w.state().Objects[ref]
	o.Tainted = true
	w.store(&state.Record{Put: []state.Entry{{Ref: ref, Object: &o}}})
}

func TestADeleteThatProtectionWouldRefuseFailsThePlan(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world)
		says string
	}{
		"destroyed":                  {func(w *world) { w.request.Mode = plan.Destroy }, "would delete"},
		"not refreshed":              {func(w *world) { w.request = plan.Request{Mode: plan.Destroy, SkipRefresh: true} }, "would delete"},
		"removed":                    {func(w *world) { w.write(res("fake_thing.other")) }, "would delete"},
		"requested":                  {func(w *world) { w.request.Replace = []addr.Instance{instance("fake_named.db")} }, "would replace"},
		"forced":                     {func(w *world) { w.write(protectedDatabase(`key = "new"`)...) }, "would replace"},
		"forced as it is turned off": {func(w *world) { w.write(res("fake_named.db", `name = "new"`, `value = "open"`)) }, "an apply that keeps the object"},
		"tainted":                    {func(w *world) { w.taint("fake_named.db") }, "corbel untaint 'fake_named.db'"},
		"used by a server with a provisioner": {func(w *world) {
			w.options.Env = os.Environ()
			w.options.Dir = t.TempDir()
			w.write(append(protectedDatabase(), res("fake_thing.server", `value = fake_named.db.id`, onDestroy))...).converge()
			w.request.Mode = plan.Destroy
		}, "would delete"},
		"deposed": {func(w *world) {
			ref := state.Ref{Instance: instance("fake_named.db")}
			w.store(&state.Record{Drop: []state.Ref{ref}, Put: []state.Entry{{Ref: state.Ref{Instance: ref.Instance, Deposed: "0000aaaa"}, Object: w.state().Objects[ref]}}})
			w.write(res("fake_thing.other"))
		}, "-exclude"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, protectedDatabase()...)
			w.converge()
			id := w.object("db").ID
			c.edit(w)
			w.apply().wantError(diag.Other, "Deletion protection is on", c.says).wantChanges("")
			w.unprotectOutside(id)
			deletes := w.apply().ok().count(func(c fake.Call) bool { return c.Op == fake.Delete && c.Label == "db" })
			want(t, "deletes once it is off", deletes, 1)
		})
	}
}

func TestProtectionRefusesNothingThatCouldSucceed(t *testing.T) {
	destroy := func(w *world) { w.request.Mode = plan.Destroy }
	for name, c := range map[string]struct {
		blocks  []string
		edit    func(*world)
		changes string
	}{
		"turned off first": {protectedDatabase(), func(w *world) {
			w.write(res("fake_named.db", `name = "db"`)).converge()
			destroy(w)
		}, "delete db"},
		"retained":  {protectedDatabase(`lifecycle { destroy = false }`), destroy, "delete user"},
		"forgotten": {protectedDatabase(), func(w *world) { w.write(block("removed", "from = fake_named.db", "lifecycle { destroy = false }")) }, "delete user"},
		"excluded": {protectedDatabase(), func(w *world) {
			w.request.Excludes = []addr.Target{instance("fake_named.db").Target()}
			destroy(w)
		}, "delete user"},
		"held at another address": {protectedDatabase()[:1], func(w *world) {
			w.write(`resource "fake_named" "same" {`, `name = "db"`, `label = "db"`, `value = "protected"`, "}", block("import", "to = fake_named.same", `id = "db"`))
		}, ""},
		"its own provisioner":     {protectedDatabase(onDestroy), destroy, "delete user, delete db"},
		"a dependent provisioner": {append(protectedDatabase()[:1], res("fake_local.lift", `value = fake_named.db.id`, onDestroy)), destroy, "delete lift, delete db"},
		"in a test": {protectedDatabase(), func(w *world) {
			w.options.TryProtectedDeletes = true
			destroy(w)
		}, "delete user, delete db"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.blocks...)
			w.options.Env = os.Environ()
			w.options.Dir = t.TempDir()
			w.converge()
			c.edit(w)
			w.apply().ok().wantChanges(c.changes)
		})
	}
}

func TestAStreamDeletesNothingForAProtectedReplacement(t *testing.T) {
	program := func(name string, onlyWhenReal bool) func(declare, bool) bool {
		return func(declare declare, real bool) bool {
			if onlyWhenReal && !real {
				declare("fake_named.db", arguments("name", "db", "value", "protected"))
			} else {
				declare("fake_named.db", arguments("name", name, "value", "protected"))
			}
			return true
		}
	}
	w := newWorld(t).stream(program("db", false))
	w.converge()
	for _, onlyWhenReal := range []bool{false, true} {
		w.stream(program("new", onlyWhenReal)).apply().wantError(diag.Other, "Deletion protection is on").wantChanges("")
	}
}

func TestAPartGoesWithItsOwnerAndGetsNoCall(t *testing.T) {
	owners := []string{res("fake_named.db", `name = "db"`), res("fake_named.other", `name = "other"`)}
	parts := []string{
		res("fake_thing.user", `value = "inside ${fake_named.db.id}"`),
		res("fake_thing.stranger", `value = "inside ${fake_named.other.id}"`, `depends_on = [fake_named.db]`),
	}
	w := newWorld(t, append(parts, owners...)...)
	w.converge()
	w.write(owners[1]).fail(fake.Delete, "db", 1, fake.Fault{Error: "no room for the snapshot"})
	w.apply().wantError(diag.Other, "no room").wantChanges("delete stranger")
	want(t, "objects in the state", len(w.state().Objects), 3)
	r := w.converge().wantChanges("delete db")
	want(t, "destroyed", r.result.Destroyed, 2)
	want(t, "objects in the state", len(w.state().Objects), 1)
}

func TestIgnoreChangesDoesNotKeepEmptyWhatADeleteNeeds(t *testing.T) {
	both := func(value string) []string {
		rest := []string{`value = ` + value, `lifecycle { ignore_changes = [value] }`}
		return []string{res("fake_named.needs", append(rest, `name = "a"`, `key = "snapshot"`)...), res("fake_named.plain", append(rest, `name = "b"`)...)}
	}
	w := newWorld(t, both("null")...)
	w.converge()
	w.write(both("uuid()")...).converge().wantChanges("update needs")
}
