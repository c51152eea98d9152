package hub

import (
	"cmp"
	"context"
	"slices"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// mapPriority puts recording a map behind every other job.
const mapPriority = -1000

// recordLanding writes down an intended push that the remote is known to hold.
func (b *branch) recordLanding(ctx context.Context, row store.Branch, c store.Candidate) error {
	document := c.Intent.Document
	verified, landingErr := b.landing(ctx, b.repo, document)
	s, suiteErr := b.suite(ctx, b.repo, c.Projection.Plan, c.Projection.Contract)
	jobs, jobsErr := b.store.JobsByID(ctx, c.Intent.Jobs)
	if err := cmp.Or(landingErr, suiteErr, jobsErr); err != nil {
		return err
	}
	landing := verified.Value()
	record := wire.LandingRecord{Previous: landing.Previous, Commit: landing.Commit, Tree: landing.Tree, Document: document}
	for _, landed := range landing.Changes {
		record.Changes = append(record.Changes, landed.ID)
	}
	// The planner drops the candidate itself, once it has learnt from its jobs.
	next := store.Live
	if c.State == store.Abandoned {
		next = store.Dropped
	}
	c.Intent = store.Intent{}
	return b.write(ctx, func(tx *store.Tx) error {
		if err := tx.MoveCandidate(ctx, c, next); err != nil {
			return err
		}
		for _, landed := range landing.Changes {
			if err := markLanded(ctx, tx, landed, landing, document, s.plan.Scope); err != nil {
				return err
			}
		}
		for _, job := range jobs {
			tx.Send(job.Worker, wire.Order{Share: new(job.Lease())})
		}
		return cmp.Or(tx.AddLanding(ctx, c, record), tx.SetTip(ctx, b.id, c.Head), askForMap(ctx, tx, row, c.Head, s))
	})
}

// markLanded tells a change the truth, whatever it was told while the push was in doubt.
func markLanded(ctx context.Context, tx *store.Tx, landed attest.LandedChange, landing attest.Landing, document proof.Digest, scope proof.Scope) error {
	change, err := tx.Change(ctx, landed.ID)
	if err != nil || change.State == wire.Landed {
		return err
	}
	reason := proof.Reasonf(proof.CodeLanded, "landed on %s as %s", landing.Branch, landed.Commit.Short())
	twins, err := tx.ChangesOf(ctx, change.BranchID, change.Commit)
	for _, twin := range twins {
		if err == nil && twin.ID != change.ID {
			err = end(ctx, tx, twin, store.Move{State: wire.Superseded, Reason: proof.Reasonf(proof.CodeAlreadyMerged, "change %d, the same commit, %s", change.ID, reason.Message)})
		}
	}
	if err != nil {
		return err
	}
	change.LandedAs = landed.Commit
	if err := end(ctx, tx, change, store.Move{State: wire.Landed, Reason: reason}); err != nil {
		return err
	}
	return tx.AddVerdict(ctx, wire.Verdict{
		Repo: change.Repo, ChangeID: change.ID, Phase: proof.PhasePublication, Commit: landing.Commit, Tree: landing.Tree,
		Outcome: string(wire.Landed), Reason: reason, Scope: scope, Plan: landing.Plan, Document: document, Evidence: landing.Evidence,
	})
}

// askForMap has an idle slot bring the impact map up to a tree that has landed.
func askForMap(ctx context.Context, tx *store.Tx, row store.Branch, tip proof.Commit, s suite) error {
	units := slices.DeleteFunc(s.plan.Units(), func(unit proof.Unit) bool {
		gate, _ := s.contract.Gate(unit.Gate)
		return gate.Runner != contract.Go
	})
	if len(units) == 0 || s.plan.Phase != proof.PhasePublication {
		return nil
	}
	outdated, err := tx.PendingMapJobs(ctx, row.ID)
	if err = cmp.Or(err, tx.StopJobs(ctx, outdated...)); err != nil {
		return err
	}
	job := s.job(row, wire.Work{Kind: proof.JobMap, Commit: tip, Objects: tip, Map: row.Map, Attempts: 1, KeepGoing: true}, units)
	job.Priority = mapPriority
	_, err = tx.AddJob(ctx, job)
	return err
}

// provenTip loads the landing that made a commit the tip. It returns ErrNotFound if there is none, or its key is revoked.
func (b *branch) provenTip(ctx context.Context, tip proof.Commit) (landing attest.Verified[attest.Landing], _ error) {
	record, err := b.store.LandingOf(ctx, b.id, tip)
	if err != nil {
		return landing, err
	}
	if landing, err = b.landing(ctx, b.repo, record.Document); err != nil {
		return landing, err
	}
	key, err := b.store.Key(ctx, landing.Key())
	if err == nil && key.RevokedAt != nil {
		err = store.ErrNotFound
	}
	return landing, err
}
