package api

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// git serves fetches from a repository's mirror and takes pushes as submissions, with a token as the password.
func (s *server) git(w http.ResponseWriter, r *http.Request) {
	handler, err := s.gitHandler(r)
	if err != nil {
		s.refuseGit(w, r, err)
		return
	}
	r.Header.Del("Authorization")
	handler.ServeHTTP(w, r)
}

// refuseGit answers in plain text, which is all that git shows its user.
func (s *server) refuseGit(w http.ResponseWriter, r *http.Request, err error) {
	if proof.HasCode(err, proof.CodeUnauthenticated) {
		w.Header().Set("WWW-Authenticate", `Basic realm="assay"`)
	}
	p := s.problem(r.Context(), err)
	if p.Code == proof.CodeCommitLost {
		p.Status = http.StatusGone // The status is all that tells a fetch of a loss from a passing fault.
	}
	http.Error(w, p.Detail, p.Status)
}

func (s *server) gitHandler(r *http.Request) (http.Handler, error) {
	_, secret, _ := r.BasicAuth()
	caller, err := s.hub.Authenticate(r.Context(), secret)
	if err != nil {
		return nil, err
	}
	repo := chi.URLParam(r, "repo")
	switch service := chi.URLParam(r, "*"); {
	case service == "info/refs" && r.URL.Query().Get("service") == receivePack:
		bases, err := s.hub.PushBases(r.Context(), caller, repo)
		return advertise(bases), err
	case service == receivePack && r.Method == http.MethodPost:
		return s.receive(caller, repo), s.hub.MaySubmit(r.Context(), caller, repo)
	case service != "info/refs" && service != "git-upload-pack":
		return nil, proof.Errorf(proof.Usage, proof.CodeForbidden, "the hub serves only git's smart protocol")
	}
	var wanted []proof.Commit
	for id := range strings.FieldsSeq(r.Header.Get(wire.ObjectsHeader)) {
		wanted = append(wanted, proof.Commit(id))
	}
	return s.hub.GitHandler(r.Context(), caller, repo, wire.GitPrefix+"/"+repo, wanted)
}
