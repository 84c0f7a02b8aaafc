// Package generate tests the configuration that the built corbel writes, on the real AWS provider.
package generate

import (
	"archive/zip"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

var slowTypes = flag.Bool("slow-types", false, "also import the types that the provider takes minutes to create")

func TestCommonTypesAreImportedWithNoEdit(t *testing.T) {
	t.Parallel()
	tools.Mirror(t)
	cloud := testcloud.StartAWS(t, testcloud.AWSOptions{})
	source := e2e.New(t, map[string]string{"code.zip": zipped(t)}, cloud.Env()...).Copy("testdata")
	if !*slowTypes {
		source.Remove("slow.tf")
	}
	source.Corbel("apply", "-auto-approve", "-parallelism=50").OK()

	var imports strings.Builder
	ids := map[string]any{}
	for _, some := range source.Outputs() {
		maps.Copy(ids, some.(map[string]any))
	}
	made := source.State().Values.RootModule.Resources
	for _, r := range made {
		fmt.Fprintf(&imports, "import {\n  to = %s\n  id = %q\n}\n", r.Address, cmp.Or(ids[r.Type], r.AttributeValues["id"]))
	}
	p := e2e.New(t, map[string]string{"imports.tf": imports.String()}, cloud.Env()...)
	planned := p.Corbel("plan", "-generate-config-out=generated.tf", "-out=import.plan")
	planned.OK().Contains(fmt.Sprint(len(made), " to import, 0 to add"), "0 to destroy")
	p.Corbel("fmt", "-check", "generated.tf").OK()
	p.Corbel("apply", "import.plan").OK()
	p.Corbel("plan", "-detailed-exitcode").OK()
	p.InNoFile("imported-password")
	// Nothing was changed by the import, the secrets least of all.
	source.Corbel("plan", "-detailed-exitcode").OK()

	words := strings.Join(strings.Fields(p.Read("generated.tf")), " ")
	for _, wanted := range []string{`cidr_block = "10.0.0.0/16"`, `bucket = "generated"`, "enable_dns_support = false", `availability_zone = "us-east-1a"`, "policy = jsonencode({", `STAGE = "test"`} {
		if !strings.Contains(words, wanted) {
			t.Errorf("the configuration lacks %s", wanted)
		}
	}
	for _, unwanted := range []string{"tags_all", "name_prefix", "region =", `path = "/"`, "= null", "inline_policy"} {
		if strings.Contains(words, unwanted) {
			t.Errorf("the configuration has %s", unwanted)
		}
	}
}

func zipped(t *testing.T) string {
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	_, err := w.Create("main.py")
	if err = cmp.Or(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}
