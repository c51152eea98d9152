package main

import (
	"bufio"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/report"
)

func loginCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use: "login URL", Short: "Save a hub and a token, which is read from standard input", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token := readSecret(out)
			hub, err := client.New(args[0], token)
			if err != nil {
				return err
			}
			info, err := hub.Info(cmd.Context())
			if err == nil {
				err = client.Login{Hub: hub.URL(), Token: token}.Save(client.LoginPath())
			}
			if err != nil {
				return err
			}
			return out.print(info.Caller, func(p *report.Printer) {
				p.Line("Logged in to %s as %s, with the %s role.", hub.URL(), report.Bold(info.Caller.Name), info.Caller.Role)
			})
		},
	}
}

// readSecret reads a line, unseen on a terminal. If that fails, the hub refuses the empty token.
func readSecret(out *output) string {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		out.progress.Line("Paste the token, then press Enter:")
		secret, _ := term.ReadPassword(stdin)
		return strings.TrimSpace(string(secret))
	}
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return strings.TrimSpace(line)
}
