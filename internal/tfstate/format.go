// Package tfstate reads and writes the state file of Terraform and OpenTofu, format version 4.
package tfstate

import "encoding/json"

const formatVersion = 4

type file struct {
	Version   int               `json:"version"`
	Engine    string            `json:"terraform_version"`
	Serial    uint64            `json:"serial"`
	Lineage   string            `json:"lineage"`
	Outputs   map[string]output `json:"outputs"`
	Resources []resource        `json:"resources"`
	// DropsCR is Corbel's own: the values come from heredocs read without carriage returns.
	// Terraform and OpenTofu ignore it, and leave it out of what they write.
	DropsCR bool `json:"corbel_drops_cr,omitempty"`
	// Withheld is Corbel's own too. In a tfstate that only shares outputs, it names the sensitive ones.
	Withheld []string `json:"corbel_withheld_outputs,omitempty"`
}

type output struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

type resource struct {
	Module    string     `json:"module,omitempty"`
	Mode      string     `json:"mode"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Provider  string     `json:"provider,omitempty"`
	Instances []instance `json:"instances"`
}

type instance struct {
	Key     json.RawMessage `json:"index_key,omitempty"`
	Status  string          `json:"status,omitempty"`
	Deposed string          `json:"deposed,omitempty"`
	// Provider takes the place of the resource's when its provider block has for_each.
	Provider string `json:"provider,omitempty"`

	SchemaVersion   int64             `json:"schema_version"`
	Attributes      json.RawMessage   `json:"attributes,omitempty"`
	Flatmap         map[string]string `json:"attributes_flat,omitempty"`
	Sensitive       [][]step          `json:"sensitive_attributes"`
	IdentityVersion int64             `json:"identity_schema_version,omitempty"`
	Identity        json.RawMessage   `json:"identity,omitempty"`
	Private         []byte            `json:"private,omitempty"`
	Dependencies    []string          `json:"dependencies,omitempty"`
	CreateFirst     bool              `json:"create_before_destroy,omitempty"`
	SkipDestroy     bool              `json:"skip_destroy,omitempty"`
}

const statusTainted = "tainted"

// step is one step of a path. Value is an attribute's name, or an index with its type.
type step struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

const (
	stepAttribute = "get_attr"
	stepIndex     = "index"
)

type index struct {
	Value json.RawMessage `json:"value"`
	Type  json.RawMessage `json:"type"`
}
