package hub

import (
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Verdicts lists verdicts, newest first.
func (h *Hub) Verdicts(ctx context.Context, caller Caller, by wire.VerdictFilter) (wire.Page[wire.Verdict], error) {
	if err := caller.has(wire.Read); err != nil {
		return wire.Page[wire.Verdict]{}, err
	}
	return h.store.Verdicts(ctx, caller.token.Repos, by)
}

// Events lists the record of who did what, newest first.
func (h *Hub) Events(ctx context.Context, caller Caller, by wire.EventFilter) (wire.Page[wire.Event], error) {
	if err := caller.has(wire.Read); err != nil {
		return wire.Page[wire.Event]{}, err
	}
	return h.store.Events(ctx, caller.selects(by.Repo, by.Change), by.Paging)
}

func (c Caller) selects(repo string, change int64) store.EventSelection {
	return store.EventSelection{Scope: c.token.Repos, Repo: repo, Change: change}
}

// Landings lists a branch's pushes, newest first.
func (h *Hub) Landings(ctx context.Context, caller Caller, repo, name string, paging wire.Paging) (wire.Page[wire.LandingRecord], error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return wire.Page[wire.LandingRecord]{}, err
	}
	return h.store.Landings(ctx, branch.ID, paging)
}

// Keys lists the public keys: for a caller with a scope, the hub's and those that signed within it.
func (h *Hub) Keys(ctx context.Context, caller Caller) ([]wire.Key, error) {
	if err := caller.has(wire.Read); err != nil {
		return nil, err
	}
	return h.store.Keys(ctx, caller.token.Repos)
}

// Intents lists a branch's landings that are signed but not recorded. Each may or may not have been pushed.
func (h *Hub) Intents(ctx context.Context, caller Caller, repo, name string) ([]proof.Digest, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return nil, err
	}
	candidates, err := h.store.Intents(ctx, branch.ID)
	documents := []proof.Digest{}
	for _, c := range candidates {
		documents = append(documents, c.Intent.Document)
	}
	return documents, err
}
