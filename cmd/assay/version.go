package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/report"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is set by `make release`. Any other build has the version that go gave its module.
var release string

func buildInfo() build {
	var module string
	if stamped, ok := debug.ReadBuildInfo(); ok {
		module = stamped.Main.Version
	}
	return build{Version: cmp.Or(release, module, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func versionCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := buildInfo()
			return out.print(info, func(p *report.Printer) { p.Line("assay %s %s %s", info.Version, info.Go, info.Platform) })
		},
	}
}
