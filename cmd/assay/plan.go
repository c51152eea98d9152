package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/worker/local"
)

func targetFlags(cmd *cobra.Command, target *local.Target) {
	flags := cmd.Flags()
	flags.StringVar(&target.Base, "base", "", "measure the change from `REV` (default: where it left the main branch)")
	flags.BoolVar(&target.Full, "full", false, "select every test")
	flags.StringSliceVar(&target.Effects, "effect", nil, "declare an effect by `NAME`; effects only add checks")
	flags.StringVar((*string)(&target.Phase), "phase", "local", "use the gates of `PHASE`: local, sanity, publication or release")
}

func planCommand(out *output) *cobra.Command {
	var target local.Target
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what verify would run, and why",
		Args:  cobra.NoArgs,
		RunE: inWorkspace(func(ctx context.Context, workspace *local.Workspace) error {
			planned, err := workspace.Plan(ctx, target)
			if err != nil {
				return err
			}
			return out.print(planned, func(p *report.Printer) {
				printBase(p, planned.Base)
				p.Plan(planned.Plan)
				p.Blank()
				p.Next("nothing has run yet; `assay verify` runs this plan.")
			})
		}),
	}
	targetFlags(cmd, &target)
	return cmd
}
