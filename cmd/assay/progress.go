package main

import (
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/worker/local"
	"github.com/assay/assay/worker/runner"
)

// watch shows a run's progress on stderr until stop is called.
func watch(out *output, options local.Options) (watched local.Options, stop func()) {
	live := out.progress.Live()
	options.Running = func(planned local.Planned) {
		live.Print(func(p *report.Printer) {
			printBase(p, planned.Base)
			p.Scope(planned.Plan)
		})
	}
	options.Waiting = func() {
		live.Print(func(p *report.Printer) { p.Line("  waiting for a slot: other runs on this host hold them") })
	}
	options.Progress = func(event runner.Event) { showEvent(live, event) }
	return options, live.Stop
}

func showEvent(live *report.Live, event runner.Event) {
	if event.Chore == runner.Idle {
		live.Rests(event.Unit.Gate)
	} else if event.Chore != "" {
		live.Works(event.Unit.Gate, string(event.Chore))
	}
	if event.Started {
		live.Started(event.Unit)
	}
	if event.Doubt != "" {
		live.Print(func(p *report.Printer) {
			p.Line("  ?     %s: %s; running all its tests to be sure", event.Unit, event.Doubt)
		})
	}
	if event.Attempt != nil {
		live.Ended(event.Unit, *event.Attempt)
	}
}

func printBase(p *report.Printer, base local.Base) {
	if base.Commit != "" {
		p.Line("Base %s %s", base.Commit.Short(), report.Faint("("+base.Why+")"))
	}
}
