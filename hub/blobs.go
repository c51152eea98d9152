package hub

import (
	"archive/tar"
	"context"
	"errors"
	"io"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// maxUploadFiles is above the units of the largest suite, with their retries.
const maxUploadFiles = 200_000

// Upload stores a worker's logs and artifacts. They come as a tar archive,
// and each is stored under the digest of its content, whatever its name.
func (h *Hub) Upload(ctx context.Context, caller Caller, repo string, archive io.Reader) error {
	if err := caller.may(wire.Read, repo); err != nil {
		return err
	}
	if caller.token.Worker == "" {
		return proof.Errorf(proof.Usage, proof.CodeForbidden, "only a worker can upload")
	}
	// An unknown or overfull repository is refused before anything is read.
	if err := h.makeRoom(ctx, repo, 0); err != nil {
		return err
	}
	spool := h.newSpool()
	defer spool.close()
	files, err := spoolArchive(spool, repo, tar.NewReader(archive))
	if err == nil {
		err = h.makeRoom(ctx, repo, spool.size)
	}
	if err != nil {
		return err
	}
	return h.storeUpload(ctx, files, spool.size)
}

func spoolArchive(spool *spool, repo string, archive *tar.Reader) (files []store.Content, _ error) {
	for range maxUploadFiles {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "the upload is not a tar archive: %w", err)
		}
		if header.Size > wire.MaxUploadBytes-spool.size {
			break
		}
		file, err := spool.add(repo, wire.MaxUploadBytes, copyFrom(archive))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = proof.Errorf(proof.Usage, proof.CodeBadUsage, "the upload ends in the middle of a file")
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return nil, proof.Errorf(proof.Usage, proof.CodeTooLarge, "the upload has more than %d files or %d MiB", maxUploadFiles, wire.MaxUploadBytes>>20)
}

// Content is a stored blob, ready to be streamed.
type Content struct {
	Size   int64
	CopyTo func(io.Writer) error
}

// Blob opens evidence, a plan, a log or any other blob of a repository.
func (h *Hub) Blob(ctx context.Context, caller Caller, repo string, digest proof.Digest) (Content, error) {
	if err := caller.may(wire.Read, repo); err != nil {
		return Content{}, err
	}
	blob, err := h.store.Blob(ctx, repo, digest)
	if errors.Is(err, store.ErrNotFound) {
		if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
			return Content{}, err
		}
	}
	content := Content{Size: blob.Size, CopyTo: func(w io.Writer) error { return h.store.CopyBlob(ctx, w, blob) }}
	return content, orNotFound(err, "%s holds no blob %s: it was never stored, or has expired", repo, digest)
}
