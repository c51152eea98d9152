package hub

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/assay/assay/hub/dispatch"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// fleetInterval is how soon dispatch learns that a worker has fallen silent. All else sends a signal.
const fleetInterval = time.Second

// dispatcher leases pending jobs to workers, and tells each queue how many slots are its own.
// It remembers the workers and the open jobs, so that a round reads only what has moved.
// Each lease checks its job and its worker again as it is stored.
type dispatcher struct {
	*term
	// workers is nil until the fleet has been read.
	workers atomic.Pointer[[]wire.Worker]

	board  dispatch.Board
	asOf   store.Moment
	readAt time.Time
}

func (d *dispatcher) readFleet(ctx context.Context) error {
	workers, err := d.store.AvailableWorkers(ctx)
	if err == nil && !reflect.DeepEqual(d.workers.Swap(&workers), &workers) {
		d.store.Wake(store.DispatchDue)
	}
	return err
}

func (d *dispatcher) readBoard(ctx context.Context) error {
	now, err := d.store.Now(ctx)
	if err != nil {
		return err
	}
	whole := !d.store.Recalls(d.asOf)
	var moved []store.OpenJob
	if whole {
		moved, err = d.store.OpenJobs(ctx)
	} else {
		moved, err = d.store.MovedJobs(ctx, d.asOf)
	}
	if err != nil {
		return err
	}
	if whole {
		d.board = nil
	}
	d.board, d.asOf, d.readAt = d.board.With(moved, time.Since(d.readAt)), now, time.Now()
	return nil
}

func (d *dispatcher) dispatch(ctx context.Context) error {
	// Demand is read first: a queue lowers it only after it has stored its jobs.
	queues := d.demands()
	if err := d.readBoard(ctx); err != nil {
		return err
	}
	workers := d.workers.Load()
	if workers == nil {
		return nil
	}
	round := dispatch.Match(*workers, d.board, queues)
	if len(round.Preempt)+len(round.Assign)+len(round.Strand) > 0 {
		if err := d.write(ctx, func(tx *store.Tx) error { return applyRound(ctx, tx, round) }); err != nil {
			return err
		}
	}
	for i, queue := range queues {
		d.branch(queue.Branch).setGrant(round.Grants[i])
	}
	if round.Again > 0 {
		time.AfterFunc(round.Again, func() { d.store.Wake(store.DispatchDue) })
	}
	return nil
}

func (t *term) demands() []dispatch.Queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	queues := make([]dispatch.Queue, 0, len(t.branches))
	for _, id := range sortedKeys(t.branches) {
		queues = append(queues, t.branches[id].claim())
	}
	return queues
}

func applyRound(ctx context.Context, tx *store.Tx, round dispatch.Round) error {
	for _, lease := range round.Preempt {
		if err := tx.Requeue(ctx, lease, proof.Reason{}); err != nil {
			return err
		}
	}
	if err := tx.Dispatch(ctx, round.Assign); err != nil {
		return err
	}
	for reason, ids := range round.Strand {
		if err := tx.Strand(ctx, ids, reason); err != nil {
			return err
		}
	}
	return nil
}
