package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/wire"
)

func (s *server) forgeRoutes(router chi.Router) {
	type connection struct {
		RepoPath
		Body wire.NewForge
	}
	answer(s, s.operation("PUT /repos/{repo}/forge", "connect-forge", "Check a forge's permissions and protection and, if they allow it, connect the repository"),
		func(ctx context.Context, c hub.Caller, in *connection) (wire.ForgeReport, error) {
			return s.hub.Connect(ctx, c, in.Repo, in.Body)
		})
	answer(s, s.operation("GET /repos/{repo}/forge", "get-forge", "Show a repository's connection to its forge"),
		func(ctx context.Context, c hub.Caller, in *RepoPath) (wire.Forge, error) {
			return s.hub.Forge(ctx, c, in.Repo)
		})
	answer(s, s.operation("DELETE /repos/{repo}/forge", "disconnect-forge", "Forget a forge's credential, and cancel the changes of its pull requests"),
		func(ctx context.Context, c hub.Caller, in *RepoPath) (wire.Forge, error) {
			return s.hub.Disconnect(ctx, c, in.Repo)
		})
	router.Post(wire.HookPrefix+"/{repo}", s.forgeHook)
}

// forgeHook reads the signature that GitHub, Gitea and Forgejo all send.
func (s *server) forgeHook(w http.ResponseWriter, r *http.Request) {
	if err := s.hub.Nudge(r.Context(), chi.URLParam(r, "repo"), r.Header.Get("X-Hub-Signature-256"), r.Body); err != nil {
		s.refuseWith(err)(w, r)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}
