package github

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"github.com/assay/assay/hub/forge"
)

// rules are a branch's classic protection and its rulesets together, the stricter winning.
type rules struct {
	reviews forge.ReviewRule
	// decision says that only GitHub can tell whether reviews suffice, and resolved that conversations must be.
	decision, resolved bool
	checks             []requiredCheck
	// opaque names what Assay cannot evaluate, and so never lands past.
	opaque []string

	// classic is nil for a branch with none.
	classic *sdk.Protection
	// barriers are the rulesets that refuse a direct push.
	barriers []int64
	// restricted says that only some may update the branch, and linear that it takes no merge commit.
	restricted, linear bool
}

const teamReviews = "reviews by particular teams"

type requiredCheck struct {
	name string
	// app is the App that must report it; any may if it is not positive.
	app int64
}

func (g *github) rules(ctx context.Context, branch string) (r rules, err error) {
	r.classic, _, err = g.api.Repositories.GetBranchProtection(ctx, g.owner, g.name, branch)
	// Any other 404 may hide protection that the credential cannot see.
	if err != nil && !says(err, "Branch not protected") && !notOnThisPlan(err) {
		return r, err
	}
	r.addClassic()
	for page := 1; page != 0; {
		sets, response, err := g.api.Repositories.ListRulesForBranch(ctx, g.owner, g.name, branch, &sdk.ListOptions{Page: page, PerPage: pageSize})
		// An Enterprise Server before 3.11 has no rulesets.
		if page == 1 && (forge.Refused(err, http.StatusNotFound) || notOnThisPlan(err)) {
			break
		} else if err != nil {
			return r, err
		}
		if sets != nil {
			r.addRulesets(*sets)
		}
		page = response.NextPage
	}
	return r, nil
}

func says(err error, words string) bool {
	refusal, ok := errors.AsType[*forge.Refusal](err)
	return ok && strings.Contains(refusal.Message, words)
}

// notOnThisPlan is the answer for a private repository on the free plan, which can have no rules.
func notOnThisPlan(err error) bool {
	return forge.Refused(err, http.StatusForbidden) && says(err, "make this repository public to enable this feature")
}

func (r *rules) requireReviews(approvals int, dismissStale, codeOwners, lastPush bool) {
	r.reviews = forge.ReviewRule{Approvals: max(r.reviews.Approvals, approvals), OfHead: r.reviews.OfHead || dismissStale, Veto: true}
	r.decision = r.decision || codeOwners || lastPush
	if lastPush {
		r.reviews.OfHead, r.reviews.Approvals = true, max(r.reviews.Approvals, 1)
	}
}

func (r *rules) addClassic() {
	if r.classic == nil {
		return
	}
	if p := r.classic.RequiredPullRequestReviews; p != nil {
		r.requireReviews(p.RequiredApprovingReviewCount, p.DismissStaleReviews, p.RequireCodeOwnerReviews, p.RequireLastPushApproval)
	}
	for _, check := range r.classic.RequiredStatusChecks.GetChecks() {
		r.checks = append(r.checks, requiredCheck{check.Context, check.GetAppID()})
	}
	for _, name := range r.classic.RequiredStatusChecks.GetContexts() {
		r.checks = append(r.checks, requiredCheck{name: name})
	}
	r.resolved = r.classic.RequiredConversationResolution != nil && r.classic.RequiredConversationResolution.Enabled
	r.restricted = r.classic.Restrictions != nil
	r.linear = r.classic.RequireLinearHistory != nil && r.classic.RequireLinearHistory.Enabled
	r.cannotEvaluate(r.classic.RequiredSignatures.GetEnabled(), "signed commits")
	r.cannotEvaluate(r.classic.LockBranch.GetEnabled(), "a lock on the branch")
}

func (r *rules) addRulesets(sets sdk.BranchRules) {
	for _, rule := range sets.PullRequest {
		p := rule.Parameters
		r.requireReviews(p.RequiredApprovingReviewCount, p.DismissStaleReviewsOnPush, p.RequireCodeOwnerReview, p.RequireLastPushApproval)
		r.resolved = r.resolved || p.RequiredReviewThreadResolution
		r.cannotEvaluate(len(p.RequiredReviewers) > 0, teamReviews)
		r.barriers = append(r.barriers, rule.RulesetID)
	}
	for _, rule := range sets.RequiredStatusChecks {
		for _, check := range rule.Parameters.RequiredStatusChecks {
			r.checks = append(r.checks, requiredCheck{check.Context, check.GetIntegrationID()})
		}
		r.barriers = append(r.barriers, rule.RulesetID)
	}
	for _, rule := range sets.Update {
		r.barriers, r.restricted = append(r.barriers, rule.RulesetID), true
	}
	r.linear = r.linear || len(sets.RequiredLinearHistory) > 0
	r.cannotEvaluate(len(sets.MergeQueue) > 0, "GitHub's own merge queue")
	r.cannotEvaluate(len(sets.RequiredSignatures) > 0, "signed commits")
	r.cannotEvaluate(len(sets.RequiredDeployments) > 0, "deployments")
	r.cannotEvaluate(len(sets.Workflows) > 0, "workflows")
	r.cannotEvaluate(len(sets.CodeScanning) > 0, "code scanning results")
}

// wantsOtherChecks reports whether any check is required beside Assay's own status.
func (r *rules) wantsOtherChecks() bool {
	return slices.ContainsFunc(r.checks, func(c requiredCheck) bool { return c.name != forge.StatusContext })
}

func (r *rules) cannotEvaluate(present bool, what string) {
	if present && !slices.Contains(r.opaque, what) {
		r.opaque = append(r.opaque, what)
	}
}
