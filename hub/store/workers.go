package store

import (
	"context"
	"time"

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

// Key is a public key with what only the hub needs of it.
type Key struct {
	wire.Key
	// RetiredAt is when a newer key replaced it. What it signed before still counts.
	RetiredAt *time.Time
}

// AddKey registers a public key. It returns ErrStale if another owner has registered it.
func (tx *Tx) AddKey(ctx context.Context, key wire.Key) error {
	return tx.guarded(ctx, `
		INSERT INTO keys (id, pem, role, worker) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET pem = keys.pem WHERE keys.worker = excluded.worker AND keys.role = excluded.role`,
		key.ID, key.PEM, key.Role, key.Worker)
}

// SucceedHubKey registers a hub's key, and revokes all its others.
func (tx *Tx) SucceedHubKey(ctx context.Context, key wire.Key) error {
	if err := tx.AddKey(ctx, key); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE keys SET revoked_at = now() WHERE role = $1 AND id <> $2 AND revoked_at IS NULL`, key.Role, key.ID)
}

// AskToRotate has a worker's next heartbeat answered with a request for a new key.
func (tx *Tx) AskToRotate(ctx context.Context, id wire.WorkerID) error {
	return tx.guarded(ctx, `UPDATE workers SET rotating = revoked_at IS NULL WHERE id = $1`, id)
}

// ReplaceKey retires a worker's key for one never seen before. It returns ErrStale unless the worker was asked to.
func (tx *Tx) ReplaceKey(ctx context.Context, current proof.KeyID, next wire.Key) error {
	if err := tx.guarded(ctx, `UPDATE workers SET rotating = false WHERE id = $1 AND rotating AND revoked_at IS NULL`, next.Worker); err != nil {
		return err
	}
	if err := tx.guarded(ctx, `UPDATE keys SET retired_at = now() WHERE id = $1 AND retired_at IS NULL AND revoked_at IS NULL`, current); err != nil {
		return err
	}
	return tx.guarded(ctx, `INSERT INTO keys (id, pem, role, worker) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, next.ID, next.PEM, next.Role, next.Worker)
}

// Key loads one key.
func (q Queries) Key(ctx context.Context, id proof.KeyID) (Key, error) {
	return first(all[Key](ctx, q, `SELECT * FROM keys WHERE id = $1`, text(string(id))))
}

// KeysOf lists every key that these workers have had.
func (q Queries) KeysOf(ctx context.Context, workers []wire.WorkerID) ([]Key, error) {
	return all[Key](ctx, q, `SELECT * FROM keys WHERE worker = ANY($1)`, list(workers))
}

// HoldTrusted fails with ErrStale if any of the keys is revoked, and keeps
// them from being revoked until the transaction ends.
func (tx *Tx) HoldTrusted(ctx context.Context, keys []proof.KeyID) error {
	revoked, err := column[bool](ctx, tx.Queries, `SELECT revoked_at IS NOT NULL FROM keys WHERE id = ANY($1) FOR SHARE`, list(keys))
	for _, is := range revoked {
		if is {
			return ErrStale
		}
	}
	return err
}

// Keys lists every key that was ever registered, or for a scope the hub's and those that signed for its repositories.
func (q Queries) Keys(ctx context.Context, scope []string) ([]wire.Key, error) {
	return all[wire.Key](ctx, q, `
		SELECT id, pem, role, worker, created_at, revoked_at FROM keys k
		WHERE $1 = '{}'::text[] OR role = 'hub' OR (SELECT true FROM jobs
			WHERE key <> '' AND key = k.id AND branch_id = ANY(ARRAY(SELECT id FROM branches WHERE repo = ANY($1))) LIMIT 1)
		ORDER BY created_at`, list(scope))
}

// CurrentKey names the key with which a worker signs now.
func (q Queries) CurrentKey(ctx context.Context, worker wire.WorkerID) (proof.KeyID, error) {
	return first(column[proof.KeyID](ctx, q, `SELECT id FROM keys WHERE worker <> '' AND worker = $1 AND retired_at IS NULL`, worker))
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
