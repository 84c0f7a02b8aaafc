// Package providertest builds a small real protocol 6 plugin for tests.
// Package demo describes what it offers.
package providertest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

// The plugin's address and version in the mirror.
const (
	Source  = "example.com/test/demo"
	Version = "1.0.0"
)

// Build returns a filesystem mirror that holds the plugin. Tests share it and
// must not change it.
func Build(t testing.TB) string {
	t.Helper()
	mirror, err := build()
	if err != nil {
		t.Fatalf("building the demo provider: %v", err)
	}
	return mirror
}

// Binary returns the path of the plugin in Build's mirror.
func Binary(t testing.TB) string {
	t.Helper()
	return binaryIn(Build(t))
}

func binaryIn(mirror string) string {
	name := "terraform-provider-demo_v" + Version
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(mirror, Source, Version, runtime.GOOS+"_"+runtime.GOARCH, name)
}

// build keeps one mirror for each checkout, so that go links the plugin only
// when its source has changed.
var build = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	mirror := filepath.Join(cache, "corbel-test", fmt.Sprintf("mirror-%.8x", sha256.Sum256([]byte(tools.Checkout()))))
	if err := os.MkdirAll(mirror, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(mirror + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binaryIn(mirror),
		"github.com/corbel-iac/corbel/internal/provider/providertest/demo/terraform-provider-demo")
	// The race detector turns cgo on, which would compile the plugin's packages a second time.
	cmd.Dir, cmd.Env = tools.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return mirror, nil
})
