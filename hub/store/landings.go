package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const selectLandings = `SELECT id, previous, commit, tree, changes, document, created_at FROM landings`

// AddLanding records a push.
func (tx *Tx) AddLanding(ctx context.Context, c Candidate, l wire.LandingRecord) error {
	return tx.exec(ctx, `
		INSERT INTO landings (branch_id, candidate_id, previous, commit, tree, changes, document) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		c.BranchID, c.ID, l.Previous, l.Commit, l.Tree, l.Changes, l.Document)
}

// LandingOf finds the push that made a commit the branch's tip.
func (q Queries) LandingOf(ctx context.Context, branch BranchID, tip proof.Commit) (wire.LandingRecord, error) {
	return first(all[wire.LandingRecord](ctx, q, selectLandings+` WHERE branch_id = $1 AND commit = $2 ORDER BY id DESC LIMIT 1`, branch, tip))
}

// Landings lists a branch's pushes, newest first.
func (q Queries) Landings(ctx context.Context, branch BranchID, paging wire.Paging) (wire.Page[wire.LandingRecord], error) {
	var f filter
	f.add("branch_id = %s", branch)
	return page(ctx, q, selectLandings, "id", f, paging, func(l wire.LandingRecord) int64 { return l.ID })
}
