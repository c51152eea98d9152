package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

func verdictsCommand(out *output) *cobra.Command {
	var by wire.VerdictFilter
	cmd := &cobra.Command{
		Use: "verdicts", Short: "Look verdicts up by change, commit, tree, test or worker", Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			page, err := hub.Verdicts(ctx, by)
			if err != nil {
				return err
			}
			return printPage(out, page, "No verdict matches.", []string{"CHANGE", "REPO", "PHASE", "OUTCOME", "COMMIT", "WHEN", "WHY"}, func(v wire.Verdict) []string {
				return []string{v.ChangeID.String(), v.Repo, string(v.Phase), v.Outcome, v.Commit.Short(), v.CreatedAt.Local().Format(time.DateTime), brief(v.Reason.Message, reasonWidth)}
			})
		}),
	}
	cmd.Flags().StringVar(&by.Repo, "repo", "", "only those of the repository with this `NAME`")
	cmd.Flags().Int64Var(&by.Change, "change", 0, "only those of the change with this `ID`")
	cmd.Flags().StringVar((*string)(&by.Commit), "commit", "", "only those of a submitted or landed commit, by 7 or more digits of its `ID`")
	cmd.Flags().StringVar((*string)(&by.Tree), "tree", "", "only those of a tree, by 7 or more digits of its `ID`")
	cmd.Flags().StringVar(&by.Test, "test", "", "only those in whose evidence the test, unit or gate with this `NAME` failed")
	cmd.Flags().StringVar((*string)(&by.Worker), "worker", "", "only those that rest on evidence from the worker with this `ID`")
	pagingFlags(cmd, &by.Paging)
	return cmd
}

func eventsCommand(out *output) *cobra.Command {
	var by wire.EventFilter
	var follow bool
	cmd := &cobra.Command{
		Use: "events", Short: "List who did what, and why", Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			if follow && out.json {
				return proof.Errorf(proof.Usage, proof.CodeBadUsage, "--follow never ends, so it has no JSON answer: read %s/events/stream instead", wire.APIPrefix)
			}
			page, err := hub.Events(ctx, by)
			switch {
			case err != nil:
				return err
			case follow:
				return followEvents(ctx, report.New(out.stdout), hub, by, page.Items)
			}
			return printPage(out, page, "Nothing has happened yet.", []string{"WHEN", "EVENT", "REPO", "CHANGE", "BY", "WHY"}, eventRow)
		}),
	}
	cmd.Flags().StringVar(&by.Repo, "repo", "", "only those of the repository with this `NAME`")
	cmd.Flags().Int64Var(&by.Change, "change", 0, "only those of the change with this `ID`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing events as they happen")
	pagingFlags(cmd, &by.Paging)
	return cmd
}

func eventRow(e wire.Event) []string {
	change := "-"
	if e.ChangeID != 0 {
		change = e.ChangeID.String()
	}
	return []string{e.CreatedAt.Local().Format(time.DateTime), string(e.Kind), cmp.Or(e.Repo, "-"), change, cmp.Or(e.Actor, "-"), brief(e.Reason.Message, reasonWidth)}
}

// followEvents prints the latest events, oldest first, and then each new one until it is interrupted.
func followEvents(ctx context.Context, p *report.Printer, hub *client.Client, by wire.EventFilter, latest []wire.Event) error {
	var after int64
	for _, event := range slices.Backward(latest) {
		after = event.ID
		p.Table("", [][]string{eventRow(event)})
	}
	err := hub.FollowEvents(ctx, by, after, func(event wire.Event) error {
		p.Table("", [][]string{eventRow(event)})
		return nil
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func flakesCommand(out *output) *cobra.Command {
	var at place
	cmd := &cobra.Command{
		Use: "flakes", Short: "List the tests that failed and then passed on the same commit", Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			repo, _, err := at.find(ctx, hub)
			if err != nil {
				return err
			}
			flakes, err := hub.Flakes(ctx, repo.Name)
			if err != nil {
				return err
			}
			return printList(out, flakes, "No test has flaked.", []string{"UNIT", "TEST", "FLAKES", "LAST"}, func(f wire.Flake) []string {
				return []string{f.String(), cmp.Or(f.Test, "-"), strconv.Itoa(f.Count), f.LastAt.Local().Format(time.DateTime)}
			})
		}),
	}
	at.flags(cmd)
	return cmd
}
