package proof

import "time"

// Outcome is how one attempt at a unit ended. A broken machine is not an
// outcome: it is an error, and yields no result.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	// Empty means that the unit built, or is excluded from this build, and had no test to run.
	Empty    Outcome = "empty"
	Failed   Outcome = "failed"
	TimedOut Outcome = "timed_out"
	// NotRun means that an earlier failure cancelled the unit.
	NotRun Outcome = "not_run"
)

// Green reports whether the unit ran and nothing in it failed.
func (o Outcome) Green() bool { return o == Passed || o == Empty }

// Red reports whether the unit ran and failed.
func (o Outcome) Red() bool { return o == Failed || o == TimedOut }

// Failure is one failed test, or a failure of the unit as a whole when Test is empty.
type Failure struct {
	Test string `json:"test,omitempty"`
	// Output is a bounded excerpt of the test's own output; the log has the rest.
	Output string `json:"output,omitempty"`
	// Reproduce is a shell command that runs the test again.
	Reproduce string `json:"reproduce,omitempty"`
}

// Attempt is one run of a unit.
type Attempt struct {
	Outcome Outcome `json:"outcome"`
	// Reason says why the outcome is not green.
	Reason  Reason `json:"reason,omitzero"`
	Command string `json:"command,omitempty"`
	// Millis is the unit's wall time, building included.
	Millis int64 `json:"ms"`
	// TestMillis is the time spent running tests, where the tool reports it. Processes that ran side by side each count.
	TestMillis int64 `json:"test_ms,omitempty"`
	// TestsPassed counts passing tests; a plain command or a file counts as one.
	TestsPassed int       `json:"tests_passed,omitempty"`
	TestsFailed int       `json:"tests_failed,omitempty"`
	Skipped     []string  `json:"skipped,omitempty"`
	Failures    []Failure `json:"failures,omitempty"`
	Log         Digest    `json:"log,omitempty"`
}

// Duration is the attempt's wall time.
func (a Attempt) Duration() time.Duration { return time.Duration(a.Millis) * time.Millisecond }

// Artifact is a file that a unit left for the plan's last steps.
type Artifact struct {
	Path   string `json:"path"`
	Digest Digest `json:"digest"`
}

// UnitResult is what became of one step. The last attempt decides.
type UnitResult struct {
	Unit
	Selection
	Attempt
	// Earlier holds the red attempts that came before the deciding one.
	Earlier   []Attempt  `json:"earlier,omitempty"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
}

// Environment identifies what a run depended on outside its tree.
type Environment struct {
	Sandbox  string `json:"sandbox"`
	Platform string `json:"platform"`
	// Tools maps each tool or image that the contract names to its version or digest.
	Tools map[string]string `json:"tools,omitempty"`
}

// Digest names the environment.
func (e Environment) Digest() Digest { return DigestOf(Encode(e)) }

// Result is what a runner reports for a plan: one entry for each step, in the plan's order.
type Result struct {
	Environment Environment  `json:"environment"`
	Units       []UnitResult `json:"units"`
}

// TestsRun counts the tests that passed or failed.
func (r Result) TestsRun() int {
	total := 0
	for _, unit := range r.Units {
		total += unit.TestsPassed + unit.TestsFailed
	}
	return total
}

// Red lists the units that ran and failed.
func (r Result) Red() []UnitResult {
	var red []UnitResult
	for _, unit := range r.Units {
		if unit.Outcome.Red() {
			red = append(red, unit)
		}
	}
	return red
}

// Green reports whether every unit ran and none failed.
func (r Result) Green() bool {
	for _, unit := range r.Units {
		if !unit.Outcome.Green() {
			return false
		}
	}
	return true
}
