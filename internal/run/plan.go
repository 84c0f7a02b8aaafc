package run

import (
	"context"

	"github.com/corbel-iac/corbel/internal/config"
	"github.com/corbel-iac/corbel/internal/explain"
	"github.com/corbel-iac/corbel/internal/jsonplan"
	"github.com/corbel-iac/corbel/internal/plan"
	"github.com/corbel-iac/corbel/internal/planfile"
	"github.com/corbel-iac/corbel/internal/problem"
)

// Plan is one round's changes, with what it takes to show, explain, save and apply them.
// Its fields stay unexported, since the root package's Plan is defined as this type.
type Plan struct {
	plan *plan.Plan
	// config is nil for a saved plan whose configuration has changed since.
	config  *config.Config
	schemas jsonplan.Schemas
	// explain is nil once the plan has been explained.
	explain *explain.Options
	// vocabulary is nil for a configuration in HCL.
	vocabulary Vocabulary
	binding    planfile.Binding
	// seal is nil for the plan of a later round, which cannot be saved.
	seal func([]byte) ([]byte, error)
	// place is that of a state that did not exist yet. It is not saved, so that a plan file can move with its folder.
	place string
}

// Plan makes a plan. It takes no lock.
func (r *Run) Plan(req plan.Request) (*Plan, error) {
	ses, err := r.loadAndStart(Reading, req.Mode != plan.Destroy)
	if err != nil {
		return nil, err
	}
	return r.plan(ses, req)
}

// plan makes a first round's plan, bound to the session's state.
func (r *Run) plan(ses *session, req plan.Request) (*Plan, error) {
	if err := r.requireHCL("A program runs as a whole, so -target and -exclude serve only to destroy."); err != nil && req.Targeted() && req.Mode != plan.Destroy {
		return nil, err
	}
	st := ses.state
	made, diags := ses.engine.Plan(r.life.ctx, st.Current, req)
	if err := r.Report.check(diags); err != nil {
		return nil, err
	}
	if err := r.cdk.checkReplacements(made); err != nil {
		return nil, err
	}
	binding, err := r.binding(st, st.foreign || st.recovered)
	if err != nil {
		return nil, err
	}
	log := st.Log
	p := r.newPlan(made)
	p.binding = binding
	p.seal = func(data []byte) ([]byte, error) { return log.Seal(planKind, data) }
	if st.foreign {
		p.seal = func(data []byte) ([]byte, error) { return r.keys.sealTrial(log, data) }
	}
	if !st.Exists() {
		p.place = st.place
	}
	return p, nil
}

func (r *Run) newPlan(made *plan.Plan) *Plan {
	p := &Plan{plan: made, config: r.loader.config, schemas: r.providers.schema, vocabulary: r.vocabulary(made.Prior)}
	if r.pulumi != nil {
		return p
	}
	p.explain = &explain.Options{
		Config: r.loader.config, Schemas: r.providers.schema, Functions: r.opts.functions(), Workspace: r.opts.Workspace, WorkingDir: r.opts.WorkingDir,
	}
	return p
}

// ExpectsRetained reports whether a destroy that leaves objects is a success, as it is to Pulumi and CloudFormation.
func (p *Plan) ExpectsRetained() bool { return p.vocabulary != nil }

// Contents returns the changes, the deferrals and the request.
func (p *Plan) Contents() *plan.Plan { return p.plan }

// Names returns those of the stack and the workspace. The plan of a later round has none.
func (p *Plan) Names() (stack, workspace string) { return p.binding.Stack, p.binding.Workspace }

// Sources returns the configuration, which is nil if it has changed since the plan was saved, and the providers' schemas.
func (p *Plan) Sources() (*config.Config, jsonplan.Schemas) { return p.config, p.schemas }

// Vocabulary is nil for a configuration in HCL.
func (p *Plan) Vocabulary() Vocabulary { return p.vocabulary }

// Explain returns the same plan with the causes of its changes.
func (p *Plan) Explain(ctx context.Context) (*Plan, error) {
	if p.explain == nil || p.plan.Mode != plan.Normal {
		return p, nil
	}
	if p.config == nil {
		return nil, problem.New(ErrStalePlan, "Saved plan is stale", "The configuration has changed since the plan was made, so it cannot say why. Check out that configuration, or make a new plan.")
	}
	withCauses, err := explain.Plan(ctx, p.plan, *p.explain)
	if err != nil {
		return nil, err
	}
	explained := *p
	explained.plan = withCauses
	explained.explain = nil
	return &explained, nil
}

// JSON returns the plan in the format of `show -json`, explained if it can be.
func (p *Plan) JSON() ([]byte, error) {
	if p.config != nil {
		var err error
		if p, err = p.Explain(context.Background()); err != nil {
			return nil, err
		}
	}
	return jsonplan.Plan(p.plan, p.config, p.schemas)
}
