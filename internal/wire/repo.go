package wire

import (
	"slices"
	"time"

	"github.com/assay/assay/internal/proof"
)

// NewRepo registers a branch of a repository.
type NewRepo struct {
	Name   string `json:"name" pattern:"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$" patternDescription:"up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit"`
	URL    string `json:"url" maxLength:"2000" doc:"Any git remote, or an absolute path on the hub."`
	Branch string `json:"branch,omitempty" maxLength:"255" doc:"Defaults to main or, if the remote has none, to the branch that its HEAD names."`
}

// Repo is a registered repository.
type Repo struct {
	Name     string   `json:"name"`
	URL      string   `json:"url" doc:"Without its credentials."`
	Branches []Branch `json:"branches" doc:"The first is the default."`
}

// Mode is what an operator lets a queue do.
type Mode string

// The modes of a queue.
const (
	Running Mode = "running"
	// Paused starts and lands nothing. Running jobs finish.
	Paused Mode = "paused"
	// Frozen tests and rejects as usual, and lands nothing.
	Frozen Mode = "frozen"
)

// Branch is a branch that Assay lands changes on.
type Branch struct {
	Name    string       `json:"name"`
	Root    proof.Commit `json:"root" doc:"The tip when the branch was registered."`
	Tip     proof.Commit `json:"tip"`
	Mode    Mode         `json:"mode" enum:"running,paused,frozen"`
	Map     proof.Digest `json:"map,omitempty" doc:"The latest impact map, recorded from a landed tree."`
	Red     []proof.Unit `json:"red,omitempty" doc:"The units that fail on the tip with no change."`
	Problem proof.Reason `json:"problem,omitzero" doc:"What keeps the hub from working on the branch."`
}

// ModeChange pauses, freezes or resumes a queue.
type ModeChange struct {
	Note
	Mode Mode `json:"mode" enum:"running,paused,frozen"`
}

// Queue is a branch's open changes and what is being tested.
type Queue struct {
	Repo       string      `json:"repo"`
	Branch     Branch      `json:"branch"`
	Changes    []Change    `json:"changes" doc:"In landing order; those not yet queued come last."`
	Candidates []Candidate `json:"candidates"`
}

// Candidate is a projected merge under test.
type Candidate struct {
	ID        proof.CandidateID `json:"id"`
	Purpose   string            `json:"purpose" doc:"Only a batch can land; the others serve to find a culprit or a fix."`
	Base      proof.Commit      `json:"base"`
	Head      proof.Commit      `json:"head"`
	Changes   []proof.ChangeID  `json:"changes"`
	Jobs      []Job             `json:"jobs"`
	Landed    bool              `json:"landed,omitempty"`
	CreatedAt time.Time         `json:"created_at"`
}

// UnitHistory is what the hub has recorded of one unit.
type UnitHistory struct {
	proof.Unit
	Runs     int   `json:"runs"`
	Failures int   `json:"failures"`
	Flakes   int   `json:"flakes"`
	Escapes  int   `json:"escapes" doc:"Changes that it rejected in the queue although sanity did not select it."`
	Millis   int64 `json:"ms" doc:"A moving average of its wall time."`
}

// Flake counts the runs in which one test failed and then passed on the same commit.
type Flake struct {
	proof.Unit
	Test   string    `json:"test,omitempty"`
	Count  int       `json:"count"`
	LastAt time.Time `json:"last_at"`
}

// Lands reports whether Assay lands changes on a branch of that name.
func (r Repo) Lands(branch string) bool {
	return slices.ContainsFunc(r.Branches, func(b Branch) bool { return b.Name == branch })
}
