// Package filegraph selects test files by what they import and read. A language
// says what each file links to; the graph finds the tests that a change reaches.
//
// A changed file is owned only when a test is seen to reach it. One that is
// loaded in a way that no scanner knows is then unowned, and everything runs.
package filegraph

import (
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/language"
)

// groupMark starts the name of a node that stands for many files. No path holds it.
const groupMark = "\x00"

// SetUp is the group that every test depends on.
const SetUp = groupMark + "set-up"

// Group names a node that stands for a set of files, so that n importers of m
// files cost n+m links.
func Group(kind, name string) string { return groupMark + kind + groupMark + name }

// Links are the dependencies of one file. Each is a path or a group.
type Links struct {
	// Runs holds what the file loads, whose own links count too.
	Runs []string
	// Sees holds files of which only the content counts.
	Sees []string
	// Texts holds words that may name files.
	Texts []string
	Habits
}

// Linker is a language's knowledge of a project. Its links may name any file of Paths.
type Linker struct {
	File func(*proof.Snapshot, proof.File) (Links, error)
	// Group lists a group's members. The kind of SetUp is "set-up".
	Group func(kind, name string) []string
}

// Units lists the files that match the gate's test patterns.
func Units(q language.Query) ([]string, error) { return testsIn(q, q.Head), nil }

func testsIn(q language.Query, tree *proof.Snapshot) []string {
	var tests []string
	for _, file := range tree.Files {
		if file.Mode != proof.ModeSubmodule && q.Gate.Tests.Match(file.Path) && !strings.Contains("/"+file.Path, "/node_modules/") {
			tests = append(tests, file.Path)
		}
	}
	return tests
}

// Paths lists, sorted, the files of head and base together, so that an import
// of a deleted file still resolves.
func Paths(q language.Query) []proof.File {
	files := slices.Clone(q.Head.Files)
	for _, name := range q.Changed {
		if _, kept := q.Head.Find(name); !kept {
			if file, ok := q.Base.Find(name); ok {
				files = append(files, file)
			}
		}
	}
	slices.SortFunc(files, func(a, b proof.File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// graph holds what the tests reach, with every link reversed.
type graph struct {
	language.Query
	tests   map[string]bool
	runBy   map[string][]string
	seenBy  map[string][]string
	opaque  []cause
	readers readers
	// earnest holds the test files that declare a test and skip none.
	earnest map[string]bool
}

// cause is a file that a change affects directly.
type cause struct {
	file string
	code proof.Code
	// how completes the sentence "the file ...".
	how string
}

// Affected picks the test files that a change can reach.
func Affected(q language.Query, linker Linker) (language.Impact, error) {
	g := &graph{Query: q, tests: map[string]bool{}, runBy: map[string][]string{}, seenBy: map[string][]string{}, readers: newReaders(q), earnest: map[string]bool{}}
	if err := g.walk(linker); err != nil {
		return language.Impact{}, err
	}
	var impact language.Impact
	var edits, reads []cause
	for _, name := range q.Changed {
		if g.tests[name] || len(g.runBy[name]) > 0 {
			edits = append(edits, cause{name, proof.CodeImportsChanged, "changed"})
			impact.Own(name)
		}
		for _, file := range g.seenBy[name] {
			reads = append(reads, cause{file, proof.CodeReadsChanged, "uses " + name})
			impact.Own(name)
		}
		found, named := g.readers.of(name)
		if reads = append(reads, found...); named {
			impact.Own(name)
		}
	}
	reached := map[string]bool{}
	g.spread(edits, reached, &impact)
	g.spread(reads, reached, &impact)
	if slices.ContainsFunc(q.Changed, func(name string) bool { return impact.Owned[name] || !q.IsDoc(name) }) {
		g.spread(g.opaque, reached, &impact)
	}
	if slices.ContainsFunc(q.Changed, func(name string) bool {
		return impact.Owned[name] || !q.IsDoc(name) && proof.Within(q.Gate.Dir, name)
	}) {
		impact.Add(proof.Rest, proof.Reasonf(proof.CodeGateAlwaysRuns, "only %s can list these tests, so nothing bounds what they use", q.Gate.Runner))
	}
	g.addWitness(&impact)
	return impact, nil
}

// walk follows links from every test, and so parses only what a test can reach.
func (g *graph) walk(linker Linker) error {
	queue := testsIn(g.Query, g.Head)
	for _, name := range g.Changed {
		if _, kept := g.Head.Find(name); !kept && g.Gate.Tests.Match(name) {
			queue = append(queue, name)
		}
	}
	for _, test := range queue {
		g.tests[test] = true
	}
	for i := 0; i < len(queue); i++ {
		node := queue[i]
		versions, err := g.linksOf(node, linker)
		if err != nil {
			return err
		}
		if g.tests[node] {
			g.earnest[node] = len(versions) > 0 && versions[0].Tests && !versions[0].Skips
			versions = append(versions, Links{Runs: []string{SetUp}})
		}
		for _, links := range versions {
			for _, target := range links.Runs {
				if len(g.runBy[target]) == 0 && !g.tests[target] {
					queue = append(queue, target)
				}
				g.runBy[target] = append(g.runBy[target], node)
			}
			for _, target := range links.Sees {
				g.seenBy[target] = append(g.seenBy[target], node)
			}
			if links.Opaque != "" {
				g.opaque = append(g.opaque, cause{node, proof.CodeDynamicDependency, links.Opaque})
			}
			g.readers.add(node, links)
		}
	}
	return nil
}

// linksOf returns a node's links in the head and, if it changed, in the base.
func (g *graph) linksOf(node string, linker Linker) ([]Links, error) {
	if group, ok := strings.CutPrefix(node, groupMark); ok {
		kind, name, _ := strings.Cut(group, groupMark)
		return []Links{{Runs: linker.Group(kind, name)}}, nil
	}
	trees := []*proof.Snapshot{g.Head}
	if _, changed := slices.BinarySearch(g.Changed, node); changed {
		trees = append(trees, g.Base)
	}
	var versions []Links
	for _, tree := range trees {
		switch file, ok := tree.Find(node); {
		case !ok:
		case file.Mode == proof.ModeSymlink || file.Mode == proof.ModeSubmodule:
			versions = append(versions, Links{Habits: Habits{Opaque: "is a link or a submodule"}})
		default:
			links, err := linker.File(tree, file)
			if err != nil {
				return nil, err
			}
			versions = append(versions, links)
		}
	}
	return versions, nil
}

// spread picks every test that loads a cause, and explains it by the nearest.
func (g *graph) spread(causes []cause, reached map[string]bool, impact *language.Impact) {
	type step struct {
		node, through string
		cause
	}
	var queue []step
	visit := func(s step) {
		if !reached[s.node] {
			reached[s.node] = true
			queue = append(queue, s)
		}
	}
	for _, c := range causes {
		visit(step{node: c.file, cause: c})
	}
	for i := 0; i < len(queue); i++ {
		s := queue[i]
		if g.tests[s.node] {
			impact.Add(s.node, s.explain(s.node, s.through))
		}
		if s.node == SetUp {
			s.through = "the tests' set-up"
		} else if s.node != s.file && !strings.HasPrefix(s.node, groupMark) {
			s.through = s.node
		}
		for _, importer := range g.runBy[s.node] {
			visit(step{importer, s.through, s.cause})
		}
	}
}

func (c cause) explain(test, through string) proof.Reason {
	switch {
	case test == c.file && c.code == proof.CodeImportsChanged:
		return proof.Reasonf(proof.CodeTestChanged, "%s changed", path.Base(test))
	case test == c.file:
		return proof.Reasonf(c.code, "it %s", c.how)
	case through == "":
		return proof.Reasonf(c.code, "it loads %s, which %s", c.file, c.how)
	}
	return proof.Reasonf(c.code, "through %s it loads %s, which %s", through, c.file, c.how)
}
