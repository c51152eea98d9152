package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/hub/forge"
	"github.com/assay/assay/hub/forge/github/fake"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// fixture is an adapter on a fake that has one pull request.
type fixture struct {
	*fake.Server
	forge forge.Forge
	head  string
}

func start(t *testing.T, asApp bool, settings func(*fake.Settings)) fixture {
	t.Helper()
	t.Parallel()
	clone := gittest.New(t)
	f := fixture{Server: fake.New(t), head: string(clone.Save("Work", nil))}
	f.Set(settings)
	f.Push(clone.Dir, f.head, "feature", false)
	f.Open("feature", "main", false)
	credential := wire.ForgeCredential{Token: fake.Token}
	if asApp {
		credential = wire.ForgeCredential{AppID: fake.AppID, AppKey: f.AppKey()}
	}
	f.forge = must(NewOpener()(hub.Connection{ForgeSettings: wire.ForgeSettings{URL: f.URL, API: f.API}, Credential: credential}))(t)
	return f
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (f fixture) wants(t *testing.T, words string) {
	t.Helper()
	pull := must(f.forge.Pull(t.Context(), 1))(t)
	if got := must(f.forge.Unmet(t.Context(), "main", []forge.Pull{pull}))(t)[1]; !strings.Contains(got, words) || words == "" && got != "" {
		t.Fatalf("got %q, want %q", got, words)
	}
}

func TestClassicProtectionCountsEachWritersLatestOpinion(t *testing.T) {
	f := start(t, false, func(s *fake.Settings) {
		s.PageSize = 2
		s.Classic = `{"required_pull_request_reviews": {"required_approving_review_count": 1, "require_code_owner_reviews": true}, "required_conversation_resolution": {"enabled": true}}`
	})
	f.Review(1, fake.Stranger, "APPROVED")
	f.Review(1, fake.Writer, "APPROVED")
	f.wants(t, "0 of 1")
	f.Review(1, fake.Reviewer, "CHANGES_REQUESTED")
	f.Review(1, fake.Reviewer, "COMMENTED")
	f.wants(t, "reviewer has requested changes")
	f.Review(1, fake.Reviewer, "APPROVED")
	f.Decide(1, "REVIEW_REQUIRED", true)
	f.wants(t, "code owner")
	f.Decide(1, "APPROVED", true)
	f.wants(t, "not resolved")
	f.Decide(1, "APPROVED", false)
	f.wants(t, "")
	f.Review(1, fake.Reviewer, "DISMISSED")
	f.wants(t, "0 of 1")
}

func TestCodeOwnersAreNotPassedOverWhenGitHubGivesNoDecision(t *testing.T) {
	const rule = `[{"type": "pull_request", "ruleset_id": 1, "parameters": {"required_approving_review_count": 0, %q: true}}]`
	f := start(t, true, func(s *fake.Settings) { s.Rules = fmt.Sprintf(rule, "required_review_thread_resolution") })
	f.wants(t, "")
	f.Set(func(s *fake.Settings) { s.Rules = fmt.Sprintf(rule, "require_code_owner_review") })
	f.wants(t, "no review decision")
	f.Decide(1, "APPROVED", false)
	f.wants(t, "")
}

func TestARequiredCheckMustComeFromItsAppAndBeItsLatest(t *testing.T) {
	f := start(t, true, func(s *fake.Settings) {
		s.PageSize = 1
		s.Rules = `[{"type": "deletion", "ruleset_id": 1}, {"type": "required_status_checks", "ruleset_id": 1, "parameters": {
			"required_status_checks": [{"context": "assay"}, {"context": "build", "integration_id": 5}, {"context": "legal"}]}}]`
	})
	f.Run(f.head, "build", 6, "success")
	f.Report(f.head, "build", "success")
	f.wants(t, `"build" has not reported`)
	f.Run(f.head, "build", 5, "failure")
	f.wants(t, `"build" has failed`)
	f.Run(f.head, "build", 5, "")
	f.wants(t, `"build" has not finished`)
	f.Run(f.head, "build", 5, "skipped")
	f.Report(f.head, "legal", "error")
	f.wants(t, `"legal" has failed`)
	f.Report(f.head, "legal", "success")
	f.wants(t, "")
	f.Run(f.head, "legal", 6, "cancelled")
	f.wants(t, `"legal" has failed`)
}

func TestRulesThatCannotBeReadOrCheckedAllowNothing(t *testing.T) {
	f := start(t, true, func(s *fake.Settings) {
		s.Rules = `[{"type": "required_deployments", "ruleset_id": 1, "parameters": {}}]`
	})
	f.wants(t, "deployments")
	f.Set(func(s *fake.Settings) { s.Rules, s.Permissions = "[]", nil })
	if _, err := f.forge.Unmet(t.Context(), "main", nil); !proof.HasCode(err, proof.CodeForgeRefused) {
		t.Errorf("protection that cannot be read gave %v", err)
	}
}

func TestInspectSaysWhatToChange(t *testing.T) {
	t.Parallel()
	const reviews = `"required_pull_request_reviews": {"bypass_pull_request_allowances": {"apps": [{"slug": "%s"}]}}, "restrictions": {"apps": [{"slug": "assay"}]}`
	for name, c := range map[string]struct {
		token    bool
		settings func(*fake.Settings)
		blocks   bool
		says     string
	}{
		"no protection":        {token: true, settings: func(*fake.Settings) {}, says: "Restrict updates"},
		"a missing permission": {settings: func(s *fake.Settings) { s.Permissions["statuses"] = "read" }, blocks: true, says: "Commit statuses: write"},
		"no bypass": {
			settings: func(s *fake.Settings) {
				s.Rules, s.Bypass = `[{"type": "update", "ruleset_id": 1}]`, "pull_requests_only"
			}, blocks: true, says: `bypass list of the ruleset "trunk"`,
		},
		"its own merge queue":  {settings: func(s *fake.Settings) { s.Rules = `[{"type": "merge_queue", "ruleset_id": 1}]` }, blocks: true, says: "own merge queue"},
		"classic reviews":      {settings: func(s *fake.Settings) { s.Classic = "{" + fmt.Sprintf(reviews, "other") + "}" }, blocks: true, says: "bypass required pull requests"},
		"classic, in order":    {settings: func(s *fake.Settings) { s.Classic = "{" + fmt.Sprintf(reviews, "assay") + "}" }},
		"classic checks":       {settings: func(s *fake.Settings) { s.Classic = `{"required_status_checks": {"contexts": ["ci"]}}` }, blocks: true, says: "move the required checks"},
		"a fine-grained token": {token: true, settings: func(s *fake.Settings) { s.FineGrained = true }, says: "fine-grained"},
		"a fine-grained token under required checks": {
			token: true, settings: func(s *fake.Settings) {
				s.FineGrained, s.Classic = true, `{"required_status_checks": {"contexts": ["ci"]}}`
			}, blocks: true, says: "cannot read check runs",
		},
		"an exempt administrator": {
			token: true, settings: func(s *fake.Settings) {
				s.Classic = `{"required_status_checks": {"contexts": ["ci"]}, "restrictions": {}}`
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings := must(start(t, !c.token, c.settings).forge.Inspect(t.Context(), "main"))(t)
			if wire.Blocked(findings) != c.blocks || !strings.Contains(fmt.Sprint(findings), c.says) || c.says == "" && len(findings) > 0 {
				t.Errorf("got %+v", findings)
			}
		})
	}
}

func TestAnUnchangedListIsFreeAndAFullLastPageHidesNothing(t *testing.T) {
	f := start(t, false, func(*fake.Settings) {})
	count := func() int { return len(must(f.forge.OpenPulls(t.Context()))(t)) }
	if first, second := count(), count(); first != 1 || second != 1 || f.Usage().NotModified != 1 {
		t.Fatalf("the second read was not conditional: %+v", f.Usage())
	}
	for want := 2; want <= pageSize+1; want++ {
		if f.Open("feature", "main", false); want >= pageSize && count() != want {
			t.Fatalf("got %d pull requests, want %d", count(), want)
		}
	}
}

func TestARevokedTokenIsReplaced(t *testing.T) {
	f := start(t, true, func(*fake.Settings) {})
	first := must(f.forge.Password(t.Context()))(t)
	if again := must(f.forge.Password(t.Context()))(t); again != first {
		t.Fatal("a token that lasts an hour was not kept")
	}
	f.RevokeTokens()
	if _, err := f.forge.OpenPulls(t.Context()); !forge.Refused(err, http.StatusUnauthorized) {
		t.Fatalf("got %v", err)
	}
	if len(must(f.forge.OpenPulls(t.Context()))(t)) != 1 || must(f.forge.Password(t.Context()))(t) == first {
		t.Error("the revoked token is still in use")
	}
}

func TestARedirectTakesTheTokenToNoOtherHost(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	f := start(t, false, func(s *fake.Settings) {
		s.Fault = func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusMovedPermanently)
		}
	})
	if _, err := f.forge.OpenPulls(t.Context()); !proof.HasCode(err, proof.CodeForgeRefused) {
		t.Errorf("got %v", err)
	}
}

func TestABranchWithASlashInItsNameGetsItsOwnRules(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/repos/acme/shop/branches/release/1/protection":
			http.Error(w, `{"message": "Branch not protected"}`, http.StatusNotFound)
		case "/repos/acme/shop/rules/branches/release/1":
			fmt.Fprint(w, `[{"type": "pull_request", "parameters": {"required_approving_review_count": 2}}]`)
		default:
			fmt.Fprint(w, `[]`) // GitHub lists the rules of any name, whether or not it is a branch's.
		}
	}))
	defer api.Close()
	settings := wire.ForgeSettings{URL: api.URL + "/acme/shop", API: api.URL}
	shop := must(NewOpener()(hub.Connection{ForgeSettings: settings, Credential: wire.ForgeCredential{Token: fake.Token}}))(t)
	if got := must(shop.Approvals(t.Context(), "release/1"))(t); got != 2 {
		t.Errorf("it needs %d approvals", got)
	}
}
