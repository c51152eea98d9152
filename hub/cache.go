package hub

import (
	"math"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/canary"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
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

// shelf keeps the decoded documents that were used last, up to a total of their stored sizes.
// The newest stays even if it is larger than that.
type shelf[V any] struct {
	mu    sync.Mutex
	items *simplelru.LRU[blobKey, shelved[V]]
	room  int
}

type shelved[V any] struct {
	value V
	size  int
}

func newShelf[V any](bytes int) *shelf[V] {
	items, _ := simplelru.NewLRU[blobKey, shelved[V]](math.MaxInt, nil) // It refuses only a size below 1.
	return &shelf[V]{items: items, room: bytes}
}

func (s *shelf[V]) get(key blobKey) (V, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item, found := s.items.Get(key)
	return item.value, found
}

func (s *shelf[V]) add(key blobKey, value V, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items.Contains(key) {
		return
	}
	for s.room -= size; s.room < 0 && s.items.Len() > 0; {
		_, oldest, _ := s.items.RemoveOldest()
		s.room += oldest.size
	}
	s.items.Add(key, shelved[V]{value, size})
}
