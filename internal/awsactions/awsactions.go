// Package awsactions does the little that rules need and the AWS provider cannot
// do. An action uses a provider block's own credentials, and only once it has
// seen that they lead to that block's target.
package awsactions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/awsconfig"
	"github.com/corbel-iac/corbel/internal/rules"
)

const (
	// attempts is low because the engine does the waiting, and says what for.
	attempts = 3
	// callTimeout bounds one Inspect or Run against an endpoint that never answers.
	callTimeout = 2 * time.Minute
)

// New returns the actions by the names that rules give them. env is the provider's environment.
func New(env []string) map[string]rules.Action { return NewIn("", env) }

// NewIn is New for a provider that runs in dir, to which its file arguments are relative.
func NewIn(dir string, env []string) map[string]rules.Action {
	s := &sessions{dir: dir, env: slices.Clone(env)}
	return map[string]rules.Action{
		"aws_service_linked_role": action{s, inspectLinkedRole, createLinkedRole},
		"aws_restore_secret":      action{s, inspectSecret, restoreSecret},
		"aws_db_cluster_status":   action{s, inspectCluster, onlyInspects},
		"aws_api_deployments":     action{s, listDeployments, onlyInspects},
		"aws_instance_profiles":   action{s, listInstanceProfiles, onlyInspects},
	}
}

type action struct {
	sessions *sessions
	inspect  func(context.Context, aws.Config, rules.ActionRequest) (rules.Finding, error)
	run      func(context.Context, aws.Config, rules.ActionRequest) error
}

// Inspect reuses a checked session, as it is called before every create of some types.
func (a action) Inspect(ctx context.Context, req rules.ActionRequest) (_ rules.Finding, err error) {
	defer a.sessions.forgetAfter(&err)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s, ok := a.sessions.take(req); ok {
		if found, err := a.inspectIn(ctx, s, req); !awsconfig.IsRefusal(err) {
			return found, err
		}
		a.sessions.processes.Forget()
	}
	s, err := a.sessions.open(ctx, req)
	if err != nil {
		return rules.Finding{}, err
	}
	return a.inspectIn(ctx, s, req)
}

func (a action) inspectIn(ctx context.Context, s session, req rules.ActionRequest) (rules.Finding, error) {
	found, err := a.inspect(ctx, s.aws, req)
	if err == nil { // after an error the credentials may be stale, so they are read again
		a.sessions.keep(s)
	}
	return found, err
}

// Run always checks the target afresh.
func (a action) Run(ctx context.Context, req rules.ActionRequest) (err error) {
	defer a.sessions.forgetAfter(&err)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s, err := a.sessions.open(ctx, req)
	if err != nil {
		return err
	}
	return a.run(ctx, s.aws, req)
}

// session is a provider block's credentials, seen to lead to target.
type session struct {
	block  cty.Value
	target string
	aws    aws.Config
}

type sessions struct {
	dir string
	env []string

	processes awsconfig.Processes

	mu   sync.Mutex
	idle []session
}

func (ss *sessions) take(req rules.ActionRequest) (session, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for i, s := range ss.idle {
		if s.target == req.Target && req.Config.Type() != cty.NilType && s.block.RawEquals(req.Config) {
			ss.idle = slices.Delete(ss.idle, i, i+1)
			return s, true
		}
	}
	return session{}, false
}

// forgetAfter has a credential_process run again after an error, as its credentials may be stale.
func (ss *sessions) forgetAfter(err *error) {
	if *err != nil {
		ss.processes.Forget()
	}
}

func (ss *sessions) keep(s session) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.idle = append(ss.idle, s)
}

func (ss *sessions) open(ctx context.Context, req rules.ActionRequest) (session, error) {
	settings, err := settingsOf(req.Config)
	if err != nil {
		return session{}, err
	}
	settings.Dir, settings.Env, settings.MaxRetries = ss.dir, ss.env, attempts
	settings.Processes = &ss.processes
	cfg, err := awsconfig.Load(ctx, settings)
	if err != nil {
		return session{}, err
	}
	if req.Target != "" {
		err = checkTarget(ctx, cfg, settings.STSRegion, req.Target)
	}
	return session{req.Config, req.Target, cfg}, err
}

// checkTarget works out the fingerprint as the built-in rule does.
func checkTarget(ctx context.Context, cfg aws.Config, stsRegion, want string) error {
	who, err := sts.NewFromConfig(inRegion(cfg, stsRegion)).GetCallerIdentity(ctx, nil)
	if err != nil {
		return failure("asking AWS whose credentials the provider has", err)
	}
	caller, err := arn.Parse(aws.ToString(who.Arn))
	if err != nil {
		return fmt.Errorf("reading whose credentials the provider has: %w", err)
	}
	if got := caller.Partition + "/" + aws.ToString(who.Account) + "/" + cfg.Region; got != want {
		return fmt.Errorf("the provider block's credentials lead to %s, not to %s, so nothing was done; check its credentials and region", got, want)
	}
	return nil
}

func inRegion(cfg aws.Config, region string) aws.Config {
	if region != "" {
		cfg.Region = region
	}
	return cfg
}

func hasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

func failure(doing string, err error) error {
	if hasCode(err, "AccessDenied", "AccessDeniedException") {
		return fmt.Errorf("%s: %w: %w", doing, rules.ErrDenied, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func param(req rules.ActionRequest, name string) (string, error) {
	if req.Params[name] == "" {
		return "", fmt.Errorf("the rule gives its action no %q in params", name)
	}
	return req.Params[name], nil
}
