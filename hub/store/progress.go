package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// maxLiveBytes is how much of a running job's output is kept.
const maxLiveBytes = 64 << 10

// Progress is what a worker says that it has done since it last did.
type Progress struct {
	wire.Lease
	Worker    wire.WorkerID
	UnitsDone int
	Output    []byte
}

// NoteProgress records the progress of the leases that are still their workers', each named once.
// It returns those jobs' ID, Attempt, Worker, BranchID and CandidateID.
func (q Queries) NoteProgress(ctx context.Context, news []Progress) ([]Job, error) {
	n := len(news)
	ids, attempts, workers, done, outputs := make([]proof.JobID, n), make([]int, n), make([]wire.WorkerID, n), make([]int, n), make([][]byte, n)
	for i, p := range news {
		ids[i], attempts[i], workers[i], done[i], outputs[i] = p.Job, p.Attempt, p.Worker, p.UnitsDone, list(p.Output)
	}
	return all[Job](ctx, q, `
		WITH job AS (
			SELECT id, attempt, worker, branch_id, candidate_id, done, output
			FROM jobs JOIN unnest($1::bigint[], $2::bigint[], $3::text[], $4::integer[], $5::bytea[]) AS news(id, attempt, worker, done, output) USING (id, attempt, worker)
			WHERE id = ANY($1) AND state = 'running'),
		noted AS (INSERT INTO progress AS p SELECT id, done, output, length(output) FROM job ORDER BY id ON CONFLICT (job_id) DO UPDATE
			SET units_done = p.units_done + excluded.units_done, printed = p.printed + excluded.printed,
				output = substring(p.output || excluded.output FROM greatest(1, length(p.output || excluded.output) - $6 + 1)))
		SELECT id, attempt, worker, branch_id, candidate_id FROM job`, ids, attempts, workers, done, outputs, maxLiveBytes)
}

// Tail is the end of a running job's output.
type Tail struct {
	Output []byte
	// Printed is the length of all the output so far.
	Printed int64
}

// Tail returns ErrNotFound for an attempt that has printed nothing, or has ended.
func (q Queries) Tail(ctx context.Context, lease wire.Lease) (Tail, error) {
	return first(all[Tail](ctx, q, `
		SELECT output, printed FROM progress JOIN jobs ON id = job_id WHERE job_id = $1 AND attempt = $2`, lease.Job, lease.Attempt))
}
