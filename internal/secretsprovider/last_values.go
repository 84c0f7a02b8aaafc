package secretsprovider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// lastValues is the resource corbel_last_values. It lives in the state alone.
type lastValues struct{}

type lastValuesModel struct {
	Values types.Map `tfsdk:"values"`
	Last   types.Map `tfsdk:"last"`
}

func (lastValues) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "corbel_last_values"
}

func (lastValues) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "Lets a module tell an input that was removed from one that was never given.",
		Attributes: map[string]schema.Attribute{
			"values": schema.MapAttribute{Required: true, ElementType: types.StringType},
			"last":   schema.MapAttribute{Computed: true, ElementType: types.StringType, Description: "Each key that values has ever had, with its last value other than null, if any."},
		},
	}
}

// over returns the values laid over earlier ones. A null one replaces nothing.
func (m lastValuesModel) over(earlier types.Map) types.Map {
	if m.Values.IsUnknown() {
		return m.Values
	}
	last := map[string]attr.Value{}
	maps.Copy(last, earlier.Elements())
	for key, value := range m.Values.Elements() {
		if !value.IsNull() || last[key] == nil {
			last[key] = value
		}
	}
	return types.MapValueMust(types.StringType, last)
}

// ModifyPlan gives the result in the plan, so that a count can depend on it.
func (lastValues) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var m, old lastValuesModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &old)...)
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("last"), m.over(old.Last))...)
}

// Create and Update store the plan, which is made again once the values are known.
func (lastValues) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (lastValues) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (lastValues) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (lastValues) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
