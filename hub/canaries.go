package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/canary"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/wire"
)

// Escapes lists the changes that a unit rejected in the queue although sanity had not selected it, newest first.
func (h *Hub) Escapes(ctx context.Context, caller Caller, repo string, paging wire.Paging) (wire.Page[wire.Escape], error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
		return wire.Page[wire.Escape]{}, err
	}
	return h.store.Escapes(ctx, repo, paging)
}

// Canaries ranks a repository's history against the canary registry at a branch's tip.
func (h *Hub) Canaries(ctx context.Context, caller Caller, repo, name string) ([]wire.CanaryRank, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return nil, err
	}
	records, err := h.store.TrackRecords(ctx, repo)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	registry, err := remember(h.cache.registries, tipKey{branch.ID, branch.Tip}, func() (canary.Registry, error) { return h.registry(ctx, branch) })
	var ranks []wire.CanaryRank
	for _, record := range records {
		rank := record.CanaryRank
		// A registered canary may be only some of its unit's tests.
		if rank.Standing = registry[rank.Unit]; rank.Standing == canary.Registered {
			rank.Millis = cmp.Or(record.PartMillis, rank.Millis)
		}
		if rank.Standing != "" {
			ranks = append(ranks, rank)
		}
	}
	return canary.Advise(ranks), err
}

func (h *Hub) registry(ctx context.Context, branch store.Branch) (canary.Registry, error) {
	m, err := h.restore(ctx, branch.Repo, branch.Tip)
	if err != nil {
		return nil, err
	}
	tree, err := h.snapshot(m, branch.Tip)
	if err != nil {
		return nil, err
	}
	c, err := contract.Load(tree)
	if err != nil {
		return nil, err
	}
	return canary.RegistryOf(c, tree)
}
