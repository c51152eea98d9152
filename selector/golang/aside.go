package golang

import (
	"cmp"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/selector/impactmap"
)

const (
	// worthAProcess is the least wait, in milliseconds, that is worth starting a binary again.
	worthAProcess = 100
	mostAside     = 7
)

// harmlessFlags neither choose nor limit tests, and write no file that two processes would share.
var harmlessFlags = []string{"race", "msan", "asan", "tags", "trimpath", "buildvcs", "mod", "gcflags", "ldflags", "vet", "short", "v", "timeout", "failfast"}

// setAside shares out the tests that mostly wait among a few more processes, so that their waits overlap.
func (f *findings) setAside(unit *impactmap.Unit, selected []string, tied map[string]bool) [][]string {
	gate := f.query.Gate
	if len(gate.Services) > 0 || slices.ContainsFunc(gate.GoFlags(), func(flag contract.GoFlag) bool { return !slices.Contains(harmlessFlags, flag.Name) }) {
		return nil
	}
	waiting := slices.DeleteFunc(slices.Clone(selected), func(name string) bool {
		test := unit.Tests[name]
		return tied[name] || test == nil || test.Status != impactmap.Passed || !test.Waits || !test.InTurn || test.Spawns || len(test.Programs) > 0 || test.Millis < worthAProcess
	})
	if len(waiting) == 0 {
		return nil
	}
	// What the edit does to one test may show only in the state that another leaves.
	var entered impactmap.Footprint
	for _, name := range selected {
		if test := unit.Tests[name]; test != nil {
			entered.Add(test.Footprint)
		}
	}
	users := f.usersOfWritten(entered)
	waiting = slices.DeleteFunc(waiting, func(name string) bool { return users.hit(unit.Tests[name].Footprint) != "" })
	slices.SortStableFunc(waiting, func(a, b string) int { return cmp.Compare(unit.Tests[b].Millis, unit.Tests[a].Millis) })
	if len(waiting) == len(selected) {
		// The first process needs a test too.
		waiting = waiting[1:]
	}
	var lanes [][]string
	var loads []int
	for _, name := range waiting {
		if len(lanes) < mostAside {
			lanes, loads = append(lanes, nil), append(loads, 0)
		}
		lightest := slices.Index(loads, slices.Min(loads))
		lanes[lightest], loads[lightest] = append(lanes[lightest], name), loads[lightest]+unit.Tests[name].Millis
	}
	return lanes
}
