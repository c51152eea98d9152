package golang

import (
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

// followModules runs the whole gate for a change to its dependencies. If the change
// is only to versions, it picks each package instead, for the map to rule out.
func (r *reach) followModules() {
	q := r.query
	bounded := slices.ContainsFunc(q.Changed, impactmap.IsModuleFile) && r.recorded != nil && r.recorded.Pinned && r.recorded.Describes(q.Gate, q.Base)
	for _, name := range q.Changed {
		module, pins := r.pinsDependencies(name)
		if bounded && impactmap.IsModuleFile(name) {
			r.Bound(name)
		}
		if !pins || !r.buildsUnder(module) {
			continue
		}
		r.Own(name)
		if !r.Bounded[name] {
			r.Whole = proof.Reasonf(proof.CodeDependencyChanged, "%s changed, which gate %s depends on", name, q.Gate.Name)
			continue
		}
		// Only a build shows that go.mod and go.sum still supply every import.
		r.repinned = true
		for _, dir := range r.units() {
			r.pick(dir, proof.Reasonf(proof.CodeDependencyChanged, "%s changed", name))
		}
	}
}

func (r *reach) buildsUnder(module string) bool {
	return slices.ContainsFunc(r.parts, func(p part) bool { return proof.Within(module, p.dir) })
}

// movedModule gives a reason if a unit links a module whose version is not the same in the map, the base and the head.
func (n *narrower) movedModule(dir string, unit *impactmap.Unit) proof.Reason {
	if len(unit.Modules) > 0 && n.pins == nil {
		n.pins = []*impactmap.Pins{impactmap.NewPins(n.query.Head), impactmap.NewPins(n.query.Base)}
	}
	for _, pins := range n.pins {
		if module := pins.Moved(dir, unit); module != "" {
			return proof.Reasonf(proof.CodeDependencyChanged, "it links %s, whose version may have changed", module)
		}
	}
	return proof.Reason{}
}
