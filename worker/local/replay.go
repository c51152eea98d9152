package local

import (
	"context"
	"slices"
	"strconv"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/contract/detect"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector"
	"github.com/assay/assay/selector/impactmap"
)

// Replayed is what selection would have done for one commit.
type Replayed struct {
	Commit  proof.Commit   `json:"commit"`
	Subject string         `json:"subject"`
	Scope   proof.Scope    `json:"scope,omitempty"`
	Reasons []proof.Reason `json:"reasons,omitempty"`
	Cost
	// Unmapped says why the parent has no impact map, if it should have had one.
	Unmapped proof.Reason `json:"unmapped,omitzero"`
	// Red lists the units that fail in the full suite. Missed lists those that
	// passed on the parent, where the selected tests all passed.
	Red    []proof.Unit `json:"red,omitempty"`
	Missed []proof.Unit `json:"missed,omitempty"`
	// Skipped says why the commit could not be measured.
	Skipped proof.Reason `json:"skipped,omitzero"`
}

// Replay measures the last commits of a revision's first-parent history, oldest
// first. It runs each commit's selected tests and its full suite, and writes
// nothing to the repository. A commit with no contract gets the one that init would write.
func (w *Workspace) Replay(ctx context.Context, revision string, count int, options Options, each func(Replayed)) (Savings, error) {
	tip, err := w.Repo.Resolve(ctx, revision)
	if err != nil {
		return Savings{}, err
	}
	commits, err := w.Repo.RevList(ctx, "--first-parent", "--reverse", "--max-count="+strconv.Itoa(count+1), string(tip), "--")
	if err != nil {
		return Savings{}, err
	}
	if len(commits) < 2 {
		return Savings{}, proof.Errorf(proof.Usage, proof.CodeNoHistory, "%s has no parent to be compared with: in a shallow clone, run `git fetch --unshallow`", tip.Short())
	}
	r := replay{Workspace: w, options: options, facts: selector.NewFacts()}
	var all []Replayed
	for i, commit := range commits[1:] {
		replayed, err := r.commit(ctx, commits[i], commit)
		if err != nil {
			if isFault(err) {
				return Savings{}, err
			}
			replayed.Skipped, r.parentRed = proof.Explain(err).Reason, nil
		}
		each(replayed)
		all = append(all, replayed)
	}
	savings := total(all)
	if savings.Measured == 0 {
		last := all[len(all)-1].Skipped
		return savings, proof.Errorf(proof.Usage, last.Code, "no commit could be measured: %s", last.Message)
	}
	return savings, nil
}

func isFault(err error) bool { return err != nil && proof.Explain(err).Class == proof.Infrastructure }

type replay struct {
	*Workspace
	options Options
	facts   *selector.Facts
	impact  *impactmap.Map
	// parentRed holds the units that the last commit's full suite failed, and is nil if that did not run.
	parentRed map[proof.Unit]bool
}

func (r *replay) commit(ctx context.Context, parent, commit proof.Commit) (Replayed, error) {
	info, err := r.Repo.Commit(commit)
	replayed := Replayed{Commit: commit, Subject: info.Subject()}
	if err != nil {
		return replayed, err
	}
	head, err := r.load(commit)
	if err != nil {
		return replayed, err
	}
	base, err := r.load(parent)
	if err == nil && slices.ContainsFunc(base.contract.Gates, func(gate contract.Gate) bool { return gate.Runner == contract.Go }) {
		r.impact, _, err = r.recordMap(ctx, base, r.impact, r.facts, r.options)
	}
	if isFault(err) {
		return replayed, err
	}
	if err != nil {
		r.impact, replayed.Unmapped = nil, proof.Explain(err).Reason
	}

	input := selector.Input{Phase: proof.PhaseLocal, Contract: head.contract, Base: base.tree, Head: head.tree, Declared: selector.DeclaredEffects(info.Message), Facts: r.facts}
	byImports, err := selector.Select(input)
	if err != nil {
		return replayed, err
	}
	input.Map = r.impact
	selected, err := selector.Select(input)
	if err != nil {
		return replayed, err
	}
	input.Widen = proof.Reasonf(proof.CodeFullRequested, "replay measures the full suite")
	full, err := selector.Select(input)
	if err != nil {
		return replayed, err
	}
	return replayed, r.measure(ctx, head, &replayed, selected, byImports, full)
}

// load returns the tree even when it has no usable contract.
func (r *replay) load(commit proof.Commit) (c version, err error) {
	c.commit = commit
	if c.tree, err = r.Repo.SnapshotOf(commit); err != nil {
		return c, err
	}
	if c.contract, err = contract.Load(c.tree); !proof.HasCode(err, proof.CodeContractMissing) {
		return c, err
	}
	source, err := detect.Contract(c.tree)
	if err == nil {
		c.contract, err = contract.Parse(source)
	}
	return c, err
}

func (r *replay) measure(ctx context.Context, head version, replayed *Replayed, selected, byImports, full proof.Plan) error {
	whole, err := r.run(ctx, head, full)
	if err != nil {
		return err
	}
	if red := whole.Red(); len(red) > 0 && whole.TestsRun() == 0 {
		why := red[0].Explain()
		return proof.Errorf(proof.Negative, why.Code, "%s", why.Message)
	}
	replayed.Scope, replayed.Reasons = selected.Scope, selected.Reasons
	replayed.Cost = Cost{FullMillis: testTime(whole.Units).Milliseconds(), PackageMillis: shareOf(whole, byImports, head.contract).Milliseconds()}
	replayed.SelectedMillis = replayed.FullMillis
	if selected.Scope != proof.ScopeFull {
		part, err := r.run(ctx, head, selected)
		if err != nil {
			return err
		}
		replayed.SelectedMillis = testTime(part.Units).Milliseconds()
		switch gap := proof.Cover(selected, part); {
		case proof.HasCode(gap, proof.CodeNoTestPassed):
			replayed.Scope, replayed.Reasons = proof.ScopeFull, []proof.Reason{noTestPassed}
			replayed.SelectedMillis += replayed.FullMillis
		case gap == nil && r.parentRed != nil:
			for _, unit := range whole.Red() {
				if !r.parentRed[unit.Unit] {
					replayed.Missed = append(replayed.Missed, unit.Unit)
				}
			}
		}
	}
	r.parentRed = make(map[proof.Unit]bool)
	for _, unit := range whole.Red() {
		r.parentRed[unit.Unit], replayed.Red = true, append(replayed.Red, unit.Unit)
	}
	return nil
}

// run takes every unit to its end, even after a red canary, so that each has a time.
func (r *replay) run(ctx context.Context, c version, plan proof.Plan) (proof.Result, error) {
	if len(plan.Steps) == 0 {
		return proof.Result{}, nil
	}
	sandboxes, err := r.runner()
	if err != nil {
		return proof.Result{}, err
	}
	plan.Steps = slices.Clone(plan.Steps)
	for i := range plan.Steps {
		plan.Steps[i].Canary = false
	}
	return sandboxes.Run(ctx, r.request(c.commit, c.contract, plan, r.options))
}
