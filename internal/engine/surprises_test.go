package engine_test

import (
	"testing"

	"github.com/corbel-iac/corbel/internal/diag"
	fake "github.com/corbel-iac/corbel/internal/engine/enginetest"
	"github.com/corbel-iac/corbel/internal/plan"
)

func TestAResultThatBreaksThePlanIsKeptAndReported(t *testing.T) {
	w := newWorld(t, res("fake_thing.a", `shout = "x"`), res("fake_thing.user", `value = fake_thing.a.shout`))
	w.apply().wantError(diag.Other, "inconsistent result", "shout").wantChanges("create a")
	want(t, "tainted", w.state().Current(instance("fake_thing.a")).Tainted, true)
}

func TestWhatReadsAnOldSDKsSurpriseIsPlannedAgain(t *testing.T) {
	config := func(shout string, more ...string) []string {
		return append(more, res("fake_thing.a", `shout = "`+shout+`"`, `legacy = true`), res("fake_thing.user", `value = fake_thing.a.shout`))
	}
	w := newWorld(t, config("x")...)
	want(t, "rounds", w.converge().result.Rounds, 2)
	want(t, "value", w.object("user").Value, "X")

	// Here the plan shows the reader as unchanged.
	w.write(res("fake_thing.a"), res("fake_thing.user", `value = "y"`)).converge()
	w.write(config("y")...).converge().wantPlan("update fake_thing.a").wantChanges("update a, update user")
}

func TestAnUnchangedObjectsConditionIsJudgedOnceItIsKnown(t *testing.T) {
	config := func(value string) []string {
		return []string{res("fake_thing.a", `value = "`+value+`"`),
			res("fake_thing.b", block("lifecycle", block("postcondition", `condition = fake_thing.a.size < 2`, `error_message = "Too long."`)))}
	}
	w := newWorld(t, config("x")...)
	w.converge()
	w.write(config("xx")...).apply().wantError(diag.Other, "Too long.").wantChanges("update a")
}

func TestAProviderThatNoRoundMakesReadyIsAnError(t *testing.T) {
	w := newWorld(t, res("fake_role.r", `name = "made"`), block(`provider "fake"`, `alias = "assumed"`, `role = "typo"`, `depends_on = [fake_role.r]`),
		res("fake_thing.inner", `provider = fake.assumed`))
	w.apply().wantError(diag.Other, "cannot assume role typo").wantChanges("create r")
}

func TestAnObjectThatVanishesBeforeItsUpdateIsNotLost(t *testing.T) {
	w := newWorld(t, res("fake_thing.a", `value = "1"`))
	w.converge()
	saved := w.write(res("fake_thing.a", `value = "2"`)).plan().ok().plan
	gone := w.object("a")
	gone.Deleted = true
	w.cloud.Put(gone)
	w.applySaved(saved).wantError(diag.Other, "no such object")
	w.converge().wantChanges("create a")
}

func TestDestroyForgetsWhatWentWithItsServer(t *testing.T) {
	w := newWorld(t, onServer("1")...)
	w.converge()
	server := w.object("server")
	server.Deleted = true
	w.cloud.Put(server)
	w.destroy().wantChanges("")
}

func TestAFailedDestroyCanBeFinished(t *testing.T) {
	w := newWorld(t, onServer("1")...)
	w.converge()
	w.fail(fake.Delete, "role", 1, fake.Fault{Error: "not allowed"})
	w.request.Mode = plan.Destroy
	w.apply().wantError(diag.Other, "not allowed").wantChanges("delete db")
	w.destroy().wantChanges("delete role, delete server")
}

// provided tells whether a module was given an input, even an unknown one, since the default has another type.
var provided = []string{
	block(`variable "in"`, `type = any`, `nullable = false`, `default = { none = [] }`),
	block("locals", `given = var.in != { none = [] }`),
	block(`output "given"`, `value = local.given`),
}

func TestAnOutputThatThePlanKnowsDespiteAnImpureFunctionKeepsItsValue(t *testing.T) {
	for _, call := range []string{`uuid()`, `timestamp()`, `templatestring(local.template, {})`} {
		for _, saved := range []bool{false, true} {
			w := newWorld(t, block("locals", `template = "$${uuid()}"`),
				block(`module "m"`, `source = "./m"`, `count = 1`, `in = `+call+` == "" ? "x" : null`),
				res("fake_thing.counted", `count = module.m[0].given ? 1 : 0`),
				res("fake_thing.user", `value = module.m[0].given`),
				block(`output "given"`, `value = module.m[0].given`),
				block(`output "drawn"`, `value = length(`+call+`) > 0`)).writeModule("m", provided...)
			apply := w.apply
			if saved {
				apply = func() *run { return w.applySaved(w.plan().ok().plan) }
			}
			want(t, "rounds", apply().ok().result.Rounds, 1)
			w.wantObjects("counted0 user")
			want(t, "value", w.object("user").Value, "true")
			want(t, "the known output", w.state().Outputs["given"].Value.True(), true)
			want(t, "the unknown output", w.state().Outputs["drawn"].Value.True(), true)
			w.apply().ok().wantChanges("")
		}
	}
}

func TestAnOutputThatAResultShowsToBeWrongIsCorrected(t *testing.T) {
	w := newWorld(t, res("fake_thing.a"), block(`module "m"`, `source = "./m"`, `in = fake_thing.a.id == "" ? uuid() : null`),
		res("fake_thing.user", `value = module.m.given`)).writeModule("m", provided...)
	w.converge().wantChanges("create a, create user")
	want(t, "value", w.object("user").Value, "false")
}

func TestArgumentsThatNeverMatchThePlanAreNotBlamedOnTheProvider(t *testing.T) {
	for _, argument := range []string{`value = local.given`, `count = local.given ? 1 : 0`} {
		w := newWorld(t, block(`module "m"`, `source = "./m"`, `in = uuid() == "" ? "x" : null`))
		w.writeModule("m", append(provided, res("fake_thing.inner", argument))...)
		w.apply().wantError(diag.Other, "Configuration differs from the plan", "uuid").wantChanges("")
	}
}
