package hub

import (
	"context"
	"encoding/json"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

func document[V any](ctx context.Context, h *Hub, s *shelf[V], key blobKey, decode func([]byte) (V, error)) (value V, _ error) {
	if value, found := s.get(key); found {
		return value, nil
	}
	content, err := h.store.Get(ctx, key.repo, key.digest)
	if err != nil {
		return value, err
	}
	if value, err = decode(content); err == nil {
		s.add(key, value, len(content))
	}
	return value, err
}

func (h *Hub) plan(ctx context.Context, repo string, digest proof.Digest) (proof.Plan, error) {
	return document(ctx, h, h.cache.plans, blobKey{repo, digest}, func(content []byte) (plan proof.Plan, err error) {
		err = json.Unmarshal(content, &plan)
		return plan, err
	})
}

// contract loads a contract by the digest of its source.
func (h *Hub) contract(ctx context.Context, repo string, digest proof.Digest) (*contract.Contract, error) {
	return document(ctx, h, h.cache.contracts, blobKey{repo, digest}, contract.Parse)
}

// impactMap is nil for an empty digest.
func (h *Hub) impactMap(ctx context.Context, repo string, digest proof.Digest) (*impactmap.Map, error) {
	if digest == "" {
		return nil, nil
	}
	return document(ctx, h, h.cache.maps, blobKey{repo, digest}, impactmap.Decode)
}

// evidence loads stored evidence, and checks its signature again.
func (h *Hub) evidence(ctx context.Context, repo string, digest proof.Digest) (attest.Verified[attest.Evidence], error) {
	return document(ctx, h, h.cache.evidence, blobKey{repo, digest}, func(bundle []byte) (attest.Verified[attest.Evidence], error) {
		return verify(ctx, h, bundle, attest.VerifyEvidence)
	})
}

// landing loads a stored landing, and checks its signature again.
func (h *Hub) landing(ctx context.Context, repo string, digest proof.Digest) (attest.Verified[attest.Landing], error) {
	bundle, err := h.store.Get(ctx, repo, digest)
	if err != nil {
		return attest.Verified[attest.Landing]{}, err
	}
	return verify(ctx, h, bundle, attest.VerifyLanding)
}
