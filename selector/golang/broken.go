package golang

import (
	"slices"

	"github.com/assay/assay/selector/impactmap"
)

// stillBroken lists the selected tests that are broken in the map, and that
// neither an edit nor a test which is left out can mend.
func (n *narrower) stillBroken(found *findings, dir string, unit *impactmap.Unit, selected []string, tied map[string]bool) []string {
	broken := slices.DeleteFunc(slices.Clone(selected), func(name string) bool {
		test := unit.Tests[name]
		return test == nil || !test.Broken || found.tests[testName{dir, name}] || tied[name] || n.doubtTest(found, dir, unit, test).Code != ""
	})
	// The map cannot see what one test leaves in a service for another.
	if len(broken) == 0 || len(n.query.Gate.Services) > 0 {
		return nil
	}
	var leftOut impactmap.Footprint
	for name, test := range unit.Tests {
		if _, runs := slices.BinarySearch(selected, name); !runs {
			leftOut.Add(test.Footprint)
		}
	}
	written := found.writtenBy(leftOut)
	// A seed can make a test lucky, but mends nothing.
	if delete(written.libraries, "math/rand"); len(written.libraries) > 0 {
		return nil
	}
	users := found.project(written.readers, written.causes)
	return slices.DeleteFunc(broken, func(name string) bool { return users.hit(unit.Tests[name].Footprint) != "" })
}
