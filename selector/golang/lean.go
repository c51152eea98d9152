package golang

import (
	"slices"

	"github.com/assay/assay/internal/proof"
)

// markLean leaves out a package that the build cache may have whole, and one whose tests could start each other.
func (n *narrower) markLean(spawns map[part]bool) {
	for dir, pick := range n.Picks {
		tests := part{dir, true}
		pick.Lean = n.rebuilt[tests] && n.hasTests(dir) && (pick.CompileOnly || len(pick.Only) > 0 && !spawns[tests]) && !n.hasEmbeddedTests(dir)
		n.Picks[dir] = pick
	}
}

// hasEmbeddedTests reports whether some package embeds a test file of a folder, and so would see it rewritten.
func (n *narrower) hasEmbeddedTests(dir string) bool {
	for parent := range upFrom(dir) {
		for _, p := range []part{{parent, false}, {parent, true}} {
			embedded := func(file proof.File) bool { return isTestFile(file.Path) && n.embeds(p, file.Path) }
			if n.facts[p].has(factEmbed) && slices.ContainsFunc(n.sources[dir], embedded) {
				return true
			}
		}
	}
	return false
}
