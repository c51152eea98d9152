package golang

import (
	"cmp"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/language"
)

// addWitnesses makes sure that each changed initialiser runs in some binary, and
// that some test will pass: a gate in which none does approves nothing.
func (n *narrower) addWitnesses(candidates []string) {
	var initialised []part
	for _, reflective := range []bool{false, true} {
		if found := n.findings[reflective]; found != nil {
			initialised = append(initialised, found.initialises...)
		}
	}
	done := make(map[part]bool)
	for _, p := range initialised {
		if done[p] {
			continue
		}
		done[p] = true
		n.witness(slices.DeleteFunc(slices.Clone(candidates), func(dir string) bool {
			unit := n.recorded.Units[dir]
			return unit == nil || dir != p.dir && (p.test || !slices.Contains(unit.Links, p.dir))
		}), "a variable changed, and one test shows that the package still starts")
	}
	const why = "no other test is sure to pass, and a gate needs one that does"
	if (len(n.Picks) > 0 || len(n.Owned) > 0) && !n.witness(candidates, why) {
		n.witness(sortedKeys(n.recorded.Units), why)
	}
}

// witness makes sure that a test which passed runs in one of these packages, at
// the least cost. It reports false if they have no such test.
func (n *narrower) witness(dirs []string, why string) bool {
	type option struct {
		testName
		builds, millis int
	}
	var options []option
	for _, dir := range dirs {
		pick, picked := n.Picks[dir]
		running := picked && !pick.CompileOnly
		unit := n.recorded.Units[dir]
		if unit == nil {
			if running {
				return true
			}
			continue
		}
		for name := range n.facts[part{dir, true}].all(factTest) {
			test := unit.Tests[name]
			switch {
			case test == nil || test.Status != impactmap.Passed:
			case running && (len(pick.Only) == 0 || slices.Contains(pick.Only, name)):
				return true
			case running:
				options = append(options, option{testName{dir, name}, 0, test.Millis})
			case picked:
				options = append(options, option{testName{dir, name}, 1, test.Millis})
			default:
				options = append(options, option{testName{dir, name}, 2, test.Millis})
			}
		}
	}
	if len(options) == 0 {
		return false
	}
	// Linking one more binary, or compiling its tests, costs about as much as a test of this length.
	const buildMillis = 300
	best := slices.MinFunc(options, func(a, b option) int {
		return cmp.Compare(a.builds*buildMillis+a.millis, b.builds*buildMillis+b.millis)
	})
	n.Merge(best.dir, language.Pick{Selection: proof.Selection{Only: []string{best.name}}, Why: proof.Reasonf(proof.CodeWitness, "%s", why)})
	return true
}
