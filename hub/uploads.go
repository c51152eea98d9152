package hub

import (
	"context"

	"github.com/assay/assay/hub/store"
)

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
