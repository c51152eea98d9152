package contract

import (
	"slices"
	"strings"
	"unicode"

	"github.com/assay/assay/internal/proof"
)

// Source is the text that the contract was parsed from.
func (c *Contract) Source() []byte { return c.source }

// Digest names what the contract means, so layout, comments and line endings do not change it.
func (c *Contract) Digest() proof.Digest { return c.digest }

// Gate looks a gate up by name.
func (c *Contract) Gate(name string) (Gate, bool) {
	i := slices.IndexFunc(c.Gates, func(g Gate) bool { return g.Name == name })
	if i < 0 {
		return Gate{}, false
	}
	return c.Gates[i], true
}

// IsLifecycle reports whether a path is bookkeeping that only the lifecycle check can see.
func (c *Contract) IsLifecycle(path string) bool { return !inDir(path) && c.Lifecycle.Match(path) }

// Guarded lists the changed paths whose edit needs an operator's approval.
func (c *Contract) Guarded(changed []string) []string {
	var guarded []string
	invoked := c.invoked()
	for _, path := range changed {
		if inDir(path) || c.Protected.Match(path) || invoked[path] {
			guarded = append(guarded, path)
		}
	}
	return guarded
}

// inDir ignores case, as some file systems do.
func inDir(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return strings.EqualFold(top, Dir)
}

// CheckEntries returns a Negative error if an impact rule or a canary entry
// names a test that the tree lacks.
func (c *Contract) CheckEntries(tree *proof.Snapshot) error {
	missing := func(place, test string) error {
		return proof.Errorf(proof.Negative, proof.CodeContractEntryMissing, "%s: %s names %q, which does not exist: restore the test, or edit the entry", Path, place, test)
	}
	for i, rule := range c.Impact {
		for _, pattern := range rule.Tests {
			if !anyMatch(tree, literalPrefix(pattern), Globs{pattern}.Match) {
				return missing(item("impact", i), pattern)
			}
		}
	}
	for _, entry := range slices.Concat(c.Canaries.Extras, c.Canaries.Refused) {
		if !anyMatch(tree, entry.Test, func(path string) bool { return entry.Test != "." && proof.Within(entry.Test, path) }) {
			return missing("canaries", entry.Test)
		}
	}
	return nil
}

// anyMatch reports whether a file whose path starts with prefix matches.
func anyMatch(tree *proof.Snapshot, prefix string, match func(string) bool) bool {
	// Past ASCII, the tree may spell the same name with other bytes.
	if i := strings.IndexFunc(prefix, func(c rune) bool { return c > unicode.MaxASCII }); i >= 0 {
		prefix = prefix[:i]
	}
	start, _ := slices.BinarySearchFunc(tree.Files, prefix, func(f proof.File, p string) int { return strings.Compare(f.Path, p) })
	for _, file := range tree.Files[start:] {
		if !strings.HasPrefix(file.Path, prefix) {
			break
		}
		if match(file.Path) {
			return true
		}
	}
	return false
}

// RunsIn reports whether the gate belongs to a phase.
func (g Gate) RunsIn(phase proof.Phase) bool { return slices.Contains(g.Phases, phase) }

// Commands lists the gate's shell commands in order. A go gate has none.
func (g Gate) Commands() []string {
	if g.Run != "" {
		return []string{g.Run}
	}
	return g.Steps
}
