package hub

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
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

// snapshot lists a commit that the mirror holds.
func (h *Hub) snapshot(m *mirror, commit proof.Commit) (*proof.Snapshot, error) {
	info, err := m.Commit(commit)
	if err != nil {
		return nil, err
	}
	return remember(h.cache.trees, treeKey{m, info.Tree}, func() (*proof.Snapshot, error) { return m.Snapshot(info.Tree) })
}
