package ui

import (
	"cmp"
	"slices"
	"strings"
)

// step is one name of an address, with its key: `web` and `["a"]`.
type step struct{ name, key string }

// splitAddress cuts an address at the dots outside its keys.
func splitAddress(address string) []step {
	var steps []step
	for address != "" {
		end := strings.IndexAny(address, ".[")
		if end < 0 {
			end = len(address)
		}
		s := step{name: address[:end]}
		s.key = address[end : end+keyLength(address[end:])]
		steps, address = append(steps, s), strings.TrimPrefix(address[end+len(s.key):], ".")
	}
	return steps
}

// keyLength measures the key in brackets that text starts with, if it does.
func keyLength(text string) int {
	if !strings.HasPrefix(text, "[") {
		return 0
	}
	quoted := false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			return i + 1
		}
	}
	return len(text)
}

func joinSteps(steps []step) string {
	parts := make([]string, len(steps))
	for i, s := range steps {
		parts[i] = s.name + s.key
	}
	return strings.Join(parts, ".")
}

// compareAddresses orders addresses as a plan does, with [2] before [10].
func compareAddresses(a, b string) int {
	return slices.CompareFunc(splitAddress(a), splitAddress(b), func(x, y step) int {
		longer := 0
		if !strings.HasPrefix(x.key, `["`) && !strings.HasPrefix(y.key, `["`) {
			longer = cmp.Compare(len(x.key), len(y.key))
		}
		return cmp.Or(cmp.Compare(x.name, y.name), longer, cmp.Compare(x.key, y.key))
	})
}

// withoutKeys gives the address of an instance's block.
func withoutKeys(address string) string {
	steps := splitAddress(address)
	for i := range steps {
		steps[i].key = ""
	}
	return joinSteps(steps)
}

// moduleSteps counts the leading steps that name modules.
func moduleSteps(steps []step) int {
	n := 0
	for n+1 < len(steps) && steps[n].name == "module" {
		n += 2
	}
	return n
}

// scopes returns the addresses that take an instance in: its own, and those of
// its resource and its modules, with and without keys.
func scopes(address string) map[string]bool {
	all := map[string]bool{}
	steps := splitAddress(address)
	modules := moduleSteps(steps)
	for n := 1; n <= len(steps); n++ {
		if n == len(steps) || n <= modules && n%2 == 0 {
			scope := joinSteps(steps[:n])
			all[scope], all[strings.TrimSuffix(scope, steps[n-1].key)], all[withoutKeys(scope)] = true, true, true
		}
	}
	return all
}
