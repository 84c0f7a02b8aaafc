package run

import (
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/corbel-iac/corbel/internal/pulumi/bridge"
)

// files says where assets are written. Objects store that path, so it is the same on every machine.
func (p *pulumiProject) files() bridge.Options {
	opts := p.run.opts
	assets := filepath.Join(".terraform", "corbel", "assets")
	p.run.life.useFolder(opts.path(assets))
	return bridge.Options{Dir: opts.Dir, AssetDir: filepath.Join(assets, opts.Workspace), Client: http.DefaultClient}
}

// useFolder keeps other runs from removing a folder until this one ends. The last to end removes it, since it may hold secrets.
func (l *lifetime) useFolder(dir string) {
	lock := flock.New(dir + ".lock")
	// A run in a folder that cannot be written goes on, since its program may have no assets.
	_ = os.MkdirAll(filepath.Dir(dir), 0o755)
	_, _ = lock.TryRLockContext(l.ctx, 20*time.Millisecond)
	l.atEnd(func() {
		_ = lock.Unlock()
		// Where nothing can be locked, as on some network drives, no secret may stay behind either.
		if last, err := lock.TryLock(); last || err != nil {
			_ = os.RemoveAll(dir)
		}
		_ = lock.Unlock()
	})
}
