package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// externalRoutes serve what a tree only points at: submodules and LFS files.
func (s *server) externalRoutes() {
	type remotes = wire.Page[wire.SubmoduleRemote]
	type remote struct {
		RepoPath
		Body wire.SubmoduleRemote
	}
	answer(s, s.operation("GET /repos/{repo}/submodule-remotes", "list-submodule-remotes", "List the remotes that a repository's submodules may come from"),
		func(ctx context.Context, c hub.Caller, in *RepoPath) (remotes, error) {
			return whole(s.hub.SubmoduleRemotes(ctx, c, in.Repo))
		})
	answer(s, s.operation("POST /repos/{repo}/submodule-remotes", "add-submodule-remote", "Let a repository's submodules come from a remote"),
		func(ctx context.Context, c hub.Caller, in *remote) (remotes, error) {
			return whole(s.hub.AddSubmoduleRemote(ctx, c, in.Repo, in.Body.URL))
		})
	answer(s, s.operation("POST /repos/{repo}/submodule-remotes/remove", "remove-submodule-remote", "Stop serving submodules from a remote"),
		func(ctx context.Context, c hub.Caller, in *remote) (remotes, error) {
			return whole(s.hub.RemoveSubmoduleRemote(ctx, c, in.Repo, in.Body.URL))
		})

	type submodule struct {
		RepoPath
		Commit proof.Commit `path:"commit" pattern:"^[0-9a-f]{40}$"`
	}
	download(s, s.operation("GET /repos/{repo}/submodules/{commit}", "get-submodule", "Download a submodule's commit, as a git pack with no history"),
		func(ctx context.Context, c hub.Caller, in *submodule) (func(io.Writer) error, error) {
			return s.hub.Submodule(ctx, c, in.Repo, in.Commit)
		})
	type object struct {
		RepoPath
		Digest proof.Digest `path:"digest" pattern:"^sha256:[0-9a-f]{64}$"`
		Size   int64        `query:"size" required:"true" minimum:"0"`
	}
	download(s, s.operation("GET /repos/{repo}/lfs/{digest}", "get-lfs-object", "Download an LFS file"),
		func(ctx context.Context, c hub.Caller, in *object) (func(io.Writer) error, error) {
			return s.hub.LFSObject(ctx, c, in.Repo, in.Digest, in.Size)
		})
}

// download is register for bytes whose length is not known ahead.
func download[In any](s *server, op huma.Operation, find func(context.Context, hub.Caller, *In) (func(io.Writer) error, error)) {
	op.Responses = map[string]*huma.Response{"200": {Description: "The content.", Content: binary(octetStream)}}
	register(s, op, func(ctx context.Context, c hub.Caller, in *In) (*huma.StreamResponse, error) {
		write, err := find(ctx, c, in)
		return &huma.StreamResponse{Body: func(out huma.Context) {
			out.SetHeader("Content-Type", octetStream)
			if write(out.BodyWriter()) != nil {
				panic(http.ErrAbortHandler)
			}
		}}, err
	})
}
