package worker

import (
	"cmp"
	"context"
	"strings"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Task is a clone's current branch, clean and reconciled with main. Its git
// commands run with the caller's own configuration and credentials.
type Task struct {
	Repo, Branch string
	Commit       proof.Commit
	// Merged says that reconciling made Commit, by merging main in.
	Merged bool

	clone  *git.Repo
	remote string
}

// OpenTask refuses a dirty tree or an empty change, and merges main in if the branch is behind it.
func OpenTask(ctx context.Context, clone *git.Repo, hub *client.Client, repo wire.Repo, main string) (*Task, error) {
	t := &Task{Repo: repo.Name, clone: clone, remote: cmp.Or(client.Remotes(ctx, clone)[client.Canonical(repo.URL)], "origin")}
	ref, _ := clone.Run(ctx, "symbolic-ref", "--quiet", "HEAD") // It fails on a detached HEAD.
	t.Branch = strings.TrimPrefix(ref, git.BranchRef(""))
	if t.Branch == "" || repo.Lands(t.Branch) {
		return nil, proof.Errorf(proof.Usage, proof.CodeNoTaskBranch, "finalize pushes a task branch, and HEAD is not on one: run `git switch -c NAME` first, or use `assay submit`")
	}
	dirty, err := clone.Run(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	if lines := strings.Split(dirty, "\n"); dirty != "" {
		return nil, proof.Errorf(proof.Usage, proof.CodeDirtyTree, "the working tree has changes that HEAD lacks, so HEAD is not what you see: commit or remove them\n%s", strings.Join(lines[:min(len(lines), 10)], "\n"))
	}
	if t.Commit, err = clone.Resolve(ctx, "HEAD"); err != nil {
		return nil, err
	}
	// A change that is under way, or has landed, is resumed as it is, whatever main has done since.
	known, err := hub.Changes(ctx, wire.ChangeFilter{Repo: repo.Name, Commit: t.Commit})
	if err != nil {
		return nil, err
	}
	for _, change := range known.Items {
		if change.Branch == main && (!change.State.Final() || change.State == wire.Landed) {
			return t, nil
		}
	}
	return t, t.reconcile(ctx, main)
}

func (t *Task) reconcile(ctx context.Context, main string) error {
	tracking := "refs/remotes/" + t.remote + "/" + main
	if err := t.clone.Fetch(ctx, t.remote, "+"+git.BranchRef(main)+":"+tracking); err != nil {
		return err
	}
	tip, err := t.clone.Resolve(ctx, tracking)
	if err != nil {
		return err
	}
	base, err := t.clone.MergeBase(ctx, tip, t.Commit)
	if err != nil {
		return err
	}
	if base == "" {
		return proof.Errorf(proof.Usage, proof.CodeUnrelatedHistory, "%s shares no history with %s of %s", t.Branch, main, t.remote)
	}
	if err := t.differsFrom(ctx, base, main); err != nil || base == tip {
		return err
	}
	if _, err := t.clone.Run(ctx, "merge", "--quiet", "--no-edit", "--no-ff", "--message", "Merge "+main+" into "+t.Branch, string(tip)); err != nil {
		conflicts, _ := t.clone.Run(ctx, "-c", "core.quotePath=false", "diff", "--name-only", "--diff-filter=U")
		_, _ = t.clone.Run(context.WithoutCancel(ctx), "merge", "--abort") // It fails if the merge never began.
		if conflicts == "" {
			return proof.Errorf(proof.Usage, proof.CodeBadUsage, "cannot merge %s into %s: %w", main, t.Branch, err)
		}
		return proof.Errorf(proof.Negative, proof.CodeMergeConflict, "%s conflicts with %s in %s: run `git merge %s/%[2]s`, resolve that, and finalize again",
			t.Branch, main, strings.ReplaceAll(conflicts, "\n", ", "), t.remote)
	}
	if t.Commit, err = t.clone.Resolve(ctx, "HEAD"); err != nil {
		return err
	}
	t.Merged = true
	return t.differsFrom(ctx, tip, main)
}

func (t *Task) differsFrom(ctx context.Context, base proof.Commit, main string) error {
	changed, err := t.clone.ChangedPaths(ctx, base, t.Commit)
	if err == nil && len(changed) == 0 {
		return proof.Errorf(proof.Usage, proof.CodeEmptyChange, "%s changes nothing that %s lacks: there is nothing to finalize", t.Branch, main)
	}
	return err
}

func (t *Task) unmoved(ctx context.Context) error {
	head, err := t.clone.Resolve(ctx, "HEAD")
	if err == nil && head != t.Commit {
		return proof.Errorf(proof.Negative, proof.CodeHeadMoved, "HEAD moved from %s to %s while it was verified, so nothing was pushed: finalize again", t.Commit.Short(), head.Short())
	}
	return err
}

// push sends the verified commit by its id. It may replace an earlier revision, but never work that this clone has not seen.
func (t *Task) push(ctx context.Context) error {
	ref := git.BranchRef(t.Branch)
	held, err := t.clone.RemoteBranch(ctx, t.remote, t.Branch)
	if err != nil || held == t.Commit {
		return err
	}
	// The commit has just passed, and Assay's own pre-push hook would test it again.
	args := []string{"push", "--quiet", "--no-verify", "--no-follow-tags"}
	past, _ := t.clone.Run(ctx, "reflog", "--format=%H", ref, "--") // Without a reflog nothing is replaced.
	if held != "" && strings.Contains(past, string(held)) {
		args = append(args, "--force-with-lease="+ref+":"+string(held))
	}
	if _, err := t.clone.Run(ctx, append(args, "--", t.remote, string(t.Commit)+":"+ref)...); err != nil {
		return proof.Errorf(proof.Infrastructure, proof.CodePushRefused, "the commit passed, but %s was not pushed: %w\nMend that and finalize again; nothing will run twice", t.Branch, err)
	}
	return nil
}
