package main

import (
	"cmp"
	"log/slog"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/app"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/worker/sandbox"
)

const mostSlots = 1024

// newLogger writes to stderr, at the level in ASSAY_LOG: debug, info, warn or error. ASSAY_LOG_FORMAT may be json.
func newLogger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv("ASSAY_LOG"))) // Anything else leaves it at info.
	options := &slog.HandlerOptions{Level: level}
	if os.Getenv("ASSAY_LOG_FORMAT") == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func servingFlags(cmd *cobra.Command, out *output, s *app.Serving) {
	cmd.Flags().StringVar(&s.Data, "data", client.DefaultDataDir(), "the `DIR` for keys, tokens and caches")
	cmd.Flags().StringVar(&s.Listen, "listen", client.DefaultAddress, "the `ADDR` of the API")
	cmd.Flags().StringVar(&s.PublicURL, "public-url", os.Getenv("ASSAY_PUBLIC_URL"), "the `URL` at which people and forges reach the hub (default $ASSAY_PUBLIC_URL, or else --listen)")
	cmd.Flags().StringVar(&s.TLSCert, "tls-cert", os.Getenv("ASSAY_TLS_CERT"), "the PEM `FILE` of the certificate to serve (default $ASSAY_TLS_CERT)")
	cmd.Flags().StringVar(&s.TLSKey, "tls-key", os.Getenv("ASSAY_TLS_KEY"), "the PEM `FILE` of that certificate's key (default $ASSAY_TLS_KEY)")
	cmd.Flags().DurationVar(&s.Retention, "retention", hub.DefaultRetention, "how long logs and old jobs are kept; evidence behind a verdict is kept for good")
	s.Quota = hub.DefaultQuota
	cmd.Flags().Var((*byteSize)(&s.Quota), "quota", "how much each repository may hold of logs, artifacts and packs, before its oldest go early")
	s.RequestRate = wire.DefaultRequestRate
	cmd.Flags().Var((*positive)(&s.RequestRate), "rate-limit", "how many requests a second each token may make")
	s.Log, s.Release = newLogger(), buildInfo().Version
	s.Ready = func(address app.Address) {
		_ = out.print(address, func(p *report.Printer) { // The hub serves whether or not anyone reads this.
			p.Line("%s %s", report.Good("Assay is ready at"), address.Hub)
			if address.Data != client.DefaultDataDir() {
				p.Line("  export ASSAY_HUB=%s ASSAY_TOKEN=$(cat %s)", address.Hub, sandbox.Join(address.TokenFile))
			}
			p.Next("in another terminal, run `assay init` in your clone. Ctrl-C stops Assay.")
		})
	}
}

func slotsFlag(cmd *cobra.Command, slots *int) {
	cmd.Flags().IntVar(slots, "slots", max(minSlots, runtime.GOMAXPROCS(0)), "how many jobs run at once")
}

func checkSlots(slots, fewest int) error {
	if slots < fewest || slots > mostSlots {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "--slots must be from %d to %d", fewest, mostSlots)
	}
	return nil
}

func upCommand(out *output) *cobra.Command {
	var o app.UpOptions
	cmd := &cobra.Command{
		Use: "up", Short: "Run a hub, NATS, PostgreSQL and a worker on this machine", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkSlots(o.Slots, 0); err != nil {
				return err
			}
			o.Toolchains = toolchainsDir()
			return app.Up(cmd.Context(), o)
		},
	}
	servingFlags(cmd, out, &o.Serving)
	slotsFlag(cmd, &o.Slots)
	cmd.Flags().Uint16Var(&o.NATSPort, "nats-port", 0, "the `PORT` at which workers reach NATS (default: any that is free)")
	return cmd
}

func hubCommand(out *output) *cobra.Command {
	var o app.HubOptions
	cmd := &cobra.Command{
		Use: "hub", Short: "Run a hub on your own PostgreSQL and NATS", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Database, o.NATS = cmp.Or(o.Database, os.Getenv("ASSAY_DATABASE")), cmp.Or(o.NATS, os.Getenv("ASSAY_NATS"))
			if o.Database == "" || o.NATS == "" {
				return proof.Errorf(proof.Usage, proof.CodeBadUsage, "a hub needs --database and --nats, or ASSAY_DATABASE and ASSAY_NATS. `assay up` needs neither.")
			}
			return app.Hub(cmd.Context(), o)
		},
	}
	servingFlags(cmd, out, &o.Serving)
	cmd.Flags().StringVar(&o.Database, "database", "", "PostgreSQL's `URL` (default $ASSAY_DATABASE)")
	cmd.Flags().StringVar(&o.NATS, "nats", "", "NATS's `URL`s, with commas between (default $ASSAY_NATS)")
	cmd.Flags().StringVar(&o.WorkerNATS, "worker-nats", "", "the `URL`s at which workers reach NATS, if they differ")
	cmd.Flags().StringVar(&o.KeyFile, "key", "", "the private key `FILE` that this database's hubs share (default: hub.key in --data)")
	cmd.AddCommand(rotateHubKeyCommand(out), &cobra.Command{
		Use: "issuer KEYFILE", Short: "Print the issuer that NATS's auth_callout must name, making the hub's key if it is missing", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			issuer, err := app.Issuer(args[0])
			if err != nil {
				return err
			}
			return out.print(struct {
				Issuer string `json:"issuer"`
			}{issuer}, func(p *report.Printer) { p.Line("%s", issuer) })
		},
	})
	return cmd
}
