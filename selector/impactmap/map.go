// Package impactmap is the format of the recorded impact map: which blocks of
// code each Go test entered, and which files it read. A map carries the outline
// of the code that it describes, so it can be compared with any later tree.
package impactmap

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
)

// Version is the format's version. A map of a later one is refused, and an earlier one only says less.
const Version = 3

// Path is where a repository may commit its map.
const Path = ".assay/impact.map"

// MaxBytes bounds a map once it is decompressed.
const MaxBytes = 256 << 20

// Map is what one tree's tests were seen to do. Once decoded it must not be modified.
type Map struct {
	Version int        `json:"version"`
	Tree    proof.Tree `json:"tree"`
	// Packages holds the outline of each folder of Go files.
	Packages map[string]*outline.Package `json:"packages,omitempty"`
	// Gates holds a recording for each go gate, by name.
	Gates map[string]*Gate `json:"gates,omitempty"`

	encoded []byte
}

// Gate is the recording of one gate.
type Gate struct {
	// Setup is SetupOf the gate and the tree. Under any other the recording says nothing.
	Setup       proof.Digest `json:"setup"`
	Environment proof.Digest `json:"environment"`
	// Pinned says that Setup leaves out the versions of modules, and each unit has its own.
	Pinned bool `json:"pinned,omitempty"`
	// InterfaceMethods lists, sorted, every method that an interface in a test
	// binary may ask for, as outline.MethodOf spells them. Adding any other method cannot alter a type assertion.
	InterfaceMethods []string `json:"interface_methods,omitempty"`
	// Units holds each package whose tests were recorded, by folder.
	Units map[string]*Unit `json:"units,omitempty"`
}

// Unit is the recording of one test binary.
type Unit struct {
	// Links lists the repository's folders that are built into the binary, or into the programs that it runs.
	Links []string `json:"links"`
	// Lent lists those of Links that third-party code imports, however indirectly.
	Lent []string `json:"lent,omitempty"`
	// Modules holds the other modules that are built into them, each as Pins.Of gives it.
	Modules map[string]string `json:"modules,omitempty"`
	// Reflective marks a binary that can find a method by a computed name.
	Reflective bool `json:"reflective,omitempty"`
	// Watched marks a binary that reaches files and programs only through the os
	// package, or through blocks that count as spawning. C code does not.
	Watched bool `json:"watched,omitempty"`
	// Shared is what belongs to no one test: what runs before and after them,
	// and what a test reaches only when its neighbours have run.
	Shared Footprint `json:"shared"`
	// Computing is what runs only to give the Computed variables of its folder their values.
	Computing Footprint `json:"computing,omitzero"`
	// Tests holds what each test does in a process of its own.
	Tests map[string]*Test `json:"tests"`
}

// Test is the recording of one top-level test.
type Test struct {
	Footprint
	Status Status `json:"status"`
	// Broken marks a test that used no file, and failed at the same line in a process of its own and among its neighbours.
	Broken bool `json:"broken,omitempty"`
	// Fragile marks a test that observes line numbers or allocations.
	Fragile bool `json:"fragile,omitempty"`
	// InTurn marks a test that runs once, and ends before the next one starts.
	InTurn bool `json:"in_turn,omitempty"`
	// Waits marks a test that is mostly idle, and did not mind other processes running tests beside it.
	Waits  bool `json:"waits,omitempty"`
	Millis int  `json:"ms,omitempty"`
}

// Status is how a test ended when it was recorded.
type Status string

// The statuses. A test that failed may have stopped early, so its footprint bounds nothing.
const (
	Passed  Status = "passed"
	Skipped Status = "skipped"
	Failed  Status = "failed"
)

// RunsPrograms reports whether any of a unit's footprints has a program.
func (u *Unit) RunsPrograms() bool {
	return len(u.Shared.Programs) > 0 || !all(u.Tests, func(test *Test) bool { return len(test.Programs) == 0 })
}

// HasChildren reports whether the tests started any process, followed or not, or may have.
func (u *Unit) HasChildren() bool {
	return u.RunsPrograms() || u.Shared.Spawns || !all(u.Tests, func(test *Test) bool { return !test.Spawns })
}

// Tests counts the recorded tests.
func (m *Map) Tests() int {
	count := 0
	for _, gate := range m.Gates {
		for _, unit := range gate.Units {
			count += len(unit.Tests)
		}
	}
	return count
}

// Lacks reports whether a package has tests, and a gate that was recorded has no entry for it.
func (m *Map) Lacks(unit proof.Unit) bool {
	gate, p := m.Gates[unit.Gate], m.Packages[unit.Name]
	return gate != nil && gate.Units[unit.Name] == nil && p != nil && slices.ContainsFunc(p.Decls, func(decl *outline.Decl) bool { return decl.Kind == outline.Test })
}

// Decode reads a map.
func Decode(data []byte) (*Map, error) {
	m := &Map{encoded: bytes.Clone(data)}
	if err := m.decode(); err != nil {
		return nil, proof.Errorf(proof.Usage, proof.CodeMapInvalid, "the impact map cannot be read: %w; `assay map` records a new one", err)
	}
	return m, nil
}

func (m *Map) decode() error {
	compressed, err := gzip.NewReader(bytes.NewReader(m.encoded))
	if err != nil {
		return err
	}
	document, err := io.ReadAll(io.LimitReader(compressed, MaxBytes+1))
	if err != nil {
		return err
	}
	if len(document) > MaxBytes {
		return fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	if err := json.Unmarshal(document, m); err != nil {
		return err
	}
	if m.Version < 1 || m.Version > Version {
		return fmt.Errorf("it has version %d, and this Assay reads versions 1 to %d", m.Version, Version)
	}
	if !m.whole() {
		return errors.New("an entry is missing or malformed")
	}
	return nil
}

func (m *Map) whole() bool {
	return all(m.Packages, func(p *outline.Package) bool {
		for _, decl := range p.Decls {
			if decl == nil || !decl.Shape.Valid() || len(decl.Names) == 0 && decl.Kind != outline.Effect {
				return false
			}
		}
		return true
	}) && all(m.Gates, func(gate *Gate) bool {
		return all(gate.Units, func(unit *Unit) bool { return all(unit.Tests, func(*Test) bool { return true }) })
	})
}

func all[V any](entries map[string]*V, valid func(*V) bool) bool {
	for _, entry := range entries {
		if entry == nil || !valid(entry) {
			return false
		}
	}
	return true
}

// Encode is the map's stored form: compressed JSON.
func (m *Map) Encode() []byte {
	if m.encoded != nil {
		return m.encoded
	}
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	// Writing to memory cannot fail.
	_, _ = compressor.Write(proof.Encode(m))
	_ = compressor.Close()
	return stored.Bytes()
}

// Digest names the map's stored form.
func (m *Map) Digest() proof.Digest { return proof.DigestOf(m.Encode()) }
