// Package secretsprovider is the provider corbel/corbel, which keeps a database
// and its secret in agreement. No password passes through a plan or a state.
package secretsprovider

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

// Server returns a new provider, for one provider block. It reads env, as
// NAME=VALUE, and never the process's environment. Relative paths start at env's PWD.
func Server(version string, env []string) tfprotov6.ProviderServer { return Servers(version, env)() }

// Servers is Server for a host that starts a provider again. The same settings must then lead to the same account.
func Servers(version string, env []string) func() tfprotov6.ProviderServer {
	accounts := new(sync.Map)
	return func() tfprotov6.ProviderServer {
		conn := &connection{env: env, accounts: accounts}
		return providerserver.NewProtocol6(&corbel{version, conn, &packer{connection: conn, version: version}})()
	}
}

// Serve runs the provider as a plugin, until its host ends it.
func Serve(version string, env []string) error {
	// After -chdir the inherited PWD is not where the plugin runs.
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })
	return tf6server.Serve("registry.terraform.io/corbel/corbel", func() tfprotov6.ProviderServer { return Server(version, env) })
}

type corbel struct {
	version string
	conn    *connection
	packer  *packer
}

func (c *corbel) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "corbel"
	resp.Version = c.version
}

func (*corbel) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := schema.StringAttribute{Optional: true}
	hidden := schema.StringAttribute{Optional: true, Sensitive: true}
	duration := schema.StringAttribute{Optional: true, Validators: []validator.String{isDuration}}
	list := schema.ListAttribute{Optional: true, ElementType: types.StringType}
	block := func(attributes map[string]schema.Attribute) schema.Block {
		return schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes}}
	}
	resp.Schema = schema.Schema{
		Description: "Generates database logins in Secrets Manager, attaches them to databases and adds users.",
		Attributes: map[string]schema.Attribute{
			"region": text, "profile": text, "access_key": text, "secret_key": hidden, "token": hidden,
			"shared_config_files": list, "shared_credentials_files": list,
			"database_ca_bundle": text, "database_timeout": duration,
		},
		Blocks: map[string]schema.Block{
			"assume_role": block(map[string]schema.Attribute{
				"role_arn": text, "session_name": text, "external_id": text, "source_identity": text, "duration": duration,
				"policy": text, "policy_arns": list, "transitive_tag_keys": list,
				"tags": schema.MapAttribute{Optional: true, ElementType: types.StringType},
			}),
			"endpoints": block(map[string]schema.Attribute{
				"secretsmanager": text, "sts": text, "rds": text, "redshift": text, "redshiftserverless": text, "lambda": text,
			}),
		},
	}
}

// Configure makes no request, so that a plan needs no credentials until something is read.
func (c *corbel) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	if !req.Config.Raw.IsFullyKnown() {
		c.conn.configure(nil)
		return
	}
	var config providerConfig
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	c.conn.configure(&config)
}

func (c *corbel) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &secretValue{c.conn} },
		func() resource.Resource { return &generatedSecret{c.conn} },
		func() resource.Resource { return &attachment{c.conn} },
		func() resource.Resource { return &databaseUser{c.conn} },
		func() resource.Resource { return lastValues{} },
	}
}

func (c *corbel) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &managedSecret{c.conn} },
		func() datasource.DataSource { return &packageFacts{c.packer} },
	}
}

func (c *corbel) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{
		func() ephemeral.EphemeralResource { return &liveValue{c.conn} },
		func() ephemeral.EphemeralResource { return &packageFile{c.packer} },
	}
}
