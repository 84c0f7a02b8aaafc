package corbel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/corbel-iac/corbel/internal/install/registrytest"
)

func TestAnAbsolutePathFindsTheDiskAndThenFS(t *testing.T) {
	p := newProject(t, "")
	p.write("both.txt", "disk")
	p.write("made.log", "made")
	p.FS = fstest.MapFS{"both.txt": {Data: []byte("fs")}, "main.tf": {Data: []byte(`
locals { dir = abspath(path.module) }
output "o" {
  value = join(" ", concat(
    [file("${local.dir}/both.txt"), file("${local.dir}/made.log"), tostring(fileexists("made.log"))],
    tolist(fileset(local.dir, "*.tf")), tolist(fileset(local.dir, "*.log")), tolist(fileset(".", "*.log")),
  ))
}`)}}
	if got := p.apply().Outputs["o"].Value.AsString(); got != "disk made false main.tf made.log" {
		t.Errorf("got %q", got)
	}
}

func TestAFetchedModuleReadsItsOwnFilesBesideFS(t *testing.T) {
	archive := registrytest.Zip(t, map[string]string{
		"main.tf": `output "o" { value = file("${path.module}/${one(fileset(path.module, "*.txt"))}") }`, "t.txt": "fetched",
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	defer server.Close()
	for _, dataDir := range []string{"", t.TempDir()} {
		p := newProject(t, "")
		p.DataDir = dataDir
		p.FS = fstest.MapFS{"main.tf": {Data: []byte(`
module "m" { source = "` + server.URL + `/m.zip" }
output "o" { value = module.m.o }`)}}
		if got := p.apply().Outputs["o"].Value.AsString(); got != "fetched" {
			t.Errorf("got %q", got)
		}
	}
}

func TestFilesSayThatTheyHoldOnlyConfiguration(t *testing.T) {
	for name, text := range map[string]string{
		"terraform.tfvars": `word = "hunter2"`, "a.auto.tfvars.json": `{"word": "hunter2"}`, "tpl.txt": "hello, world", "broken.tf": "a = 1",
	} {
		p := newProject(t, twoObjects)
		p.Files = map[string]File{name: {Text: []byte(text)}}
		_, err := p.tryPlan()
		d, misplaced := p.fails(err, nil, name)[0], name != "broken.tf"
		if strings.Contains(d.Detail, "Options.Files") != misplaced || (d.Snippet == nil) != misplaced {
			t.Errorf("got %v, with the snippet %v", d, d.Snippet)
		}
	}
}
