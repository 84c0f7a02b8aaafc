package tfstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/corbel-iac/corbel/internal/budget"
	"github.com/corbel-iac/corbel/internal/state"
)

// guard is the one resource of a tfstate that only shares outputs. Terraform and OpenTofu read the
// outputs, and refuse to plan: they have neither its type nor its provider configuration, whose names they quote.
var guard = resource{
	Mode:      "managed",
	Type:      "terraform_state_has_moved_to_corbel",
	Name:      "run_corbel_instead",
	Provider:  `provider["terraform.io/builtin/terraform"].moved_to_corbel`,
	Instances: []instance{{Attributes: json.RawMessage("{}"), Sensitive: [][]step{}}},
}

var errOnlyShared = errors.New("this is not a whole state: it stands in for one that has moved to Corbel, and shares its outputs. `corbel state pull` prints the whole state")

// sharedLineage keeps the file from being overwritten by a `state push` that lacks -force. It outlasts a `state rm` of the guard.
const sharedLineage = "moved-to-corbel"

func (f *file) guarded() bool {
	return f.Lineage == sharedLineage || slices.ContainsFunc(f.Resources, func(r resource) bool { return r.Type == guard.Type })
}

// WriteShared returns a tfstate that holds the outputs of s that are not sensitive and the names of the others, and cannot be planned on.
// The same outputs give the same text.
func WriteShared(s *state.State) (data []byte, err error) {
	f := file{Version: formatVersion, Engine: defaultEngine, Serial: 2, Lineage: sharedLineage, Outputs: map[string]output{}, Resources: []resource{guard}}
	for name, o := range s.Outputs {
		if o.Sensitive {
			f.Withheld = append(f.Withheld, name)
			continue
		}
		if f.Outputs[name], err = writeOutput(o); err != nil {
			return nil, fmt.Errorf("writing the output %q: %w", name, err)
		}
	}
	slices.Sort(f.Withheld)
	return json.MarshalIndent(f, "", "  ")
}

// IsShared reports whether data came from [WriteShared], even if Terraform or OpenTofu has changed it since.
func IsShared(data []byte) bool {
	f, err := decode(data)
	return err == nil && f.guarded()
}

// ReadShared returns a state that has only the outputs of a tfstate. Each that is withheld is a sensitive [budget.Placeholder].
func ReadShared(data []byte) (*state.State, error) {
	f, err := decode(data)
	if err != nil {
		return nil, err
	}
	s := state.New()
	for _, name := range f.Withheld {
		s.Outputs[name] = state.Output{Value: budget.Placeholder(name), Sensitive: true}
	}
	return s, f.readOutputs(s)
}
