package secretsprovider

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/corbel-iac/corbel/internal/rotation/database"
	"github.com/corbel-iac/corbel/internal/rotation/function"
	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/rotation/target"
	"github.com/corbel-iac/corbel/internal/rotation/users"
)

// databaseUser is the resource corbel_database_user.
type databaseUser struct{ *connection }

const alternating, single = "alternating", "single"

type userModel struct {
	ID       types.String `tfsdk:"id"`
	SecretID types.String `tfsdk:"secret_id"`
	MasterID string       `tfsdk:"master_secret_id"`
	Username string       `tfsdk:"username"`
	Database *string      `tfsdk:"database"`
	Rotation string       `tfsdk:"rotation"`
	SSL      types.Bool   `tfsdk:"ssl"`
	Roles    []string     `tfsdk:"roles"`
	Grants   []struct {
		Privileges []string `tfsdk:"privileges"`
		Schema     *string  `tfsdk:"schema"`
		Table      *string  `tfsdk:"table"`
		Sequence   *string  `tfsdk:"sequence"`
	} `tfsdk:"grants"`
	Function *string      `tfsdk:"function_arn"`
	Present  types.String `tfsdk:"present_password_wo"`
	Reset    types.Bool   `tfsdk:"reset_existing"`
	Triggers types.Map    `tfsdk:"triggers"`
	Target   types.String `tfsdk:"target_arn"`
	Drift    string       `tfsdk:"drift"`
}

func (*databaseUser) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "corbel_database_user"
}

var isUsername check = func(name string) error {
	if name == "" || database.Original(name) != name {
		return fmt.Errorf("%q cannot be a user's name: it must not be empty or end in _clone, which alternating rotation uses", name)
	}
	return nil
}

var isRole check = func(name string) error {
	if name == database.IAMRole {
		return database.ErrIAMRole
	}
	return nil
}

var isFunction check = func(text string) error {
	if a, err := arn.Parse(text); err != nil || a.Service != "lambda" {
		return fmt.Errorf("%q is not the ARN of a Lambda function", text)
	}
	return nil
}

func (*databaseUser) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	name := schema.StringAttribute{Optional: true, Validators: notEmpty}
	privilege := stringvalidator.RegexMatches(database.PrivilegePattern, `must be one privilege, such as "SELECT" or "ALL"`)
	resp.Schema = schema.Schema{
		Description: "A further login in a PostgreSQL, MySQL or MariaDB database, kept in a secret of its own.",
		Attributes: map[string]schema.Attribute{
			"id":               idAttribute(),
			"secret_id":        schema.StringAttribute{Required: true, Validators: notEmpty, Description: "The secret that is to hold the login."},
			"master_secret_id": schema.StringAttribute{Required: true, Validators: notEmpty, Description: "An attached or AWS-managed secret."},
			"username": schema.StringAttribute{
				Required: true, Validators: []validator.String{isUsername}, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"database": name,
			"rotation": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(alternating),
				Validators: []validator.String{stringvalidator.OneOf(alternating, single)},
			},
			"ssl":   schema.BoolAttribute{Optional: true, Description: "The secret's ssl key. By default, the master's."},
			"roles": schema.SetAttribute{Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.NoNullValues(), setvalidator.ValueStringsAre(notEmpty[0], isRole)}},
			"grants": schema.ListNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"privileges": schema.SetAttribute{Required: true, ElementType: types.StringType, Validators: []validator.Set{
					setvalidator.SizeAtLeast(1), setvalidator.NoNullValues(), setvalidator.ValueStringsAre(privilege),
				}},
				"schema": name,
				"table":  name,
				"sequence": schema.StringAttribute{Optional: true, Validators: []validator.String{
					notEmpty[0], stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName("table")),
				}},
			}}},
			"function_arn":        schema.StringAttribute{Optional: true, Validators: []validator.String{isFunction}, Description: "A rotation function that connects in the provider's place."},
			"present_password_wo": presentPasswordAttribute(),
			"reset_existing":      schema.BoolAttribute{Optional: true, Description: "Takes over a user who exists by giving it a new password."},
			"target_arn":          schema.StringAttribute{Computed: true, Description: "The RDS instance or cluster that the master's secret names, if any."},
			"triggers":            triggersAttribute(),
			"drift":               driftAttribute(),
		},
	}
}

// user returns the declaration, with its grants one privilege or role at a time.
func (m *userModel) user() *users.User {
	u := &users.User{
		Name: m.Username, SecretARN: m.ID.ValueString(), MasterARN: m.MasterID,
		Database: text(m.Database), SSL: m.SSL.ValueBoolPointer(), Alternates: m.Rotation == alternating,
	}
	for _, role := range m.Roles {
		u.Grants = append(u.Grants, database.Grant{Role: role})
	}
	for _, g := range m.Grants {
		for _, privilege := range g.Privileges {
			u.Grants = append(u.Grants, database.Grant{Privilege: privilege, Schema: text(g.Schema), Table: text(g.Table), Sequence: text(g.Sequence)})
		}
	}
	return u
}

// do has the function, or else this process, do the work that needs a connection to the database.
func (m *userModel) do(ctx context.Context, c *client, req users.Request) (users.Result, error) {
	master, err := c.locate(ctx, m.MasterID)
	if err != nil {
		return users.Result{}, fmt.Errorf("reading the master login: %w", err)
	}
	req.User = *m.user()
	req.User.MasterARN = master.ARN
	if req.Action != users.Check {
		req.Patience = c.patience
	}
	if m.Function == nil {
		return users.Do(ctx, c.Client, req)
	}
	if err := c.owns(*m.Function); err != nil {
		return users.Result{}, err
	}
	if req.Action == users.Drop {
		req.Proofs = req.User.Passwords(ctx, c.Client)
	}
	return function.Invoke(ctx, c.AWS, *m.Function, req)
}

// apply reports whether it made the user.
func (m *userModel) apply(ctx context.Context, c *client, old *users.User, present string) (made bool, _ error) {
	info, err := c.locate(ctx, m.SecretID.ValueString())
	if err != nil {
		return false, err
	}
	m.ID = types.StringValue(info.ARN)
	m.Target = types.StringNull()
	if old == nil {
		if err := m.leaveDeletedServer(ctx, c); err != nil {
			return false, err
		}
	}
	m.findTarget(ctx, c)
	result, err := m.do(ctx, c, users.Request{Action: users.Apply, Old: old, Password: present, Reset: m.Reset.ValueBool()})
	return result.Made, err
}

// findTarget keeps the last one known if the master's secret names none now, as in the middle of a destroy.
func (m *userModel) findTarget(ctx context.Context, c *client) {
	if info, v, err := c.Read(ctx, m.MasterID); err == nil {
		if named := target.Named(info.ARN, v.Document); named != "" {
			m.Target = types.StringValue(named)
		}
	}
}

// leaveDeletedServer frees a secret whose user went with its database, and so was never taken out of it.
func (m *userModel) leaveDeletedServer(ctx context.Context, c *client) error {
	info, v, err := c.value(ctx, m.ID.ValueString())
	if err != nil || !target.Deleted(ctx, c.AWS, target.Named(info.ARN, v.Document)) {
		return err
	}
	return c.strip(ctx, info.ARN, m.user().Detach)
}

func (r *databaseUser) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m userModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	present := presentPassword(ctx, req.Config, &resp.Diagnostics)
	var made bool
	ok := r.do(ctx, &resp.Diagnostics, "Cannot create the database user", regionOf(m.SecretID), func(c *client) (err error) {
		made, err = m.apply(ctx, c, nil, present)
		return err
	})
	if ok || made { // a user without its grants is still to be tracked
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *databaseUser) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, old userModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &old)...)
	if r.do(ctx, &resp.Diagnostics, "Cannot change the database user", regionOf(m.SecretID), func(c *client) error {
		if _, err := m.apply(ctx, c, old.user(), ""); err != nil || m.ID.Equal(old.ID) {
			return err
		}
		return c.strip(ctx, old.ID.ValueString(), old.user().Forget)
	}) {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Read keeps a user that is gone in the state, since an update makes again whatever is missing.
func (r *databaseUser) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.unknown() {
		return
	}
	var m userModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	r.do(ctx, &resp.Diagnostics, "Cannot read the database user", regionOf(m.SecretID), func(c *client) (err error) {
		if err := c.owns(m.ID.ValueString()); err != nil {
			return err
		}
		m.findTarget(ctx, c)
		if m.Drift, err = m.user().SecretDrift(ctx, c.Client); err != nil {
			return err
		}
		if m.Drift == "" {
			result, err := m.do(ctx, c, users.Request{Action: users.Check})
			switch {
			case err == nil:
				m.Drift = result.Drift
			case m.Function == nil && !errors.Is(err, database.ErrLogin):
				return err
			case m.user().ServerDeleted(ctx, c.Client):
				m.Drift = users.DatabaseGone
			default: // the plan may be the very one that opens the way, or mends the master or the function
				resp.Diagnostics.AddWarning("The database user was not checked", err.Error())
				resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("target_arn"), m.Target)...)
				return nil
			}
		}
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
		return nil
	})
}

func (r *databaseUser) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m userModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	r.do(ctx, &resp.Diagnostics, "Cannot drop the database user", regionOf(m.SecretID), func(c *client) error {
		if err := c.owns(m.ID.ValueString()); err != nil {
			return err
		}
		// A destroy that was cut short may have deleted both secrets, and then the database.
		if !m.user().ServerDeleted(ctx, c.Client) && !target.Deleted(ctx, c.AWS, m.Target.ValueString()) {
			_, err := m.do(ctx, c, users.Request{Action: users.Drop})
			if errors.Is(err, secret.ErrGone) || errors.Is(err, secret.ErrNoValue) || errors.Is(err, database.ErrIncomplete) || err != nil && m.Function != nil {
				return fmt.Errorf("%w. Dropping a user needs the master login, and its function if it has one: "+
					"restore them, or `state rm` the user if the database is to go too", err)
			} else if err != nil {
				return err
			}
		}
		return c.strip(ctx, m.ID.ValueString(), m.user().Forget)
	})
}
