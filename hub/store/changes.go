package store

import (
	"context"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Change is a change with what only the hub needs of it.
type Change struct {
	wire.Change
	BranchID BranchID
	// Pack holds the git objects that the branch lacked at submission.
	Pack proof.Digest
	// Lowers are the changes that it is stacked directly on. StackedOn is the nearest.
	Lowers []proof.ChangeID
	// Worker takes the sanity job itself.
	Worker    wire.WorkerID
	Review    Review
	FailedJob proof.JobID
	// Hold, unless zero, is why the change must stay out of the queue.
	Hold proof.Reason
}

// Review is what review has settled about a change so far.
type Review struct {
	// Base, Contract, Map, Declared and Widen are all that Plan is computed from, beside the commit.
	Base     proof.Commit `json:"base,omitempty"`
	Contract proof.Digest `json:"contract,omitempty"`
	Map      proof.Digest `json:"map,omitempty"`
	Declared []string     `json:"declared,omitempty"`
	Widen    proof.Reason `json:"widen,omitzero"`
	Selector int          `json:"selector,omitempty"`
	Plan     proof.Digest `json:"plan,omitempty"`

	// BrokenTip is a tip that can test no change. This one waits until the branch has another.
	BrokenTip proof.Commit `json:"broken_tip,omitempty"`

	// Guard names what an operator must approve; it is empty if nothing is.
	Guard proof.Digest `json:"guard,omitempty"`
	// Alone marks a change to the contract or a protected path, and First one to the contract.
	Alone bool `json:"alone,omitempty"`
	First bool `json:"first,omitempty"`
	// Policy is that of the branch's contract, never the change's own.
	Policy contract.Queue `json:"policy,omitzero"`

	// Job is the sanity run, which Reused says was made for another change.
	Job    proof.JobID `json:"job,omitempty"`
	Reused bool        `json:"reused,omitempty"`
	// Baseline runs the sanity run's red units on Base, and Inherited are those red there too.
	Baseline  proof.JobID  `json:"baseline,omitempty"`
	Inherited []proof.Unit `json:"inherited,omitempty"`
	Verdict   proof.Digest `json:"verdict,omitempty"`
	// Blamed, unless empty, narrows the failed job's red units to those that were this change's doing.
	Blamed []proof.Unit `json:"blamed,omitempty"`
}

// A waiting change shows the most pressing of its reasons: its branch's problem, its place, or its own.
const selectChanges = `
	SELECT c.id, b.repo, b.name AS branch, c.branch_id, c.commit, c.tree, c.title, c.author, c.state,
		CASE WHEN c.open AND b.problem->>'code' <> '' THEN b.problem ELSE coalesce(p.reason, c.reason) END AS reason,
		c.priority, c.effects, c.depends_on, c.stacked_on, c.lowers, c.replaces, c.task_branch, c.involves, c.landed_as,
		coalesce(c.review->>'base', '') AS base, coalesce(c.review->>'plan', '') AS plan,
		coalesce(p.position, 0) AS position, coalesce(p.estimate, '0001-01-01Z') AS estimate,
		c.origin, c.hold, c.pack, c.worker, c.review, c.failed_job, c.created_at, c.updated_at
	FROM changes c JOIN branches b ON b.id = c.branch_id
	LEFT JOIN places p ON p.change_id = c.id AND c.state = 'queued' `

// AddChange stores a submission. It returns ErrNotFound if the commit is already open or landed.
func (tx *Tx) AddChange(ctx context.Context, c Change) (proof.ChangeID, error) {
	id, err := first(column[proof.ChangeID](ctx, tx.Queries, `
		INSERT INTO changes (branch_id, commit, tree, title, author, pack, priority, effects, depends_on,
			stacked_on, replaces, task_branch, worker, state, reason, origin, hold, lowers)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 'verifying', $14, $15, $16, $17)
		ON CONFLICT DO NOTHING RETURNING id`,
		c.BranchID, c.Commit, c.Tree, text(c.Title), c.Author, c.Pack, c.Priority, list(c.Effects), list(c.DependsOn),
		c.StackedOn, c.Replaces, c.TaskBranch, c.Worker, c.Reason, text(c.Origin), c.Hold, list(c.Lowers)))
	tx.Signal(ReviewDue(c.BranchID))
	tx.Record(wire.Event{Kind: wire.EventSubmitted, Repo: c.Repo, ChangeID: id, Actor: c.Author, Reason: c.Reason})
	return id, err
}

// Change loads one change.
func (q Queries) Change(ctx context.Context, id proof.ChangeID) (Change, error) {
	return first(all[Change](ctx, q, selectChanges+`WHERE c.id = $1`, id))
}

// ChangesByID loads changes in the order of their ids.
func (q Queries) ChangesByID(ctx context.Context, ids []proof.ChangeID) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`WHERE c.id = ANY($1) ORDER BY c.id`, list(ids))
}

// ChangesOf lists the open or landed changes whose commits are among these, in that order.
func (q Queries) ChangesOf(ctx context.Context, branch BranchID, commits ...proof.Commit) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`
		WHERE c.branch_id = $1 AND c.commit = ANY($2) AND (c.open OR c.state = 'landed' AND NOT c.forced_off)
		ORDER BY array_position($2, c.commit)`, branch, list(commits))
}

// MarkForcedOff lets a landed change's commit be submitted again, since its branch has lost it.
func (q Queries) MarkForcedOff(ctx context.Context, id proof.ChangeID) error {
	return q.exec(ctx, `UPDATE changes SET forced_off = true WHERE id = $1 AND state = 'landed'`, id)
}

// OpenChanges lists a branch's open changes in landing order, those not yet queued last.
func (q Queries) OpenChanges(ctx context.Context, branch BranchID) ([]Change, error) {
	open, err := all[Change](ctx, q, selectChanges+`WHERE c.branch_id = $1 AND c.open`, branch)
	slices.SortFunc(open, landingOrder)
	return open, err
}

// CountOpen counts a branch's open changes.
func (q Queries) CountOpen(ctx context.Context, branch BranchID) (int, error) {
	return first(column[int](ctx, q, `SELECT count(*) FROM changes WHERE branch_id = $1 AND open`, branch))
}

// OpenOnTaskBranch lists the open changes that wait for, or came from, a task branch.
func (q Queries) OpenOnTaskBranch(ctx context.Context, branch BranchID, taskBranch string) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`WHERE c.branch_id = $1 AND c.open AND c.task_branch = $2 ORDER BY c.id`, branch, taskBranch)
}

// PackOf finds the git objects that were last submitted with a commit.
func (q Queries) PackOf(ctx context.Context, repo string, commit proof.Commit) (Blob, error) {
	return first(all[Blob](ctx, q, `
		SELECT `+blobColumns+` FROM changes c JOIN blobs ON blobs.repo = $1 AND blobs.digest = c.pack
		WHERE c.commit = $2 ORDER BY c.id DESC LIMIT 1`, repo, commit))
}

// RecentlyLanded lists the changes of a branch's latest landings, oldest first.
func (q Queries) RecentlyLanded(ctx context.Context, branch BranchID, limit int) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`
		JOIN (SELECT l.id, change, n FROM (SELECT * FROM landings WHERE branch_id = $1 ORDER BY id DESC LIMIT $2) l,
			unnest(l.changes) WITH ORDINALITY AS member(change, n) ORDER BY l.id DESC, n DESC LIMIT $2) recent ON recent.change = c.id
		ORDER BY recent.id, recent.n`, branch, limit)
}

// Changes lists changes, newest first.
func (q Queries) Changes(ctx context.Context, scope []string, by wire.ChangeFilter) (wire.Page[Change], error) {
	var f filter
	if err := q.onBranchesOf(ctx, &f, scope, by.Repo); err != nil {
		return wire.Page[Change]{}, err
	}
	where(&f, "c.commit = %s", text(string(by.Commit)))
	if by.State == wire.Open {
		f.conditions = append(f.conditions, "c.open")
	} else {
		where(&f, "c.state = %s", text(string(by.State)))
	}
	return page(ctx, q, selectChanges, "c.id", f, by.Paging, func(c Change) int64 { return int64(c.ID) })
}

// Move is a change's next state.
type Move struct {
	State  wire.State
	Reason proof.Reason
	// Actor is empty when the hub acts by itself.
	Actor string
}

// MoveChange puts a change in a new state, and stores its Review, Involves,
// FailedJob and LandedAs. It returns ErrStale if c.State is out of date.
func (tx *Tx) MoveChange(ctx context.Context, c Change, to Move) error {
	moved, err := column[bool](ctx, tx.Queries, `
		UPDATE changes c SET state = $3, reason = $4, review = $5, involves = $6, failed_job = $7, landed_as = $8,
			updated_at = CASE WHEN c.state = $3 THEN c.updated_at ELSE now() END
		FROM changes was WHERE c.id = $1 AND was.id = $1 AND c.state = $2
		RETURNING was.state <> $3 OR was.reason <> $4`,
		c.ID, c.State, to.State, to.Reason, c.Review, list(c.Involves), c.FailedJob, c.LandedAs)
	switch {
	case err != nil:
		return err
	case len(moved) == 0:
		return ErrStale
	case moved[0]:
		tx.Record(wire.Event{Kind: to.State.Event(), Repo: c.Repo, ChangeID: c.ID, Actor: to.Actor, Reason: to.Reason})
		tx.Signal(ChangeMoved(c.ID))
	}
	if c.State == wire.Queued || to.State == wire.Queued || to.State.Final() {
		tx.Signal(QueueDue(c.BranchID))
	}
	if c.State != wire.Queued {
		return nil
	}
	return tx.exec(ctx, `DELETE FROM places WHERE change_id = $1`, c.ID)
}

// MarkDue has review look at a change again.
func (tx *Tx) MarkDue(ctx context.Context, branch BranchID, id proof.ChangeID) error {
	tx.Signal(ReviewDue(branch), ChangeMoved(id))
	return tx.exec(ctx, `UPDATE changes SET due = true WHERE id = $1`, id)
}

// ReviewAgain has review look at each of a branch's changes that are in these states.
func (tx *Tx) ReviewAgain(ctx context.Context, branch BranchID, states ...wire.State) error {
	marked, err := column[proof.ChangeID](ctx, tx.Queries, `
		UPDATE changes SET due = true WHERE branch_id = $1 AND open AND state = ANY($2) AND NOT due RETURNING id`, branch, states)
	if len(marked) > 0 {
		tx.Signal(ReviewDue(branch))
	}
	return err
}

// AnyDue reports whether one of a branch's changes is marked.
func (q Queries) AnyDue(ctx context.Context, branch BranchID) (bool, error) {
	return first(column[bool](ctx, q, `SELECT EXISTS (SELECT FROM changes WHERE branch_id = $1 AND open AND due)`, branch))
}

// TakeDue clears the marks that MarkDue set, and returns their changes, oldest first.
func (q Queries) TakeDue(ctx context.Context, branch BranchID) ([]proof.ChangeID, error) {
	return column[proof.ChangeID](ctx, q, `
		WITH taken AS (UPDATE changes SET due = false WHERE id IN (
			SELECT id FROM changes WHERE branch_id = $1 AND open AND due ORDER BY id FOR NO KEY UPDATE) RETURNING id)
		SELECT id FROM taken ORDER BY id`, branch)
}

// SetPlaces records where queued changes stand. Only ID, Position, Reason and Estimate are read.
func (tx *Tx) SetPlaces(ctx context.Context, places []wire.Change) error {
	return tx.exec(ctx, `
		INSERT INTO places SELECT id, position, reason, coalesce(estimate, '0001-01-01Z')
		FROM jsonb_to_recordset($1) AS p(id bigint, position integer, reason jsonb, estimate timestamptz)
		ON CONFLICT (change_id) DO UPDATE SET position = excluded.position, reason = excluded.reason, estimate = excluded.estimate`, list(places))
}
