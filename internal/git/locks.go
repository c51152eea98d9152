package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// RemoveStaleLocks deletes the locks that a killed git left behind. Call
// it only on a repository that Assay owns, while no git runs in it.
func (r *Repo) RemoveStaleLocks() error {
	for _, lock := range []string{"packed-refs.lock", "objects/info/commit-graphs/commit-graph-chain.lock"} {
		if err := os.RemoveAll(filepath.Join(r.CommonDir, lock)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(filepath.Join(r.CommonDir, "refs"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".lock") {
			return err
		}
		return os.Remove(path)
	})
}
