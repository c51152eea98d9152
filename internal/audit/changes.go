package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/mergequeue/land"
)

// checkVerdict requires that review let this very commit into the queue, on evidence that still verifies.
func (a *auditor) checkVerdict(ctx context.Context, l attest.Landing, change attest.LandedChange) error {
	verified, err := fetchVerified(ctx, a, "verdict", change.Verdict, attest.VerifyVerdict)
	if err != nil {
		return err
	}
	v := verified.Value()
	if v.Time.IsZero() {
		v.Time = l.Time
	}
	switch {
	case v.Repo != a.Repo || v.Change != change.ID || v.Commit != change.Submitted:
		return finding(proof.CodeChangeNotReviewed, "change %s landed from commit %s, but its verdict is for change %s of %q at %s", change.ID, change.Submitted.Short(), v.Change, v.Repo, v.Commit.Short())
	case !v.Outcome.Queues():
		return finding(proof.CodeChangeNotReviewed, "change %s landed though it was %s", change.ID, v.Outcome)
	case len(v.Evidence) == 0 && v.Scope != proof.ScopeNone:
		return finding(proof.CodeChangeNotReviewed, "the verdict on change %s cites no evidence", change.ID)
	}
	for _, digest := range v.Evidence {
		if err := a.checkCited(ctx, v, digest); err != nil {
			return err
		}
	}
	return a.checkSigner(verified.Key(), v.Time, isHub)
}

func (a *auditor) checkCited(ctx context.Context, v attest.Verdict, digest proof.Digest) error {
	verified, err := fetchVerified(ctx, a, "evidence", digest, attest.VerifyEvidence)
	if err != nil {
		return err
	}
	e := verified.Value()
	// A deferred verdict cites failures, and may cite one of the base.
	if e.Repo != v.Repo || v.Outcome.Passed() && (e.Tree != v.Tree || !e.Result.Green()) {
		return finding(proof.CodeChangeNotReviewed, "the verdict on change %s cites evidence %s, which is not a pass of its tree", v.Change, digest)
	}
	return a.checkSigner(verified.Key(), v.Time, func(role proof.Role) bool { return role.MaySign(e.Kind) })
}

// commitsPerFetch keeps a command line short.
const commitsPerFetch = 500

// fetchSubmitted gets the reviewed commits that are not on the branch. Their ids vouch for them.
func (a *auditor) fetchSubmitted(ctx context.Context, landings []attest.Verified[attest.Landing]) {
	var wanted []proof.Commit
	for _, landing := range landings {
		for _, change := range landing.Value().Changes {
			wanted = append(append(wanted, change.Submitted), change.After...)
		}
	}
	wanted = slices.DeleteFunc(wanted, func(commit proof.Commit) bool { return a.recent[commit] })
	slices.Sort(wanted)
	for some := range slices.Chunk(slices.Compact(wanted), commitsPerFetch) {
		a.fetchOrNoteLost(ctx, some)
	}
}

// fetchOrNoteLost halves a fetch that the hub refuses, since one lost commit fails all of it.
func (a *auditor) fetchOrNoteLost(ctx context.Context, commits []proof.Commit) {
	if a.fault != nil {
		return
	}
	switch err := a.Submitted(ctx, a.target.Mirror, commits); {
	case err == nil:
	case !proof.HasCode(err, proof.CodeCommitLost):
		a.fail(fmt.Errorf("fetch the reviewed commits: %w", err))
	case len(commits) == 1:
		a.lost[commits[0]] = true
	default:
		a.fetchOrNoteLost(ctx, commits[:len(commits)/2])
		a.fetchOrNoteLost(ctx, commits[len(commits)/2:])
	}
}

// checkHistory requires that the commits from parent to the change's are its merge, squash or rebase, and nothing more.
func (a *auditor) checkHistory(ctx context.Context, method proof.Method, parent proof.Commit, change attest.LandedChange) error {
	commits, err := a.claim(parent, change)
	if err != nil {
		return err
	}
	var otherParents []proof.Commit
	if method == proof.MethodMerge {
		otherParents = []proof.Commit{change.Submitted}
	}
	misshapen := slices.ContainsFunc(commits, func(c git.CommitInfo) bool { return !slices.Equal(c.Parents[1:], otherParents) })
	if misshapen || len(commits) == 0 || len(commits) > 1 && method != proof.MethodRebase {
		return finding(proof.CodeLandingMismatch, "%s is not a %s of change %s", change.Commit.Short(), method, change.ID)
	}
	for _, commit := range append([]proof.Commit{change.Submitted}, change.After...) {
		if a.lost[commit] {
			return finding(proof.CodeDocumentMissing, "the hub no longer has %s, a reviewed commit of change %s", commit.Short(), change.ID)
		}
	}
	onto, err := a.target.Mirror.Commit(parent)
	if err != nil {
		return err
	}
	merged, err := a.target.Mirror.Merge(ctx, onto, change.Submitted, change.After...)
	if err == nil && merged.Tree != commits[0].Tree {
		return finding(proof.CodeChangeNotReviewed, "%s does not hold what merging %s, the reviewed commit of change %s, gives", change.Commit.Short(), change.Submitted.Short(), change.ID)
	}
	return err
}

// claim returns a change's commits, newest first, and marks them as accounted for.
func (a *auditor) claim(parent proof.Commit, change attest.LandedChange) ([]git.CommitInfo, error) {
	var commits []git.CommitInfo
	for id := change.Commit; id != parent; {
		if !a.recent[id] || a.claimed[id] {
			return nil, finding(proof.CodeLandingMismatch, "the commits of change %s do not lead back to %s by themselves", change.ID, parent.Short())
		}
		commit, err := a.target.Mirror.Commit(id)
		if err != nil {
			return nil, err
		}
		if named, _ := land.ChangeOf(commit.Message); named != change.ID || len(commit.Parents) == 0 {
			return nil, finding(proof.CodeLandingMismatch, "%s is landed as part of change %s, and does not carry its trailer", id.Short(), change.ID)
		}
		a.claimed[id], commits, id = true, append(commits, commit), commit.Parents[0]
	}
	return commits, nil
}
