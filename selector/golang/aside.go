package golang

import (
	"cmp"
	"maps"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

const (
	// worthAProcess is the least wait, in milliseconds, that is worth starting a binary again.
	worthAProcess = 100
	// leastWait is well above the time that a process takes to start.
	leastWait = 25
	mostAside = 7
)

// harmlessFlags neither choose nor limit tests, and write no file that two processes would share.
var harmlessFlags = []string{"race", "msan", "asan", "tags", "trimpath", "buildvcs", "mod", "gcflags", "ldflags", "vet", "short", "v", "timeout", "failfast"}

// setAside shares out the tests that mostly wait among a few more processes, so that their waits overlap.
func setAside(gate contract.Gate, unit *impactmap.Unit, selected []string, tied map[string]bool) [][]string {
	if len(gate.Services) > 0 || slices.ContainsFunc(gate.GoFlags(), func(flag contract.GoFlag) bool { return !slices.Contains(harmlessFlags, flag.Name) }) {
		return nil
	}
	waiting := slices.DeleteFunc(slices.Clone(selected), func(name string) bool {
		test := unit.Tests[name]
		return tied[name] || test == nil || test.Status != impactmap.Passed || !test.Waits || !test.InTurn || test.Spawns || len(test.Programs) > 0 || test.Millis < leastWait
	})
	slices.SortStableFunc(waiting, func(a, b string) int { return cmp.Compare(unit.Tests[b].Millis, unit.Tests[a].Millis) })
	if len(waiting) > 0 && len(waiting) == len(selected) {
		// The first process needs a test too.
		waiting = waiting[1:]
	}
	total := 0
	for _, name := range waiting {
		total += unit.Tests[name].Millis
	}
	count := min(mostAside, len(waiting), total/worthAProcess)
	if count == 0 {
		return nil
	}
	lanes, loads := make([][]string, count), make([]int, count)
	for _, name := range waiting {
		lightest := slices.Index(loads, slices.Min(loads))
		lanes[lightest], loads[lightest] = append(lanes[lightest], name), loads[lightest]+unit.Tests[name].Millis
	}
	return lanes
}

// shareOutWhole sets tests aside in a package that runs whole for a change to
// its start-up. Every process repeats that, but none would repeat what tests reach only together.
func (n *narrower) shareOutWhole(found *findings, dir string, unit *impactmap.Unit, tests []string) {
	if unit.Together == nil || !unit.Watched || unit.Shared.Spawns || len(unit.Shared.Programs) > 0 || n.doubt(found, *unit.Together).Code != "" {
		return
	}
	pick, reasons := n.Picks[dir], make(map[string]proof.Reason)
	for _, name := range tests {
		reasons[name] = pick.Why
	}
	names, tied := sortedKeys(reasons), make(map[string]bool)
	maps.Copy(tied, found.addLeaks(dir, unit, tests, reasons))
	if setAside(n.query.Gate, unit, names, tied) == nil {
		return
	}
	// What start-up now makes may pass from one test to the next in a new way.
	users := found.usersOfStartUp(unit.Links)
	for name, test := range unit.Tests {
		if users.hit(test.Footprint) != "" || found.tests[testName{dir, name}] {
			tied[name] = true
		}
	}
	if pick.Aside = setAside(n.query.Gate, unit, names, tied); pick.Aside != nil {
		pick.Only = names
		n.Picks[dir] = pick
	}
}
