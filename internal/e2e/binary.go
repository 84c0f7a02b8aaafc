package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

// Binary returns the path of a corbel built from the source as it is now, or
// $CORBEL_TEST_BINARY if that is set.
func Binary(t testing.TB) string {
	t.Helper()
	return must(buildOnce())(t)
}

// sharedDir outlives the tests. It holds the binary, and Corbel's cache of hashes and schemas.
var sharedDir = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	checkout := sha256.Sum256([]byte(tools.Checkout()))
	dir := filepath.Join(cache, "corbel-e2e", fmt.Sprintf("%x", checkout[:6]))
	return dir, os.MkdirAll(dir, 0o700)
})

// buildOnce builds to the same path in every test process, so that Go links only after a change.
var buildOnce = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("CORBEL_TEST_BINARY"); path != "" {
		_, err := os.Stat(path)
		return path, err
	}
	dir, err := sharedDir()
	if err != nil {
		return "", err
	}
	dependOnSource()
	lock := flock.New(filepath.Join(dir, "build.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	built := filepath.Join(dir, "corbel")
	if runtime.GOOS == "windows" {
		built += ".exe"
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, "./cmd/corbel")
	build.Dir = tools.Checkout()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building corbel: %w\n%s", err, out)
	}
	return pin(built)
})

// pin gives the binary a name that a later build does not replace.
func pin(built string) (string, error) {
	earlier, _ := filepath.Glob(filepath.Join(filepath.Dir(built), "run-*"))
	for _, dir := range earlier {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(dir)
		}
	}
	dir, err := os.MkdirTemp(filepath.Dir(built), "run-")
	if err != nil {
		return "", err
	}
	pinned := filepath.Join(dir, filepath.Base(built))
	return pinned, os.Link(built, pinned)
}

// dependOnSource lists every source folder, which makes `go test` drop its
// cached results when the binary's source changes.
func dependOnSource() {
	_ = filepath.WalkDir(tools.Checkout(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
