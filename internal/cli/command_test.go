package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func everyCommand(in invocation, visit func(invocation)) {
	visit(in)
	for _, sub := range in.subs {
		everyCommand(invocation{command: sub, path: append(slices.Clone(in.path), sub.name)}, visit)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	everyCommand(invocation{command: rootCommand()}, func(of invocation) {
		if !strings.Contains(of.example, of.title()) {
			t.Errorf("%s has no example", of.title())
		}
		for line := range strings.Lines(of.example) {
			line = line[strings.Index(line, "corbel "):]
			if end := strings.IndexAny(line, "|>"); end >= 0 {
				line = line[:end]
			}
			words, err := shellquote.Split(line)
			if err != nil {
				t.Fatal(line, err)
			}
			in, err := locate(words[1:])
			if err != nil {
				t.Fatal(line, err)
			}
			f, _ := newApp().declare(in)
			operands, err := f.parse(in.args, "")
			if least, most := in.arity(); err != nil || !in.help && (len(operands) < least || len(operands) > most) {
				t.Errorf("%s: operands %q, error %v", line, operands, err)
			}
		}
	})
}

func TestHelpFitsATerminalAndTheManualListsIt(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	everyCommand(invocation{command: rootCommand()}, func(in invocation) {
		f, run := newApp().declare(in)
		var help strings.Builder
		in.writeHelp(&help, f)
		for line := range strings.SplitSeq(help.String(), "\n") {
			if len(line) > 80 {
				t.Errorf("%s: this line of help is too long: %s", in.title(), line)
			}
		}
		if run != nil && !strings.Contains(string(manual), "`"+strings.Join(in.path, " ")) {
			t.Errorf("the manual lacks %s", in.title())
		}
		for _, flag := range f.listed() {
			if !strings.Contains(string(manual), "`-"+flag.Name) {
				t.Errorf("the manual lacks %s -%s", in.title(), flag.Name)
			}
		}
	})
}

// The flags that terraform-exec and scripts for the peers pass are each accepted, or refused with a reason.
func TestThePeersFlagsAreKnown(t *testing.T) {
	const lock, vars, paths = " lock lock-timeout", " var var-file", " state state-out backup"
	for name, flags := range map[string]string{
		"apply":            "allow-deferral auto-approve deprecation destroy input json parallelism refresh refresh-only replace target" + lock + vars + paths,
		"destroy":          "auto-approve input json parallelism refresh target" + lock + vars + paths,
		"plan":             "allow-deferral destroy detailed-exitcode generate-config-out input json out parallelism refresh refresh-only replace state target" + lock + vars,
		"refresh":          "input json target" + lock + vars + paths,
		"import":           "allow-missing-config config input" + lock + vars + paths,
		"init":             "backend backend-config force-copy from-module get get-plugins ignore-remote-version input json plugin-dir reconfigure test-directory upgrade verify-plugins" + lock,
		"fmt":              "check diff list recursive write",
		"graph":            "draw-cycles module-depth plan type",
		"console":          "plan",
		"show":             "config json show-sensitive",
		"validate":         "json no-tests query test-directory",
		"output":           "json state",
		"providers lock":   "fs-mirror net-mirror platform",
		"providers mirror": "lock-file platform",
		"state mv":         "backup-out dry-run" + lock + paths,
		"state rm":         "backup-out dry-run" + lock + paths,
		"state push":       "force" + lock,
		"taint":            "allow-missing state" + lock,
		"workspace new":    "state" + lock,
		"workspace delete": "force" + lock,
		"workspace list":   "json",
		"force-unlock":     "force",
	} {
		in, err := locate(strings.Fields(name))
		if err != nil {
			t.Fatal(err)
		}
		f, _ := newApp().declare(in)
		for _, flag := range strings.Fields(flags + " no-color consolidate-warnings") {
			if f.Lookup(flag) == nil {
				t.Errorf("%s lacks -%s", name, flag)
			}
		}
	}
}
