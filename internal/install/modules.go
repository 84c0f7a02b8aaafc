package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/corbel-iac/corbel/internal/addr"
)

// moduleRecord says what a fetch brought.
type moduleRecord struct {
	Version string
	Root    string // the folder that a registry or a redirect pointed to
}

// fetchedModule is a package that was fetched in this run.
type fetchedModule struct {
	dir    string
	record moduleRecord
}

// moduleCall is what one module block asks for.
type moduleCall struct {
	key     string // the names of the calls that lead to it, joined by dots
	written string
	source  moduleSource
	allowed bounds
}

func (c moduleCall) accepts(text string) bool {
	if c.source.kind != registrySource {
		return true
	}
	v, err := version.NewSemver(text)
	return err == nil && c.allowed.allows(v)
}

// Module returns the folder of the module called at path as path.module shows it, which may be relative to
// the root module. It fetches the module unless a copy that fits is at hand. The source must not be a relative path.
func (in *Installer) Module(ctx context.Context, path addr.Module, source, constraint string) (string, error) {
	call := moduleCall{key: strings.Join(path.Names(), "."), written: source}
	if !filepath.IsLocal(call.key) || strings.ContainsAny(call.key, `/\`) {
		return "", fmt.Errorf("invalid module path %q", path)
	}
	var err error
	if call.source, err = parseModuleSource(source); err != nil {
		return "", err
	}
	if constraint != "" {
		if call.source.kind != registrySource {
			return "", errors.New("only a module from a registry can have a version; for git, add ?ref= to the source")
		}
		constraints, err := version.NewConstraint(constraint)
		if err != nil {
			return "", fmt.Errorf("invalid version constraint %q: expected something like \"~> 1.2\"", constraint)
		}
		call.allowed = moduleBounds(constraints)
	}
	dir, err := in.module(ctx, call)
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", call.source, err)
	}
	return dir, nil
}

func (in *Installer) module(ctx context.Context, call moduleCall) (string, error) {
	if files, ok := call.source.builtIn(); ok {
		return in.builtInModule(ctx, call, files)
	}
	if call.source.kind == fileSource && call.source.archiveFormat() == "" {
		dir, err := findSubdir(call.source.localPath(), call.source.subdir)
		return in.shown(dir), err
	}
	installed := func() (string, bool) {
		dir, ok := in.listedModule(call)
		return dir, ok && !in.opts.Upgrade
	}
	return in.installOnce(ctx, installed, func(scratch string) (string, error) { return in.installModule(ctx, call, scratch) })
}

// installOnce returns a module's folder. If it is not installed, install gets an empty scratch folder, while no other run installs any.
func (in *Installer) installOnce(ctx context.Context, installed func() (dir string, ok bool), install func(scratch string) (dir string, err error)) (string, error) {
	if dir, ok := installed(); ok {
		return dir, nil
	}
	in.fetching.Lock()
	defer in.fetching.Unlock()
	unlock, err := exclusively(ctx, in.ownPath("modules.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if dir, ok := installed(); ok {
		return dir, nil // another run installed it while this one waited
	}
	scratch := in.ownPath("modules.tmp")
	if err := emptyDir(scratch); err != nil {
		return "", err
	}
	defer discard(scratch)
	return install(scratch)
}

// installModule gives each call a copy of its own, since modules write under path.module.
// The old copy stays until the new one is known to be good.
func (in *Installer) installModule(ctx context.Context, call moduleCall, scratch string) (string, error) {
	fresh := filepath.Join(scratch, "new")
	home := in.modulePath(call.key)
	id := call.source.identity() + "\n" + call.allowed.String()
	earlier, ok := in.fetched[id]
	record := earlier.record
	if !ok || os.CopyFS(fresh, os.DirFS(earlier.dir)) != nil {
		discard(fresh)
		var err error
		if record, err = in.fetchModule(ctx, call, fresh); err != nil {
			return "", err
		}
	}
	subdir := path.Join(record.Root, call.source.subdir)
	if _, err := findSubdir(fresh, subdir); err != nil {
		return "", err
	}
	in.forgetCopyIn(home)
	var dir string
	err := in.relist(call.key, func() (_ manifestEntry, err error) {
		if err = replaceDir(fresh, home, filepath.Join(scratch, "old")); err == nil {
			in.fetched[id] = fetchedModule{home, record}
			dir, err = findSubdir(home, subdir)
		}
		dir = in.shown(dir)
		return call.entry(record.Version, dir), err
	})
	return dir, err
}

// forgetCopyIn keeps later calls from copying a folder that is about to hold another package.
func (in *Installer) forgetCopyIn(dir string) {
	maps.DeleteFunc(in.fetched, func(_ string, m fetchedModule) bool { return m.dir == dir })
}

// findSubdir returns a folder of a package. A pattern such as * must match just one.
func findSubdir(root, subdir string) (string, error) {
	if dir := filepath.Join(root, subdir); isDir(dir) {
		return dir, nil
	} else if subdir == "" {
		return "", errors.New("there is no such directory")
	}
	matches, _ := fs.Glob(os.DirFS(root), subdir)
	matches = slices.DeleteFunc(matches, func(name string) bool { return !isDir(filepath.Join(root, name)) })
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("the package has no folder %q; check the part of the source after //", subdir)
	case 1:
		return filepath.Join(root, matches[0]), nil
	}
	return "", fmt.Errorf("%q matches %d folders of the package; name one after //", subdir, len(matches))
}
