package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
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
