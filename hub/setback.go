package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
)

// errRebuild means that the candidate's grounds have lapsed, through no fault of its changes.
var errRebuild = errors.New("the candidate must be built again")

// pause puts off the next try of a landing. Its cause is shown meanwhile.
type pause struct {
	cause error
	until time.Time
}

// refusalPauses come between the tries of a push that the remote refuses. A held lock or an
// overloaded host answers just as a protected branch does, and only time tells them apart.
var refusalPauses = []time.Duration{time.Second, 3 * time.Second, 9 * time.Second}

// refusals counts how often in a row the remote has refused one candidate.
type refusals struct {
	candidate proof.CandidateID
	count     int
}

// tryAgain reports whether a refused push has tries left, and sets the pause before the next.
func (q *queue) tryAgain(c store.Candidate, cause error) bool {
	if q.refusals.candidate != c.ID {
		q.refusals = refusals{candidate: c.ID}
	}
	if q.refusals.count == len(refusalPauses) {
		return false
	}
	q.pause = pause{cause, time.Now().Add(refusalPauses[q.refusals.count])}
	q.refusals.count++
	return true
}

// setBack handles a landing that did not go through. It returns the cause if
// the outcome is unknown or the fault may pass: the candidate then stays as it is.
func (q *queue) setBack(ctx context.Context, m *mirror, row store.Branch, c store.Candidate, cause error) error {
	explained := proof.Explain(cause)
	rebuild := errors.Is(cause, errRebuild) || explained.Code == proof.CodeKeyRevoked
	refused := slices.Contains([]proof.Code{proof.CodePushRefused, proof.CodeBranchCheckedOut, proof.CodeTreeMismatch}, explained.Code)
	switch {
	case rebuild:
	case explained.Code == proof.CodeTipMoved:
		c.Intent.Doubt = "" // The lease of any earlier try has failed too.
	case explained.Code == proof.CodeBranchMissing:
		return cause
	case q.lostUnder(ctx, m, q.repo, c.Head):
		// git reports objects that it cannot read as it does a remote's refusal.
		return fmt.Errorf("%w: %s", errMirrorReplaced, explained.Message)
	case explained.Code == proof.CodePushRefused && q.tryAgain(c, cause):
	case refused:
		c.Refusal = mergequeue.Refusal{Reason: explained.Reason, Class: proof.Infrastructure}
	case refusable(cause):
		c.Refusal = mergequeue.Refusal{Reason: explained.Reason, Class: explained.Class}
	default:
		return cause
	}
	// An earlier try, ours or a deposed hub's, may be what moved the tip.
	tip, err := m.fetchBranch(ctx, row.URL, row.Name)
	if err == nil && tip != row.Tip {
		err = q.catchUp(ctx, m, row, tip)
	}
	if err != nil {
		return err
	}
	if _, err := q.store.LandingOf(ctx, q.id, c.Head); c.Intent.Document != "" && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return q.write(ctx, func(tx *store.Tx) error {
		changes, err := tx.ChangesByID(ctx, c.Changes)
		for _, change := range changes {
			if err == nil && change.State == wire.Landing {
				err = queueOrHold(ctx, tx, change, explained.Reason)
			}
		}
		if err = cmp.Or(err, tx.MoveCandidate(ctx, c, store.Live)); err != nil || !rebuild {
			return err
		}
		return tx.DropCandidates(ctx, c.ID)
	})
}
