package golang

import (
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// layout is where a tree keeps its modules and packages, as one gate sees them.
type layout struct {
	query language.Query
	tree  *proof.Snapshot
	// sources holds each folder's Go files, and modules each folder's go.mod.
	sources map[string][]proof.File
	modules map[string]proof.File
	// assembly marks the folders that hold assembly files.
	assembly map[string]bool
	// workspace lists the modules of the go.work that governs the gate, and is nil if none does.
	workspace []string
	// homes maps a module path to the folders that may supply it.
	homes map[string][]string
	// forks holds the folders that stand in for a module which one of the gate's requires
	// indirectly, each with all that this one replaces, and so may require it through.
	forks map[string][]string
}

func readLayout(q language.Query, tree *proof.Snapshot) (*layout, error) {
	l := &layout{
		query: q, tree: tree, sources: map[string][]proof.File{}, modules: map[string]proof.File{},
		assembly: map[string]bool{}, homes: map[string][]string{}, forks: map[string][]string{},
	}
	for _, file := range tree.Files {
		switch name := file.Path; {
		case outline.IsSource(name):
			dir := dirOf(name)
			l.sources[dir] = append(l.sources[dir], file)
		case name == "go.mod" || strings.HasSuffix(name, "/go.mod"):
			l.modules[dirOf(name)] = file
		case strings.HasSuffix(name, ".s"):
			l.assembly[dirOf(name)] = true
		}
	}
	if q.Gate.Env["GOWORK"] == "off" {
		return l, nil
	}
	for dir := range upFrom(q.Gate.Dir) {
		if file, ok := tree.Find(path.Join(dir, "go.work")); ok {
			return l, l.readWorkspace(dir, file)
		}
	}
	return l, nil
}

// upFrom yields a folder and each of its parents, ending with the root.
func upFrom(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := dir; yield(at) && at != "."; {
			at = dirOf(at)
		}
	}
}

func (l *layout) readWorkspace(dir string, file proof.File) error {
	content, err := l.tree.Read(file.Blob)
	if err != nil {
		return err
	}
	// If it does not parse, every module counts, and the go command reports the fault.
	if work, err := modfile.ParseWork(file.Path, content, nil); err == nil {
		l.workspace = []string{}
		for _, use := range work.Use {
			l.workspace = append(l.workspace, path.Join(dir, use.Path))
		}
		l.addReplacements(dir, work.Replace)
	}
	return nil
}

func (l *layout) addReplacements(dir string, replacements []*modfile.Replace) {
	for _, replace := range replacements {
		if modfile.IsDirectoryPath(replace.New.Path) {
			l.homes[replace.Old.Path] = append(l.homes[replace.Old.Path], path.Join(dir, replace.New.Path))
		}
	}
}

// testsModule reports whether the gate's packages may belong to the module in a folder.
func (l *layout) testsModule(dir string) bool {
	return l.covers(dir) || proof.Within(dir, l.query.Gate.Dir)
}

func (l *layout) addForks(dir string, module *modfile.File) {
	if !l.testsModule(dir) {
		return
	}
	var replaced, indirect []string
	for _, replace := range module.Replace {
		i := slices.IndexFunc(module.Require, func(line *modfile.Require) bool { return line.Mod.Path == replace.Old.Path })
		if i < 0 || !modfile.IsDirectoryPath(replace.New.Path) {
			continue
		}
		if replaced = append(replaced, path.Join(dir, replace.New.Path)); module.Require[i].Indirect {
			indirect = append(indirect, path.Join(dir, replace.New.Path))
		}
	}
	for _, fork := range indirect {
		l.forks[fork] = append(l.forks[fork], replaced...)
	}
}

// readModules learns the module paths. Each module is taken to see all the
// others, whether or not a workspace or a replacement says so: that only widens.
func (l *layout) readModules() error {
	for _, dir := range sortedKeys(l.modules) {
		if language.IsFixture(dir) && !l.covers(dir) {
			continue
		}
		content, err := l.tree.Read(l.modules[dir].Blob)
		if err != nil {
			return err
		}
		module, err := modfile.Parse(l.modules[dir].Path, content, nil)
		if err == nil {
			l.addReplacements(dir, module.Replace)
			l.addForks(dir, module)
		} else if l.testsModule(dir) {
			return err
		}
		name := modfile.ModulePath(content)
		l.homes[name] = append(l.homes[name], dir)
	}
	return nil
}

// resolve lists the folders that an import path may name. They need not exist,
// so a deleted package still has its importers.
func (l *layout) resolve(importPath string) []string {
	var dirs []string
	for prefix := range upFrom(importPath) {
		for _, home := range l.homes[prefix] {
			dirs = append(dirs, path.Join(home, importPath[len(prefix):]))
		}
	}
	return dirs
}

func (l *layout) moduleOf(dir string) (string, bool) {
	for parent := range upFrom(dir) {
		if _, ok := l.modules[parent]; ok {
			return parent, true
		}
	}
	return "", false
}

// covers reports whether a package in this folder would be a unit of the gate.
func (l *layout) covers(dir string) bool {
	gate := l.query.Gate
	module, inModule := l.moduleOf(dir)
	if !inModule || !proof.Within(gate.Dir, dir) || l.workspace != nil && !slices.Contains(l.workspace, module) {
		return false
	}
	for at := dir; at != gate.Dir; at = dirOf(at) {
		if name := path.Base(at); outline.IsSkipped(name) || name == "vendor" && at != dir {
			return false
		}
	}
	return proof.Within(module, gate.Dir) || !slices.ContainsFunc(l.query.Contract.Gates, func(other contract.Gate) bool {
		return other.Runner == contract.Go && other.Dir == module && !slices.ContainsFunc(gate.Phases, func(phase proof.Phase) bool { return !other.RunsIn(phase) })
	})
}

func (l *layout) units() []string {
	return slices.DeleteFunc(sortedKeys(l.sources), func(dir string) bool { return !l.covers(dir) })
}

// pinsDependencies reports whether a file decides which third-party code is built.
func (l *layout) pinsDependencies(name string) (module string, ok bool) {
	if slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum"}, path.Base(name)) {
		return dirOf(name), true
	}
	before, _, vendored := strings.Cut("/"+name, "/vendor/")
	module = path.Join(".", before)
	_, listed := l.tree.Find(path.Join(module, "vendor/modules.txt"))
	return module, vendored && listed
}
