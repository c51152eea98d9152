package golang

import (
	"cmp"
	"go/token"
	"slices"
	"strings"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// leak is the state that edited code may leave behind for later tests of its process.
type leak struct {
	// by holds the tests that write it, unless any test that runs edited code may.
	by      map[testName]bool
	anyTest bool
	// readers holds the blocks that use a package-level variable which the code writes.
	readers marks
	// rivals holds the blocks that write the same state, and so decide what the code finds there.
	rivals marks
	// process names an edit to code that sets something outside the repository, such as the environment.
	process string
}

// leaks gives, for each part with edited code, what that code may leave behind.
func (e *edits) leaks() map[part][]leak {
	var parts []part
	writers := make(map[part][]*outline.Decl)
	seen := make(map[*outline.Decl]bool)
	for _, at := range slices.Concat(e.order, e.gone, e.advanced) {
		if p := partOf(at.dir, at.decl); !seen[at.decl] && runsAmongTests(at.decl) {
			if seen[at.decl] = true; writers[p] == nil {
				parts = append(parts, p)
			}
			writers[p] = append(writers[p], at.decl)
		}
	}
	found := make(map[part][]leak)
	for _, p := range parts {
		t := tracer{edits: e, ofCode: newSpill(), ofTests: newSpill()}
		for _, writer := range writers[p] {
			t.trace(site{p.dir, writer, 0}, t.spillOf(p.dir, writer), causeOf(p.dir, writer))
			if writer.Mutates {
				t.traceCallers(p.dir, writer)
			}
			if p.test {
				t.traceSetters(p.dir, writer)
			}
		}
		for _, s := range []*spill{t.ofCode, t.ofTests} {
			if len(s.readers) > 0 || s.process != "" {
				rivals := e.withSetters(e.project(s.writers, s.causes), s)
				found[p] = append(found[p], leak{by: s.by, anyTest: s == t.ofCode, readers: e.project(s.readers, s.causes), rivals: rivals, process: s.process})
			}
		}
	}
	return found
}

// usersOfWritten finds the blocks that use a package-level variable which some entered
// code may write, edited or not, and those that set the same state of the process.
func (e *edits) usersOfWritten(entered impactmap.Footprint) marks {
	written := e.writtenBy(entered)
	return e.withSetters(e.project(written.readers, written.causes), written)
}

// writtenBy traces the state that some recorded code may write.
func (e *edits) writtenBy(entered impactmap.Footprint) *spill {
	t, into := tracer{edits: e}, outlet{spill: newSpill()}
	for _, dir := range sortedKeys(entered.Blocks) {
		recorded := cmp.Or(e.query.Map.Packages[dir], &outline.Package{})
		first, _ := recorded.Offsets()
		for _, decl := range recorded.Decls {
			for block := 1; block < decl.Shape.Len(); block++ {
				if entered.Blocks[dir].Has(first[decl] + block) {
					t.trace(site{dir, decl, 0}, into, causeOf(dir, decl))
					break
				}
			}
		}
	}
	return into.spill
}

// withSetters adds the recorded code that sets state of the same libraries as a spill.
func (e *edits) withSetters(found marks, s *spill) marks {
	if s.process == "" {
		return found
	}
	sameLibrary := func(name string) bool {
		importPath, _, imported := strings.Cut(name, " ")
		return imported && s.libraries[importPath]
	}
	for dir, recorded := range e.query.Map.Packages {
		first, _ := recorded.Offsets()
		for _, decl := range recorded.Decls {
			if slices.ContainsFunc(decl.Assigns, sameLibrary) {
				for block := range decl.Shape.Len() {
					found[dir] = append(found[dir], mark{first[decl] + block, s.process})
				}
			}
		}
	}
	return found
}

// runsAmongTests reports whether a declaration holds code that may run between one test and the next.
func runsAmongTests(decl *outline.Decl) bool {
	isBenchmark := decl.Kind == outline.Func && decl.Side != outline.Code && strings.HasPrefix(decl.Names[0], "Benchmark")
	return decl.Shape.Len() > 1 && !isBenchmark && !decl.IsEntry()
}

// tracer finds the readers of what some code writes.
type tracer struct {
	*edits
	// ofTests is what tests write themselves, and so only in their own turn.
	ofCode, ofTests *spill
}

// spill is a leak while it is traced.
type spill struct {
	by        map[testName]bool
	readers   []site
	writers   []site
	causes    map[site]string
	variables map[*outline.Decl]bool
	libraries map[string]bool
	process   string
}

func newSpill() *spill {
	return &spill{by: map[testName]bool{}, causes: map[site]string{}, variables: map[*outline.Decl]bool{}, libraries: map[string]bool{}}
}

// outlet is the spill that takes what a declaration writes, and the test that it is, if no code calls it.
type outlet struct {
	*spill
	test testName
}

func (t *tracer) spillOf(dir string, writer *outline.Decl) outlet {
	if writer.Kind == outline.Test && len(t.of(dir).mentions[writer.Names[0]]) == 0 {
		return outlet{t.ofTests, testName{dir, writer.Names[0]}}
	}
	return outlet{spill: t.ofCode}
}

func (t *tracer) trace(writer site, into outlet, cause string) {
	for i, name := range slices.Concat(writer.decl.Assigns, writer.decl.Handles) {
		assigned := i < len(writer.decl.Assigns)
		declared, ours := t.lookUp(writer.dir, name)
		if !ours && assigned {
			importPath, _, _ := strings.Cut(name, " ")
			into.process, into.libraries[importPath] = cmp.Or(into.process, cause), true
			into.blame()
		}
		for _, variable := range declared {
			if kind := variable.decl.Kind; (kind == outline.Var || kind == outline.Effect) && (assigned || !variable.decl.Frozen) {
				t.expose(variable, into.spill, cause)
				into.blame()
			}
		}
	}
}

func (o outlet) blame() {
	if o.test.name != "" {
		o.by[o.test] = true
	}
}

// traceSetters follows the functions that a test names, since tests set state through setters.
func (t *tracer) traceSetters(dir string, test *outline.Decl) {
	// No edit to a test stops its helper from cleaning up, but other tests run before a parallel one ends.
	inTurn := !test.Uses(".Parallel")
	for _, block := range test.Blocks {
		for _, name := range block.Mentions {
			declared, _ := t.lookUp(dir, name)
			for _, function := range declared {
				if setter := *function.decl; setter.Kind == outline.Func {
					setter.Assigns = slices.DeleteFunc(slices.Clone(setter.Assigns), func(name string) bool { return inTurn && slices.Contains(setter.Restores, name) })
					t.trace(site{function.dir, &setter, 0}, t.spillOf(dir, test), causeOf(dir, test))
				}
			}
		}
	}
}

// traceCallers follows the functions of a folder that may hand a variable to a mutator.
func (t *tracer) traceCallers(dir string, mutator *outline.Decl) {
	for _, use := range t.of(dir).mentions[mutator.Mention()] {
		// What a test sets for the process is no business of this edit.
		into := t.spillOf(dir, use.decl)
		process := into.process
		t.trace(use, into, causeOf(dir, mutator))
		into.process = process
	}
}

// lookUp finds what a mention in a folder may stand for, and says if that is in the repository.
func (t *tracer) lookUp(dir, mention string) (declared []site, ours bool) {
	dirs := []string{dir}
	if importPath, name, imported := strings.Cut(mention, " "); imported {
		dirs, mention = t.resolve(importPath), name
	}
	for _, home := range dirs {
		for _, decl := range t.of(home).named[mention] {
			declared = append(declared, site{home, decl, 0})
		}
	}
	return declared, len(dirs) > 0
}

// expose adds the blocks that use a variable, or another that is initialised from it.
func (t *tracer) expose(variable site, into *spill, cause string) {
	if into.variables[variable.decl] {
		return
	}
	into.variables[variable.decl] = true
	for _, name := range variable.decl.Names {
		uses := t.localUses(variable.dir, variable.decl.Side, name)
		if token.IsExported(name) {
			uses = append(uses, t.importedUses(variable.dir, variable.decl.Side, name)...)
		}
		for _, use := range uses {
			if use.block == 0 {
				t.expose(use, into, cause)
				continue
			}
			if _, known := into.causes[use]; !known {
				into.causes[use], into.readers = cause, append(into.readers, use)
			}
			if mayWrite(use.decl, variable.decl, name) {
				into.writers = append(into.writers, use)
			}
		}
	}
}

// mayWrite reports whether code may change a variable, which it knows by a name.
func mayWrite(code, variable *outline.Decl, name string) bool {
	isIt := func(mention string) bool { return mention == name || strings.HasSuffix(mention, " "+name) }
	return slices.ContainsFunc(code.Assigns, isIt) || !variable.Frozen && slices.ContainsFunc(code.Handles, isIt)
}
