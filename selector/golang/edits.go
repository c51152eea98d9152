package golang

import (
	"go/token"
	"slices"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// edits works out which blocks of the head may behave differently than they did
// in the map or in the base. An edit inside a block stays there. An edit to a
// declaration spreads, by name, to whatever mentions it.
//
// Each finding keeps its cause: the edited declaration, as people would name it.
type edits struct {
	*outlines
	recorded *impactmap.Gate
	// reflective assumes that any exported method may be found by reflection.
	reflective bool

	dirty map[site]string
	// order lists the keys of dirty as they were found.
	order []site
	// gone lists the earlier versions of the declarations that were edited or removed.
	gone []site
	// advanced lists the tests that now run before one which they used to follow.
	advanced []site
	// unbounded holds the test binaries in which any test may be affected.
	unbounded map[part]string
	widened   map[part]bool
	// initialises lists the parts with a changed variable, whose initialiser may now panic.
	initialises []part
	// tests holds the tests that were themselves added or edited.
	tests    map[testName]bool
	pending  []func()
	followed map[*outline.Decl]bool
}

type testName struct{ dir, name string }

func newEdits(head *outlines, recorded *impactmap.Gate, reflective bool) *edits {
	return &edits{
		outlines: head, recorded: recorded, reflective: reflective,
		dirty: map[site]string{}, unbounded: map[part]string{}, widened: map[part]bool{},
		tests: map[testName]bool{}, followed: map[*outline.Decl]bool{},
	}
}

func causeOf(dir string, decl *outline.Decl) string {
	if dir == "." {
		return decl.Title()
	}
	return decl.Title() + " in " + dir
}

// compare finds the edits between an earlier outline of a folder and the head's.
func (e *edits) compare(dir string, before *outline.Package) {
	after := e.of(dir)
	if before.Opaque || after.Opaque {
		e.widen(part{dir, false}, "a package with no outline, "+dir+",")
		return
	}
	earlier, types := byKey(before), make(map[string]bool)
	for _, old := range before.Decls {
		if old.Kind == outline.Type || old.Kind == outline.Alias {
			types[old.Names[0]] = true
		}
	}
	for _, decl := range after.Decls {
		old, existed := earlier[decl.Key()]
		delete(earlier, decl.Key())
		if existed && slices.Equal(old.Shape, decl.Shape) {
			continue
		}
		cause := causeOf(dir, decl)
		if decl.Kind == outline.Test {
			e.tests[testName{dir, decl.Names[0]}] = true
		}
		if !existed {
			e.mark(site{dir, decl, 0}, cause)
			// Only edited code can hold a value of a new type.
			if decl.Kind != outline.Method || types[decl.Receiver] || after.isAlias(decl.Receiver) {
				e.redeclare(dir, decl, cause, true)
			}
			continue
		}
		e.gone = append(e.gone, site{dir, old, 0})
		// What the earlier version was may reach further than what this one is.
		if (decl.Kind == outline.Method || decl.Interface) && !outline.SameHead(old.Shape, decl.Shape) {
			e.redeclare(dir, old, cause, false)
		}
		outline.Align(old.Shape, decl.Shape, func(_, is int, same bool) {
			if !same {
				e.touch(site{dir, decl, is}, cause, true)
			}
		})
	}
	for _, test := range advancedTests(before, after.Package) {
		e.advanced = append(e.advanced, site{dir, test, 0})
	}
	for _, old := range before.Decls {
		if earlier[old.Key()] != nil {
			e.gone = append(e.gone, site{dir, old, 0})
			e.redeclare(dir, old, causeOf(dir, old), false)
		}
	}
}

func (e *edits) mark(at site, cause string) {
	if _, known := e.dirty[at]; !known {
		e.dirty[at], e.order = cause, append(e.order, at)
	}
}

// touch marks a block. If that is a declaration's own, its meaning has changed;
// a method's place in method sets changes only if its signature is not the same.
func (e *edits) touch(at site, cause string, signature bool) {
	e.mark(at, cause)
	if old := e.query.Map.Packages[at.dir]; old != nil && old.Opaque {
		e.widen(partOf(at.dir, at.decl), cause)
	}
	if at.block == 0 && (signature || at.decl.Kind != outline.Method) {
		e.redeclare(at.dir, at.decl, cause, false)
	}
}

func (e *edits) widen(p part, cause string) {
	e.spread(p, e.widened, func(linker part) { e.unbounded[linker] = cause })
}

// redeclare queues the consequences of a declaration that was added, removed or changed.
func (e *edits) redeclare(dir string, decl *outline.Decl, cause string, added bool) {
	if e.followed[decl] {
		return
	}
	e.followed[decl] = true
	e.pending = append(e.pending, func() {
		if decl.Kind == outline.Effect || e.of(dir).Native && decl.Side == outline.Code {
			e.widen(partOf(dir, decl), cause)
			return
		}
		if decl.Kind == outline.Var {
			e.initialises = append(e.initialises, partOf(dir, decl))
		}
		for _, name := range decl.Names {
			if decl.Kind == outline.Method {
				e.changeMethod(dir, decl, cause)
				continue
			}
			uses := e.localUses(dir, decl.Side, name)
			// A new name can shadow a built-in here, but other packages could not have used it.
			if !added && token.IsExported(name) {
				uses = append(uses, e.importedUses(dir, decl.Side, name)...)
			}
			for _, use := range uses {
				// The compiler checks what is stored in an interface. Only code can test for one as it runs.
				if !decl.Interface || use.block > 0 || !use.decl.Holds {
					e.touch(use, cause, decl.Kind != outline.Type)
				}
			}
		}
	})
}

// changeMethod follows a change to a type's method set. That changes the type
// itself if anything can ask for the method, and otherwise may hide a promoted member.
func (e *edits) changeMethod(dir string, method *outline.Decl, cause string) {
	exported := token.IsExported(method.Names[0])
	if method.MaySatisfy(e.recorded.InterfaceMethods) || exported && e.reflective {
		if e.of(dir).isAlias(method.Receiver) {
			e.widen(partOf(dir, method), cause)
		}
		for _, receiver := range e.of(dir).named[method.Receiver] {
			e.touch(site{dir, receiver, 0}, cause, true)
		}
		return
	}
	selected := func(p part) {
		for _, use := range e.of(p.dir).mentions[method.Mention()] {
			e.touch(use, cause, true)
		}
	}
	if exported {
		e.spread(partOf(dir, method), map[part]bool{}, selected)
	} else {
		selected(partOf(dir, method))
	}
}

// settle follows every consequence, and gives the blocks of the map that are then stale.
func (e *edits) settle() marks {
	var computing impactmap.Footprint
	for _, unit := range e.recorded.Units {
		computing.Add(unit.Computing)
	}
	for {
		for ; len(e.pending) > 0; e.pending = e.pending[1:] {
			e.pending[0]()
		}
		stale := e.stale()
		for _, dir := range sortedKeys(computing.Blocks) {
			if cause := stale.hitIn(dir, computing.Blocks[dir]); cause != "" {
				delete(computing.Blocks, dir)
				e.recompute(dir, cause)
			}
		}
		if len(e.pending) == 0 {
			return stale
		}
	}
}

// recompute takes a folder's Computed variables for changed, as code that ran to give them values has.
func (e *edits) recompute(dir, cause string) {
	e.pending = append(e.pending, func() {
		for _, decl := range e.of(dir).Decls {
			if decl.Computed {
				e.touch(site{dir, decl, 0}, cause, true)
			}
		}
	})
}
