package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/worker/local"
)

func initCommand(out *output) *cobra.Command {
	var options local.Options
	var noVerify bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Detect the test suites, write " + contract.Path + " and try it",
		Args:  cobra.NoArgs,
		RunE: inWorkspace(func(ctx context.Context, workspace *local.Workspace) error {
			source, err := workspace.WriteContract(ctx)
			if err != nil {
				return err
			}
			out.progress.Line("Wrote %s:", report.Bold(contract.Path))
			out.progress.Block("  ", string(source))
			out.progress.Blank()
			type written struct {
				Contract string `json:"contract"`
				*local.Trial
			}
			if noVerify {
				return out.print(written{Contract: contract.Path}, printAdoption)
			}
			options, stop := watch(out, options)
			trial, err := workspace.TryContract(ctx, options)
			stop()
			if err != nil && proof.Explain(err).Class != proof.Negative {
				return fmt.Errorf("%w\nThe contract is written. Once that is mended, `assay verify --full` tries it", err)
			}
			return answerVerdict(out, workspace, written{contract.Path, &trial}, err, func(p *report.Printer) { printTrial(p, trial) })
		}),
	}
	jobsFlag(cmd, &options)
	cmd.Flags().BoolVar(&noVerify, "no-verify", false, "write the contract without trying it")
	return cmd
}

func printTrial(p *report.Printer, trial local.Trial) {
	printOutcome(p, trial.Verdict)
	if trial.Result == local.Failed {
		hint := "Tests have no network in the sandbox."
		switch trial.Reason.Code {
		case proof.CodeBootstrapFailed:
			hint = "A bootstrap sees only the files that its inputs match."
		case proof.CodePrepareFailed, proof.CodeTreeModified:
			hint = "A gate has no network, and must leave tracked files as they are: commit what it writes, or have it end with `git checkout -- PATH`."
		}
		p.Next("fix that, or edit %s, then run `assay verify --full`. %s", contract.Path, hint)
		return
	}
	if trial.Slow {
		p.Line("The suite is slow, so the contract now ends an agent's turn with the affected tests only.")
	}
	printAdoption(p)
}

func printAdoption(p *report.Printer) {
	p.Next("commit the contract. `assay verify` needs nothing more; the rest is for landing through a hub.")
	p.Table("  ", [][]string{
		{`git add ` + contract.Dir + ` && git commit -m "Add the Assay contract"`},
		{"assay repo add", "# register this clone's origin, if it is new to the hub"},
		{"assay submit --approve --wait", "# a change to the contract needs an operator's approval"},
	})
}
