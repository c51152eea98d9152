package hub

import (
	"context"
	"io"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// receive gets the commit into the mirror: from the upload, from an earlier submission, or from the remote.
func (h *Hub) receive(ctx context.Context, branch store.Branch, commit proof.Commit, spool *spool, upload io.Reader) (*mirror, error) {
	pack, err := spool.add(branch.Repo, wire.MaxPackBytes, copyFrom(upload))
	if err == nil {
		// What the database would refuse must not reach the mirror either.
		err = h.makeRoom(ctx, branch.Repo, pack.Size())
	}
	if err != nil {
		return nil, err
	}
	m, err := h.restore(ctx, branch.Repo, branch.Tip)
	if err != nil {
		return nil, err
	}
	if pack.Size() > 0 {
		read := func() error { return m.ReadPack(ctx, io.NewSectionReader(pack, 0, pack.Size()), wire.MaxPackBytes) }
		// A shallow clone may lean on commits of the branch that the mirror has yet to see.
		if err = read(); proof.HasCode(err, proof.CodeBadPack) && h.fetchBranches(ctx, m, branch.Repo) == nil {
			err = read()
		}
		if err != nil {
			return nil, err
		}
	}
	if h.rebuild(ctx, m, branch.Repo, commit) == nil {
		return m, nil
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	if err := m.WithConfig("fetch.fsckObjects", "true").Fetch(ctx, branch.URL, string(commit)); err != nil || !m.holds(commit) {
		return nil, proof.Errorf(proof.Usage, proof.CodeUnknownRevision, "commit %s is not in the upload, and the remote does not offer it", commit)
	}
	return m, nil
}

// titleOf is the subject of a change's latest commit that is not a merge.
func titleOf(ctx context.Context, m *mirror, commit git.CommitInfo, tip proof.Commit) string {
	if len(commit.Parents) > 1 {
		// Failing that, the merge's own subject will do.
		if own, _ := m.Messages(ctx, "--first-parent", "--no-merges", "--max-count=1", string(commit.ID), "^"+string(tip), "--"); len(own) > 0 {
			commit.Message = own[0]
		}
	}
	return commit.Subject()
}
