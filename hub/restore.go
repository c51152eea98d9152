package hub

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue/land"
)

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
