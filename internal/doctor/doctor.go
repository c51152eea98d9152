// Package doctor checks that a machine, a clone and a hub are fit for Assay,
// and says how to mend what is not. It changes nothing but its own caches.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/runner"
)

// Status is how a check came out.
type Status string

// The statuses. Only Failed makes the whole examination fail.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Code and Class are those of the error behind the finding, if there is one.
	Code  proof.Code  `json:"code,omitempty"`
	Class proof.Class `json:"-"`
}

func found(name string, status Status, format string, args ...any) Check {
	return Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...), Class: proof.Infrastructure}
}

func broken(name string, status Status, err error) Check {
	explained := proof.Explain(err)
	return Check{Name: name, Status: status, Detail: explained.Message, Code: explained.Code, Class: explained.Class}
}

// Machine checks this machine, and the clone that holds dir, if one does.
func Machine(ctx context.Context, dir, cacheDir string) []Check {
	checks := []Check{checkGit(ctx), checkPostgres()}
	r, err := runner.New(ctx, runner.Config{Dir: filepath.Join(cacheDir, "runner"), Private: true})
	if err != nil {
		return append(checks, broken("cache", Failed, err))
	}
	sandbox := found("sandbox", OK, "it passes its self-test")
	if err := r.SelfTest(ctx); err != nil {
		sandbox = broken("sandbox", Failed, err)
	}
	checks = append(checks, checkDisk(cacheDir), sandbox)
	c, loaded := checkContract(ctx, dir)
	if checks = append(checks, loaded); c == nil {
		return checks
	}
	if _, err := r.Environment(ctx, c); err != nil {
		return append(checks, broken("tools", Failed, err))
	}
	return append(checks, found("tools", OK, "the sandbox has all that the contract names"))
}

func checkGit(ctx context.Context) Check {
	version, err := git.Version(ctx)
	if err != nil {
		return found("git", Failed, "%v", err)
	}
	return found("git", OK, "%s", version)
}

func checkPostgres() Check {
	bin, err := postgres.Programs()
	if err == nil {
		_, err = exec.LookPath(filepath.Join(bin, "initdb"))
	}
	if err != nil {
		return broken("postgres", Warning, fmt.Errorf("only `assay up` needs it: %w", err))
	}
	return found("postgres", OK, "`assay up` would use %s", bin)
}

// lowDisk is about what one warm build cache takes.
const lowDisk = 2 << 30

func checkDisk(dir string) Check {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return broken("disk", Warning, err)
	}
	free := float64(disk.Bavail) * float64(disk.Bsize)
	if free < lowDisk {
		return found("disk", Warning, "only %.1f GiB is free for %s: free some, or set ASSAY_CACHE_DIR", free/(1<<30), dir)
	}
	return found("disk", OK, "%.0f GiB is free for %s", free/(1<<30), dir)
}

func checkContract(ctx context.Context, dir string) (*contract.Contract, Check) {
	clone, err := git.Open(ctx, dir)
	if err != nil {
		return nil, broken("contract", Skipped, err)
	}
	source, err := os.ReadFile(filepath.Join(clone.Dir, contract.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, found("contract", Warning, "this clone has no %s: `assay init` writes one", contract.Path)
	}
	var c *contract.Contract
	if err == nil {
		c, err = contract.Parse(source)
	}
	if err != nil {
		return nil, broken("contract", Failed, err)
	}
	return c, found("contract", OK, "%s is valid", contract.Path)
}
