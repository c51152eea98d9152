package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
)

// LockHold reads a change's hold, and keeps the change as it is until the transaction ends.
func (tx *Tx) LockHold(ctx context.Context, id proof.ChangeID) (proof.Reason, error) {
	return first(column[proof.Reason](ctx, tx.Queries, `SELECT hold FROM changes WHERE id = $1 FOR NO KEY UPDATE`, id))
}

// SetHold records why a change must stay out of the queue. A zero reason clears it.
func (tx *Tx) SetHold(ctx context.Context, id proof.ChangeID, hold proof.Reason) error {
	return tx.exec(ctx, `UPDATE changes SET hold = $2 WHERE id = $1`, id, hold)
}

// ChangesWithOrigin lists a repository's open changes that have an origin, and the others named.
func (q Queries) ChangesWithOrigin(ctx context.Context, repo string, others ...proof.ChangeID) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`WHERE c.id = ANY($2 || ARRAY(
		SELECT o.id FROM changes o JOIN branches ob ON ob.id = o.branch_id WHERE ob.repo = $1 AND o.open AND o.origin <> ''))
		ORDER BY c.id`, repo, list(others))
}
