// Package golang selects Go tests. The import graph, over all build tags, says
// which packages a change can reach; a recorded impact map narrows those to tests.
package golang

import (
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// Language selects for gates whose runner is go. A unit is a package's folder.
var Language = language.Language{Units: units, Affected: affected, Trace: trace, UnitOf: unitOf, TestsIn: testsIn, Removed: removed}

func isTestFile(name string) bool { return strings.HasSuffix(name, "_test.go") }

// dirOf is path.Dir for paths that are already clean.
func dirOf(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return "."
}

func units(q language.Query) ([]string, error) {
	tree, err := readLayout(q, q.Head)
	if err != nil {
		return nil, err
	}
	return tree.units(), nil
}

func unitOf(name string) string {
	if !isTestFile(name) || !outline.IsSource(name) {
		return ""
	}
	return path.Dir(name)
}

// testsIn selects a file's tests. A file of helpers serves the whole package.
func testsIn(q language.Query, file proof.File) (proof.Selection, error) {
	facts, err := factsOf(q, q.Head, file)
	return proof.Selection{Only: slices.Sorted(facts.all(factTest))}, err
}

// removed names each test, as "folder TestName", that no file of its package declares any more.
func removed(q language.Query) ([]string, error) {
	if !slices.ContainsFunc(q.Changed, isTestFile) {
		return nil, nil
	}
	base, err := readLayout(q, q.Base)
	if err != nil {
		return nil, err
	}
	declared := func(tree *proof.Snapshot) (map[string]bool, error) {
		tests := make(map[string]bool)
		for _, name := range q.Changed {
			file, exists := tree.Find(name)
			if dir := unitOf(name); exists && dir != "" && base.covers(dir) {
				facts, err := factsOf(q, tree, file)
				if err != nil {
					return nil, err
				}
				for test := range facts.all(factTest) {
					tests[dir+" "+test] = true
				}
			}
		}
		return tests, nil
	}
	before, err := declared(q.Base)
	if err != nil {
		return nil, err
	}
	after, err := declared(q.Head)
	var gone []string
	for test := range before {
		if !after[test] {
			gone = append(gone, test)
		}
	}
	return gone, err
}
