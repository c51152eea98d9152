package golang

import (
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// A test that builds and runs one of the repository's programs has that program's
// blocks and reads in its own footprint. This file covers what no block shows.

// program is what the edits mean for one that tests run.
type program struct {
	// doubt completes "... a program, which", if any test that runs it may be affected.
	doubt   string
	rebuilt bool
}

// doubtPrograms completes the sentence "TestName ...", or is zero.
func (n *narrower) doubtPrograms(found *findings, dir string, footprint impactmap.Footprint, fragile bool) proof.Reason {
	for _, home := range sortedKeys(footprint.Programs) {
		root := part{home, footprint.Programs[home]}
		run, known := found.programs[root]
		if !known {
			run = n.judgeProgram(found, root)
			found.programs[root] = run
		}
		ours, _ := n.moduleOf(dir)
		switch theirs, _ := n.moduleOf(home); {
		case run.doubt != "":
			return proof.Reasonf(proof.CodeSpawnsProcess, "runs a program built from %s, which %s", home, run.doubt)
		case ours != theirs:
			return proof.Reasonf(proof.CodeSpawnsProcess, "runs a program built from another module, %s", theirs)
		case fragile && run.rebuilt:
			return proof.Reasonf(proof.CodeSharedState, "observes line numbers or allocations")
		}
	}
	return proof.Reason{}
}

func (n *narrower) judgeProgram(found *findings, root part) (run program) {
	edited := func(dir string) bool { return n.sinceMap[dir] != nil || n.sinceBase[dir] != nil }
	if cause, ok := found.unbounded[root]; ok {
		return program{doubt: "depends on " + cause}
	}
	// Its own `go test` vets the folder, and may choose a new test.
	if root.test && edited(root.dir) {
		return program{doubt: "changed"}
	}
	for _, p := range n.partsOf(root) {
		_, inGraph := n.facts[p]
		switch {
		case !inGraph || !n.covers(p.dir) || slices.ContainsFunc(n.head.of(p.dir).Decls, n.variesByBuild(p)):
			return program{doubt: "the gate does not compile in the same way"}
		case slices.Contains(found.initialises, p):
			return program{doubt: "starts with a changed variable"}
		}
		run.rebuilt = run.rebuilt || edited(p.dir)
	}
	return run
}

// partsOf lists the repository's parts that a binary links, under any build tags.
func (g *graph) partsOf(root part) []part {
	parts := []part{root, {root.dir, false}}
	for _, importPath := range sortedKeys(g.linked(root, g.importsOf)) {
		for _, dir := range g.resolve(importPath) {
			if g.sources[dir] != nil {
				parts = append(parts, part{dir, false})
			}
		}
	}
	return parts
}

// variesByBuild finds the declarations of a part that a test's own build may have and the gate's may lack, or the reverse.
func (g *graph) variesByBuild(p part) func(*outline.Decl) bool {
	tags := []string{"race", "msan", "asan", "cgo"}
	for _, flag := range g.query.Gate.GoFlags() {
		if flag.Name == "tags" {
			tags = append(tags, strings.Fields(strings.ReplaceAll(flag.Value, ",", " "))...)
		}
	}
	return func(decl *outline.Decl) bool {
		return partOf(p.dir, decl) == p && slices.ContainsFunc(decl.Tags(), func(tag string) bool { return slices.Contains(tags, tag) })
	}
}
