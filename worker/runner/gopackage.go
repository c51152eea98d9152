package runner

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// maxOpenTests bounds the tests whose output is kept at once. Any more are still counted.
const maxOpenTests = 4096

// A test binary ends with one of these.
const passLine, failLine = "PASS\n", "FAIL\n"

// packageLog follows the tests of one package. It keeps an excerpt for each
// test that is running, and drops it when the test passes.
type packageLog struct {
	goPackage
	log    *unitLog
	stored proof.Digest
	// began is when go started the package, and building is the time that it waited for the compiler alone.
	began    time.Time
	building time.Duration
	alarm    *time.Timer

	// tap is nil once closed. tapHeld says that a process still had it open then.
	tap                *tappedLog
	wasTapped, tapHeld bool

	tests map[string]*openTest
	// outside is the output of no test, such as TestMain's.
	outside excerpt
	attempt proof.Attempt
	// passes and saidFail are the verdicts that the binary printed: one for each process, unless a TestMain runs its tests twice.
	passes   int
	saidFail bool
	// endedWith is the last of those verdicts, as printed.
	endedWith string
	// firstTook is the time of the first process, and asideTook that of each test of the others.
	firstTook time.Duration
	asideTook map[string]time.Duration
	// summarised says that the last event was go's "ok" line.
	summarised      bool
	timedOut, ended bool
}

type openTest struct {
	output        excerpt
	subtestFailed bool
}

func (p *packageLog) take(event goEvent) {
	test := p.tests[event.Test]
	top := !strings.Contains(event.Test, "/")
	switch event.Action {
	case "run":
		if p.tests == nil {
			p.tests = make(map[string]*openTest)
		}
		if len(p.tests) < maxOpenTests {
			p.tests[event.Test] = new(openTest)
		}
		return
	case "output":
		p.takeOutput(test, event)
		return
	case "pass":
		p.timeAside(event)
		if top {
			p.attempt.TestsPassed++
		}
	case "skip":
		if len(p.attempt.Skipped) < maxSkipped {
			p.attempt.Skipped = append(p.attempt.Skipped, event.Test)
		}
	case "fail":
		if top {
			p.attempt.TestsFailed++
		}
		p.fail(event.Test, cmp.Or(test, new(openTest)))
	case "bench":
	default:
		return
	}
	delete(p.tests, event.Test)
}

func (p *packageLog) takeOutput(test *openTest, event goEvent) {
	_, _ = io.WriteString(p.log, event.Output)
	if event.Test == "" {
		p.takeVerdict(event)
	}
	p.timedOut = p.timedOut || strings.HasPrefix(event.Output, "panic: test timed out after ")
	switch {
	case strings.HasPrefix(event.Output, "=== "):
	case test != nil:
		_, _ = io.WriteString(&test.output, event.Output)
	default:
		_, _ = io.WriteString(&p.outside, event.Output)
	}
}

// takeVerdict believes the testing package over the failures reported so far: a test
// of a test helper may run failing tests on purpose, and go reports those too.
func (p *packageLog) takeVerdict(event goEvent) {
	switch event.Output {
	case failLine:
		p.saidFail, p.endedWith = true, failLine
	case passLine:
		p.endedWith = passLine
		p.passes, p.firstTook = p.passes+1, cmp.Or(p.firstTook, event.Time.Sub(p.began))
		if !p.saidFail && len(p.tests) == 0 {
			p.attempt.Failures, p.attempt.TestsFailed = nil, 0
		}
	}
}

// isOKLine reports whether a line is go's summary of the package's pass.
func (p *packageLog) isOKLine(line string) bool {
	return strings.HasPrefix(line, "ok  \t"+p.importPath+"\t")
}

// timeAside looks at subtests too, as the time of parallel ones is not their parent's.
func (p *packageLog) timeAside(event goEvent) {
	top, _, _ := strings.Cut(event.Test, "/")
	if took, aside := p.asideTook[top]; aside {
		p.asideTook[top] = max(took, event.elapsed())
	}
}

// testTime is what the tests would have taken in one process.
func (p *packageLog) testTime(elapsed time.Duration) time.Duration {
	switch {
	case p.CompileOnly:
		return 0
	case len(p.Aside) == 0:
		return elapsed
	}
	total := p.firstTook
	for _, took := range p.asideTook {
		total += took
	}
	return max(total, elapsed)
}

// fail names the innermost failure. A parent adds to it only what it printed itself, such as a panic.
func (p *packageLog) fail(name string, test *openTest) {
	for i := range name {
		if parent := p.tests[name[:i]]; name[i] == '/' && parent != nil {
			parent.subtestFailed = true
		}
	}
	output := test.output.String()
	if len(p.attempt.Failures) < maxFailures && (!test.subtestFailed || strings.Count(output, "\n") > 1) {
		p.attempt.Failures = append(p.attempt.Failures, proof.Failure{Test: name, Output: output})
	}
}

// verdict judges the package once it has ended. Neither its exit status nor its tests' reports can pass it alone.
func (p *packageLog) verdict(exitedRed bool, g *gateRun) proof.Attempt {
	cutShort := len(p.tests) > 0 && p.passes == 0 && !p.saidFail
	if cutShort {
		p.failOpenTests()
	}
	attempt := p.attempt
	attempt.Outcome = proof.Failed
	switch {
	case p.log.overflowed:
		attempt.Reason = g.logLimit()
	case p.timedOut && exitedRed:
		attempt.Outcome, attempt.Reason = proof.TimedOut, g.limitReason(sandbox.TimeLimit, g.Timeout)
		if cutShort {
			attempt.Reason.Message = attempt.Failures[0].Test + " " + attempt.Reason.Message
		}
	case cutShort && !exitedRed:
		attempt.Reason = proof.Reasonf(proof.CodeExitedEarly, "the test binary exited with status 0 during %s", attempt.Failures[0].Test)
	case len(attempt.Failures) > 0:
		attempt.Reason = proof.Reasonf(proof.CodeTestFailed, "%s failed", attempt.Failures[0].Test)
	case exitedRed:
		attempt.Reason = proof.Reasonf(proof.CodeTestFailed, "the test binary failed outside any test")
	case p.endedWith == failLine:
		// Output with no line end can hide a test's result from go.
		attempt.Reason = proof.Reasonf(proof.CodeTestFailed, "the test binary reported a failure, and exited with status 0")
	case len(p.Aside) > 0 && p.passes <= len(p.Aside):
		attempt.Reason = proof.Reasonf(proof.CodeExitedEarly, "a process of the test binary exited with status 0 and no verdict")
	case attempt.TestsPassed == 0:
		attempt.Outcome = proof.Empty
	default:
		attempt.Outcome = proof.Passed
	}
	if attempt.Outcome.Red() && len(attempt.Failures) == 0 {
		attempt.Failures = []proof.Failure{{Output: p.outside.String()}}
	}
	return attempt
}

// failOpenTests blames the tests that were running when the binary ended. Those
// that printed nothing, and may only have been waiting their turn, come last.
func (p *packageLog) failOpenTests() {
	names := slices.SortedFunc(maps.Keys(p.tests), func(a, b string) int {
		return cmp.Or(cmp.Compare(min(len(p.tests[b].output.head), 1), min(len(p.tests[a].output.head), 1)), strings.Compare(b, a))
	})
	for _, name := range names {
		if !strings.Contains(name, "/") {
			p.attempt.TestsFailed++
		}
		p.fail(name, p.tests[name])
	}
	for i, failure := range p.attempt.Failures {
		p.attempt.Failures[i].Output = cmp.Or(failure.Output, p.outside.String())
	}
}
