package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// escapedBody is a body together with its "_" block, which holds arguments
// whose names the language has reserved.
type escapedBody struct {
	hcl.Body
	plain, escaped hcl.Body
}

// overriddenBody is a body under another from an override file. An argument
// replaces the one of its name; a block replaces all those of its type.
type overriddenBody struct{ base, over hcl.Body }

func (b overriddenBody) MissingItemRange() hcl.Range { return b.base.MissingItemRange() }

func (b overriddenBody) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	base, diags := b.base.JustAttributes()
	over, more := b.over.JustAttributes()
	attrs := hcl.Attributes{}
	maps.Copy(attrs, base)
	maps.Copy(attrs, over)
	return attrs, diags.Extend(more)
}

func (b overriddenBody) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	lax := allOptional(schema)
	base, diags := b.base.Content(lax)
	over, more := b.over.Content(lax)
	content := overrideContent(base, over)
	return content, slices.Concat(diags, more, missingArguments(schema, content))
}

func (b overriddenBody) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	lax := allOptional(schema)
	base, baseRest, diags := b.base.PartialContent(lax)
	over, overRest, more := b.over.PartialContent(lax)
	content := overrideContent(base, over)
	return content, overriddenBody{baseRest, overRest}, slices.Concat(diags, more, missingArguments(schema, content))
}

func allOptional(schema *hcl.BodySchema) *hcl.BodySchema {
	lax := &hcl.BodySchema{Blocks: schema.Blocks}
	for _, a := range schema.Attributes {
		lax.Attributes = append(lax.Attributes, hcl.AttributeSchema{Name: a.Name})
	}
	return lax
}

func missingArguments(schema *hcl.BodySchema, content *hcl.BodyContent) hcl.Diagnostics {
	var r report
	for _, a := range schema.Attributes {
		if a.Required && content.Attributes[a.Name] == nil {
			r.errorf(content.MissingItemRange, "Missing required argument", "The argument %q is required here.", a.Name)
		}
	}
	return r.diags
}

func overrideContent(base, over *hcl.BodyContent) *hcl.BodyContent {
	content := &hcl.BodyContent{Attributes: hcl.Attributes{}, MissingItemRange: base.MissingItemRange}
	maps.Copy(content.Attributes, base.Attributes)
	maps.Copy(content.Attributes, over.Attributes)
	replaced := map[string]bool{}
	for _, block := range over.Blocks {
		replaced[generatedType(block.Type, block.Labels)] = true
	}
	for _, block := range base.Blocks {
		if !replaced[generatedType(block.Type, block.Labels)] {
			content.Blocks = append(content.Blocks, block)
		}
	}
	content.Blocks = append(content.Blocks, over.Blocks...)
	return content
}

// generatedType returns a block's type, or the type that a dynamic block makes.
func generatedType(blockType string, labels []string) string {
	if blockType == "dynamic" && len(labels) > 0 {
		return labels[0]
	}
	return blockType
}

// split parts a body into what schema names and the rest, "_" block included.
func (d *decoder) split(body hcl.Body, schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body) {
	content, rest, diags := body.PartialContent(schema)
	d.add(diags)
	if native, ok := body.(*hclsyntax.Body); ok {
		// HCL only hides what was taken, and a walk of the tree would still find it.
		left := &hclsyntax.Body{Attributes: maps.Clone(native.Attributes), SrcRange: native.SrcRange, EndRange: native.EndRange}
		for name := range content.Attributes {
			delete(left.Attributes, name)
		}
		for _, block := range native.Blocks {
			if !slices.ContainsFunc(schema.Blocks, func(s hcl.BlockHeaderSchema) bool { return s.Type == block.Type }) {
				left.Blocks = append(left.Blocks, block)
			}
		}
		rest = left
	}
	if escape := d.single(content, "_"); escape != nil {
		rest = escapedBody{hcl.MergeBodies([]hcl.Body{rest, escape.Body}), rest, escape.Body}
	}
	return content, rest
}

// splitOverridden is split for a block and its overrides. Their lifecycle
// blocks merge argument by argument.
func (d *decoder) splitOverridden(decl *declaration, schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body) {
	content, rest := d.split(decl.Body, schema)
	for _, block := range decl.overrides {
		over, overRest := d.split(block.Body, schema)
		if top := d.single(over, "lifecycle"); top != nil {
			top.Body = d.overriddenLifecycle(d.single(content, "lifecycle"), top.Body)
		}
		content, rest = overrideContent(content, over), overriddenBody{rest, overRest}
	}
	return content, rest
}

// overriddenLifecycle merges as the peers do. With them an override cannot add a trigger,
// or make ignore_changes empty or less than all; doing so would plan changes that they do not.
func (d *decoder) overriddenLifecycle(base *hcl.Block, over hcl.Body) hcl.Body {
	const ignore, triggers = "ignore_changes", "replace_triggered_by"
	below := hcl.EmptyBody()
	if base != nil {
		below = base.Body
	}
	old, _, _ := below.PartialContent(schemaOf([]string{ignore}))
	given, _, _ := over.PartialContent(schemaOf([]string{ignore, triggers}))
	var void []string
	for name, attr := range given.Attributes {
		list, diags := hcl.ExprList(attr.Expr)
		first := old.Attributes[name]
		if name == triggers || first != nil && !diags.HasErrors() && (len(list) == 0 && !isEmptyList(first.Expr) || hcl.ExprAsKeyword(first.Expr) == "all") {
			d.warnf(attr.NameRange, "Override has no effect", "As in Terraform and OpenTofu, an override file cannot change %s in this way. Edit the block itself.", name)
			void = append(void, name)
		}
	}
	_, over, _ = over.PartialContent(schemaOf(void))
	return overriddenBody{below, over}
}

func isEmptyList(expr hcl.Expression) bool {
	list, diags := hcl.ExprList(expr)
	return len(list) == 0 && !diags.HasErrors()
}

// schemaOf returns a schema of optional arguments and of blocks.
func schemaOf(arguments []string, blocks ...string) *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for _, name := range arguments {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, name := range blocks {
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: blockLabels[name]})
	}
	return schema
}

var blockLabels = map[string][]string{
	"resource": {"type", "name"}, "data": {"type", "name"}, "ephemeral": {"type", "name"}, "action": {"type", "name"},
	"variable": {"name"}, "output": {"name"}, "module": {"name"}, "provider": {"name"}, "check": {"name"},
	"provisioner": {"type"}, "backend": {"type"}, "state_store": {"type"}, "provider_meta": {"provider"}, "dynamic": {"type"},
}
