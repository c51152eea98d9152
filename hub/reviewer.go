package hub

import (
	"context"
	"errors"
	"sync"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector"
)

// mostReviewFaults bounds how often review fails on one change before giving it up.
const mostReviewFaults = 10

// reviewer takes a branch's changes from submission to the queue. Each look at
// a change starts from what is stored, so it can be cut short and repeated at any point.
type reviewer struct {
	*branch
	resumed bool
	// pending holds the changes to look at, each with its count of faults.
	pending map[proof.ChangeID]int
}

func newReviewer(b *branch) *reviewer {
	return &reviewer{branch: b, pending: map[proof.ChangeID]int{}}
}

// pass is one round of review, which asks the remote each question at most once.
type pass struct {
	*branch
	// fresh is the branch with the tip that the remote has now.
	fresh func() (store.Branch, error)
	heads func() (map[string]proof.Commit, error)
	// reviews is how many approvals the forge requires.
	reviews func() (int, error)
}

// errLookAgain keeps a change under review, because it waits for something that sends no signal.
var errLookAgain = errors.New("look again later")

func (r *reviewer) reviewDue(ctx context.Context) error {
	if err := r.collect(ctx); err != nil {
		return err
	}
	p := r.newPass(ctx)
	var failure error
	for _, id := range sortedKeys(r.pending) {
		switch err := p.review(ctx, id); {
		case err == nil:
			delete(r.pending, id)
		case errors.Is(err, errLookAgain):
		case ctx.Err() != nil, errors.Is(err, store.ErrDeposed), r.store.Ping(ctx) != nil:
			return err
		case errors.Is(err, store.ErrStale):
			failure = err
		case proof.HasCode(err, proof.CodeRemoteUnreachable), proof.HasCode(err, proof.CodeBranchMissing):
			// The queue tells every waiting change, and finds out when it is over.
			r.store.Wake(store.QueueDue(r.id))
			failure = err
		default:
			failure = errors.Join(err, r.countFault(ctx, id, err))
		}
	}
	return failure
}

// collect adds the changes marked as due, and at first those that an earlier leader may have left half done.
func (r *reviewer) collect(ctx context.Context) error {
	if !r.resumed {
		err := r.write(ctx, func(tx *store.Tx) error {
			return tx.ReviewAgain(ctx, r.id, wire.Verifying, wire.AwaitingApproval, wire.AwaitingBranch)
		})
		if err != nil {
			return err
		}
	}
	if some, err := r.store.AnyDue(ctx, r.id); !some {
		r.resumed = true
		return err
	}
	var due []proof.ChangeID
	err := r.write(ctx, func(tx *store.Tx) (err error) {
		due, err = tx.TakeDue(ctx, r.id)
		return err
	})
	for _, id := range due {
		r.pending[id] += 0
	}
	// A commit whose answer was lost may have cleared marks unseen.
	r.resumed = err == nil
	return err
}

func (r *reviewer) newPass(ctx context.Context) *pass {
	p := &pass{branch: r.branch}
	p.fresh = sync.OnceValues(func() (store.Branch, error) { return r.current(ctx, 0) })
	p.heads = sync.OnceValues(func() (map[string]proof.Commit, error) { return r.remoteHeads(ctx) })
	p.reviews = sync.OnceValues(func() (int, error) { return r.forgeApprovals(ctx) })
	return p
}

func (b *branch) remoteHeads(ctx context.Context) (map[string]proof.Commit, error) {
	row, err := b.store.Branch(ctx, b.id)
	if err != nil {
		return nil, err
	}
	m, err := b.mirror(ctx, b.repo)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	return m.RemoteBranches(ctx, row.URL)
}

func (r *reviewer) countFault(ctx context.Context, id proof.ChangeID, cause error) error {
	if r.pending[id]++; r.pending[id] < mostReviewFaults {
		return nil
	}
	return r.write(ctx, func(tx *store.Tx) error {
		change, err := tx.Change(ctx, id)
		if err != nil || !underReview(change.State) {
			return err
		}
		return end(ctx, tx, change, store.Move{State: wire.Errored, Reason: proof.Explain(cause).Reason})
	})
}

func underReview(state wire.State) bool {
	return state == wire.Verifying || state == wire.AwaitingApproval || state == wire.AwaitingBranch
}

// review takes one change as far as it can go now.
func (p *pass) review(ctx context.Context, id proof.ChangeID) error {
	change, err := p.store.Change(ctx, id)
	if err != nil || !underReview(change.State) {
		return err
	}
	if change.Review.Plan == "" || change.Review.Selector != selector.Version {
		return p.prepare(ctx, change)
	}
	if change.State == wire.AwaitingBranch {
		// Judging is the dearer question, so a change that polls asks this one first.
		if err := p.awaitBranch(ctx, change); err != nil {
			return err
		}
	}
	return p.judge(ctx, change)
}

// move is the whole of a transaction that only changes a change's state.
func (b *branch) move(ctx context.Context, change store.Change, state wire.State, reason proof.Reason) error {
	return b.write(ctx, func(tx *store.Tx) error {
		if state.Final() {
			return end(ctx, tx, change, store.Move{State: state, Reason: reason})
		}
		return tx.MoveChange(ctx, change, store.Move{State: state, Reason: reason})
	})
}

// reviewAfresh sends a change back to the start of review. Its approvals stand, for what they bound.
func reviewAfresh(ctx context.Context, tx *store.Tx, change store.Change, reason proof.Reason) error {
	if err := tx.StopJobs(ctx, change.Review.Job, change.Review.Baseline); err != nil {
		return err
	}
	change.Review = store.Review{Widen: change.Review.Widen, BrokenTip: change.Review.BrokenTip}
	if err := tx.MoveChange(ctx, change, store.Move{State: wire.Verifying, Reason: reason}); err != nil {
		return err
	}
	return tx.MarkDue(ctx, change.BranchID, change.ID)
}
