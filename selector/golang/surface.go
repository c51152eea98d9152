package golang

import (
	"go/token"
	"maps"
	"slices"

	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// spareImporters drops the packages that were picked only to be compiled, when
// the change cannot stop them compiling: the compiler checks a package against
// its imports' declarations, and never against their bodies.
func (n *narrower) spareImporters() {
	if n.repinned != "" {
		return
	}
	edited, exposed := make(map[part]bool), make(map[part]bool)
	for _, changed := range n.inputs {
		if !edited[changed.part] && !changed.test && n.altersSurface(changed.dir) {
			n.spread(changed.part, exposed, func(part) {})
		}
		edited[changed.part] = true
	}
	maps.DeleteFunc(n.Picks, func(dir string, pick language.Pick) bool {
		return pick.CompileOnly && !edited[part{dir, false}] && !edited[part{dir, true}] && !exposed[part{dir, true}]
	})
}

// altersSurface reports whether a folder's edits could fail the build, or the vetting, of a package that imports it.
func (n *narrower) altersSurface(dir string) bool {
	before, after := n.sinceBase[dir], n.head.of(dir)
	// A new import can close a cycle through another package's tests.
	importsOurs := func(name string) bool { return !slices.Contains(before.Imports, name) && len(n.resolve(name)) > 0 }
	if before.Opaque || before.Native || after.Opaque || after.Native || slices.ContainsFunc(after.Imports, importsOurs) {
		return true
	}
	altered, added, stays := compareHeads(before, after.Package)
	merged := slices.ContainsFunc(n.importers[dir], func(importer part) bool { return n.facts[importer].has(factMerges) })
	for decl := range altered {
		if decl.Kind == outline.Method || exports(decl) || after.shapesOthers(decl, altered) {
			return true
		}
	}
	for decl := range added {
		if decl.Kind == outline.Method {
			// It can hide a promoted method, or make a selector ambiguous where its type is embedded.
			if slices.ContainsFunc(after.named[decl.Receiver], func(receiver *outline.Decl) bool { return !added[receiver] || receiver.Kind == outline.Alias }) {
				return true
			}
		} else if merged && exports(decl) || after.shapesOthers(decl, added) {
			return true
		}
	}
	// With no declaration that stays in every build, the package itself may be gone.
	return !stays
}

// compareHeads finds the declarations, tests aside, that were added, and those that were removed or changed outside their bodies.
func compareHeads(before, after *outline.Package) (altered, added map[*outline.Decl]bool, oneStays bool) {
	altered, added = make(map[*outline.Decl]bool), make(map[*outline.Decl]bool)
	earlier := byKey(before)
	for _, decl := range after.Decls {
		old := earlier[decl.Key()]
		delete(earlier, decl.Key())
		switch {
		case decl.Side != outline.Code:
		case old == nil:
			added[decl] = true
		// vet checks the calls of a variadic function whose body hands its arguments to fmt.
		case !outline.SameHead(old.Shape, decl.Shape), decl.Variadic && !slices.Equal(old.Shape, decl.Shape):
			altered[decl] = true
		default:
			oneStays = oneStays || decl.Place == ""
		}
	}
	for _, old := range earlier {
		if old.Side == outline.Code {
			altered[old] = true
		}
	}
	return altered, added, oneStays
}

// exports is true of a directive too, which has no name.
func exports(decl *outline.Decl) bool {
	return len(decl.Names) == 0 || slices.ContainsFunc(decl.Names, token.IsExported)
}

// shapesOthers reports whether a declaration, other than these, uses one of decl's names outside a function body.
func (s *source) shapesOthers(decl *outline.Decl, these map[*outline.Decl]bool) bool {
	return slices.ContainsFunc(decl.Names, func(name string) bool {
		return slices.ContainsFunc(s.mentions[name], func(use site) bool {
			return (use.block == 0 || decl.Variadic && use.decl.Variadic) && use.decl.Side == outline.Code && !these[use.decl]
		})
	})
}
