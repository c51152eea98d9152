package hub

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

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
