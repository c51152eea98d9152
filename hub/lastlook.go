package hub

import (
	"context"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// lookPause keeps a landing from merging and asking again every second while a forge cannot answer.
const lookPause = 5 * time.Second

// lastLook lets the repository's forge object to changes, just before each try
// of their push, and takes those out of the queue. With no answer nothing is pushed.
func (q *queue) lastLook(ctx context.Context, changes []store.Change) (objected bool, err error) {
	var pulls, direct []store.Change
	for _, change := range changes {
		if change.Origin != "" {
			pulls = append(pulls, change)
		} else {
			direct = append(direct, change)
		}
	}
	if len(pulls) > 0 {
		objected, err = q.holdObjected(ctx, pulls)
	}
	if len(direct) > 0 && !objected && err == nil {
		objected, err = q.returnUnreviewed(ctx, direct)
	}
	if err != nil {
		q.pause = pause{err, time.Now().Add(lookPause)}
	}
	return objected, err
}

// holdObjected holds the changes whose pull requests no longer qualify.
func (q *queue) holdObjected(ctx context.Context, changes []store.Change) (bool, error) {
	objections := map[proof.ChangeID]proof.Reason{}
	connection, err := q.Connection(ctx, q.repo)
	if err == nil {
		objections, err = q.forges.LastLook(ctx, connection, views(changes))
	} else if proof.HasCode(err, proof.CodeForgeNotConnected) {
		objections[changes[0].ID], err = proof.Explain(err).Reason, nil
	}
	if err != nil {
		return false, err
	}
	for _, id := range sortedKeys(objections) {
		if err := q.hold(ctx, id, objections[id]); err != nil {
			return true, err
		}
		q.store.Wake(store.ForgeChanged(q.repo))
	}
	return len(objections) > 0, nil
}

// returnUnreviewed sends back to review the changes with no pull request that lack the approvals which the forge requires now.
func (q *queue) returnUnreviewed(ctx context.Context, changes []store.Change) (bool, error) {
	needed, err := q.forgeApprovals(ctx)
	if err != nil || needed == 0 {
		return false, err
	}
	var short []proof.ChangeID
	for _, change := range changes {
		approvals, err := q.store.Approvals(ctx, change.ID)
		if err != nil {
			return false, err
		}
		if countOthers(approvers(approvals), change.Author) < needed {
			short = append(short, change.ID)
		}
	}
	if len(short) == 0 {
		return false, nil
	}
	return true, q.write(ctx, q.judgeAgain(ctx, short))
}

// forgeApprovals is how many approvals the repository's forge, if it has one, requires of a pull request for this branch.
// The hub's push bypasses that rule, so a change with no pull request needs as many on the hub.
func (b *branch) forgeApprovals(ctx context.Context) (int, error) {
	connection, err := b.Connection(ctx, b.repo)
	if proof.HasCode(err, proof.CodeForgeNotConnected) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return b.forges.Approvals(ctx, connection, b.name)
}
