package land

import (
	"context"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
)

// Target is a branch of a remote, and the bare repository that mirrors it.
type Target struct {
	Mirror *git.Repo
	// Repo is the repository's name in evidence.
	Repo, URL, Branch string
}

// Candidate is a projection that was tested.
type Candidate struct {
	// Base is the tip that Changes were projected on, and Commit the result.
	Base, Commit proof.Commit
	// Changes lists only those that merged.
	Changes []Change
	Method  proof.Method
}

// Cleared proves that Check accepted a candidate.
type Cleared struct {
	target  Target
	landing attest.Landing
}

// Check asks the remote for its tip, merges the changes again, requires the very
// commit that was tested, and applies the landing rule. CodeTipMoved means that the
// candidate must be built again. A refusal never shows that a change is at fault.
func (t Target) Check(ctx context.Context, c Candidate, g Grounds) (Cleared, error) {
	if len(c.Changes) == 0 {
		return Cleared{}, proof.Errorf(proof.Usage, proof.CodeNothingToLand, "the candidate has no change")
	}
	tip, err := t.Mirror.FetchBranch(ctx, t.URL, t.Branch)
	if err != nil {
		return Cleared{}, err
	}
	if tip != c.Base {
		return Cleared{}, git.TipMoved(t.Branch, c.Base, tip)
	}
	again, err := Project(ctx, t.Mirror, tip, c.Changes, c.Method)
	if err != nil {
		return Cleared{}, err
	}
	descends, err := t.Mirror.IsAncestor(ctx, tip, again.Commit)
	if err != nil {
		return Cleared{}, err
	}
	if again.Tree != g.Plan.Tree || again.Commit != c.Commit || len(again.LeftOut) > 0 || !descends {
		return Cleared{}, proof.Errorf(proof.Infrastructure, proof.CodeTreeMismatch,
			"merging again on %s gives commit %s with tree %s and %d of %d changes, but commit %s with tree %s was tested",
			tip.Short(), again.Commit.Short(), again.Tree, len(again.Merged), len(c.Changes), c.Commit.Short(), g.Plan.Tree)
	}
	if err := t.Allow(ctx, tip, again.Commit, g); err != nil {
		return Cleared{}, err
	}
	return Cleared{target: t, landing: t.describe(again, c.Method, g)}, nil
}

func (t Target) describe(p Projection, method proof.Method, g Grounds) attest.Landing {
	landing := attest.Landing{
		Repo: t.Repo, Branch: t.Branch, Previous: p.Base, Commit: p.Commit, Tree: p.Tree,
		Plan: g.Plan.Digest(), Contract: g.Plan.Contract, Method: method,
	}
	for _, merged := range p.Merged {
		c := merged.Change
		landing.Changes = append(landing.Changes, attest.LandedChange{ID: c.ID, Submitted: c.Commit, After: c.After, Commit: merged.Commit, Verdict: c.Verdict})
	}
	for _, evidence := range g.Evidence {
		landing.Evidence = append(landing.Evidence, evidence.Digest())
	}
	if g.Plan.Phase == proof.PhaseLifecycle {
		landing.Earlier = g.Earlier.Digest()
	}
	return landing
}

// Landing is the document for the hub to sign and store with its intent, before
// Push. Date it no later than Grounds.Keys was read: an audit asks who was trusted then.
func (c Cleared) Landing(at time.Time) attest.Landing {
	landing := c.landing
	landing.Time = at.UTC()
	return landing
}

// Push moves the branch in one ref update, with a lease on the checked tip, and
// reads the ref back. Pushing the same value twice lands it once.
//
// After CodeTipMoved, CodePushRefused or CodeBranchCheckedOut, nothing landed.
// After any other error the outcome is unknown: keep the intent, and read the branch again.
func Push(ctx context.Context, c Cleared) error {
	t := c.target
	if t.Mirror == nil {
		return proof.Errorf(proof.Usage, proof.CodeNothingToLand, "nothing was cleared to land")
	}
	return t.Mirror.Advance(ctx, t.URL, t.Branch, c.landing.Previous, c.landing.Commit)
}
