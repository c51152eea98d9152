package git

import (
	"context"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/assay/assay/internal/proof"
)

var userinfo = regexp.MustCompile(`(?i)(https?://)[^/\s]+@|(://)[^/\s:]*:[^/\s]*@`)

// Redact hides the credentials of every URL in text.
func Redact(text string) string { return userinfo.ReplaceAllString(text, "$1$2") }

var transportHelper = regexp.MustCompile(`^[A-Za-z0-9+.-]*::`)

// CheckURL refuses a remote that git would take for an option or a command.
func CheckURL(url string) error {
	if url == "" || url[0] == '-' || transportHelper.MatchString(url) || strings.ContainsFunc(url, unicode.IsControl) {
		return proof.Errorf(proof.Usage, proof.CodeBadRemote, "%q is not a git URL or path", Redact(url))
	}
	return nil
}

// CheckBranch refuses a name that git does not allow for a branch.
func CheckBranch(name string) error {
	if strings.HasPrefix(name, "-") || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a valid branch name", name)
	}
	return nil
}

// BranchRef is a branch's full ref.
func BranchRef(branch string) string { return "refs/heads/" + branch }

// RemoteBranch asks the remote where a branch points. It is empty if the branch is absent.
func (r *Repo) RemoteBranch(ctx context.Context, url, branch string) (proof.Commit, error) {
	branches, err := r.RemoteBranches(ctx, url, BranchRef(branch))
	return branches[branch], err
}

// DefaultBranch is main, unless the remote lacks that and its HEAD names another branch.
func (r *Repo) DefaultBranch(ctx context.Context, url string) (string, error) {
	branch := "main"
	out, err := r.ask(ctx, []string{"ls-remote", "--symref"}, url, "HEAD", BranchRef(branch))
	for line := range strings.SplitSeq(out, "\n") {
		target, name, _ := strings.Cut(line, "\t")
		if name == BranchRef("main") {
			return "main", nil
		}
		if head, ok := strings.CutPrefix(target, "ref: "+BranchRef("")); ok && name == "HEAD" {
			branch = head
		}
	}
	return branch, err
}

// RemoteBranches asks the remote where its branches point: all, or those whose refs end in a pattern.
func (r *Repo) RemoteBranches(ctx context.Context, url string, patterns ...string) (map[string]proof.Commit, error) {
	// git matches patterns itself. Only --heads keeps a forge from sending the ref of every pull request.
	out, err := r.ask(ctx, []string{"ls-remote", "--heads"}, url, patterns...)
	if err != nil {
		return nil, err
	}
	branches := map[string]proof.Commit{}
	for line := range strings.SplitSeq(out, "\n") {
		if id, name, ok := strings.Cut(line, "\t"+BranchRef("")); ok {
			branches[name] = proof.Commit(id)
		}
	}
	return branches, nil
}

// Fetch copies refspecs from a remote.
func (r *Repo) Fetch(ctx context.Context, url string, refspecs ...string) error {
	_, err := r.ask(ctx, []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"}, url, refspecs...)
	return err
}

// FetchBranch brings a bare repository's copy of a branch up to date, and returns the remote's tip.
func (r *Repo) FetchBranch(ctx context.Context, url, branch string) (proof.Commit, error) {
	ref := BranchRef(branch)
	tip, err := r.RemoteBranch(ctx, url, branch)
	if err != nil {
		return "", err
	}
	if tip == "" {
		return "", proof.Errorf(proof.Usage, proof.CodeBranchMissing, "%s has no branch %q", Redact(url), branch)
	}
	if !tip.Valid() {
		return "", proof.Errorf(proof.Usage, proof.CodeBadRemote, "the object ids of %s are not sha1, and Assay reads no others", Redact(url))
	}
	if err := r.fetching.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.fetching.Release(1)
	if held, err := r.Resolve(ctx, ref); err == nil && held == tip {
		return tip, nil
	}
	if err := r.Fetch(ctx, url, "+"+ref+":"+ref); err != nil {
		return "", err
	}
	tip, err = r.Resolve(ctx, ref)
	if proof.HasCode(err, proof.CodeUnknownRevision) {
		// git stores no ref from a shallow repository, and still exits with 0.
		err = proof.Errorf(proof.Usage, proof.CodeBadRemote, "%s is a shallow clone: run `git fetch --unshallow` there", Redact(url))
	}
	return tip, err
}

func unreachable(url string, err error) error {
	return proof.Errorf(proof.Infrastructure, proof.CodeRemoteUnreachable, "cannot reach %s: %w", Redact(url), err)
}
