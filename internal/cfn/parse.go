package cfn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Template is a parsed CloudFormation template.
type Template struct{ root *value }

// Parse reads a template in JSON or YAML.
func Parse(source []byte) (*Template, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, err
	}
	parse := parseYAML
	if bytes.HasPrefix(bytes.TrimSpace(source), []byte("{")) {
		parse = parseJSON
	}
	root, err := parse(source)
	if err != nil {
		return nil, err
	}
	if !root.get("Resources").is(objectKind) {
		return nil, errors.New("it has no Resources section, so it is not a CloudFormation template")
	}
	return &Template{root}, nil
}

// ParseSynthesized reads a template that CDK wrote, which has no Resources if its stack is empty.
func ParseSynthesized(source []byte) (*Template, error) {
	root, err := parseJSON(source)
	return &Template{root}, err
}

func checkText(s string, line int) error {
	if strings.ContainsAny(s, lateStart+lateEnd) {
		return fmt.Errorf("line %d: the characters U+FDD0 and U+FDD1 are not allowed", line)
	}
	return nil
}

// addMember keeps a null member, so that a repeated key is always noticed.
func addMember(to *value, name string, member *value, line int) error {
	if to.field(name) != nil {
		return fmt.Errorf("line %d: the key %q is there twice", line, name)
	}
	if member != nil {
		member.line = line
	}
	to.fields = append(to.fields, &field{name: name, value: member})
	return checkText(name, line)
}

func parseJSON(source []byte) (*value, error) {
	var whole json.RawMessage
	if err := json.Unmarshal(source, &whole); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(source[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	p := &jsonParser{Decoder: json.NewDecoder(bytes.NewReader(source)), source: source, line: 1}
	p.UseNumber()
	return p.value()
}

// jsonParser reads valid JSON, keeping the order of keys and their lines.
type jsonParser struct {
	*json.Decoder
	source  []byte
	counted int64
	line    int
}

func (p *jsonParser) next() json.Token {
	token, _ := p.Token() // the text is known to be valid
	p.line += bytes.Count(p.source[p.counted:p.InputOffset()], []byte("\n"))
	p.counted = p.InputOffset()
	return token
}

func (p *jsonParser) value() (*value, error) {
	switch token := p.next().(type) {
	case string:
		return text(token), checkText(token, p.line)
	case json.Number:
		return &value{kind: numberKind, text: token.String()}, nil
	case bool:
		return boolean(token), nil
	case json.Delim:
		defer p.next()
		if token == '[' {
			return p.list()
		}
		return p.object()
	}
	return nil, nil
}

func (p *jsonParser) list() (*value, error) {
	out := list()
	for p.More() {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		out.items = append(out.items, item)
	}
	return out, nil
}

func (p *jsonParser) object() (*value, error) {
	out := object()
	for p.More() {
		name, _ := p.next().(string)
		line := p.line
		member, err := p.value()
		if err == nil {
			err = addMember(out, name, member, line)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func parseYAML(source []byte) (*value, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("line %d: a second document begins, and a template is only one", second.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return fromYAML(document.Content[0])
}

// fromYAML also spells out the short forms, such as !Ref.
func fromYAML(node *yaml.Node) (*value, error) {
	v, err := untagged(node)
	name, short := strings.CutPrefix(node.Tag, "!")
	if err != nil || !short || name == "" || name[0] == '!' {
		return v, err
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	call := object()
	return call, addMember(call, name, v, node.Line)
}

// yamlBooleans are those of YAML 1.1, which CloudFormation reads, if they have no quotes and no tag.
var yamlBooleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"false": false, "False": false, "FALSE": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// notDecimal matches the integers of YAML 1.1 in base 2, 8 and 16. Such an account id would silently become another.
var notDecimal = regexp.MustCompile(`^[-+]?0(b[01_]+|[0-7_]+|x[0-9a-fA-F_]+)$`)

func untagged(node *yaml.Node) (*value, error) {
	switch node.Kind {
	case yaml.AliasNode:
		return nil, fmt.Errorf("line %d: CloudFormation allows no YAML aliases", node.Line)
	case yaml.SequenceNode:
		out := list()
		for _, child := range node.Content {
			item, err := fromYAML(child)
			if err != nil {
				return nil, err
			}
			out.items = append(out.items, item)
		}
		return out, nil
	case yaml.MappingNode:
		out := object()
		for i := 0; i < len(node.Content); i += 2 {
			member, err := fromYAML(node.Content[i+1])
			if err == nil {
				err = addMember(out, node.Content[i].Value, member, node.Content[i].Line)
			}
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	if node.Style == 0 && notDecimal.MatchString(node.Value) {
		return nil, fmt.Errorf("line %d: YAML reads %s as a number that is not decimal. Put it in quotes if it is text, or else write it in decimal with no leading zero", node.Line, node.Value)
	}
	if truth, ok := yamlBooleans[node.Value]; ok && (node.Style == 0 || node.Tag == "!!bool") {
		return boolean(truth), nil
	}
	switch node.Tag {
	case "!!null":
		return nil, nil
	case "!!int", "!!float":
		return &value{kind: numberKind, text: node.Value}, nil
	}
	return text(node.Value), checkText(node.Value, node.Line)
}
