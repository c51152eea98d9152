package hub

import (
	"context"
	"errors"
	"slices"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Caller is someone whose token was checked. The zero value may do nothing.
type Caller struct {
	token wire.Token
	// origin is where the caller's submissions come from, if not from the token's holder.
	origin string
}

var ranks = []wire.Access{wire.Read, wire.Submit, wire.Operate, wire.Admin}

// Authenticate checks a token.
func (h *Hub) Authenticate(ctx context.Context, secret string) (Caller, error) {
	if secret == "" {
		return Caller{}, proof.Errorf(proof.Usage, proof.CodeUnauthenticated, "the hub needs a token, and none was sent")
	}
	return h.identify(ctx, secret, h.store.FindToken, "the hub does not accept this token: it is wrong, expired or revoked")
}

// identify finds the token that a secret stands for, within the limits on failures and on requests.
func (h *Hub) identify(ctx context.Context, secret string, find func(context.Context, string) (wire.Token, error), refusal string) (Caller, error) {
	var token wire.Token
	err := h.limits.Check(ctx, secret, func() (err error) {
		if token, err = find(ctx, secret); errors.Is(err, store.ErrNotFound) {
			return proof.Errorf(proof.Usage, proof.CodeUnauthenticated, "%s", refusal)
		}
		return err
	})
	if err == nil {
		err = h.limits.Request(token.ID)
	}
	if err != nil {
		return Caller{}, err
	}
	return Caller{token: token}, nil
}

// Can reports whether the caller's role includes another.
func (c Caller) Can(role wire.Access) bool { return c.has(role) == nil }

// Governs is Can for what concerns every repository.
func (c Caller) Governs(role wire.Access) bool { return c.governs(role) == nil }

// has refuses a caller whose role is below the one needed.
func (c Caller) has(role wire.Access) error {
	if slices.Index(ranks, c.token.Role) < slices.Index(ranks, role) {
		return proof.Errorf(proof.Usage, proof.CodeForbidden, "this needs the %s role, and the token of %s has %s", role, c.token.Name, c.token.Role)
	}
	return nil
}

// may is has for one repository. One outside the token's scope looks as if it did not exist.
func (c Caller) may(role wire.Access, repo string) error {
	if !inScope(c.token.Repos, repo) {
		return unknownRepo(repo)
	}
	return c.has(role)
}

// governs is has for what concerns every repository.
func (c Caller) governs(role wire.Access) error {
	if len(c.token.Repos) > 0 {
		return proof.Errorf(proof.Usage, proof.CodeForbidden, "this concerns the whole hub, and the token of %s is limited to some repositories", c.token.Name)
	}
	return c.has(role)
}

func inScope(scope []string, repo string) bool {
	return len(scope) == 0 || slices.Contains(scope, repo)
}

// did is the record of something that the caller did.
func (c Caller) did(kind wire.EventKind, repo, format string, args ...any) wire.Event {
	return wire.Event{Kind: kind, Repo: repo, Actor: c.token.Name, Reason: proof.Reasonf("", format, args...)}
}

// stillValid ends a stream, a wait or an upload with its token.
func (h *Hub) stillValid(ctx context.Context, caller Caller) error {
	_, err := h.store.LiveToken(ctx, caller.token.ID)
	if errors.Is(err, store.ErrNotFound) {
		return proof.Errorf(proof.Usage, proof.CodeUnauthenticated, "the token has expired or was revoked")
	}
	return err
}
