package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue/land"
)

// publish makes a candidate the branch's tip: check, record the intent, push,
// record the landing. Cut short anywhere, it is run again for the intended
// candidate, and the remote's tip says how far it had come.
func (q *queue) publish(ctx context.Context, w *world, c store.Candidate, jobs []proof.JobID) (landed bool, _ error) {
	if time.Now().Before(q.pause.until) {
		return false, q.pause.cause
	}
	q.remote.Lock()
	defer q.remote.Unlock()
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	if row, err := q.store.Branch(ctx, q.id); err != nil || row.Tip != w.row.Tip {
		return false, err // Review saw the tip move while this step was planning.
	}
	m, err := q.restore(ctx, q.repo, c.Head)
	if err != nil {
		return false, err
	}
	// A speculative candidate starts with changes that have landed since it was built.
	rest := c.Projection.Merged[1+slices.IndexFunc(c.Projection.Merged, func(m land.Merged) bool { return m.Commit == w.row.Tip }):]
	if w.row.Tip != c.Base && len(rest) == len(c.Projection.Merged) {
		return false, q.setBack(ctx, m, w.row, c, git.TipMoved(w.row.Name, c.Base, w.row.Tip))
	}
	var changes []store.Change
	for _, merged := range rest {
		changes = append(changes, w.changes[merged.Change.ID])
	}
	if c.State == store.Live {
		if moved, err := q.dropMovedBranches(ctx, changes); moved || err != nil {
			return false, err
		}
	}
	cleared, keys, err := q.check(ctx, m, w.row, c, rest, changes, jobs)
	if err != nil {
		return false, q.setBack(ctx, m, w.row, c, err)
	}
	switch objected, err := q.lastLook(ctx, changes); {
	case err == nil && objected && c.State == store.Intended:
		return false, q.setBack(ctx, m, w.row, c, errRebuild)
	case err != nil, objected:
		return false, err
	}
	if c.State == store.Live {
		c, err = q.intend(ctx, c, changes, cleared, keys, jobs)
	}
	if err == nil {
		err = land.Push(ctx, cleared)
	}
	if err != nil {
		return false, q.setBack(ctx, m, w.row, c, err)
	}
	if err := q.recordLanding(ctx, w.row, c); err != nil {
		return false, err
	}
	_ = m.SetRef(ctx, git.BranchRef(w.row.Name), c.Head) // It only spares the next poll a fetch.
	return true, nil
}

// dropMovedBranches ends the changes whose authors have pushed something else to their task branches.
func (q *queue) dropMovedBranches(ctx context.Context, changes []store.Change) (moved bool, _ error) {
	if !slices.ContainsFunc(changes, func(c store.Change) bool { return c.TaskBranch != "" }) {
		return false, nil
	}
	heads, err := q.remoteHeads(ctx)
	for _, change := range changes {
		if err == nil && change.TaskBranch != "" && heads[change.TaskBranch] != change.Commit {
			moved, err = true, q.move(ctx, change, wire.Superseded, proof.Reasonf(proof.CodeBranchMoved,
				"branch %s no longer holds commit %s: finalize what it holds now", change.TaskBranch, change.Commit.Short()))
		}
	}
	return moved, err
}

// check merges again on the remote's tip, and applies the landing rule to the evidence and the keys as they stand.
func (q *queue) check(ctx context.Context, m *mirror, row store.Branch, c store.Candidate, rest []land.Merged, changes []store.Change, jobs []proof.JobID) (land.Cleared, []proof.KeyID, error) {
	grounds, keys, err := q.grounds(ctx, c, row.Tip, jobs)
	if err != nil {
		return land.Cleared{}, nil, err
	}
	inputs := mergedChanges(rest)
	for i := range inputs {
		inputs[i].Verdict = changes[i].Review.Verdict
	}
	cleared, err := q.target(m, row).Check(ctx, land.Candidate{Base: row.Tip, Commit: c.Head, Changes: inputs, Method: c.Projection.Method}, grounds)
	return cleared, keys, err
}

func (q *queue) grounds(ctx context.Context, c store.Candidate, tip proof.Commit, ids []proof.JobID) (g land.Grounds, keys []proof.KeyID, _ error) {
	s, suiteErr := q.suite(ctx, q.repo, c.Projection.Plan, c.Projection.Contract)
	jobs, jobsErr := q.store.JobsByID(ctx, ids)
	if err := cmp.Or(suiteErr, jobsErr); err != nil {
		return g, nil, err
	}
	g = land.Grounds{Plan: s.plan, ReadsHistory: s.readsHistory(), IsLifecycle: s.contract.IsLifecycle}
	for _, job := range jobs {
		evidence, err := q.evidence(ctx, q.repo, job.Evidence)
		if errors.Is(err, store.ErrNotFound) {
			return g, nil, errRebuild
		} else if err != nil {
			return g, nil, err
		}
		g.Evidence, keys = append(g.Evidence, evidence), append(keys, evidence.Key())
	}
	if s.plan.Phase == proof.PhaseLifecycle {
		if tip != c.Base {
			return g, nil, errRebuild
		}
		earlier, err := q.provenTip(ctx, tip)
		if errors.Is(err, store.ErrNotFound) {
			err = errRebuild
		}
		if g.Earlier = earlier; err != nil {
			return g, nil, err
		}
		keys = append(keys, g.Earlier.Key())
	}
	var err error
	g.Keys, err = q.keyring(ctx, keys...)
	return g, keys, err
}

// intend commits the hub to the push. It fails with ErrStale if a cancel, a
// revocation or a freeze came first; after it, they come too late.
func (q *queue) intend(ctx context.Context, c store.Candidate, changes []store.Change, cleared land.Cleared, keys []proof.KeyID, jobs []proof.JobID) (store.Candidate, error) {
	landing := cleared.Landing(time.Now())
	bundle, err := q.config.Key.SignLanding(landing)
	if err != nil {
		return c, err
	}
	intended := c
	intended.Intent = store.Intent{Document: proof.DigestOf(bundle), Jobs: jobs, Doubt: c.Intent.Doubt}
	err = q.write(ctx, func(tx *store.Tx) error {
		if err := cmp.Or(tx.HoldRunning(ctx, q.id), tx.HoldTrusted(ctx, keys)); err != nil {
			return err
		}
		kept := append([]proof.Digest{landing.Plan, c.Projection.Contract}, landing.Evidence...)
		for _, change := range changes {
			change.State = wire.Queued
			if err := tx.MoveChange(ctx, change, store.Move{State: wire.Landing, Reason: proof.Reasonf(proof.CodePushing, "the full suite passed; pushing %s", c.Head.Short())}); err != nil {
				return err
			}
			// A squash or a rebase leaves the reviewed commit nowhere else, and an audit compares with it.
			if c.Projection.Method != proof.MethodMerge {
				kept = append(kept, change.Pack)
			}
		}
		if err := cmp.Or(checkStacks(ctx, tx, changes), tx.Put(ctx, q.repo, bundle, store.Forever)); err != nil {
			return err
		}
		if err := tx.Keep(ctx, q.repo, kept...); errors.Is(err, store.ErrNotFound) {
			return errRebuild // Evidence can expire just as it is chosen for reuse, and live on in this hub's cache.
		} else if err != nil {
			return err
		}
		return tx.MoveCandidate(ctx, intended, store.Intended)
	})
	if err != nil {
		return c, err
	}
	intended.State = store.Intended
	return intended, nil
}
