package run

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/install"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/rules"
)

// loader reads the configuration and its rule files, and fetches its modules.
type loader struct {
	opts   *Options
	life   *lifetime
	report *Reporter
	inputs *inputs

	// upgrade has modules fetched again, and the newest providers chosen.
	upgrade  bool
	cacheDir func() string
	modules  func() (*install.Installer, error)
	// generate, if set, adds files to the options before the whole configuration is read.
	generate func() error
	// config is nil until it is loaded.
	config *config.Config
}

func newLoader(opts *Options, life *lifetime, report *Reporter, in *inputs) *loader {
	l := &loader{opts: opts, life: life, report: report, inputs: in}
	l.cacheDir = sync.OnceValue(opts.cacheDir)
	l.modules = sync.OnceValues(func() (*install.Installer, error) { return l.installer(install.LockUpdate) })
	return l
}

func (l *loader) configOptions() config.Options {
	opts := config.Options{
		Context: l.life.ctx, Dir: l.opts.Dir, FS: l.opts.FS, Extra: map[string][]byte{}, KeepCR: l.inputs.keepCR, Inputs: func(v *config.Variable) (cty.Value, bool) { return l.inputs.early(v, l.rootModule) },
		Workspace: l.opts.Workspace, Cwd: l.opts.WorkingDir, HomeDir: l.opts.Env.Home(), Fetch: l.fetchModule, Deprecations: l.opts.Deprecations,
	}
	for name, file := range l.opts.Files {
		opts.Extra[name] = file.Text
	}
	return opts
}

// rootModule serves early evaluation, which may come while the configuration is still being loaded.
func (l *loader) rootModule() *config.Module {
	if l.config != nil {
		return l.config.Root
	}
	cfg, _ := config.LoadRoot(l.configOptions())
	return cfg.Root
}

func (l *loader) installer(mode install.LockMode) (*install.Installer, error) {
	installer, err := install.New(install.Options{
		Dir: l.opts.Dir, DataDir: l.opts.DataDir, CacheDir: l.cacheDir(), StartDir: l.opts.WorkingDir, Env: l.opts.Env,
		PluginDirs: l.opts.PluginDirs, Upgrade: l.upgrade, LockMode: mode, Version: l.opts.Version,
		Progress: func(text string) { l.report.emit(Event{Kind: eventInstalling, Message: l.report.secrets.Redact(text)}) },
		Warn:     func(text string) { l.report.Warn("Installing providers and modules", text) },
	})
	if err != nil || l.config == nil {
		return installer, err
	}
	for m := range l.config.Modules() {
		for _, required := range m.Requirements {
			if required.Host != "" {
				installer.SetHost(required.Source, required.Host)
			}
		}
	}
	return installer, nil
}

func (l *loader) fetchModule(parent *config.Module, call *config.ModuleCall) (string, error) {
	installer, err := l.modules()
	if err != nil {
		return "", err
	}
	return installer.Module(l.life.ctx, parent.Path.Child(call.Name), call.Source, call.Version)
}

// load reads the whole configuration, and fetches the modules that are not at hand.
func (l *loader) load() error {
	if l.generate != nil {
		if err := l.generate(); err != nil {
			return err
		}
	}
	cfg, diags := config.Load(l.configOptions())
	l.config = cfg
	l.report.config = cfg
	if err := l.life.ctx.Err(); err != nil {
		return err
	}
	return l.inputs.preferOwnError(l.report.check(diags))
}

// loadRoot reads as much as it takes to find the state.
func (l *loader) loadRoot() error {
	if l.config != nil {
		return nil
	}
	cfg, diags := config.LoadRoot(l.configOptions())
	l.config = cfg
	l.report.config = cfg
	if diags.HasErrors() {
		return diags
	}
	return nil
}

// readAgainWithCR turns to Terraform's and OpenTofu's reading of heredocs, and returns the
// variables. The configuration says where the state is, so it is read before the state can ask for that.
func (l *loader) readAgainWithCR() (map[string]cty.Value, error) {
	l.inputs.keepCR = true
	if l.config.DependsOnKeepCR {
		if err := l.load(); err != nil {
			return nil, err
		}
	}
	return l.inputs.values(l.config.Root, true) // those that the run requires have been asked for already
}

// requireFiles keeps a run in the wrong folder from planning to delete everything.
func (l *loader) requireFiles() error {
	if len(l.config.Files) == 1 && l.config.Files[companionFile] != nil && hasOnlySettings(l.config.Root) {
		return problem.New(nil, "No configuration files", "%s has only settings, and there is no program beside it. To run a template, give -template=FILE. To delete all that the state holds, use destroy.", companionFile)
	}
	if len(l.config.Files) > 0 {
		return nil
	}
	return problem.New(nil, "No configuration files", "There are no .tf files in %s. Write one, or change to the folder that has them. To delete all that the state holds, use destroy.", l.opts.Dir)
}

const ruleFileSuffix = ".corbel.hcl"

// loadRules reads Options.RuleFiles, then the root module's rule files by name.
func (l *loader) loadRules() (*rules.Set, error) {
	root := l.opts.FS
	if root == nil {
		root = os.DirFS(l.opts.Dir)
	}
	names := slices.Clone(l.opts.RuleFiles)
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		return nil, problem.New(err, "Unreadable module directory", "Cannot look for rule files: %s.", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ruleFileSuffix) && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			names = append(names, name)
		}
	}
	files := make([]rules.File, len(names))
	for i, name := range names {
		files[i].Name = name
		if l.opts.FS != nil && !filepath.IsAbs(name) {
			files[i].Text, err = fs.ReadFile(root, filepath.ToSlash(filepath.Clean(name)))
		} else {
			files[i].Text, err = os.ReadFile(l.opts.path(name))
		}
		if err != nil {
			return nil, problem.Wrap(err, "Unreadable rule file")
		}
	}
	set, diags := rules.Load(files)
	return set, l.report.check(diags)
}
