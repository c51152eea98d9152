package hub

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// A change names a submodule's commit, and nothing else of it counts: the hub
// never reads .gitmodules, and looks only in the remotes that an admin added.

// AddSubmoduleRemote lets everyone who can read a repository read a remote too, once the hub has fetched it.
func (h *Hub) AddSubmoduleRemote(ctx context.Context, caller Caller, repo, url string) ([]wire.SubmoduleRemote, error) {
	if err := cmp.Or(caller.governs(wire.Admin), git.CheckURL(url)); err != nil {
		return nil, err
	}
	if _, err := h.branchFor(ctx, caller, wire.Admin, repo, ""); err != nil {
		return nil, err
	}
	m, err := h.sideMirror(ctx, repo, url)
	if err == nil {
		err = m.fetchAll(ctx, url)
	}
	if err == nil {
		err = h.store.Update(ctx, func(tx *store.Tx) error {
			tx.Record(caller.did(wire.EventSubmoduleRemote, repo, "submodules may come from %s", git.Redact(url)))
			return tx.AddSubmoduleRemote(ctx, repo, git.Redact(url), url)
		})
	}
	if err != nil {
		return nil, err
	}
	return h.SubmoduleRemotes(ctx, caller, repo)
}

// RemoveSubmoduleRemote stops the hub from serving anything of a remote.
func (h *Hub) RemoveSubmoduleRemote(ctx context.Context, caller Caller, repo, url string) ([]wire.SubmoduleRemote, error) {
	if _, err := h.branchFor(ctx, caller, wire.Admin, repo, ""); err != nil {
		return nil, err
	}
	address := git.Redact(url)
	err := h.store.Update(ctx, func(tx *store.Tx) error {
		tx.Record(caller.did(wire.EventSubmoduleRemote, repo, "submodules no longer come from %s", address))
		return tx.RemoveSubmoduleRemote(ctx, repo, address)
	})
	if err != nil {
		return nil, orNotFound(err, "%q is not among the submodule remotes of %s", address, repo)
	}
	return h.SubmoduleRemotes(ctx, caller, repo)
}

// SubmoduleRemotes lists where a repository's submodules may come from.
func (h *Hub) SubmoduleRemotes(ctx context.Context, caller Caller, repo string) (remotes []wire.SubmoduleRemote, _ error) {
	_, urls, err := h.remotesOf(ctx, caller, repo)
	for _, url := range urls {
		remotes = append(remotes, wire.SubmoduleRemote{URL: git.Redact(url)})
	}
	return remotes, err
}

func (h *Hub) remotesOf(ctx context.Context, caller Caller, repo string) (own string, submodules []string, _ error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, "")
	if err != nil {
		return "", nil, err
	}
	submodules, err = h.store.SubmoduleRemotes(ctx, repo)
	return branch.URL, submodules, err
}

// Submodule finds a commit, and returns what writes it as a pack with no history.
func (h *Hub) Submodule(ctx context.Context, caller Caller, repo string, commit proof.Commit) (func(io.Writer) error, error) {
	_, urls, err := h.remotesOf(ctx, caller, repo)
	if err != nil {
		return nil, err
	}
	var unreachable error
	for _, refresh := range []bool{false, true} {
		for _, url := range urls {
			m, err := h.sideMirror(ctx, repo, url)
			if err != nil {
				return nil, err
			}
			if refresh {
				unreachable = cmp.Or(m.fetchAll(ctx, url), unreachable)
			}
			// Listing fails unless the commit is whole.
			var objects bytes.Buffer
			if m.holds(commit) && m.Pipe(ctx, nil, &objects, "rev-list", "--objects", "--no-walk", string(commit)) == nil {
				return func(w io.Writer) error {
					return m.Pipe(ctx, &objects, w, "pack-objects", "--quiet", "--stdout", "--delta-base-offset")
				}, nil
			}
		}
	}
	return nil, cmp.Or(unreachable, error(proof.Errorf(proof.Usage, proof.CodeSubmoduleMissing,
		"no branch or tag of a submodule remote holds %s: push it, or have an admin run `assay repo submodule add %s URL`", commit.Short(), repo)))
}

// sideMirror is a repository's own copy of another remote. No repository's name holds a plus sign.
func (h *Hub) sideMirror(ctx context.Context, repo, url string) (*mirror, error) {
	return h.mirror(ctx, repo+"+"+proof.DigestParts(git.Redact(url)).Hex()[:16])
}

func (m *mirror) fetchAll(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	// Two fetches that update the same ref fail each other.
	lock := flock.New(filepath.Join(m.Dir, "fetching"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	// Pruning lets a branch take the name of a folder of deleted ones.
	return m.WithConfig("fetch.prune", "true").Fetch(ctx, url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
}
