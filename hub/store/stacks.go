package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
)

// ChangesDownFrom loads changes, and all that those not yet landed are stacked on or depend on, at any depth.
func (q Queries) ChangesDownFrom(ctx context.Context, ids []proof.ChangeID) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`WHERE c.id = ANY(ARRAY(
		WITH RECURSIVE below(id) AS (
			SELECT unnest($1::bigint[])
			UNION SELECT unnest(depends_on || lowers) FROM changes JOIN below USING (id) WHERE state <> 'landed')
		SELECT id FROM below))`, list(ids))
}

// LockStacks has a branch's submissions take turns until the transaction ends, so that each sees the others.
func (tx *Tx) LockStacks(ctx context.Context, branch BranchID) error {
	return tx.exec(ctx, `SELECT pg_advisory_xact_lock('carried'::regclass::oid::integer, $1::integer)`, branch)
}

// Carry records the commits that come along with a change's own.
func (tx *Tx) Carry(ctx context.Context, id proof.ChangeID, commits []proof.Commit) error {
	return tx.exec(ctx, `INSERT INTO carried SELECT unnest($2::text[]), $1`, id, list(commits))
}

// A change that failed counts, since its fix may go on with its work.
const mayYetLand = `(c.open AND c.state <> 'landing' OR c.state IN ('rejected', 'errored'))`

// Carriers lists the changes with which a commit may yet land.
func (q Queries) Carriers(ctx context.Context, branch BranchID, commit proof.Commit) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`
		WHERE c.id = ANY(ARRAY(SELECT change_id FROM carried WHERE commit = $2)) AND c.branch_id = $1 AND `+mayYetLand, branch, commit)
}

// StackOn puts a new change under those that carry its commit. It takes over the commits that it carries itself.
func (tx *Tx) StackOn(ctx context.Context, uppers []proof.ChangeID, lower Change, carried []proof.Commit) error {
	tx.Signal(QueueDue(lower.BranchID))
	return tx.exec(ctx, `
		WITH taken AS (DELETE FROM carried WHERE commit = ANY($3) AND change_id = ANY($1))
		UPDATE changes c SET lowers = lowers || $2::bigint, stacked_on = $2 WHERE id = ANY($1) AND `+mayYetLand, uppers, lower.ID, list(carried))
}
