package recording

import (
	"errors"
	"fmt"
	"io"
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
	tests := make(map[string]*binary)
	for _, built := range binaries {
		if built.tests {
			tests[built.dir] = built
		}
	}
	reader := &traceReader{Build: b, binaries: binaries, states: map[string]string{}, isGenerated: func(name string) bool { _, _, ok := workspace.Find(name); return ok }}
	for _, entry := range entries {
		trace, err := readText(exchange, path.Join(tracesFolder, entry.Name()))
		if err != nil {
			continue
		}
		if dir, processes, err := reader.read(trace); err == nil && tests[dir] != nil {
			programs := reader.followChildren(processes)
			unit := b.attribute(processes)
			unit.Watched, gate.Units[dir] = tests[dir].watched, unit
			b.link(unit, dir, append(programs, tests[dir]), gate.Pinned)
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

// Current reports whether an earlier map's entry is what recording this tree would give.
// One in which a test failed is not: that may have been chance.
func (b *Build) Current(earlier *impactmap.Map, dir string, unit *impactmap.Unit) bool {
	if b.pins.Moved(dir, unit) != "" {
		return false
	}
	for _, linked := range unit.Links {
		if earlier.Packages[linked] == nil || b.Packages[linked] == nil || earlier.Packages[linked].Source != b.Packages[linked].Source {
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
