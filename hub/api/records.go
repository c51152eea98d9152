package api

import (
	"context"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const octetStream = "application/octet-stream"

func (s *server) recordRoutes() {
	answer(s, s.operation("GET /verdicts", "list-verdicts", "List verdicts, newest first"),
		func(ctx context.Context, c hub.Caller, in *wire.VerdictFilter) (wire.Page[wire.Verdict], error) {
			return s.hub.Verdicts(ctx, c, *in)
		})
	answer(s, s.operation("GET /events", "list-events", "List who did what, newest first"),
		func(ctx context.Context, c hub.Caller, in *wire.EventFilter) (wire.Page[wire.Event], error) {
			return s.hub.Events(ctx, c, *in)
		})
	answer(s, s.operation("GET /keys", "list-keys", "List the public keys: for a limited token, the hub's and those that signed for its repositories"),
		func(ctx context.Context, c hub.Caller, _ *struct{}) (wire.Page[wire.Key], error) {
			return whole(s.hub.Keys(ctx, c))
		})
	type landings struct {
		BranchPath
		wire.Paging
	}
	answer(s, s.operation("GET /repos/{repo}/landings", "list-landings", "List a branch's pushes, newest first"),
		func(ctx context.Context, c hub.Caller, in *landings) (wire.Page[wire.LandingRecord], error) {
			return s.hub.Landings(ctx, c, in.Repo, in.Branch, in.Paging)
		})
	answer(s, s.operation("GET /repos/{repo}/intents", "list-intents", "List the landings that are signed and not recorded as pushed"),
		func(ctx context.Context, c hub.Caller, in *BranchPath) (wire.Page[proof.Digest], error) {
			return whole(s.hub.Intents(ctx, c, in.Repo, in.Branch))
		})
	s.blobRoutes()
}

func (s *server) blobRoutes() {
	type named struct {
		RepoPath
		Digest proof.Digest `path:"digest" pattern:"^sha256:[0-9a-f]{64}$"`
	}
	get := s.operation("GET /repos/{repo}/blobs/{digest}", "get-blob", "Download evidence, a verdict, a plan or a log, as the bytes stored")
	get.Responses = map[string]*huma.Response{"200": {Description: "The content.", Content: binary(octetStream)}}
	register(s, get, func(ctx context.Context, c hub.Caller, in *named) (*huma.StreamResponse, error) {
		content, err := s.hub.Blob(ctx, c, in.Repo, in.Digest)
		return &huma.StreamResponse{Body: func(out huma.Context) {
			// A log is a repository's text, and a browser must never take it for a page.
			out.SetHeader("Content-Type", octetStream)
			out.SetHeader("Content-Length", strconv.FormatInt(content.Size, 10))
			_ = content.CopyTo(out.BodyWriter()) // A short body tells the client.
		}}, err
	})

	type archive struct {
		RepoPath
		Stream
	}
	upload := s.operation("POST /repos/{repo}/blobs", "upload-blobs", "Store a job's logs and artifacts, as a worker")
	register(s, s.withStream(upload, mostBodyBytes, "application/x-tar", "Each file is stored under the digest of its content."),
		func(ctx context.Context, c hub.Caller, in *archive) (*struct{}, error) {
			return nil, s.hub.Upload(ctx, c, in.Repo, in.reader)
		})
}
