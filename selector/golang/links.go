package golang

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/selector/impactmap/outline"
)

// registers matches the standard packages that change a program just by being linked.
var registers = regexp.MustCompile(`^(crypto/(md5|sha1|sha256|sha512|sha3)|image/(gif|jpeg|png)|net/http/pprof|expvar|time/tzdata|C)$`)

// compareLinks widens each test binary or program that gained or lost a package with an
// initialiser. Earlier holds the outlines that differ from the head's.
func (e *edits) compareLinks(earlier map[string]*outline.Package) {
	suspects := make(map[part]bool)
	for _, dir := range sortedKeys(earlier) {
		if !slices.Equal(earlier[dir].Imports, e.of(dir).Imports) {
			e.spread(part{dir, false}, suspects, func(part) {})
		}
		if !slices.Equal(earlier[dir].TestImports, e.of(dir).TestImports) {
			suspects[part{dir, true}] = true
		}
	}
	before := func(p part) []string {
		old, differs := earlier[p.dir]
		if !differs {
			if _, inGraph := e.facts[p]; inGraph {
				return e.importsOf(p)
			}
			old = e.of(p.dir).Package
		}
		if p.test {
			return old.TestImports
		}
		return old.Imports
	}
	for _, p := range e.parts {
		if !p.test && !e.facts[p].has(factMain) || !suspects[p] {
			continue
		}
		was, is := e.linked(p, before), e.linked(p, e.importsOf)
		for _, name := range slices.Concat(slices.Sorted(maps.Keys(was)), slices.Sorted(maps.Keys(is))) {
			if was[name] != is[name] && e.actsWhenLinked(name) {
				e.widen(p, "the import of "+name)
			}
		}
	}
}

func (e *edits) actsWhenLinked(importPath string) bool {
	dirs := slices.DeleteFunc(e.resolve(importPath), func(dir string) bool { return e.sources[dir] == nil && e.query.Map.Packages[dir] == nil })
	if len(dirs) == 0 {
		host, _, _ := strings.Cut(importPath, "/")
		return strings.Contains(host, ".") || registers.MatchString(importPath)
	}
	acts := func(p *outline.Package) bool {
		return p != nil && (p.Opaque || p.Native || slices.ContainsFunc(p.Decls, func(decl *outline.Decl) bool {
			return decl.Kind == outline.Effect && decl.Side == outline.Code
		}))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool { return acts(e.of(dir).Package) || acts(e.query.Map.Packages[dir]) })
}
