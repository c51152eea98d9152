package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Moment is a point in the database's life. Rows of jobs and changes name the
// transaction that last moved them, so a reader can ask for only what is news since one.
type Moment struct {
	// snapshot is the set of transactions that had committed.
	snapshot string
	// session counts the listener's connections. A database that crashed or failed over may use transaction ids again.
	session int64
}

// Now is the present moment. Whatever is read after it is at least as new.
func (s *Store) Now(ctx context.Context) (now Moment, err error) {
	now.session = s.signals.sessions.Load()
	now.snapshot, err = first(column[string](ctx, s.Queries, `SELECT pg_current_snapshot()::text`))
	return now, err
}

// Recalls reports whether the database can say what has moved since a moment. It cannot for the zero one.
func (s *Store) Recalls(m Moment) bool {
	return m.snapshot != "" && m.session == s.signals.sessions.Load()
}

// movedSince holds for the rows that moved after the snapshot $1. Its upper
// bound leaves out the transaction ids that a restored backup brought from another server.
const movedSince = `moved_in >= pg_snapshot_xmin($1::text::pg_snapshot) AND moved_in < pg_snapshot_xmax(pg_current_snapshot())
	AND NOT pg_visible_in_snapshot(moved_in, $1::text::pg_snapshot)`

// ChangesMoved reports whether any of a branch's changes may differ from what it was at a moment.
func (s *Store) ChangesMoved(ctx context.Context, branch BranchID, since Moment) (bool, error) {
	if !s.Recalls(since) {
		return true, nil
	}
	return first(column[bool](ctx, s.Queries, `SELECT EXISTS (SELECT FROM changes WHERE branch_id = $2 AND `+movedSince+`)`, since.snapshot, branch))
}

// OpenChangesSince is OpenChanges for a reader that got known from it after a
// moment. It reads only the changes that have moved since, and those with new places.
func (s *Store) OpenChangesSince(ctx context.Context, branch BranchID, since Moment, known []Change, placed []proof.ChangeID) ([]Change, error) {
	if !s.Recalls(since) {
		return s.OpenChanges(ctx, branch)
	}
	news, err := all[Change](ctx, s.Queries, selectChanges+`
		WHERE c.id = ANY(ARRAY(SELECT id FROM changes WHERE branch_id = $2 AND `+movedSince+`) || $3::bigint[])`, since.snapshot, branch, list(placed))
	if err != nil {
		return nil, err
	}
	outdated := map[proof.ChangeID]bool{}
	for _, c := range news {
		outdated[c.ID] = true
	}
	open := slices.DeleteFunc(slices.Clone(known), func(c Change) bool { return outdated[c.ID] })
	open = append(open, slices.DeleteFunc(news, func(c Change) bool { return c.State.Final() })...)
	slices.SortFunc(open, landingOrder)
	return open, nil
}

// landingOrder is the order of OpenChanges.
func landingOrder(a, b Change) int {
	first := func(inA, inB bool) int {
		switch {
		case inA == inB:
			return 0
		case inA:
			return -1
		}
		return 1
	}
	return cmp.Or(first(a.State == wire.Landing, b.State == wire.Landing), first(a.Position > 0, b.Position > 0), a.Position-b.Position, cmp.Compare(a.ID, b.ID))
}
