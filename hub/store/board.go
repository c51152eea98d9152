package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// OpenJob is what dispatch needs of a pending or running job.
type OpenJob struct {
	wire.Lease
	BranchID BranchID
	Repo     string
	Kind     proof.JobKind
	Labels   []string
	Priority int
	// Worker is empty while the job is pending.
	Worker wire.WorkerID
	// Avoid lists the workers on which an attempt met a fault.
	Avoid []wire.WorkerID
	// Delay is what remains of the pause after a fault.
	Delay time.Duration
	// Stranded says that the job is marked as one that no worker can run.
	Stranded bool
	// Ended says that the job is no longer open. Only MovedJobs lists such a one.
	Ended bool
}

const selectDispatched = `
	SELECT j.id AS job, attempt, branch_id, (SELECT repo FROM branches WHERE id = branch_id), kind, labels, priority, avoid,
		CASE WHEN state = 'running' THEN worker ELSE '' END AS worker, state NOT IN ('pending', 'running') AS ended,
		greatest(ready_at - now(), '0') AS delay, reason->>'code' IS NOT DISTINCT FROM 'no_worker' AS stranded
	FROM jobs j WHERE reserved = '' AND `

// OpenJobs lists the jobs that hold or want a slot.
func (q Queries) OpenJobs(ctx context.Context) ([]OpenJob, error) {
	return all[OpenJob](ctx, q, selectDispatched+`state IN ('pending', 'running')`)
}

// MovedJobs lists the jobs that were added, started, stranded or ended since a moment that the database recalls.
func (q Queries) MovedJobs(ctx context.Context, since Moment) ([]OpenJob, error) {
	return all[OpenJob](ctx, q, selectDispatched+movedSince, since.snapshot)
}
