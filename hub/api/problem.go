package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const problemType = "application/problem+json"

// problem is how huma sends a wire.Problem.
type problem wire.Problem

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

// huma's own refusals get Assay's shape too. It offers only this variable for that.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes {
			if known, ok := errors.AsType[*proof.Error](cause); ok {
				return problemOf(known)
			}
			// A detail's own text repeats the value, which may be a secret.
			if detail, ok := cause.(*huma.ErrorDetail); ok { //nolint:errorlint // huma wraps none.
				message += "; " + detail.Location + ": " + detail.Message
			}
		}
		p := &problem{Title: http.StatusText(status), Status: status, Detail: message, Code: proof.CodeBadUsage, Class: proof.Usage}
		switch {
		case status == http.StatusRequestEntityTooLarge:
			p.Code = proof.CodeTooLarge
		case status >= http.StatusInternalServerError:
			p.Code, p.Class = proof.CodeInternal, proof.Infrastructure
		}
		return p
	}
}

var statusOfCode = map[proof.Code]int{
	proof.CodeUnauthenticated: http.StatusUnauthorized, proof.CodeJoinRefused: http.StatusUnauthorized,
	proof.CodeForbidden: http.StatusForbidden, proof.CodeOwnApproval: http.StatusForbidden,
	proof.CodeNotFound: http.StatusNotFound, proof.CodeUnknownRepo: http.StatusNotFound, proof.CodeUnknownChange: http.StatusNotFound,
	proof.CodeForgeNotConnected: http.StatusNotFound,
	proof.CodeRepoExists:        http.StatusConflict, proof.CodeWrongState: http.StatusConflict,
	proof.CodeTooLarge: http.StatusRequestEntityTooLarge, proof.CodeQueueFull: http.StatusTooManyRequests,
	proof.CodeRateLimited: http.StatusTooManyRequests, proof.CodeTooSlow: http.StatusRequestTimeout, proof.CodeCrossSite: http.StatusForbidden,
	proof.CodeQuotaFull: http.StatusInsufficientStorage, proof.CodeRemoteUnreachable: http.StatusBadGateway, proof.CodeInternal: http.StatusInternalServerError,
}

var statusOfClass = map[proof.Class]int{
	proof.Negative: http.StatusConflict, proof.Usage: http.StatusBadRequest, proof.Infrastructure: http.StatusServiceUnavailable,
}

func (s *server) problem(ctx context.Context, err error) *problem {
	explained := proof.Explain(err)
	if explained.Code == proof.CodeInternal && ctx.Err() == nil {
		s.log.Error("a request failed", "error", err)
	}
	return problemOf(explained)
}

func problemOf(explained *proof.Error) *problem {
	status := cmp.Or(statusOfCode[explained.Code], statusOfClass[explained.Class])
	return &problem{Title: http.StatusText(status), Status: status, Detail: explained.Message, Code: explained.Code, Class: explained.Class}
}

// refuseWith answers with a problem where huma is not in charge.
func (s *server) refuseWith(err error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := s.problem(r.Context(), err)
		w.Header().Set("Content-Type", problemType)
		w.WriteHeader(p.Status)
		_ = json.NewEncoder(w).Encode(p) // The client has gone.
	}
}
