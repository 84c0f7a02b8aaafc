package pulumi

import (
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/funcs"
	"github.com/corbel-iac/corbel/internal/pulumi/property"
)

// noteSecrets has the sensitive parts of v masked from now on.
func (h *handler) noteSecrets(v cty.Value) {
	if !funcs.IsSensitive(v) {
		return
	}
	for _, part := range cty.DeepValues(v) {
		if part.HasMark(funcs.Sensitive) {
			h.pass.Host.Diags.Secrets.AddLines(part)
		}
	}
}

// markSettings marks each string of v that holds a secret setting. A program may read one as plain text, and a plan would show that.
func (h *handler) markSettings(v cty.Value) cty.Value {
	if h.secretSettings == nil {
		return v
	}
	whole := h.project.Secrets()
	marked, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // the function has no error
		if part.Type() != cty.String || part.IsMarked() || !part.IsKnown() || part.IsNull() {
			return part, nil
		}
		// A secret that is too short to look for within a text may still be the whole of one.
		text := part.AsString()
		holds := h.secretSettings.Redact(text) != text || text != "" && slices.Contains(whole, text)
		if holds && text != property.Asset && text != property.Archive {
			return part.Mark(funcs.Sensitive), nil
		}
		return part, nil
	})
	return marked
}

// secretsOf returns nil if there are none.
func secretsOf(texts []string) *diag.Secrets {
	if len(texts) == 0 {
		return nil
	}
	secrets := new(diag.Secrets)
	for _, text := range texts {
		secrets.Add(cty.StringVal(text))
	}
	return secrets
}

// heldLines is what a dry run has printed. It is shown at the end, since
// Corbel learns of a secret that the program makes only once that is declared.
type heldLines struct {
	mu    sync.Mutex
	lines []string
	size  int
}

// maxHeld bounds the memory for a program that never stops printing.
const maxHeld = 16 << 20

// add holds a line, and reports whether there is room for more.
func (h *heldLines) add(line string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines, line)
	h.size += len(line) + 1
	return h.size < maxHeld
}

func (h *heldLines) take() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	lines := h.lines
	h.lines = nil
	h.size = 0
	return lines
}
