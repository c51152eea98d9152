package hub

import (
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
)

// start turns the planner's work into jobs for the fleet: one, unless its units need different workers.
func (q *queue) start(ctx context.Context, w *world, request mergequeue.Work) (write, error) {
	c := w.candidate(request.Candidate)
	work := wire.Work{Repo: q.repo, Kind: request.Kind, Commit: c.Base, Base: c.Base, Objects: c.Head, Attempts: request.Attempts, KeepGoing: request.KeepGoing}
	if request.Prefix > 0 {
		work.Commit = c.Projection.Merged[request.Prefix-1].Commit
	}
	inputs, err := q.artifactsOf(ctx, w, request.After)
	if err != nil {
		return nil, err
	}
	if inputs != nil {
		work.Inputs = proof.DigestOf(inputs)
	}
	s, err := q.suiteAt(ctx, c, work.Commit)
	// A commit with no usable contract has no units, and a unit that is absent does not fail.
	jobs := []store.Job{{BranchID: q.id, Work: work, Request: request}}
	if err == nil && len(request.Units) > 0 {
		jobs = nil
		for _, request.Units = range s.byLabels(request.Units) {
			job := s.job(w.row, work, request.Units)
			job.Request = request
			jobs = append(jobs, job)
		}
	}
	return func(tx *store.Tx) (err error) {
		if plan := jobs[0].Work.Plan; plan != "" && plan != c.Projection.Plan {
			err = s.put(ctx, tx, q.repo)
		}
		if err == nil && inputs != nil {
			err = tx.Put(ctx, q.repo, inputs, store.Expiring)
		}
		for _, job := range jobs {
			if job.CandidateID = c.ID; err == nil {
				_, err = tx.AddJob(ctx, job)
			}
		}
		return err
	}, onlyFaults(err)
}

// suiteAt is the suite of one of a candidate's commits.
func (q *queue) suiteAt(ctx context.Context, c store.Candidate, commit proof.Commit) (suite, error) {
	if commit == c.Head && c.Projection.Plan != "" {
		return q.suite(ctx, q.repo, c.Projection.Plan, c.Projection.Contract)
	}
	m, err := q.restore(ctx, q.repo, c.Head)
	if err != nil {
		return suite{}, err
	}
	return q.publication(m, commit)
}

// artifactsOf encodes the units of these jobs that left artifacts. It is nil if none did.
func (q *queue) artifactsOf(ctx context.Context, w *world, jobs []proof.JobID) ([]byte, error) {
	var units []proof.UnitResult
	for _, id := range jobs {
		evidence, err := q.evidence(ctx, q.repo, w.job(id).Evidence)
		if err != nil {
			return nil, err
		}
		for _, unit := range evidence.Value().Result.Units {
			if len(unit.Artifacts) > 0 {
				units = append(units, unit)
			}
		}
	}
	if len(units) == 0 {
		return nil, nil
	}
	return proof.Encode(units), nil
}
