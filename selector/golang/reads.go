package golang

import (
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
)

// sight is how well a package can see a file, judging by its string literals.
type sight int

const (
	blind sight = iota
	// near code could reach the file by a path that it computes.
	near
	// named code spells out the file, or a folder or pattern that holds it.
	named
)

// followReads picks the tests that may read a changed file as they run.
func (r *reach) followReads() {
	travellers := slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool {
		return !slices.ContainsFunc(r.facts[p], func(fact string) bool {
			return fact[0] == factRoams || fact[0] == factPath && strings.Contains(fact, "..")
		})
	})
	linked := make(map[string][]string)
	for _, name := range r.query.Changed {
		file := changedFile{name: name, isCode: outline.IsSource(name) && r.uses(dirOf(name)), isDoc: r.query.IsDoc(name)}
		file.why = proof.Reasonf(proof.CodeReadsChanged, "its tests may read %s", name)
		for dir := range upFrom(dirOf(name)) {
			r.considerReader(part{dir, true}, file)
			r.considerReader(part{dir, false}, file)
			if file.isDoc && r.hasTests(dir) {
				if linked[dir] == nil {
					linked[dir] = r.linkedPaths(dir)
				}
				if slices.ContainsFunc(linked[dir], func(pattern string) bool { return holds(pattern, name) }) {
					r.Own(name)
					r.tell(part{dir, true}, file.why)
				}
			} else if !file.isCode && !file.isDoc {
				// A test starts in its own folder, and a helper may name anything below it.
				r.tell(part{dir, true}, file.why)
				if r.hasTests(dir) && proof.Within(path.Join(dir, "testdata"), name) {
					r.Own(name)
				}
			}
		}
		for _, p := range travellers {
			r.considerReader(p, file)
		}
	}
}

// linkedPaths lists the paths that a package's imports name, as they would resolve under its tests.
func (g *graph) linkedPaths(dir string) []string {
	paths := []string{}
	for importPath := range g.linked(part{dir, true}, g.importsOf) {
		for _, home := range g.resolve(importPath) {
			for literal := range g.facts[part{home, false}].all(factPath) {
				if !path.IsAbs(literal) && !strings.HasPrefix(literal, "%") {
					paths = append(paths, path.Join(dir, literal))
				}
			}
		}
	}
	return paths
}

type changedFile struct {
	name          string
	isCode, isDoc bool
	why           proof.Reason
}

func (r *reach) considerReader(p part, file changedFile) {
	if r.told[p] && r.Owned[file.name] {
		return
	}
	// Ordinary code does not read its neighbours' source; tests and their helpers do.
	if file.isCode && !p.test && !slices.Contains(r.facts[p], string(factImport)+"testing") {
		return
	}
	switch seen := r.sees(p, file.name); {
	case seen == named:
		r.tell(p, file.why)
		if p.test || file.isDoc {
			r.Own(file.name)
		}
	case seen == near && !file.isDoc && (!file.isCode || !proof.Within(p.dir, file.name) || r.facts[p].has(factRoams)):
		r.tell(p, file.why)
	}
}

func (g *graph) sees(p part, name string) sight {
	// Other code runs in the folder of whichever test imports it.
	inReach := g.facts[p].has(factRoams) || p.test && proof.Within(p.dir, name)
	spelt := false
	for literal := range g.facts[p].all(factPath) {
		literal = path.Clean(strings.TrimPrefix(literal, "/"))
		rest := literal
		for rest == ".." || strings.HasPrefix(rest, "../") {
			rest = strings.TrimPrefix(rest[len(".."):], "/")
		}
		switch climbs := rest != literal; {
		case climbs && rest == "":
			// More may be joined to it, and it may be joined to itself.
			inReach = true
		case holds(path.Join(p.dir, literal), name):
			return named
		case climbs && appearsIn(rest, name):
			// The path starts somewhere else, such as the folder of a test that imports this helper.
			return named
		default:
			spelt = spelt || literal == path.Ext(name) || appearsIn(literal, name)
		}
	}
	switch {
	case inReach && spelt && (g.facts[p].has(factRoams) || !proof.Within(p.dir, name) || dirOf(name) == p.dir || !outline.IsSource(name)):
		return named
	case inReach:
		return near
	}
	return blind
}

// holds reports whether a path, folder or pattern from the root covers a file.
func holds(pattern, name string) bool {
	if i := strings.IndexByte(pattern, '%'); i >= 0 {
		pattern = pattern[:i] + "*"
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return proof.Within(pattern, name)
	}
	for parent := range upFrom(name) {
		if matched, _ := path.Match(pattern, parent); matched {
			return true
		}
	}
	return false
}

// appearsIn reports whether a relative pattern covers a file from any of its folders.
func appearsIn(pattern, name string) bool {
	for more := pattern != "." && pattern[0] != '%'; more; _, name, more = strings.Cut(name, "/") {
		if holds(pattern, name) {
			return true
		}
	}
	return false
}
