package cfn

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// call runs one of the functions that types/README.md lists.
func (s *scope) call(name string, args []*value) *value {
	first := args[0]
	switch name {
	case "or":
		return cmp.Or(args...)
	case "unless":
		if first.text == "true" {
			return nil
		}
		return args[1]
	case "name":
		return s.name(first, args[1].text, args[2:])
	case "tags":
		return s.tags(first)
	case "referred":
		return boolean(len(s.resource.referrers(first.text, args[1].text)) > 0)
	case "autoscaled":
		return boolean(slices.ContainsFunc(s.resource.referrers("AWS::ApplicationAutoScaling::ScalableTarget", "ResourceId"), func(target *resource) bool {
			return target.property("ScalableDimension").str() == first.text
		}))
	case "asset":
		return s.asset(s.scalar(first).str(), s.scalar(args[1]).str())
	case "length":
		return &value{kind: numberKind, text: strconv.Itoa(len(s.each(first)))}
	case "matches":
		return boolean(regexp.MustCompile(args[1].text).MatchString(s.decisive(first)))
	}
	if first == nil {
		return nil
	}
	switch name {
	case "json":
		if first.isScalar() {
			return first
		}
		return jsonText(first)
	case "text":
		return s.convert(first, textKind, "tostring")
	case "number":
		return s.convert(first, numberKind, "tonumber")
	case "bool":
		return s.convert(first, boolKind, "tobool")
	case "lower":
		return lower(s.scalar(first).text)
	case "split":
		return texts(splitLiteral(s.scalar(first).text, args[1].text))
	case "list":
		return s.list(first)
	case "member":
		return jsonMember(first, args[1].text)
	case "digest":
		return text(digestOf(first))
	case "hash":
		return late("filebase64sha256(" + render(first) + ")")
	case "version":
		return versionOf(s.scalar(first))
	case "attribute":
		if owner := s.resource.compiler.owner(first); owner != nil {
			v, _ := owner.attribute(args[1].text)
			return v
		}
		return nil
	case "inline":
		return s.inline(args[1].text, s.decisive(first))
	}
	panic("a mapping has no function " + name)
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// jsonText keeps a number such as 1.50 a number. In an argument it would be written as text, since it may be a version.
func jsonText(document *value) *value {
	for v := range document.scalars() {
		if v.kind == numberKind && jsonNumber.MatchString(v.text) && !plainNumber.MatchString(v.text) {
			*v = *late(v.text)
		}
	}
	return late("jsonencode(" + render(document) + ")")
}

// randomSuffix differs in each apply. An argument that has it is in ignore_changes,
// so the name stays while the object lives, and a replacement gets a new one.
const (
	randomSuffix = "substr(uuid(), 24, 12)"
	suffixLength = 12
)

var hyphens = regexp.MustCompile(`-+`)

// name returns the given name, or else draws STACK-LOGICALID-RANDOM, of at most limit characters.
func (s *scope) name(given *value, limit string, ending []*value) *value {
	if given != nil {
		s.notes.named = true
		return given
	}
	s.notes.drawn = true
	var end string
	for _, v := range ending {
		end += v.str()
	}
	room, _ := strconv.Atoi(limit)
	room -= suffixLength + len(end) + len("--")
	stackName := s.resource.Name
	id := s.resource.id
	stackName = stackName[:min(len(stackName), max(room/2, room-len(id)))]
	id = id[:min(len(id), room-len(stackName))]
	return text(hyphens.ReplaceAllString(stackName+"-"+id+"-", "-") + late(randomSuffix).text + end)
}

// tags adds the stack's own to an object, or to a list of keys and values.
func (s *scope) tags(given *value) *value {
	out := object()
	for _, key := range slices.Sorted(maps.Keys(s.resource.Tags)) {
		out.set(key, text(s.resource.Tags[key]))
	}
	if given.is(objectKind) && given.get("Key") == nil {
		for _, f := range given.fields {
			out.set(f.name, text(s.scalar(given.read(f.name)).str()))
		}
		given = nil
	}
	for _, tag := range s.each(given) {
		out.set(s.scalar(s.member(tag, "Key")).str(), text(s.scalar(s.member(tag, "Value")).str()))
	}
	if len(out.fields) == 0 {
		return nil
	}
	return out
}

// convert is for JSON, where a value's type counts. In an argument HCL converts it.
func (s *scope) convert(v *value, to kind, function string) *value {
	if v = s.scalar(v); !v.known() {
		return late(function + "(" + render(v) + ")")
	}
	out := &value{kind: to, text: v.text}
	if to == boolKind {
		out.text = strings.ToLower(v.text)
	}
	if to == numberKind && !jsonNumber.MatchString(v.text) || to == boolKind && out.text != "true" && out.text != "false" {
		return s.fail("%s has %q where a %s belongs", s.culprit(), v.text, strings.TrimPrefix(function, "to"))
	}
	return out
}

func lower(s string) *value {
	out := text("")
	for piece, isExpression := range pieces(s) {
		switch {
		case !isExpression:
			out.text += strings.ToLower(piece)
		case piece == randomSuffix:
			out.text += late(piece).text
		default:
			out.text += late("lower(" + piece + ")").text
		}
	}
	return out
}

// list splits a text at its commas, also at those that only the apply will know.
func (s *scope) list(v *value) *value {
	parts := texts(splitLiteral(s.scalar(v).text, ","))
	if slices.ContainsFunc(parts.items, func(part *value) bool { return !part.known() && !reference.MatchString(part.text) }) {
		return &value{kind: lateList, text: `split(",", ` + render(v) + ")"}
	}
	return parts
}
