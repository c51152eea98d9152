package report

import (
	"strings"

	"github.com/assay/assay/internal/proof"
)

const namesShown = 8

// Scope prints how much a plan runs, and the reasons.
func (p *Printer) Scope(plan proof.Plan) {
	size := Count(len(plan.Steps), "unit")
	if plan.BaseTree != "" {
		size += ", " + Count(len(plan.Changed), "file") + " changed"
	}
	p.Line("Scope %s: %s", Bold(string(plan.Scope)), size)
	for _, reason := range plan.Reasons {
		p.Line("  %s %s", reason.Message, Faint("("+string(reason.Code)+")"))
	}
}

// Plan prints what would run, and why each unit was chosen.
func (p *Printer) Plan(plan proof.Plan) {
	p.Scope(plan)
	if len(plan.Effects) > 0 {
		p.Line("  Effects: %s", strings.Join(plan.Effects, ", "))
	}
	if len(plan.RemovedTests) > 0 {
		p.Line("  %s %s", Warn("Removed tests:"), proof.Some(plan.RemovedTests, namesShown))
	}
	if len(plan.Steps) == 0 {
		return
	}
	p.Blank()
	rows := make([][]string, len(plan.Steps))
	for i, step := range plan.Steps {
		rows[i] = []string{step.String(), extent(step), step.Why.Message}
	}
	p.Table("  ", rows)
}

func extent(step proof.Step) string {
	text := "all"
	switch {
	case step.CompileOnly:
		text = "compile only"
	case len(step.Only) > 0:
		text = proof.Some(step.Only, 3)
	case step.Name == proof.Rest:
		text = "all other tests"
	}
	if step.Canary {
		text += " (canary)"
	}
	return text
}
