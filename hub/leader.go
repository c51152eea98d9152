package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/hub/store"
)

const (
	leaderLease   = 8 * time.Second
	leaderRenewal = 2 * time.Second
	// safetyInterval bounds the wait after a signal that was lost.
	safetyInterval = 5 * time.Second
	upkeepInterval = 10 * time.Minute
	queuesLoading  = 2
)

// term is one hub's time as the leader. All that it holds ends with it.
type term struct {
	*Hub
	epoch    store.Epoch
	services sync.WaitGroup
	// loading admits a few queues at a time to the database.
	loading *semaphore.Weighted

	mu       sync.Mutex
	branches map[store.BranchID]*branch

	// hearingSince is when the hub last became able to hear heartbeats. Only reclaim touches it.
	hearingSince, lastReclaim time.Time
}

// campaign leads for as long as it can, if no other hub does.
func (h *Hub) campaign(ctx context.Context) error {
	epoch, err := h.store.TakeLead(ctx, h.config.Name, leaderLease)
	if errors.Is(err, store.ErrDeposed) {
		return nil
	}
	if err != nil {
		return err
	}
	h.log.Info("this hub leads", "epoch", epoch)
	t := &term{Hub: h, epoch: epoch, branches: map[store.BranchID]*branch{}, loading: semaphore.NewWeighted(queuesLoading)}
	t.serve(ctx)

	// Giving the lease up spares the next leader the wait. If that fails, it expires.
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = h.store.RenewLead(farewell, epoch, 0)
	return nil
}

func (t *term) serve(ctx context.Context) {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	// A leader that cannot renew stops taking the reports that its successor needs.
	lapse := time.AfterFunc(leaderLease, resign)
	defer lapse.Stop()
	t.start(ctx, "renew leadership", "", leaderRenewal, func(ctx context.Context) error {
		err := t.store.RenewLead(ctx, t.epoch, leaderLease)
		if errors.Is(err, store.ErrDeposed) {
			t.log.Warn("another hub has taken over", "epoch", t.epoch)
			resign()
		} else if err == nil {
			lapse.Reset(leaderLease)
		}
		return err
	})
	t.start(ctx, "hear workers", "", retryPause, t.hearWorkers)
	t.start(ctx, "take hints", "", retryPause, t.takeHints)
	t.start(ctx, "take reports", "", retryPause/4, t.takeReports)
	t.start(ctx, "relay orders", store.OutboxFilled, safetyInterval, t.relay)
	d := &dispatcher{term: t}
	t.start(ctx, "read the fleet", store.FleetChanged, fleetInterval, paced(d.readFleet))
	t.start(ctx, "dispatch", store.DispatchDue, safetyInterval, paced(d.dispatch))
	t.start(ctx, "reclaim leases", "", reclaimInterval, t.reclaim)
	t.start(ctx, "follow branches", store.BranchAdded, safetyInterval, t.followBranches)
	t.start(ctx, "follow connections", store.ConnectionsChanged, safetyInterval, t.followConnections())
	t.start(ctx, "follow webhooks", store.WebhooksChanged, safetyInterval, t.followWebhooks())
	t.start(ctx, "log events", store.EventAppended, safetyInterval, t.logEvents())
	t.start(ctx, "expire records", "", min(upkeepInterval, t.config.Retention), func(ctx context.Context) error { return t.store.Expire(ctx, t.config.Retention) })
	t.services.Wait()
}

// start repeats work for the rest of the term.
func (t *term) start(ctx context.Context, name string, on store.Signal, interval time.Duration, work func(context.Context) error) {
	wake := t.store.Watch(ctx, on)
	t.services.Go(func() { t.repeat(ctx, name, wake, interval, work) })
}

// write is a transaction that commits only while this term lasts.
func (t *term) write(ctx context.Context, work func(*store.Tx) error) error {
	return t.store.Lead(ctx, t.epoch, work)
}

// followBranches gives each registered branch its reviewer and its queue.
func (t *term) followBranches(ctx context.Context) error {
	rows, err := t.store.Branches(ctx, nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range rows {
		if t.branches[row.ID] == nil {
			t.branches[row.ID] = t.follow(ctx, row)
		}
	}
	return err
}

// branch is nil for one that the term has yet to follow.
func (t *term) branch(id store.BranchID) *branch {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.branches[id]
}
