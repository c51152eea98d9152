// Package python selects pytest's files by their imports. Any folder can be on
// sys.path, so a name stands for every file whose path ends with it.
package python

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/filegraph"
	"github.com/assay/assay/selector/language"
)

// Language selects the tests of a pytest gate.
var Language = language.Language{Units: filegraph.Units, Affected: affected, Rest: true}

const maxNameBytes = 1024

// Kinds of group.
const (
	moduleGroup   = "module"
	childrenGroup = "children"
)

// moduleExtensions are those of files that are, or are built into, a module.
var moduleExtensions = []string{".py", ".pyx", ".pyi"}

var configurations = []string{"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py"}

var dottedName = regexp.MustCompile(`^[\pL_][\pL\pN_]*([.:][\pL\pN_]+)+$`)

// project indexes the modules of head and base.
type project struct {
	language.Query
	// modules leads from each ending of a module's path, like "b/c", to its files.
	modules map[string][]string
	// children leads from a folder to the modules directly in it.
	children map[string][]string
	setUp    []string
}

func affected(q language.Query) (language.Impact, error) {
	p := &project{Query: q, modules: map[string][]string{}, children: map[string][]string{}}
	for _, file := range filegraph.Paths(q) {
		p.index(file)
	}
	settings, err := p.settings()
	if err != nil {
		return language.Impact{}, err
	}
	p.findSetUp(settings)
	impact, err := filegraph.Affected(q, filegraph.Linker{File: p.links, Group: p.members})
	if slices.ContainsFunc(settings, readsDocs) {
		impact.Add(proof.Rest, proof.Reasonf(proof.CodeReadsChanged, "pytest is set to run examples in documentation"))
	}
	return impact, err
}

func readsDocs(setting string) bool {
	return slices.Contains([]string{"--doctest-glob", "--doctest-rst", "--markdown-docs", "--codeblocks", "sybil"}, setting)
}

func (p *project) index(file proof.File) {
	linked := file.Mode == proof.ModeSymlink || file.Mode == proof.ModeSubmodule
	extension := path.Ext(file.Path)
	if !linked && !slices.Contains(moduleExtensions, extension) {
		return
	}
	module := norm.NFKC.String(strings.TrimSuffix(strings.TrimSuffix(file.Path, extension), "/__init__"))
	p.children[path.Dir(module)] = append(p.children[path.Dir(module)], file.Path)
	// The leading slash keeps the whole path apart from its endings.
	p.modules["/"+module] = append(p.modules["/"+module], file.Path)
	for ending, more := module, true; more; _, ending, more = strings.Cut(ending, "/") {
		p.modules[ending] = append(p.modules[ending], file.Path)
	}
}

// settings lists the words that configure pytest: the gate's, and those of its
// own and its plugins' sections in each configuration file.
func (p *project) settings() ([]string, error) {
	words := filegraph.CommandWords(p.Query)
	for _, file := range p.Head.Files {
		dir := path.Dir(file.Path)
		if file.Mode == proof.ModeSubmodule || !slices.Contains(configurations, path.Base(file.Path)) || !proof.Within(dir, p.Gate.Dir) && !proof.Within(p.Gate.Dir, dir) {
			continue
		}
		found, err := p.Facts.Of("pytest-settings/1", p.Head, file, pytestWords)
		if err != nil {
			return nil, err
		}
		words = append(words, found...)
	}
	return words, nil
}

// pytestWords returns the words of sections and lines that speak of pytest. Of
// the options that name modules to measure or to warn about, none loads one.
func pytestWords(content []byte) []string {
	var kept strings.Builder
	inSection := false
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "[") {
			inSection = strings.Contains(line, "pytest")
		}
		if inSection = inSection || strings.Contains(line, "pytest11"); inSection {
			kept.WriteString(coverageOption.ReplaceAllString(line, ""))
		}
	}
	return filegraph.Words(kept.String())
}

var coverageOption = regexp.MustCompile(`--cov[= ]\S+`)

// findSetUp finds what pytest loads before it collects any file: plugins, and
// the conftest of each folder that it starts from.
func (p *project) findSetUp(settings []string) {
	p.setUp = p.exact(path.Join(p.Gate.Dir, "conftest"))
	p.setUp = append(p.setUp, p.named("sitecustomize")...)
	for _, conftest := range p.modules["conftest"] {
		if dir := path.Dir(conftest); path.Dir(dir) == p.Gate.Dir && strings.HasPrefix(path.Base(dir), "test") {
			p.setUp = append(p.setUp, conftest)
		}
	}
	for _, setting := range settings {
		p.setUp = append(p.setUp, p.exact(path.Join(p.Gate.Dir, setting, "conftest"))...)
		if script, ok := strings.CutSuffix(setting, ".py"); ok {
			p.setUp = append(p.setUp, p.exact(path.Join(p.Gate.Dir, script))...)
		} else {
			p.setUp = append(p.setUp, p.named(strings.TrimPrefix(setting, "-p"))...)
		}
	}
}

// exact lists the files of the module at a path from the root.
func (p *project) exact(module string) []string { return slices.Clone(p.modules["/"+module]) }

// named lists a group for each module that importing an absolute name may run.
func (p *project) named(name string) []string {
	var groups []string
	module := ""
	for part := range strings.SplitSeq(name, ".") {
		if part == "*" {
			return append(groups, filegraph.Group(childrenGroup, module))
		}
		if module = path.Join(module, part); len(p.modules[module]) > 0 {
			groups = append(groups, filegraph.Group(moduleGroup, module))
		}
	}
	return groups
}

// relative resolves a name like "..a.b" from a file.
func (p *project) relative(file, name string) []string {
	rest := strings.TrimLeft(name, ".")
	module := path.Join(file, strings.Repeat("../", len(name)-len(rest)))
	var targets []string
	for part := range strings.SplitSeq(rest, ".") {
		if part == "*" {
			return append(targets, filegraph.Group(childrenGroup, "/"+module))
		}
		module = path.Join(module, part)
		targets = append(targets, p.exact(module)...)
	}
	return targets
}

func (p *project) members(kind, name string) []string {
	switch kind {
	case moduleGroup:
		return p.modules[name]
	case childrenGroup:
		var children []string
		for _, file := range p.modules[name] {
			if path.Base(file) == "__init__.py" {
				children = append(children, p.children[path.Dir(file)]...)
			}
		}
		return children
	}
	return p.setUp
}

func (p *project) links(tree *proof.Snapshot, file proof.File) (filegraph.Links, error) {
	source, err := filegraph.Scan(p.Facts, scanKind, tree, file, scan)
	if err != nil {
		return filegraph.Links{}, err
	}
	links := filegraph.Links{Texts: source.Texts, Habits: source.Habits}
	if path.Ext(file.Path) == ".pyx" {
		links.Opaque = "is compiled from files that it does not import"
	}
	for _, name := range source.Imports {
		if strings.HasPrefix(name, ".") {
			links.Runs = append(links.Runs, p.relative(file.Path, name)...)
		} else {
			links.Runs = append(links.Runs, p.named(name)...)
		}
	}
	// Mocks, settings and entry points name modules in strings, like "a.b.c" or "a.b:c".
	for _, text := range source.Texts {
		if dottedName.MatchString(text) {
			links.Runs = append(links.Runs, p.named(strings.ReplaceAll(text, ":", "."))...)
		}
	}
	isTest := p.Gate.Tests.Match(file.Path)
	for dir := file.Path; dir != "."; {
		dir = path.Dir(dir)
		links.Runs = append(links.Runs, p.exact(dir)...)
		if isTest {
			links.Runs = append(links.Runs, p.exact(path.Join(dir, "conftest"))...)
		}
	}
	if isTest {
		stem := strings.TrimSuffix(path.Base(file.Path), ".py")
		links.Sees = []string{path.Join(path.Dir(file.Path), "__snapshots__", stem+".ambr")}
	}
	return links, nil
}
