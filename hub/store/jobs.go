package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
)

// Job is a job with what only the hub needs of it.
type Job struct {
	wire.Job
	BranchID BranchID
	Work     wire.Work
	// Request is the planner's own description, for a candidate's job.
	Request  mergequeue.Work
	Labels   []string
	Priority int
	// Reserved is the worker that takes the job itself.
	Reserved    wire.WorkerID
	Key         proof.KeyID
	Environment proof.Digest
}

// Lease is the job's latest attempt.
func (j Job) Lease() wire.Lease { return wire.Lease{Job: j.ID, Attempt: j.Attempt} }

const jobViewColumns = `
	j.id, j.kind, j.state, j.change_id, j.candidate_id, j.commit, j.plan, j.attempt, j.worker, j.units_total,
	CASE WHEN j.state = 'done' THEN j.units_total ELSE coalesce((SELECT units_done FROM progress WHERE job_id = j.id), 0) END AS units_done,
	j.green, j.evidence, j.reason, j.created_at, j.started_at, j.ended_at`

const jobColumns = jobViewColumns + `, j.branch_id, j.work, j.request, j.labels, j.priority, j.reserved, j.key, j.environment`

// AddJob stores a job for dispatch. One that has nothing to run is done at once.
func (tx *Tx) AddJob(ctx context.Context, j Job) (proof.JobID, error) {
	state := wire.JobPending
	if len(j.Work.Steps) == 0 {
		state = wire.JobDone
	}
	tx.Signal(DispatchDue)
	return first(column[proof.JobID](ctx, tx.Queries, `
		INSERT INTO jobs (branch_id, change_id, candidate_id, kind, commit, plan, contract, work, request,
			units_total, labels, priority, reserved, state)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING id`,
		j.BranchID, j.ChangeID, j.CandidateID, j.Work.Kind, j.Work.Commit, j.Work.Plan, j.Work.Contract, j.Work, j.Request,
		len(j.Work.Steps), list(j.Labels), j.Priority, j.Reserved, state))
}

// JobsByID loads jobs, oldest first.
func (q Queries) JobsByID(ctx context.Context, ids []proof.JobID) ([]Job, error) {
	return all[Job](ctx, q, `SELECT `+jobColumns+` FROM jobs j WHERE id = ANY($1) ORDER BY id`, list(ids))
}

// CandidateJobs lists every job of these candidates, oldest first.
func (q Queries) CandidateJobs(ctx context.Context, ids ...proof.CandidateID) ([]Job, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return all[Job](ctx, q, `SELECT `+jobColumns+` FROM jobs j WHERE candidate_id <> 0 AND candidate_id = ANY($1) ORDER BY id`, list(ids))
}

// maxJobsShown bounds the story of a change that met many candidates.
const maxJobsShown = 200

// ChangeJobs lists a change's own jobs and the latest that ran for its candidates, oldest first.
func (q Queries) ChangeJobs(ctx context.Context, c Change) ([]wire.Job, error) {
	// Arrays leave PostgreSQL no plan that walks all jobs from the newest.
	return all[wire.Job](ctx, q, `
		WITH tested AS MATERIALIZED (
			SELECT id FROM jobs WHERE candidate_id <> 0 AND candidate_id = ANY(ARRAY(SELECT id FROM candidates WHERE changes @> ARRAY[$1::bigint])))
		SELECT `+jobViewColumns+` FROM jobs j WHERE id = ANY(
			ARRAY(SELECT id FROM jobs WHERE change_id <> 0 AND change_id = $1) || $2::bigint[] || ARRAY(SELECT id FROM tested ORDER BY id DESC LIMIT $3))
		ORDER BY id`, c.ID, []proof.JobID{c.Review.Job, c.FailedJob}, maxJobsShown)
}

// environmentLifetime is how long a job's environment counts as the fleet's. Tools can be upgraded under a running worker.
const environmentLifetime = time.Hour

// ReusableJobs lists the green jobs of one kind for a plan, newest first, that were signed by keys
// still trusted, in the current environment, and whose evidence is still stored. Only a worker knows
// its environment, so the latest job of that kind stands for it: if it is recent, and no worker for
// the repository has started since.
func (q Queries) ReusableJobs(ctx context.Context, branch Branch, kind proof.JobKind, plan, contract proof.Digest) ([]Job, error) {
	return all[Job](ctx, q, `
		SELECT `+jobColumns+` FROM jobs j
		WHERE green AND plan = $3 AND kind = $2 AND branch_id = $1
		AND environment = (
			SELECT environment FROM (SELECT environment, started_at FROM jobs
				WHERE branch_id = $1 AND contract = $4 AND evidence <> '' AND kind = $2 ORDER BY id DESC LIMIT 1) latest
			WHERE started_at > now() - $6::interval AND NOT EXISTS (
				SELECT FROM workers w WHERE w.started_at > latest.started_at AND (w.repos = '{}' OR $5 = ANY(w.repos))))
		AND EXISTS (SELECT FROM keys WHERE id = j.key AND revoked_at IS NULL)
		AND EXISTS (SELECT FROM blobs WHERE repo = $5 AND digest = j.evidence)
		AND NOT EXISTS (SELECT FROM jobs red WHERE red.branch_id = $1 AND red.contract = $4 AND red.evidence <> ''
			AND red.id > j.id AND red.plan = $3 AND NOT red.green)
		ORDER BY id DESC LIMIT 1000`, branch.ID, kind, plan, contract, branch.Repo, environmentLifetime)
}

// CandidateEnvironments gives the environment of each candidate's finished full jobs,
// if it has any. Callers for one candidate take turns until the transaction ends.
func (tx *Tx) CandidateEnvironments(ctx context.Context, ids []proof.CandidateID) (map[proof.CandidateID]proof.Digest, error) {
	environments := map[proof.CandidateID]proof.Digest{}
	if len(ids) == 0 {
		return environments, nil
	}
	if err := tx.exec(ctx, `SELECT FROM candidates WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE`, ids); err != nil {
		return nil, err
	}
	jobs, err := all[Job](ctx, tx.Queries, `
		SELECT DISTINCT candidate_id, environment FROM jobs WHERE candidate_id <> 0 AND candidate_id = ANY($1) AND kind = 'full' AND environment <> ''`, ids)
	for _, job := range jobs {
		environments[job.CandidateID] = job.Environment
	}
	return environments, err
}

// BranchJobs lists a branch's open jobs, and all those of its live candidates, oldest first.
func (q Queries) BranchJobs(ctx context.Context, branch BranchID) ([]wire.Job, error) {
	return all[wire.Job](ctx, q, `
		SELECT `+jobViewColumns+` FROM jobs j WHERE id IN (
			SELECT id FROM jobs WHERE state IN ('pending', 'running') AND branch_id = $1
			UNION SELECT job.id FROM candidates c JOIN jobs job ON job.candidate_id <> 0 AND job.candidate_id = c.id
				WHERE c.branch_id = $1 AND c.state IN ('live', 'landing'))
		ORDER BY id`, branch)
}

// PendingMapJobs lists the branch's map jobs that have not started.
func (q Queries) PendingMapJobs(ctx context.Context, branch BranchID) ([]proof.JobID, error) {
	return column[proof.JobID](ctx, q, `SELECT id FROM jobs WHERE state = 'pending' AND kind = 'map' AND branch_id = $1`, branch)
}

// LatestJobs lists a branch's latest jobs, oldest first.
func (q Queries) LatestJobs(ctx context.Context, branch BranchID, limit int) ([]wire.Job, error) {
	return all[wire.Job](ctx, q, `
		SELECT * FROM (SELECT `+jobViewColumns+` FROM jobs j WHERE branch_id = $1 ORDER BY id DESC LIMIT $2) latest ORDER BY id`,
		planEachTime, branch, limit)
}
