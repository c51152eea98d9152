package git

import (
	"testing"

	"github.com/assay/assay/internal/proof"
)

func TestAGitThatCannotMergeWithoutACheckoutIsRefused(t *testing.T) {
	t.Parallel()
	for banner, old := range map[string]bool{
		"git version 2.34.1": true, "git version 1.99.0": true, "something else": true,
		"git version 2.38.0": false, "git version 2.39.5 (Apple Git-154)": false, "git version 3.0.0": false,
	} {
		if err := checkVersion(banner); proof.HasCode(err, proof.CodeGitTooOld) != old {
			t.Errorf("%s: got %v", banner, err)
		}
	}
	if _, err := Version(t.Context()); err != nil {
		t.Error(err)
	}
}
