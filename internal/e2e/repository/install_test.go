package repository

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/zip"

	"github.com/assay/assay/internal/e2e/rig"
)

// `go install PACKAGE@VERSION` builds from the module's zip, not from a checkout.
func TestTheModulesZipHoldsAllThatGoInstallNeeds(t *testing.T) {
	t.Parallel()
	module, err := modfile.Parse("go.mod", []byte(read(t, "go.mod")), nil)
	rig.Must(t, err)
	if len(module.Replace)+len(module.Exclude) > 0 {
		t.Error("go install refuses a module with a replace or exclude directive")
	}

	// Its error may only be the size of ignored builds.
	zipped, _ := zip.CheckDir(root)
	if len(zipped.Invalid) > 0 {
		t.Errorf("a module cannot hold %v", zipped.Invalid)
	}
	embedded := strings.Fields(run(t, nil, "go", "list", "-f", "{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}", "./..."))
	if len(embedded) == 0 {
		t.Fatal("go lists no embedded file")
	}
	for _, file := range embedded {
		if file = path.Join(root, strings.TrimPrefix(file, module.Module.Mod.Path)); !slices.Contains(zipped.Valid, filepath.FromSlash(file)) {
			t.Errorf("the zip leaves out %s, which is embedded", file)
		}
	}
}

func TestTheReleaseConfigurationIsValid(t *testing.T) {
	t.Parallel()
	run(t, nil, "goreleaser", "check")
}
