// Package git runs the git binary, and reads trees and blobs without a
// checkout. Text from users reaches git only after "--" or "--end-of-options".
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/internal/proof"
)

// Repo is a repository on disk. It is safe for concurrent use.
type Repo struct {
	// Dir is the top of the working tree, or the bare repository itself.
	Dir string
	// CommonDir holds the objects and refs, which linked working trees share.
	CommonDir string
	env       []string
	// settings counts those that WithConfig has put in env.
	settings int
	login    Login
	// patience, unless zero, is how long a remote may take to list its refs.
	patience time.Duration
	// detached gives each command a session of its own, which ends with it.
	detached bool
	objects  *objectReader
	latest   *latestListing
	// fetching admits one FetchBranch at a time: two that update the same ref fail each other.
	fetching *semaphore.Weighted
}

// Open finds the working tree that holds dir. It honours the user's own git configuration.
func Open(ctx context.Context, dir string) (*Repo, error) {
	out, err := (&Repo{Dir: dir}).Run(ctx, "rev-parse", "--path-format=absolute", "--show-object-format", "--show-toplevel", "--git-common-dir")
	if err != nil {
		return nil, proof.Errorf(proof.Usage, proof.CodeNotARepository, "this command needs a git working tree: %w", err)
	}
	format, paths, _ := strings.Cut(out, "\n")
	if format != "sha1" {
		return nil, proof.Errorf(proof.Usage, proof.CodeNotARepository, "this repository's object ids are %s, and Assay reads only sha1", format)
	}
	top, common, _ := strings.Cut(paths, "\n")
	return newRepo(top, common), nil
}

func newRepo(dir, common string) *Repo {
	return &Repo{Dir: dir, CommonDir: common, objects: newObjectReader(common), latest: new(latestListing), fetching: semaphore.NewWeighted(1)}
}

// bareConfig keeps the host's settings from running hooks, signing commits or
// detaching processes in a repository that Assay owns.
const bareConfig = `[core]
	repositoryformatversion = 0
	bare = true
	hooksPath = /dev/null
	attributesFile = /dev/null
	autocrlf = false
	fsmonitor = false
[gc]
	autoDetach = false
[maintenance]
	auto = false
[commit]
	gpgSign = false
[push]
	gpgSign = false
	followTags = false
[uploadpack]
	allowAnySHA1InWant = true
`

// OpenBare opens a bare repository that Assay owns, creating it if it is missing.
func OpenBare(_ context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// Unlike git init, this can race with itself, and no setting of the host's changes the format.
	for _, folder := range []string{"objects/info", "objects/pack", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	r := newRepo(dir, dir).With("GIT_DIR="+dir, "GIT_TERMINAL_PROMPT=0")
	config := filepath.Join(dir, "config")
	if current, _ := os.ReadFile(config); string(current) == bareConfig {
		return r, nil
	}
	if err := renameio.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600); err != nil {
		return nil, err
	}
	return r, renameio.WriteFile(config, []byte(bareConfig), 0o600)
}

// With returns the same repository with more environment variables for git.
func (r *Repo) With(env ...string) *Repo {
	with := *r
	with.env = slices.Concat(r.env, env)
	return &with
}

// WithConfig returns the same repository with one more setting. It travels in the
// environment, where other users cannot read it, after any that the host puts there.
func (r *Repo) WithConfig(key, value string) *Repo {
	n, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // It is usually unset.
	n += r.settings
	with := r.With(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value), fmt.Sprint("GIT_CONFIG_COUNT=", n+1))
	with.settings++
	return with
}

// inheritedState names what git exports to a hook. Left in place, it would
// point our commands at the hook's repository, index, history or attributes.
var inheritedState = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
	"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_ATTR_SOURCE",
}

// Command prepares git for a caller that needs its streams.
func (r *Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.Dir
	host := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(inheritedState, name)
	})
	cmd.Env = slices.Concat(host, []string{"LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1"}, r.env)
	// A transport helper can outlive a cancelled git and hold its pipes open.
	cmd.WaitDelay = 2 * time.Second
	// Killed outright, git would leave its lock files behind.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if r.detached {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	}
	return cmd
}

// ExitError is a git command that ran and failed.
type ExitError struct {
	Command string
	Status  int
	Stderr  string
}

func (e *ExitError) Error() string { return fmt.Sprintf("git %s: %s", e.Command, e.Stderr) }

// Exited reports whether err is git exiting with that status.
func Exited(err error, status int) bool {
	exit, ok := errors.AsType[*ExitError](err)
	return ok && exit.Status == status
}

// Run returns git's output without its last newline, even when git fails.
func (r *Repo) Run(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.Pipe(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Pipe runs git between two streams, either of which may be nil.
func (r *Repo) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("git %s: %w", args[0], context.Cause(ctx))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &ExitError{Command: args[0], Status: exit.ExitCode(), Stderr: Redact(strings.TrimSpace(stderr.String()))}
	}
	return err
}
