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

// WithPassword returns the repository with a password and more headers for
// HTTP remotes. They travel in the environment, where other users cannot read them.
func (r *Repo) WithPassword(password string, headers ...string) *Repo {
	settings := []setting{{"http.extraHeader", basicAuth("assay", password)}}
	for _, header := range headers {
		settings = append(settings, setting{"http.extraHeader", header})
	}
	return r.withConfig(settings...)
}

// RemoteRef asks the remote where a ref points. It is empty if the ref is absent.
func (r *Repo) RemoteRef(ctx context.Context, url, ref string) (proof.Commit, error) {
	out, err := r.ask(ctx, url, "ls-remote", "--", url, ref)
	if err != nil {
		return "", err
	}
	for line := range strings.SplitSeq(out, "\n") {
		// ls-remote also lists refs that merely end in the pattern.
		if id, name, _ := strings.Cut(line, "\t"); name == ref {
			return proof.Commit(id), nil
		}
	}
	return "", nil
}

// DefaultBranch is main, unless the remote lacks that and its HEAD names another branch.
func (r *Repo) DefaultBranch(ctx context.Context, url string) (string, error) {
	branch := "main"
	out, err := r.ask(ctx, url, "ls-remote", "--symref", "--", url, "HEAD", BranchRef(branch))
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

// RemoteBranches asks the remote where each of its branches points.
func (r *Repo) RemoteBranches(ctx context.Context, url string) (map[string]proof.Commit, error) {
	out, err := r.ask(ctx, url, "ls-remote", "--heads", "--", url)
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
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", url}
	_, err := r.ask(ctx, url, append(args, refspecs...)...)
	return err
}

// FetchBranch brings a bare repository's copy of a branch up to date, and returns the remote's tip.
func (r *Repo) FetchBranch(ctx context.Context, url, branch string) (proof.Commit, error) {
	ref := BranchRef(branch)
	tip, err := r.RemoteRef(ctx, url, ref)
	if err != nil {
		return "", err
	}
	if tip == "" {
		return "", proof.Errorf(proof.Usage, proof.CodeBranchMissing, "%s has no branch %q", Redact(url), branch)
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
	return r.Resolve(ctx, ref)
}

func unreachable(url string, err error) error {
	return proof.Errorf(proof.Infrastructure, proof.CodeRemoteUnreachable, "cannot reach %s: %w", Redact(url), err)
}
