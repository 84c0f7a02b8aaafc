//go:build unix

package differential

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/corbel-iac/corbel/internal/e2e"
	"github.com/corbel-iac/corbel/internal/testcloud"
)

// filesOn returns the text of each file in a host's home, less the provisioners' own scripts.
func filesOn(t *testing.T, host *testcloud.SSH) map[string]string {
	files, home := map[string]string{}, os.DirFS(host.Home)
	err := fs.WalkDir(home, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, "script-") {
			return err
		}
		data, err := fs.ReadFile(home, name)
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestProvisionersOverSSH(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"corbel", "tofu"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			host := testcloud.StartSSH(t)
			p := e2e.New(t, map[string]string{"key": host.PrivateKey}, env...).Copy("testdata/remote")
			p.Setenv(fmt.Sprint("TF_VAR_port=", host.Port), "TF_VAR_password="+host.Password, "TF_VAR_status=3")
			p.Run(program, "init").OK()

			p.Run(program, "apply", "-auto-approve", "-no-color").Exit(1).Contains("remote-exec provisioner error", "status 3")
			p.Setenv("TF_VAR_status=0")
			p.Run(program, "apply", "-auto-approve", "-no-color").OK().
				Contains("is tainted", "(remote-exec): hello from web", "output suppressed").Lacks(host.Password)
			p.Run(program, "plan", "-detailed-exitcode").Exit(0)
			p.Run(program, "destroy", "-auto-approve").OK()

			want := map[string]string{
				"name": "web", "copied.conf": "a\n", "whole/conf/a.conf": "a\n", "whole/conf/sub/b.conf": "b\n", "inside/a.conf": "a\n", "inside/sub/b.conf": "b\n",
				"secret": host.Password + "\n", "log": "inline\ninline\nscript\ngone\n",
			}
			if got := filesOn(t, host); !maps.Equal(got, want) {
				t.Errorf("the host holds %q, want %q", got, want)
			}
		})
	}
}
