package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/app"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/worker"
	"github.com/assay/assay/worker/runner"
)

const firstLook = 2 * time.Second

// submitting is what submit and finalize are both told.
type submitting struct {
	place
	wire.Submission
	wait bool
}

func (s *submitting) flags(cmd *cobra.Command) {
	s.place.flags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&s.wait, "wait", false, "show progress until the change has landed or ended")
	flags.IntVar(&s.Priority, "priority", 0, "from -100 to 100; each point counts as ten minutes already waited")
	flags.StringSliceVar(&s.Effects, "effect", nil, "declare an `EFFECT`, which can only add checks")
	flags.Int64SliceVar(&s.DependsOn, "depends-on", nil, "land only after the change with this `ID`")
	flags.Int64Var(&s.Replaces, "replaces", 0, "supersede your open change with this `ID`")
}

// open finds the clone, and where its changes go.
func (s *submitting) open(ctx context.Context, hub *client.Client) (*git.Repo, wire.Repo, error) {
	clone, err := git.Open(ctx, ".")
	if err != nil {
		return nil, wire.Repo{}, err
	}
	repo, branch, err := s.findFor(ctx, hub, clone)
	if s.Branch = branch.Name; err == nil && s.repo == "" {
		err = hub.CheckRelated(ctx, clone, repo, s.Branch)
	}
	return clone, repo, err
}

func submitCommand(out *output) *cobra.Command {
	var s submitting
	var approve bool
	cmd := &cobra.Command{
		Use:   "submit [REV]",
		Short: "Send a commit, pushed or not, to be verified and landed",
		Args:  cobra.MaximumNArgs(1),
		RunE: withHub(func(ctx context.Context, hub *client.Client, args []string) error {
			clone, repo, err := s.open(ctx, hub)
			if err != nil {
				return err
			}
			if s.Commit, err = clone.Resolve(ctx, cmp.Or(append(args, "HEAD")...)); err != nil {
				return err
			}
			change, err := hub.Submit(ctx, clone, repo.Name, s.Submission)
			if err != nil {
				return err
			}
			if approve {
				change, err = approveOwn(ctx, hub, change)
			} else if !s.wait {
				// Review's first look is quick, and may ask for an approval or find a broken contract.
				change = hub.Glance(ctx, change, firstLook, reviewed)
			}
			if err != nil {
				return fmt.Errorf("change %d is submitted, and not approved: %w", change.ID, err)
			}
			return answerChange(ctx, out, hub, change, s.wait, newNarrator(out.progress))
		}),
	}
	s.flags(cmd)
	cmd.Flags().BoolVar(&approve, "approve", false, "approve its edits to the contract and to protected paths, as an operator")
	return cmd
}

func reviewed(change wire.ChangeDetail) bool { return change.Reason.Code != proof.CodeReceived }

// approveOwn approves a change if review's first look asks for an operator.
func approveOwn(ctx context.Context, hub *client.Client, change wire.ChangeDetail) (wire.ChangeDetail, error) {
	change, err := hub.Follow(ctx, change, reviewed)
	if err != nil || change.Reason.Code != proof.CodeApprovalRequired {
		return change, err
	}
	approved, err := hub.Approve(ctx, change.ID, wire.Note{})
	if err != nil {
		return change, err
	}
	return approved, nil
}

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
