package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/backend"
	"github.com/corbel-iac/corbel/internal/takeover"
)

// RemoteOutputs serves terraform_remote_state: it returns the root outputs of Corbel's state or of a tfstate.
// It fails if there are both. As in Terraform and OpenTofu, a sensitive output comes back as a plain value.
// For a caller who gets only the shared outputs, it is a placeholder that no expression may use.
func RemoteOutputs(ctx context.Context, kind string, arguments cty.Value, workspace string, opts backend.Options) (map[string]cty.Value, error) {
	s := backend.Settings{Kind: kindNamed(kind)}
	if s.Kind.New == nil {
		return nil, fmt.Errorf("the %q backend is not supported: Corbel reads a state in %s. "+
			"Move that state to one of those, or pass its outputs in as variables", kind, supportedKinds)
	}
	arguments, _ = arguments.UnmarkDeep()
	for name, v := range arguments.AsValueMap() {
		if err := s.Set(name, v); err != nil {
			return nil, err
		}
	}
	b, err := s.Kind.New(ctx, s, opts)
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok { // they have no source range
		return nil, errors.New(diags[0].Detail)
	} else if err != nil {
		return nil, err
	}
	st, err := takeover.ReadCurrent(ctx, &backend.Client{Backend: b, Options: opts}, workspace)
	if err != nil {
		return nil, err
	}
	outputs := map[string]cty.Value{}
	for name, o := range st.Outputs {
		outputs[name] = o.Value
	}
	return outputs, nil
}
