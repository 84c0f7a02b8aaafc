package pulumi

import (
	"regexp"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/pulumi/bridge"
	"github.com/corbel-iac/corbel/internal/schema"
)

// Names says what a program calls the objects at some addresses, and their attributes.
type Names struct {
	Tables *bridge.Tables
	// Program knows the names that an address cannot hold as they are. It is nil if the command runs none.
	Program *Program
	// Providers lists those in use, and Schema returns one's schema.
	Providers func() []addr.Provider
	Schema    func(addr.Provider) (schema.Provider, error)
}

func (n *Names) find(r addr.Resource) (*bridge.Type, addr.Provider) {
	for _, p := range n.Providers() {
		if pkg := n.Tables.For(p); pkg != nil {
			if kind := pkg.ByType(r.Mode, r.Type); kind != nil {
				return kind, p
			}
		}
	}
	return nil, addr.Provider{}
}

// Object returns a resource's token and name, or a function's token.
func (n *Names) Object(a addr.Instance) string {
	switch kind, _ := n.find(a.Resource); {
	case kind == nil:
		return a.String()
	case a.Resource.Mode == addr.Data:
		return kind.Token
	default:
		return kind.Token + " " + addr.Quote(n.logicalName(a))
	}
}

func (n *Names) logicalName(a addr.Instance) string {
	if n.Program != nil {
		if r, ok := n.Program.current().byBlock.Get(a.Block()); ok {
			return r.Name
		}
	}
	return a.Resource.Name
}

// Properties returns a function that names the last of a path of a resource's attributes.
func (n *Names) Properties(r addr.Resource) func(attributes ...string) string {
	if kind, _ := n.find(r); kind != nil {
		return kind.Property
	}
	return func(attributes ...string) string { return attributes[len(attributes)-1] }
}

var snakeCase = regexp.MustCompile(`\b[a-z][a-z0-9]*(_[a-z0-9]+)+\b`)

// Retention says why an object is kept when it is no longer wanted.
func (*Names) Retention() string { return "retainOnDelete is set" }

// DeletesLast is true, since only the end of a program shows what has left it.
func (*Names) DeletesLast() bool { return true }

// Reword puts the program's names in place of a resource's top-level attributes in a provider's message.
func (n *Names) Reword(r addr.Resource, message string) string {
	kind, p := n.find(r)
	if kind == nil {
		return message
	}
	schemas, err := n.Schema(p)
	if err != nil || schemas.Resource(r.Mode, r.Type) == nil {
		return message
	}
	ty := schemas.Resource(r.Mode, r.Type).Block.Type()
	return snakeCase.ReplaceAllStringFunc(message, func(word string) string {
		if ty.HasAttribute(word) {
			return kind.Property(word)
		}
		return word
	})
}
