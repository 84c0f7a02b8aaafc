package cfn

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// block is one of the configuration.
type block struct {
	mode, typeName, name string
	// body holds its arguments, and lifecycle the settings of its lifecycle block, as HCL.
	body, lifecycle string
	dependsOn       []string

	// owner is nil unless it is a part of a resource.
	owner *resource
	main  bool
	// keyed is set for a part that is one entry of a list.
	keyed bool
	// afterSiblings has it wait for the parts that come before it in the mapping.
	afterSiblings bool
	// reads holds the properties from which each argument or nested block comes.
	reads map[string][]string
	// fixedName is the argument that holds a name from the template, if any.
	fixedName string
	// given counts the arguments and nested blocks that the template sets, by their paths.
	given map[string]int
	// These are as in the mapping. resets may be nil.
	drifts, stays []string
	resets        hclsyntax.Expression
}

func (b *block) isManaged() bool { return b.mode == "resource" }

func (b *block) address() string {
	if b.isManaged() {
		return b.typeName + "." + b.name
	}
	return b.mode + "." + b.typeName + "." + b.name
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

func digestOf(v *value) string {
	var parts []string
	for scalar := range v.scalars() {
		parts = append(parts, scalar.text)
	}
	return digest(parts...)
}

// expand makes the resource's blocks, and refuses each property that went into none.
func (r *resource) expand() {
	m := r.mapping()
	if m == nil {
		return
	}
	given := r.definition.get("Properties")
	if given != nil && !given.is(objectKind) {
		r.resolver().fail("its Properties must be an object")
		return
	}
	r.readPolicies()
	r.readDependsOn(r.definition.get("DependsOn"))
	top := &scope{resource: r}
	if !top.passesChecks(m) {
		return
	}
	for _, part := range m.parts() {
		for _, s := range top.repeat(part.Body) {
			s.addBlock(part)
		}
	}
	for _, f := range given.members() {
		if !slices.Contains(m.names("ignores"), f.name) {
			r.property(f.name)
		}
	}
	r.refuseUnread(r.properties, "", m.names("ignores"))
}

// passesChecks gives the mapping's own refusals and warnings.
func (s *scope) passesChecks(m *mapping) bool {
	passes := true
	for _, check := range m.body.Blocks {
		if check.Type != "refuse" && check.Type != "warn" {
			continue
		}
		for _, inner := range s.repeat(check.Body) {
			reason := inner.eval(expression(check.Body, "because")).text
			if c := s.resource.compiler; check.Type == "warn" {
				c.Warnings = append(c.Warnings, Problem{s.resource.where, shown(reason)})
			} else {
				s.fail("%s", reason)
				passes = false
			}
		}
	}
	return passes
}

// repeat returns a scope for each time that a block is wanted.
func (s *scope) repeat(body *hclsyntax.Body) []*scope {
	scopes := []*scope{s}
	if from := expression(body, "from"); from != nil {
		scopes = nil
		for _, element := range s.each(s.eval(from)) {
			scopes = append(scopes, s.within(element))
		}
	}
	condition := expression(body, "if")
	return slices.DeleteFunc(scopes, func(inner *scope) bool { return condition != nil && !inner.holds(condition) })
}

func (s *scope) addBlock(part *hclsyntax.Block) {
	r := s.resource
	b := &block{mode: part.Type, typeName: part.Labels[0], name: joinName(r.name, partName(part)), owner: r, main: partName(part) == ""}
	// One of several is named after what makes it itself, so that removing another does not move it.
	if key := expression(part.Body, "keyed_by"); key != nil {
		b.name = joinName(b.name, digestOf(s.eval(key)))
		b.keyed = true
	}
	b.afterSiblings = s.holds(expression(part.Body, "after_siblings"))
	b.given = map[string]int{}
	b.reads = map[string][]string{}
	var drawn []string
	b.body = s.writeBody(part.Body, b.given, "", func(name string, n *notes) {
		b.reads[name] = append(b.reads[name], n.properties...)
		if n.drawn {
			drawn = append(drawn, name)
			delete(b.given, name)
		} else if n.named {
			b.fixedName = name
		}
	})
	b.drifts = slices.DeleteFunc(s.names(part.Body, "drifts"), func(argument string) bool { return b.given[argument] == 0 })
	b.stays = s.names(part.Body, "stays")
	b.resets = expression(part.Body, "resets")
	if b.isManaged() {
		b.lifecycle = r.lifecycle(slices.Concat(drawn, b.drifts, s.names(part.Body, "ignore_changes")))
	}
	r.resolver().checkAssets(b.body)
	if same := r.compiler.blocks[b.address()]; same == nil {
		r.compiler.blocks[b.address()] = b
		r.blocks = append(r.blocks, b)
	} else if same.body != b.body {
		s.fail("%s has two entries for the same thing", s.culprit())
	}
}

// writeBody returns a body's arguments and nested blocks as HCL, and counts them in given, after a prefix. note, if set, hears about each.
func (s *scope) writeBody(body *hclsyntax.Body, given map[string]int, prefix string, note func(name string, n *notes)) string {
	var out strings.Builder
	noting := func(name string, write func(*scope)) {
		if note == nil {
			write(s)
			return
		}
		inner := *s
		inner.notes = new(notes)
		write(&inner)
		note(name, inner.notes)
	}
	for _, argument := range arguments(body) {
		noting(argument.Name, func(s *scope) {
			if v := s.eval(argument.Expr); v != nil {
				fmt.Fprintf(&out, "%s = %s\n", argument.Name, render(v))
				if v.text != "" || len(v.items)+len(v.fields) > 0 { // to the provider, an empty value is none
					given[prefix+argument.Name]++
				}
			}
		})
	}
	for _, nested := range body.Blocks {
		noting(nested.Type, func(s *scope) {
			for _, inner := range s.repeat(nested.Body) {
				given[prefix+nested.Type]++
				content := inner.writeBody(nested.Body, given, prefix+nested.Type+".", nil)
				fmt.Fprintf(&out, "\n%s {\n%s}\n", nested.Type, strings.TrimPrefix(content, "\n"))
			}
		})
	}
	return out.String()
}

func (r *resource) refuseUnread(v *value, path string, ignored []string) {
	for _, item := range v.items {
		if item != nil {
			r.refuseUnread(item, path, ignored)
		}
	}
	for _, f := range v.fields {
		switch name := strings.TrimPrefix(path+"."+f.name, "."); {
		case slices.Contains(ignored, name):
		case f.read:
			r.refuseUnread(f.value, name, ignored)
		case f.value.is(listKind) && len(f.value.items) == 0: // it asks for nothing
		default:
			r.resolver().fail("the property %s of %s is not supported", name, cmp.Or(r.chosenTitle(), r.typeName))
		}
	}
}

// chosenTitle tells the mappings of a type apart, where it has several.
func (r *resource) chosenTitle() string {
	return new(scope).eval(expression(r.chosen.body, "title")).str()
}
