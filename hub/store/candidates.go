package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
	"github.com/assay/assay/mergequeue/land"
)

// CandidateState is how far a candidate has come.
type CandidateState string

// The states of a candidate.
const (
	Live    CandidateState = "live"
	Dropped CandidateState = "dropped"
	// Intended means that its push may be under way.
	Intended CandidateState = "landing"
	// Abandoned means that its push did not happen, though a frozen hub might still make it.
	Abandoned CandidateState = "abandoned"
)

// Candidate is a projected merge.
type Candidate struct {
	ID         proof.CandidateID
	BranchID   BranchID
	State      CandidateState
	Base, Head proof.Commit
	Changes    []proof.ChangeID
	Projection Projection
	Refusal    mergequeue.Refusal
	Intent     Intent
	CreatedAt  time.Time
}

// Projection is what building a candidate found.
type Projection struct {
	Purpose mergequeue.Purpose `json:"purpose"`
	Method  proof.Method       `json:"method"`
	// Merged projects on Base to give Head again.
	Merged  []land.Merged        `json:"merged,omitempty"`
	LeftOut []mergequeue.LeftOut `json:"left_out,omitempty"`
	// Plan is what must pass for Head to land, and Contract the source it came from.
	Plan     proof.Digest `json:"plan,omitempty"`
	Contract proof.Digest `json:"contract,omitempty"`
	// Proven says that no job need run: Reuse covers the plan.
	Proven bool          `json:"proven,omitempty"`
	Reuse  []proof.JobID `json:"reuse,omitempty"`
}

// Intent is a push that the hub has committed to.
type Intent struct {
	// Document is the signed landing.
	Document proof.Digest  `json:"document,omitempty"`
	Jobs     []proof.JobID `json:"jobs,omitempty"`
	// Doubt is the tip that an earlier try, whose end nobody saw, may still push from.
	Doubt proof.Commit `json:"doubt,omitempty"`
}

// AddCandidate stores a live candidate.
func (tx *Tx) AddCandidate(ctx context.Context, c Candidate) error {
	return tx.exec(ctx, `
		INSERT INTO candidates (branch_id, base, head, changes, projection, refusal) VALUES ($1, $2, $3, $4, $5, $6)`,
		c.BranchID, c.Base, c.Head, list(c.Changes), c.Projection, c.Refusal)
}

// Candidates lists a branch's live, intended or abandoned candidates, oldest first.
func (q Queries) Candidates(ctx context.Context, branch BranchID, states ...CandidateState) ([]Candidate, error) {
	return all[Candidate](ctx, q, `
		SELECT * FROM candidates WHERE branch_id = $1 AND state IN ('live', 'landing', 'abandoned') AND state = ANY($2) ORDER BY id`, branch, states)
}

// MoveCandidate puts a candidate in a new state, and stores its Refusal and
// Intent. It returns ErrStale if c.State is out of date.
func (tx *Tx) MoveCandidate(ctx context.Context, c Candidate, to CandidateState) error {
	tx.Signal(QueueDue(c.BranchID))
	return tx.guarded(ctx, `UPDATE candidates SET state = $3, refusal = $4, intent = $5 WHERE id = $1 AND state = $2`,
		c.ID, c.State, to, c.Refusal, c.Intent)
}

// DropCandidates ends live candidates. One whose push was intended is kept as abandoned.
func (tx *Tx) DropCandidates(ctx context.Context, ids ...proof.CandidateID) error {
	jobs, err := column[proof.JobID](ctx, tx.Queries, `
		WITH dropped AS (
			UPDATE candidates SET state = CASE WHEN intent ? 'document' THEN 'abandoned' ELSE 'dropped' END
			WHERE id = ANY($1) AND state = 'live' RETURNING id)
		SELECT id FROM jobs WHERE state IN ('pending', 'running') AND candidate_id IN (SELECT id FROM dropped)`, list(ids))
	if err != nil {
		return err
	}
	return tx.StopJobs(ctx, jobs...)
}

// CandidateWithHead finds a candidate of the repository that projects to a commit.
func (q Queries) CandidateWithHead(ctx context.Context, repo string, head proof.Commit) (Candidate, error) {
	return first(all[Candidate](ctx, q, `
		SELECT c.* FROM candidates c JOIN branches b ON b.id = c.branch_id WHERE c.head = $2 AND b.repo = $1 ORDER BY c.id DESC LIMIT 1`, repo, head))
}

// TooLate reports whether a change's push is under way, or may be: a deposed hub's can arrive until the tip moves.
func (q Queries) TooLate(ctx context.Context, change Change) (bool, error) {
	if change.State == wire.Landing || change.State.Final() {
		return change.State == wire.Landing, nil
	}
	return first(column[bool](ctx, q, `
		SELECT EXISTS (SELECT FROM candidates c JOIN branches b ON b.id = c.branch_id
			WHERE b.id = $1 AND state IN ('live', 'landing', 'abandoned') AND intent->>'doubt' = b.tip AND $2 = ANY(changes))`, change.BranchID, change.ID))
}

// Intents lists a branch's candidates whose push was intended and is not recorded, oldest first.
func (q Queries) Intents(ctx context.Context, branch BranchID) ([]Candidate, error) {
	return all[Candidate](ctx, q, `
		SELECT * FROM candidates WHERE branch_id = $1 AND state IN ('live', 'landing', 'abandoned') AND intent ? 'document' ORDER BY id`, branch)
}

// CandidatesByID describes candidates without their jobs, oldest first.
func (q Queries) CandidatesByID(ctx context.Context, ids []proof.CandidateID) ([]wire.Candidate, error) {
	return all[wire.Candidate](ctx, q, `
		SELECT id, projection->>'purpose' AS purpose, base, head, changes, created_at,
			EXISTS (SELECT FROM landings WHERE commit = c.head AND branch_id = c.branch_id AND candidate_id = c.id) AS landed
		FROM candidates c WHERE id = ANY($1) ORDER BY id`, list(ids))
}
