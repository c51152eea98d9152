package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

func queueCommand(out *output) *cobra.Command {
	var at place
	show := func(load func(ctx context.Context, hub *client.Client, repo, branch string) (wire.Queue, error)) func(*cobra.Command, []string) error {
		return withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			repo, branch, err := at.find(ctx, hub)
			if err != nil {
				return err
			}
			queue, err := load(ctx, hub, repo.Name, branch.Name)
			if err != nil {
				return err
			}
			return out.print(queue, func(p *report.Printer) { printQueue(p, queue) })
		})
	}
	cmd := &cobra.Command{
		Use: "queue", Short: "Show what waits to land, and why", Args: cobra.NoArgs,
		RunE: show(func(ctx context.Context, hub *client.Client, repo, branch string) (wire.Queue, error) {
			return hub.Queue(ctx, repo, branch)
		}),
	}
	at.flags(cmd)
	for _, action := range []struct {
		name, short string
		mode        wire.Mode
	}{
		{"pause", "Start and land nothing; running jobs finish", wire.Paused},
		{"freeze", "Go on testing and rejecting, and land nothing", wire.Frozen},
		{"resume", "End a pause or a freeze", wire.Running},
	} {
		change := wire.ModeChange{Mode: action.mode}
		sub := &cobra.Command{
			Use: action.name, Short: action.short, Args: cobra.NoArgs,
			RunE: show(func(ctx context.Context, hub *client.Client, repo, branch string) (wire.Queue, error) {
				return hub.SetMode(ctx, repo, branch, change)
			}),
		}
		noteFlag(sub, &change.Note)
		cmd.AddCommand(sub)
	}
	return cmd
}

func printQueue(p *report.Printer, q wire.Queue) {
	p.Line("%s %s is at %s; its queue is %s.", q.Repo, report.Bold(q.Branch.Name), q.Branch.Tip.Short(), q.Branch.Mode)
	if q.Branch.Problem.Code != "" {
		p.Line("%s %s", report.Bad("Stuck:"), q.Branch.Problem.Message)
	}
	for _, unit := range q.Branch.Red {
		p.Line("%s %s fails with no change. Nobody is blamed; a change that fixes it lands.", report.Bad("Main is red:"), unit)
	}
	if len(q.Changes) == 0 {
		p.Line("Nothing waits.")
		return
	}
	rows := [][]string{{"POS", "ID", "STATE", "LANDS IN", "TITLE", "WHY"}}
	for _, c := range q.Changes {
		position := "-"
		if c.Position > 0 {
			position = strconv.Itoa(c.Position)
		}
		rows = append(rows, []string{position, c.ID.String(), string(c.State), cmp.Or(estimateOf(c), "-"), brief(c.Title, titleWidth), brief(c.Reason.Message, reasonWidth)})
	}
	p.Table("", rows)
	for _, c := range q.Candidates {
		running := 0
		for _, job := range c.Jobs {
			if job.State == wire.JobRunning {
				running++
			}
		}
		p.Line("Candidate %d (%s) is %s with %s; %d of its %s running.", c.ID, c.Purpose, c.Head.Short(), report.Count(len(c.Changes), "change"), running, report.Count(len(c.Jobs), "job"))
	}
}
