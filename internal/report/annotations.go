package report

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/assay/assay/internal/proof"
)

var (
	sourcePosition = regexp.MustCompile(`([^\s:()"']+\.\w+):(\d+)`)

	// escapeProperty follows GitHub's rules for workflow commands.
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// Annotations prints each failure as a GitHub Actions error, placed at the
// first position in its output that names a file of the tree.
func (p *Printer) Annotations(units []proof.UnitResult, tree fs.FS) {
	for _, unit := range distinct(units) {
		failures := unit.Failures[:min(len(unit.Failures), failuresShown)]
		if len(failures) == 0 {
			failures = []proof.Failure{{}}
		}
		for _, failure := range failures {
			title := unit.String()
			if failure.Test != "" && failure.Test != unit.Name {
				title += " " + failure.Test
			}
			var lines []string
			for line := range strings.Lines(cmp.Or(failure.Output, unit.Explain().Message)) {
				lines = append(lines, strings.ReplaceAll(Safe(strings.TrimRight(line, "\r\n")), "%", "%25"))
			}
			fmt.Fprintf(p.w, "::error %stitle=%s::%s\n", position(unit.Name, failure.Output, tree), property(title), strings.Join(lines, "%0A"))
		}
	}
}

func property(text string) string { return escapeProperty.Replace(Safe(text)) }

func position(unit, output string, tree fs.FS) string {
	isFile := func(name string) bool {
		info, err := fs.Stat(tree, name)
		return err == nil && !info.IsDir()
	}
	for _, match := range sourcePosition.FindAllStringSubmatch(output, failuresShown) {
		for _, file := range []string{path.Join(unit, match[1]), path.Clean(match[1])} {
			if isFile(file) {
				return "file=" + property(file) + ",line=" + match[2] + ","
			}
		}
	}
	if isFile(unit) {
		return "file=" + property(unit) + ","
	}
	return ""
}
