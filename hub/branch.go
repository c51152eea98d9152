package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/assay/assay/hub/dispatch"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
	"github.com/assay/assay/mergequeue/land"
)

// How often the remote is asked for pushes from outside. A landing always asks first.
const (
	busyPoll = 3 * time.Second
	idlePoll = 30 * time.Second
)

// branch is what a branch's reviewer and queue share during a term.
type branch struct {
	*term
	id    store.BranchID
	repo  string
	name  string
	hints hints

	// remote is held while the tip is read or moved, so that our own push never looks like an outside one.
	remote   sync.Mutex
	polledAt time.Time
	pollErr  error

	mu     sync.Mutex
	demand int
	served time.Time
	// grant is the latest, and seen the one that the queue last planned with.
	grant, seen mergequeue.Grant
}

// follow starts a branch's two loops.
func (t *term) follow(ctx context.Context, row store.Branch) *branch {
	b := &branch{term: t, id: row.ID, repo: row.Repo, name: row.Name, hints: hints{jobs: map[wire.Lease]*hinted{}}}
	name := row.Repo + " " + row.Name
	t.start(ctx, "review "+name, store.ReviewDue(b.id), busyPoll, newReviewer(b).reviewDue)
	t.start(ctx, "queue "+name, store.QueueDue(b.id), busyPoll, newQueue(b).reconcile)
	return b
}

// claim is what the queue asks of dispatch.
func (b *branch) claim() dispatch.Queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	return dispatch.Queue{Branch: b.id, Repo: b.repo, Demand: b.demand, Served: b.served}
}

func (b *branch) setDemand(demand int, started bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if started {
		b.served = time.Now()
	}
	if demand != b.demand {
		b.demand = demand
		b.store.Wake(store.DispatchDue)
	}
}

func (b *branch) setGrant(grant mergequeue.Grant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Every job that starts or ends moves each branch's Due, which matters only to one that wants more slots.
	if b.demand > 0 && grant.Slots != b.seen.Slots || b.demand > grant.Slots && grant.Due != b.seen.Due {
		b.store.Wake(store.QueueDue(b.id))
	}
	b.grant = grant
}

func (b *branch) granted() mergequeue.Grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen = b.grant
	return b.grant
}

// current loads the branch, first asking the remote for its tip unless that was done within maxAge.
func (b *branch) current(ctx context.Context, maxAge time.Duration) (store.Branch, error) {
	b.remote.Lock()
	defer b.remote.Unlock()
	row, err := b.store.Branch(ctx, b.id)
	if err != nil || time.Since(b.polledAt) < maxAge {
		return row, cmp.Or(err, b.pollErr)
	}
	b.polledAt = time.Time{}
	m, err := b.mirror(ctx, b.repo)
	if err != nil {
		return row, err
	}
	tip, err := m.fetchBranch(ctx, row.URL, row.Name)
	if b.pollErr = err; err != nil {
		// A remote that is down is asked no more often than one that is up.
		b.polledAt = time.Now()
		return row, err
	}
	if tip != row.Tip {
		if err := b.catchUp(ctx, m, row, tip); err != nil {
			return row, err
		}
	}
	b.polledAt, row.Tip = time.Now(), tip
	return row, nil
}

// catchUp accounts for a tip that the database does not know: an intended push that happened, or someone else's.
func (b *branch) catchUp(ctx context.Context, m *mirror, row store.Branch, tip proof.Commit) error {
	pushed, err := b.pushedIntent(ctx, m, row.Tip, tip)
	if err == nil && pushed.ID != 0 {
		row.Tip, err = pushed.Head, b.recordLanding(ctx, row, pushed)
	}
	if err != nil {
		return err
	}
	if row.Tip == tip {
		return nil
	}
	return b.write(ctx, func(tx *store.Tx) error {
		tx.Record(wire.Event{Kind: wire.EventOutsidePush, Repo: b.repo, Reason: proof.Explain(git.TipMoved(row.Name, row.Tip, tip)).Reason})
		return tx.SetTip(ctx, b.id, tip)
	})
}

// pushedIntent finds the intended push, if any, that the branch took on its way from a known tip.
// Projection is deterministic, so the commit of a push that failed can reach the branch within
// another one. Only what is new since the known tip counts, and of that the furthest and latest.
func (b *branch) pushedIntent(ctx context.Context, m *mirror, known, tip proof.Commit) (pushed store.Candidate, _ error) {
	intents, err := b.store.Intents(ctx, b.id)
	if err != nil || len(intents) == 0 {
		return pushed, err
	}
	// A rebuilt mirror lacks a tip that was rewritten away.
	arrived, err := m.RevList(ctx, "--topo-order", "--ignore-missing", string(tip), "^"+string(known))
	for _, commit := range arrived {
		for _, c := range slices.Backward(intents) {
			if c.Head == commit {
				return c, nil
			}
		}
	}
	return pushed, err
}

func (b *branch) target(m *mirror, row store.Branch) land.Target {
	return land.Target{Mirror: m.Repo, Repo: row.Repo, URL: row.URL, Branch: row.Name}
}

// showProblem lets every waiting change say what stops the branch, or stop saying so.
func (b *branch) showProblem(ctx context.Context, shown proof.Reason, cause error) error {
	var problem proof.Reason
	if cause != nil {
		problem = proof.Explain(cause).Reason
	}
	if problem == shown || ctx.Err() != nil || errors.Is(cause, store.ErrStale) {
		return cause
	}
	return cmp.Or(cause, b.write(ctx, func(tx *store.Tx) error { return tx.SetProblem(ctx, b.id, problem) }))
}
