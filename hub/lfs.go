package hub

import (
	"context"
	"errors"
	"io"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// LFSObject finds an LFS file on a repository's remote or those of its submodules, and returns what writes it.
func (h *Hub) LFSObject(ctx context.Context, caller Caller, repo string, digest proof.Digest, size int64) (func(io.Writer) error, error) {
	own, others, err := h.remotesOf(ctx, caller, repo)
	if err != nil {
		return nil, err
	}
	if size > wire.MaxExternalBytes {
		return nil, proof.Errorf(proof.Usage, proof.CodeTooLarge, "the file exceeds %d GiB", wire.MaxExternalBytes>>30)
	}
	var failures []error
	for _, download := range []bool{false, true} {
		for _, remote := range append([]string{own}, others...) {
			if download {
				failures = append(failures, h.downloadLFS(ctx, repo, remote, digest, size))
			}
			if write := h.lfs.Find(repo, remote, digest); write != nil {
				return write, nil
			}
		}
	}
	return nil, proof.Errorf(proof.Infrastructure, proof.CodeLFSObjectMissing, "the hub cannot download it; if it is new, run `git lfs push`: %w", errors.Join(failures...))
}

func (h *Hub) downloadLFS(ctx context.Context, repo, remote string, digest proof.Digest, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	password, err := h.login(repo)(ctx, remote)
	if err != nil {
		return err
	}
	return h.lfs.Download(ctx, repo, remote, password, digest, size)
}
