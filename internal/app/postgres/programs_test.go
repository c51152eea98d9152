package postgres

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/assay/assay/internal/proof"
)

func TestABackupUsesTheServersOwnVersionAndNeedsNoServerInstalled(t *testing.T) {
	root, usual := t.TempDir(), versionedFolders
	t.Cleanup(func() { versionedFolders = usual })
	versionedFolders = []string{filepath.Join(root, "*", "bin")}
	t.Setenv("PATH", "")
	t.Setenv(BinEnv, "")
	dump := filepath.Join(root, "dump")
	if err := Dump(t.Context(), 15, "postgres://db", dump); !proof.HasCode(err, proof.CodePostgresMissing) {
		t.Errorf("with nothing installed, got %v", err)
	}
	for _, version := range []string{"15", "17"} {
		bin := filepath.Join(root, version, "bin")
		script := "#!/bin/sh\nfor file; do :; done\nprintf " + version + ` > "$file"`
		if err := errors.Join(os.MkdirAll(bin, 0o755), os.WriteFile(filepath.Join(bin, "pg_dump"), []byte(script), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	for server, want := range map[int]string{15: "15", 16: "17", 17: "17"} {
		err := Dump(t.Context(), server, "postgres://db", dump)
		if used, _ := os.ReadFile(dump); err != nil || string(used) != want {
			t.Errorf("a server of version %d was dumped by %q, want %s: %v", server, used, want, err)
		}
	}
}
