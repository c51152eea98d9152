// Package land turns approved changes into the commit that main will become,
// and pushes it.
//
// Project is deterministic, so the tested commit is the pushed one. Push takes
// only what Check returns, and Check only returns once it has merged again on
// the remote's tip and the landing rule has accepted the evidence.
package land

import (
	"context"
	"slices"
	"time"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
)

// Change is one reviewed commit, which the mirror must hold.
type Change struct {
	ID     proof.ChangeID
	Commit proof.Commit
	// After lists the submitted commits of the changes that this one is stacked on or depends on.
	// Each must have landed or be in the same list. Keep passing one after it has landed:
	// a squash leaves no other trace that its work is on main.
	After []proof.Commit
	// Submitted dates the new commits, so that an author's wrong clock cannot date main.
	// If it is zero, Commit's own time does. It must be the same in every projection.
	Submitted time.Time
	// Verdict is cited by the landing. Project does not read it.
	Verdict proof.Digest
}

// Projection is a base with changes applied in order.
type Projection struct {
	Base proof.Commit
	// Commit is the last of Merged, or Base if nothing merged.
	Commit  proof.Commit
	Tree    proof.Tree
	Merged  []Merged
	LeftOut []LeftOut
}

// Merged is a change within a projection.
type Merged struct {
	Change Change
	// Commit and Tree are the projection's up to and including this change.
	Commit proof.Commit
	Tree   proof.Tree
}

// LeftOut is a change that a projection skipped.
type LeftOut struct {
	Change Change
	Reason proof.Reason
	// Files lists the conflicting files.
	Files []string
	// With is the earlier change of the list that causes this, or 0 if the base alone does.
	With proof.ChangeID
}

// Redundant reports whether the change adds nothing: it is merged already, or empty once merged.
func (l LeftOut) Redundant() bool {
	return l.Reason.Code == proof.CodeAlreadyMerged || l.Reason.Code == proof.CodeEmptyOnceMerged
}

// Each merge walks back to where its change left the branch, so a long queue
// would read every earlier merge again. mergesPerIndex bounds those that are not indexed.
const mergesPerIndex = 32

// Project applies the changes to base, in order, skipping those that cannot be
// applied. It writes objects to the mirror and moves no ref.
//
// Each change's commit depends only on the commit before it, the change and the
// method, so a list gives the same commits alone, as the start of a longer list, or
// in two parts. The method shapes the history, never the tree.
func Project(ctx context.Context, mirror *git.Repo, base proof.Commit, changes []Change, method proof.Method) (Projection, error) {
	if !slices.Contains([]proof.Method{proof.MethodMerge, proof.MethodSquash, proof.MethodRebase}, method) {
		return Projection{}, proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a merge method: use merge, squash or rebase", method)
	}
	start, err := mirror.Commit(base)
	if err != nil {
		return Projection{}, err
	}
	p := projector{mirror: mirror, method: method, tips: []git.CommitInfo{start}, unmerged: map[proof.Commit]proof.ChangeID{}}
	for _, change := range changes {
		p.unmerged[change.Commit] = change.ID
	}
	for i, change := range changes {
		if i%mergesPerIndex == mergesPerIndex-1 {
			mirror.IndexHistory(ctx, p.tips[len(p.merged)].ID)
		}
		if err := p.add(ctx, change); err != nil {
			return Projection{}, err
		}
	}
	tip := p.tips[len(p.merged)]
	return Projection{Base: base, Commit: tip.ID, Tree: tip.Tree, Merged: p.merged, LeftOut: p.leftOut}, nil
}

type projector struct {
	mirror *git.Repo
	method proof.Method
	// tips[n] holds the first n merged changes.
	tips    []git.CommitInfo
	merged  []Merged
	leftOut []LeftOut
	// unmerged holds the changes of the list whose work the last tip lacks.
	unmerged map[proof.Commit]proof.ChangeID
}

func (p *projector) add(ctx context.Context, change Change) error {
	for _, commit := range change.After {
		if needed, missing := p.unmerged[commit]; missing && commit != change.Commit {
			reason := proof.Reasonf(proof.CodeDependencyLeftOut, "it needs change %s, which is not merged before it", needed)
			p.leftOut = append(p.leftOut, LeftOut{Change: change, Reason: reason, With: needed})
			return nil
		}
	}
	next, blocked, err := p.apply(ctx, p.tips[len(p.merged)], change)
	if err != nil {
		return err
	}
	if blocked == nil {
		p.tips = append(p.tips, next)
		p.merged = append(p.merged, Merged{Change: change, Commit: next.ID, Tree: next.Tree})
		delete(p.unmerged, change.Commit)
		return nil
	}
	left, err := p.blame(ctx, change, *blocked)
	if left.Redundant() {
		delete(p.unmerged, change.Commit)
	}
	p.leftOut = append(p.leftOut, left)
	return err
}

// obstacle is why one change does not apply to one commit.
type obstacle struct {
	code  proof.Code
	files []string
}

// apply returns the commit after the change, or what stands in its way.
func (p *projector) apply(ctx context.Context, onto git.CommitInfo, change Change) (git.CommitInfo, *obstacle, error) {
	merged, err := p.mirror.Merge(ctx, onto, change.Commit, change.After...)
	switch {
	case err != nil:
		return git.CommitInfo{}, nil, err
	case merged.Unrelated:
		return git.CommitInfo{}, &obstacle{code: proof.CodeUnrelatedHistory}, nil
	case merged.Tree == "":
		return git.CommitInfo{}, &obstacle{code: proof.CodeMergeConflict, files: merged.Conflicts}, nil
	case merged.Tree == onto.Tree:
		contained, err := p.mirror.IsAncestor(ctx, change.Commit, onto.ID)
		if contained {
			return git.CommitInfo{}, &obstacle{code: proof.CodeAlreadyMerged}, err
		}
		return git.CommitInfo{}, &obstacle{code: proof.CodeEmptyOnceMerged}, err
	}
	next, err := record(ctx, p.mirror, p.method, onto, change, merged.Tree)
	return next, nil, err
}
