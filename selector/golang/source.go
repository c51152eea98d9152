package golang

import (
	"slices"

	"github.com/assay/assay/selector/impactmap/outline"
)

// source is the head's outline of one folder, indexed for comparison.
type source struct {
	*outline.Package
	dir string
	// mentions lists the blocks that use each name.
	mentions map[string][]site
	// named lists the declarations of each top-level name.
	named map[string][]*outline.Decl
}

// site is one block of the head.
type site struct {
	dir   string
	decl  *outline.Decl
	block int
}

func partOf(dir string, decl *outline.Decl) part { return part{dir, decl.Side != outline.Code} }

// outlines reads the head's folders as they are needed, and keeps the first error.
type outlines struct {
	*graph
	loaded map[string]*source
	err    error
}

func (s *outlines) of(dir string) *source {
	if known, ok := s.loaded[dir]; ok {
		return known
	}
	outlined, err := outline.Read(s.tree, dir, s.sources[dir])
	if err != nil {
		s.err, outlined = err, &outline.Package{}
	}
	found := &source{Package: outlined, dir: dir, mentions: map[string][]site{}, named: map[string][]*outline.Decl{}}
	for _, decl := range outlined.Decls {
		for i, block := range decl.Blocks {
			for _, name := range block.Mentions {
				found.mentions[name] = append(found.mentions[name], site{dir, decl, i})
			}
		}
		for _, name := range decl.Names {
			if decl.Kind != outline.Method {
				found.named[name] = append(found.named[name], decl)
			}
		}
	}
	s.loaded[dir] = found
	return found
}

func (s *source) isAlias(name string) bool {
	return slices.ContainsFunc(s.named[name], func(decl *outline.Decl) bool { return decl.Kind == outline.Alias })
}

// localUses lists the blocks of a folder that may use a name which one of its sides declares.
func (s *outlines) localUses(dir string, side outline.Side, name string) []site {
	return slices.DeleteFunc(slices.Clone(s.of(dir).mentions[name]), func(use site) bool {
		return (use.decl.Side == outline.ExternalTest) != (side == outline.ExternalTest)
	})
}

// importedUses lists the blocks that may use an exported name through an import.
func (s *outlines) importedUses(dir string, side outline.Side, name string) []site {
	var uses []site
	for _, importer := range s.importers[dir] {
		if side == outline.ExternalTest || side == outline.InternalTest && importer.dir != dir {
			continue
		}
		for importPath := range s.facts[importer].all(factImport) {
			if slices.Contains(s.resolve(importPath), dir) {
				uses = append(uses, s.of(importer.dir).mentions[outline.Imported(importPath, name)]...)
			}
		}
	}
	return uses
}

func byKey(p *outline.Package) map[string]*outline.Decl {
	decls := make(map[string]*outline.Decl, len(p.Decls))
	for _, decl := range p.Decls {
		decls[decl.Key()] = decl
	}
	return decls
}
