package hub

import (
	"context"
	"errors"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Forges is how the hub reaches the forge that a repository is connected to.
type Forges struct {
	// Inspect says what must change there before Assay can land on the connection's branches.
	Inspect func(context.Context, Connection) ([]wire.Finding, error)
	// Password is git's password for the remote, good for some minutes at least.
	Password func(context.Context, Connection) (string, error)
	// LastLook names those of the changes that may no longer land, and why.
	LastLook func(context.Context, Connection, []wire.Change) (map[proof.ChangeID]proof.Reason, error)
	// Approvals is how many a pull request for a branch needs there.
	Approvals func(ctx context.Context, c Connection, branch string) (int, error)
	// Follow runs on the leader alone. Its context ends with the term, or when the connection changes.
	Follow func(context.Context, *Liaison)
}

// UseForges must come before Run, and before any request.
func (h *Hub) UseForges(forges Forges) { h.forges = forges }

// follower is a running Forges.Follow.
type follower struct {
	version proof.Digest
	stop    func()
}

// followConnections returns the work that keeps one follower running for each connection.
func (t *term) followConnections() func(context.Context) error {
	running := map[string]follower{}
	return func(ctx context.Context) error {
		rows, err := t.store.Connections(ctx)
		if err != nil {
			return err
		}
		versions := map[string]proof.Digest{}
		for _, row := range rows {
			versions[row.Repo] = proof.DigestParts(append(row.Branches, string(row.Sealed))...)
		}
		for repo, f := range running {
			if f.version != versions[repo] {
				f.stop()
				delete(running, repo)
			}
		}
		for _, row := range rows {
			if _, started := running[row.Repo]; !started {
				if connection, unsealErr := t.openConnection(row); unsealErr != nil {
					err = errors.Join(err, unsealErr)
				} else {
					running[row.Repo] = follower{versions[row.Repo], t.startFollower(ctx, connection)}
				}
			}
		}
		return err
	}
}

func (t *term) startFollower(ctx context.Context, connection Connection) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	liaison := &Liaison{
		Connection: connection, Log: t.log.With("repo", connection.Repo), term: t,
		Nudged: t.store.Watch(ctx, store.ForgeChanged(connection.Repo)), Moved: t.store.Watch(ctx, store.EventAppended),
	}
	done := make(chan struct{})
	t.services.Go(func() {
		defer close(done)
		t.forges.Follow(ctx, liaison)
	})
	return func() {
		cancel()
		<-done
	}
}
