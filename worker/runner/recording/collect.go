package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/worker/sandbox"
)

// maxFileBytes bounds each file that the script leaves.
const maxFileBytes = 512 << 20

// methodText is the part of a line of methodsFile that starts with a method's name.
var methodText = regexp.MustCompile(`(?m)^(?:MethodByName\(")?\W*(\w.*)`)

// listed is a package as `go list` describes it.
type listed struct {
	Dir, ImportPath                     string
	Standard                            bool
	Deps, GoFiles, CgoFiles, EmbedFiles []string
}

// Collect adds what the script left in its exchange folder to a gate's
// recording. A package that left no usable trace stays out of the map, and so
// always runs whole. Workspace is the tree that the script started from.
func (b *Build) Collect(gate *impactmap.Gate, exchange, workspace sandbox.Layers) error {
	var texts [4]string
	for i, name := range []string{packagesFile, methodsFile, reflectiveFile, unwatchedFile} {
		var err error
		if texts[i], err = readText(exchange, name); err != nil {
			return err
		}
	}
	binaries, err := b.readListing(texts[0], foldersOf(texts[2]), foldersOf(texts[3]))
	if err != nil {
		return err
	}
	if err := b.addMethods(gate, texts[1]); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(exchange.Top(), tracesFolder))
	if err != nil {
		return err
	}
	reader := &traceReader{Build: b, states: map[string]string{}, isGenerated: func(name string) bool { _, _, ok := workspace.Find(name); return ok }}
	for _, entry := range entries {
		trace, err := readText(exchange, path.Join(tracesFolder, entry.Name()))
		if err != nil {
			continue
		}
		if dir, processes, err := reader.read(trace); err == nil && binaries[dir] != nil {
			unit := b.attribute(processes)
			unit.Links, unit.Reflective, unit.Watched = binaries[dir].Links, binaries[dir].Reflective, binaries[dir].Watched
			gate.Units[dir] = unit
		}
	}
	return nil
}

func readText(layers sandbox.Layers, name string) (string, error) {
	file, err := layers.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxFileBytes>>20)
	}
	return string(content), err
}

func (b *Build) addMethods(gate *impactmap.Gate, found string) error {
	matches := methodText.FindAllStringSubmatch(found, -1)
	if len(matches) == 0 {
		return errors.New("the search for interfaces found none: it needs grep, sort, tr and xargs")
	}
	// The error interface is in no source file.
	methods := append(slices.Clone(gate.InterfaceMethods), "Error")
	for _, match := range matches {
		methods = append(methods, outline.MethodOf(match[1]))
	}
	for _, p := range b.Packages {
		methods = append(methods, p.InterfaceMethods...)
	}
	slices.Sort(methods)
	gate.InterfaceMethods = slices.Compact(methods)
	return nil
}

func foldersOf(files string) map[string]bool {
	folders := make(map[string]bool)
	for file := range strings.Lines(files) {
		folders[path.Dir(file)] = true
	}
	return folders
}

// evades reports whether a package can open a file unseen. Raw holds the folders that make system calls for it.
func (b *Build) evades(p listed, raw map[string]bool) bool {
	dir, inside := b.inTree(p.Dir)
	probed := inside && b.Packages[dir] != nil && !b.Packages[dir].Opaque
	// The unix package only offers the calls.
	return !p.Standard && (len(p.CgoFiles) > 0 || raw[p.Dir] && !probed && p.ImportPath != "golang.org/x/sys/unix")
}

// readListing says what each test binary links. It leaves out a binary that is
// built from files which the tree lacks, since no plan could see them change.
func (b *Build) readListing(listing string, reflective, raw map[string]bool) (map[string]*impactmap.Unit, error) {
	packages, untracked := map[string]listed{}, map[string]bool{}
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read what go list printed: %w", err)
		}
		packages[p.ImportPath] = p
		dir, inside := b.inTree(p.Dir)
		untracked[p.ImportPath] = inside && slices.ContainsFunc(slices.Concat(p.GoFiles, p.CgoFiles, p.EmbedFiles), func(name string) bool {
			_, tracked := b.tree.Find(path.Join(dir, name))
			return !tracked
		})
	}
	binaries := make(map[string]*impactmap.Unit)
	for _, p := range packages {
		dir, inside := b.inTree(p.Dir)
		if !inside || !strings.HasSuffix(p.ImportPath, ".test") || slices.ContainsFunc(p.Deps, func(name string) bool { return untracked[name] }) {
			continue
		}
		links, unit := map[string]bool{dir: true}, &impactmap.Unit{Watched: true}
		for _, name := range p.Deps {
			unit.Reflective = unit.Reflective || reflective[packages[name].Dir]
			unit.Watched = unit.Watched && !b.evades(packages[name], raw)
			if linked, inside := b.inTree(packages[name].Dir); inside && b.Packages[linked] != nil {
				links[linked] = true
			}
		}
		unit.Links, binaries[dir] = slices.Sorted(maps.Keys(links)), unit
	}
	return binaries, nil
}

// Current reports whether an earlier map's entry is what recording this tree would give.
// One in which a test failed is not: that may have been chance.
func (b *Build) Current(earlier *impactmap.Map, unit *impactmap.Unit) bool {
	for _, dir := range unit.Links {
		if earlier.Packages[dir] == nil || b.Packages[dir] == nil || earlier.Packages[dir].Source != b.Packages[dir].Source {
			return false
		}
	}
	footprints := []impactmap.Footprint{unit.Shared}
	for _, test := range unit.Tests {
		if test.Status == impactmap.Failed {
			return false
		}
		footprints = append(footprints, test.Footprint)
	}
	for _, footprint := range footprints {
		for name, state := range footprint.Reads {
			if impactmap.StateOf(b.tree, name) != state {
				return false
			}
		}
	}
	return true
}
