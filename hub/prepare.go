package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue/land"
	"github.com/assay/assay/selector"
)

// prepare is review's first look: it finds the contract that judges the
// change, plans its sanity run, and starts it.
func (p *pass) prepare(ctx context.Context, change store.Change) error {
	if row, err := p.fresh(); err != nil || row.Tip == change.Review.BrokenTip {
		return cmp.Or(err, errLookAgain)
	}
	row, inputs, err := p.onTip(ctx, change)
	if err != nil {
		return err
	}
	m, err := p.restore(ctx, p.repo, append(commitsOf(inputs), row.Tip)...)
	if err != nil {
		return err
	}
	err = p.planSanity(ctx, m, row, change, inputs[0])
	if refusable(err) {
		return p.refuse(ctx, m, row, change, err)
	}
	return err
}

// onTip describes a change for projection on the tip, with both as they stood at one moment.
// The queue lands changes during a pass, and a stack that disagreed with the tip would conflict with itself.
func (p *pass) onTip(ctx context.Context, change store.Change) (row store.Branch, inputs []land.Change, _ error) {
	for {
		now, err := p.store.Branch(ctx, p.id)
		if err != nil || now.Tip == row.Tip {
			return now, inputs, err
		}
		row = now
		if inputs, err = p.projectable(ctx, row.Tip, []store.Change{change}); err != nil {
			return row, nil, err
		}
	}
}

func (p *pass) planSanity(ctx context.Context, m *mirror, row store.Branch, change store.Change, input land.Change) error {
	// The method shapes only history, and a squash writes the least.
	projection, err := land.Project(ctx, m.Repo, row.Tip, []land.Change{input}, proof.MethodSquash)
	if err != nil {
		return err
	}
	base, err := m.MergeBase(ctx, row.Tip, change.Commit)
	if err != nil {
		return err
	}
	if len(projection.LeftOut) > 0 {
		return p.turnAway(ctx, m, row, change, base, projection.LeftOut[0])
	}
	ruling, err := p.rule(m, row.Tip, projection.Commit)
	if err != nil {
		return err
	}
	stale := change.Review
	change.Review = store.Review{Base: base, Widen: stale.Widen, Guard: ruling.guard, Alone: ruling.guard != "", First: ruling.editsContract, Policy: ruling.policy}
	if approved, err := p.approved(ctx, change.ID, ruling.guard); err != nil || !approved {
		return cmp.Or(err, p.move(ctx, change, wire.AwaitingApproval, ruling.request(change.ID)))
	}
	if ruling.guard != "" {
		change.Review.Widen = proof.Reasonf(proof.CodeContractChanged, "the change edits %s, so everything runs under its own contract", proof.Some(ruling.guarded, 3))
	}
	messages, err := m.Messages(ctx, string(change.Commit), "^"+string(base), "--")
	if err != nil {
		return err
	}
	change.Review.Declared, change.Review.Map = append(selector.DeclaredEffects(messages...), change.Effects...), row.Map
	sanity, err := p.sanitySuite(ctx, m, change, ruling.contract)
	if err != nil {
		return err
	}
	change.Review.Contract, change.Review.Plan, change.Review.Selector = sanity.source(), sanity.plan.Digest(), selector.Version
	return p.startSanity(ctx, row, change, sanity, stale)
}

// turnAway ends a change that cannot be merged, or adds nothing.
func (p *pass) turnAway(ctx context.Context, m *mirror, row store.Branch, change store.Change, base proof.Commit, out land.LeftOut) error {
	if !out.Redundant() {
		out.Reason, change.Involves = p.nameRivals(ctx, row.Tip, out)
		return p.reject(ctx, change, out.Reason)
	}
	if info, err := m.Commit(base); err == nil && base != change.Commit && info.Tree == change.Tree {
		return p.reject(ctx, change, proof.Reasonf(proof.CodeEmptyChange, "the commit changes no file: commit your work, then submit again"))
	}
	return p.move(ctx, change, wire.Superseded, out.Reason)
}

// sanitySuite computes a change's plan from nothing but its recorded inputs.
func (b *branch) sanitySuite(ctx context.Context, m *mirror, change store.Change, judge *contract.Contract) (suite, error) {
	r := change.Review
	base, baseErr := b.snapshot(m, r.Base)
	head, headErr := b.snapshot(m, change.Commit)
	impact, mapErr := b.impactMap(ctx, b.repo, r.Map)
	if err := cmp.Or(baseErr, headErr, mapErr); err != nil {
		return suite{}, err
	}
	plan, err := selector.Select(selector.Input{
		Phase: proof.PhaseSanity, Contract: judge, Base: base, Head: head, Map: impact, Declared: r.Declared, Widen: r.Widen, Facts: b.cache.facts,
	})
	return suite{plan, judge}, cmp.Or(err, checkSize(plan))
}

// startSanity gives a change its job: an earlier one that passed the same plan, or a new one.
func (p *pass) startSanity(ctx context.Context, row store.Branch, change store.Change, sanity suite, stale store.Review) error {
	reason := proof.Reasonf(proof.CodeSanityRunning, "running its sanity tests, at scope %s", sanity.plan.Scope)
	if change.Worker != "" {
		reason = proof.Reasonf(proof.CodeAwaitingFinalize, "`assay finalize` runs its sanity tests, at scope %s; if that has stopped, run it again", sanity.plan.Scope)
	}
	earlier, err := p.store.ReusableJobs(ctx, row, proof.JobSanity, change.Review.Plan, change.Review.Contract)
	if err != nil {
		return err
	}
	reuse := len(earlier) > 0 && !sanity.readsHistory() && p.proves(ctx, sanity.plan, earlier[:1])
	return p.write(ctx, func(tx *store.Tx) error {
		if err := cmp.Or(sanity.put(ctx, tx, p.repo), tx.StopJobs(ctx, stale.Job, stale.Baseline)); err != nil {
			return err
		}
		if reuse {
			change.Review.Job, change.Review.Reused = earlier[0].ID, true
		} else if len(sanity.plan.Steps) > 0 {
			job := sanity.job(row, wire.Work{Kind: proof.JobSanity, Commit: change.Commit, Base: change.Review.Base, Objects: change.Commit}, sanity.plan.Units())
			job.ChangeID, job.Priority, job.Reserved = change.ID, change.Priority, change.Worker
			if change.Review.Job, err = tx.AddJob(ctx, job); err != nil {
				return err
			}
		}
		if err := tx.MoveChange(ctx, change, store.Move{State: wire.Verifying, Reason: reason}); err != nil {
			return err
		}
		if change.Review.Job != 0 && !change.Review.Reused {
			return nil
		}
		return tx.MarkDue(ctx, p.id, change.ID)
	})
}

// proves reports whether earlier jobs' evidence covers a plan. Doubt means running it again.
func (b *branch) proves(ctx context.Context, plan proof.Plan, jobs []store.Job) bool {
	var results []proof.Result
	for _, job := range jobs {
		evidence, err := b.evidence(ctx, b.repo, job.Evidence)
		if err != nil {
			return false
		}
		results = append(results, evidence.Value().Result)
	}
	return proof.Cover(plan, results...) == nil
}
