package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// awaitBranch returns nil once a change's task branch, if it has one, holds its commit.
func (p *pass) awaitBranch(ctx context.Context, change store.Change) error {
	if change.TaskBranch == "" {
		return nil
	}
	heads, err := p.heads()
	held := heads[change.TaskBranch]
	if err == nil && held == change.Commit {
		return nil
	}
	reason := proof.Reasonf(proof.CodeAwaitingBranch, "it passed, and waits for branch %s of the remote to hold commit %s", change.TaskBranch, change.Commit.Short())
	if change.State != wire.AwaitingBranch {
		err = errors.Join(err, p.move(ctx, change, wire.AwaitingBranch, reason))
	}
	return cmp.Or(err, errLookAgain)
}

// enqueue signs a passing verdict and queues the change, once its branch is pushed and its approvals are in.
func (p *pass) enqueue(ctx context.Context, change store.Change, verdict attest.Verdict, signer proof.KeyID) error {
	if err := p.awaitBranch(ctx, change); err != nil {
		return err
	}
	approvals, approvalsErr := p.store.Approvals(ctx, change.ID)
	policy, policyErr := p.standingPolicy(ctx, change)
	if err := cmp.Or(approvalsErr, policyErr); err != nil {
		return err
	}
	// The rules are main's as they stand now, unless its contract is broken.
	change.Review.Policy = cmp.Or(policy, change.Review.Policy)
	verdict.Approvers = approvers(approvals)
	if lost := slices.Concat(verdict.RemovedTests, verdict.NewlySkipped); len(lost) > 0 && change.Review.Policy.ApproveRemovedTests {
		change.Review.Guard = proof.DigestParts(lost...)
		if !slices.ContainsFunc(approvals, func(a store.Approval) bool { return a.Guard == change.Review.Guard }) {
			return p.move(ctx, change, wire.AwaitingApproval, proof.Reasonf(proof.CodeApprovalRequired,
				"it removes or skips %s: an operator must run `assay approve %d`", proof.Some(lost, 3), change.ID))
		}
	}
	change.Review.Guard = ""
	needed, whose := change.Review.Policy.Approvals, ""
	if change.Origin == "" {
		reviews, err := p.reviews()
		if err != nil {
			return cmp.Or(p.move(ctx, change, wire.Verifying, proof.Explain(err).Reason), errLookAgain)
		}
		if reviews > needed {
			needed, whose = reviews, " that the forge requires of a pull request"
		}
	}
	if others := countOthers(verdict.Approvers, change.Author); others < needed {
		return p.move(ctx, change, wire.AwaitingApproval, proof.Reasonf(proof.CodeApprovalRequired,
			"it passed, and has %d of %d approvals%s: someone other than %s must run `assay approve %d`", others, needed, whose, change.Author, change.ID))
	}
	return p.write(ctx, func(tx *store.Tx) error {
		return cmp.Or(tx.HoldTrusted(ctx, []proof.KeyID{signer}), p.pronounce(ctx, tx, change, verdict, proof.PhaseSanity))
	})
}

// approvers names each actor once, in the order of their first approvals.
func approvers(approvals []store.Approval) (names []string) {
	for _, approval := range approvals {
		if !slices.Contains(names, approval.Actor) {
			names = append(names, approval.Actor)
		}
	}
	return names
}

func countOthers(approvers []string, author string) int {
	if slices.Contains(approvers, author) {
		return len(approvers) - 1
	}
	return len(approvers)
}
