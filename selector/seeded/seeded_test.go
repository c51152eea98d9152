package seeded

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/selector"
	"github.com/assay/assay/worker/runner"
)

var (
	repository = flag.String("repo", "", "a Go repository whose suite passes at HEAD")
	count      = flag.Int("faults", 50, "how many faults that the full suite catches to seed")
	seed       = flag.Uint64("seed", 1, "the seed for choosing faults")
	only       = flag.String("kinds", "", "the kinds of fault to seed, with commas between; all by default")
	limit      = flag.Duration("limit", time.Minute, "how long a package's tests may take, as a fault can make them loop")
	children   = flag.String("subprocess", "", "a pattern for the source files that tests run as a subprocess")
)

// Vet is off, so that only a failing test catches a fault.
const gates = "version: 1\ngates: [{name: unit, runner: go, args: [-vet=off], timeout: %s, limits: {memory: 1GiB, log: 32MiB}}]"

// giveUpAfter is how many faults of a kind may go unnoticed in a row before that kind is dropped.
const giveUpAfter = 8

type experiment struct {
	*gittest.Repo
	t       *testing.T
	runner  *runner.Runner
	base    proof.Commit
	input   selector.Input
	request runner.Request
}

// TestSelectedTestsCatchSeededFaults takes the kinds of fault in turn. The
// selected tests run first; if they pass, the full suite must pass too.
func TestSelectedTestsCatchSeededFaults(t *testing.T) {
	if *repository == "" {
		t.Skip("name a repository with -repo")
	}
	e := begin(t)
	faults, err := possibleFaults(e.input.Base, strings.Fields(*children))
	e.must(err)
	random := rand.New(rand.NewPCG(*seed, 0))
	kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(k kind) bool { return *only != "" && !strings.Contains(*only, string(k)) })
	for _, k := range kinds {
		random.Shuffle(len(faults[k]), func(i, j int) { faults[k][i], faults[k][j] = faults[k][j], faults[k][i] })
	}
	unnoticed := make(map[kind]int)
	for found := 0; found < *count && len(kinds) > 0; {
		k := kinds[0]
		if e.try(k, faults[k][0]) {
			found, unnoticed[k] = found+1, 0
		} else {
			unnoticed[k]++
		}
		if kinds, faults[k] = kinds[1:], faults[k][1:]; len(faults[k]) > 0 && unnoticed[k] < giveUpAfter {
			kinds = append(kinds, k)
		}
	}
}

func begin(t *testing.T) *experiment {
	testenv.Need(t, "bwrap", "go")
	e := &experiment{Repo: gittest.Clone(t, *repository), t: t}
	parsed, err := contract.Parse(fmt.Appendf(nil, gates, *limit))
	e.must(err)
	e.runner, err = runner.New(t.Context(), runner.Config{Dir: testenv.SandboxDir(t), Toolchains: testenv.Toolchains(t), Private: true})
	e.must(err)
	e.base = proof.Commit(e.Git("rev-parse", "HEAD"))
	e.input = selector.Input{Contract: parsed, Facts: selector.NewFacts()}
	e.request = runner.Request{Repo: e.Repo.Repo, Contract: parsed, Attempts: 1}
	e.moveTo(e.base)
	e.input.Base = e.input.Head
	if red := e.run(proof.PhasePublication); red != nil {
		t.Fatalf("the suite fails with no fault: %+v", red)
	}
	e.input.Map, err = e.runner.RecordMap(t.Context(), e.request, nil)
	e.must(err)
	t.Logf("recorded %d tests at %s in %d bytes", e.input.Map.Tests(), e.base.Short(), len(e.input.Map.Encode()))
	return e
}

// try seeds one fault, and reports whether it compiles and the full suite catches it.
func (e *experiment) try(k kind, f fault) bool {
	content, err := e.ReadBlob(f.file.Blob)
	e.must(err)
	e.moveTo(e.SaveOn(e.base, "Seed a fault", gittest.Files{f.file.Path: f.apply(content)}))
	red := e.run(proof.PhaseSanity)
	plan, outcome := e.request.Plan, "caught"
	if red == nil && plan.Scope != proof.ScopeFull {
		if red, outcome = e.run(proof.PhasePublication), "MISSED"; red != nil {
			// A flaky test is not a miss.
			red = e.run(proof.PhasePublication)
		}
	}
	switch {
	case red == nil:
		outcome = "unnoticed"
	case red.Reason.Code == proof.CodeBuildFailed && outcome == "caught":
		outcome = "does not compile"
	case red.Outcome == proof.TimedOut && outcome == "caught":
		// A busy machine could be the cause, so it earns no credit.
		outcome = "timed out"
	case outcome == "MISSED":
		e.t.Errorf("%s, which this plan did not show: %s", red.Explain().Message, proof.Encode(plan.Steps))
	}
	e.t.Logf("%s | %s | %s | %d of %d tests | %s", outcome, k, plan.Scope, e.testsIn(plan), e.input.Map.Tests(), f.describe(content))
	return outcome == "caught" || outcome == "MISSED"
}

func (e *experiment) moveTo(commit proof.Commit) {
	var err error
	e.request.Commit = commit
	e.input.Head, err = e.SnapshotOf(commit)
	e.must(err)
}

// run returns a unit that failed, if one did.
func (e *experiment) run(phase proof.Phase) *proof.UnitResult {
	var err error
	e.input.Phase = phase
	e.request.Plan, err = selector.Select(e.input)
	e.must(err)
	result, err := e.runner.Run(e.t.Context(), e.request)
	e.must(err)
	if red := result.Red(); len(red) > 0 {
		return &red[0]
	}
	return nil
}

func (e *experiment) testsIn(plan proof.Plan) int {
	total := 0
	for _, step := range plan.Steps {
		total += len(step.Only)
		if unit := e.input.Map.Gates[step.Gate].Units[step.Name]; unit != nil && !step.CompileOnly && len(step.Only) == 0 {
			total += len(unit.Tests)
		}
	}
	return total
}

func (e *experiment) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}
