package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/corbel-iac/corbel/internal/backend"
	"github.com/corbel-iac/corbel/internal/diag"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/snippet"
	"github.com/corbel-iac/corbel/internal/store"
)

// The causes that a run's error can match. The root package exports and documents them.
var (
	ErrDeadCredentials = errors.New("a provider's credentials were refused")
	ErrInDoubt         = errors.New("an object is in doubt")
	ErrNeedsApproval   = errors.New("changes need approval")
	ErrDeclined        = errors.New("approval was declined")
	ErrRejected        = errors.New("a policy rejected the plan")
	ErrStalePlan       = errors.New("the plan is stale")
	ErrTargetChanged   = errors.New("a provider points at another target")
	ErrInterrupted     = errors.New("the run was interrupted")
)

// Diagnostic is an error or a warning as users see it, with every secret masked.
type Diagnostic struct {
	tfjson.Diagnostic
	Addresses []string
}

// Describe returns the diagnostics that show err, and the causes that they should match.
// Warnings among them are sent as events instead.
func (r *Reporter) Describe(err error) (shown []Diagnostic, causes []error) {
	if diags, ok := err.(hcl.Diagnostics); ok { //nolint:errorlint // only the outermost error says how it is shown
		failed, _ := errors.AsType[hcl.Diagnostics](r.check(diags))
		for _, d := range failed {
			shown = append(shown, r.diagnostic(d))
			if info, ok := d.Extra.(*diag.Info); ok && causeErrors[info.Cause] != nil {
				causes = append(causes, causeErrors[info.Cause])
			}
		}
		return shown, causes
	}
	summary, detail := r.summarize(err)
	shown = append(shown, r.diagnostic(&hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: detail}))
	causes = append(causes, err)
	if errors.Is(err, backend.ErrDeclined) {
		causes = append(causes, ErrDeclined)
	}
	return shown, causes
}

// summarize gives a summary, and what to do next, to the errors of the layers below.
func (r *Reporter) summarize(err error) (summary, detail string) {
	const keySources = "Keys come from corbel-keys.hcl with the key that `corbel key generate` makes, or from CORBEL_PASSPHRASE, CORBEL_AGE_IDENTITY, CORBEL_AGE_IDENTITY_FILE or CORBEL_KMS_KEY."
	text := problem.Sentence(err.Error())
	if p, ok := errors.AsType[*problem.Error](err); ok && !r.life.interruptedBy(err) {
		return p.Summary, p.Detail
	}
	switch {
	case is[*store.LockedError](err):
		return "Error acquiring the state lock", advise(text, "-lock-timeout", "Try again when it has finished, or wait for it with -lock-timeout=DURATION.")
	case r.life.interruptedBy(err):
		return "Interrupted", "The run was stopped before it had finished: " + cmp.Or(context.Cause(r.life.ctx), r.life.err()).Error() + "."
	case errors.Is(err, store.ErrNoKey):
		return "No key", advise(text, "CORBEL_", keySources)
	case errors.Is(err, store.ErrWrongKey):
		return "Wrong key", advise(problem.Sentence(strings.TrimPrefix(text, "Wrong key: ")), "CORBEL_", keySources+" With none of them, Corbel uses the key file in your configuration folder.")
	case errors.Is(err, backend.ErrNeedsMigration):
		return "The state must be migrated", text
	case is[*store.DamagedError](err):
		return "Damaged data", text
	case is[*store.VersionError](err):
		return "Written by a newer Corbel", text
	}
	for _, mark := range []string{"\n", ". ", "; "} {
		if first, rest, ok := strings.Cut(text, mark); ok && len(first) < 100 {
			return strings.TrimSuffix(first, "."), problem.Sentence(rest)
		}
	}
	summary, detail, _ = strings.Cut(text, "\n")
	return strings.TrimRight(summary, ".:"), detail
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// advise adds advice to text, unless that mentions its topic already.
func advise(text, topic, advice string) string {
	if strings.Contains(text, topic) {
		return text
	}
	return text + "\n\n" + advice
}

func (r *Reporter) diagnostic(d *hcl.Diagnostic) Diagnostic {
	out := Diagnostic{Diagnostic: tfjson.Diagnostic{
		Severity: tfjson.DiagnosticSeverityError, Summary: r.secrets.Redact(d.Summary), Detail: r.citeOrigins(r.secrets.Redact(d.Detail)),
	}}
	if d.Severity == hcl.DiagWarning {
		out.Severity = tfjson.DiagnosticSeverityWarning
	}
	if info, ok := d.Extra.(*diag.Info); ok && len(info.Addresses) > 0 {
		out.Address = info.Addresses[0]
		out.Addresses = info.Addresses
		r.useVocabulary(&out)
	}
	if d.Subject != nil && d.Subject.Filename != "" {
		out.Range, out.Snippet = r.locate(*d.Subject)
		if d.Severity == hcl.DiagError && r.isMisplaced(d.Subject.Filename) {
			out.Detail += "\n\n" + misplacedAdvice
			out.Snippet = nil // it may be a variables file
		}
	}
	if info, ok := d.Extra.(*diag.Info); ok && out.Snippet != nil {
		for _, v := range info.Values {
			out.Snippet.Values = append(out.Snippet.Values, tfjson.DiagnosticExpressionValue{Traversal: v.Reference, Statement: v.Statement})
		}
	}
	return out
}

// locate returns a range as users see it, and its source. Only configuration
// files are quoted: any text in a variables file could be a secret.
func (r *Reporter) locate(at hcl.Range) (*tfjson.Range, *tfjson.DiagnosticSnippet) {
	if origin := r.opts.Files[at.Filename].Origin; origin != nil {
		if name, line := origin(at.Start.Line); name != "" {
			pos := tfjson.Pos{Line: line, Column: 1}
			return &tfjson.Range{Filename: name, Start: pos, End: pos}, nil
		}
	}
	shown := &tfjson.Range{Filename: at.Filename, Start: tfjson.Pos(at.Start), End: tfjson.Pos(at.End)}
	if r.config == nil {
		return shown, nil
	}
	return shown, snippet.Quote(r.config.Files[at.Filename], at, r.config.Secrets(), r.secrets.Redact)
}

// citeOrigins replaces each place in a generated file that text mentions with its origin.
func (r *Reporter) citeOrigins(text string) string {
	for name, file := range r.opts.Files {
		if file.Origin == nil || !strings.Contains(text, name) {
			continue
		}
		// A place is spelt as an hcl.Range is, or as "NAME line N".
		place := regexp.MustCompile(`(^|[\s(])` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(?::| line )(\d+)(?:,\d+-\d+(?:,\d+)?)?`)
		text = place.ReplaceAllStringFunc(text, func(mention string) string {
			parts := place.FindStringSubmatch(mention)
			line, _ := strconv.Atoi(parts[2])
			if from, line := file.Origin(line); from != "" {
				return fmt.Sprintf("%s%s:%d", parts[1], from, line)
			}
			return mention
		})
	}
	return text
}

const misplacedAdvice = "Every file in Options.Files is read as configuration, whatever its name. " +
	"Put a variables file, a rule file or a template in Options.Dir or Options.FS."

// isMisplaced reports whether name is in Options.Files, and looks like something other than configuration.
func (r *Reporter) isMisplaced(name string) bool {
	_, given := r.opts.Files[name]
	return given && !slices.Contains([]string{"", ".tf", ".tofu"}, path.Ext(strings.TrimSuffix(name, ".json")))
}
