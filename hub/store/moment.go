package store

import (
	"context"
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
