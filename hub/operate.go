package hub

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// changeFor loads a change that the caller may act on.
func (h *Hub) changeFor(ctx context.Context, caller Caller, role wire.Access, id proof.ChangeID) (store.Change, error) {
	change, err := h.store.Change(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !inScope(caller.token.Repos, change.Repo) {
		return store.Change{}, proof.Errorf(proof.Usage, proof.CodeUnknownChange, "the hub has no change %d that this token can see", id)
	}
	return change, cmp.Or(err, caller.has(role))
}

// update is a transaction that loads what it changes, run again if the leader got there first.
func (h *Hub) update(ctx context.Context, work func(*store.Tx) error) (err error) {
	for range 5 {
		if err = h.store.Update(ctx, work); !errors.Is(err, store.ErrStale) {
			break
		}
	}
	return err
}

// end puts a change in a final state, and stops what still runs for it alone.
func end(ctx context.Context, tx *store.Tx, change store.Change, move store.Move) error {
	if err := tx.StopJobs(ctx, change.Review.Job, change.Review.Baseline); err != nil {
		return err
	}
	return tx.MoveChange(ctx, change, move)
}

func (c Caller) mayWithdraw(change store.Change) error {
	if change.Author == c.token.Name {
		return c.has(wire.Submit)
	}
	return c.has(wire.Operate)
}

// Cancel withdraws a change, unless its push is already intended.
func (h *Hub) Cancel(ctx context.Context, caller Caller, id proof.ChangeID, note wire.Note) (wire.ChangeDetail, error) {
	change, err := h.changeFor(ctx, caller, wire.Submit, id)
	if err = cmp.Or(err, caller.mayWithdraw(change)); err != nil {
		return wire.ChangeDetail{}, err
	}
	err = h.update(ctx, func(tx *store.Tx) error {
		switch change, err := tx.Change(ctx, id); {
		case err != nil, change.State == wire.Cancelled:
			return err
		case change.State == wire.Landing, change.State == wire.Landed:
			return proof.Errorf(proof.Negative, proof.CodeTooLate, "it is too late to cancel change %d, which is %s: submit a revert instead", id, change.State)
		case change.State.Final():
			return wrongState(change)
		default:
			if late, err := tx.TooLate(ctx, change); late || err != nil {
				return cmp.Or[error](err, proof.Errorf(proof.Negative, proof.CodeTooLate, "it is too late to cancel change %d: a push of it was cut short, and may yet arrive", id))
			}
			reason := proof.Reasonf(proof.CodeCancelled, "cancelled by %s%s", caller.token.Name, because(note))
			return end(ctx, tx, change, store.Move{State: wire.Cancelled, Reason: reason, Actor: caller.token.Name})
		}
	})
	if err != nil {
		return wire.ChangeDetail{}, err
	}
	return h.Change(ctx, caller, id)
}

func wrongState(change store.Change) error {
	return proof.Errorf(proof.Usage, proof.CodeWrongState, "change %d is %s: %s", change.ID, change.State, change.Reason.Message)
}

func because(note wire.Note) string {
	if note.Note == "" {
		return ""
	}
	return ": " + note.Note
}

// reviewPatience is how long an operation waits for review, so that it answers with review's word.
const reviewPatience = 5 * time.Second

// Approve records the caller's consent to a change's exact commit, and to
// whatever review said needs an operator.
func (h *Hub) Approve(ctx context.Context, caller Caller, id proof.ChangeID, note wire.Note) (wire.ChangeDetail, error) {
	change, err := h.awaitReview(ctx, caller, id, func(c store.Change) bool { return c.Reason.Code != proof.CodeReceived })
	switch {
	case err != nil:
		return wire.ChangeDetail{}, err
	case change.State.Final(), change.Reason.Code == proof.CodeReceived:
		return wire.ChangeDetail{}, wrongState(change)
	case change.Review.Guard == "" && change.Author == caller.token.Name:
		return wire.ChangeDetail{}, proof.Errorf(proof.Usage, proof.CodeOwnApproval, "change %d needs no operator, and its author's approval does not count", id)
	}
	approval := store.Approval{Approval: wire.Approval{Actor: caller.token.Name, Note: note.Note}, Guard: change.Review.Guard}
	if err := h.store.Update(ctx, func(tx *store.Tx) error { return tx.Approve(ctx, change, approval) }); err != nil {
		return wire.ChangeDetail{}, err
	}
	if change.State == wire.AwaitingApproval {
		if _, err := h.awaitReview(ctx, caller, id, func(c store.Change) bool { return c.Reason != change.Reason }); err != nil {
			return wire.ChangeDetail{}, err
		}
	}
	return h.Change(ctx, caller, id)
}

// awaitReview loads a change for an operator once settled holds, or patience runs out.
func (h *Hub) awaitReview(ctx context.Context, caller Caller, id proof.ChangeID, settled func(store.Change) bool) (change store.Change, _ error) {
	err := h.await(ctx, id, reviewPatience, func() (done bool, err error) {
		change, err = h.changeFor(ctx, caller, wire.Operate, id)
		return settled(change), err
	})
	return change, err
}

// Retry submits the commit of a change that did not land again, as a new change.
func (h *Hub) Retry(ctx context.Context, caller Caller, id proof.ChangeID) (wire.ChangeDetail, error) {
	old, err := h.changeFor(ctx, caller, wire.Submit, id)
	if err = cmp.Or(err, caller.mayWithdraw(old)); err != nil {
		return wire.ChangeDetail{}, err
	}
	if !old.State.Final() || old.Succeeded() {
		return wire.ChangeDetail{}, wrongState(old)
	}
	if old.Origin != "" {
		return wire.ChangeDetail{}, proof.Errorf(proof.Usage, proof.CodeWrongState, "change %d belongs to %s: comment `/assay merge` there", id, old.Origin)
	}
	again := wire.Submission{Commit: old.Commit, Branch: old.Branch, Priority: old.Priority, Effects: old.Effects, Replaces: int64(id)}
	for _, dependency := range old.DependsOn {
		again.DependsOn = append(again.DependsOn, int64(dependency))
	}
	// The author stays the author, or an operator's retry would let them approve their own work.
	author := caller
	author.token.Name = old.Author
	change, err := h.Submit(ctx, author, old.Repo, again, strings.NewReader(""))
	if err != nil {
		return change, err
	}
	return change, h.store.Update(ctx, func(tx *store.Tx) error {
		event := caller.did(wire.EventRetried, old.Repo, "submitted again as change %d", change.ID)
		event.ChangeID = id
		tx.Record(event)
		return nil
	})
}

// SetMode pauses, freezes or resumes a branch's queue.
func (h *Hub) SetMode(ctx context.Context, caller Caller, repo, name string, change wire.ModeChange) (wire.Queue, error) {
	branch, err := h.branchFor(ctx, caller, wire.Operate, repo, name)
	if err == nil {
		err = h.store.Update(ctx, func(tx *store.Tx) error {
			tx.Record(caller.did(wire.EventQueueMode, repo, "%s is %s%s", branch.Name, change.Mode, because(change.Note)))
			return tx.SetMode(ctx, branch.ID, change.Mode)
		})
	}
	if err != nil {
		return wire.Queue{}, err
	}
	queue, err := h.Queue(ctx, caller, repo, name)
	// The planner has yet to see the new mode.
	for i, waiting := range queue.Changes {
		if waiting.Reason.Code == proof.CodeQueuePaused && change.Mode != wire.Paused {
			queue.Changes[i].Reason = proof.Reasonf(proof.CodeWaitingForBatch, "waits for the next batch")
		}
	}
	return queue, err
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// Allowed says which operations on a change are worth offering. Each checks its caller again.
type Allowed struct{ Approve, Cancel, Retry bool }

// Allowed says what the caller could do to a change now.
func (h *Hub) Allowed(ctx context.Context, caller Caller, id proof.ChangeID) (Allowed, error) {
	change, err := h.changeFor(ctx, caller, wire.Read, id)
	owns := caller.mayWithdraw(change) == nil
	return Allowed{
		Approve: caller.Can(wire.Operate) && change.State == wire.AwaitingApproval && (change.Review.Guard != "" || change.Author != caller.token.Name),
		Cancel:  owns && !change.State.Final() && change.State != wire.Landing,
		Retry:   owns && change.State.Final() && !change.Succeeded(),
	}, err
}
