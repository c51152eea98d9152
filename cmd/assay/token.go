package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

var tokenColumns = []string{"ID", "NAME", "ROLE", "REPOS", "ENDS"}

func tokenRow(t wire.Token) []string {
	ends := "never"
	if t.RevokedAt != nil {
		ends = "revoked"
	} else if t.ExpiresAt != nil {
		ends = t.ExpiresAt.Local().Format(time.DateTime)
	}
	return []string{strconv.FormatInt(t.ID, 10), t.Name, string(t.Role), cmp.Or(strings.Join(t.Repos, ","), "all"), ends}
}

func tokenCommand(out *output) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke tokens, as an admin"}
	cmd.AddCommand(createTokenCommand(out), &cobra.Command{
		Use: "list", Short: "List tokens", Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			tokens, err := hub.Tokens(ctx)
			if err != nil {
				return err
			}
			return printList(out, tokens, "There is no token.", tokenColumns, tokenRow)
		}),
	}, &cobra.Command{
		Use: "revoke ID", Short: "End a token at once", Args: cobra.ExactArgs(1),
		RunE: withHub(func(ctx context.Context, hub *client.Client, args []string) error {
			id, err := parseID("a token", args[0])
			if err != nil {
				return err
			}
			token, err := hub.RevokeToken(ctx, id)
			if err != nil {
				return err
			}
			return out.print(token, func(p *report.Printer) { p.Table("", [][]string{tokenColumns, tokenRow(token)}) })
		}),
	})
	return cmd
}

func createTokenCommand(out *output) *cobra.Command {
	var request wire.NewToken
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Print a new token for a person or an agent", Args: cobra.ExactArgs(1),
		RunE: withHub(func(ctx context.Context, hub *client.Client, args []string) error {
			if lifetime < time.Second {
				return proof.Errorf(proof.Usage, proof.CodeBadUsage, "--lifetime must be at least 1s")
			}
			request.Name, request.Seconds = args[0], int64(lifetime.Seconds())
			secret, err := hub.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			return out.print(secret, func(p *report.Printer) { p.Line("%s", secret.Token) })
		}),
	}
	cmd.Flags().StringVar((*string)(&request.Role), "role", string(wire.Submit), "read, submit, operate or admin")
	cmd.Flags().StringSliceVar(&request.Repos, "repo", nil, "limit the token to the repository with this `NAME`")
	cmd.Flags().DurationVar(&lifetime, "lifetime", wire.DefaultTokenLifetime, "how long the token lasts")
	return cmd
}
