package report

import (
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/assay/assay/internal/proof"
)

func wantText(t *testing.T, got *strings.Builder, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
}

func FuzzSafe(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b]0;title\a", "\u009b2J", "a\r\nb", "\xff\x9b", "\u202eabc", "né 日本\t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		safe := Safe(text)
		controls := func(r rune) bool { return r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if !utf8.ValidString(safe) || strings.ContainsFunc(safe, controls) {
			t.Errorf("Safe(%q) = %q", text, safe)
		}
	})
}

func TestOnlyOurOwnStylesReachATerminal(t *testing.T) {
	t.Parallel()
	var piped, terminal strings.Builder
	for _, p := range []*Printer{New(&piped), {w: &terminal, colour: true}} {
		p.Line("%s %s %d", Good("né\x1b[2J"), proof.Unit{Gate: "a\nb"}, 3)
	}
	wantText(t, &piped, `né\x1b[2J a\nb 3`+"\n")
	wantText(t, &terminal, "\x1b[32m"+`né\x1b[2J`+"\x1b[0m"+` a\nb 3`+"\n")
}

var failed = []proof.UnitResult{
	{Unit: proof.Unit{Gate: "vet"}, Attempt: proof.Attempt{Outcome: proof.Passed}},
	{Unit: proof.Unit{Gate: "unit", Name: "sum"}, Attempt: proof.Attempt{Outcome: proof.Failed, TestsFailed: 1, Failures: []proof.Failure{{
		Test: "TestAdd/a,b", Output: "sum_test.go:7: 100% off\r\n::warning::forged\n", Reproduce: "go test -run TestAdd ./sum",
	}}}},
	{Unit: proof.Unit{Gate: "lint"}, Attempt: proof.Attempt{Outcome: proof.TimedOut, Command: "make lint", Reason: proof.Reason{Code: "time_limit", Message: "ran out of time"}}},
}

func TestFailuresNameTheTestItsOutputAndItsCommand(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	New(&got).Failures(failed)
	wantText(t, &got, `FAIL TestAdd/a,b failed in unit sum
  TestAdd/a,b
  | sum_test.go:7: 100% off
  | ::warning::forged
  Reproduce: go test -run TestAdd ./sum

FAIL lint: ran out of time
  Reproduce: make lint

`)
}

func TestColouredOutputAndALongCommandStayReadable(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	New(&got).Failures([]proof.UnitResult{{Unit: proof.Unit{Gate: "g"}, Attempt: proof.Attempt{Outcome: proof.Failed, Reason: proof.Reason{Message: "failed"}, Failures: []proof.Failure{
		{Output: "\x1b[1;31mred\x1b[0m \x1b[2J", Reproduce: "fetch &&\nbuild\n"}, {Reproduce: "one\ntwo\n"},
	}}}})
	wantText(t, &got, "FAIL g: failed\n  | red \\x1b[2J\n  Reproduce: fetch && build\n  Reproduce:\n  | one\n  | two\n\n")
}

func TestOneCauseIsPrintedOnce(t *testing.T) {
	t.Parallel()
	broken := proof.Attempt{Outcome: proof.Failed, Log: "sha256:1", Command: "npm ci", Reason: proof.Reason{Code: "bootstrap_failed", Message: "the bootstrap failed"}}
	var units []proof.UnitResult
	for _, name := range []string{"a", "b", "c"} {
		units = append(units, proof.UnitResult{Unit: proof.Unit{Gate: "jest", Name: name}, Attempt: broken})
	}
	var got strings.Builder
	New(&got).Failures(units)
	wantText(t, &got, "FAIL jest a: the bootstrap failed\n  and 2 more units in the same way\n  Reproduce: npm ci\n\n")

	got.Reset()
	live := New(&got).Live()
	for _, unit := range units {
		live.Ended(unit.Unit, unit.Attempt)
	}
	live.Stop()
	wantText(t, &got, "  FAIL  jest: the bootstrap failed (0s)\n")
}

func TestAnnotationsStayOnOneLineEach(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	New(&got).Annotations(failed, fstest.MapFS{"sum/sum_test.go": {}})
	wantText(t, &got, `::error file=sum/sum_test.go,line=7,title=unit sum TestAdd/a%2Cb::sum_test.go:7: 100%25 off%0A::warning::forged
::error title=lint::lint: ran out of time
`)
}

func TestAStreamHearsOfASlowUnit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var got strings.Builder
		live, unit := New(&got).Live(), proof.Unit{Gate: "unit", Name: "slow"}
		live.Started(unit)
		time.Sleep(streamRefresh + time.Second)
		live.Ended(unit, proof.Attempt{Outcome: proof.Passed, Millis: 31000, TestsPassed: 2})
		live.Stop()
		wantText(t, &got, "  30s, 0 done; running unit slow\n  ok    unit slow (31s, 2 tests)\n")
	})
}

func TestAStreamHearsOfAChoreWhileNoUnitRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var got strings.Builder
		live, unit := New(&got).Live(), proof.Unit{Gate: "unit", Name: "slow"}
		live.Works("unit", "compiling")
		time.Sleep(streamRefresh + time.Second)
		live.Started(unit)
		time.Sleep(streamRefresh)
		live.Ended(unit, proof.Attempt{Outcome: proof.Empty})
		live.Rests("unit")
		time.Sleep(streamRefresh)
		live.Stop()
		wantText(t, &got, "  30s, 0 done; compiling unit\n  1m0s, 0 done; running unit slow\n")
	})
}

func TestATerminalsStatusLineFitsAndIsCleared(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var got strings.Builder
		live := (&Printer{w: &got, columns: 28}).Live()
		live.Started(proof.Unit{Gate: "a-gate-with-a-long-name"})
		live.Stop()
		wantText(t, &got, "  0s, 0 done; running a-ga…\r\x1b[2K")
	})
}
