package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/worker/local"
)

func mapCommand(out *output) *cobra.Command {
	var options local.Options
	cmd := &cobra.Command{
		Use:   "map",
		Short: "Record which code each Go test enters at HEAD, so that verify selects single tests",
		Args:  cobra.NoArgs,
		RunE: inWorkspace(func(ctx context.Context, workspace *local.Workspace) error {
			out.progress.Line("Recording: each Go package that changed since the last map runs its tests together, then one by one.")
			options, stop := watch(out, options)
			mapped, err := workspace.RecordMap(ctx, options)
			stop()
			if err != nil {
				return err
			}
			return out.print(mapped, func(p *report.Printer) {
				p.Line("Recorded %s at %s in %s", report.Count(mapped.Tests, "test"), mapped.Commit.Short(), mapped.Path)
				if len(mapped.Unrecorded) > 0 {
					p.Line("Left out, to run whole: %s. A package is left out if it hangs, does not build, is built from generated files, or has no test in this build.", proof.Some(mapped.Unrecorded, 10))
				}
				p.Next("`assay verify` now uses it. Record it again after you pull.")
			})
		}),
	}
	jobsFlag(cmd, &options)
	return cmd
}
