package run

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/planfile"
	"github.com/corbel-iac/corbel/internal/problem"
	"github.com/corbel-iac/corbel/internal/store"
)

const (
	planKind    = "saved plan"
	maxPlanSize = 2 << 30
	// contentPrefix starts the Head of a plan that is bound to what a state holds,
	// because it was not all in the log: Terraform's or OpenTofu's state, or an emergency file's results.
	contentPrefix = "content:"
)

// names returns the part of a binding that names the run's state, and needs no access to it.
func (r *Run) names() planfile.Binding {
	return planfile.Binding{Stack: r.opts.stackName(), Workspace: r.opts.Workspace, Location: r.States.describe()}
}

// binding describes what a plan of this run would rest on.
func (r *Run) binding(st *State, byContent bool) (planfile.Binding, error) {
	b := r.names()
	b.Corbel = r.opts.Version
	b.ConfigDigest = r.loader.config.Digest()
	b.Providers = map[addr.Provider]string{}
	for p, f := range r.providers.allFactories() {
		if p.IsBuiltIn() {
			continue
		}
		digest, err := f.Digest(r.life.ctx)
		if err != nil {
			return b, err
		}
		b.Providers[p] = digest
	}
	if !byContent {
		head := st.Log.Head()
		b.Lineage = st.Log.Lineage()
		b.Position = head.Position
		b.Head = head.Hash
		return b, nil
	}
	snapshot, err := st.Current.Snapshot()
	b.Head = fmt.Sprintf("%s%x", contentPrefix, sha256.Sum256(snapshot))
	return b, err
}

// Save writes the plan, encrypted for the state's keys.
func (p *Plan) Save(w io.Writer) error {
	if p.seal == nil {
		return errLaterRound
	}
	data, err := planfile.Encode(&planfile.File{Plan: p.plan, Binding: p.binding})
	if err != nil {
		return err
	}
	sealed, err := p.seal(data)
	if err != nil {
		return err
	}
	if _, err = w.Write(sealed); err != nil {
		return problem.Wrap(err, "Failed to write the plan")
	}
	return nil
}

var errLaterRound = problem.New(nil, "Not a first round's plan", "The plan of a later round belongs to the apply that made it. It cannot be saved or applied again.")

// LoadPlan reads what [Plan.Save] wrote. It does not check whether the plan is stale.
func (r *Run) LoadPlan(from io.Reader) (*Plan, error) {
	sealed, err := io.ReadAll(io.LimitReader(from, maxPlanSize))
	switch {
	case err != nil:
		return nil, problem.Wrap(err, "Failed to read the plan")
	case bytes.HasPrefix(sealed, []byte("PK\x03\x04")):
		return nil, problem.New(nil, "Not a Corbel plan", "This looks like a plan that Terraform or OpenTofu saved. Make one with `corbel plan -out=FILE`.")
	case !store.IsSealed(sealed):
		return nil, problem.New(nil, "Not a Corbel plan", "The file is empty, cut short or of another kind. Make a plan with `corbel plan -out=FILE`.")
	}
	data, err := r.keys.unsealPlan(sealed)
	if err != nil {
		return nil, err
	}
	file, err := planfile.Decode(data)
	if err != nil {
		return nil, err
	}
	r.inputs.useSaved(file.Plan)
	r.cdk.noteSaved(file.Plan)
	unchanged := r.loader.load() == nil && r.loader.config.Digest() == file.Binding.ConfigDigest
	p := r.newPlan(file.Plan)
	p.binding = file.Binding
	p.seal = func([]byte) ([]byte, error) { return sealed, nil }
	if p.explain != nil {
		p.explain.Workspace = file.Binding.Workspace
	}
	if !unchanged { // a plan can still be shown after its configuration was edited, or broken
		p.config = nil
	}
	if err := r.providers.provideSchemas(slices.Collect(maps.Keys(file.Binding.Providers))); err != nil {
		return nil, err
	}
	return p, nil
}

// resume starts the session that applies p, unless p is stale.
func (r *Run) resume(p *Plan) (*session, error) {
	if p.plan == nil || p.seal == nil {
		return nil, errLaterRound
	}
	r.inputs.useSaved(p.plan)
	r.cdk.noteSaved(p.plan)
	if err := r.loader.load(); err != nil {
		return nil, err
	}
	// What can be told without the state is told before it is locked or migrated.
	early := p.binding
	early.ConfigDigest = r.loader.config.Digest()
	early.Workspace = r.opts.Workspace
	if err := p.stale(r.names(), p.binding.Differences(early)); err != nil {
		return nil, err
	}
	ses, err := r.startSaved(p)
	if err != nil {
		return nil, err
	}
	now, err := r.binding(ses.state, strings.HasPrefix(p.binding.Head, contentPrefix))
	if err != nil {
		return nil, err
	}
	if p.place != "" && p.place != ses.state.place {
		return nil, p.stale(now, []string{"it was made for another state"})
	}
	return ses, p.stale(now, p.binding.Differences(now))
}

// startSaved starts a session with the inputs and the providers of a saved plan.
func (r *Run) startSaved(p *Plan) (*session, error) {
	if r.pulumi != nil {
		ses, err := r.pulumi.start(Writing)
		if err != nil {
			return nil, err
		}
		for source := range p.binding.Providers {
			if _, err := r.pulumi.factory(source); err != nil {
				return nil, err
			}
		}
		p.eachSensitive(r.Report.secrets.AddLines) // the program may print one before it declares it
		return ses, nil
	}
	variables, err := r.inputs.values(r.loader.config.Root, false)
	if err != nil {
		return nil, err
	}
	var differences []string
	for _, name := range r.inputs.changedVariables(r.loader.config.Root) {
		differences = append(differences, fmt.Sprintf("the variable %q is given another value than the plan holds", name))
	}
	if err := p.stale(r.names(), differences); err != nil {
		return nil, err
	}
	return r.start(variables, Writing)
}

func (p *Plan) stale(now planfile.Binding, differences []string) error {
	if len(differences) == 0 {
		return nil
	}
	return problem.New(ErrStalePlan, "Saved plan is stale", "It can no longer be applied: %s. Nothing was changed. Make a new plan.\n\nMade for: %s\nApplied to: %s",
		strings.Join(differences, "; "), p.binding.State(), now.State())
}
