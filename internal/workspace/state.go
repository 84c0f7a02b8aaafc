package workspace

import (
	"context"
	"errors"
	"maps"

	"github.com/corbel-iac/corbel/internal/backend"
	"github.com/corbel-iac/corbel/internal/state"
	"github.com/corbel-iac/corbel/internal/store"
	"github.com/corbel-iac/corbel/internal/takeover"
)

// Read opens a workspace's state without a lock, and writes nothing to the backend.
func (b *Backend) Read(ctx context.Context, workspace string) (*takeover.State, error) {
	return takeover.Read(ctx, b.client, workspace)
}

// Write opens a workspace's state under its lock. A tfstate is migrated first, if [backend.Options.Migrate] agrees.
func (b *Backend) Write(ctx context.Context, workspace string) (*takeover.State, error) {
	return b.write(ctx, workspace, nil)
}

// write gives a new state the keys of source or, if that is nil, those of the default workspace.
func (b *Backend) write(ctx context.Context, workspace string, source *store.Log) (*takeover.State, error) {
	st, err := takeover.Write(ctx, b.client, workspace)
	if err != nil {
		return nil, err
	}
	if source != nil {
		err = st.Log.InheritKeys(ctx, source)
	} else if !st.Log.Exists() && workspace != backend.DefaultWorkspace {
		err = b.inheritDefaultKeys(ctx, st.Log)
	}
	if err == nil && b.client.LacksKey() {
		err = st.Log.CheckKeys(ctx)
	}
	if err == nil {
		err = b.remember(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, st.Log.Close())
	}
	return st, nil
}

// ReadShared returns the outputs that a workspace shares, if cause says that the caller may not read its state.
func (b *Backend) ReadShared(ctx context.Context, workspace string, cause error) (map[string]state.Output, error) {
	shared, err := takeover.ReadShared(ctx, b.client, workspace, cause)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(shared.Outputs, func(_ string, o state.Output) bool { return o.Sensitive })
	return shared.Outputs, nil
}

// GiveBack returns a workspace's state to Terraform or OpenTofu, and says where it is.
func (b *Backend) GiveBack(ctx context.Context, workspace string, force bool) (string, error) {
	return takeover.GiveBack(ctx, b.client, workspace, force)
}

// Original returns the tfstate that a migration took over, byte for byte.
func (b *Backend) Original(ctx context.Context, workspace string) ([]byte, error) {
	return takeover.Original(ctx, b.client, workspace)
}

// Location is the same for two backends that hold the same state for a workspace, whichever folder each was opened from.
func (b *Backend) Location(workspace string) string {
	if local, ok := b.client.Backend.(backend.Local); ok {
		return local.RealPath(workspace)
	}
	return b.String()
}

// opens reports whether a workspace has a state that the keys at hand open.
func (b *Backend) opens(ctx context.Context, workspace string) bool {
	log, _ := b.keySource(ctx, workspace)
	return log != nil
}

// Describe names a workspace's state in messages.
func (b *Backend) Describe(workspace string) string {
	ws, err := b.client.Workspace(workspace)
	if err != nil {
		return b.String()
	}
	return ws.Location
}

// probe checks that the backend answers. It needs no key.
func (b *Backend) probe(ctx context.Context) error {
	if !b.client.Shared() {
		return nil
	}
	opts := b.client.Options
	name, err := backend.SelectedWorkspace(opts.DataDir, opts.Env)
	if err != nil {
		return err
	}
	ws, err := b.client.Workspace(name)
	if err != nil {
		return err
	}
	data, err := ws.Tfstate.Read(ctx)
	if err == nil && b.client.LacksKey() && !takeover.HoldsState(data) && !b.opens(ctx, name) {
		opts.Warnf("No key is set", "Corbel encrypts its state, and makes no key for a shared one. Before you apply, %s.", backend.HowToSetKey)
	}
	return err
}
