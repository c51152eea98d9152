package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Placement gives a job to a worker.
type Placement struct {
	Job    proof.JobID
	Worker wire.WorkerID
}

type assigned struct {
	wire.Lease
	Worker wire.WorkerID
	Work   wire.Work
}

// assign starts the next attempt of each job that is still pending, if its worker still takes
// jobs. One that takes its own job may take it again while it runs, which is how finalize resumes.
func (tx *Tx) assign(ctx context.Context, placements []Placement) ([]assigned, error) {
	ids, workers := make([]proof.JobID, len(placements)), make([]wire.WorkerID, len(placements))
	for i, p := range placements {
		ids[i], workers[i] = p.Job, p.Worker
	}
	return all[assigned](ctx, tx.Queries, `
		WITH cleared AS (DELETE FROM progress WHERE job_id = ANY($1))
		UPDATE jobs j SET state = 'running', attempt = attempt + 1, worker = p.worker, reason = '{}', started_at = now(), lease_until = now() + $3
		FROM unnest($1::bigint[], $2::text[]) AS p(id, worker)
		WHERE j.id = ANY($1) AND j.id = p.id AND CASE reserved WHEN p.worker THEN state IN ('pending', 'running')
			WHEN '' THEN state = 'pending' AND (SELECT `+takesJobs+` FROM workers WHERE id = p.worker) END
		RETURNING j.id AS job, attempt, j.worker, work`, ids, workers, wire.LeaseDuration)
}

// Assign starts a job's next attempt on a worker that asked for it.
func (tx *Tx) Assign(ctx context.Context, id proof.JobID, worker wire.WorkerID) (wire.Assignment, error) {
	job, err := first(tx.assign(ctx, []Placement{{id, worker}}))
	return wire.Assignment{Lease: job.Lease, Work: job.Work}, err
}

// Dispatch starts jobs and sends their orders. It passes over one that was stopped meanwhile, or whose worker was.
func (tx *Tx) Dispatch(ctx context.Context, placements []Placement) error {
	jobs, err := tx.assign(ctx, placements)
	for _, job := range jobs {
		tx.Send(job.Worker, wire.Order{Run: &wire.Assignment{Lease: job.Lease, Work: job.Work}})
	}
	return err
}

// Strand says why no worker can run these pending jobs. A zero reason takes that back.
func (tx *Tx) Strand(ctx context.Context, ids []proof.JobID, reason proof.Reason) error {
	return tx.exec(ctx, `UPDATE jobs SET reason = $2 WHERE id = ANY($1) AND state = 'pending'`, ids, reason)
}

// LapsedJobs lists the running jobs whose workers have stopped renewing them.
func (q Queries) LapsedJobs(ctx context.Context) ([]Job, error) {
	return all[Job](ctx, q, `SELECT `+jobColumns+` FROM jobs j WHERE state = 'running' AND lease_until < now() ORDER BY id`)
}

// WorkerJobs lists the jobs that a worker is running.
func (q Queries) WorkerJobs(ctx context.Context, worker wire.WorkerID) ([]Job, error) {
	return all[Job](ctx, q, `SELECT `+jobColumns+` FROM jobs j WHERE state = 'running' AND worker = $1 ORDER BY id`, worker)
}

// ended is what a write returns of a job that no longer holds its slot.
type ended struct {
	wire.Lease
	BranchID BranchID
	ChangeID proof.ChangeID
	// Holder is the worker to release, if the job was running.
	Holder wire.WorkerID
}

const (
	// A worker that has reported needs no order: the answer to its next heartbeat leaves the lease out.
	returningReported = ` RETURNING j.id AS job, j.attempt, j.branch_id, j.change_id`
	returningHeld     = returningReported + `, CASE WHEN was.state = 'running' AND j.reserved = '' THEN j.worker ELSE '' END AS holder`
)

// end runs such a write, releases the workers, and wakes whoever waits for the jobs.
func (tx *Tx) end(ctx context.Context, sql string, args ...any) (int, error) {
	jobs, err := all[ended](ctx, tx.Queries, `WITH ended AS (`+sql+`),
		cleared AS (DELETE FROM progress WHERE job_id = ANY(ARRAY(SELECT job FROM ended))) SELECT * FROM ended`, args...)
	for _, job := range jobs {
		tx.Signal(DispatchDue)
		if job.Holder != "" {
			tx.Send(job.Holder, wire.Order{Release: &job.Lease})
		}
		if job.ChangeID == 0 {
			tx.Signal(QueueDue(job.BranchID))
		} else if err == nil {
			err = tx.MarkDue(ctx, job.BranchID, job.ChangeID)
		}
	}
	return len(jobs), err
}

// endLease is end for one attempt. It returns ErrStale if that attempt no longer counts.
func (tx *Tx) endLease(ctx context.Context, lease wire.Lease, set string, args ...any) error {
	n, err := tx.end(ctx, `UPDATE jobs j SET `+set+` FROM jobs was
		WHERE j.id = $1 AND was.id = $1 AND j.attempt = $2 AND j.state = 'running'`+returningHeld, append([]any{lease.Job, lease.Attempt}, args...)...)
	if err == nil && n == 0 {
		return ErrStale
	}
	return err
}

// Finished is a job with the Evidence, Key, Environment, Green and Reason that end its attempt, and the units' results.
type Finished struct {
	Job
	Units []proof.UnitResult
}

// Finish ends attempts with their evidence. It returns ErrStale if one of them no longer counts.
func (tx *Tx) Finish(ctx context.Context, jobs ...Finished) error {
	type row struct {
		wire.Lease
		Evidence    proof.Digest   `json:"evidence"`
		Key         proof.KeyID    `json:"key"`
		Environment proof.Digest   `json:"environment"`
		Green       bool           `json:"green"`
		Reason      proof.Reason   `json:"reason"`
		Millis      int64          `json:"millis"`
		Artifacts   []proof.Digest `json:"artifacts"`
	}
	ids, rows := make([]proof.JobID, len(jobs)), make([]row, len(jobs))
	for i, j := range jobs {
		ids[i], rows[i] = j.ID, row{Lease: j.Lease(), Evidence: j.Evidence, Key: j.Key, Environment: j.Environment, Green: j.Green, Reason: j.Reason}
		for _, unit := range j.Units {
			rows[i].Millis += unit.Millis
			for _, artifact := range unit.Artifacts {
				rows[i].Artifacts = append(rows[i].Artifacts, artifact.Digest)
			}
		}
	}
	n, err := tx.end(ctx, `
		UPDATE jobs j SET state = 'done', ended_at = now(), evidence = f.evidence, key = f.key, environment = f.environment, green = f.green, reason = f.reason,
			millis = f.millis, artifacts = f.artifacts
		FROM jsonb_to_recordset($2) AS f(job bigint, attempt integer, evidence text, key text, environment text, green boolean, reason jsonb, millis bigint, artifacts text[])
		WHERE j.id = ANY($1) AND j.id = f.job AND j.attempt = f.attempt AND j.state = 'running'`+returningReported, ids, rows)
	switch {
	case err != nil:
		return err
	case n < len(jobs):
		return ErrStale
	}
	return tx.recordRuns(ctx, jobs)
}

// Fault ends an attempt that could not run. The job is tried again, elsewhere
// if possible and after a pause that doubles, until it has met that many faults.
func (tx *Tx) Fault(ctx context.Context, lease wire.Lease, reason proof.Reason, mostFaults int, pause time.Duration) error {
	return tx.endLease(ctx, lease, `
		state = CASE WHEN j.faults + 1 < $4 THEN 'pending' ELSE 'errored' END, ended_at = CASE WHEN j.faults + 1 >= $4 THEN now() END,
		faults = j.faults + 1, avoid = j.avoid || j.worker, reason = $3, ready_at = now() + $5::interval * (2 ^ j.faults - 1)`,
		reason, mostFaults, pause)
}

// Requeue ends an attempt that was interrupted on purpose, which counts as no fault.
func (tx *Tx) Requeue(ctx context.Context, lease wire.Lease, reason proof.Reason) error {
	return tx.endLease(ctx, lease, `state = 'pending', reason = $3`, reason)
}

// StopJobs ends those of these jobs that are open. A stopped job yields no evidence.
func (tx *Tx) StopJobs(ctx context.Context, ids ...proof.JobID) error {
	_, err := tx.end(ctx, `UPDATE jobs j SET state = 'stopped', ended_at = now() FROM jobs was
		WHERE j.id = ANY($1) AND was.id = j.id AND j.state IN ('pending', 'running')`+returningHeld, list(ids))
	return err
}
