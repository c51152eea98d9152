package hub

import (
	"context"
	"log/slog"
	"strings"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Liaison is what the leader lets a forge's adapter do for one repository. Each write holds the leader's epoch.
type Liaison struct {
	Connection
	// Nudged fires when the forge says that it has news, and Moved when a change may have.
	Nudged, Moved <-chan struct{}
	Log           *slog.Logger
	term          *term
}

// Proposal is a commit that the remote holds.
type Proposal struct {
	Branch string
	Commit proof.Commit
	// Origin is the URL of where it was proposed, and Author a name there.
	Origin, Author string
	Replaces       proof.ChangeID
}

// Submit has a commit verified, and held until Release. A commit that is open or landed keeps its change.
func (l *Liaison) Submit(ctx context.Context, p Proposal) (proof.ChangeID, error) {
	submission := wire.Submission{Commit: p.Commit, Branch: p.Branch, Replaces: int64(p.Replaces)}
	change, err := l.term.Submit(ctx, l.caller(p.Author, p.Origin), l.Repo, submission, strings.NewReader(""))
	return change.ID, err
}

func (l *Liaison) caller(name, origin string) Caller {
	return Caller{token: wire.Token{Name: name, Role: wire.Operate, Repos: []string{l.Repo}}, origin: origin}
}

// Tracked is a change with its hold, which is zero once released.
type Tracked struct {
	wire.Change
	Hold proof.Reason
}

// Changes loads the open changes that have an origin, and the others named.
func (l *Liaison) Changes(ctx context.Context, others ...proof.ChangeID) (map[proof.ChangeID]Tracked, error) {
	changes, err := l.term.store.ChangesWithOrigin(ctx, l.Repo, others...)
	tracked := make(map[proof.ChangeID]Tracked, len(changes))
	for _, change := range changes {
		tracked[change.ID] = Tracked{change.Change, change.Hold}
	}
	return tracked, err
}

// Detail loads a change with its failures.
func (l *Liaison) Detail(ctx context.Context, id proof.ChangeID) (wire.ChangeDetail, error) {
	return l.term.Change(ctx, l.caller("", ""), id)
}

// ChangeURL is the address of a change's page.
func (l *Liaison) ChangeURL(id proof.ChangeID) string { return l.term.ChangeURL(id) }

// Hold keeps a change out of the queue, or takes it out. It is too late for one that is landing.
func (l *Liaison) Hold(ctx context.Context, id proof.ChangeID, reason proof.Reason) error {
	return l.term.hold(ctx, id, reason)
}

// Release lets a change into the queue, on someone's word.
func (l *Liaison) Release(ctx context.Context, id proof.ChangeID, actor string) error {
	change, err := l.term.store.Change(ctx, id)
	if err != nil {
		return err
	}
	return l.term.release(ctx, change, actor)
}

// Withdraw ends a change, unless it has ended or is landing.
func (l *Liaison) Withdraw(ctx context.Context, id proof.ChangeID, state wire.State, reason proof.Reason) error {
	return l.term.write(ctx, func(tx *store.Tx) error {
		_, err := tx.LockHold(ctx, id)
		if err != nil {
			return err
		}
		return supersede(ctx, tx, []proof.ChangeID{id}, store.Move{State: state, Reason: reason})
	})
}

// KeptCommit reports whether a landed change's own commit is on the branch, as it is after a merge and not after a squash.
func (l *Liaison) KeptCommit(ctx context.Context, change wire.Change) (bool, error) {
	m, err := l.term.restore(ctx, l.Repo, change.LandedAs, change.Commit)
	if err != nil {
		return false, err
	}
	return m.IsAncestor(ctx, change.Commit, change.LandedAs)
}

// Remember stores the adapter's record of a pull request. Nil forgets it.
func (l *Liaison) Remember(ctx context.Context, number int, record []byte) error {
	return l.term.write(ctx, func(tx *store.Tx) error { return tx.SetPullRecord(ctx, l.Repo, number, record) })
}

// ShowProblem records what went wrong with the forge. A zero reason clears it.
func (l *Liaison) ShowProblem(ctx context.Context, problem proof.Reason) error {
	return l.term.write(ctx, func(tx *store.Tx) error { return tx.SetConnectionProblem(ctx, l.Repo, problem) })
}

// PullRecords loads what Remember stored.
func (h *Hub) PullRecords(ctx context.Context, repo string) ([][]byte, error) {
	return h.store.PullRecords(ctx, repo)
}
