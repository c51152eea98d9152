package e2e

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/testenv"
)

func TestTheDemoRunsToItsEnd(t *testing.T) {
	t.Parallel()
	rig.Shared(t) // It skips where Assay cannot run.
	demo := exec.CommandContext(t.Context(), "sh", "../../deploy/demo.sh", rig.Binary(t))
	demo.Env = rig.Env(t, testenv.SandboxDir(t))
	out, err := demo.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	for _, want := range []string{"TestTotal", "rejected: .*undefined: price.Total.*change 4", "3 landings of 3 changes", "Clean:", "assay submit --approve --wait"} {
		if !regexp.MustCompile(want).Match(out) {
			t.Errorf("the demo never says %q:\n%s", want, out)
		}
	}
}
