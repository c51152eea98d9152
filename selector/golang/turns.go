package golang

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// turns gives the places at which a binary may run each of its tests. Two files can declare one name.
type turns map[string]struct{ first, last int }

// turnsOf is empty, and so rules nothing out, if the gate repeats or shuffles its tests.
func (f *findings) turnsOf(dir string) turns {
	if f.query.Gate.HasGoFlag("shuffle", "count", "cpu") {
		return nil
	}
	found := make(turns)
	for i, test := range inRunningOrder(f.of(dir).Package) {
		turn := found[test.Names[0]]
		turn.first, turn.last = cmp.Or(turn.first, i+1), i+1
		found[test.Names[0]] = turn
	}
	return found
}

// inRunningOrder lists tests, then fuzz targets, then examples. Each starts with the package's own files.
func inRunningOrder(p *outline.Package) []*outline.Decl {
	stage := func(test *outline.Decl) int {
		return slices.IndexFunc([]string{"Test", "Fuzz", "Example"}, func(prefix string) bool { return strings.HasPrefix(test.Names[0], prefix) })
	}
	tests := slices.DeleteFunc(slices.Clone(p.Decls), func(decl *outline.Decl) bool { return decl.Kind != outline.Test })
	slices.SortStableFunc(tests, func(a, b *outline.Decl) int {
		return cmp.Or(cmp.Compare(stage(a), stage(b)), cmp.Compare(a.Side, b.Side))
	})
	return tests
}

// advancedTests finds the tests that now run before one which they used to follow.
func advancedTests(before, after *outline.Package) (advanced []*outline.Decl) {
	earlier := make(map[string]int)
	for turn, test := range inRunningOrder(before) {
		earlier[test.Key()] = turn
	}
	soonest := math.MaxInt
	for _, test := range slices.Backward(inRunningOrder(after)) {
		if turn, existed := earlier[test.Key()]; existed && turn > soonest {
			advanced = append(advanced, test)
		} else if existed {
			soonest = turn
		}
	}
	return advanced
}

// addAdvanced adds the tests that write state, and now do so before others which used to be out of its reach.
func (f *findings) addAdvanced(dir string, leaks []leak, reasons map[string]proof.Reason) {
	for _, test := range f.advanced {
		name := testName{dir, test.decl.Names[0]}
		if test.dir == dir && slices.ContainsFunc(leaks, func(l leak) bool { return l.mayComeFrom(name) }) {
			reasons[name.name] = cmp.Or(reasons[name.name], proof.Reasonf(proof.CodeSharedState, "now runs earlier, and may leave state behind"))
		}
	}
}

// addLeaks adds the tests that use state which edited code writes, if they may run after
// it or write that state too. It returns those that must share a process for one to break another.
func (f *findings) addLeaks(dir string, unit *impactmap.Unit, tests []string, reasons map[string]proof.Reason) (tied map[string]bool) {
	leaks := slices.Clone(f.leaks[part{dir, true}])
	for _, linked := range unit.Links {
		leaks = append(leaks, f.leaks[part{linked, false}]...)
	}
	if len(leaks) == 0 {
		return nil
	}
	f.addAdvanced(dir, leaks, reasons)
	// A test that is gone has no turn, so what it used to set may have served any other.
	edited, order := slices.Concat(slices.Collect(maps.Keys(reasons)), f.removedTests(dir, unit, tests)), f.turnsOf(dir)
	tied = make(map[string]bool)
	for _, leaked := range leaks {
		writers := slices.DeleteFunc(slices.Clone(edited), func(name string) bool { return !leaked.mayComeFrom(testName{dir, name}) })
		if len(writers) == 0 {
			continue
		}
		earliest, read := math.MaxInt, false
		for _, name := range writers {
			earliest = min(earliest, order[name].first)
		}
		for _, name := range tests {
			test := unit.Tests[name]
			var why proof.Reason
			if test == nil || !test.InTurn || order[name].last >= earliest {
				why = leaked.reaches(test)
			} else if cause := leaked.rivals.hit(test.Footprint); cause != "" {
				why = proof.Reasonf(proof.CodeSharedState, "may leave state behind that %s uses", cause)
			} else {
				continue
			}
			if why.Code != "" {
				reasons[name] = cmp.Or(reasons[name], why)
			}
			// What an edited test reads now is not known.
			if why.Code != "" || f.tests[testName{dir, name}] {
				tied[name], read = true, true
			}
		}
		for _, name := range writers {
			tied[name] = tied[name] || read
		}
	}
	return tied
}

func (f *findings) removedTests(dir string, unit *impactmap.Unit, tests []string) (names []string) {
	for _, old := range f.gone {
		if old.dir != dir || old.decl.Kind != outline.Test {
			continue
		}
		if _, remains := slices.BinarySearch(tests, old.decl.Names[0]); !remains && unit.Tests[old.decl.Names[0]] != nil {
			names = append(names, old.decl.Names[0])
		}
	}
	return names
}

func (l leak) mayComeFrom(test testName) bool { return l.anyTest || l.by[test] }

// reaches completes the sentence "TestName ...", or is zero. A test that the map lacks runs anyway, or is not built.
func (l leak) reaches(test *impactmap.Test) proof.Reason {
	if test == nil {
		return proof.Reason{}
	}
	if l.process != "" {
		return proof.Reasonf(proof.CodeSharedState, "runs after %s, which sets state for the whole process", l.process)
	}
	if cause := l.readers.hit(test.Footprint); cause != "" {
		return proof.Reasonf(proof.CodeSharedState, "uses a variable that %s may leave changed", cause)
	}
	return proof.Reason{}
}
