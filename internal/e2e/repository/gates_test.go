// Package repository tests the files at the top of Assay's own repository:
// that its gates have one definition, that it can be installed, and that its README works.
package repository

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/testenv"
)

const root = "../../.."

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	rig.Must(t, err)
	return string(content)
}

// run runs a program at the top of the repository, and returns its output.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	testenv.Need(t, program)
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), env...), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

// recipe is what make would run for a target, once the machine is set up.
func recipe(t *testing.T, target string) string {
	t.Helper()
	return run(t, []string{"MAKEFLAGS="}, "make", "--no-print-directory", "--dry-run", "--old-file=setup", target)
}

func gates(t *testing.T) []contract.Gate {
	t.Helper()
	own, err := contract.Parse([]byte(read(t, contract.Path)))
	rig.Must(t, err)
	return own.Gates
}

func TestEachGateIsAMakeTargetWithTheSameCommand(t *testing.T) {
	t.Parallel()
	for _, gate := range gates(t) {
		want := strings.Join(gate.Commands(), "\n")
		if gate.Runner == contract.Go {
			timeout := strings.Replace(gate.Timeout.String(), "m0s", "m", 1)
			want = strings.Join(slices.Concat([]string{"go test -count=1", "-timeout=" + timeout}, gate.Args, []string{"./..."}), " ")
		}
		if got := recipe(t, gate.Name); got != want {
			t.Errorf("`make %s` runs %q, and the contract %q", gate.Name, got, want)
		}
	}
}

func TestCIRunsExactlyTheGates(t *testing.T) {
	t.Parallel()
	var want, got []string
	for _, gate := range gates(t) {
		want = append(want, gate.Name)
	}
	script := read(t, ".ci/run")
	for _, call := range regexp.MustCompile(`(?m)^(?:\.ci/with-docker )?make (.*)$`).FindAllStringSubmatch(script, -1) {
		got = append(got, strings.Fields(call[1])...)
	}
	if !slices.Equal(got, want) {
		t.Errorf(".ci/run makes %q, and the contract's gates are %q", got, want)
	}
	if own := regexp.MustCompile(`\b(go (build|vet|test)|golangci-lint run)\b`).FindString(script); own != "" {
		t.Errorf(".ci/run has a check of its own, %q: make it a gate", own)
	}
}
