package secretsprovider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestLastValuesOutliveTheirRemoval(t *testing.T) {
	type values = map[string]attr.Value
	text := types.StringValue
	null := types.StringNull()
	unknown := types.StringUnknown()
	earlier := values{"dropped": text("a"), "nulled": text("b"), "changed": text("c"), "given": null}
	now := values{"nulled": null, "changed": text("d"), "given": text("e"), "never": null, "later": unknown}
	want := values{"dropped": text("a"), "nulled": text("b"), "changed": text("d"), "given": text("e"), "never": null, "later": unknown}

	got := lastValuesModel{Values: types.MapValueMust(types.StringType, now)}.over(types.MapValueMust(types.StringType, earlier))
	if !got.Equal(types.MapValueMust(types.StringType, want)) {
		t.Errorf("got %s", got)
	}
}
