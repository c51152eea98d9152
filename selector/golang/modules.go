package golang

import (
	"cmp"
	"maps"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// followModules runs the whole gate for a change to its dependencies. If the change
// is only to versions, it picks each package instead, for the map to rule out.
func (r *reach) followModules() {
	q := r.query
	bounded := slices.ContainsFunc(q.Changed, impactmap.IsModuleFile) && r.recorded != nil && r.recorded.Pinned && r.recorded.Describes(q.Gate, q.Base)
	for _, name := range q.Changed {
		if module, pins := r.pinsDependencies(name); bounded && impactmap.IsModuleFile(name) {
			r.Bound(name)
			r.repinned = cmp.Or(r.repinned, name)
		} else if pins && r.buildsUnder(module) {
			r.Own(name)
			r.Whole = proof.Reasonf(proof.CodeDependencyChanged, "%s changed, which gate %s depends on", name, q.Gate.Name)
		}
	}
	if r.repinned != "" {
		// Only a build shows that go.mod and go.sum still supply every import.
		for _, dir := range r.units() {
			r.pick(dir, proof.Reasonf(proof.CodeDependencyChanged, "%s changed", r.repinned))
		}
	}
}

// followForks runs the whole gate for a change to a module of the repository that only third-party code imports.
func (r *reach) followForks() {
	if len(r.forks) == 0 {
		return
	}
	unseen := maps.Clone(r.forks)
	for dir, importers := range r.importers {
		module, _ := r.moduleOf(dir)
		explains := func(importer part) bool {
			other, _ := r.moduleOf(importer.dir)
			return other != module && slices.Contains(unseen[module], other)
		}
		if unseen[module] != nil && slices.ContainsFunc(importers, explains) {
			delete(unseen, module)
		}
	}
	for _, name := range r.query.Changed {
		if module, _ := r.moduleOf(dirOf(name)); unseen[module] != nil && !isTestFile(name) && !r.query.IsDoc(name) {
			r.Own(name)
			r.Whole = proof.Reasonf(proof.CodeDependencyChanged, "%s changed, which replaces a module that gate %s depends on", name, r.query.Gate.Name)
		}
	}
}

// lentEdit gives a reason if a unit links third-party code that imports an edited folder. No outline shows what that code uses.
func (n *narrower) lentEdit(unit *impactmap.Unit) proof.Reason {
	for _, dir := range unit.Lent {
		if _, known := n.altered[dir]; !known {
			recorded := cmp.Or(n.query.Map.Packages[dir], &outline.Package{})
			now, err := outline.Fingerprint(n.tree, dir, n.sources[dir], recorded.Embeds)
			n.altered[dir] = err != nil || now != recorded.Source || slices.ContainsFunc(n.query.Changed, func(name string) bool { return dirOf(name) == dir })
		}
		if n.altered[dir] {
			return proof.Reasonf(proof.CodeImportsChanged, "it links a third-party package that imports %s, which changed", dir)
		}
	}
	return proof.Reason{}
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
