package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/app"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/report"
)

func backupCommand(out *output) *cobra.Command {
	return holdingsCommand(out, "backup", "Copy a hub's database and key to a new folder", app.Holdings.Backup,
		"The backup is in %s. It holds the hub's private key: guard it as you do the hub.")
}

func restoreCommand(out *output) *cobra.Command {
	return holdingsCommand(out, "restore", "Fill a new data folder or an empty database from a backup", app.Holdings.Restore,
		"Restored from %s. Start the hub; workers return by themselves.")
}

func holdingsCommand(out *output, name, short string, do func(app.Holdings, context.Context, string) error, done string) *cobra.Command {
	var h app.Holdings
	cmd := &cobra.Command{
		Use: name + " DIR", Short: short, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := do(h, cmd.Context(), args[0]); err != nil {
				return err
			}
			return out.print(struct {
				Backup string `json:"backup"`
			}{args[0]}, func(p *report.Printer) { p.Line(done, args[0]) })
		},
	}
	holdingsFlags(cmd, &h)
	return cmd
}

func rotateHubKeyCommand(out *output) *cobra.Command {
	var h app.Holdings
	cmd := &cobra.Command{
		Use: "rotate", Short: "Replace the key of stopped hubs, and revoke the old one", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := h.RotateKey(cmd.Context())
			if err != nil {
				return err
			}
			return out.print(key, func(p *report.Printer) {
				p.Line("%s now holds key %s. The earlier ones are revoked, and what they signed until now still verifies.", key.File, key.ID)
				p.Next("start the hub. If you run NATS yourself, first set its auth_callout issuer to %s, and copy the key to every hub.", key.Issuer)
			})
		},
	}
	holdingsFlags(cmd, &h)
	return cmd
}

func holdingsFlags(cmd *cobra.Command, h *app.Holdings) {
	cmd.PreRun = func(*cobra.Command, []string) { h.Database = cmp.Or(h.Database, os.Getenv("ASSAY_DATABASE")) }
	cmd.Flags().StringVar(&h.Data, "data", client.DefaultDataDir(), "the hub's data `DIR`")
	cmd.Flags().StringVar(&h.Database, "database", "", "PostgreSQL's `URL` (default $ASSAY_DATABASE, or the one in --data)")
	cmd.Flags().StringVar(&h.KeyFile, "key", "", "the hub's private key `FILE` (default: hub.key in --data)")
}
