package git

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
)

// Advance moves a remote's branch from tip to commit, and only from tip. The
// caller must know that commit descends from tip: a lease also allows a rewind.
//
// A nil error means that the remote, asked afterwards, holds the commit. After
// CodeRemoteUnreachable, or a cancelled context, the outcome is unknown. After
// CodeTipMoved, CodePushRefused, CodeBranchCheckedOut or CodeBranchMissing, the
// commit is not on the branch.
func (r *Repo) Advance(ctx context.Context, url, branch string, tip, commit proof.Commit) error {
	ref := BranchRef(branch)
	signedIn, err := r.signIn(ctx, url)
	if err != nil {
		return err
	}
	report, pushErr := signedIn.exchange(ctx, []string{"push", "--porcelain", "--no-verify", "--recurse-submodules=no",
		"--force-with-lease=" + ref + ":" + string(tip)}, url, string(commit)+":"+ref)
	// The remote decides, not git's exit status: a reply can be lost, and a hook can undo a push.
	now, held, err := r.branchHolds(ctx, url, branch, commit)
	switch {
	case err != nil || held:
		return err
	case now != tip:
		return TipMoved(branch, tip, now)
	case pushErr == nil:
		return proof.Errorf(proof.Infrastructure, proof.CodePushRefused, "%s accepted the push, but %s is still at %s", Redact(url), branch, tip.Short())
	}
	exit, ran := errors.AsType[*ExitError](pushErr)
	if !ran {
		return pushErr
	}
	status := rejection(report)
	switch {
	case strings.Contains(status, "currently checked out"):
		return checkedOut(url, branch)
	case status == "" && connectionLost(exit.Stderr):
		// The remote may still be running its hooks, and apply the push later.
		return unreachable(url, pushErr)
	}
	return proof.Errorf(proof.Infrastructure, proof.CodePushRefused, "%s refused the push to %s: %s", Redact(url), branch, remoteWords(status, exit.Stderr))
}

// TipMoved is the error for a branch that is no longer where a candidate was built on.
func TipMoved(branch string, from, to proof.Commit) error {
	return proof.Errorf(proof.Infrastructure, proof.CodeTipMoved, "%s moved from %s to %s, so the candidate must be built again", branch, from.Short(), to.Short())
}

// branchHolds asks the remote whether commit is its branch's tip, or an ancestor of it.
func (r *Repo) branchHolds(ctx context.Context, url, branch string, commit proof.Commit) (tip proof.Commit, held bool, err error) {
	if tip, err = r.RemoteBranch(ctx, url, branch); err != nil || tip == commit {
		return tip, err == nil, err
	}
	if tip, err = r.FetchBranch(ctx, url, branch); err != nil {
		return "", false, err
	}
	// The fetch brought all of the branch, so a commit that is still absent is not on it.
	if _, err := r.Run(ctx, "cat-file", "-e", "--end-of-options", string(commit)); Exited(err, 1) {
		return tip, false, nil
	}
	held, err = r.IsAncestor(ctx, commit, tip)
	return tip, held, err
}

// rejection finds git's summary of a refused ref in the output of push --porcelain.
func rejection(report string) string {
	for line := range strings.Lines(report) {
		if fields := strings.SplitN(line, "\t", 3); len(fields) == 3 && fields[0] == "!" && !strings.HasPrefix(fields[2], "[remote failure]") {
			return strings.TrimSpace(fields[2])
		}
	}
	return ""
}

// connectionLost tells a broken connection from a remote that answered no, as to a read-only credential.
func connectionLost(stderr string) bool {
	// git also says that the remote hung up when it was the upload that got the answer, such as a proxy's 413.
	if _, status, answered := strings.Cut(stderr, "returned error: "); answered && strings.HasPrefix(status, "4") {
		// A timeout and a rate limit pass.
		return strings.HasPrefix(status, "408") || strings.HasPrefix(status, "429")
	}
	return strings.Contains(stderr, "hung up unexpectedly") || strings.Contains(stderr, "unexpected disconnect") || strings.Contains(stderr, "unable to access")
}

// maxRemoteWords keeps a talkative hook out of the database and the terminal.
const maxRemoteWords = 2000

func remoteWords(status, stderr string) string {
	var words []string
	for line := range strings.Lines(stderr + "\n" + status) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "remote:"))
		if line != "" && !strings.HasPrefix(line, "error: failed to push some refs") {
			words = append(words, line)
		}
	}
	// A hook gives its conclusion last.
	all := strings.Join(words, "\n")
	return strings.ToValidUTF8(all[max(0, len(all)-maxRemoteWords):], "")
}

// CheckPushable refuses a local working tree that has the branch checked out, as
// git will refuse every push to it. It says nothing about any other remote.
func CheckPushable(ctx context.Context, url, branch string) error {
	local := &Repo{Dir: filepath.Clean(strings.TrimPrefix(url, "file://"))}
	// The ceiling keeps git from finding a repository around a folder that is none.
	trees, err := local.With("GIT_CEILING_DIRECTORIES="+filepath.Dir(local.Dir)).Run(ctx, "worktree", "list", "--porcelain")
	if err != nil || !strings.Contains(trees+"\n", "\nbranch "+BranchRef(branch)+"\n") {
		return nil
	}
	policy, _ := local.Run(ctx, "config", "receive.denyCurrentBranch")
	if slices.Contains([]string{"updateinstead", "ignore", "warn", "false"}, strings.ToLower(policy)) {
		return nil
	}
	return checkedOut(url, branch)
}

func checkedOut(url, branch string) error {
	return proof.Errorf(proof.Usage, proof.CodeBranchCheckedOut,
		"%s has %s checked out, and git refuses a push to a checked-out branch. Use a bare copy (git clone --bare), "+
			"check out another branch there, or let pushes update its files: git config receive.denyCurrentBranch updateInstead", Redact(url), branch)
}
