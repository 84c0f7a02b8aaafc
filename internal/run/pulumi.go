package run

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	goversion "github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/backend"
	"github.com/corbel-iac/corbel/internal/concurrent"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/install"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/provider"
	"github.com/corbel-iac/corbel/internal/pulumi"
	"github.com/corbel-iac/corbel/internal/pulumi/bridge"
	"github.com/corbel-iac/corbel/internal/pulumi/project"
)

// holdsPulumi reports whether the folder has a Pulumi program, and no configuration in HCL.
func (o *Options) holdsPulumi() bool {
	return o.Template == "" && project.Exists(o.Dir) && !o.holdsHCL()
}

// pulumiProject is what a run has of a Pulumi program. Only running that tells
// which providers it needs, so each is installed when it is first asked for.
type pulumiProject struct {
	run    *Run
	tables func() (*bridge.Tables, error)
	// program is nil until the run has started.
	program *pulumi.Program
	// versions holds the constraints of the packages that have been met.
	versions   concurrent.Map[addr.Provider, goversion.Constraints]
	installing sync.Mutex
	lockMode   install.LockMode
	// keepOurs chooses Corbel's state where Pulumi has one too.
	keepOurs bool
}

func newPulumiProject(r *Run) *pulumiProject {
	return &pulumiProject{run: r, lockMode: install.LockNeverWrite, tables: sync.OnceValues(func() (*bridge.Tables, error) {
		tables, err := bridge.Load(r.opts.Dir)
		if err != nil {
			return nil, problem.Wrap(err, "Cannot read a package's table")
		}
		return tables, nil
	})}
}

// requireHCL fails in the folder of a Pulumi program, for a command that has no meaning there.
func (r *Run) requireHCL(instead string) error {
	if r.pulumi == nil {
		return nil
	}
	return problem.New(nil, "Not available for a Pulumi program", "%s", instead)
}

// start is Run.start for the program.
func (p *pulumiProject) start(mode Access) (*session, error) {
	r := p.run
	if err := checkCompanion(r.loader.config.Root, "a Pulumi program"); err != nil {
		return nil, err
	}
	opts, err := p.programOptions()
	if err != nil {
		return nil, err
	}
	set, err := r.loader.loadRules()
	if err != nil {
		return nil, err
	}
	opened, err := r.States.Open(mode)
	if err != nil {
		return nil, err
	}
	if !opened.foreign {
		p.lockMode = install.LockUpdate
	}
	if err := r.providers.provide(nil, p.lockMode); err != nil {
		return nil, err
	}
	if saved := r.inputs.saved; saved != nil {
		opts.Saved = saved.Variables
	}
	p.program = pulumi.New(opts)
	return &session{state: opened, program: p.program, rules: set, engine: r.newEngine(p.program, set)}, nil
}

func (p *pulumiProject) programOptions() (pulumi.Options, error) {
	r := p.run
	overrides, err := p.overrides()
	if err != nil {
		return pulumi.Options{}, err
	}
	tables, err := p.tables()
	return pulumi.Options{
		Open: func() (*project.Project, error) {
			return project.Open(r.opts.Dir, r.opts.Workspace, r.opts.Env, overrides)
		},
		Tables:       tables,
		Provider:     p.providerOf,
		Files:        p.files(),
		CacheDir:     r.loader.cacheDir(),
		Overrides:    slices.Sorted(maps.Keys(overrides)),
		StackOutputs: p.stackOutputs,
		Say:          r.Report.notice,
	}, err
}

// overrides returns the settings that the caller gives.
func (p *pulumiProject) overrides() (map[string]string, error) {
	opts := p.run.opts
	overrides := map[string]string{}
	for _, arg := range opts.VarArgs {
		key, value, ok := strings.Cut(arg.Var, "=")
		if !ok || key == "" {
			return nil, problem.New(nil, "Invalid setting", "A Pulumi program takes settings from Pulumi.%s.yaml and from -var KEY=VALUE, and not from -var-file.", opts.Workspace)
		}
		overrides[key] = value
	}
	for key, value := range opts.Variables {
		text, ok := value.(string)
		if !ok {
			return nil, problem.New(nil, "Invalid setting", "The value of %q must be a string, as every setting of a Pulumi program is. Give an object as JSON text.", key)
		}
		overrides[key] = text
	}
	if len(opts.Credentials) > 0 {
		return nil, p.run.requireHCL("Options.Credentials gives values to variables. Put a program's tokens in its settings, or in the environment.")
	}
	return overrides, nil
}

// providerOf returns the provider of a package: the one that corbel.tf names after it, or else that of its table.
func (p *pulumiProject) providerOf(pkg *bridge.Package) addr.Provider {
	source := pkg.Provider
	versions, _ := goversion.NewConstraint(pkg.Versions) // a table with none takes any
	if pinned := p.run.loader.config.Root.Requirements[pkg.Name]; pinned != nil {
		source = pinned.Source
		versions = pinned.Constraint
	}
	p.versions.Set(source, versions)
	return source
}

// factory installs a provider if need be. A program that has moved to another major version of its package gets a provider to match.
func (p *pulumiProject) factory(source addr.Provider) (provider.Factory, error) {
	p.installing.Lock()
	defer p.installing.Unlock()
	r := p.run
	if f, err := r.providers.factory(source); err == nil {
		return f, nil
	}
	versions, _ := p.versions.Get(source)
	installer, err := r.loader.installer(install.LockNeverWrite)
	if err != nil {
		return nil, err
	}
	locked, _ := installer.LockedVersion(source) // installing reports a broken lock file
	version, err := goversion.NewVersion(locked)
	r.loader.upgrade = err == nil && !versions.Check(version)
	if err := r.providers.install(requirements{source: versions}, p.lockMode); err != nil {
		return nil, err
	}
	return r.providers.factory(source)
}

// names returns nil if the tables cannot be read.
func (p *pulumiProject) names() *pulumi.Names {
	tables, err := p.tables()
	if err != nil {
		return nil
	}
	set := p.run.providers
	return &pulumi.Names{Tables: tables, Program: p.program, Schema: set.schema, Providers: func() []addr.Provider { return slices.Collect(maps.Keys(set.allFactories())) }}
}

// stackOutputs reads those of STACK, ORGANIZATION/STACK or ORGANIZATION/PROJECT/STACK, through that project's own backend.
func (p *pulumiProject) stackOutputs(ctx context.Context, name string) (map[string]cty.Value, error) {
	parts := strings.Split(name, "/")
	opts := *p.run.opts
	opts.Workspace = parts[len(parts)-1]
	opts.Store = nil
	if err := backend.CheckWorkspace(opts.Workspace); err != nil {
		return nil, err
	}
	if own, _ := project.NameOf(opts.Dir); len(parts) == 3 && parts[1] != own {
		dir, err := findProject(opts.Dir, parts[1])
		if err != nil {
			return nil, err
		}
		opts.Dir = dir
		opts.DataDir = filepath.Join(dir, ".terraform")
	}
	other := Begin(ctx, &opts, "output")
	defer other.End()
	st, err := other.States.Open(Reading)
	if err != nil {
		return nil, err
	} else if !st.Exists() {
		return nil, fmt.Errorf("the stack %q of %s has no state: apply it first", opts.Workspace, opts.Dir)
	}
	outputs := map[string]cty.Value{}
	for name, o := range st.Current.Outputs {
		outputs[name] = o.Value
		if o.Sensitive {
			outputs[name] = o.Value.Mark(funcs.Sensitive)
		}
	}
	return outputs, nil
}

// findProject looks for another project in dir's repository, or else beside dir.
func findProject(dir, name string) (string, error) {
	root := repositoryRoot(dir)
	patterns := []string{".", "*", "*/*", "*/*/*"}
	if root == "" {
		root = filepath.Dir(dir)
		patterns = patterns[:2]
	}
	var found []string
	for _, pattern := range patterns {
		manifests, _ := fs.Glob(os.DirFS(root), path.Join(pattern, "Pulumi.y*ml")) // the patterns are valid
		for _, manifest := range manifests {
			candidate := filepath.Join(root, filepath.Dir(manifest))
			if other, _ := project.NameOf(candidate); other == name && !strings.Contains(manifest, "node_modules/") {
				found = append(found, candidate)
			}
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("there are %d projects named %q in %s, and a reference to another project's stack needs exactly one", len(found), name, root)
	}
	return found[0], nil
}
