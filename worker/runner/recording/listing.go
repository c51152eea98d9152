package recording

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/selector/impactmap"
)

// listed is a package as `go list` describes it.
type listed struct {
	Dir, ImportPath, Name string
	Module                struct {
		Path string
		Main bool
	}
	Standard                            bool
	Deps, GoFiles, CgoFiles, EmbedFiles []string
}

// binary is a program of the tree, or the tests of one of its folders.
type binary struct {
	dir                        string
	tests, reflective, watched bool
	// links and lent hold folders of the tree, as in a Unit, and modules the paths of other modules.
	links, lent, modules []string
}

// readListing says what each binary links, by import path. It leaves out one that
// is built from files which the tree lacks, since no plan could see them change.
func (b *Build) readListing(listing string, reflective, raw map[string]bool) (map[string]*binary, error) {
	packages, untracked := map[string]listed{}, map[string]bool{}
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read what go list printed: %w", err)
		}
		// Tests had run before a package was listed again.
		if _, again := packages[p.ImportPath]; again {
			continue
		}
		packages[p.ImportPath] = p
		dir, inside := b.inTree(p.Dir)
		untracked[p.ImportPath] = inside && slices.ContainsFunc(slices.Concat(p.GoFiles, p.CgoFiles, p.EmbedFiles), func(name string) bool {
			_, tracked := b.tree.Find(path.Join(dir, name))
			return !tracked
		})
	}
	borrows := b.borrowers(packages)
	binaries := make(map[string]*binary)
	for importPath, p := range packages {
		dir, inside := b.inTree(p.Dir)
		built, names := &binary{dir: dir, tests: strings.HasSuffix(importPath, ".test"), watched: true, links: []string{dir}}, p.Deps
		if !built.tests {
			// go writes the main package of tests itself.
			names = append(names, importPath)
		}
		if !inside || p.Name != "main" || slices.ContainsFunc(names, func(name string) bool { return untracked[name] }) {
			continue
		}
		for _, name := range names {
			linked := packages[name]
			built.reflective, built.watched = built.reflective || reflective[linked.Dir], built.watched && !b.evades(linked, raw)
			if dir, ours := b.folderOf(linked); ours {
				built.links = append(built.links, dir)
			}
			built.lent = append(built.lent, borrows[name]...)
			if linked.Module.Path != "" && !linked.Module.Main {
				built.modules = append(built.modules, linked.Module.Path)
			}
		}
		binaries[importPath] = built
	}
	return binaries, nil
}

// borrowers lists, for each third-party package, the tree's folders that it depends on.
func (b *Build) borrowers(packages map[string]listed) map[string][]string {
	borrows := make(map[string][]string)
	for importPath, p := range packages {
		if _, ours := b.folderOf(p); ours || p.Standard {
			continue
		}
		for _, name := range p.Deps {
			if dir, ours := b.folderOf(packages[name]); ours {
				borrows[importPath] = append(borrows[importPath], dir)
			}
		}
	}
	return borrows
}

// folderOf finds a package among the tree's outlines.
func (b *Build) folderOf(p listed) (dir string, ours bool) {
	dir, inside := b.inTree(p.Dir)
	return dir, inside && b.Packages[dir] != nil
}

// evades reports whether a package can open a file unseen. Raw holds the folders that make system calls for it.
func (b *Build) evades(p listed, raw map[string]bool) bool {
	dir, ours := b.folderOf(p)
	probed := ours && !b.Packages[dir].Opaque
	// The unix package only offers the calls.
	return !p.Standard && (len(p.CgoFiles) > 0 || raw[p.Dir] && !probed && p.ImportPath != "golang.org/x/sys/unix")
}

// link tells the unit in a folder what the binaries that it runs are built from.
func (b *Build) link(unit *impactmap.Unit, dir string, binaries []*binary, pinned bool) {
	unit.Modules = make(map[string]string)
	for _, built := range binaries {
		unit.Links, unit.Reflective = append(unit.Links, built.links...), unit.Reflective || built.reflective
		unit.Lent = append(unit.Lent, built.lent...)
		for _, module := range built.modules {
			if pinned {
				unit.Modules[module] = b.pins.Of(dir, module)
			}
		}
	}
	unit.Links, unit.Lent = slices.Compact(slices.Sorted(slices.Values(unit.Links))), slices.Compact(slices.Sorted(slices.Values(unit.Lent)))
}
