package run

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/backend"
	"github.com/corbel-iac/corbel/internal/cfn"
	"github.com/corbel-iac/corbel/internal/cfn/account"
	"github.com/corbel-iac/corbel/internal/cfn/assembly"
	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/program"
	"github.com/corbel-iac/corbel/internal/state"
)

// holdsCDK reports whether the run is of a template, or the folder has a CDK app and no configuration in HCL.
func (o *Options) holdsCDK() bool {
	_, err := os.Stat(o.path(assembly.ProjectFile))
	return o.Template != "" || err == nil && !o.holdsHCL() && !o.holdsPulumi()
}

// readsApp lists the operations that need the resources. The others need only the providers, and no credentials for that.
var readsApp = []string{"plan", "apply", "validate", "graph", "console", "import", "resolve", "test", "convert"}

// cdkProject is what a run has of a CDK app or a template. It compiles that to the files of Options.Files.
type cdkProject struct {
	run       *Run
	operation string
	// outline has only the providers declared.
	outline bool

	generated bool
	err       error
	// app and compiled are nil in an outline.
	app      *cfn.App
	compiled *cfn.Configuration
	// opened is the state that the run began with, or nil.
	opened *state.State
}

const (
	variablesFile = "variables.tf"
	providersFile = "providers.tf"
)

// noteDestroy keeps a destroy from running the app. As in CloudFormation, the policies that count are those last applied.
func (c *cdkProject) noteDestroy(destroys bool) {
	if c != nil {
		c.outline = destroys
	}
}

func (c *cdkProject) noteSaved(p *plan.Plan) { c.noteDestroy(p.Mode == plan.Destroy) }

func (c *cdkProject) generate() error {
	if !c.generated {
		c.generated = true
		c.err = c.addFiles()
	}
	return c.err
}

func (c *cdkProject) addFiles() error {
	r := c.run
	if r.opts.holdsHCL() {
		return problem.New(nil, "A template beside a configuration", "The folder has .tf files, and the template would share their state. Run it from another folder, or leave -template out.")
	}
	if err := r.loader.loadRoot(); err != nil {
		return err
	}
	companion := r.loader.config.Root
	if err := checkCompanion(companion, "a CDK app or a template"); err != nil {
		return err
	}
	// A module has one required_providers block, to which only an override file can add.
	requirements := "versions.tf"
	if len(companion.Requirements) > 0 {
		requirements = "versions_override.tf"
	}
	r.opts.Files[requirements] = File{Text: cfn.Requirements(func(name string) bool { return companion.Requirements[name] != nil })}
	if c.outline {
		r.opts.Files[providersFile] = File{Text: []byte("provider \"aws\" {}\n\nprovider \"corbel\" {}\n")}
		r.inputs.given = map[string]config.Input{} // a destroy may be given the parameters that the apply was
		return nil
	}
	return c.compile()
}

func (c *cdkProject) compile() error {
	r := c.run
	var err error
	if r.opts.Template != "" { // its mistakes need no credentials to show
		if c.app, err = c.readTemplate(); err != nil {
			return err
		}
	}
	target, err := account.Open(r.life.ctx, r.opts.Dir, r.opts.Env)
	if err != nil {
		return problem.Wrap(err, "Cannot find the AWS account")
	}
	if c.app == nil {
		if c.app, err = c.synthesize(target.Environment); err != nil {
			return err
		}
	}
	parameters, err := c.parameters()
	if err != nil {
		return err
	}
	compiled, err := cfn.Compile(c.app, target.Environment, parameters)
	if err != nil {
		return problem.New(nil, "Corbel cannot run this as CloudFormation would", "Nothing was changed.\n\n%s\n\nThe supported types and properties are in docs/cdk.md.", err)
	}
	if err := c.checkStacks(target); err != nil {
		return err
	}
	for _, warning := range compiled.Warnings {
		r.Report.Warn(warning.Where, warning.Reason)
	}
	r.opts.Files[providersFile] = File{Text: cfn.Providers(target.Environment)}
	for name, file := range compiled.Files {
		r.opts.Files[name] = File{Text: file.Text, Origin: file.Origin}
	}
	c.compiled = compiled
	if err := c.writeAssets(r.opts.Dir, true); err != nil {
		return problem.Wrap(err, "Cannot pack an asset")
	}
	return nil
}

var notInStackName = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9]+`)

// readTemplate names the stack after the workspace, or in the default one after the file.
func (c *cdkProject) readTemplate() (*cfn.App, error) {
	opts := c.run.opts
	s := &cfn.Stack{Name: opts.Workspace, File: opts.Template}
	if s.Name == backend.DefaultWorkspace {
		stem, _, _ := strings.Cut(filepath.Base(opts.Template), ".")
		if s.Name = strings.Trim(notInStackName.ReplaceAllString(stem, "-"), "-"); s.Name == "" {
			s.Name = "stack"
		}
	}
	source, err := os.ReadFile(opts.path(opts.Template))
	if err != nil {
		return nil, problem.Wrap(err, "Cannot read the template")
	}
	if s.Template, err = cfn.Parse(source); err != nil {
		return nil, problem.New(nil, "Invalid template", "%s: %s.", opts.Template, err)
	}
	return &cfn.App{Stacks: []*cfn.Stack{s}}, nil
}

func (c *cdkProject) synthesize(target cfn.Environment) (*cfn.App, error) {
	r := c.run
	parent := filepath.Join(r.opts.DataDir, "corbel")
	err := os.MkdirAll(parent, 0o700)
	out, tempErr := os.MkdirTemp(parent, "cdk.out-")
	if err := errors.Join(err, tempErr); err != nil {
		return nil, problem.Wrap(err, "Cannot make a folder for the app's templates")
	}
	r.life.atEnd(func() { _ = os.RemoveAll(out) }) // each run makes its own
	app, err := assembly.Synthesize(r.life.ctx, assembly.Options{Dir: r.opts.Dir, OutDir: out, Env: r.opts.Env, Target: target, Say: r.Report.notice})
	if err != nil && !r.life.interruptedBy(err) {
		return nil, problem.New(nil, "Cannot synthesize the app", "%s", err)
	}
	return app, err
}

// parameters gathers their values as those of variables, so they come from the same places, and a saved plan holds them.
func (c *cdkProject) parameters() (map[string]string, error) {
	r := c.run
	r.opts.Files[variablesFile] = File{Text: c.app.Variables(false)}
	r.loader.config = nil
	r.inputs.given = nil
	if err := r.loader.loadRoot(); err != nil {
		return nil, err
	}
	values, err := r.inputs.values(r.loader.config.Root, false)
	texts := map[string]string{}
	for name, v := range values {
		if v, _ = v.Unmark(); v.Type() == cty.String && !v.IsNull() {
			texts[name] = v.AsString()
		}
	}
	return texts, err
}

// checkStacks keeps Corbel from making a second copy of what is deployed.
func (c *cdkProject) checkStacks(target *account.Account) error {
	for _, s := range c.app.Stacks {
		if len(c.app.Stacks) > 1 && s.Name == c.run.opts.Workspace {
			return problem.New(nil, "An app runs as a whole", "-stack=%s chooses a workspace, which would hold a copy of all the app's stacks. Leave it out, or give another name.", s.Name)
		}
		switch exists, err := target.HasStack(c.run.life.ctx, s.Name); {
		case err != nil:
			return problem.Wrap(err, "Cannot tell whether the stack is deployed")
		case exists:
			return problem.New(nil, "The stack is deployed by CloudFormation",
				"CloudFormation has a stack named %s in %s of the account %s. Corbel does not take one over, and would make a second copy of its resources. "+
					"Nothing was changed. Use another account, region or stack name.", s.Name, target.Region, target.Account)
		}
	}
	return nil
}

// writeAssets packs those that dir lacks. A name stands for one content. With ignored, git passes the folder over.
func (c *cdkProject) writeAssets(dir string, ignored bool) error {
	for _, name := range slices.Sorted(maps.Keys(c.compiled.Assets)) {
		if err := writeAsset(filepath.Join(dir, filepath.FromSlash(name)), c.compiled.Assets[name]); err != nil {
			return err
		}
	}
	switch ignore := filepath.Join(dir, cfn.AssetDir, ".gitignore"); {
	case len(c.compiled.Assets) == 0:
		return nil
	case ignored:
		return os.WriteFile(ignore, []byte("*\n"), 0o666)
	default:
		return os.RemoveAll(ignore)
	}
}

// start returns the program to run on a state.
func (c *cdkProject) start(compiled program.Program, current *state.State) (program.Program, error) {
	c.opened = current
	if name := c.run.opts.Template; name != "" {
		app := c.app
		if c.outline {
			var err error
			if app, err = c.readTemplate(); err != nil {
				return nil, err
			}
		}
		if app.Stacks[0].Template.IsOthers(current) {
			return nil, problem.New(nil, "The state is another template's",
				"None of its objects is a resource of %s, so all would be deleted. Give each template a state of its own with -stack=NAME. "+
					"If they are meant to go, first run `corbel destroy` without -template.", name)
		}
	}
	if name := c.app.ProtectedStack(current); name != "" && c.operation != "resolve" {
		return nil, problem.New(nil, "The stack has termination protection", "To delete the stack %s, first apply the app with its terminationProtection off.", name)
	}
	if name := c.app.MissingStack(current); name != "" && (c.operation == "plan" || c.operation == "apply") {
		return nil, problem.New(nil, "A deployed stack is not in the app",
			"The state has the stack %s, and all its resources would be deleted. Nothing was changed.\n\n"+
				"If the app's context chooses its stacks, give each choice a state of its own with -stack=NAME. "+
				"To delete the stack, first apply the app with that stack in it and empty. To delete them all, run `corbel destroy`.", name)
	}
	return c.compiled.Refine(compiled), nil
}

func (c *cdkProject) checkReplacements(p *plan.Plan) error {
	if c == nil || c.compiled == nil {
		return nil
	}
	if err := c.compiled.CheckReplacements(p); err != nil {
		return problem.New(nil, "The plan replaces what CloudFormation would not", "This plan was not applied.\n\n%s", err)
	}
	return nil
}
