package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

// A push from outside can leave a branch with no suite to run: its contract is gone or does
// not parse, or a gate has no tests. Changes then wait in review until the branch has another tip.

// refuse rejects a change that cannot be planned, unless the tip is to blame.
func (p *pass) refuse(ctx context.Context, m *mirror, row store.Branch, change store.Change, refusal error) error {
	excused, err := p.excusedByTip(ctx, m, row.Tip, change.Commit, proof.Explain(refusal).Code)
	switch {
	case onlyFaults(err) != nil:
		return err
	case !excused:
		return p.reject(ctx, change, proof.Explain(refusal).Reason)
	}
	return p.write(ctx, func(tx *store.Tx) error { return awaitFix(ctx, tx, row, change, refusal) })
}

// excusedByTip reports whether the tip is broken, and the commit has no part in that. One with no
// contract at all has, and so has an attempt at a fix that brings a fault of its own.
func (b *branch) excusedByTip(ctx context.Context, m *mirror, tip, commit proof.Commit, refusal proof.Code) (bool, error) {
	_, broken := b.publication(m, tip)
	if !refusable(broken) {
		return false, broken
	}
	base, err := m.MergeBase(ctx, tip, commit)
	if err != nil {
		return false, err
	}
	before, beforeErr := b.snapshot(m, base)
	after, afterErr := b.snapshot(m, commit)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return false, err
	}
	_, own := contract.Load(after)
	if guardOf(before) == guardOf(after) {
		return !proof.HasCode(own, proof.CodeContractMissing), nil
	}
	return own == nil && proof.HasCode(broken, refusal), own
}

func awaitFix(ctx context.Context, tx *store.Tx, row store.Branch, change store.Change, cause error) error {
	change.Review.BrokenTip = row.Tip
	return reviewAfresh(ctx, tx, change, proof.Reasonf(proof.CodeMainIsBroken, "waits for a fix, as %s itself cannot be tested: %v", row.Name, cause))
}
