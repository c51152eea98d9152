// Package app wires Assay's parts into the three servers that the CLI starts:
// a hub, a worker, and both together on an embedded NATS and a child PostgreSQL.
package app

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/assay/assay/internal/proof"
)

// folder is a data folder that this process alone uses.
type folder struct {
	dir  string
	lock *flock.Flock
}

// claim creates a data folder and locks it. The kernel frees the lock, however the process ends.
func claim(dir string) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked := false
	if err == nil {
		locked, err = f.lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "cannot use the data folder: %w", err)
	case !locked:
		return nil, proof.Errorf(proof.Usage, proof.CodeAlreadyRunning, "another Assay is already running on %s: stop it, or give this one another --data", dir)
	}
	if err = checkFormat(dir); err == nil {
		err = markFormat(dir)
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

func (f *folder) release() { _ = f.lock.Close() } // Exiting frees it anyway.

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// remembered reads a one-line file, which it first writes from fresh if it is missing.
func (f *folder) remembered(name string, fresh func() string) (string, error) {
	content, err := os.ReadFile(f.path(name))
	if line := strings.TrimSpace(string(content)); line != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return line, err
	}
	line := fresh()
	return line, renameio.WriteFile(f.path(name), []byte(line+"\n"), 0o600)
}
