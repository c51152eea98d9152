package golang

import (
	"slices"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/language"
)

// markPrebuilt finds the edited packages that a selected test will have go compile again.
// It leaves out one whose build would repeat work that the gate's own has under way.
func (n *narrower) markPrebuilt() {
	for dir, pick := range n.Picks {
		unit := n.recorded.Units[dir]
		if unit == nil || !n.rebuilt[part{dir, false}] || !rebuilds(pick, unit) {
			continue
		}
		pick.Prebuild = !slices.ContainsFunc(unit.Links, func(linked string) bool { return linked != dir && n.rebuilt[part{linked, false}] }) &&
			!slices.ContainsFunc(n.importers[dir], func(importer part) bool { _, picked := n.Picks[importer.dir]; return picked && importer.dir != dir })
		n.Picks[dir] = pick
	}
}

func rebuilds(pick language.Pick, unit *impactmap.Unit) bool {
	if pick.CompileOnly {
		return false
	}
	for name, test := range unit.Tests {
		if test.Rebuilds && (len(pick.Only) == 0 || slices.Contains(pick.Only, name)) {
			return true
		}
	}
	return unit.Shared.Rebuilds
}
