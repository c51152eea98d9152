package proof

import (
	"slices"
	"strings"
)

// Mode is a git file mode.
type Mode uint32

// The modes that git records.
const (
	ModeFile       Mode = 0o100644
	ModeExecutable Mode = 0o100755
	ModeSymlink    Mode = 0o120000
	ModeSubmodule  Mode = 0o160000
)

// File is one entry of a tree, with its slash-separated path from the root.
type File struct {
	Path string
	Blob Blob
	Mode Mode
}

// Snapshot is a git tree that can be read without a checkout.
type Snapshot struct {
	Tree Tree
	// Files is sorted by path. It must not be modified: later snapshots are made from it.
	Files []File
	// Read is safe for concurrent use.
	Read func(Blob) ([]byte, error)
}

// Find looks a path up.
func (s *Snapshot) Find(path string) (File, bool) {
	i, ok := slices.BinarySearchFunc(s.Files, path, func(f File, p string) int { return strings.Compare(f.Path, p) })
	if !ok {
		return File{}, false
	}
	return s.Files[i], true
}

// Within reports whether path is dir or lies below it. The root is ".".
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// Changed lists, sorted, the paths whose content or mode differs. A renamed
// file counts under both names.
func Changed(base, head *Snapshot) []string {
	var paths []string
	a, b := base.Files, head.Files
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Path < b[0].Path:
			paths, a = append(paths, a[0].Path), a[1:]
		case len(a) == 0 || b[0].Path < a[0].Path:
			paths, b = append(paths, b[0].Path), b[1:]
		default:
			if a[0] != b[0] {
				paths = append(paths, a[0].Path)
			}
			a, b = a[1:], b[1:]
		}
	}
	return paths
}
