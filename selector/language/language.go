// Package language is the seam between the selector's core and each language:
// the core asks a Query, and the language says which units a change can reach.
package language

import (
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

// Language selects the tests of one kind of gate. Its functions are pure.
type Language struct {
	// Units lists the head's units, sorted. It reads as few blobs as it can,
	// and must not use Base or Changed.
	Units func(Query) ([]string, error)
	// Affected bounds the change. An error selects everything.
	Affected func(Query) (Impact, error)
	// Trace is Affected for a change that includes strays, which are paths that no
	// source accounts for. It reports false unless it can bound what those reach.
	Trace func(q Query, strays []string) (Impact, bool, error)
	// Rest says that the native tool may find test files which Units does not.
	Rest bool
	// UnitOf names the unit that would hold a test file, and TestsIn the part
	// of that unit which the file holds. Both are nil where a unit is a file.
	UnitOf  func(path string) string
	TestsIn func(Query, proof.File) (proof.Selection, error)
	// Removed names the tests that the base has and the head lacks. When it is
	// nil, those are the units that are gone.
	Removed func(Query) ([]string, error)
}

// Query is one gate's view of a change. Every path is from the repository's root.
type Query struct {
	Contract   *contract.Contract
	Gate       contract.Gate
	Base, Head *proof.Snapshot
	// Changed lists, sorted, the added, edited and deleted paths, and the links
	// that lead to them. It includes documentation, which a test may read.
	Changed []string
	Map     *impactmap.Map
	Facts   *Facts
}

// Impact is what a change can reach in one gate.
type Impact struct {
	// Picks holds the units to run, by name. Names that Units lacks are ignored.
	Picks map[string]Pick
	// Owned holds the changed paths that the language accounts for: its sources
	// and tests, and data with a known reader. A path that no gate or rule owns
	// selects everything, unless it is documentation.
	Owned map[string]bool
	// Bounded holds the changed dependency files whose whole effect is in Picks.
	Bounded map[string]bool
	// Whole, when set, runs the whole gate for that reason.
	Whole proof.Reason
}

// Pick is a unit's part in a plan.
type Pick struct {
	proof.Selection
	Aside                     [][]string
	Broken                    []string
	Lean, Prebuild, Childless bool
	Why                       proof.Reason
}

// Own accounts for a changed path.
func (i *Impact) Own(path string) {
	if i.Owned == nil {
		i.Owned = make(map[string]bool)
	}
	i.Owned[path] = true
}

// Bound accounts for a changed dependency file, which then does not run the whole gate.
func (i *Impact) Bound(path string) {
	if i.Bounded == nil {
		i.Bounded = make(map[string]bool)
	}
	i.Own(path)
	i.Bounded[path] = true
}

// Add picks a whole unit.
func (i *Impact) Add(unit string, why proof.Reason) { i.Merge(unit, Pick{Why: why}) }

// Merge widens a unit's pick to include another. The reason that stays is the
// first one given for the widest pick.
func (i *Impact) Merge(unit string, pick Pick) {
	if i.Picks == nil {
		i.Picks = make(map[string]Pick)
	}
	held, ok := i.Picks[unit]
	switch {
	case !ok:
		held = pick
	case pick.CompileOnly, !held.CompileOnly && len(held.Only) == 0:
	case held.CompileOnly, len(pick.Only) == 0:
		held = pick
	default:
		held.Only = slices.Compact(slices.Sorted(slices.Values(slices.Concat(held.Only, pick.Only))))
	}
	i.Picks[unit] = held
}

// fixtureFolders hold what tests read, whatever the files in them are called.
var fixtureFolders = []string{"testdata", "test-data", "test_data", "fixtures", "__fixtures__", "__snapshots__", "golden"}

// IsFixture reports whether a path lies in a folder that is named for test data.
func IsFixture(path string) bool {
	for folder := range strings.SplitSeq(path, "/") {
		if slices.Contains(fixtureFolders, folder) {
			return true
		}
	}
	return false
}

// IsDoc reports whether a path selects nothing unless a test is known to read it.
func (q Query) IsDoc(path string) bool { return q.Contract.Docs.Match(path) && !IsFixture(path) }
