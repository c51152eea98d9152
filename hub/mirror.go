package hub

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue/land"
)

// remoteTimeout bounds one exchange with a remote; the first fetch of a large repository is the longest.
const remoteTimeout = 15 * time.Minute

// remotePatience is how long a remote may take to answer at all.
const remotePatience = 20 * time.Second

// mirror is a cache of one repository's git objects. The remote and the database can rebuild it.
type mirror struct{ *git.Repo }

var errMirrorReplaced = errors.New("the mirror was deleted while in use")

type mirrors struct {
	mu   sync.Mutex
	open map[string]*mirror
}

// mirror opens a repository's mirror, and starts it afresh if it was deleted.
func (h *Hub) mirror(ctx context.Context, repo string) (*mirror, error) {
	h.mirrors.mu.Lock()
	defer h.mirrors.mu.Unlock()
	dir := filepath.Join(h.config.Dir, "mirrors", repo+".git")
	known, whole := h.mirrors.open[repo], true
	for _, part := range []string{"config", "HEAD", "objects", "refs"} {
		if _, err := os.Stat(filepath.Join(dir, part)); err != nil {
			whole = false
		}
	}
	if whole && known != nil {
		return known, nil
	}
	if !whole {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	bare, err := git.OpenBare(ctx, dir)
	if err == nil {
		err = bare.RemoveStaleLocks()
	}
	if err != nil {
		return nil, err
	}
	if h.mirrors.open == nil {
		h.mirrors.open = map[string]*mirror{}
	}
	h.mirrors.open[repo] = &mirror{Repo: bare.WithPatience(remotePatience).WithLogin(h.login(repo))}
	return h.mirrors.open[repo], nil
}

// lostUnder reports whether a mirror that held a commit has since been deleted, or is being.
func (h *Hub) lostUnder(ctx context.Context, m *mirror, repo string, commit proof.Commit) bool {
	_, unreadable := m.Run(ctx, "rev-list", "--objects", "--quiet", string(commit), "--not", "--branches")
	now, _ := h.mirror(ctx, repo) // One that cannot be opened is not the same either.
	return unreadable != nil || now != m
}

func (m *mirror) holds(commit proof.Commit) bool {
	_, err := m.Commit(commit)
	return err == nil
}

// reaches reports whether a tip that the mirror holds has a commit in its history.
func (m *mirror) reaches(ctx context.Context, tip, commit proof.Commit) (bool, error) {
	if !m.holds(commit) {
		return false, nil
	}
	return m.IsAncestor(ctx, commit, tip)
}

func (m *mirror) fetchBranch(ctx context.Context, url, branch string) (proof.Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	tip, err := m.FetchBranch(ctx, url, branch)
	// A git that was killed leaves its lock. Taking a live one's fails at worst one update of a cache.
	if exit, ok := errors.AsType[*git.ExitError](err); ok && strings.Contains(exit.Stderr, ".lock'") {
		err = errors.Join(err, m.RemoveStaleLocks())
	}
	return tip, err
}

// restore returns a repository's mirror with these commits in it. Each is on
// a registered branch, or was submitted, or is a candidate's head.
func (h *Hub) restore(ctx context.Context, repo string, commits ...proof.Commit) (*mirror, error) {
	m, err := h.mirror(ctx, repo)
	if err != nil {
		return nil, err
	}
	fetched := false
	for _, commit := range commits {
		if !m.holds(commit) && !fetched {
			if err := h.fetchBranches(ctx, m, repo); err != nil {
				return nil, err
			}
			fetched = true
		}
		if err := h.rebuild(ctx, m, repo, commit); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (h *Hub) fetchBranches(ctx context.Context, m *mirror, repo string) error {
	branches, err := h.store.Branches(ctx, []string{repo})
	for _, branch := range branches {
		if _, err := m.fetchBranch(ctx, branch.URL, branch.Name); err != nil && !proof.HasCode(err, proof.CodeBranchMissing) {
			return err
		}
	}
	return err
}

// rebuild brings back a commit that the remote lacks: from its stored pack, or by projecting it again.
func (h *Hub) rebuild(ctx context.Context, m *mirror, repo string, commit proof.Commit) error {
	if m.holds(commit) {
		return nil
	}
	pack, err := h.store.PackOf(ctx, repo, commit)
	if err == nil {
		err = h.unpack(ctx, m, pack)
	} else if errors.Is(err, store.ErrNotFound) {
		err = h.reproject(ctx, m, repo, commit)
	}
	if errors.Is(err, store.ErrNotFound) || proof.HasCode(err, proof.CodeBadPack) || err == nil && !m.holds(commit) {
		// A mirror that was deleted meanwhile says nothing about the commit.
		if now, err := h.mirror(ctx, repo); now != m {
			return cmp.Or(err, errMirrorReplaced)
		}
		return proof.Errorf(proof.Infrastructure, proof.CodeCommitLost,
			"commit %s cannot be restored: the branch's history was rewritten, or the commit's objects have expired", commit.Short())
	}
	return err
}

func (h *Hub) unpack(ctx context.Context, m *mirror, pack store.Blob) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	copied := make(chan error, 1)
	go func() {
		copied <- h.store.CopyBlob(ctx, writer, pack)
		_ = writer.Close() // It cannot fail.
	}()
	err := m.ReadPack(ctx, reader, wire.MaxPackBytes)
	_ = reader.Close() // Frees the copy if git stopped reading.
	if readErr := <-copied; readErr != nil && !errors.Is(readErr, io.ErrClosedPipe) {
		return readErr
	}
	return err
}

func (h *Hub) reproject(ctx context.Context, m *mirror, repo string, head proof.Commit) error {
	candidate, err := h.store.CandidateWithHead(ctx, repo, head)
	if err != nil {
		return err
	}
	changes := mergedChanges(candidate.Projection.Merged)
	for _, commit := range commitsOf(changes) {
		if err := h.rebuild(ctx, m, repo, commit); err != nil {
			return err
		}
	}
	_, err = land.Project(ctx, m.Repo, candidate.Base, changes, candidate.Projection.Method)
	return err
}

func mergedChanges(merged []land.Merged) []land.Change {
	changes := make([]land.Change, len(merged))
	for i, m := range merged {
		changes[i] = m.Change
	}
	return changes
}

// commitsOf lists what a mirror must hold to project the changes.
func commitsOf(changes []land.Change) []proof.Commit {
	var commits []proof.Commit
	for _, change := range changes {
		commits = append(append(commits, change.Commit), change.After...)
	}
	return commits
}

// tidyMirrors packs each mirror, and drops the objects of changes that ended weeks ago.
func (h *Hub) tidyMirrors(ctx context.Context) error {
	h.mirrors.mu.Lock()
	var open []*mirror
	for _, m := range h.mirrors.open {
		open = append(open, m)
	}
	h.mirrors.mu.Unlock()
	var failures []error
	for _, m := range open {
		_, err := m.Run(ctx, "gc", "--auto", "--cruft", "--quiet")
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
