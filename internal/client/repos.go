package client

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// AddRepo registers a repository, or another of its branches.
func (c *Client) AddRepo(ctx context.Context, repo wire.NewRepo) (wire.Repo, error) {
	return post[wire.Repo](ctx, c, "/repos", repo)
}

// Repos lists the repositories that the token can see.
func (c *Client) Repos(ctx context.Context) ([]wire.Repo, error) {
	return list[wire.Repo](ctx, c, "/repos", params())
}

// FindRepo returns the repository of that name. Without a name it is the one
// that a remote of the clone, which may be nil, points to, or else the only one.
func (c *Client) FindRepo(ctx context.Context, name string, clone *git.Repo) (wire.Repo, error) {
	if name != "" {
		return get[wire.Repo](ctx, c, repoPath(name), nil)
	}
	repos, err := c.Repos(ctx)
	if err != nil {
		return wire.Repo{}, err
	}
	if clone != nil && len(repos) > 1 {
		remotes := Remotes(ctx, clone)
		if matching := slices.DeleteFunc(slices.Clone(repos), func(r wire.Repo) bool { return remotes[Canonical(r.URL)] == "" }); len(matching) > 0 {
			repos = matching
		}
	}
	switch len(repos) {
	case 0:
		return wire.Repo{}, proof.Errorf(proof.Usage, proof.CodeUnknownRepo, "the hub has no repository yet: `assay repo add` registers this clone's origin")
	case 1:
		return repos[0], nil
	}
	return wire.Repo{}, proof.Errorf(proof.Usage, proof.CodeUnknownRepo, "%d repositories could be meant, such as %s and %s: name one with --repo, or register this clone's origin with `assay repo add`", len(repos), repos[0].Name, repos[1].Name)
}

// CheckRelated refuses a clone that neither comes from a repository nor holds a
// commit of its branch. Submitting from it would upload another project's whole history.
func (c *Client) CheckRelated(ctx context.Context, clone *git.Repo, repo wire.Repo, branch string) error {
	if Remotes(ctx, clone)[Canonical(repo.URL)] != "" {
		return nil
	}
	bases, err := c.bases(ctx, repo.Name, branch)
	if err != nil || slices.ContainsFunc(bases, func(base proof.Commit) bool { _, absent := clone.Commit(base); return absent == nil }) {
		return err
	}
	return proof.Errorf(proof.Usage, proof.CodeUnknownRepo,
		"this clone does not seem to be one of %s, so nothing was sent: register its origin with `assay repo add`, or insist with --repo %[1]s", repo.Name)
}

func (c *Client) bases(ctx context.Context, repo, branch string) ([]proof.Commit, error) {
	return list[proof.Commit](ctx, c, repoPath(repo)+"/bases", params("branch", branch))
}

// Remotes maps the canonical URL of each of a clone's remotes to its name.
func Remotes(ctx context.Context, clone *git.Repo) map[string]string {
	out, _ := clone.Run(ctx, "config", "--get-regexp", `^remote\..*\.url$`) // It fails when there is none.
	remotes := map[string]string{}
	for line := range strings.Lines(out) {
		key, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(address, ".") {
			address = filepath.Join(clone.Dir, address)
		}
		remotes[Canonical(address)] = strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")
	}
	return remotes
}

// Canonical reduces the ways to write one remote (https, ssh, scp-like, file, with or without .git) to one.
func Canonical(address string) string {
	if parsed, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		address = parsed.Hostname() + parsed.Path
	} else if host, path, scp := strings.Cut(address, ":"); scp && !strings.Contains(host, "/") {
		address = host[strings.LastIndex(host, "@")+1:] + "/" + strings.TrimPrefix(path, "/")
	}
	return strings.TrimRight(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"), "/")
}

// Queue shows a branch's queue.
func (c *Client) Queue(ctx context.Context, repo, branch string) (wire.Queue, error) {
	return get[wire.Queue](ctx, c, repoPath(repo)+"/queue", params("branch", branch))
}

// SetMode pauses, freezes or resumes a branch's queue.
func (c *Client) SetMode(ctx context.Context, repo, branch string, change wire.ModeChange) (wire.Queue, error) {
	return send[wire.Queue](ctx, c, http.MethodPut, repoPath(repo)+"/queue/mode", params("branch", branch), jsonType, bytes.NewReader(proof.Encode(change)))
}

// Landings lists every push of a branch.
func (c *Client) Landings(ctx context.Context, repo, branch string) ([]wire.LandingRecord, error) {
	return list[wire.LandingRecord](ctx, c, repoPath(repo)+"/landings", params("branch", branch, "limit", number(pageSize)))
}

// Intents lists the landings that are signed and not recorded as pushed.
func (c *Client) Intents(ctx context.Context, repo, branch string) ([]proof.Digest, error) {
	return list[proof.Digest](ctx, c, repoPath(repo)+"/intents", params("branch", branch))
}

// UnitHistory lists what the hub has recorded of each unit.
func (c *Client) UnitHistory(ctx context.Context, repo string) ([]wire.UnitHistory, error) {
	return list[wire.UnitHistory](ctx, c, repoPath(repo)+"/units", params())
}

// Flakes lists a repository's flaky tests.
func (c *Client) Flakes(ctx context.Context, repo string) ([]wire.Flake, error) {
	return list[wire.Flake](ctx, c, repoPath(repo)+"/flakes", params())
}
