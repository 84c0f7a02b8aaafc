package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"

	"github.com/zclconf/go-cty/cty"
)

// Config is a root module under construction. Its methods return no errors: mistakes
// are collected, and [Config.Options] reports them all. The order of declarations
// does not matter. It is not safe for concurrent use.
type Config struct {
	blocks       []declaration
	requirements []declaration
	declared     map[string]place
	mistakes     []mistake
	// Secrets are behind functions, so that printing a Config does not show them.
	secrets     map[string]func() string
	credentials map[string]func(context.Context) (string, error)
}

// declaration is generated text, in whole lines, with the Go line that it came from.
type declaration struct {
	text string
	at   place
}

type place struct {
	file string
	line int
}

type mistake struct {
	subject string
	err     error
	at      place
}

// caller returns the place that called the exported method that calls it.
func caller() place {
	_, file, line, _ := runtime.Caller(2)
	return place{file, line}
}

// New returns an empty configuration.
func New() *Config { return &Config{} }

// Require says where the provider with a local name comes from, as required_providers
// does. The version constraint may be empty. A module can have only one required_providers
// block, so if a file of the root module has one, list every provider there instead.
func (c *Config) Require(name, source, version string) {
	at, subject := caller(), "required provider "+name
	fields := map[string]string{"source": source}
	if version != "" {
		fields["version"] = version
	}
	text, err := body(Block{name: fields}, "    ")
	if c.claim(at, subject) && c.check(at, subject, err) {
		c.requirements = append(c.requirements, declaration{text, at})
	}
}

// Provider configures a provider. The result is for the "provider" argument of a
// resource and the "providers" argument of a module, which a block with an "alias" needs.
func (c *Config) Provider(name string, args Block) Expr {
	ref := Expr{text: name}
	if alias := constant(args["alias"], cty.String); !alias.IsNull() && alias.AsString() != "" {
		ref.text += "." + alias.AsString()
	}
	c.named(caller(), "provider "+ref.text, "provider", repeated(args), name)
	return ref
}

// Resource declares a managed resource, and returns a reference to it.
func (c *Config) Resource(typeName, name string, args Block) Expr {
	ref := typeName + "." + name
	c.named(caller(), ref, "resource", repeated(args), typeName, name)
	return Expr{text: ref}
}

// Data declares a data source, and returns a reference to it.
func (c *Config) Data(typeName, name string, args Block) Expr {
	ref := "data." + typeName + "." + name
	c.named(caller(), ref, "data", repeated(args), typeName, name)
	return Expr{text: ref}
}

// Ephemeral declares an ephemeral resource, and returns a reference to it.
func (c *Config) Ephemeral(typeName, name string, args Block) Expr {
	ref := "ephemeral." + typeName + "." + name
	c.named(caller(), ref, "ephemeral", repeated(args), typeName, name)
	return Expr{text: ref}
}

// Module calls the module at args["source"]. The result's attributes are the module's outputs.
func (c *Config) Module(name string, args Block) Expr {
	ref := "module." + name
	args = repeated(args)
	if providers, ok := args["providers"]; ok {
		args = with(args, "providers", providerMap(providers))
	}
	c.named(caller(), ref, "module", args, name)
	return Expr{text: ref}
}

// Variable declares an input variable, whose value comes from the stack's options.
// Its "type" is an expression, such as HCL("list(string)"). The block may be nil.
func (c *Config) Variable(name string, args Block) Expr {
	at, ref := caller(), "var."+name
	if (args["sensitive"] == true || args["ephemeral"] == true) && expr(args["default"]).text != "null" {
		c.check(at, ref, errors.New("its default would put a secret in the generated text; use Secret"))
	} else {
		c.named(at, ref, "variable", args, name)
	}
	return Expr{text: ref}
}

// Secret declares a sensitive variable with a value. The value is not in the generated text,
// and is masked in plans and errors. State holds it, encrypted, where a resource uses it.
func (c *Config) Secret(name, value string) Expr {
	at, ref := caller(), "var."+name
	c.check(at, ref, checkText(value))
	c.named(at, ref, "variable", Block{"type": Expr{text: "string"}, "sensitive": true}, name)
	put(&c.secrets, name, func() string { return value })
	return Expr{text: ref}
}

// Credential declares a sensitive, ephemeral variable for a provider's credential. Its value
// is never stored: get is asked once per run, and again when the provider's credentials have died.
func (c *Config) Credential(name string, get func(context.Context) (string, error)) Expr {
	at, ref := caller(), "var."+name
	if get == nil {
		c.check(at, ref, errors.New("its function is nil"))
	}
	c.named(at, ref, "variable", Block{"type": Expr{text: "string"}, "sensitive": true, "ephemeral": true}, name)
	put(&c.credentials, name, get)
	return Expr{text: ref}
}

// Local names a value, and returns a reference to it.
func (c *Config) Local(name string, value any) Expr {
	at, ref := caller(), "local."+name
	if c.claim(at, ref) {
		c.add(at, ref, "locals", Block{name: expr(value)})
	}
	return Expr{text: ref}
}

// Output declares a root output. Further arguments, such as "sensitive", go in more.
func (c *Config) Output(name string, value any, more ...Block) {
	args := Block{}
	for _, m := range more {
		maps.Copy(args, m)
	}
	args["value"] = expr(value)
	c.named(caller(), "output."+name, "output", args, name)
}

// Declare adds any other top-level block: terraform, moved, import, removed or check.
func (c *Config) Declare(kind string, args Block, labels ...string) {
	c.add(caller(), kind+" block", kind, args, labels...)
}

// named adds a block whose labels are identifiers that no other block of its kind has.
func (c *Config) named(at place, subject, kind string, args Block, labels ...string) {
	for _, label := range labels {
		if !c.check(at, subject, checkName(label)) {
			return
		}
	}
	if c.claim(at, subject) {
		c.add(at, subject, kind, args, labels...)
	}
}

func (c *Config) add(at place, subject, kind string, args Block, labels ...string) {
	if text, err := block(kind, labels, args, ""); c.check(at, subject, err) {
		c.blocks = append(c.blocks, declaration{text, at})
	}
}

func (c *Config) claim(at place, subject string) bool {
	if first, ok := c.declared[subject]; ok {
		return c.check(at, subject, fmt.Errorf("it is already declared at %s:%d; give one of them another name", first.file, first.line))
	}
	put(&c.declared, subject, at)
	return true
}

func (c *Config) check(at place, subject string, err error) bool {
	if err != nil {
		c.mistakes = append(c.mistakes, mistake{subject, err, at})
	}
	return err == nil
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
