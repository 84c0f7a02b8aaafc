package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/token"

	"github.com/corbel-iac/corbel/internal/config"
)

// setting is an argument or block of a CLI configuration file. These are written
// in HCL 1, where `a "b" {}`, `a = { b = {} }` and their JSON form all mean the same.
type setting struct {
	keys  []*ast.ObjectKey
	value ast.Node
}

// parseSettings never quotes the text in an error, since it may hold a token.
func parseSettings(text []byte) (top []setting, err error) {
	if config.CheckNesting("", text) != nil {
		return nil, fmt.Errorf("it is past a limit, such as that of %d levels of nesting", config.MaxNesting)
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && !json.Valid(text) {
		return nil, errors.New("it is not valid JSON")
	}
	defer func() {
		if recover() != nil { // the library panics on a string that it cannot unquote
			top, err = nil, errors.New("a string has an invalid escape sequence")
		}
	}()
	file, err := hcl1.ParseBytes(text)
	if at, ok := errors.AsType[*parser.PosError](err); ok {
		return nil, fmt.Errorf("line %d, column %d: syntax error (quotes must be straight, and a backslash doubled)", at.Pos.Line, at.Pos.Column)
	} else if err != nil {
		return nil, errors.New("syntax error")
	}
	ast.Walk(file.Node, func(n ast.Node) (ast.Node, bool) {
		switch n := n.(type) {
		case *ast.ObjectKey:
			n.Token.Value()
		case *ast.LiteralType:
			n.Token.Value()
		}
		return n, true
	})
	top, _ = settingsOf(file.Node)
	return top, nil
}

func settingsOf(n ast.Node) (list []setting, ok bool) {
	switch n := n.(type) {
	case *ast.ObjectType:
		return settingsOf(n.List)
	case *ast.ObjectList:
		for _, item := range n.Items {
			if len(item.Keys) > 0 {
				list = append(list, setting{item.Keys, item.Val})
			}
		}
		return list, true
	case *ast.ListType:
		for _, element := range n.List {
			more, ok := settingsOf(element)
			if !ok {
				return nil, false
			}
			list = append(list, more...)
		}
		return list, true
	}
	return nil, false
}

func (s setting) name() string {
	name, _ := s.keys[0].Token.Value().(string)
	return name
}

// each visits the settings inside s.
func (s setting) each(visit func(setting) error) error {
	if len(s.keys) > 1 {
		return visit(setting{s.keys[1:], s.value})
	}
	list, ok := settingsOf(s.value)
	if !ok {
		return s.errorf("%s must be a block", s.name())
	}
	for _, inner := range list {
		if err := visit(inner); err != nil {
			return err
		}
	}
	return nil
}

func (s setting) text() (string, error) {
	if l, ok := s.value.(*ast.LiteralType); ok && (l.Token.Type == token.STRING || l.Token.Type == token.HEREDOC) {
		text, _ := l.Token.Value().(string)
		return text, nil
	}
	return "", s.errorf("%s must be a string", s.name())
}

func (s setting) texts() ([]string, error) {
	list, ok := s.value.(*ast.ListType)
	if !ok {
		return nil, s.errorf("%s must be a list of strings", s.name())
	}
	texts := make([]string, len(list.List))
	for i, element := range list.List {
		var err error
		if texts[i], err = (setting{s.keys, element}).text(); err != nil {
			return nil, s.errorf("%s must be a list of strings", s.name())
		}
	}
	return texts, nil
}

func (s setting) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if line := s.keys[0].Pos().Line; line > 0 {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}
