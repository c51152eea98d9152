package contract

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/assay/assay/internal/proof"
)

// Matching backtracks over alternatives and `**`, so both are bounded.
const (
	maxPathBytes   = 1024
	maxBraceGroups = 4
	maxDoubleStars = 4
)

var isSyntax = [256]bool{'*': true, '?': true, '[': true, ']': true, '{': true, '}': true, '\\': true}

// Globs are doublestar patterns, matched against paths from the repository's
// root. A pattern with no wildcard names a file, or a folder and all in it.
// Patterns are in Unicode's composed form, and match a path in either form.
type Globs []string

// Match reports whether any pattern matches the path.
func (g Globs) Match(path string) bool {
	path = norm.NFC.String(path)
	return slices.ContainsFunc(g, func(pattern string) bool {
		// The selector asks about every file of a tree, and most differ from the first byte.
		if pattern != "" && path != "" && pattern[0] != path[0] && !isSyntax[pattern[0]] {
			return false
		}
		prefix := literalPrefix(pattern)
		if prefix == pattern {
			return proof.Within(pattern, path)
		}
		return strings.HasPrefix(path, strings.TrimSuffix(prefix, "/")) &&
			strings.HasSuffix(path, strings.TrimPrefix(literalSuffix(pattern), "/")) && doublestar.MatchUnvalidated(pattern, path)
	})
}

// Under makes patterns that are relative to a folder relative to the root.
func (g Globs) Under(dir string) Globs {
	var escaped strings.Builder
	for _, c := range norm.NFC.String(dir) {
		if c <= unicode.MaxASCII && isSyntax[c] {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(c)
	}
	rooted := make(Globs, len(g))
	for i, pattern := range g {
		rooted[i] = path.Join(escaped.String(), pattern)
	}
	return rooted
}

func literalPrefix(pattern string) string {
	end := 0
	for end < len(pattern) && !isSyntax[pattern[end]] {
		end++
	}
	return pattern[:end]
}

func literalSuffix(pattern string) string {
	start := len(pattern)
	for start > 0 && !isSyntax[pattern[start-1]] {
		start--
	}
	return pattern[start:]
}

// CheckGlob refuses patterns that would silently match nothing.
func CheckGlob(pattern string) error {
	if err := checkPath(pattern); err != nil {
		return err
	}
	switch {
	case pattern == ".":
		return errors.New(`"." matches no file; did you mean "**"?`)
	case pattern[0] == '!':
		return errors.New("patterns cannot be negated: list what should match")
	case !doublestar.ValidatePattern(pattern):
		return fmt.Errorf("%q is not a valid pattern: check its brackets and braces", pattern)
	case strings.Count(pattern, "{") > maxBraceGroups || strings.Count(pattern, "**") > maxDoubleStars:
		return fmt.Errorf("a pattern may hold at most %d {} groups and %d **", maxBraceGroups, maxDoubleStars)
	}
	for segment := range strings.SplitSeq(pattern, "/") {
		if strings.HasPrefix(segment, "**.") {
			return fmt.Errorf("** spans folders only between slashes; did you mean %q?", strings.Replace(pattern, "**.", "**/*.", 1))
		}
	}
	return nil
}

// checkPath requires a path in the form in which git lists it.
func checkPath(name string) error {
	switch clean := path.Clean(name); {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxPathBytes:
		return fmt.Errorf("is longer than %d bytes", maxPathBytes)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q holds a control character", name)
	case path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), ".."):
		return fmt.Errorf("%q leaves the repository: write it from the root, with no leading / and no \"..\"", name)
	case backslashAsSlash.MatchString(name):
		return fmt.Errorf("folders are separated by /; did you mean %q?", strings.ReplaceAll(name, `\`, "/"))
	case clean != name:
		return fmt.Errorf("%q is not how git writes a path; did you mean %q?", name, clean)
	}
	return nil
}
