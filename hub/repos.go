package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func unknownRepo(name string) error {
	return proof.Errorf(proof.Usage, proof.CodeUnknownRepo, "the hub has no repository %q that this token can see: `assay repo list` shows those it has", name)
}

// branchFor loads a branch that the caller may act on. An empty name means the repository's first.
func (h *Hub) branchFor(ctx context.Context, caller Caller, role wire.Access, repo, name string) (store.Branch, error) {
	if err := caller.may(role, repo); err != nil {
		return store.Branch{}, err
	}
	branch, err := h.store.FindBranch(ctx, repo, name)
	if !errors.Is(err, store.ErrNotFound) {
		return branch, err
	}
	if _, err := h.store.FindBranch(ctx, repo, ""); err != nil {
		return branch, unknownRepo(repo)
	}
	return branch, proof.Errorf(proof.Usage, proof.CodeNotFound, "branch %q of %s is not registered: add it with `assay repo add --branch`", name, repo)
}

// AddRepo registers a branch once the remote has shown that it holds it.
func (h *Hub) AddRepo(ctx context.Context, caller Caller, repo wire.NewRepo) (wire.Repo, error) {
	// A URL lets its author read whatever the hub can reach, so a scoped token may not choose one.
	if err := cmp.Or(caller.governs(wire.Admin), git.CheckURL(repo.URL)); err != nil {
		return wire.Repo{}, err
	}
	known, err := h.store.FindBranch(ctx, repo.Name, "")
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return wire.Repo{}, err
	}
	if err == nil && git.Redact(known.URL) != git.Redact(repo.URL) {
		return wire.Repo{}, proof.Errorf(proof.Usage, proof.CodeRepoExists, "%s is already registered, for %s", repo.Name, git.Redact(known.URL))
	}
	mirror, err := h.mirror(ctx, repo.Name)
	if err == nil && repo.Branch == "" {
		repo.Branch, err = mirror.DefaultBranch(ctx, repo.URL)
	}
	if err = cmp.Or(err, git.CheckBranch(repo.Branch)); err != nil {
		return wire.Repo{}, err
	}
	tip, err := mirror.fetchBranch(ctx, repo.URL, repo.Branch)
	if proof.HasCode(err, proof.CodeBranchMissing) {
		err = fmt.Errorf("%w: name the branch that changes land on with --branch, or push it first", err)
	}
	if err == nil {
		err = git.CheckPushable(ctx, repo.URL, repo.Branch)
	}
	if err == nil {
		err = h.store.Update(ctx, func(tx *store.Tx) error {
			tx.Record(caller.did(wire.EventRepoAdded, repo.Name, "branch %s of %s, at %s", repo.Branch, git.Redact(repo.URL), tip.Short()))
			return tx.AddBranch(ctx, repo, tip)
		})
	}
	if err != nil {
		return wire.Repo{}, err
	}
	return h.Repo(ctx, caller, repo.Name)
}

// Repos lists the repositories that the caller can see.
func (h *Hub) Repos(ctx context.Context, caller Caller) ([]wire.Repo, error) {
	if err := caller.has(wire.Read); err != nil {
		return nil, err
	}
	return h.describeRepos(ctx, caller.token.Repos)
}

// Repo describes one repository.
func (h *Hub) Repo(ctx context.Context, caller Caller, name string) (wire.Repo, error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, name, ""); err != nil {
		return wire.Repo{}, err
	}
	repos, err := h.describeRepos(ctx, []string{name})
	if err != nil {
		return wire.Repo{}, err
	}
	return repos[0], nil
}

func (h *Hub) describeRepos(ctx context.Context, scope []string) ([]wire.Repo, error) {
	branches, err := h.store.Branches(ctx, scope)
	repos := []wire.Repo{}
	for _, branch := range branches {
		if len(repos) == 0 || repos[len(repos)-1].Name != branch.Repo {
			repos = append(repos, wire.Repo{Name: branch.Repo, URL: git.Redact(branch.URL)})
		}
		last := &repos[len(repos)-1]
		last.Branches = append(last.Branches, branch.Branch)
	}
	return repos, err
}
