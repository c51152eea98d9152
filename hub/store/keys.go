package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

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
