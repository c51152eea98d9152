package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// DefaultQuota is twenty of the largest uploads.
const DefaultQuota = 20 << 30

// quotaGrace spares an upload whose report may still be on its way.
const quotaGrace = 15 * time.Minute

// allowances is how much more this hub may store for each repository before it asks the database again.
type allowances struct {
	mu   sync.Mutex
	left map[string]int64
}

func (a *allowances) spend(repo string, size int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	left, known := a.left[repo]
	if !known || size > left {
		return false
	}
	a.left[repo] -= size
	return true
}

func (a *allowances) set(repo string, left int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left[repo] = left
}

// makeRoom keeps a repository's expiring content within the quota, by deleting
// the oldest before its time. It refuses only if all of it is new or needed.
func (h *Hub) makeRoom(ctx context.Context, repo string, size int64) error {
	quota := h.config.Quota
	if size > quota {
		return proof.Errorf(proof.Usage, proof.CodeTooLarge, "the upload is larger than the hub's whole --quota for a repository, %s", humanize.IBytes(uint64(quota)))
	}
	if h.allowances.spend(repo, size) {
		return nil
	}
	used, err := h.store.ExpiringBytes(ctx, repo)
	if errors.Is(err, store.ErrNotFound) {
		return unknownRepo(repo)
	}
	// Hubs count apart between two looks, so each may pass the quota by one share.
	share := quota / 16
	if excess := used + size - quota; err == nil && excess > 0 {
		var freed int64
		freed, err = h.store.ExpireOldest(ctx, repo, excess+share, quotaGrace)
		used -= freed
	}
	if err != nil {
		return err
	}
	if used+size > quota {
		return proof.Errorf(proof.Infrastructure, proof.CodeQuotaFull,
			"%s has filled its %s with logs, artifacts and packs that are new or still needed: wait, or raise the hub's --quota", repo, humanize.IBytes(uint64(quota)))
	}
	h.allowances.set(repo, min(share, quota-used-size))
	return nil
}
