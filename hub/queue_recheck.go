package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// dequeue takes out of the queue the changes that a build found unfit. It passes over
// one that has left, since several builds of one step can hold the same change.
func dequeue(ctx context.Context, move func(*store.Tx, store.Change) error, ids ...proof.ChangeID) write {
	return func(tx *store.Tx) error {
		changes, err := tx.ChangesByID(ctx, ids)
		for _, change := range changes {
			if err == nil && change.State == wire.Queued {
				err = move(tx, change)
			}
		}
		return err
	}
}

// giveUp ends a change that cannot be tested, which is no verdict on it.
func giveUp(ctx context.Context, id proof.ChangeID, reason proof.Reason) write {
	return dequeue(ctx, func(tx *store.Tx, change store.Change) error {
		return end(ctx, tx, change, store.Move{State: wire.Errored, Reason: reason})
	}, id)
}

// underNewRules sends back to review, with their evidence, the changes that were
// queued before the branch asked for more approval. It is nil if there are none.
func (q *queue) underNewRules(ctx context.Context, changes []store.Change) (write, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	now, err := q.standingPolicy(ctx, changes[0])
	var behind []proof.ChangeID
	for _, change := range changes {
		if met := change.Review.Policy; met.Approvals < now.Approvals || now.ApproveRemovedTests && !met.ApproveRemovedTests {
			behind = append(behind, change.ID)
		}
	}
	if err != nil || len(behind) == 0 {
		return nil, err
	}
	return q.judgeAgain(ctx, behind), nil
}

// judgeAgain has review count the approvals of queued changes again. Their evidence stands.
func (q *queue) judgeAgain(ctx context.Context, ids []proof.ChangeID) write {
	move := store.Move{State: wire.Verifying, Reason: proof.Reasonf(proof.CodeReceived, "the branch's rules for approval have changed, so review looks at it again")}
	return dequeue(ctx, func(tx *store.Tx, change store.Change) error {
		return cmp.Or(tx.MoveChange(ctx, change, move), tx.MarkDue(ctx, q.id, change.ID))
	}, ids...)
}

// unapproved finds a change of the candidate that edits what only an operator
// may, without an approval of that very result, or in company. Review checked
// this, but the branch and its list of protected paths may have moved since.
func (q *queue) unapproved(ctx context.Context, m *mirror, w *world, c store.Candidate, whole ruling) (proof.ChangeID, error) {
	if len(whole.guarded) == 0 {
		return 0, nil
	}
	if id := c.Changes[0]; len(c.Changes) == 1 && w.changes[id].Review.Alone {
		if approved, err := q.approved(ctx, id, whole.guard); err != nil || approved {
			return 0, err
		}
	}
	for _, merged := range c.Projection.Merged {
		if part, err := q.rule(m, c.Base, merged.Commit); len(part.guarded) > 0 || onlyFaults(err) != nil {
			return merged.Change.ID, onlyFaults(err)
		}
	}
	return c.Changes[len(c.Changes)-1], nil
}
