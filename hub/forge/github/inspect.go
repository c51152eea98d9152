package github

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"github.com/assay/assay/hub/forge"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func (g *github) Inspect(ctx context.Context, branch string) ([]wire.Finding, error) {
	// Permissions that were granted since the last try come only with a new token.
	g.identity.forget()
	self, err := g.self(ctx)
	var repo *sdk.Repository
	var response *sdk.Response
	if err == nil {
		repo, response, err = g.api.Repositories.Get(ctx, g.owner, g.name)
	}
	switch {
	case forge.Refused(err, http.StatusUnauthorized):
		return blocked("GitHub does not accept the credential: check the token, or the App's ID and key"), nil
	case forge.Refused(err, http.StatusNotFound, http.StatusForbidden):
		return blocked("the credential cannot see %s/%s: install the App there, or give the token access to it", g.owner, g.name), nil
	case err != nil:
		return nil, err
	}
	findings := g.inspectAccess(repo, response.Header)
	if wire.Blocked(findings) {
		return findings, nil
	}
	r, err := g.rules(ctx, branch)
	switch {
	case says(err, "Branch not found"):
		return nil, proof.Errorf(proof.Usage, proof.CodeBranchMissing, "%s/%s has no branch %q", g.owner, g.name, branch)
	case forge.Refused(err, http.StatusNotFound, http.StatusForbidden):
		return blocked("%s cannot read the protection of %s: make it an administrator, with Administration: read on a fine-grained token", self, branch), nil
	case err != nil:
		return nil, err
	}
	bypasses, err := g.inspectBypasses(ctx, self, r)
	return slices.Concat(findings, bypasses, g.inspectCheckRuns(ctx, branch, r), inspectRules(self, branch, r, repo.GetPermissions().GetAdmin())), err
}

// inspectCheckRuns tries a read, since no permission lets a fine-grained token see a private repository's check runs.
func (g *github) inspectCheckRuns(ctx context.Context, branch string, r rules) []wire.Finding {
	if !r.wantsOtherChecks() {
		return nil
	}
	if _, _, err := g.api.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, branch, nil); forge.Refused(err, http.StatusForbidden) {
		return blocked("%s has required checks, and the credential cannot read check runs: use an App or a classic token", branch)
	}
	return nil
}

func blocked(format string, args ...any) []wire.Finding {
	return []wire.Finding{forge.Blocker(proof.CodeForgePermission, format, args...)}
}

func (g *github) inspectAccess(repo *sdk.Repository, header http.Header) (findings []wire.Finding) {
	if g.identity.app != nil {
		return g.inspectApp()
	}
	scopes, classic := header["X-Oauth-Scopes"]
	granted := strings.Split(strings.Join(scopes, ", "), ", ")
	switch {
	case !repo.GetPermissions().GetPush():
		return blocked("give the token's user write access to %s", repo.GetFullName())
	case !classic:
		return []wire.Finding{forge.Advice(proof.CodeForgePermission,
			"GitHub does not show a fine-grained token's permissions: see that it can write Contents, Pull requests, Commit statuses and Workflows")}
	case !slices.Contains(granted, "repo"):
		return blocked("give the token the repo scope")
	case !slices.Contains(granted, "workflow"):
		return []wire.Finding{forge.Advice(proof.CodeForgePermission, "give the token the workflow scope, or GitHub refuses a batch that edits .github/workflows")}
	}
	return nil
}

func (g *github) inspectApp() (findings []wire.Finding) {
	g.identity.mu.Lock()
	p := g.identity.granted
	g.identity.mu.Unlock()
	for _, need := range []struct{ name, level, granted string }{
		{"Contents", "write", p.GetContents()}, {"Pull requests", "write", p.GetPullRequests()}, {"Commit statuses", "write", p.GetStatuses()},
		{"Checks", "read", p.GetChecks()}, {"Administration", "read", p.GetAdministration()},
	} {
		if need.granted != "write" && need.granted != need.level {
			findings = append(findings, blocked("give the App the permission %s: %s", need.name, need.level)...)
		}
	}
	if p.GetWorkflows() != "write" {
		findings = append(findings, forge.Advice(proof.CodeForgePermission, "give the App the permission Workflows: write, or GitHub refuses a batch that edits .github/workflows"))
	}
	return findings
}

func (g *github) inspectBypasses(ctx context.Context, self string, r rules) (findings []wire.Finding, _ error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(r.barriers))) {
		set, _, err := g.api.Repositories.GetRuleset(ctx, g.owner, g.name, id, true)
		if err != nil {
			return nil, err
		}
		// Where GitHub does not say, a refused push will.
		if mode := set.CurrentUserCanBypass; mode == nil || *mode != sdk.BypassModeAlways && *mode != sdk.BypassModeExempt {
			findings = append(findings, wire.Finding{Blocking: mode != nil, Reason: proof.Reasonf(proof.CodeBranchUnpushable,
				`put %s on the bypass list of the ruleset %q, as "Always allow": Assay checks its reviews and checks itself, and then pushes`, self, set.Name)})
		}
	}
	return findings, nil
}

func inspectRules(self, branch string, r rules, admin bool) (findings []wire.Finding) {
	for _, what := range r.opaque {
		findings = append(findings, forge.Blocker(proof.CodeRuleUnsupported, "the rules of %s ask for %s, which Assay cannot satisfy or check: remove that rule", branch, what))
	}
	if p := r.classic; p != nil && (!admin || p.EnforceAdmins != nil && p.EnforceAdmins.Enabled) {
		findings = append(findings, inspectClassic(self, branch, p)...)
	}
	if r.linear {
		findings = append(findings, forge.Advice(proof.CodeForgeSetting, "%s requires linear history: set queue.method to squash or rebase in the contract", branch))
	}
	if !r.restricted {
		findings = append(findings, forge.Advice(proof.CodeBranchUnguarded, `add a ruleset for %s with "Restrict updates" that only %s bypasses, or others can land untested work`, branch, self))
	}
	return findings
}

// inspectClassic is for an account that classic protection applies to.
func inspectClassic(self, branch string, p *sdk.Protection) (findings []wire.Finding) {
	require := func(users []*sdk.User, apps []*sdk.App, teams []*sdk.Team, list string) {
		if !slices.ContainsFunc(users, func(u *sdk.User) bool { return u.GetLogin() == self }) && !slices.ContainsFunc(apps, func(a *sdk.App) bool { return a.GetSlug()+"[bot]" == self }) {
			// A user may be in one of the teams.
			findings = append(findings, wire.Finding{Blocking: len(teams) == 0 || strings.HasSuffix(self, "[bot]"), Reason: proof.Reasonf(proof.CodeBranchUnpushable,
				"in the protection of %s, list %s under %q", branch, self, list)})
		}
	}
	if allowed := p.Restrictions; allowed != nil {
		require(allowed.Users, allowed.Apps, allowed.Teams, "Restrict who can push to matching branches")
	}
	if reviews := p.RequiredPullRequestReviews; reviews != nil {
		allowed := cmp.Or(reviews.BypassPullRequestAllowances, &sdk.BypassPullRequestAllowances{})
		require(allowed.Users, allowed.Apps, allowed.Teams, "Allow specified actors to bypass required pull requests")
	}
	if checks := p.RequiredStatusChecks; len(checks.GetChecks())+len(checks.GetContexts()) > 0 {
		findings = append(findings, forge.Blocker(proof.CodeBranchUnpushable,
			"move the required checks of %s to a ruleset that %s bypasses: classic protection wants them on the pushed merge, which no other CI has seen", branch, self))
	}
	return findings
}
