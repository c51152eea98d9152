package main

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/app"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/worker"
	"github.com/assay/assay/worker/runner"
)

func finalizeCommand(out *output) *cobra.Command {
	var s submitting
	var data, join string
	cmd := &cobra.Command{
		Use:   "finalize",
		Short: "Verify HEAD on this machine, publish the evidence, and only then push the task branch",
		Long: "Verify HEAD on this machine, publish the evidence, and only then push the task branch.\n\n" +
			"The machine must be an enrolled worker. The first run enrols it with --join, or by itself if your token is an admin's.",
		Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			w, submitter, err := finalizer(ctx, hub, data, join)
			if err != nil {
				return err
			}
			clone, repo, err := s.open(ctx, submitter)
			if err != nil {
				return err
			}
			task, err := worker.OpenTask(ctx, clone, submitter, repo, s.Branch)
			if err != nil {
				return err
			}
			if task.Merged {
				out.progress.Line("Merged %s into %s, which is now at %s", s.Branch, task.Branch, task.Commit.Short())
			}
			live, story := out.progress.Live(), newNarrator(out.progress)
			change, err := w.Finalize(ctx, worker.Finalization{
				Task: task, Submitter: submitter, Submission: s.Submission, Wait: s.wait,
				Seen:     func(change wire.ChangeDetail) { live.Print(func(*report.Printer) { story.tell(change) }) },
				Progress: func(event runner.Event) { showEvent(live, event) },
			})
			live.Stop()
			if err != nil {
				return err
			}
			if err = answerChange(ctx, out, submitter, change, s.wait, story); err == nil && !s.wait && change.State == wire.AwaitingApproval && change.Plan == "" {
				out.progress.Line("Nothing has run, and %s is not pushed: finalize again once it is approved.", task.Branch)
				return exitWith(proof.Negative)
			}
			return err
		}),
	}
	s.flags(cmd)
	cmd.Flags().StringVar(&data, "data", "", "the enrolled worker's `DIR` (default: one for each hub, under "+client.StateDir()+")")
	cmd.Flags().StringVar(&join, "join", "", "enrol first, with this single-use `TOKEN`")
	return cmd
}

// finalizer returns this machine's worker, and the client that owns the change: the user's if they have a token.
func finalizer(ctx context.Context, hub *client.Client, data, join string) (*worker.Worker, *client.Client, error) {
	data = cmp.Or(data, filepath.Join(client.StateDir(), "finalize", url.PathEscape(hub.URL())))
	sandbox, err := app.OpenRunner(ctx, data, toolchainsDir())
	if err != nil {
		return nil, nil, err
	}
	identity, err := app.Enrol(ctx, data, hub, join, proof.RoleSanity)
	if err != nil {
		return nil, nil, err
	}
	if !hub.HasToken() {
		if hub, err = identity.Client(); err != nil {
			return nil, nil, err
		}
	}
	w, err := worker.New(worker.Config{Identity: identity, Runner: sandbox, Log: newLogger()})
	return w, hub, err
}
