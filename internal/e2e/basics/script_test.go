// Package basics tests the commands and flags of the built binary.
package basics

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

// TestScripts runs testdata/script. There `corbel ARGS` must succeed, `exits N ARGS`
// runs corbel for another exit code, and `providers` asks for the real plugins.
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := e2e.Binary(t)
	expect := func(ts *testscript.TestScript, want int, args []string) {
		got, err := 0, ts.Exec(binary, args...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			got = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if got != want {
			ts.Fatalf("exit code %d, want %d", got, want)
		}
	}
	files, err := filepath.Glob("testdata/script/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			project := e2e.New(t, nil)
			testscript.Run(t, testscript.Params{
				Files: []string{file},
				Setup: func(env *testscript.Env) error {
					env.Vars = tools.With(env.Vars, project.With("CORBEL="+binary).Env...)
					env.Values["T"] = env.T()
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"corbel": func(ts *testscript.TestScript, _ bool, args []string) { expect(ts, 0, args) },
					"exits": func(ts *testscript.TestScript, _ bool, args []string) {
						want, err := strconv.Atoi(args[0])
						ts.Check(err)
						expect(ts, want, args[1:])
					},
					"providers": func(ts *testscript.TestScript, _ bool, _ []string) {
						ts.Setenv("MIRROR", tools.Mirror(ts.Value("T").(testing.TB)))
					},
				},
			})
		})
	}
}
