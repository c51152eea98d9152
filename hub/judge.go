package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/review"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector"
)

// judge is review's second look, once the sanity run has ended. It computes
// the plan again, reads the evidence against it, and reruns nothing.
func (p *pass) judge(ctx context.Context, change store.Change) error {
	jobs, err := p.store.JobsByID(ctx, []proof.JobID{change.Review.Job, change.Review.Baseline})
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if job.State == wire.JobErrored {
			return p.move(ctx, change, wire.Errored, job.Reason)
		}
		if job.State != wire.JobDone {
			return nil
		}
	}
	sanity, err := p.gather(ctx, change, jobs)
	if err != nil {
		return err
	}
	verdict, err := review.Judge(sanity)
	red := sanity.Evidence.Value().Result.Red()
	switch {
	case err != nil:
		return p.write(ctx, func(tx *store.Tx) error { return reviewAfresh(ctx, tx, change, proof.Explain(err).Reason) })
	case verdict.Reason.Code == proof.CodeNoTestPassed && sanity.Plan.Scope != proof.ScopeFull && change.Review.Widen.Code == "":
		change.Review.Widen = verdict.Reason
		return p.write(ctx, func(tx *store.Tx) error { return reviewAfresh(ctx, tx, change, verdict.Reason) })
	case len(red) > 0 && change.Review.Baseline == 0:
		return p.startBaseline(ctx, change, red)
	case !verdict.Outcome.Queues():
		change.FailedJob = change.Review.Job
		return p.write(ctx, func(tx *store.Tx) error { return p.pronounce(ctx, tx, change, verdict, proof.PhaseSanity) })
	}
	change.Review.Inherited = sanity.RedOnBase
	return p.enqueue(ctx, change, verdict, sanity.Evidence.Key())
}

// gather collects what is known of a change whose jobs are done: its sanity run, then its baseline.
func (p *pass) gather(ctx context.Context, change store.Change, jobs []store.Job) (review.Sanity, error) {
	s := review.Sanity{Repo: p.repo, Change: change.ID, Commit: change.Commit, Base: change.Review.Base, Reuse: change.Review.Reused}
	m, mirrorErr := p.restore(ctx, p.repo, change.Commit)
	judge, contractErr := p.contract(ctx, p.repo, change.Review.Contract)
	if err := cmp.Or(mirrorErr, contractErr); err != nil {
		return s, err
	}
	again, err := p.sanitySuite(ctx, m, change, judge)
	if s.Plan = again.plan; err != nil {
		return s, err
	}
	for _, job := range jobs {
		if job.Evidence == "" {
			continue
		}
		evidence, err := p.evidence(ctx, p.repo, job.Evidence)
		if err != nil {
			return s, err
		}
		if job.ID == change.Review.Baseline {
			s.RedOnBase = unitsOf(evidence.Value().Result.Red())
			continue
		}
		s.Evidence = evidence
		if s.Keys, err = p.keyring(ctx, evidence.Key()); err != nil {
			return s, err
		}
	}
	if slices.ContainsFunc(s.Evidence.Value().Result.Units, func(u proof.UnitResult) bool { return len(u.Skipped) > 0 }) {
		s.SkippedOnBase, err = p.skippedOnMain(ctx)
	}
	return s, err
}

func unitsOf(results []proof.UnitResult) []proof.Unit {
	units := make([]proof.Unit, len(results))
	for i, result := range results {
		units[i] = result.Unit
	}
	return units
}

// skippedOnMain reads which tests skipped themselves in the latest landing.
func (p *pass) skippedOnMain(ctx context.Context) (map[proof.Unit][]string, error) {
	latest, err := p.store.Landings(ctx, p.id, wire.Paging{Limit: 1})
	if err != nil || len(latest.Items) == 0 {
		return nil, err
	}
	landing := attest.Landing{Earlier: latest.Items[0].Document}
	for landing.Earlier != "" {
		verified, err := p.landing(ctx, p.repo, landing.Earlier)
		if landing = verified.Value(); err != nil {
			return nil, err
		}
	}
	var results []proof.Result
	for _, digest := range landing.Evidence {
		evidence, err := p.evidence(ctx, p.repo, digest)
		if err != nil {
			return nil, err
		}
		results = append(results, evidence.Value().Result)
	}
	return review.Skips(results...), nil
}

// startBaseline runs the red units on the change's base, since a failure that
// the base shows too is not the change's. A change's own contract has no say there.
func (p *pass) startBaseline(ctx context.Context, change store.Change, red []proof.UnitResult) error {
	row, err := p.store.Branch(ctx, p.id)
	if err != nil {
		return err
	}
	baseline, err := p.baselineSuite(ctx, row, change)
	if err != nil && !refusable(err) {
		return err
	}
	work := wire.Work{Repo: p.repo, Kind: proof.JobProbe, Commit: change.Review.Base, Objects: change.Review.Base, Attempts: 1, KeepGoing: true}
	job := store.Job{BranchID: p.id, Work: work}
	if err == nil {
		job = baseline.job(row, work, unitsOf(red))
	}
	job.ChangeID, job.Priority = change.ID, change.Priority
	reason := proof.Reasonf(proof.CodeCheckingBase, "%s; checking whether it fails without this change too", red[0].Explain().Message)
	return p.write(ctx, func(tx *store.Tx) (err error) {
		if len(job.Work.Steps) > 0 {
			err = baseline.put(ctx, tx, p.repo)
		} else {
			err = tx.MarkDue(ctx, p.id, change.ID)
		}
		if err == nil {
			change.Review.Baseline, err = tx.AddJob(ctx, job)
		}
		return cmp.Or(err, tx.MoveChange(ctx, change, store.Move{State: wire.Verifying, Reason: reason}))
	})
}

func (p *pass) baselineSuite(ctx context.Context, row store.Branch, change store.Change) (s suite, _ error) {
	m, err := p.restore(ctx, p.repo, row.Tip, change.Review.Base)
	if err != nil {
		return s, err
	}
	tip, tipErr := p.snapshot(m, row.Tip)
	base, baseErr := p.snapshot(m, change.Review.Base)
	if err := cmp.Or(tipErr, baseErr); err != nil {
		return s, err
	}
	if s.contract, err = contract.Load(tip); err != nil {
		return s, err
	}
	s.plan, err = selector.Select(selector.Input{
		Phase: proof.PhaseSanity, Contract: s.contract, Head: base, Declared: change.Review.Declared, Facts: p.cache.facts,
		Widen: proof.Reasonf(proof.CodeCheckingBase, "the units that failed for change %d run on its base", change.ID),
	})
	return s, err
}

// reject ends a change for a reason that needs no evidence.
func (b *branch) reject(ctx context.Context, change store.Change, reason proof.Reason) error {
	verdict := attest.Verdict{Outcome: attest.Rejected, Reason: reason}
	return b.write(ctx, func(tx *store.Tx) error { return b.pronounce(ctx, tx, change, verdict, proof.PhaseSanity) })
}

// pronounce signs a verdict, and queues or rejects the change by it.
func (b *branch) pronounce(ctx context.Context, tx *store.Tx, change store.Change, v attest.Verdict, phase proof.Phase) error {
	v.Repo, v.Change, v.Commit, v.Tree, v.Base, v.Time = b.repo, change.ID, change.Commit, change.Tree, change.Review.Base, time.Now().UTC()
	bundle, err := b.config.Key.SignVerdict(v)
	if err != nil {
		return err
	}
	change.Review.Verdict = proof.DigestOf(bundle)
	if err := tx.Put(ctx, b.repo, bundle, store.Forever); err != nil {
		return err
	}
	err = tx.AddVerdict(ctx, wire.Verdict{
		Repo: b.repo, ChangeID: change.ID, Phase: phase, Commit: v.Commit, Tree: v.Tree, Outcome: string(v.Outcome),
		Reason: v.Reason, Scope: v.Scope, Plan: v.Plan, Document: change.Review.Verdict, Evidence: v.Evidence,
	})
	if err != nil {
		return err
	}
	if v.Outcome.Queues() {
		return queueOrHold(ctx, tx, change, v.Reason)
	}
	return end(ctx, tx, change, store.Move{State: wire.Rejected, Reason: v.Reason})
}
