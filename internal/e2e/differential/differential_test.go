// Package differential takes Corbel and a peer through the same lifecycles, and
// compares their JSON plans, their states and the files they leave at each step.
//
// A case is a txtar archive in testdata: a script, and then the project's files.
// Those under a numbered folder are a later version. The commands are:
//
//	peer terraform       compare with Terraform, not OpenTofu; comes first
//	except PATTERN       from here on, accept differences at these paths; a comment says why
//	set NAME=VALUE...    set variables
//	use N                copy the files under N/ over the project
//	subst FILE OLD NEW   edit a file
//	write FILE TEXT, rm FILE
//	plan FLAGS           compare the plans
//	apply FLAGS          compare the plans, apply them, and compare the results
//	fail PATTERN FLAGS   the same, but both applies must fail with a matching error
//	refuse PATTERN FLAGS both plans must fail with a matching error
//	run ARGS             run a command, and compare the results
//
// A case that names demo_ types and no required_providers gets the protocol 6
// test plugin, which keeps its objects in out/. Files there are compared.
package differential

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/tools/txtar"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/provider/providertest"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

func TestLifecycles(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			newPair(t, archive).play(string(archive.Comment))
		})
	}
}

// side is one engine with its own copy of the project.
type side struct {
	*e2e.Project
	program string
}

func (s *side) run(args ...string) *e2e.Result { return s.Run(s.program, args...) }

// pair is Corbel and a peer, in that order.
type pair struct {
	t         *testing.T
	files     []txtar.File
	sides     [2]*side
	twins     *twins
	excepted  []*regexp.Regexp
	generated bool   // the case may be one that the peer cannot order
	ready     bool   // init has seen the present files
	step      string // for messages
}

const demoProvider = `terraform {
  required_providers {
    demo = { source = "` + providertest.Source + `" }
  }
}
provider "demo" { dir = "out" }
`

// The suite starts thousands of short processes. The last three settings make that cheaper.
var env = []string{"TF_INPUT=0", "NO_COLOR=1", "TF_DISABLE_PLUGIN_TLS=1", "GOGC=800", "GOMAXPROCS=1"}

func newPair(t *testing.T, archive *txtar.Archive) *pair {
	p := &pair{t: t, files: archive.Files, twins: newTwins()}
	text := string(txtar.Format(archive))
	for i, program := range []string{"corbel", "tofu"} {
		s := &side{e2e.New(t, map[string]string{"out/.keep": ""}, env...), program}
		s.Write("../mirrors.tfrc", fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\nfilesystem_mirror { path = %q }\n}\n",
			tools.Mirror(t), providertest.Build(t)))
		s.Setenv("TF_CLI_CONFIG_FILE=" + s.Path("../mirrors.tfrc"))
		if strings.Contains(text, "demo_") && !strings.Contains(text, "required_providers") {
			s.Write("demo.tf", demoProvider)
		}
		for _, f := range archive.Files {
			if !versioned.MatchString(f.Name) {
				s.Write(f.Name, string(f.Data))
			}
		}
		p.sides[i] = s
	}
	p.twins.learn(p.sides[0].Dir, p.sides[1].Dir)
	return p
}

var (
	versioned = regexp.MustCompile(`^\d+/`)
	word      = regexp.MustCompile(`'[^']*'|\S+`)
)

func (p *pair) play(script string) {
	for n, line := range strings.Split(script, "\n") {
		words := word.FindAllString(line, -1)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		p.step = fmt.Sprintf("line %d (%s)", n+1, line)
		p.do(words[0], words[1:])
	}
}

func (p *pair) do(command string, args []string) {
	switch command {
	case "peer":
		p.sides[1].program = args[0]
	case "except":
		p.excepted = append(p.excepted, regexp.MustCompile(args[0]))
	case "plan":
		p.plan(args)
	case "apply":
		p.plan(args)
		p.both("", "apply", "-no-color", "saved")
		p.compareResults()
	case "fail":
		p.plan(args[1:])
		p.both(args[0], "apply", "-no-color", "saved")
		p.compareResults()
	case "refuse":
		p.both(args[0], append([]string{"plan", "-no-color"}, args[1:]...)...)
	case "run":
		p.both("", args...)
		p.compareResults()
	default:
		for _, s := range p.sides {
			p.edit(s, command, args)
		}
	}
}

func (p *pair) edit(s *side, command string, args []string) {
	switch command {
	case "set":
		for _, arg := range args {
			s.Setenv("TF_VAR_" + arg)
		}
	case "use":
		for _, f := range p.files {
			if name, ok := strings.CutPrefix(f.Name, args[0]+"/"); ok {
				s.Write(name, string(f.Data))
			}
		}
		p.ready = false
	case "subst":
		text := s.Read(args[0])
		if !strings.Contains(text, args[1]) {
			p.t.Fatalf("%s: there is no such text", p.step)
		}
		s.Write(args[0], strings.ReplaceAll(text, args[1], args[2]))
	case "write":
		s.Write(args[0], args[1])
	case "rm":
		s.Remove(args[0])
	default:
		p.t.Fatalf("%s: there is no such command", p.step)
	}
}

// both runs a command on each side. It must fail with the pattern, if there is one.
func (p *pair) both(pattern string, args ...string) (stdout [2]string) {
	if !p.ready {
		p.ready = true
		p.sides[1].run("init").OK() // Corbel does that by itself
	}
	for _, i := range []int{1, 0} { // a mistake in a case shows as the peer's failure
		r := p.sides[i].run(args...)
		text := strings.Join(strings.Fields(r.Output()), " ")
		if pattern == "" && r.Code != 0 || pattern != "" && (r.Code != 1 || !regexp.MustCompile("(?i)"+pattern).MatchString(text)) {
			if i == 1 && p.generated && strings.Contains(text, "Cycle:") {
				p.t.Skipf("%s: the peer cannot order this", p.step)
			}
			p.t.Fatalf("%s: %s %s exited with %d:\n%s", p.step, p.sides[i].program, args[0], r.Code, r.Output())
		}
		stdout[i] = r.Stdout
	}
	return stdout
}

func (p *pair) plan(flags []string) {
	p.both("", append([]string{"plan", "-no-color", "-out=saved"}, flags...)...)
	ours, theirs := p.show(new(tfjson.Plan), "saved")
	p.twins.learnStates(at(ours, "prior_state"), at(theirs, "prior_state"))
	identities := p.sides[1].program == "terraform"
	p.compare("plans", comparablePlan(p.twins.translate(ours), identities), comparablePlan(theirs, identities))
}

func (p *pair) compareResults() {
	ours, theirs := p.show(new(tfjson.State))
	p.twins.learnStates(ours, theirs)
	p.compare("states", comparableState(p.twins.translate(ours)), comparableState(theirs))
	p.compare("files in out/", p.twins.translate(p.sides[0].madeFiles()), p.sides[1].madeFiles())
}

// show returns what `show -json` prints, and checks that terraform-json can read Corbel's into typed.
func (p *pair) show(typed any, args ...string) (ours, theirs any) {
	out := p.both("", append([]string{"show", "-json"}, args...)...)
	if err := json.Unmarshal([]byte(out[0]), typed); err != nil {
		p.t.Fatalf("%s: %v", p.step, err)
	}
	docs := p.decode(out)
	return docs[0], docs[1]
}

func (p *pair) decode(out [2]string) (docs [2]any) {
	for i := range docs {
		dec := json.NewDecoder(strings.NewReader(strings.ReplaceAll(out[i], "registry.opentofu.org", "registry.terraform.io")))
		dec.UseNumber()
		if err := dec.Decode(&docs[i]); err != nil {
			p.t.Fatalf("%s: %v", p.step, err)
		}
	}
	return docs
}

func (s *side) madeFiles() any {
	files := object{}
	entries, _ := os.ReadDir(s.Path("out"))
	for _, e := range entries {
		if e.Name() != "tokens.log" { // how often an ephemeral resource is opened is up to the engine
			files[e.Name()] = s.Read("out/" + e.Name())
		}
	}
	return files
}

func (p *pair) compare(what string, ours, theirs any) {
	found := slices.DeleteFunc(differences("", ours, theirs), func(d string) bool {
		path, _, _ := strings.Cut(d, "\n")
		return slices.ContainsFunc(p.excepted, func(re *regexp.Regexp) bool { return re.MatchString(path) })
	})
	if len(found) > 0 {
		p.t.Errorf("%s: the %s differ:\n%s", p.step, what, strings.Join(found, "\n"))
	}
}
