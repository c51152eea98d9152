package report

import (
	"fmt"
	"strings"

	"github.com/assay/assay/internal/proof"
)

const failuresShown = 10

// Failures prints each red unit: the test, its output, and the command that
// reproduces it. The caller ends with Next.
func (p *Printer) Failures(units []proof.UnitResult) {
	for _, unit := range distinct(units) {
		p.Line("%s %s", Bad("FAIL"), unit.Explain().Message)
		if unit.alike > 0 {
			p.Line("  %s", Faint("and "+Count(unit.alike, "more unit")+" in the same way"))
		}
		for _, failure := range unit.Failures[:min(len(unit.Failures), failuresShown)] {
			if failure.Test != "" && failure.Test != unit.Name {
				p.Line("  %s", Bold(failure.Test))
			}
			// The bar keeps a test's output from passing for ours, or for a CI command.
			p.Block("  | ", failure.Output)
			if failure.Reproduce != "" {
				p.reproduce(failure.Reproduce)
			}
		}
		if hidden := len(unit.Failures) - failuresShown; hidden > 0 {
			p.Line("  %s", Faint(fmt.Sprintf("and %d more in the log", hidden)))
		}
		if len(unit.Failures) == 0 && unit.Command != "" {
			p.reproduce(unit.Command)
		}
		p.Blank()
	}
}

// reproduce prints a command so that it can be pasted. One of several lines gets the bar, as it is the repository's text.
func (p *Printer) reproduce(command string) {
	if command = strings.TrimSpace(strings.ReplaceAll(command, " &&\n", " && ")); !strings.Contains(command, "\n") {
		p.Line("  Reproduce: %s", command)
		return
	}
	p.Line("  Reproduce:")
	p.Block("  | ", command)
}

// redUnit stands for itself and the units that one cause, such as a bootstrap, failed with it.
type redUnit struct {
	proof.UnitResult
	alike int
}

func distinct(units []proof.UnitResult) []redUnit {
	var red []redUnit
	first := make(map[proof.Digest]int)
	for _, unit := range units {
		if !unit.Outcome.Red() {
			continue
		}
		cause := proof.DigestParts(string(unit.Log), string(proof.Encode(unit.Reason)), string(proof.Encode(unit.Failures)))
		if i, seen := first[cause]; seen && unit.Log != "" && unit.TestsFailed == 0 {
			red[i].alike++
			continue
		}
		first[cause] = len(red)
		red = append(red, redUnit{UnitResult: unit})
	}
	return red
}

// Error prints why a command stopped.
func (p *Printer) Error(reason proof.Reason) {
	first, rest, _ := strings.Cut(reason.Message, "\n")
	p.Line("%s %s %s", Bad("assay:"), first, Faint("("+string(reason.Code)+")"))
	p.Block("  | ", rest)
}
