package impactmap

import (
	"cmp"
	"path"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/assay/assay/internal/proof"
)

// Pins says which version of another module go builds into a package's tests, if it builds them at all.
type Pins struct {
	tree *proof.Snapshot
	// known holds the pins of each module that has been read, by its folder.
	known map[string]map[string]string
	// everything stands for a version that no one file shows.
	everything string
}

// NewPins reads a tree's modules as they are asked for.
func NewPins(tree *proof.Snapshot) *Pins {
	var parts []string
	for _, file := range tree.Files {
		if IsModuleFile(file.Path) {
			parts = append(parts, file.Path, string(file.Blob))
		}
	}
	return &Pins{tree: tree, known: map[string]map[string]string{}, everything: proof.DigestParts(parts...).Hex()}
}

// Of is the same in two trees only if both build the same code of a module for the package in dir.
func (p *Pins) Of(dir, module string) string { return cmp.Or(p.around(dir)[module], p.everything) }

// around gives the pins of the module that holds a folder.
func (p *Pins) around(dir string) map[string]string {
	goMod, found := p.tree.Find(path.Join(dir, "go.mod"))
	for !found && dir != "." {
		dir = path.Dir(dir)
		goMod, found = p.tree.Find(path.Join(dir, "go.mod"))
	}
	if _, read := p.known[dir]; found && !read {
		p.known[dir] = p.read(goMod)
	}
	return p.known[dir]
}

// Moved names the first module, if any, that a unit no longer gets as it was recorded.
func (p *Pins) Moved(dir string, unit *Unit) (moved string) {
	for module, pin := range unit.Modules {
		if p.Of(dir, module) != pin && (moved == "" || module < moved) {
			moved = module
		}
	}
	return moved
}

func (p *Pins) read(goMod proof.File) map[string]string {
	module := parseModule(p.tree, goMod)
	if module == nil {
		return nil
	}
	required := make(map[string]string)
	for _, line := range module.Require {
		if semver.Compare(line.Mod.Version, required[line.Mod.Path]) > 0 {
			required[line.Mod.Path] = line.Mod.Version
		}
	}
	pins, vouched := make(map[string]string), p.vouched(path.Join(path.Dir(goMod.Path), "go.sum"))
	// go refuses to build a version that go.sum lacks.
	for name, versions := range vouched {
		if len(versions) == 1 && semver.Compare(versions[0], required[name]) >= 0 {
			pins[name] = versions[0]
		}
	}
	// From this version on, it also refuses one that go.mod does not require.
	if isAtLeast(module, "1.17") {
		for name, version := range required {
			pins[name] = version
		}
	}
	return pins
}

// vouched lists the versions of each module whose code has a sum.
func (p *Pins) vouched(name string) map[string][]string {
	goSum, found := p.tree.Find(name)
	if !found {
		return nil
	}
	content, _ := p.tree.Read(goSum.Blob) // With no sums, no version is known.
	versions := make(map[string][]string)
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) == 3 && !strings.HasSuffix(words[1], "/go.mod") {
			versions[words[0]] = append(versions[words[0]], words[1])
		}
	}
	return versions
}
