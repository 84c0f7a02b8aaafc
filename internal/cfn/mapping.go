package cfn

import (
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The format of these files is in types/README.md.
//
//go:embed types/*.hcl
var typeFiles embed.FS

// mapping says what one CloudFormation type becomes.
type mapping struct{ body *hclsyntax.Body }

// mappings holds each type's, in order. The first whose condition holds applies.
var mappings = sync.OnceValue(func() map[string][]*mapping {
	all := map[string][]*mapping{}
	names, _ := fs.Glob(typeFiles, "types/*.hcl") // the pattern is valid
	for _, name := range names {
		source, _ := typeFiles.ReadFile(name) // it is embedded
		file, diags := hclsyntax.ParseConfig(source, name, hcl.InitialPos)
		if diags.HasErrors() {
			panic(diags)
		}
		for _, b := range file.Body.(*hclsyntax.Body).Blocks {
			all[b.Labels[0]] = append(all[b.Labels[0]], &mapping{b.Body})
		}
	}
	return all
})

// expression returns that of an attribute, or nil.
func expression(body *hclsyntax.Body, name string) hclsyntax.Expression {
	if attribute := body.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

// names returns an attribute that is a constant list.
func (m *mapping) names(attribute string) []string { return new(scope).names(m.body, attribute) }

// names returns an attribute that is a list of texts.
func (s *scope) names(body *hclsyntax.Body, attribute string) (names []string) {
	for _, item := range s.eval(expression(body, attribute)).elements() {
		names = append(names, item.text)
	}
	return names
}

// attribute returns the expression for a name that Fn::GetAtt takes, or for "" that of Ref. It may be nil.
func (m *mapping) attribute(name string) hclsyntax.Expression {
	if name == "" {
		return expression(m.body, "ref")
	}
	if attributes, ok := expression(m.body, "attributes").(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range attributes.Items {
			if new(scope).eval(item.KeyExpr).text == name {
				return item.ValueExpr
			}
		}
	}
	return nil
}

// parts returns the blocks that become blocks of the configuration.
func (m *mapping) parts() []*hclsyntax.Block {
	return slices.DeleteFunc(slices.Clone(m.body.Blocks), func(b *hclsyntax.Block) bool { return b.Type == "refuse" || b.Type == "warn" })
}

// partName is "" for the main part.
func partName(part *hclsyntax.Block) string {
	if len(part.Labels) > 1 {
		return part.Labels[1]
	}
	return ""
}

// controls are the attributes of a part, or of a block within one, that are not the provider's arguments.
var controls = []string{"if", "from", "keyed_by", "after_siblings", "ignore_changes", "drifts", "stays", "resets", "setting"}

// arguments returns a body's other attributes, in the order of the source.
func arguments(body *hclsyntax.Body) []*hclsyntax.Attribute {
	all := slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
	return slices.DeleteFunc(all, func(a *hclsyntax.Attribute) bool { return slices.Contains(controls, a.Name) })
}
