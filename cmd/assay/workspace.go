package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/local"
)

// minSlots lets a test that only waits share even a one-core host.
const minSlots = 2

func findCacheDir() (string, error) {
	if dir := os.Getenv("ASSAY_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", proof.Errorf(proof.Usage, proof.CodeBadUsage, "there is no folder for caches (%w): set ASSAY_CACHE_DIR", err)
	}
	return filepath.Join(dir, "assay"), nil
}

// toolchainsDir lets a worker use the standard libraries that local runs
// compiled, in which no repository has a say. Empty, it compiles its own.
func toolchainsDir() string {
	dir, err := findCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "runner", "toolchains")
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return ""
	}
	return dir
}

// openWorkspace opens the working tree that holds the current folder.
func openWorkspace(ctx context.Context) (*local.Workspace, error) {
	config := local.Config{Dir: ".", Trunk: cmp.Or(os.Getenv("ASSAY_TRUNK"), os.Getenv("GITHUB_BASE_REF"))}
	var err error
	if config.CacheDir, err = findCacheDir(); err != nil {
		return nil, err
	}
	slots := cmp.Or(os.Getenv("ASSAY_SLOTS"), strconv.Itoa(max(minSlots, runtime.GOMAXPROCS(0))))
	if config.Slots, err = strconv.Atoi(slots); err != nil || config.Slots < 1 {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "ASSAY_SLOTS is %q, and must be a number from 1", slots)
	}
	return local.Open(ctx, config)
}

// inWorkspace is the body of a command that needs a working tree.
func inWorkspace(body func(context.Context, *local.Workspace) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		workspace, err := openWorkspace(cmd.Context())
		if err != nil {
			return err
		}
		return body(cmd.Context(), workspace)
	}
}

func jobsFlag(cmd *cobra.Command, options *local.Options) {
	cmd.Flags().VarP((*positive)(&options.Jobs), "jobs", "j", "most units to run at once (default: the host's slots)")
}
