package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/wire"
)

// NewSecret makes a credential. Its prefix lets scanners find one that leaks.
func NewSecret() string { return "assay_" + rand.Text() }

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
