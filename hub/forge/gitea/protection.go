package gitea

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/assay/assay/hub/forge"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// rule is a branch's protection. The zero value asks for nothing.
type rule struct {
	sdk.BranchProtection
	IgnoreStaleApprovals bool `json:"ignore_stale_approvals"`
}

// protection finds the rule that Gitea applies to a branch, which only a repository's administrator can see.
func (g *gitea) protection(ctx context.Context, name string) (*sdk.Branch, rule, error) {
	branch, _, err := g.api(ctx).GetRepoBranch(g.owner, g.name, name)
	if err != nil || !branch.Protected {
		return branch, rule{}, err
	}
	r, err := get[rule](ctx, g, "/branch_protections/"+url.PathEscape(cmp.Or(branch.EffectiveBranchProtectionName, name)))
	return branch, r, err
}

func (g *gitea) Unmet(ctx context.Context, branch string, pulls []forge.Pull) (map[int]string, error) {
	_, r, err := g.protection(ctx, branch)
	if err != nil {
		return nil, err
	}
	unmet := map[int]string{}
	for _, pull := range pulls {
		what, err := g.unmetReviews(ctx, r, pull)
		if err == nil && what == "" && r.EnableStatusCheck {
			what, err = g.unmetChecks(ctx, r, pull)
		}
		if err != nil {
			return nil, err
		}
		if what != "" {
			unmet[pull.Number] = what
		}
	}
	return unmet, nil
}

func (g *gitea) Approvals(ctx context.Context, branch string) (int, error) {
	_, r, err := g.protection(ctx, branch)
	return int(r.RequiredApprovals), err
}

// unmetReviews counts as Gitea does: of each reviewer's reviews only the latest is official.
func (g *gitea) unmetReviews(ctx context.Context, r rule, pull forge.Pull) (string, error) {
	if r.RequiredApprovals == 0 && !r.BlockOnRejectedReviews && !r.BlockOnOfficialReviewRequests {
		return "", nil
	}
	listed, err := all(1, func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return g.api(ctx).ListPullReviews(g.owner, g.name, int64(pull.Number), sdk.ListPullReviewsOptions{ListOptions: page})
	})
	var reviews []forge.Review
	for _, review := range listed {
		switch state := review.State; {
		case !review.Official, review.Dismissed:
		case state == sdk.ReviewStateRequestReview && r.BlockOnOfficialReviewRequests:
			return "a requested review is outstanding", nil
		case state == sdk.ReviewStateApproved, state == sdk.ReviewStateRequestChanges:
			reviewer := loginOf(review.Reviewer)
			reviews = slices.DeleteFunc(reviews, func(earlier forge.Review) bool { return earlier.Reviewer == reviewer })
			reviews = append(reviews, forge.Review{Reviewer: reviewer, Approves: state == sdk.ReviewStateApproved, Commit: proof.Commit(review.CommitID)})
		}
	}
	wanted := forge.ReviewRule{Approvals: int(r.RequiredApprovals), OfHead: r.DismissStaleApprovals || r.IgnoreStaleApprovals, Veto: r.BlockOnRejectedReviews}
	return wanted.Unmet(pull.Head, reviews), err
}

func (g *gitea) unmetChecks(ctx context.Context, r rule, pull forge.Pull) (string, error) {
	statuses, err := all(1, func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return g.api(ctx).ListStatuses(g.owner, g.name, string(pull.Head), sdk.ListStatusesOption{ListOptions: page})
	})
	// Assay's own status may not be written yet.
	checks := []forge.Check{{Name: forge.StatusContext}}
	slices.SortFunc(statuses, func(a, b *sdk.Status) int { return cmp.Compare(b.ID, a.ID) })
	for _, status := range statuses {
		if !slices.ContainsFunc(checks, func(c forge.Check) bool { return c.Name == status.Context }) {
			checks = append(checks, forge.Check{Name: status.Context, State: stateOf(status.State)})
		}
	}
	patterns := r.StatusCheckContexts
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		others := func(c forge.Check) bool { return !matches(pattern, c.Name) }
		if what := forge.UnmetCheck(pattern, slices.DeleteFunc(slices.Clone(checks), others)); what != "" {
			return what, err
		}
	}
	return "", err
}

func stateOf(state sdk.StatusState) forge.State {
	if state == "skipped" {
		return forge.Success
	}
	return forge.State(state)
}

// matches is Gitea's glob for contexts, in which a slash is like any other character.
func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00")) // A bad pattern matches nothing.
	return matched
}

// repository has a setting that the SDK's type lacks.
type repository struct {
	sdk.Repository
	AllowManualMerge *bool `json:"allow_manual_merge"`
}

func (g *gitea) Inspect(ctx context.Context, name string) ([]wire.Finding, error) {
	self, err := g.self(ctx)
	if forge.Refused(err, http.StatusUnauthorized, http.StatusForbidden) {
		return []wire.Finding{forge.Blocker(proof.CodeForgePermission, "Gitea does not accept the token: make one with the scopes %s", scopes)}, nil
	} else if err != nil {
		return nil, err
	}
	repo, err := get[repository](ctx, g, "")
	if forge.Refused(err, http.StatusNotFound, http.StatusForbidden) || err == nil && (repo.Permissions == nil || !repo.Permissions.Admin) {
		return []wire.Finding{forge.Blocker(proof.CodeForgePermission,
			"make %s an administrator of %s/%s, with a token that has the scopes %s: Gitea shows protection rules and who may write to nobody else", self, g.owner, g.name, scopes)}, nil
	} else if err != nil {
		return nil, err
	}
	branch, r, err := g.protection(ctx, name)
	if forge.Refused(err, http.StatusNotFound) {
		return nil, proof.Errorf(proof.Usage, proof.CodeBranchMissing, "%s/%s has no branch %q", g.owner, g.name, name)
	} else if err != nil {
		return nil, err
	}
	findings := g.inspectScopes(ctx)
	if manual := repo.AllowManualMerge; manual == nil || !*manual {
		// Forgejo and older Giteas do not show the setting.
		findings = append(findings, wire.Finding{Blocking: manual != nil, Reason: proof.Reasonf(proof.CodeForgeSetting,
			`in Settings > Repository > Pull Requests, allow the merge style "Manually merged", or a pull request that has landed stays open`)})
	}
	return append(findings, inspectRule(self, branch, r)...), nil
}

const scopes = "write:repository, write:issue and read:user"

// inspectScopes makes writes that cannot succeed, since a token cannot read its
// own scopes. Gitea checks the scope before it looks for pull request 0.
func (g *gitea) inspectScopes(ctx context.Context) []wire.Finding {
	if forge.Refused(g.Retarget(ctx, 0, ""), http.StatusForbidden) || forge.Refused(g.Comment(ctx, 0, 0, "-"), http.StatusForbidden) {
		return []wire.Finding{forge.Blocker(proof.CodeForgePermission, "the token cannot write: make one with the scopes %s", scopes)}
	}
	return nil
}

func inspectRule(self string, branch *sdk.Branch, r rule) (findings []wire.Finding) {
	name := branch.Name
	add := func(applies bool, finding wire.Finding) {
		if applies {
			findings = append(findings, finding)
		}
	}
	onlySelf := func(on bool, users, teams []string) bool {
		return on && len(teams) == 0 && slices.Equal(users, []string{self})
	}
	add(!branch.UserCanPush, forge.Blocker(proof.CodeBranchUnpushable, `in the protection of %s, choose "Allowlist Restricted Push" and list %s`, name, self))
	add(branch.Protected && !branch.UserCanMerge, forge.Blocker(proof.CodeBranchUnpushable, "add %s to the merge allowlist of %s, so that it can mark pull requests as merged", self, name))
	add(r.RequireSignedCommits, forge.Blocker(proof.CodeRuleUnsupported, `turn off "Require Signed Commits" for %s: Assay signs its landings, and not the commits`, name))
	add(!onlySelf(r.EnablePushWhitelist, r.PushWhitelistUsernames, r.PushWhitelistTeams) || !onlySelf(r.EnableMergeWhitelist, r.MergeWhitelistUsernames, r.MergeWhitelistTeams),
		forge.Advice(proof.CodeBranchUnguarded, "protect %s with %s alone on its push and merge allowlists, or others can land untested work", name, self))
	add(r.BlockOnOutdatedBranch, forge.Advice(proof.CodeRuleUnsupported, "Assay ignores that %s blocks outdated pull requests: it always tests the merge with the tip", name))
	add(r.ProtectedFilePatterns != "", forge.Advice(proof.CodeRuleUnsupported, "Gitea will refuse a batch that edits a protected file of %s: list those under `protected` in the contract instead", name))
	return findings
}
