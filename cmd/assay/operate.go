package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

func approveCommand(out *output) *cobra.Command {
	return actionCommand(out, "approve", "Approve a change's exact commit, as an operator", (*client.Client).Approve)
}

func cancelCommand(out *output) *cobra.Command {
	return actionCommand(out, "cancel", "Withdraw a change", (*client.Client).Cancel)
}

// actionCommand does something to a change, and succeeds if that was done.
func actionCommand(out *output, name, short string, act func(*client.Client, context.Context, proof.ChangeID, wire.Note) (wire.ChangeDetail, error)) *cobra.Command {
	var note wire.Note
	cmd := &cobra.Command{
		Use: name + " ID", Short: short, Args: cobra.ExactArgs(1),
		RunE: withChange(func(ctx context.Context, hub *client.Client, id proof.ChangeID) error {
			change, err := act(hub, ctx, id, note)
			if err != nil {
				return err
			}
			return out.print(change, func(p *report.Printer) { printChange(p, change) })
		}),
	}
	noteFlag(cmd, &note)
	return cmd
}

func retryCommand(out *output) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "retry ID", Short: "Submit the commit of a change that did not land again", Args: cobra.ExactArgs(1),
		RunE: withChange(func(ctx context.Context, hub *client.Client, id proof.ChangeID) error {
			change, err := hub.Retry(ctx, id)
			if err != nil {
				return err
			}
			return answerChange(ctx, out, hub, change, wait, newNarrator(out.progress))
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the new change has landed or ended")
	return cmd
}
