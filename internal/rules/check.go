package rules

import (
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const (
	defaultWithin  = 2 * time.Minute
	defaultTimeout = 2 * time.Minute
	defaultPause   = time.Second
)

func (s *section) check(c checker) {
	for _, name := range append([]string{s.Name}, s.Also...) {
		source, err := parseSource(name)
		if err != nil {
			at := "also"
			if name == s.Name {
				at = ""
			}
			c.fail(at, "%q names no provider. Use a type such as aws, a source such as hashicorp/aws, or *.", name)
		}
		s.sources = append(s.sources, source)
	}
	for _, name := range s.Like {
		if len(builtinFiles(name)) == 0 {
			c.fail("like", "Corbel has no built-in rules for a provider type %q.", name)
		}
	}
	c.globs("credentials", s.Credentials)
	c.globs("repeatable", s.Repeatable)
	c.globs("harmless_replace", s.HarmlessReplace)
	c.globs("stable_ephemeral", s.StableEphemeral)
	c.globs("delete_first", s.DeleteFirst)
	c.globs("not_servers", s.NotServers)
	s.tookEffect = c.pattern("took_effect", s.TookEffect)
	if r := s.Target; r != nil {
		r.check(c.in(r.Body, r.Range))
	}
	if r := s.Kubeconfig; r != nil {
		r.check(c.in(r.Body, r.Range))
	}
	for _, r := range s.Errors {
		r.check(c.in(r.Body, r.Range))
	}
	seen := map[string]hcl.Range{}
	for _, r := range s.Lookups {
		r.check(c.in(r.Body, r.Range).once(seen, "lookup for "+r.Type))
	}
	for _, r := range s.Searches {
		r.check(c.in(r.Body, r.Range).once(seen, "search for "+r.Type))
	}
	for _, r := range s.Readiness {
		r.check(c.in(r.Body, r.Range))
	}
	for _, r := range s.Seeds {
		r.check(c.in(r.Body, r.Range).once(seen, "seed for "+r.Type))
	}
	for _, r := range s.Prerequisites {
		r.check(c.in(r.Body, r.Range).once(seen, "prerequisite "+r.Name))
	}
	for _, r := range s.Performs {
		r.check(c.in(r.Body, r.Range))
	}
	for _, r := range s.Recoveries {
		r.check(c.in(r.Body, r.Range).once(seen, "recovery for "+r.Type))
	}
	for _, r := range slices.Concat(s.Protections, s.DeleteNeeds) {
		r.check(c.in(r.Body, r.Range))
	}
	for _, r := range s.Parts {
		r.check(c.in(r.Body, r.Range).once(seen, "part "+r.Type))
	}
}

func (r *readyRule) check(c checker) {
	c.require("when")
	c.globs("types", r.Types)
	c.onlyIf(r.Action != "", "together with action", "params")
	c.onlyIf(r.Action == "", "without action", "data_source")
	c.onlyIf(r.DataSource != "", "together with data_source", "data_config")
	c.expression(r.DataConfig, cty.EmptyObject, "self")
	c.expression(r.Params, cty.EmptyObject, "self")
	c.expression(r.When, cty.Bool, "self", "result")
	c.expression(r.Failed, cty.Bool, "self", "result")
}

func (r *seedRule) check(c checker) {
	c.expression(r.ParentName, cty.String, "self")
	c.expression(r.DataConfig, cty.EmptyObject, "self")
	r.notFound = c.pattern("not_found", r.NotFound)
}

func (r *recoveryRule) check(c checker) {
	c.require("id", "window")
	c.expression(r.Params, cty.EmptyObject, "self")
	c.expression(r.ID, cty.String, "self")
	c.expression(r.Window, cty.String, "self")
	if text, ok := (scope{}).text(r.Window); ok {
		c.duration("window", text, 0)
	}
}

// checker reports the mistakes in one block.
type checker struct {
	diags  *hcl.Diagnostics
	body   hcl.Body
	header hcl.Range
}

func (c checker) in(body hcl.Body, header hcl.Range) checker { return checker{c.diags, body, header} }

func (c checker) attribute(name string) *hclsyntax.Attribute {
	return c.body.(*hclsyntax.Body).Attributes[name]
}

// fail blames an attribute's value, or the block if it has no such attribute.
func (c checker) fail(name, format string, args ...any) {
	at := c.header
	if attr := c.attribute(name); attr != nil {
		at = attr.Expr.Range()
	}
	c.failAt(at, format, args...)
}

func (c checker) failAt(at hcl.Range, format string, args ...any) {
	*c.diags = append(*c.diags, &hcl.Diagnostic{
		Severity: hcl.DiagError, Summary: "Invalid rule", Detail: fmt.Sprintf(format, args...), Subject: &at,
	})
}

func (c checker) once(seen map[string]hcl.Range, what string) checker {
	if first, ok := seen[what]; ok {
		c.fail("", "The %s is already declared at %s. Remove one of them.", what, first)
	}
	seen[what] = c.header
	return c
}

func (c checker) require(names ...string) {
	for _, name := range names {
		if c.attribute(name) == nil {
			c.fail(name, "The argument %q is required.", name)
		}
	}
}

func (c checker) onlyIf(allowed bool, when string, names ...string) {
	for _, name := range names {
		if !allowed && c.attribute(name) != nil {
			c.fail(name, "The argument %q has a meaning only %s.", name, when)
		}
	}
}

func oneOf[T ~string](c checker, name string, values []T, allowed ...T) {
	for _, v := range values {
		if !slices.Contains(allowed, v) {
			c.fail(name, "%q is not valid for %s. The choices are %q.", v, name, allowed)
		}
	}
}

func (c checker) globs(name string, globs []string) {
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			c.fail(name, "%q is not a name, or a name with * in it.", glob)
		}
	}
}

func (c checker) duration(name, text string, otherwise time.Duration) time.Duration {
	if text == "" {
		return otherwise
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		c.fail(name, `%q is not a duration, such as "30s" or "2m".`, text)
	}
	return d
}

func (c checker) pattern(name string, alternatives []string) pattern {
	var p pattern
	for _, text := range alternatives {
		if _, err := syntax.Parse(text, syntax.Perl); err != nil {
			c.fail(name, "%q is not a regular expression: %s.", text, err)
		} else if text == "" {
			c.fail(name, `An empty pattern would match every error. Write "." if that is meant.`)
		}
		p = append(p, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) }))
	}
	return p
}

// expression finds now what it can, since an expression that fails later only makes its rule not apply.
func (c checker) expression(attr *hcl.Attribute, want cty.Type, objects ...string) {
	if attr == nil {
		return
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions}
	for _, tr := range attr.Expr.Variables() {
		if _, ok := attributeName(tr); !ok || !slices.Contains(objects, tr.RootName()) {
			c.failAt(tr.SourceRange(), "Here an expression can read only %s.NAME.", strings.Join(objects, ".NAME, "))
		}
		ctx.Variables[tr.RootName()] = cty.DynamicVal
	}
	v, diags := attr.Expr.Value(ctx)
	if *c.diags = append(*c.diags, diags...); diags.HasErrors() {
		return
	}
	if _, err := convert.Convert(v, want); err != nil {
		c.fail(attr.Name, "The value of %s must be of type %s.", attr.Name, want.FriendlyName())
	}
}
