package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

const (
	titleWidth  = 40
	reasonWidth = 100
	// progressEvery keeps a long run from filling a log with counts.
	progressEvery = 10 * time.Second
)

// answerChange prints a change, after following it to its end if asked, and exits by its state.
func answerChange(ctx context.Context, out *output, hub *client.Client, change wire.ChangeDetail, wait bool, story *narrator) (err error) {
	if wait {
		change, err = hub.Follow(ctx, change, func(c wire.ChangeDetail) bool {
			story.tell(c)
			return false
		})
		if err != nil {
			return fmt.Errorf("%w\nThe hub keeps change %d: `assay status %[2]d --wait` follows it again", err, change.ID)
		}
	}
	if err := out.print(change, func(p *report.Printer) { printChange(p, change) }); err != nil {
		return err
	}
	switch code := change.Reason.Code; {
	case !change.State.Final(), change.Succeeded():
		return nil
	case change.State == wire.Errored:
		return exitWith(proof.Infrastructure)
	case code == proof.CodeContractMissing, code == proof.CodeContractInvalid:
		return exitWith(proof.Usage)
	}
	return exitWith(proof.Negative)
}

// narrator prints a line whenever a change has news.
type narrator struct {
	printer        *report.Printer
	began, printed time.Time
	news, progress string
}

func newNarrator(p *report.Printer) *narrator { return &narrator{printer: p, began: time.Now()} }

func (n *narrator) tell(c wire.ChangeDetail) {
	news, progress := c.Reason.Message, progressOf(c)
	if c.State.Final() || news == n.news && (progress == n.progress || time.Since(n.printed) < progressEvery) {
		return
	}
	if n.printed.IsZero() {
		n.printer.Line("Change %d: %s", c.ID, report.Bold(c.Title))
	}
	n.news, n.progress, n.printed = news, progress, time.Now()
	n.printer.Line("  %s %s: %s%s", report.Faint(fmt.Sprintf("%6s", report.Duration(time.Since(n.began)))), c.State, news, report.Faint(progress))
}

// progressOf says, in brackets, how far a change's running jobs are and when it should land.
func progressOf(c wire.ChangeDetail) string {
	var parts []string
	var done, total int
	for _, job := range c.Jobs {
		if job.State == wire.JobRunning {
			done, total = done+job.UnitsDone, total+job.UnitsTotal
		}
	}
	if total > 1 {
		parts = append(parts, fmt.Sprintf("%d of %d units", min(done, total), total))
	}
	if c.Position > 1 {
		parts = append(parts, fmt.Sprintf("position %d", c.Position))
	}
	if left := estimateOf(c.Change); left != "" {
		parts = append(parts, "lands in "+left)
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func estimateOf(c wire.Change) string {
	if left := time.Until(c.Estimate).Round(time.Second); left > 0 {
		return "about " + left.String()
	}
	return ""
}

func printChange(p *report.Printer, c wire.ChangeDetail) {
	p.Failures(c.Failures)
	state := report.Warn(string(c.State))
	if c.Succeeded() {
		state = report.Good(string(c.State))
	} else if c.State.Final() {
		state = report.Bad(string(c.State))
	}
	message, more, _ := strings.Cut(c.Reason.Message, "\n")
	p.Line("Change %d %s %s", c.ID, report.Bold(c.Title), report.Faint("("+c.Repo+" "+c.Branch+", commit "+c.Commit.Short()+")"))
	p.Line("  %s: %s %s", state, message, report.Faint("("+string(c.Reason.Code)+")"+progressOf(c)))
	if more != "" {
		p.Block("  ", more)
	}
	switch code := c.Reason.Code; {
	case c.State == wire.Landed:
		p.Next("`git pull`, so that `assay verify` measures from what landed. `assay evidence export %d --out DIR` saves the proof.", c.ID)
	case c.State == wire.AwaitingApproval:
		p.Next("`assay approve %d`, then `assay status %d --wait`.", c.ID, c.ID)
	case c.Origin != "" && !c.Succeeded():
		p.Next("its pull request decides what happens: %s", c.Origin)
	case !c.State.Final():
		p.Next("`assay status %d --wait` follows it.", c.ID)
	case c.State == wire.Errored:
		p.Next("this is no verdict on the change. Once the fault is mended, run `assay retry %d`.", c.ID)
	case c.State != wire.Rejected:
	case code == proof.CodeMergeConflict, len(c.Involves) > 0 && len(c.Failures) > 0:
		p.Next("merge the latest %s into your branch, fix that, and submit again.", c.Branch)
	case len(c.Failures) > 0:
		p.Next("fix that and submit again. `assay logs %d` has the whole output.", c.ID)
	case more == "":
		p.Next("fix that and submit again.")
	}
}
