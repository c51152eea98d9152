package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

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

// NewSecret makes a credential. Its prefix lets scanners find one that leaks.
func NewSecret() string { return "assay_" + rand.Text() }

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

// EnsureAdmin makes a secret the token of "admin", unless it was revoked. It is how a hub gets its first.
func (h *Hub) EnsureAdmin(ctx context.Context, secret string) error {
	return h.store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.AddToken(ctx, secret, wire.Token{Name: "admin", Role: wire.Admin})
		return err
	})
}

// CreateToken makes a credential for a person or an agent.
func (h *Hub) CreateToken(ctx context.Context, caller Caller, request wire.NewToken) (wire.Secret, error) {
	if err := caller.governs(wire.Admin); err != nil {
		return wire.Secret{}, err
	}
	lifetime := cmp.Or(time.Duration(request.Seconds)*time.Second, wire.DefaultTokenLifetime)
	secret := wire.Secret{Token: NewSecret(), ExpiresAt: time.Now().Add(lifetime)}
	err := h.store.Update(ctx, func(tx *store.Tx) (err error) {
		secret.ID, err = tx.AddToken(ctx, secret.Token, wire.Token{Name: request.Name, Role: request.Role, Repos: request.Repos, ExpiresAt: &secret.ExpiresAt})
		tx.Record(caller.did(wire.EventTokenCreated, "", "token %d for %s, with the %s role", secret.ID, request.Name, request.Role))
		return err
	})
	return secret, err
}

// Tokens lists people's credentials.
func (h *Hub) Tokens(ctx context.Context, caller Caller, paging wire.Paging) (wire.Page[wire.Token], error) {
	if err := caller.governs(wire.Admin); err != nil {
		return wire.Page[wire.Token]{}, err
	}
	return h.store.Tokens(ctx, paging)
}

// RevokeToken ends a credential at once.
func (h *Hub) RevokeToken(ctx context.Context, caller Caller, id int64) (token wire.Token, _ error) {
	if err := caller.governs(wire.Admin); err != nil {
		return token, err
	}
	err := h.store.Update(ctx, func(tx *store.Tx) (err error) {
		token, err = tx.RevokeToken(ctx, id)
		tx.Record(caller.did(wire.EventTokenRevoked, "", "token %d of %s", id, token.Name))
		return err
	})
	return token, orNotFound(err, "there is no token %d", id)
}

// did is the record of something that the caller did.
func (c Caller) did(kind wire.EventKind, repo, format string, args ...any) wire.Event {
	return wire.Event{Kind: kind, Repo: repo, Actor: c.token.Name, Reason: proof.Reasonf("", format, args...)}
}

// orNotFound words the store's ErrNotFound for a user.
func orNotFound(err error, format string, args ...any) error {
	if errors.Is(err, store.ErrNotFound) {
		return proof.Errorf(proof.Usage, proof.CodeNotFound, format, args...)
	}
	return err
}
