package cfn

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/cfn/cfntest"
	"github.com/corbel-iac/corbel/internal/pulumi/pulumitest"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

var update = flag.Bool("update", false, "rewrite the list of types in docs/cdk.md")

// survey finds what a mapping names, without running it.
type survey struct {
	// paths holds properties, such as Code.S3Key. Lists take no step.
	paths map[string]bool
	// own holds references to the mapping's parts.
	own []hcl.Traversal
}

func surveyOf(m *mapping) *survey {
	s := &survey{paths: map[string]bool{}}
	s.body(m.body, map[string]string{"": ""})
	return s
}

// body takes the path that each variable stands for. The key "" is for capitalized names.
func (s *survey) body(b *hclsyntax.Body, bound map[string]string) {
	if from := expression(b, "from"); from != nil {
		bound = bind(bound, s.expression(from, bound), "", "it")
	}
	for name, attribute := range b.Attributes {
		if name != "from" {
			s.expression(attribute.Expr, bound)
		}
	}
	for _, nested := range b.Blocks {
		s.body(nested.Body, bound)
	}
}

func bind(bound map[string]string, path string, names ...string) map[string]string {
	bound = maps.Clone(bound)
	for _, name := range names {
		bound[name] = path
	}
	return bound
}

func (s *survey) expression(e hclsyntax.Expression, bound map[string]string) (path string) {
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return s.traversal(e.Traversal, bound)
	case *hclsyntax.ForExpr:
		inner := bind(bound, s.expression(e.CollExpr, bound), e.ValVar)
		for _, part := range []hclsyntax.Expression{e.KeyExpr, e.ValExpr, e.CondExpr} {
			if part != nil {
				s.expression(part, inner)
			}
		}
	default:
		_ = hclsyntax.Walk(e, &children{parent: e, visit: func(child hclsyntax.Expression) { s.expression(child, bound) }})
	}
	return ""
}

// children visits the expressions directly within one.
type children struct {
	parent hclsyntax.Expression
	visit  func(hclsyntax.Expression)
	depth  int
}

func (c *children) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if c.depth++; c.depth == 2 {
		c.visit(node.(hclsyntax.Expression))
	}
	return nil
}

func (c *children) Exit(hclsyntax.Node) hcl.Diagnostics {
	c.depth--
	return nil
}

func (s *survey) traversal(t hcl.Traversal, bound map[string]string) string {
	path, isBound := bound[t.RootName()]
	switch root := t.RootName(); {
	case root == "self" || root == "part":
		s.own = append(s.own, t)
		return ""
	case unicode.IsUpper(rune(root[0])):
		path = strings.TrimPrefix(bound[""]+"."+root, ".")
	case !isBound && root != "top":
		return ""
	}
	for _, step := range t[1:] {
		s.paths[path] = true
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			path = strings.TrimPrefix(path+"."+attribute.Name, ".")
		}
	}
	s.paths[path] = true
	delete(s.paths, "")
	return path
}

type specType struct {
	Type      string
	Element   *specType
	Types     []specType
	Reference struct {
		ID string `json:"$ref"`
	}
}

type specEntity struct {
	ID                 string `json:"$id"`
	CloudFormationType string
	Attributes         map[string]struct{}
	Properties         map[string]struct {
		Type              specType
		CausesReplacement string
	}
}

// spec holds CloudFormation's resource types by name, and the types within them by id.
type spec map[string]specEntity

func loadSpec(t *testing.T) spec {
	file, err := os.Open(filepath.Join(cfntest.NodeModules(t), "@aws-cdk", "aws-service-spec", "db.json.gz"))
	tools.Require(t, err)
	defer func() { _ = file.Close() }()
	text, err := gzip.NewReader(file)
	tools.Require(t, err)
	var db struct {
		Schema struct {
			Resource, TypeDefinition struct{ Entities []specEntity }
		}
	}
	tools.Require(t, json.NewDecoder(text).Decode(&db))
	all := spec{}
	for _, e := range db.Schema.Resource.Entities {
		all[e.CloudFormationType] = e
	}
	for _, e := range db.Schema.TypeDefinition.Entities {
		all[e.ID] = e
	}
	return all
}

// structure returns the type of a property's objects, if it has one.
func (s spec) structure(t specType) (specEntity, bool) {
	for _, choice := range t.Types {
		if e, ok := s.structure(choice); ok {
			return e, true
		}
	}
	if t.Type == "array" {
		return s.structure(*t.Element)
	}
	e, ok := s[t.Reference.ID]
	return e, ok && t.Type == "ref"
}

// has takes any path within free-form JSON.
func (s spec) has(e specEntity, path []string) bool {
	p, ok := e.Properties[path[0]]
	if inner, structured := s.structure(p.Type); ok && structured && len(path) > 1 {
		return s.has(inner, path[1:])
	}
	return ok
}

// unmapped lists the outermost properties that a mapping does not name.
func (s spec) unmapped(e specEntity, prefix string, mapped map[string]bool) (paths []string) {
	for name, p := range e.Properties {
		path := prefix + name
		inner, structured := s.structure(p.Type)
		takenApart := slices.ContainsFunc(slices.Collect(maps.Keys(mapped)), func(other string) bool { return strings.HasPrefix(other, path+".") })
		if !mapped[path] {
			paths = append(paths, path)
		} else if structured && takenApart {
			paths = append(paths, s.unmapped(inner, path+".", mapped)...)
		}
	}
	return paths
}

func TestEachPropertyInCloudFormationsSchemaIsMappedOrRefused(t *testing.T) {
	t.Parallel()
	all := loadSpec(t)
	refused := 0
	for typeName, variants := range mappings() {
		e, ok := all[typeName]
		if !ok {
			if !strings.HasPrefix(typeName, "Custom::") {
				t.Errorf("CloudFormation has no type %s", typeName)
			}
			continue
		}
		mapped := map[string]bool{}
		for _, m := range variants {
			own := surveyOf(m).paths
			maps.Copy(mapped, own)
			checkAgainstSpec(t, all, e, m, own)
			for _, path := range m.names("ignores") {
				mapped[path] = true
			}
		}
		for _, path := range all.unmapped(e, "", mapped) {
			properties := `"x"`
			for _, name := range slices.Backward(strings.Split(path, ".")) {
				properties = fmt.Sprintf("{%q: %s}", name, properties)
			}
			if _, err := compile(t, fmt.Sprintf(`{"Resources": {"R": {"Type": %q, "Properties": %s}}}`, typeName, properties)); err == nil {
				t.Errorf("%s of %s is neither mapped nor refused", path, typeName)
			}
			refused++
		}
	}
	if refused == 0 {
		t.Error("no property was tried")
	}
}

func checkAgainstSpec(t *testing.T, all spec, e specEntity, m *mapping, mapped map[string]bool) {
	for path := range mapped {
		if !all.has(e, strings.Split(path, ".")) {
			t.Errorf("%s has no property %s", e.CloudFormationType, path)
		}
	}
	for _, item := range attributeNames(m) {
		if _, ok := e.Attributes[item]; !ok && !strings.HasPrefix(item, "Outputs.") {
			t.Errorf("%s has no attribute %s", e.CloudFormationType, item)
		}
	}
	if !slices.ContainsFunc(m.parts(), func(part *hclsyntax.Block) bool { return partName(part) == "" }) {
		return
	}
	for name, p := range e.Properties {
		// The rotation application's Location is only checked.
		if replaces := p.CausesReplacement == "yes" && mapped[name]; replaces != slices.Contains(m.names("replaced_by"), name) && name != "Location" {
			t.Errorf("%s: replaced_by is wrong about %s, of which the schema says %q", e.CloudFormationType, name, p.CausesReplacement)
		}
	}
}

func attributeNames(m *mapping) (names []string) {
	if attributes, ok := expression(m.body, "attributes").(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range attributes.Items {
			names = append(names, new(scope).eval(item.KeyExpr).text)
		}
	}
	return names
}

func TestEachArgumentIsInTheProvidersSchema(t *testing.T) {
	t.Parallel()
	aws := pulumitest.Schema(t, "aws")
	for typeName, variants := range mappings() {
		for _, m := range variants {
			blocks := map[string]*schema.Block{}
			for _, part := range m.parts() {
				if !strings.HasPrefix(part.Labels[0], "aws_") {
					continue // Corbel's own are run by the tests of the database app
				}
				r := aws.Resource(addr.Managed, part.Labels[0])
				if r == nil {
					t.Fatalf("the provider has no type %s", part.Labels[0])
				}
				blocks[partName(part)] = r.Block
				checkArguments(t, part.Labels[0], part.Body, r.Block)
				checkPaths(t, part)
				checkResets(t, part, r.Block)
			}
			for _, reference := range surveyOf(m).own {
				name, rest := "", reference[1:]
				if reference.RootName() == "part" {
					name, rest = stepName(rest[0]), rest[1:]
				}
				if b := blocks[name]; b != nil && b.CheckTraversal(rest).HasErrors() {
					t.Errorf("%s: the provider has no %s", typeName, spell(rest))
				}
			}
		}
	}
}

// checkPaths checks that the lists of a part name only its own arguments and blocks.
func checkPaths(t *testing.T, part *hclsyntax.Block) {
	for _, control := range []string{"drifts", "stays"} {
		for _, path := range outcomes(expression(part.Body, control)) {
			body := part.Body
			for name := range strings.SplitSeq(path, ".") {
				if i := slices.IndexFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == name }); i >= 0 {
					body = body.Blocks[i].Body
				} else if body.Attributes[name] == nil {
					t.Errorf("%s of %s has %s, which is not mapped", control, part.Labels[0], path)
				}
			}
		}
	}
}

// checkResets checks that each default fits its argument.
func checkResets(t *testing.T, part *hclsyntax.Block, s *schema.Block) {
	resets, _ := expression(part.Body, "resets").(*hclsyntax.ObjectConsExpr)
	if resets == nil {
		return
	}
	all, diags := resets.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"self": cty.UnknownVal(s.Type())}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	for path, v := range all.AsValueMap() {
		steps := strings.Split(path, ".")
		v = cty.ObjectVal(attributes{steps[len(steps)-1]: v})
		for _, name := range slices.Backward(steps[:len(steps)-1]) {
			v = cty.ObjectVal(attributes{name: cty.TupleVal([]cty.Value{v})})
		}
		if _, err := s.Coerce(v); err != nil {
			t.Errorf("resets of %s: %v", part.Labels[0], err)
		}
	}
}

// outcomes returns each text that a list may hold, whatever its conditions say.
func outcomes(e hclsyntax.Expression) (all []string) {
	switch e := e.(type) {
	case *hclsyntax.ConditionalExpr:
		return slices.Concat(outcomes(e.TrueResult), outcomes(e.FalseResult))
	case *hclsyntax.TupleConsExpr:
		for _, item := range e.Exprs {
			all = append(all, outcomes(item)...)
		}
	case *hclsyntax.TemplateExpr:
		all = append(all, new(scope).eval(e).text)
	}
	return all
}

func checkArguments(t *testing.T, where string, body *hclsyntax.Body, b *schema.Block) {
	for _, argument := range arguments(body) {
		if a := b.Attributes[argument.Name]; a == nil || !a.Required && !a.Optional {
			t.Errorf("%s has no argument %s", where, argument.Name)
		}
	}
	for name, a := range b.Attributes {
		if a.Required && body.Attributes[name] == nil {
			t.Errorf("%s needs %s", where, name)
		}
	}
	for _, nested := range body.Blocks {
		if inner := b.Blocks[nested.Type]; inner == nil {
			t.Errorf("%s has no block %s", where, nested.Type)
		} else {
			checkArguments(t, where+"."+nested.Type, nested.Body, inner.Block)
		}
	}
}

func TestTheDocsListTheTypesOfTheMapping(t *testing.T) {
	const header = "| Type | Properties |\n|---|---|\n"
	table := header
	for _, typeName := range slices.Sorted(maps.Keys(mappings())) {
		properties := map[string]bool{}
		for _, m := range mappings()[typeName] {
			for path := range surveyOf(m).paths {
				name, _, _ := strings.Cut(path, ".")
				properties[name] = true
			}
		}
		table += fmt.Sprintf("| `%s` | %s |\n", typeName, strings.Join(slices.Sorted(maps.Keys(properties)), ", "))
	}
	name := filepath.Join(tools.Checkout(), "docs", "cdk.md")
	page, err := os.ReadFile(name)
	tools.Require(t, err)
	before, _, _ := strings.Cut(string(page), header)
	if *update {
		tools.Require(t, os.WriteFile(name, []byte(before+table), 0o644))
	} else if string(page) != before+table {
		t.Error("docs/cdk.md is out of date: run `go test ./internal/cfn -update`")
	}
}
