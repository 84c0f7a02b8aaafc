package funcs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func (o Options) fileFuncs() table {
	all := table{
		"abspath":    total("path", func(p string) string { return filepath.ToSlash(o.absolute(p)) }),
		"pathexpand": unary("path", o.expandHome),
		"file":       unary("path", o.readText),
		"filebase64": unary("path", func(p string) (string, error) {
			return o.read(p, func(r io.Reader) (string, error) {
				data, err := readBounded(r)
				return toBase64(data), err
			})
		}),
		"fileexists": define(cty.Bool, params{str("path")}, o.fileexists),
		"fileset":    define(cty.Set(cty.String), params{str("path"), str("pattern")}, o.fileset),
	}
	for name, d := range digests {
		all["file"+name] = unary("path", func(p string) (string, error) { return o.read(p, d.of) })
	}
	return all
}

func (o Options) absolute(p string) string {
	if filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	return filepath.Join(o.BaseDir, p)
}

func (o Options) expandHome(p string) (string, error) {
	rest, ok := strings.CutPrefix(p, "~")
	switch {
	case !ok:
		return p, nil
	case rest != "" && rest[0] != '/' && rest[0] != '\\':
		return "", errors.New("cannot expand another user's home directory")
	case o.HomeDir == "":
		return "", errors.New("cannot expand ~: the home directory is not known")
	}
	return filepath.Join(o.HomeDir, rest), nil
}

// FSWithData is an Options.FS beside a folder on disk, which is where fetched modules are.
type FSWithData struct {
	fs.FS
	DataDir string
}

// mayBeOnDisk reports whether p is looked for on disk when FS lacks it.
func (o Options) mayBeOnDisk(p string) bool {
	if with, ok := o.FS.(FSWithData); ok {
		if rel, err := filepath.Rel(with.DataDir, o.absolute(p)); err == nil && filepath.IsLocal(rel) {
			return true
		}
	}
	return filepath.IsAbs(p)
}

// namesAFileOnDisk reports whether p is absolute and there. The disk then wins: a provider may have written it.
func namesAFileOnDisk(p string) bool {
	if !filepath.IsAbs(p) {
		return false
	}
	_, err := os.Stat(p)
	return err == nil
}

// nameInFS returns p's name in FS, which stands for BaseDir, and whether FS has it.
func (o Options) nameInFS(p string) (name string, exists bool) {
	if rel, err := filepath.Rel(o.BaseDir, p); err == nil && filepath.IsAbs(p) {
		p = rel
	}
	if name = path.Clean(filepath.ToSlash(p)); !fs.ValidPath(name) {
		return "", false
	}
	_, err := fs.Stat(o.FS, name)
	return name, err == nil
}

// locate returns the file system that holds p, and p's name in it.
func (o Options) locate(p string) (fs.FS, string, error) {
	p, err := o.expandHome(p)
	if err != nil {
		return nil, "", err
	}
	if o.FS != nil && !namesAFileOnDisk(p) {
		if name, exists := o.nameInFS(p); exists || !o.mayBeOnDisk(p) {
			if name == "" {
				return nil, "", fmt.Errorf("%q is outside the configuration's files", p)
			}
			return o.FS, name, nil
		}
	}
	if p = o.absolute(p); !filepath.IsAbs(p) {
		return nil, "", fmt.Errorf("cannot resolve %q: there is no base directory", p)
	}
	root := filepath.VolumeName(p) + string(filepath.Separator)
	return os.DirFS(root), path.Clean(filepath.ToSlash(strings.TrimPrefix(p, root))), nil
}

func (o Options) read(p string, consume func(io.Reader) (string, error)) (string, error) {
	fsys, name, err := o.locate(p)
	if err != nil {
		return "", err
	}
	f, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", function.NewArgErrorf(0, "no file exists at %q; if a resource makes this file, use an attribute of that resource instead", p)
	} else if err != nil {
		return "", unreadable(p, err)
	}
	defer func() { _ = f.Close() }()
	result, err := consume(f)
	if err != nil {
		return "", unreadable(p, err)
	}
	return result, nil
}

func unreadable(p string, err error) error {
	if errors.Is(err, errLimit) {
		return err
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read %q: %w", p, err)
}

func (o Options) readText(p string) (string, error) {
	return o.read(p, func(r io.Reader) (string, error) {
		data, err := readBounded(r)
		if err == nil && !utf8.Valid(data) {
			err = errors.New("it is not UTF-8 text; use filebase64, or a hash function such as filesha256")
		}
		return string(data), err
	})
}

func (o Options) fileexists(args []cty.Value) (cty.Value, error) {
	p := args[0].AsString()
	fsys, name, err := o.locate(p)
	if err != nil {
		return cty.NilVal, err
	}
	switch info, err := fs.Stat(fsys, name); {
	case errors.Is(err, fs.ErrNotExist):
		return cty.False, nil
	case err != nil:
		return cty.NilVal, unreadable(p, err)
	case !info.Mode().IsRegular():
		return cty.NilVal, function.NewArgErrorf(0, "%q is a directory or a special file, not a regular file", p)
	}
	return cty.True, nil
}

func (o Options) fileset(args []cty.Value) (cty.Value, error) {
	// The pattern's fixed part may climb out of the directory, which fs.FS forbids.
	fixed, pattern := doublestar.SplitPattern(path.Clean("./" + args[1].AsString()))
	fsys, dir, err := o.locate(filepath.Join(args[0].AsString(), fixed))
	if err == nil {
		fsys, err = fs.Sub(fsys, dir)
	}
	if err != nil {
		return cty.NilVal, err
	}
	matches, err := doublestar.Glob(fsys, pattern)
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	var names []cty.Value
	for _, match := range matches {
		info, err := fs.Stat(fsys, match)
		if err != nil {
			return cty.NilVal, unreadable(match, err)
		}
		if info.Mode().IsRegular() {
			names = append(names, cty.StringVal(path.Join(fixed, match)))
		}
	}
	if from := args[0].AsString(); len(names) == 0 && o.FS != nil { // the folder may be in both
		if name, exists := o.nameInFS(from); exists && filepath.IsAbs(from) {
			return o.fileset([]cty.Value{cty.StringVal(name), args[1]})
		} else if o.mayBeOnDisk(from) {
			o.FS = nil
			return o.fileset(args)
		}
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}
