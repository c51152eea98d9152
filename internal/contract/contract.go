// Package contract reads .assay/contract.yaml, the one definition of a
// repository's gates. A missing or malformed contract is an error, never "no gates".
package contract

import (
	"time"

	"github.com/assay/assay/internal/proof"
)

// Dir holds the contract and everything else that only an operator may change.
const Dir = ".assay"

// Path is where a repository keeps its contract.
const Path = Dir + "/contract.yaml"

// Runner is how a gate's units are found and run.
type Runner string

// The runners. A gate that names none is a plain command.
const (
	Command Runner = ""
	Go      Runner = "go"
	Pytest  Runner = "pytest"
	Jest    Runner = "jest"
	Vitest  Runner = "vitest"
	Files   Runner = "files"
)

// Size is a number of bytes, written like "2GiB".
type Size int64

// Contract is a parsed, valid contract with every default filled in.
type Contract struct {
	Version int     `json:"version"`
	Sandbox Sandbox `json:"sandbox,omitzero"`
	// Bootstrap and Prepare are copied into each gate that has none of its own,
	// and Env is merged under each gate's.
	Bootstrap *Bootstrap        `json:"bootstrap,omitempty"`
	Prepare   string            `json:"prepare,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Gates     []Gate            `json:"gates"`
	Impact    []Impact          `json:"impact,omitempty"`
	Canaries  Canaries          `json:"canaries,omitzero"`
	Effects   map[string]Globs  `json:"effects,omitempty"`
	Docs      Globs             `json:"docs,omitempty"`
	Protected Globs             `json:"protected,omitempty"`
	Lifecycle Globs             `json:"lifecycle,omitempty"`
	Queue     Queue             `json:"queue,omitzero"`
	// EndOfTurn is the scope of an agent's end-of-turn hook.
	EndOfTurn proof.Scope `json:"end_of_turn,omitempty"`

	source []byte
	digest proof.Digest
}

// Sandbox says what the gates run in.
type Sandbox struct {
	Image string   `json:"image,omitempty"`
	Tools []string `json:"tools,omitempty"`
}

// Bootstrap is the only step with network. It sees only its inputs, and is cached on them.
type Bootstrap struct {
	Run    string `json:"run"`
	Inputs Globs  `json:"inputs"`
	// Dir is the working folder: the gate's own for a gate's bootstrap, else the root.
	Dir string `json:"dir,omitempty"`
}

// Gate is one named check.
type Gate struct {
	Name   string `json:"name"`
	Runner Runner `json:"runner,omitempty"`
	// Run is a shell command; Steps is several, in order. For pytest, jest and
	// vitest, Run is the command that starts the tool.
	Run   string   `json:"run,omitempty"`
	Steps []string `json:"steps,omitempty"`
	Args  []string `json:"args,omitempty"`
	Tests Globs    `json:"tests,omitempty"`
	// Dir is the working folder, "." by default. Globs stay relative to the root.
	Dir       string     `json:"dir,omitempty"`
	Image     string     `json:"image,omitempty"`
	Bootstrap *Bootstrap `json:"bootstrap,omitempty"`
	// Services run beside each of the gate's sandboxes, by host name.
	Services map[string]Service `json:"services,omitempty"`
	// Dependencies are the files whose change runs this gate in full. They
	// include the runner's usual ones and the bootstrap's inputs.
	Dependencies Globs `json:"dependencies,omitempty"`
	// ListedDependencies are those that the contract itself names.
	ListedDependencies Globs `json:"-"`
	// Prepare runs offline on every tree, before the gate's units.
	Prepare string            `json:"prepare,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	JUnit   string            `json:"junit,omitempty"`
	Phases  []proof.Phase     `json:"phases,omitempty"`
	E2E     bool              `json:"e2e,omitempty"`
	// Paths limits the gate, before the queue, to changes that touch them.
	Paths     Globs         `json:"paths,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
	Limits    Limits        `json:"limits,omitzero"`
	Labels    []string      `json:"labels,omitempty"`
	Artifacts Globs         `json:"artifacts,omitempty"`
	// Last makes a plain command run after every other gate, over all their artifacts.
	Last bool `json:"last,omitempty"`
	// Retries bounds the reruns of a red unit on the fleet.
	Retries *int `json:"retries,omitempty"`
	// History marks a gate that reads git history, so its verdict depends on the commit.
	History bool `json:"history,omitempty"`
}

// Service is a container that a gate's tests talk to, such as a database.
type Service struct {
	Image string `json:"image"`
	// Port is the TCP port that it listens on once it is ready.
	Port int               `json:"port"`
	Env  map[string]string `json:"env,omitempty"`
	// Args replace the image's own command.
	Args []string `json:"args,omitempty"`
}

// Limits bound one unit.
type Limits struct {
	Memory    Size `json:"memory,omitempty"`
	Processes int  `json:"processes,omitempty"`
	Disk      Size `json:"disk,omitempty"`
	Log       Size `json:"log,omitempty"`
}

// Impact maps paths to the tests that depend on them in ways no import shows.
type Impact struct {
	Paths Globs `json:"paths"`
	Tests Globs `json:"tests"`
}

// Canaries are the tests that every change runs first.
type Canaries struct {
	Match   Globs         `json:"match,omitempty"`
	Extras  []CanaryEntry `json:"extras,omitempty"`
	Refused []CanaryEntry `json:"refused,omitempty"`
}

// CanaryEntry records a judgment about one test file.
type CanaryEntry struct {
	Test   string `json:"test"`
	Reason string `json:"reason"`
}

// Queue holds the landing policy.
type Queue struct {
	Method proof.Method `json:"method,omitempty"`
	// Approvals is how many people other than the author must approve each change.
	Approvals int `json:"approvals,omitempty"`
	// ApproveRemovedTests holds a change that removes or newly skips a test for an operator.
	ApproveRemovedTests bool `json:"approve_removed_tests,omitempty"`
}
