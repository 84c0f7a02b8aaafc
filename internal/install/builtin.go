package install

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/modules"
)

// builtIn returns the files of a source that names a module in this program.
func (s moduleSource) builtIn() (fs.FS, bool) {
	if s.kind != registrySource || !slices.Contains(aliases(addr.OpenTofuRegistry), s.host) {
		return nil, false
	}
	return modules.Find(s.name)
}

// builtInModule writes a module out like any other, and again whenever the copy is not this program's.
func (in *Installer) builtInModule(ctx context.Context, call moduleCall, files fs.FS) (string, error) {
	if call.source.subdir != "" {
		return "", fmt.Errorf("the module has no folder %q; remove the part of the source after //", call.source.subdir)
	}
	// A build from a clone has no release's number to compare.
	if v, err := version.NewSemver(in.opts.Version); err == nil && v.Core().String() != "0.0.0" && !call.allowed.allows(v.Core()) {
		return "", fmt.Errorf("it is built into Corbel and has Corbel's version, %s, which %q does not allow; use another Corbel, or remove the version", v, call.allowed)
	}
	home := in.modulePath(call.key)
	dir := in.shown(home)
	entry := call.entry(in.opts.Version, dir)
	installed := func() (string, bool) {
		return dir, sameFiles(files, home) && slices.Contains(in.readManifest().Modules, entry)
	}
	return in.installOnce(ctx, installed, func(scratch string) (string, error) {
		fresh := filepath.Join(scratch, "new")
		if err := os.CopyFS(fresh, files); err != nil {
			return "", err
		}
		in.forgetCopyIn(home)
		return dir, in.relist(call.key, func() (manifestEntry, error) {
			return entry, replaceDir(fresh, home, filepath.Join(scratch, "old"))
		})
	})
}

// sameFiles reports whether a folder holds just the files of a module that has no subfolder.
func sameFiles(files fs.FS, dir string) bool {
	want, err := fs.Glob(files, "*")
	if err != nil || !slices.Equal(want, names(dir)) {
		return false
	}
	return !slices.ContainsFunc(want, func(name string) bool {
		ours, _ := fs.ReadFile(files, name) // it is in memory
		theirs, err := os.ReadFile(filepath.Join(dir, name))
		return err != nil || !bytes.Equal(ours, theirs)
	})
}
