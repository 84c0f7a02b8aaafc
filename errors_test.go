package corbel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/corbel-iac/corbel/internal/provider/providertest"
	"github.com/corbel-iac/corbel/internal/testcloud"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

// overdue is a context whose deadline has passed, but which ends only with the one inside it.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func (c overdue) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTheEndOfTheContextRecordsTheCallInFlight(t *testing.T) {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded} {
		p, objects := newDemoProject(t, `
resource "demo_file" "slow" {
  name      = "slow"
  on_create = "block"
}
resource "demo_file" "next" { name = "after-${demo_file.slow.name}" }`)
		ctx, cancel := context.WithCancel(t.Context())
		if errors.Is(cause, context.DeadlineExceeded) {
			ctx = overdue{ctx}
		}
		var releasing sync.WaitGroup
		releasing.Go(func() {
			for ctx.Err() == nil {
				if _, err := os.Stat(filepath.Join(objects, "slow.blocked")); err == nil {
					break
				}
				time.Sleep(5 * time.Millisecond)
			}
			cancel()
			_ = os.WriteFile(filepath.Join(objects, "slow.release"), nil, 0o600)
		})
		result, err := p.stack().Apply(ctx, ApplyOptions{AutoApprove: true})
		cancel()
		releasing.Wait()
		diags := p.fails(err, ErrInterrupted, "")
		if p.holds("demo_file.slow"); !errors.Is(err, cause) || len(diags) != 1 || result.Added != 1 || len(p.state().InDoubt()) > 0 {
			t.Errorf("got %+v and %v", result, err)
		}
	}
}

func TestADeadlineThatACallbackNoticesFirstIsAnInterruption(t *testing.T) {
	p := newProject(t, twoObjects)
	p.Credentials = map[string]func(context.Context) (string, error){"word": func(context.Context) (string, error) { return "", context.DeadlineExceeded }}
	_, err := p.stack().Plan(overdue{t.Context()}, PlanOptions{})
	p.fails(err, ErrInterrupted, "deadline exceeded")
	if _, err := p.tryPlan(); err == nil || errors.Is(err, ErrInterrupted) {
		t.Errorf("the callback's own timeout gave %v", err)
	}
}

func TestAChangedTargetNeedsRetarget(t *testing.T) {
	p, objects := newDemoProject(t, `resource "demo_file" "x" { name = "a" }`)
	p.write("demo.corbel.hcl", fmt.Sprintf("provider %q {\n target { fingerprint = config.dir }\n}", providertest.Source))
	p.apply()
	providers := p.files()[filepath.Join(p.Dir, "providers.tf")]
	p.write("providers.tf", strings.Replace(providers, fmt.Sprintf("%q", objects), fmt.Sprintf("%q", t.TempDir()), 1))
	_, err := p.tryApply()
	p.fails(err, ErrTargetChanged, objects)
	result, err := p.stack().Apply(t.Context(), ApplyOptions{AutoApprove: true, PlanOptions: PlanOptions{Retarget: true}})
	if p.ok(err); result.Added != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestAWriterThatLostItsLockConflicts(t *testing.T) {
	p := newProject(t, twoObjects)
	p.Store = MemoryStore()
	_, err := p.stack().Apply(t.Context(), ApplyOptions{Approve: func(ctx context.Context, _ *Plan, _ []Change) (bool, error) {
		p.ok(p.stack().ForceUnlock(ctx))
		p.Variables = map[string]any{"word": "theirs"}
		p.apply()
		return true, nil
	}})
	p.fails(err, ErrConflict, "")
	p.converged()
}

func TestAFailedRenewalMatchesItsFunctionsError(t *testing.T) {
	tools.Provider(t, "cloudflare")
	p, sealed, asked := newProject(t, zoneConfig), errors.New("the vault is sealed"), false
	p.setenv(testcloud.StartCloudflare(t).Env()...)
	p.Variables = map[string]any{"zone": "zone"}
	p.Credentials = map[string]func(context.Context) (string, error){"token": func(context.Context) (string, error) {
		if asked {
			return "", sealed
		}
		asked = true
		return strings.Repeat("a", 40), nil
	}}
	_, err := p.tryApply()
	p.fails(err, ErrDeadCredentials, "")
	p.fails(err, sealed, sealed.Error())
}

func TestPrintingAStackShowsNoSecret(t *testing.T) {
	p := newProject(t, "")
	p.Variables = map[string]any{"password": "hunter2"}
	p.setenv("CORBEL_PASSPHRASE=hunter2")
	if shown := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s", p.stack()); strings.Contains(shown, "hunter2") || !strings.Contains(shown, p.Dir) {
		t.Errorf("got %s", shown)
	}
}
