package git

import (
	"context"
	"strings"

	"github.com/assay/assay/internal/proof"
)

// Resolve turns what a user typed into a commit.
func (r *Repo) Resolve(ctx context.Context, revision string) (proof.Commit, error) {
	out, err := r.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if commit := proof.Commit(out); err == nil && commit.Valid() {
		return commit, nil
	}
	if err == nil || Exited(err, 1) || Exited(err, 128) || strings.ContainsRune(revision, 0) {
		return "", proof.Errorf(proof.Usage, proof.CodeUnknownRevision, "%q does not name a commit in this repository", revision)
	}
	return "", err
}

// IsAncestor reports whether descendant is, or descends from, ancestor.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, descendant proof.Commit) (bool, error) {
	if ancestor == descendant {
		return true, nil
	}
	_, err := r.Run(ctx, "merge-base", "--is-ancestor", "--end-of-options", string(ancestor), string(descendant))
	if Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// MergeBase is the best common ancestor, or empty if the histories are unrelated.
func (r *Repo) MergeBase(ctx context.Context, a, b proof.Commit) (proof.Commit, error) {
	out, err := r.Run(ctx, "merge-base", "--end-of-options", string(a), string(b))
	if Exited(err, 1) {
		return "", nil
	}
	return proof.Commit(out), err
}

// RevList runs git rev-list. Its arguments are the caller's own, never a user's text.
func (r *Repo) RevList(ctx context.Context, args ...string) ([]proof.Commit, error) {
	out, err := r.Run(ctx, append([]string{"rev-list"}, args...)...)
	var commits []proof.Commit
	for id := range strings.FieldsSeq(out) {
		commits = append(commits, proof.Commit(id))
	}
	return commits, err
}

// Messages lists the messages of the commits that git log finds with these arguments.
// Paths after "--" are literal.
func (r *Repo) Messages(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.With("GIT_LITERAL_PATHSPECS=1").Run(ctx, append([]string{"log", "-z", "--format=%B", "--no-show-signature"}, args...)...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// IndexHistory adds a commit's history to git's commit graph, which makes
// walking it many times faster. It changes no answer, so a failure costs only time.
func (r *Repo) IndexHistory(ctx context.Context, tip proof.Commit) {
	_ = r.Pipe(ctx, strings.NewReader(string(tip)+"\n"), nil, "commit-graph", "write", "--split", "--stdin-commits", "--no-progress")
}

// SetRef points a ref at a commit.
func (r *Repo) SetRef(ctx context.Context, ref string, commit proof.Commit) error {
	_, err := r.Run(ctx, "update-ref", "--", ref, string(commit))
	return err
}
