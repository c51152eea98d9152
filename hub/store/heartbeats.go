package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// orderPatience is far longer than an order takes to reach its worker.
const orderPatience = 2 * time.Second

// Presence is what the hub knows of a worker that has just been heard.
type Presence struct {
	ID wire.WorkerID
	// Arrived says that the worker's slots differ from what dispatch last knew.
	Arrived bool
	// Restarted says that the worker has lost whatever it was running.
	Restarted bool
	Rotating  bool
	Running   []Held
}

// Held is a job that is leased to a worker.
type Held struct {
	wire.Lease
	Worker   wire.WorkerID
	Reserved bool
	// Overdue says that its order should have arrived by now.
	Overdue bool
}

// SeeWorkers records heartbeats and renews the leases that they name. It leaves out workers that are revoked.
func (q Queries) SeeWorkers(ctx context.Context, beats map[wire.WorkerID]wire.Heartbeat) (map[wire.WorkerID]Presence, error) {
	type heard struct {
		ID wire.WorkerID `json:"id"`
		wire.Heartbeat
	}
	var rows []heard
	var ids, holders []wire.WorkerID
	var jobs []proof.JobID
	var attempts []int
	for id, beat := range beats {
		for _, lease := range beat.Leases {
			holders, jobs, attempts = append(holders, id), append(jobs, lease.Job), append(attempts, lease.Attempt)
		}
		beat.Leases = nil
		rows, ids = append(rows, heard{id, beat}), append(ids, id)
	}
	// Nothing here is worth a wait for the disk: the next heartbeat says it all again.
	seen, err := all[Presence](ctx, q, `
		WITH beat AS (SELECT *, set_config('synchronous_commit', 'off', true)
			FROM jsonb_to_recordset($1) AS b(id text, slots integer, instance text, release text, fault jsonb)),
		noted AS (
			UPDATE workers w SET seen_at = now(), slots = coalesce(b.slots, 0), instance = b.instance, release = coalesce(b.release, ''), fault = coalesce(b.fault, '{}'),
				started_at = CASE WHEN w.instance = b.instance THEN w.started_at ELSE now() END
			FROM beat b WHERE w.id = ANY($3) AND w.id = b.id AND b.instance IS NOT NULL AND w.revoked_at IS NULL)
		SELECT w.id, w.rotating, coalesce(w.instance <> b.instance, false) AS restarted,
			b.instance IS NOT NULL AND (w.slots <> coalesce(b.slots, 0) OR coalesce(w.seen_at < now() - $2::interval, true)) AS arrived
		FROM workers w JOIN beat b USING (id) WHERE w.id = ANY($3) AND w.revoked_at IS NULL`, rows, onlineWindow, ids)
	if err != nil {
		return nil, err
	}
	// A job that another transaction holds is ending, or can wait for the next heartbeat.
	running, err := all[Held](ctx, q, `
		WITH renewed AS (UPDATE jobs SET lease_until = now() + $5 WHERE id = ANY(ARRAY(
			SELECT id FROM jobs JOIN unnest($2::text[], $3::bigint[], $4::bigint[]) AS held(worker, id, attempt) USING (worker, id, attempt)
			WHERE id = ANY($3) AND state = 'running' FOR NO KEY UPDATE OF jobs SKIP LOCKED)))
		SELECT id AS job, attempt, worker, reserved <> '' AS reserved, started_at < now() - $6::interval AS overdue
		FROM jobs, set_config('synchronous_commit', 'off', true) WHERE state = 'running' AND worker = ANY($1)`,
		ids, list(holders), list(jobs), list(attempts), wire.LeaseDuration, orderPatience)
	present := make(map[wire.WorkerID]Presence, len(seen))
	for _, presence := range seen {
		present[presence.ID] = presence
	}
	for _, held := range running {
		if presence, known := present[held.Worker]; known {
			presence.Running = append(presence.Running, held)
			present[held.Worker] = presence
		}
	}
	return present, err
}
