package hub

import (
	"cmp"
	"context"
	"slices"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue/land"
)

// supports holds what some changes are stacked on or depend on, and what those
// do in turn, down to the changes that have landed.
type supports map[proof.ChangeID]store.Change

func (b *branch) supports(ctx context.Context, changes []store.Change) (supports, error) {
	var ids []proof.ChangeID
	for _, change := range changes {
		ids = append(ids, supportsOf(change)...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	loaded, err := b.store.ChangesDownFrom(ctx, ids)
	return byID(loaded), err
}

// supportsOf lists the changes that one is stacked on or depends on.
func supportsOf(change store.Change) []proof.ChangeID {
	return distinct(slices.Concat(change.DependsOn, change.Lowers))
}

func distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// needs lists the changes that must succeed before this one lands. A change may
// be the fix of a failed one that it is stacked on: it then goes on with that
// work in it, and needs whatever that work did, but for what it replaces.
func (s supports) needs(change store.Change) []proof.ChangeID {
	return s.needsOf(change, map[proof.ChangeID][]proof.ChangeID{})
}

func (s supports) needsOf(change store.Change, known map[proof.ChangeID][]proof.ChangeID) []proof.ChangeID {
	ids := slices.Clone(change.DependsOn)
	for _, id := range change.Lowers {
		if lower := s[id]; lower.State != wire.Rejected && lower.State != wire.Errored {
			ids = append(ids, id)
			continue
		}
		if _, ok := known[id]; !ok {
			known[id] = s.needsOf(s[id], known)
		}
		ids = append(ids, slices.DeleteFunc(slices.Clone(known[id]), func(id proof.ChangeID) bool { return id == change.Replaces })...)
	}
	return distinct(ids)
}

// absorbed lists the nearest commits below a change whose work a tree already
// holds. The work of any other comes along with the change.
func (s supports) absorbed(change store.Change, inTree map[proof.ChangeID]bool) (commits []proof.Commit) {
	seen := map[proof.ChangeID]bool{}
	for below := supportsOf(change); len(below) > 0; below = below[1:] {
		switch id := below[0]; {
		case seen[id]:
		case inTree[id]:
			commits = append(commits, s[id].Commit)
		default:
			below = append(below, supportsOf(s[id])...)
		}
		seen[below[0]] = true
	}
	return commits
}

// projectable describes changes for projection on a tip, in this order.
func (b *branch) projectable(ctx context.Context, tip proof.Commit, changes []store.Change) ([]land.Change, error) {
	below, supportsErr := b.supports(ctx, changes)
	m, mirrorErr := b.restore(ctx, b.repo, tip)
	err := cmp.Or(supportsErr, mirrorErr)
	inTree := map[proof.ChangeID]bool{}
	for id, support := range below {
		// A force-push can take a landed change off the branch again.
		if err == nil && support.State == wire.Landed {
			inTree[id], err = m.reaches(ctx, tip, support.LandedAs)
		}
	}
	inputs := make([]land.Change, len(changes))
	for i, change := range changes {
		inputs[i] = land.Change{ID: change.ID, Commit: change.Commit, After: below.absorbed(change, inTree), Submitted: change.CreatedAt, Verdict: change.Review.Verdict}
		inTree[change.ID] = true
	}
	return inputs, err
}

func byID(changes []store.Change) map[proof.ChangeID]store.Change {
	index := make(map[proof.ChangeID]store.Change, len(changes))
	for _, change := range changes {
		index[change.ID] = change
	}
	return index
}
