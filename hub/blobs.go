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

// uploadsWaiting is how many small uploads one round stores at most. More wait for the next.
const uploadsWaiting = 256

// upload is a job's files, waiting to be stored.
type upload struct {
	files  []store.Content
	stored chan<- error
}

// storeUpload returns when the files are committed. Small uploads share a transaction, and so a wait for the disk.
func (h *Hub) storeUpload(ctx context.Context, files []store.Content, size int64) error {
	if size > spoolMemory {
		return h.putExpiring(ctx, files)
	}
	stored := make(chan error, 1)
	select {
	case h.uploads <- upload{files, stored}:
	case <-ctx.Done():
	}
	select {
	case err := <-stored:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *Hub) storeSmallUploads(ctx context.Context) error {
	return inRounds(ctx, h.uploads, func(ctx context.Context, round []upload) error {
		var files []store.Content
		for _, u := range round {
			files = append(files, u.files...)
		}
		err := h.putExpiring(ctx, files)
		for _, u := range round {
			u.stored <- err
		}
		return nil
	})
}

func (h *Hub) putExpiring(ctx context.Context, files []store.Content) error {
	return h.store.Update(ctx, func(tx *store.Tx) error { return tx.PutAll(ctx, store.Expiring, files...) })
}
