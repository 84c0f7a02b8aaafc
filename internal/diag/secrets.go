package diag

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/funcs"
)

// minSecret is the length of the shortest text that is masked. Masking less would garble every message.
const minSecret = 4

// Secrets is the sensitive text that a run has seen. Providers and functions
// quote their input in errors, so all that is shown goes through Redact.
// The zero value is ready, and it is safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	texts    map[string]bool
	replacer *strings.Replacer
}

// Add notes every string in v, whatever its marks.
func (s *Secrets) Add(v cty.Value) {
	for _, text := range stringsIn(v) {
		s.addText(text)
	}
}

// AddLines is Add that also notes each line of a string, for output that is shown line by line.
func (s *Secrets) AddLines(v cty.Value) {
	for _, text := range stringsIn(v) {
		s.addText(text)
		for line := range strings.Lines(text) {
			s.addText(line)
		}
	}
}

func stringsIn(v cty.Value) (texts []string) {
	if v == cty.NilVal {
		return nil
	}
	v, _ = v.UnmarkDeep()
	for _, leaf := range cty.DeepValues(v) {
		if leaf.IsKnown() && !leaf.IsNull() && leaf.Type() == cty.String {
			texts = append(texts, leaf.AsString())
		}
	}
	return texts
}

func (s *Secrets) addText(text string) {
	text = strings.TrimSpace(text)
	if len(text) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.texts == nil {
		s.texts = map[string]bool{}
	}
	if !s.texts[text] {
		quoted := strconv.Quote(text)
		s.texts[text] = true
		s.texts[quoted[1:len(quoted)-1]] = true
		if strings.ContainsAny(text, "<>&") { // JSON that a Go program writes has these escaped
			encoded, _ := json.Marshal(text)
			s.texts[string(encoded[1:len(encoded)-1])] = true
		}
		s.replacer = nil
	}
}

// AddAt notes the strings of v that lie under paths.
func (s *Secrets) AddAt(v cty.Value, paths []cty.Path) {
	for _, path := range paths {
		if part, err := path.Apply(v); err == nil {
			s.Add(part)
		}
	}
}

// Redact returns text with every secret in it masked.
func (s *Secrets) Redact(text string) string {
	if text == "" {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer == nil {
		var pairs []string
		for _, secret := range slices.SortedFunc(maps.Keys(s.texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, secret, "(sensitive value)")
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

var quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// withoutSecretKeys returns the detail of d. Two of HCL's errors quote a computed key, which
// Redact misses if it was derived from a secret, so it is hidden whenever one is in scope.
func withoutSecretKeys(d *hcl.Diagnostic) string {
	if (d.Summary == "Duplicate object key" || d.Summary == "Inconsistent conditional result types") && secretInScope(d.EvalContext) {
		return quotedText.ReplaceAllLiteralString(d.Detail, "(sensitive value)")
	}
	return d.Detail
}

func secretInScope(scope *hcl.EvalContext) bool {
	for ; scope != nil; scope = scope.Parent() {
		for _, v := range scope.Variables {
			if funcs.IsSensitive(v) || funcs.IsEphemeral(v) {
				return true
			}
		}
	}
	return false
}
