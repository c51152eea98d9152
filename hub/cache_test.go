package hub

import "testing"

func TestAShelfIsBoundedByBytesAndKeepsWhatIsUsed(t *testing.T) {
	t.Parallel()
	s := newShelf[string](10)
	holds := func(want string) {
		t.Helper()
		got := ""
		for _, key := range s.items.Keys() {
			got += key.repo
		}
		if got != want {
			t.Errorf("the shelf holds %q, want %q", got, want)
		}
	}
	add := func(name string, size int) { s.add(blobKey{repo: name}, name, size) }
	add("a", 4)
	add("b", 4)
	add("b", 4)
	s.get(blobKey{repo: "a"})
	add("c", 4)
	holds("ac")
	add("d", 100)
	holds("d")
	add("e", 5)
	add("f", 5)
	holds("ef")
}
