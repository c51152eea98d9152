// Package forge puts Assay behind a forge's pull requests. It polls the forge
// and makes the hub agree with what it read; a webhook only brings the next
// read forward. Each pull request's head is a change that the hub verifies and
// holds, and that is released only while someone with write access wants that
// very commit merged and the forge's own rules are met.
package forge

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Forge is one repository on a forge. It is safe for concurrent use.
type Forge interface {
	// Inspect lists what to change so that Assay, and only Assay, lands on a branch.
	Inspect(ctx context.Context, branch string) ([]wire.Finding, error)
	// Password is git's password for the repository.
	Password(ctx context.Context) (string, error)

	OpenPulls(ctx context.Context) ([]Pull, error)
	Pull(ctx context.Context, number int) (Pull, error)
	// History lists what has happened to a pull request, oldest first.
	History(ctx context.Context, pull Pull) ([]Event, error)
	MayWrite(ctx context.Context, login string) (bool, error)
	// Unmet says, by number, what the branch's protection still wants of each pull request that it does not allow.
	Unmet(ctx context.Context, branch string, pulls []Pull) (map[int]string, error)
	// Approvals is how many the branch's protection requires of a pull request.
	Approvals(ctx context.Context, branch string) (int, error)

	SetStatus(ctx context.Context, commit proof.Commit, status Status) error
	// Comment replaces the comment with that id, or adds one if id is 0.
	Comment(ctx context.Context, number int, id int64, body string) error
	Retarget(ctx context.Context, number int, base string) error
	// MarkLanded makes an open pull request show as merged, or as near to that as the forge allows. It deletes no branch.
	MarkLanded(ctx context.Context, pull Pull, landing Landing) error
}

// Pull is a pull request.
type Pull struct {
	Number      int
	URL, Author string
	Description string
	Open, Draft bool
	Head        proof.Commit
	// HeadRepo, as OWNER/NAME, and HeadBranch are empty if they are gone.
	HeadRepo, HeadBranch string
	Base                 string
	// Fork says that someone without write access may have supplied the head.
	Fork bool
	// Trunk says that the head is the repository's default branch.
	Trunk   bool
	Updated time.Time
}

// EventKind is what happened to a pull request.
type EventKind int

// The kinds of event that matter.
const (
	Commented EventKind = iota + 1
	Labelled
	Unlabelled
	// Pushed is dated by the forge, never by the commit.
	Pushed
	Retargeted
	// Interrupted is a close, or a return to draft.
	Interrupted
)

// Event is one entry of a pull request's history.
type Event struct {
	Kind EventKind
	// ID is unique within the kind.
	ID    int64
	Actor string
	// Own says that the actor is Assay's account.
	Own bool
	// Text is a comment's body or a label's name.
	Text string
	// Commit is the head after a push.
	Commit proof.Commit
}

// StatusContext names Assay's commit status.
const StatusContext = "assay"

// State is a commit status's state, as every forge spells it.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	Fault   State = "error"
)

// Status is a commit status.
type Status struct {
	State       State  `json:"state"`
	Description string `json:"description"`
	URL         string `json:"url,omitempty"`
}

// Landing is what became of a pull request's head.
type Landing struct {
	Branch string
	Commit proof.Commit
	// KeptHead says that the head itself is on the branch, as it is after a merge and not after a squash.
	KeptHead bool
	URL      string
}

// Blocker is a finding that prevents connecting.
func Blocker(code proof.Code, format string, args ...any) wire.Finding {
	return wire.Finding{Reason: proof.Reasonf(code, format, args...), Blocking: true}
}

// Advice is a finding that does not.
func Advice(code proof.Code, format string, args ...any) wire.Finding {
	return wire.Finding{Reason: proof.Reasonf(code, format, args...)}
}
