package hub

import (
	"context"
	"slices"
	"strconv"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// commitsBeneath lists what a commit brings to a branch beside itself, each before its parents.
func commitsBeneath(ctx context.Context, m *mirror, branch store.Branch, commit proof.Commit) ([]git.CommitInfo, error) {
	own, err := m.RevList(ctx, "--topo-order", "--max-count="+strconv.Itoa(maxChangeCommits+1), string(commit), "^"+string(branch.Tip))
	switch {
	case err != nil || len(own) < 2:
		return nil, err
	case len(own) > maxChangeCommits:
		return nil, proof.Errorf(proof.Usage, proof.CodeTooLarge, "the change has more than %d commits that %s lacks", maxChangeCommits, branch.Name)
	}
	beneath := make([]git.CommitInfo, len(own)-1)
	for i, id := range own[1:] {
		if beneath[i], err = m.Commit(id); err != nil {
			return nil, err
		}
	}
	return beneath, nil
}

// addToStack stores a change on those whose commits it contains, and under
// those that contain its commit. The order in which a stack arrives does not matter.
func addToStack(ctx context.Context, tx *store.Tx, caller Caller, change store.Change, beneath []git.CommitInfo, replaced []proof.ChangeID) (proof.ChangeID, error) {
	if err := tx.LockStacks(ctx, change.BranchID); err != nil {
		return 0, err
	}
	commits := make([]proof.Commit, len(beneath))
	for i, commit := range beneath {
		commits[i] = commit.ID
	}
	contained, err := tx.ChangesOf(ctx, change.BranchID, commits...)
	if err != nil {
		return 0, err
	}
	contained = slices.DeleteFunc(contained, func(c store.Change) bool { return c.State != wire.Landed && slices.Contains(replaced, c.ID) })
	lowers, carried := nearest(beneath, contained)
	if change.Lowers = lowers; len(lowers) > 0 {
		change.StackedOn = lowers[0]
	}
	if change.ID, err = tx.AddChange(ctx, change); err != nil {
		return 0, err
	}
	uppers, err := uppersOf(ctx, tx, caller, change, replaced)
	if err == nil && len(uppers) > 0 {
		err = tx.StackOn(ctx, uppers, change, carried)
	}
	if err == nil && len(carried) > 0 {
		err = tx.Carry(ctx, change.ID, carried)
	}
	return change.ID, err
}

// nearest finds the changes that no other of them contains, and the commits that none does.
func nearest(commits []git.CommitInfo, changes []store.Change) (lowers []proof.ChangeID, carried []proof.Commit) {
	changeOf, covered := map[proof.Commit]proof.ChangeID{}, map[proof.Commit]bool{}
	for _, change := range changes {
		changeOf[change.Commit] = change.ID
	}
	for _, commit := range commits {
		switch id := changeOf[commit.ID]; {
		case covered[commit.ID]:
		case id != 0:
			lowers = append(lowers, id)
		default:
			carried = append(carried, commit.ID)
			continue
		}
		for _, parent := range commit.Parents {
			covered[parent] = true
		}
	}
	return lowers, carried
}

// uppersOf lists the earlier changes to stack on a new one. Cancelling it would
// end them, so they are only those that the caller could cancel anyway.
func uppersOf(ctx context.Context, tx *store.Tx, caller Caller, change store.Change, replaced []proof.ChangeID) (uppers []proof.ChangeID, _ error) {
	carriers, err := tx.Carriers(ctx, change.BranchID, change.Commit)
	if err != nil || len(carriers) == 0 {
		return nil, err
	}
	// A change that this one waits for cannot also wait for it.
	below, err := tx.ChangesDownFrom(ctx, supportsOf(change))
	needed := byID(below)
	for _, upper := range carriers {
		if _, circular := needed[upper.ID]; !circular && !slices.Contains(replaced, upper.ID) && caller.mayWithdraw(upper) == nil && (caller.origin == "" || upper.Author == change.Author) {
			uppers = append(uppers, upper.ID)
		}
	}
	return uppers, err
}

// checkStacks fails with ErrStale if one of the changes was stacked on another since it was loaded.
func checkStacks(ctx context.Context, tx *store.Tx, changes []store.Change) error {
	loaded := byID(changes)
	stored, err := tx.ChangesByID(ctx, sortedKeys(loaded))
	if slices.ContainsFunc(stored, func(now store.Change) bool { return !slices.Equal(now.Lowers, loaded[now.ID].Lowers) }) {
		return store.ErrStale
	}
	return err
}
