package stack

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Block is the content of a block, by the names it has in HCL. That includes "count",
// "for_each", "depends_on", "provider" and "lifecycle".
//
// An entry that is a Block or a [Labeled] is a nested block, and a []Block or a []Labeled is
// that block repeated. Any other entry is an argument: write a map or an object as a plain Go map.
// A slice given as the "for_each" of a resource, a module or a provider is taken as a set.
type Block map[string]any

// Labeled is a nested block with labels. See [Block.Label].
type Labeled struct {
	labels []string
	block  Block
}

// Label gives b the labels that a provisioner, a backend or a dynamic block needs.
func (b Block) Label(labels ...string) Labeled { return Labeled{labels, b} }

const indentation = "  "

func block(kind string, labels []string, args Block, indent string) (string, error) {
	if len(indent) > maxDepth*len(indentation) {
		return "", errTooDeep
	}
	if err := checkName(kind); err != nil {
		return "", err
	}
	header := indent + kind
	for _, label := range labels {
		quoted, err := quote(label)
		if err != nil {
			return "", err
		}
		header += " " + quoted
	}
	text, err := body(args, indent+indentation)
	return header + " {\n" + text + indent + "}\n", err
}

// body writes the arguments and then the nested blocks, each by name.
func body(args Block, indent string) (string, error) {
	var arguments, blocks strings.Builder
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if err := checkName(name); err != nil {
			return "", err
		}
		nested, ok := blocksIn(args[name])
		if !ok {
			e := expr(args[name])
			if e.err != nil {
				return "", within(name, e.err)
			}
			arguments.WriteString(indent + name + " = " + e.text + "\n")
		}
		for _, n := range nested {
			text, err := block(name, n.labels, n.block, indent)
			if err != nil {
				return "", within(name, err)
			}
			blocks.WriteString(text)
		}
	}
	return arguments.String() + blocks.String(), nil
}

// blocksIn returns the nested blocks that an entry stands for, or false if it is an argument.
func blocksIn(entry any) ([]Labeled, bool) {
	switch entry := entry.(type) {
	case Block:
		return []Labeled{{block: entry}}, true
	case Labeled:
		return []Labeled{entry}, true
	case []Labeled:
		return entry, true
	case []Block:
		blocks := make([]Labeled, len(entry))
		for i, b := range entry {
			blocks[i].block = b
		}
		return blocks, true
	}
	return nil, false
}

// repeated turns a for_each that is a slice, which the language would refuse, into a set.
func repeated(args Block) Block {
	value, ok := args["for_each"]
	if !ok {
		return args
	}
	e := expr(value)
	if _, isTuple := e.syntax().(*hclsyntax.TupleConsExpr); isTuple {
		e = Call("toset", e)
	}
	return with(args, "for_each", e)
}

// constant returns what the engine will make of a value, whatever Go type it has, or null if that is not a constant.
func constant(value any, want cty.Type) cty.Value {
	if syntax := expr(value).syntax(); syntax != nil {
		if v, diags := syntax.Value(nil); !diags.HasErrors() {
			if v, err := convert.Convert(v, want); err == nil {
				return v
			}
		}
	}
	return cty.NullVal(want)
}

func with(args Block, name string, value any) Block {
	args = maps.Clone(args)
	args[name] = value
	return args
}

// computedKey matches the parentheses that [HCL] puts around a reference that is a key.
var computedKey = regexp.MustCompile(`\(([\w-]+\.[\w-]+)\)(\s*[=:])`)

// providerMap writes a module's providers, whose keys are names of providers, and neither strings nor values.
func providerMap(value any) Expr {
	m := reflect.Indirect(reflect.ValueOf(value))
	if m.Kind() != reflect.Map {
		e := expr(value)
		e.text = computedKey.ReplaceAllString(e.text, "$1$2")
		return e
	}
	return object(m, 0, func(key string) (string, error) {
		name, alias, aliased := strings.Cut(key, ".")
		if aliased {
			return key, errors.Join(checkName(name), checkName(alias))
		}
		return key, checkName(name)
	})
}

func checkName(name string) error {
	// ValidIdentifier skips a byte order mark.
	if !hclsyntax.ValidIdentifier(name) || strings.HasPrefix(name, "\ufeff") {
		return fmt.Errorf("%q is not a name: use letters, digits, underscores and dashes, and start with a letter or an underscore", name)
	}
	return nil
}

// within says where in a block or a value an error is.
func within(step string, err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	return fmt.Errorf("%s: %w", step, err)
}
