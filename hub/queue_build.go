package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/mergequeue"
	"github.com/assay/assay/mergequeue/land"
	"github.com/assay/assay/selector"
)

// build projects changes on the tip, and plans what must pass for the result to land.
func (q *queue) build(ctx context.Context, w *world, b mergequeue.Build) (write, error) {
	changes := make([]store.Change, len(b.Changes))
	for i, id := range b.Changes {
		changes[i] = w.changes[id]
	}
	if again, err := q.underNewRules(ctx, changes); again != nil || err != nil {
		return again, err
	}
	inputs, err := q.projectable(ctx, w.row.Tip, changes)
	if err != nil {
		return nil, err
	}
	m, err := q.restore(ctx, q.repo, w.row.Tip)
	if err != nil {
		return nil, err
	}
	for _, input := range inputs {
		if _, err := q.restore(ctx, q.repo, commitsOf([]land.Change{input})...); proof.HasCode(err, proof.CodeCommitLost) {
			return giveUp(ctx, input.ID, proof.Explain(err).Reason), nil
		} else if err != nil {
			return nil, err
		}
	}
	c, err := q.project(ctx, m, w.row.Tip, b.Purpose, inputs)
	if err != nil {
		return q.giveUpUnprojectable(ctx, m, w, inputs, err)
	}
	q.projectionFaults = 0
	return q.keep(ctx, m, w, c)
}

// keep stores a candidate with what must pass for it to land, unless one of its changes must go back to review.
func (q *queue) keep(ctx context.Context, m *mirror, w *world, c store.Candidate) (write, error) {
	whole, err := q.rule(m, c.Base, c.Head)
	if onlyFaults(err) != nil {
		return nil, err
	}
	if unapproved, err := q.unapproved(ctx, m, w, c, whole); err != nil || unapproved != 0 {
		reason := proof.Reasonf(proof.CodeApprovalRequired, "what it does to the contract or a protected path has changed with the branch, so it is reviewed again")
		return dequeue(ctx, func(tx *store.Tx, change store.Change) error { return reviewAfresh(ctx, tx, change, reason) }, unapproved), err
	}
	var s suite
	if err == nil {
		s, err = q.planCandidate(ctx, m, w.row, &c)
	}
	if !refusable(err) {
		return func(tx *store.Tx) error { return cmp.Or(s.put(ctx, tx, q.repo), tx.AddCandidate(ctx, c)) }, err
	}
	refusal := proof.Explain(err)
	if _, broken := q.publication(m, c.Base); onlyFaults(broken) != nil {
		return nil, broken
	} else if proof.HasCode(broken, refusal.Code) && len(c.Changes) > 0 {
		return dequeue(ctx, func(tx *store.Tx, change store.Change) error { return awaitFix(ctx, tx, w.row, change, refusal) }, c.Changes...), nil
	}
	c.Refusal = mergequeue.Refusal{Reason: refusal.Reason, Class: refusal.Class}
	return func(tx *store.Tx) error { return tx.AddCandidate(ctx, c) }, nil
}

// mostProjectionFaults is how often in a row git may fail before a change is suspected of causing it.
const mostProjectionFaults = 5

// giveUpUnprojectable keeps one change on which git always fails from stopping
// the queue. It returns the cause while the fault may be passing, or the hub's own.
func (q *queue) giveUpUnprojectable(ctx context.Context, m *mirror, w *world, inputs []land.Change, cause error) (write, error) {
	if q.projectionFaults++; q.projectionFaults < mostProjectionFaults {
		return nil, cause
	}
	if m.Pipe(ctx, strings.NewReader(rand.Text()), nil, "hash-object", "-w", "--stdin") != nil {
		return nil, cause // The mirror takes no writes, whatever the change.
	}
	culprit := sort.Search(len(inputs), func(i int) bool {
		_, err := q.project(ctx, m, w.row.Tip, mergequeue.ForTrial, inputs[:i+1])
		return err != nil
	})
	if culprit == len(inputs) {
		return nil, cause
	}
	return giveUp(ctx, inputs[culprit].ID, proof.Reasonf(proof.CodeCouldNotTest, "git cannot merge it: %v", cause)), nil
}

func (q *queue) project(ctx context.Context, m *mirror, tip proof.Commit, purpose mergequeue.Purpose, inputs []land.Change) (store.Candidate, error) {
	method := proof.MethodMerge
	tree, err := q.snapshot(m, tip)
	if err != nil {
		return store.Candidate{}, err
	}
	if standing, err := contract.Load(tree); err == nil {
		method = standing.Queue.Method
	}
	projection, err := land.Project(ctx, m.Repo, tip, inputs, method)
	c := store.Candidate{BranchID: q.id, Base: tip, Head: projection.Commit, Projection: store.Projection{Purpose: purpose, Method: method, Merged: projection.Merged}}
	for _, merged := range projection.Merged {
		c.Changes = append(c.Changes, merged.Change.ID)
	}
	for _, out := range projection.LeftOut {
		q.leftOut[out.Change.ID] = out
		c.Projection.LeftOut = append(c.Projection.LeftOut, mergequeue.LeftOut{
			Change: out.Change.ID, Head: out.Change.Commit, Redundant: out.Redundant(), With: out.With, Reason: out.Reason,
		})
	}
	return c, err
}

// planCandidate fills in what must pass for the candidate to land, and whether it already has.
func (q *queue) planCandidate(ctx context.Context, m *mirror, row store.Branch, c *store.Candidate) (suite, error) {
	s, err := q.publication(m, c.Head)
	if err != nil {
		return s, err
	}
	if c.Projection.Purpose == mergequeue.ForBatch && len(c.Changes) > 0 && !s.readsHistory() {
		if s, err = q.narrowToLifecycle(ctx, m, *c, s); err != nil {
			return s, err
		}
		if c.Projection.Reuse, err = q.reusable(ctx, row, s); err != nil {
			return s, err
		}
		c.Projection.Proven = len(s.plan.Steps) == 0 || len(c.Projection.Reuse) > 0
	}
	c.Projection.Plan, c.Projection.Contract = s.plan.Digest(), s.source()
	return s, nil
}

// narrowToLifecycle swaps the full suite for the lifecycle check, if the
// candidate differs only in lifecycle files from a tip that has a landing.
func (q *queue) narrowToLifecycle(ctx context.Context, m *mirror, c store.Candidate, s suite) (suite, error) {
	base, baseErr := q.snapshot(m, c.Base)
	head, headErr := q.snapshot(m, c.Head)
	if err := cmp.Or(baseErr, headErr); err != nil || len(s.contract.Lifecycle) == 0 {
		return s, err
	}
	changed := proof.Changed(base, head)
	if len(changed) == 0 || slices.ContainsFunc(changed, func(path string) bool { return !s.contract.IsLifecycle(path) }) {
		return s, nil
	}
	_, err := q.provenTip(ctx, c.Base)
	if errors.Is(err, store.ErrNotFound) {
		return s, nil
	}
	if err == nil {
		s.plan, err = selector.Select(selector.Input{Phase: proof.PhaseLifecycle, Contract: s.contract, Base: base, Head: head, Facts: q.cache.facts})
	}
	return s, err
}

// reusable finds an earlier candidate's jobs that already prove the same plan.
func (q *queue) reusable(ctx context.Context, row store.Branch, s suite) (ids []proof.JobID, _ error) {
	jobs, err := q.store.ReusableJobs(ctx, row, proof.JobFull, s.plan.Digest(), s.source())
	if len(jobs) == 0 {
		return nil, err
	}
	latest := jobs[0].CandidateID
	jobs = slices.DeleteFunc(jobs, func(job store.Job) bool { return job.CandidateID != latest })
	if !q.proves(ctx, s.plan, jobs) {
		return nil, nil
	}
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids, nil
}
