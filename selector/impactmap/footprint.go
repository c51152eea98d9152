package impactmap

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
)

// Footprint is what some code depended on as it ran.
type Footprint struct {
	// Blocks holds, for each folder, the blocks entered, numbered by Package.Offsets.
	Blocks map[string]Bits `json:"blocks,omitempty"`
	// Reads holds the StateOf each path that was opened or looked for. A folder
	// that was listed ends in a slash.
	Reads map[string]string `json:"reads,omitempty"`
	// Programs holds the folders of the repository's own programs that it built and ran, whose
	// blocks and reads count as its own. One is true if the program was the folder's tests.
	Programs map[string]bool `json:"programs,omitempty"`
	// Spawns marks code that started any other program, or read .git: it may depend on anything.
	Spawns bool `json:"spawns,omitempty"`
	// Rebuilds marks code that had go compile the tested package again, without its tests.
	Rebuilds bool `json:"rebuilds,omitempty"`
}

// Bits is a set of small numbers.
type Bits []byte

// Has reports whether n is in the set.
func (b Bits) Has(n int) bool { return n/8 < len(b) && b[n/8]&(1<<(n%8)) != 0 }

// Meets reports whether two sets share a number.
func (b Bits) Meets(other Bits) bool {
	for i := range min(len(b), len(other)) {
		if b[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// Enter adds a block.
func (f *Footprint) Enter(dir string, block int) {
	if f.Blocks == nil {
		f.Blocks = make(map[string]Bits)
	}
	bits := f.Blocks[dir]
	bits = append(bits, make(Bits, max(0, block/8+1-len(bits)))...)
	bits[block/8] |= 1 << (block % 8)
	f.Blocks[dir] = bits
}

// Read adds a path, with its state in the tree that is being recorded.
func (f *Footprint) Read(name, state string) {
	if f.Reads == nil {
		f.Reads = make(map[string]string)
	}
	f.Reads[name] = state
}

// Run adds a program.
func (f *Footprint) Run(dir string, tests bool) {
	if f.Programs == nil {
		f.Programs = make(map[string]bool)
	}
	f.Programs[dir] = f.Programs[dir] || tests
}

// Entered yields each block's folder and number.
func (f Footprint) Entered() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for dir, bits := range f.Blocks {
			for block := range len(bits) * 8 {
				if bits.Has(block) && !yield(dir, block) {
					return
				}
			}
		}
	}
}

// Add makes f include other.
func (f *Footprint) Add(other Footprint) {
	for dir, block := range other.Entered() {
		f.Enter(dir, block)
	}
	for name, state := range other.Reads {
		f.Read(name, state)
	}
	for dir, tests := range other.Programs {
		f.Run(dir, tests)
	}
	f.Spawns, f.Rebuilds = f.Spawns || other.Spawns, f.Rebuilds || other.Rebuilds
}

// Without is what f has and other lacks.
func (f Footprint) Without(other Footprint) Footprint {
	rest := Footprint{Reads: maps.Clone(f.Reads), Spawns: f.Spawns && !other.Spawns}
	maps.DeleteFunc(rest.Reads, func(name, _ string) bool { _, shared := other.Reads[name]; return shared })
	for dir, tests := range f.Programs {
		if theirs, shared := other.Programs[dir]; !shared || tests && !theirs {
			rest.Run(dir, tests)
		}
	}
	for dir, block := range f.Entered() {
		if !other.Blocks[dir].Has(block) {
			rest.Enter(dir, block)
		}
	}
	return rest
}

// Folder is the state of a folder that exists and was not listed.
const Folder = "folder"

// StateOf sums up what reading a path would find: a file's content and mode,
// whether a folder exists, or, if the path ends in a slash, the folder's listing.
func StateOf(tree *proof.Snapshot, name string) string {
	name, listed := strings.CutSuffix(name, "/")
	if file, ok := tree.Find(name); ok {
		return strconv.FormatUint(uint64(file.Mode), 8) + " " + string(file.Blob)
	}
	below := outline.Below(tree, name)
	switch {
	case len(below) == 0:
		return ""
	case !listed:
		return Folder
	}
	var entries []string
	for _, file := range below {
		entry, _, isFolder := strings.Cut(strings.TrimPrefix(file.Path, name+"/"), "/")
		entries = append(entries, entry+strconv.FormatBool(isFolder))
	}
	return proof.DigestParts(slices.Compact(entries)...).Hex()
}
