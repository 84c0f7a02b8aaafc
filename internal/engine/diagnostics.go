package engine

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

// Info is what a Diagnostic's Extra may hold.
type Info struct {
	Cause Cause
	// Addresses lists the objects that met this same error.
	Addresses []string
}

// Cause tells apart the errors that a caller may want to branch on.
type Cause uint8

// The causes of an error.
const (
	Other Cause = iota
	DeadCredentials
	InDoubt
	// NeedsApproval means that there are changes to approve and nobody to ask.
	NeedsApproval
	Declined
	// TargetChanged is lifted by plan.Request.Retarget.
	TargetChanged
	// Stale means that a saved plan's provider points elsewhere than it did.
	Stale
	Interrupted
)

// collector gathers diagnostics from many goroutines, and keeps one for each cause.
type collector struct {
	secrets *Secrets

	mu     sync.Mutex
	seen   map[diagKey]*hcl.Diagnostic
	unread hcl.Diagnostics
	errors bool
}

type diagKey struct {
	summary, detail string
	subject         hcl.Range
}

func (c *collector) add(diags hcl.Diagnostics) { c.addFor("", diags) }

// addFor records diagnostics that concern one object, and reports whether they hold an error.
func (c *collector) addFor(address string, diags hcl.Diagnostics) bool {
	if len(diags) == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range diags {
		key := diagKey{summary: d.Summary, detail: withoutSecretKeys(d) + suggestion(d)}
		if d.Subject != nil {
			key.subject = *d.Subject
		}
		kept := c.seen[key]
		if kept == nil || kept.Severity == hcl.DiagError && !slices.Contains(c.unread, kept) {
			// The expression and its context stay behind, so that nothing can print their values.
			info := new(Info)
			if given, ok := d.Extra.(*Info); ok {
				*info = *given
			}
			kept = &hcl.Diagnostic{Severity: d.Severity, Summary: d.Summary, Detail: key.detail, Subject: d.Subject, Context: d.Context, Extra: info}
			if c.seen == nil {
				c.seen = map[diagKey]*hcl.Diagnostic{}
			}
			c.seen[key], c.unread = kept, append(c.unread, kept)
		}
		if info, ok := kept.Extra.(*Info); ok && address != "" {
			info.Addresses = append(info.Addresses, address)
		}
		c.errors = c.errors || d.Severity == hcl.DiagError
	}
	return diags.HasErrors()
}

func (c *collector) hasErrors() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.errors
}

// take returns what came in since the last take: warnings first, in the order of the source.
func (c *collector) take() hcl.Diagnostics {
	c.mu.Lock()
	defer c.mu.Unlock()
	var out hcl.Diagnostics
	for _, kept := range c.unread {
		d := *kept
		d.Summary, d.Detail = c.secrets.Redact(d.Summary), c.secrets.Redact(d.Detail)
		if info, ok := d.Extra.(*Info); ok {
			d.Extra = &Info{info.Cause, slices.Compact(slices.Sorted(slices.Values(info.Addresses)))}
		}
		out = append(out, &d)
	}
	c.unread, c.errors = nil, false
	slices.SortStableFunc(out, func(a, b *hcl.Diagnostic) int {
		x, y := cmp.Or(a.Subject, &hcl.Range{}), cmp.Or(b.Subject, &hcl.Range{})
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte), cmp.Compare(a.Detail, b.Detail))
	})
	return out
}

func errorf(subject *hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: subject}}
}

func warningf(subject *hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return asWarnings(errorf(subject, summary, format, args...))
}

func asWarnings(diags hcl.Diagnostics) hcl.Diagnostics {
	out := make(hcl.Diagnostics, len(diags))
	for i, d := range diags {
		warning := *d
		warning.Severity = hcl.DiagWarning
		out[i] = &warning
	}
	return out
}

func because(cause Cause, diags hcl.Diagnostics) hcl.Diagnostics {
	for _, d := range diags {
		d.Extra = &Info{Cause: cause}
	}
	return diags
}
