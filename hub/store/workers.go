package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// AddWorker enrols a worker.
func (tx *Tx) AddWorker(ctx context.Context, id wire.WorkerID, name string, invitation wire.Invitation) error {
	return tx.exec(ctx, `INSERT INTO workers (id, name, role, repos, labels) VALUES ($1, $2, $3, $4, $5)`,
		id, text(name), invitation.Role, list(invitation.Repos), list(invitation.Labels))
}

const selectWorkers = `
	SELECT id, name, role, repos, labels, slots, draining, rotating, release, fault, seen_at, revoked_at,
		revoked_at IS NULL AND coalesce(seen_at > now() - $1::interval, false) AS online,
		(SELECT count(*) FROM jobs WHERE state = 'running' AND worker = w.id AND reserved = '') AS busy
	FROM workers w `

// onlineWindow lets a worker miss two heartbeats and still be given work.
const onlineWindow = 3 * wire.HeartbeatInterval

// Workers lists every enrolled worker.
func (q Queries) Workers(ctx context.Context) ([]wire.Worker, error) {
	return all[wire.Worker](ctx, q, selectWorkers+`ORDER BY created_at`, onlineWindow)
}

// Worker loads one worker.
func (q Queries) Worker(ctx context.Context, id wire.WorkerID) (wire.Worker, error) {
	return first(all[wire.Worker](ctx, q, selectWorkers+`WHERE id = $2`, onlineWindow, text(string(id))))
}

// FleetChanged says that AvailableWorkers may differ.
const FleetChanged Signal = "fleet"

const takesJobs = `revoked_at IS NULL AND NOT draining AND slots > 0`

// AvailableWorkers lists the workers that may be given jobs.
func (q Queries) AvailableWorkers(ctx context.Context) ([]wire.Worker, error) {
	return all[wire.Worker](ctx, q, `
		SELECT id, role, repos, labels, slots FROM workers WHERE `+takesJobs+` AND seen_at > now() - $1::interval ORDER BY id`, onlineWindow)
}

// SetDraining stops or resumes giving a worker new jobs.
func (tx *Tx) SetDraining(ctx context.Context, id wire.WorkerID, draining bool) error {
	tx.Signal(FleetChanged)
	return tx.guarded(ctx, `UPDATE workers SET draining = $2 WHERE id = $1`, id, draining)
}

// RevokeWorker ends a worker's credential and all its keys.
func (tx *Tx) RevokeWorker(ctx context.Context, id wire.WorkerID) error {
	tx.Signal(FleetChanged)
	// The worker's row comes first, so that a key that is being replaced is seen with its successor.
	if err := tx.guarded(ctx, `UPDATE workers SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1`, id); err != nil {
		return err
	}
	return tx.exec(ctx, `
		WITH keys AS (UPDATE keys SET revoked_at = now() WHERE worker = $1 AND revoked_at IS NULL)
		UPDATE tokens SET revoked_at = now() WHERE worker = $1 AND revoked_at IS NULL`, id)
}

// ChangesVouchedBy lists the changes, not yet landing, that a worker verified or was to verify itself.
func (q Queries) ChangesVouchedBy(ctx context.Context, worker wire.WorkerID) ([]Change, error) {
	return all[Change](ctx, q, selectChanges+`
		WHERE c.open AND c.state <> 'landing' AND (c.worker = $1 OR EXISTS (
			SELECT FROM jobs WHERE id IN ((c.review->>'job')::bigint, (c.review->>'baseline')::bigint) AND worker = $1 AND evidence <> ''))
		ORDER BY c.id`, worker)
}

// Unreserve lets the fleet verify a change that a worker was to verify itself.
func (tx *Tx) Unreserve(ctx context.Context, id proof.ChangeID, worker wire.WorkerID) error {
	return tx.exec(ctx, `UPDATE changes SET worker = '' WHERE id = $1 AND worker = $2`, id, worker)
}

// DropCandidatesTestedBy ends the live candidates for which a worker gave evidence.
func (tx *Tx) DropCandidatesTestedBy(ctx context.Context, worker wire.WorkerID) error {
	ids, err := column[proof.CandidateID](ctx, tx.Queries, `
		SELECT id FROM candidates c WHERE state = 'live' AND EXISTS (
			SELECT FROM jobs WHERE candidate_id <> 0 AND candidate_id = c.id AND worker = $1 AND evidence <> '')`, worker)
	if err != nil {
		return err
	}
	return tx.DropCandidates(ctx, ids...)
}
