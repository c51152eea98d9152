package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// queueOrHold is where a passing verdict, or a landing that was set back, takes a change.
func queueOrHold(ctx context.Context, tx *store.Tx, change store.Change, passed proof.Reason) error {
	hold, err := tx.LockHold(ctx, change.ID)
	move := store.Move{State: wire.Queued, Reason: passed}
	if hold.Code != "" {
		move = store.Move{State: wire.Held, Reason: hold}
	}
	return cmp.Or(err, tx.MoveChange(ctx, change, move))
}

// hold keeps a change out of the queue, and takes it out if it is there. A landing goes on.
func (t *term) hold(ctx context.Context, id proof.ChangeID, reason proof.Reason) error {
	return t.setHold(ctx, id, reason, func(tx *store.Tx, change store.Change) error {
		if change.State != wire.Queued && change.State != wire.Held {
			return nil
		}
		return tx.MoveChange(ctx, change, store.Move{State: wire.Held, Reason: reason})
	})
}

// release lets a change into the queue, now or once it has passed.
func (t *term) release(ctx context.Context, change store.Change, actor string) error {
	policy, err := t.standingPolicy(ctx, change)
	if err != nil {
		return err
	}
	reason := proof.Reasonf(proof.CodeApproved, "%s asked for it to land", actor)
	return t.setHold(ctx, change.ID, proof.Reason{}, func(tx *store.Tx, change store.Change) error {
		switch {
		case change.State != wire.Held:
			return nil
		case change.Review.Policy != policy:
			// A hold can last for weeks, and outlive the rules that the change passed.
			return reviewAfresh(ctx, tx, change, reason)
		}
		return tx.MoveChange(ctx, change, store.Move{State: wire.Queued, Reason: reason, Actor: actor})
	})
}

// setHold locks the change first, so that review cannot queue it in between.
func (t *term) setHold(ctx context.Context, id proof.ChangeID, hold proof.Reason, then func(*store.Tx, store.Change) error) error {
	return t.write(ctx, func(tx *store.Tx) error {
		if err := tx.SetHold(ctx, id, hold); err != nil {
			return err
		}
		change, err := tx.Change(ctx, id)
		if err != nil {
			return err
		}
		return then(tx, change)
	})
}

// standingPolicy is zero for a branch with no usable contract, as it is in review.
func (t *term) standingPolicy(ctx context.Context, change store.Change) (policy contract.Queue, _ error) {
	row, err := t.store.Branch(ctx, change.BranchID)
	if err != nil {
		return policy, err
	}
	m, err := t.restore(ctx, row.Repo, row.Tip)
	if err != nil {
		return policy, err
	}
	tip, err := t.snapshot(m, row.Tip)
	if err != nil {
		return policy, err
	}
	standing, err := contract.Load(tip)
	if err != nil {
		return policy, onlyFaults(err)
	}
	return standing.Queue, nil
}
