package store

import (
	"context"
	"errors"
	"time"

	"github.com/assay/assay/migrations"
)

// Epoch counts leaderships. A write under an old epoch is refused, as is one by a release older than the schema.
type Epoch int64

// TakeLead starts a new epoch, or returns ErrDeposed while another hub holds
// the lease. A holder that restarted need not wait for its own lease.
func (s *Store) TakeLead(ctx context.Context, holder string, lease time.Duration) (Epoch, error) {
	epoch, err := first(column[Epoch](ctx, s.Queries, `
		UPDATE leader SET epoch = epoch + 1, holder = $1, expires_at = now() + $2
		WHERE (expires_at < now() OR holder = $1) AND `+storedSchema+` <= $3 RETURNING epoch`, holder, lease, migrations.Latest()))
	if errors.Is(err, ErrNotFound) {
		return 0, ErrDeposed
	}
	return epoch, err
}

// RenewLead extends the lease. A lease of zero gives it up.
func (s *Store) RenewLead(ctx context.Context, epoch Epoch, lease time.Duration) error {
	err := s.guarded(ctx, `UPDATE leader SET expires_at = now() + $2 WHERE epoch = $1`, epoch, lease)
	if errors.Is(err, ErrStale) {
		return ErrDeposed
	}
	return err
}

// Lead is Update for the leader: the epoch cannot change until the transaction ends.
func (s *Store) Lead(ctx context.Context, epoch Epoch, work func(*Tx) error) error {
	return s.Update(ctx, func(tx *Tx) error {
		err := tx.guarded(ctx, `SELECT FROM leader WHERE epoch = $1 AND `+storedSchema+` <= $2 FOR KEY SHARE`, epoch, migrations.Latest())
		if errors.Is(err, ErrStale) {
			return ErrDeposed
		}
		if err != nil {
			return err
		}
		return work(tx)
	})
}

// Leader names the hub that holds the lease. It is empty while none does.
func (q Queries) Leader(ctx context.Context) (string, error) {
	return first(column[string](ctx, q, `SELECT CASE WHEN expires_at > now() THEN holder ELSE '' END FROM leader`))
}
