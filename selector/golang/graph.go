package golang

import (
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/language"
)

// part is a package's own code or its tests. Only the first can be imported.
type part struct {
	dir  string
	test bool
}

// graph is the head's import graph from the gate's units down. The base's adds
// no edge that matters: a file that dropped an import has itself changed.
type graph struct {
	*layout
	facts     map[part]facts
	importers map[string][]part
	// parts lists the keys of facts in a fixed order.
	parts []part
}

func readGraph(q language.Query) (*graph, error) {
	tree, err := readLayout(q, q.Head)
	if err != nil {
		return nil, err
	}
	if err := tree.readModules(); err != nil {
		return nil, err
	}
	g := &graph{layout: tree, facts: map[part]facts{}, importers: map[string][]part{}}
	var wave []part
	for _, dir := range g.units() {
		wave = append(wave, part{dir, false})
		if slices.ContainsFunc(g.sources[dir], func(file proof.File) bool { return isTestFile(file.Path) }) {
			wave = append(wave, part{dir, true})
		}
	}
	resolved := make(map[string][]string)
	for len(wave) > 0 {
		if err := g.parse(wave); err != nil {
			return nil, err
		}
		var next []part
		for _, importer := range wave {
			for importPath := range g.facts[importer].all(factImport) {
				if _, ok := resolved[importPath]; !ok {
					resolved[importPath] = g.resolve(importPath)
				}
				for _, dir := range resolved[importPath] {
					if _, parsed := g.facts[part{dir, false}]; !parsed && g.importers[dir] == nil {
						next = append(next, part{dir, false})
					}
					g.importers[dir] = append(g.importers[dir], importer)
				}
			}
		}
		wave = next
	}
	return g, nil
}

func (g *graph) parse(parts []part) error {
	found := make([]facts, len(parts))
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < len(parts); i += workers {
				for _, file := range g.sources[parts[i].dir] {
					if isTestFile(file.Path) != parts[i].test {
						continue
					}
					more, err := factsOf(g.query, g.tree, file)
					if err != nil {
						return err
					}
					found[i] = append(found[i], more...)
				}
				slices.Sort(found[i])
				found[i] = slices.Compact(found[i])
			}
			return nil
		})
	}
	err := group.Wait()
	for i, parsed := range parts {
		g.facts[parsed] = found[i]
	}
	g.parts = append(g.parts, parts...)
	return err
}

// spread visits a part and, unless seen says that it was done before, all that links it.
func (g *graph) spread(from part, seen map[part]bool, visit func(part)) {
	for queue := []part{from}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		visit(at)
		if !at.test {
			queue = append(append(queue, part{at.dir, true}), g.importers[at.dir]...)
		}
	}
}

func (g *graph) importsOf(p part) []string { return slices.Collect(g.facts[p].all(factImport)) }

// linked is the set of import paths that a binary reaches through the repository's packages.
func (g *graph) linked(root part, importsOf func(part) []string) map[string]bool {
	found := make(map[string]bool)
	for queue := []part{root, {root.dir, false}}; len(queue) > 0; queue = queue[1:] {
		for _, importPath := range importsOf(queue[0]) {
			if dirs := g.resolve(importPath); !found[importPath] && !slices.Contains(dirs, root.dir) {
				found[importPath] = true
				for _, dir := range dirs {
					queue = append(queue, part{dir, false})
				}
			}
		}
	}
	return found
}

func (g *graph) hasTests(dir string) bool {
	return g.facts[part{dir, true}].has(factTest) || g.facts[part{dir, true}].has(factMain)
}

// uses reports whether the gate builds the package in dir, or would if it existed.
func (g *graph) uses(dir string) bool { return g.importers[dir] != nil || g.covers(dir) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
