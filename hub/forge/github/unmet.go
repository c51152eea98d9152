package github

import (
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"github.com/assay/assay/hub/forge"
	"github.com/assay/assay/internal/proof"
)

// Unmet evaluates the rules itself, since Assay's push bypasses them.
func (g *github) Unmet(ctx context.Context, branch string, pulls []forge.Pull) (map[int]string, error) {
	r, err := g.rules(ctx, branch)
	if err != nil {
		return nil, err
	}
	j := judge{github: g, rules: r, mayWrite: forge.Writers(ctx, g)}
	unmet := map[int]string{}
	for _, pull := range pulls {
		for _, ask := range []func(context.Context, forge.Pull) (string, error){j.opaqueRule, j.unmetReviews, j.unmetChecks, j.unmetDecision} {
			what, err := ask(ctx, pull)
			if err != nil {
				return nil, err
			}
			if what != "" {
				unmet[pull.Number] = what
				break
			}
		}
	}
	return unmet, nil
}

// Approvals counts a rule that only GitHub can judge, such as a code owner's review, as one.
func (g *github) Approvals(ctx context.Context, branch string) (int, error) {
	r, err := g.rules(ctx, branch)
	if r.decision || slices.Contains(r.opaque, teamReviews) {
		return max(r.reviews.Approvals, 1), err
	}
	return r.reviews.Approvals, err
}

// judge applies one reading of a branch's rules. Each method says what is missing, or is empty.
type judge struct {
	*github
	rules    rules
	mayWrite func(string) (bool, error)
}

func (j judge) opaqueRule(context.Context, forge.Pull) (string, error) {
	if len(j.rules.opaque) == 0 {
		return "", nil
	}
	return "the branch's rules ask for " + j.rules.opaque[0] + ", which Assay cannot satisfy or check", nil
}

func (j judge) unmetReviews(ctx context.Context, pull forge.Pull) (string, error) {
	if j.rules.reviews == (forge.ReviewRule{}) {
		return "", nil
	}
	listed, err := collect(j.api.PullRequests.ListReviewsIter(ctx, j.owner, j.name, pull.Number, new(fullPages())))
	var reviews []forge.Review
	heard := map[string]bool{pull.Author: true, "": true}
	for _, review := range slices.Backward(listed) {
		reviewer, state := review.GetUser().GetLogin(), review.GetState()
		// A mere comment leaves the reviewer's earlier opinion standing.
		if heard[reviewer] || state == "COMMENTED" || state == "PENDING" {
			continue
		}
		heard[reviewer] = true
		counts, err := j.mayWrite(reviewer)
		if err != nil {
			return "", err
		}
		if counts && state != "DISMISSED" {
			reviews = append(reviews, forge.Review{Reviewer: reviewer, Approves: state == "APPROVED", Commit: proof.Commit(review.GetCommitID())})
		}
	}
	return j.rules.reviews.Unmet(pull.Head, reviews), err
}

// unmetChecks wants both to pass where a status and a check run share a name, as GitHub does.
func (j judge) unmetChecks(ctx context.Context, pull forge.Pull) (string, error) {
	if !j.rules.wantsOtherChecks() {
		return "", nil
	}
	statuses, err := collect(j.api.Repositories.ListStatusesIter(ctx, j.owner, j.name, string(pull.Head), new(fullPages())))
	if err != nil {
		return "", err
	}
	runs, err := collect(j.api.Checks.ListCheckRunsForRefIter(ctx, j.owner, j.name, string(pull.Head), &sdk.ListCheckRunsOptions{ListOptions: fullPages()}))
	if err != nil {
		return "", err
	}
	for _, required := range j.rules.checks {
		results := latestRuns(required, runs)
		// Statuses come newest first.
		if i := slices.IndexFunc(statuses, func(s *sdk.RepoStatus) bool { return s.GetContext() == required.name }); i >= 0 && required.name != forge.StatusContext {
			if genuine, err := j.reportedBy(ctx, statuses[i], required.app); err != nil {
				return "", err
			} else if genuine {
				results = append(results, forge.Check{Name: required.name, State: forge.State(statuses[i].GetState())})
			}
		}
		if what := forge.UnmetCheck(required.name, results); what != "" {
			return what, nil
		}
	}
	return "", nil
}

// latestRuns takes each App's newest run of a check: a workflow that starts again leaves its earlier run in the list.
func latestRuns(required requiredCheck, runs []*sdk.CheckRun) (results []forge.Check) {
	latest := map[int64]*sdk.CheckRun{}
	for _, run := range runs {
		if app := run.GetApp().GetID(); run.GetName() == required.name && (required.app <= 0 || app == required.app) && run.GetID() > latest[app].GetID() {
			latest[app] = run
		}
	}
	for _, run := range latest {
		state := forge.Failure
		if run.GetStatus() != "completed" {
			state = forge.Pending
		} else if slices.Contains([]string{"success", "neutral", "skipped"}, run.GetConclusion()) {
			state = forge.Success
		}
		results = append(results, forge.Check{Name: required.name, State: state})
	}
	return results
}

func (j judge) reportedBy(ctx context.Context, status *sdk.RepoStatus, app int64) (bool, error) {
	slug, isApp := strings.CutSuffix(status.GetCreator().GetLogin(), "[bot]")
	if app <= 0 || !isApp {
		return app <= 0, nil
	}
	reporter, _, err := j.api.Apps.Get(ctx, slug)
	if forge.Refused(err, http.StatusNotFound, http.StatusForbidden) {
		return false, nil
	}
	return reporter.GetID() == app, err
}

// decisionQuery asks what only GraphQL tells: whether code owners have approved, and conversations are resolved.
const decisionQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewDecision
    reviewThreads(first: 100, after: $after) { nodes { isResolved } pageInfo { hasNextPage endCursor } }
  } }
}`

type decisionVariables struct {
	Owner  string  `json:"owner"`
	Name   string  `json:"name"`
	Number int     `json:"number"`
	After  *string `json:"after"`
}

type decision struct {
	ReviewDecision string
	ReviewThreads  struct {
		Nodes    []struct{ IsResolved bool }
		PageInfo struct {
			HasNextPage bool
			EndCursor   *string
		}
	}
}

func (j judge) unmetDecision(ctx context.Context, pull forge.Pull) (string, error) {
	variables := decisionVariables{Owner: j.owner, Name: j.name, Number: pull.Number}
	for more := j.rules.decision || j.rules.resolved; more; {
		d, err := j.decide(ctx, variables)
		switch {
		case err != nil:
			return "", err
		case d.ReviewDecision == "" && j.rules.decision:
			// The push bypasses the rule, so silence is not approval.
			return "GitHub gives no review decision: have the branch's rules require at least one approval", nil
		case d.ReviewDecision != "" && d.ReviewDecision != "APPROVED":
			return "GitHub wants another review, such as a code owner's", nil
		case j.rules.resolved && slices.Contains(d.ReviewThreads.Nodes, struct{ IsResolved bool }{false}):
			return "a conversation is not resolved", nil
		}
		more, variables.After = j.rules.resolved && d.ReviewThreads.PageInfo.HasNextPage, d.ReviewThreads.PageInfo.EndCursor
	}
	return "", nil
}

func (j judge) decide(ctx context.Context, variables decisionVariables) (*decision, error) {
	request, err := j.api.NewRequest(ctx, http.MethodPost, j.graphQL, struct {
		Query     string            `json:"query"`
		Variables decisionVariables `json:"variables"`
	}{decisionQuery, variables})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Repository struct{ PullRequest *decision }
		}
		Errors []struct{ Message string }
	}
	if _, err := j.api.Do(request, &answer); err != nil {
		return nil, err
	}
	if len(answer.Errors) > 0 || answer.Data.Repository.PullRequest == nil {
		return nil, proof.Errorf(proof.Infrastructure, proof.CodeForgeUnreachable, "GitHub gave no review decision for #%d: %v", variables.Number, answer.Errors)
	}
	return answer.Data.Repository.PullRequest, nil
}
