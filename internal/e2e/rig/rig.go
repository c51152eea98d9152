// Package rig drives the built assay binary for end-to-end tests, on real
// PostgreSQL, NATS, git and sandboxes. Each project that it makes is audited
// when its test ends.
package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

// Patience is how long a test waits for anything. It only turns a hang into a failure.
// Inside a gate each run compiles Go's library afresh, which takes minutes on a busy machine.
const Patience = 5 * time.Minute

// build compiles the binary once. Its path stays the same for a checkout, so
// go skips the link when nothing has changed. ASSAY_TEST_BINARY names one to use instead.
var build = sync.OnceValues(func() (string, error) {
	if prebuilt := os.Getenv("ASSAY_TEST_BINARY"); prebuilt != "" {
		return prebuilt, nil
	}
	root, rootErr := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	cache, cacheErr := os.UserCacheDir()
	dir := filepath.Join(cache, "assay-tests", "bin", proof.DigestOf(root).Hex()[:12])
	if err := errors.Join(rootErr, cacheErr, os.MkdirAll(dir, 0o755)); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	binary := filepath.Join(dir, "assay")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/assay")
	cmd.Dir = strings.TrimSpace(string(root))
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
})

// Binary is the path of the assay under test.
func Binary(t testing.TB) string {
	t.Helper()
	testenv.Need(t, "git", "bwrap")
	binary, err := build()
	Must(t, err)
	return binary
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Env isolates a command from the host's logins and git configuration, with its state under dir.
func Env(t testing.TB, dir string) []string {
	t.Helper()
	cache := filepath.Join(dir, "cache")
	// Go's standard library is compiled once for all tests.
	link, toolchains := filepath.Join(cache, "runner", "toolchains"), testenv.Toolchains(t)
	Must(t, errors.Join(os.MkdirAll(toolchains, 0o700), os.MkdirAll(filepath.Dir(link), 0o700)))
	if err := os.Symlink(toolchains, link); !errors.Is(err, os.ErrExist) {
		Must(t, err)
	}
	host := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "ASSAY_") && !strings.HasPrefix(entry, "ASSAY_POSTGRES_BIN=")
	})
	return slices.Concat(host, gittest.Env, []string{"XDG_STATE_HOME=" + filepath.Join(dir, "state"), "ASSAY_CACHE_DIR=" + cache})
}

// Output is what a command did.
type Output struct {
	Code           int
	Stdout, Stderr string
	t              testing.TB
	args           []string
}

// Run runs assay in a folder, and waits for it.
func Run(t testing.TB, dir string, env []string, args ...string) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &stdout, &stderr
	Must(t, cmd.Start())
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop() // It then shows as exit -1.
	_ = cmd.Wait()                                                           // The exit code says it all.
	return Output{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), t: t, args: args}
}

func (o Output) String() string {
	return fmt.Sprintf("assay %s: exit %d\n%s%s", strings.Join(o.args, " "), o.Code, o.Stdout, o.Stderr)
}

// Exits requires an exit code.
func (o Output) Exits(code int) Output {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("want exit %d from %s", code, o)
	}
	return o
}

// Says requires each text, on either stream.
func (o Output) Says(texts ...string) Output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Fatalf("want %q from %s", text, o)
		}
	}
	return o
}

// Refuses requires an exit code, and a reason code in the JSON answer.
func (o Output) Refuses(exit int, code proof.Code) Output {
	o.t.Helper()
	if got := Decode[struct{ Reason proof.Reason }](o.Exits(exit)).Reason.Code; got != code {
		o.t.Fatalf("want reason %s from %s", code, o)
	}
	return o
}

// Decode reads the one JSON document on a command's stdout.
func Decode[T any](o Output) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), &value); err != nil {
		o.t.Fatalf("%v in %s", err, o)
	}
	return value
}

// Eventually waits for a condition that sends no signal.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
