package hub

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/canary"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector"
	"github.com/assay/assay/selector/impactmap"
)

// cache holds decoded forms of what never changes: blobs and trees.
type cache struct {
	plans      *shelf[proof.Plan]
	contracts  *shelf[*contract.Contract]
	evidence   *shelf[attest.Verified[attest.Evidence]]
	maps       *shelf[*impactmap.Map]
	trees      *lru.Cache[treeKey, *proof.Snapshot]
	registries *lru.Cache[tipKey, canary.Registry]
	bases      *lru.Cache[tipKey, []proof.Commit]
	readings   *lru.Cache[blobKey, reading]
	facts      *selector.Facts
}

// blobKey includes the repository, so that knowing a digest opens nothing in another one.
type blobKey struct {
	repo   string
	digest proof.Digest
}

// treeKey includes the mirror, through which a snapshot reads its blobs.
type treeKey struct {
	mirror *mirror
	tree   proof.Tree
}

type tipKey struct {
	branch store.BranchID
	tip    proof.Commit
}

func newCache() *cache {
	return &cache{
		plans: newShelf[proof.Plan](32 << 20), contracts: newShelf[*contract.Contract](2 << 20),
		evidence: newShelf[attest.Verified[attest.Evidence]](16 << 20), maps: newShelf[*impactmap.Map](4 << 20),
		trees: newLRU[treeKey, *proof.Snapshot](8), facts: selector.NewFacts(),
		registries: newLRU[tipKey, canary.Registry](32), bases: newLRU[tipKey, []proof.Commit](128), readings: newLRU[blobKey, reading](8192),
	}
}

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](size) // It refuses only a size below 1.
	return c
}

func remember[K comparable, V any](c *lru.Cache[K, V], key K, load func() (V, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		c.Add(key, value)
	}
	return value, err
}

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

// verify checks a bundle against the enrolled key that it names.
func verify[T any](ctx context.Context, h *Hub, bundle []byte, check func([]byte, attest.PublicKey) (attest.Verified[T], error)) (verified attest.Verified[T], _ error) {
	id, err := attest.KeyHint(bundle)
	if err != nil {
		return verified, err
	}
	keys, err := h.keyring(ctx, id)
	if err != nil {
		return verified, err
	}
	return check(bundle, keys[id].Key)
}

// keyring loads keys as they stand now.
func (h *Hub) keyring(ctx context.Context, ids ...proof.KeyID) (attest.Keyring, error) {
	keys := attest.NewKeyring()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		key, err := h.store.Key(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			return nil, proof.Errorf(proof.Infrastructure, proof.CodeKeyUnknown, "key %.64q is not enrolled", id)
		}
		if err != nil {
			return nil, err
		}
		if keys[id], err = signerOf(key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func signerOf(key store.Key) (attest.Signer, error) {
	return attest.ParseSigner(string(key.Worker), key.PEM, key.Role, key.RevokedAt)
}

func describeKey(key attest.PublicKey, role proof.Role, worker wire.WorkerID) wire.Key {
	return wire.Key{ID: key.ID(), PEM: string(key.PEM()), Role: role, Worker: worker}
}

// snapshot lists a commit that the mirror holds.
func (h *Hub) snapshot(m *mirror, commit proof.Commit) (*proof.Snapshot, error) {
	info, err := m.Commit(commit)
	if err != nil {
		return nil, err
	}
	return remember(h.cache.trees, treeKey{m, info.Tree}, func() (*proof.Snapshot, error) { return m.Snapshot(info.Tree) })
}

// refusable reports whether an error is the change's own doing, and so would come again on a retry.
func refusable(err error) bool { return err != nil && proof.Explain(err).Class != proof.Infrastructure }
