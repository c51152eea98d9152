package hub

import (
	"context"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"slices"
	"strconv"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// MaySubmit refuses a caller who may not submit to a repository.
func (h *Hub) MaySubmit(ctx context.Context, caller Caller, repo string) error {
	_, err := h.branchFor(ctx, caller, wire.Submit, repo, "")
	return err
}

// PushBases is Bases over all of a repository's branches, for a caller who is about to submit with git push.
func (h *Hub) PushBases(ctx context.Context, caller Caller, repo string) (all []proof.Commit, _ error) {
	if err := h.MaySubmit(ctx, caller, repo); err != nil {
		return nil, err
	}
	branches, err := h.store.Branches(ctx, []string{repo})
	for _, branch := range branches {
		bases, err := h.Bases(ctx, caller, repo, branch.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, bases...)
	}
	return all, err
}

// basesDepth is how far behind the tip a clone can be and still send only its own commits.
const basesDepth = 4096

// Bases lists commits of a branch, dense near its tip. A client leaves out of
// its pack whatever one of them holds.
func (h *Hub) Bases(ctx context.Context, caller Caller, repo, name string) ([]proof.Commit, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return nil, err
	}
	return remember(h.cache.bases, tipKey{branch.ID, branch.Tip}, func() ([]proof.Commit, error) { return h.basesOf(ctx, branch) })
}

func (h *Hub) basesOf(ctx context.Context, branch store.Branch) ([]proof.Commit, error) {
	mirror, err := h.restore(ctx, branch.Repo, branch.Tip)
	if err != nil {
		return nil, err
	}
	history, err := mirror.RevList(ctx, "--first-parent", "--max-count="+strconv.Itoa(basesDepth), string(branch.Tip))
	var bases []proof.Commit
	for i := 0; i < len(history); i += 1 + i/32 {
		bases = append(bases, history[i])
	}
	return bases, err
}

// GitHandler serves a repository's mirror, read-only, over git's smart HTTP
// under the given path. The mirror holds the wanted commits.
func (h *Hub) GitHandler(ctx context.Context, caller Caller, repo, root string, wanted []proof.Commit) (http.Handler, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, "")
	if err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, func(commit proof.Commit) bool { return !commit.Valid() })
	mirror, err := h.restore(ctx, repo, append(wanted, branch.Tip)...)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("git")
	return &cgi.Handler{
		Path: program, Args: []string{"-c", "http.getanyfile=false", "-c", "http.receivepack=false", "http-backend"}, Root: root, Dir: mirror.Dir,
		Env: []string{"GIT_PROJECT_ROOT=" + mirror.Dir, "GIT_HTTP_EXPORT_ALL=1"},
	}, err
}
