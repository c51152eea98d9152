package selector

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestMentionsAgreeWithAPlainSearch(t *testing.T) {
	t.Parallel()
	isDoc := func(name string) bool { return strings.HasSuffix(name, "b") }
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(pieces ...string) string { return pieces[random.IntN(len(pieces))] }
	for range 2000 {
		var names []string
		var text string
		for range random.IntN(5) {
			names = append(names, pick("", "a/", "ab/", "b/a/")+pick("a", "aa", "ab", "bab")+pick("", ".a", ".b"))
			text += pick("a", "b", "ab", "*.", "/", " ") + pick("a", "b", ".")
		}
		want := slices.IndexFunc(names, func(name string) bool {
			dir, ext := path.Dir(name), path.Ext(name)
			covered := ext != "" && strings.Contains(text, "*"+ext) || dir != "." && strings.Contains(text, dir)
			return strings.Contains(text, path.Base(name)) || isDoc(name) && covered
		})
		if got, found := newMentions(names, isDoc).first([]byte(text)); found != (want >= 0) || found && got != names[want] {
			t.Fatalf("%q in %q: got %q, want name %d", names, text, got, want)
		}
	}
}
