package fake

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const repoRoot = apiRoot + "/repos/acme/shop"

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") })
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET " + apiRoot + "/user": s.getUser, "POST " + apiRoot + "/app/installations/7/access_tokens": s.mintToken,
		"GET " + apiRoot + "/repos/{owner}/shop/activity": s.listActivity, "POST /api/graphql": s.graphQL,
		"GET " + repoRoot: s.getRepo,
	} {
		mux.HandleFunc(pattern, handle)
	}
	for route, handle := range map[string]http.HandlerFunc{
		"GET /installation": s.getInstallation, "GET /collaborators/{login}/permission": s.getPermission,
		"GET /branches/{branch}/protection": s.getProtection, "GET /rules/branches/{branch}": s.listRules, "GET /rulesets/{id}": s.getRuleset,
		"GET /pulls": s.listPulls, "GET /pulls/{n}": s.onPull(s.getPull), "PATCH /pulls/{n}": s.onPull(s.editPull),
		"GET /pulls/{n}/reviews": s.onPull(s.listReviews), "GET /issues/{n}/timeline": s.onPull(s.listTimeline),
		"POST /issues/{n}/comments": s.onPull(s.addComment), "PATCH /issues/comments/{id}": s.editComment,
		"POST /statuses/{sha}": s.addStatus, "GET /commits/{sha}/statuses": s.listStatuses, "GET /commits/{sha}/check-runs": s.listRuns,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " "+repoRoot, 1), handle)
	}
	return mux
}

func (s *Server) onPull(handle func(http.ResponseWriter, *http.Request, *pull)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		if n < 1 || n > len(s.pulls) {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		if r.Method != http.MethodGet {
			s.usage.Writes[n]++
		}
		handle(w, r, s.pulls[n-1])
	}
}

func decode[T any](r *http.Request) (value T) {
	_ = json.NewDecoder(r.Body).Decode(&value) // What is missing fails validation.
	return value
}

func (s *Server) getUser(w http.ResponseWriter, r *http.Request) {
	if bearer(r) != Token {
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	reply(w, http.StatusOK, user{Bot})
}

func (s *Server) getInstallation(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, json.RawMessage(`{"id": 7, "app_slug": "assay"}`))
}

func (s *Server) mintToken(w http.ResponseWriter, _ *http.Request) {
	token, expires := "ghs_"+rand.Text(), time.Now().Add(s.settings.TokenLifetime)
	s.tokens[token] = expires
	s.usage.TokensMinted++
	reply(w, http.StatusCreated, struct {
		Token       string            `json:"token"`
		Expires     time.Time         `json:"expires_at"`
		Permissions map[string]string `json:"permissions"`
	}{token, expires, s.settings.Permissions})
}

func (s *Server) getRepo(w http.ResponseWriter, r *http.Request) {
	repo, isUser := upstream, bearer(r) == Token
	repo.Permissions = map[string]bool{"admin": isUser, "push": isUser, "pull": isUser}
	reply(w, http.StatusOK, repo)
}

func (s *Server) getPermission(w http.ResponseWriter, r *http.Request) {
	permission, known := map[string]string{Bot: "admin", Writer: "write", Reviewer: "write", Stranger: "read"}[r.PathValue("login")]
	if !known {
		refuse(w, http.StatusNotFound, r.PathValue("login")+" is not a user")
		return
	}
	reply(w, http.StatusOK, map[string]string{"permission": permission})
}

func (s *Server) getProtection(w http.ResponseWriter, r *http.Request) {
	switch {
	case bearer(r) != Token && s.settings.Permissions["administration"] == "":
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	case r.PathValue("branch") != "main" || s.settings.Classic == "":
		refuse(w, http.StatusNotFound, "Branch not protected")
	default:
		reply(w, http.StatusOK, json.RawMessage(s.settings.Classic))
	}
}

func (s *Server) listRules(w http.ResponseWriter, r *http.Request) {
	var rules []json.RawMessage
	if err := json.Unmarshal([]byte(s.settings.Rules), &rules); err != nil {
		s.t.Errorf("the rules: %v", err)
	}
	reply(w, http.StatusOK, page(s, w, r, where(rules, func(json.RawMessage) bool { return r.PathValue("branch") == "main" })))
}

func (s *Server) getRuleset(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]string{"name": "trunk", "enforcement": "active", "current_user_can_bypass": s.settings.Bypass})
}

func (s *Server) listPulls(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, page(s, w, r, where(s.pulls, func(p *pull) bool { return p.State == "open" })))
}

func (s *Server) getPull(w http.ResponseWriter, _ *http.Request, p *pull) { reply(w, http.StatusOK, p) }

func (s *Server) editPull(w http.ResponseWriter, r *http.Request, p *pull) {
	edit, actor := decode[struct{ State, Base, Body *string }](r), s.account(bearer(r))
	if edit.Base != nil && p.State != "open" {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	if edit.Body != nil {
		p.Body = *edit.Body
	}
	if edit.Base != nil {
		s.retarget(p, actor, *edit.Base)
	}
	if edit.State != nil {
		s.setState(p, actor, *edit.State)
	}
	reply(w, http.StatusOK, p)
}

func (s *Server) listReviews(w http.ResponseWriter, r *http.Request, p *pull) {
	reply(w, http.StatusOK, page(s, w, r, p.reviews))
}

func (s *Server) listTimeline(w http.ResponseWriter, r *http.Request, p *pull) {
	reply(w, http.StatusOK, page(s, w, r, p.timeline))
}

func (s *Server) listActivity(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, page(s, w, r, newestFirst(s.pushes, func(a activity) bool {
		return a.repo == r.PathValue("owner")+"/shop" && a.Ref == r.URL.Query().Get("ref")
	})))
}

const maxComment, maxDescription = 65_536, 140

func (s *Server) addComment(w http.ResponseWriter, r *http.Request, p *pull) {
	body := decode[event](r).Body
	if body == "" || utf8.RuneCountInString(body) > maxComment {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	reply(w, http.StatusCreated, s.happen(p, event{Event: "commented", Actor: user{s.account(bearer(r))}, Body: body}))
}

func (s *Server) editComment(w http.ResponseWriter, r *http.Request) {
	for _, p := range s.pulls {
		if i := slices.IndexFunc(p.timeline, func(e event) bool { return fmt.Sprint(e.ID) == r.PathValue("id") && e.Event == "commented" }); i >= 0 {
			s.usage.Writes[p.Number]++
			p.timeline[i].Body = decode[event](r).Body
			s.touch(p)
			reply(w, http.StatusOK, p.timeline[i])
			return
		}
	}
	refuse(w, http.StatusNotFound, "Not Found")
}

func (s *Server) addStatus(w http.ResponseWriter, r *http.Request) {
	status := decode[Status](r)
	status.commit, status.Creator = r.PathValue("sha"), user{s.account(bearer(r))}
	for _, p := range s.pulls {
		if p.Head.SHA == status.commit {
			s.usage.Writes[p.Number]++
		}
	}
	if !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) || utf8.RuneCountInString(status.Description) > maxDescription {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	s.statuses = append(s.statuses, status)
	s.deliver()
	reply(w, http.StatusCreated, status)
}

func (s *Server) listStatuses(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, page(s, w, r, newestFirst(s.statuses, func(status Status) bool { return status.commit == r.PathValue("sha") })))
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request) {
	if bearer(r) == Token && s.settings.FineGrained {
		refuse(w, http.StatusForbidden, "Resource not accessible by personal access token")
		return
	}
	runs := newestFirst(s.runs, func(run checkRun) bool { return run.Commit == r.PathValue("sha") })
	reply(w, http.StatusOK, struct {
		Total int        `json:"total_count"`
		Runs  []checkRun `json:"check_runs"`
	}{len(runs), page(s, w, r, runs)})
}

// graphQL answers the one query that Assay asks. It does not parse it.
func (s *Server) graphQL(w http.ResponseWriter, r *http.Request) {
	p := s.pulls[decode[struct{ Variables struct{ Number int } }](r).Variables.Number-1]
	decision := "null"
	if p.decision != "" {
		decision = strconv.Quote(p.decision)
	}
	reply(w, http.StatusOK, json.RawMessage(fmt.Sprintf(`{"data": {"repository": {"pullRequest": {"reviewDecision": %s,
		"reviewThreads": {"nodes": [{"isResolved": %t}], "pageInfo": {"hasNextPage": false, "endCursor": null}}}}}}`, decision, !p.unresolved)))
}
