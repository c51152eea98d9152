package hub

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Keys are a hub's signing key, and the key derived from it that admits workers to NATS and seals secrets.
type Keys struct {
	Signer *attest.Key
	Issuer nkeys.KeyPair
}

// Succeed makes next the only key of a database's hubs, which must be stopped. Each earlier one is
// revoked from now on, and what current sealed is sealed again. It is safe to repeat.
func Succeed(ctx context.Context, db *store.Store, current, next Keys) error {
	if err := maySucceed(ctx, db, current, next); err != nil {
		return err
	}
	from, err := newSealer(current.Issuer)
	if err != nil {
		return err
	}
	to, err := newSealer(next.Issuer)
	if err != nil {
		return err
	}
	reseal := func(sealed, purpose []byte) []byte {
		plain, err := from.Open(nil, nil, sealed, purpose)
		if err != nil {
			return sealed // It is under the next key already, or under one that was lost.
		}
		return to.Seal(nil, nil, plain, purpose)
	}
	return db.Update(ctx, func(tx *store.Tx) error {
		key := describeKey(next.Signer.Public(), proof.RoleHub, "")
		tx.Record(wire.Event{Kind: wire.EventTokenRevoked, Reason: proof.Reasonf("", "the hub's keys, in favour of %s", key.ID)})
		if err := tx.SucceedHubKey(ctx, key); err != nil {
			return err
		}
		return resealAll(ctx, tx, reseal)
	})
}

func maySucceed(ctx context.Context, db *store.Store, current, next Keys) error {
	held, err := db.Key(ctx, current.Signer.Public().ID())
	if err != nil {
		return orNotFound(err, "no hub of this database has used that key: name the right one with --key")
	}
	// Only a rotation that was cut short may go on from a revoked key. Any other would lose the sealed secrets.
	if held.RevokedAt != nil {
		if begun, err := db.Key(ctx, next.Signer.Public().ID()); err != nil || begun.RevokedAt != nil {
			return orNotFound(cmp.Or(err, store.ErrNotFound), "that key has been rotated already: copy its successor here")
		}
	}
	return awaitNoLeader(ctx, db)
}

// awaitNoLeader outwaits the lease of a hub that was killed, or stopped as it took the lead.
func awaitNoLeader(ctx context.Context, db *store.Store) error {
	for lapsed := time.Now().Add(leaderLease); ; time.Sleep(retryPause) {
		late := time.Now().After(lapsed)
		if leader, err := db.Leader(ctx); err != nil || leader == "" {
			return err
		}
		if late {
			return proof.Errorf(proof.Usage, proof.CodeAlreadyRunning, "a hub still leads this database: stop every hub first")
		}
	}
}

func resealAll(ctx context.Context, tx *store.Tx, reseal func(sealed, purpose []byte) []byte) error {
	connections, err := tx.Connections(ctx)
	if err != nil {
		return err
	}
	for _, row := range connections {
		row.Sealed = reseal(row.Sealed, sealedFor(row))
		if err := tx.Connect(ctx, row); err != nil {
			return err
		}
	}
	hooks, err := tx.Webhooks(ctx)
	for _, hook := range hooks {
		if err := tx.ResealWebhook(ctx, hook.ID, reseal(hook.Sealed, sealedAsEndpoint)); err != nil {
			return err
		}
	}
	return err
}
