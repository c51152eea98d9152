// Package lfs downloads Git LFS files, and keeps them on disk while workers ask for them.
package lfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
)

// retention is how long a file is kept after its last use.
const retention = 7 * 24 * time.Hour

// Cache is a folder that may be deleted at any time. No two repositories or remotes share a file.
type Cache struct{ Dir string }

func (c Cache) folder(repo, remote string) string {
	return filepath.Join(c.Dir, proof.DigestParts(repo, git.Redact(remote)).Hex()[:16])
}

// Find returns what writes a file, or nil if the cache lacks it.
func (c Cache) Find(repo, remote string, digest proof.Digest) func(io.Writer) error {
	id := digest.Hex()
	path := filepath.Join(c.folder(repo, remote), "lfs/objects", id[:2], id[2:4], id)
	// The time of its last use is what retention goes by.
	if os.Chtimes(path, time.Time{}, time.Now()) != nil {
		return nil
	}
	return func(w io.Writer) error { return copyFile(w, path) }
}

// Download runs git-lfs in a repository with no commit, so no .lfsconfig can name another server.
func (c Cache) Download(ctx context.Context, repo, remote, password string, digest proof.Digest, size int64) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return errors.New("git-lfs is not installed on the hub")
	}
	dir := c.folder(repo, remote)
	// In a URL, unlike a header, the password does not follow a download to another host.
	if address, err := url.Parse(remote); err == nil && password != "" {
		address.User = url.UserPassword("x-access-token", password)
		remote = address.String()
	}
	empty, err := git.OpenBare(ctx, dir)
	if err != nil {
		return err
	}
	// Its logs of errors quote its environment.
	defer os.RemoveAll(filepath.Join(dir, "lfs/logs"))
	pointer := strings.NewReader(fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", digest.Hex(), size))
	err = empty.With("GIT_LFS_SKIP_SMUDGE=0").WithConfig("remote.origin.url", remote).Pipe(ctx, pointer, nil, "lfs", "smudge")
	if exit, ok := errors.AsType[*git.ExitError](err); ok {
		exit.Stderr, _, _ = strings.Cut(exit.Stderr, "\n\nErrors logged")
	}
	return err
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// Expire deletes the files that nobody has asked for lately.
func (c Cache) Expire(context.Context) error {
	files, err := filepath.Glob(filepath.Join(c.Dir, "*/lfs/objects/*/*/*"))
	for _, file := range files {
		if info, gone := os.Stat(file); gone == nil && time.Since(info.ModTime()) > retention {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}
