package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

const changesListed = 20

var stateFilters = []wire.State{
	wire.Open, wire.Verifying, wire.AwaitingApproval, wire.AwaitingBranch, wire.Held, wire.Queued, wire.Landing,
	wire.Landed, wire.Rejected, wire.Cancelled, wire.Superseded, wire.Errored,
}

func statusCommand(out *output) *cobra.Command {
	var wait bool
	filter := wire.ChangeFilter{Paging: wire.Paging{Limit: changesListed}}
	cmd := &cobra.Command{
		Use:   "status [ID]",
		Short: "Show where a change stands and why, or list the latest changes",
		Args:  cobra.MaximumNArgs(1),
		RunE: withHub(func(ctx context.Context, hub *client.Client, args []string) error {
			if filter.State != "" && !slices.Contains(stateFilters, filter.State) {
				return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a state: use one of %v", filter.State, stateFilters)
			}
			if filter.Repo != "" {
				if _, err := hub.FindRepo(ctx, filter.Repo, nil); err != nil {
					return err
				}
			}
			if len(args) == 0 && !wait {
				return listChanges(ctx, out, hub, filter)
			}
			id, err := changeMeant(ctx, hub, filter, args)
			if err != nil {
				return err
			}
			change, err := hub.Change(ctx, id)
			if err != nil {
				return err
			}
			return answerChange(ctx, out, hub, change, wait, newNarrator(out.progress))
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the change, by default HEAD's, has landed or ended")
	cmd.Flags().StringVar(&filter.Repo, "repo", "", "list only the changes of the repository with this `NAME`")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "list only the changes in this `STATE`, or all that are open")
	return cmd
}

// changeMeant is the change named, or else HEAD's latest.
func changeMeant(ctx context.Context, hub *client.Client, filter wire.ChangeFilter, args []string) (proof.ChangeID, error) {
	if len(args) > 0 {
		id, err := parseID("a change", args[0])
		return proof.ChangeID(id), err
	}
	clone, err := git.Open(ctx, ".")
	if err != nil {
		return 0, err
	}
	if filter.Commit, err = clone.Resolve(ctx, "HEAD"); err != nil {
		return 0, err
	}
	page, err := hub.Changes(ctx, filter)
	if err != nil {
		return 0, err
	}
	if len(page.Items) == 0 {
		return 0, proof.Errorf(proof.Usage, proof.CodeUnknownChange, "HEAD has not been submitted: name a change, or run `assay submit --wait`")
	}
	return page.Items[0].ID, nil
}

func listChanges(ctx context.Context, out *output, hub *client.Client, filter wire.ChangeFilter) error {
	page, err := hub.Changes(ctx, filter)
	if err != nil {
		return err
	}
	return out.print(struct {
		Changes []wire.Change `json:"changes"`
	}{page.Items}, func(p *report.Printer) {
		if len(page.Items) == 0 {
			p.Line("There is no change to show.")
			p.Next("`assay submit` sends one.")
			return
		}
		rows := [][]string{{"ID", "REPO", "STATE", "TITLE", "WHY"}}
		for _, c := range page.Items {
			rows = append(rows, []string{c.ID.String(), c.Repo, string(c.State), brief(c.Title, titleWidth), brief(c.Reason.Message, reasonWidth)})
		}
		p.Table("", rows)
	})
}
