package contract

import (
	"math/rand/v2"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestShortcutsNeverChangeWhatAPatternMatches(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	join := func(pieces ...string) (text string) {
		for range 1 + random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 50_000 {
		pattern, name := join("a", "b", "é", "/", "*", "**/", "/**", "?", "[ab]", "{a,b/a}", "{,a}", `\*`), join("a", "b", "é", "/", "*")
		if CheckGlob(pattern) != nil || checkPath(name) != nil || literalPrefix(pattern) == pattern {
			continue
		}
		if got := (Globs{pattern}).Match(name); got != doublestar.MatchUnvalidated(pattern, name) {
			t.Fatalf("%q on %q: got %t", pattern, name, got)
		}
	}
}
