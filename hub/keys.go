package hub

import (
	"context"
	"errors"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// verify checks a bundle against the enrolled key that it names.
func verify[T any](ctx context.Context, h *Hub, bundle []byte, check func([]byte, attest.PublicKey) (attest.Verified[T], error)) (verified attest.Verified[T], _ error) {
	id, err := attest.KeyHint(bundle)
	if err != nil {
		return verified, err
	}
	keys, err := h.keyring(ctx, id)
	if err != nil {
		return verified, err
	}
	return check(bundle, keys[id].Key)
}

// keyring loads keys as they stand now.
func (h *Hub) keyring(ctx context.Context, ids ...proof.KeyID) (attest.Keyring, error) {
	keys := attest.NewKeyring()
	for _, id := range distinct(ids) {
		key, err := h.store.Key(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			return nil, proof.Errorf(proof.Infrastructure, proof.CodeKeyUnknown, "key %.64q is not enrolled", id)
		}
		if err != nil {
			return nil, err
		}
		if keys[id], err = signerOf(key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func signerOf(key store.Key) (attest.Signer, error) {
	return attest.ParseSigner(string(key.Worker), key.PEM, key.Role, key.RevokedAt)
}

func describeKey(key attest.PublicKey, role proof.Role, worker wire.WorkerID) wire.Key {
	return wire.Key{ID: key.ID(), PEM: string(key.PEM()), Role: role, Worker: worker}
}

// enrolKey registers the hub's key, and refuses one that was revoked.
func (h *Hub) enrolKey(ctx context.Context) error {
	key := describeKey(h.config.Key.Public(), proof.RoleHub, "")
	if err := h.store.Update(ctx, func(tx *store.Tx) error { return tx.AddKey(ctx, key) }); err != nil {
		return err
	}
	return h.checkKey(ctx)
}

// checkKey fails once the hub's key is revoked.
func (h *Hub) checkKey(ctx context.Context) error {
	stored, err := h.store.Key(ctx, h.config.Key.Public().ID())
	if err == nil && stored.RevokedAt != nil {
		return proof.Errorf(proof.Usage, proof.CodeKeyRevoked, "this hub's key was revoked: give it the one that `assay hub rotate` made, or run that again if it was cut short")
	}
	return err
}

// RotateWorker asks a worker to replace its key, which it does at its next heartbeat.
func (h *Hub) RotateWorker(ctx context.Context, caller Caller, id wire.WorkerID, note wire.Note) (wire.Worker, error) {
	return h.changeWorker(ctx, caller, wire.Admin, id, "asked to replace its key"+because(note), func(tx *store.Tx) error { return tx.AskToRotate(ctx, id) })
}

// ReplaceKey enrols the calling worker's next key. What the earlier one signed still counts. It is safe to repeat.
func (h *Hub) ReplaceKey(ctx context.Context, caller Caller, next wire.NextKey) (wire.Key, error) {
	worker := caller.token.Worker
	if worker == "" {
		return wire.Key{}, proof.Errorf(proof.Usage, proof.CodeForbidden, "only a worker can replace its key")
	}
	public, err := attest.ParsePublicKey([]byte(next.PublicKey))
	if err != nil {
		return wire.Key{}, err
	}
	id, err := h.store.CurrentKey(ctx, worker)
	if err != nil {
		return wire.Key{}, err
	}
	keys, err := h.keyring(ctx, id)
	if err != nil {
		return wire.Key{}, err
	}
	if id != public.ID() {
		if err := keys[id].Key.CheckEndorsement(public, next.Endorsement); err != nil {
			return wire.Key{}, err
		}
		err = h.store.Update(ctx, func(tx *store.Tx) error {
			tx.Record(caller.did(wire.EventWorkerChanged, "", "worker %s replaced key %s with %s", worker, id, public.ID()))
			return tx.ReplaceKey(ctx, id, describeKey(public, keys[id].Role, worker))
		})
	}
	if errors.Is(err, store.ErrStale) {
		err = proof.Errorf(proof.Usage, proof.CodeWrongState, "the worker was not asked to replace its key, or the next key was enrolled before")
	}
	if err != nil {
		return wire.Key{}, err
	}
	stored, err := h.store.Key(ctx, public.ID())
	return stored.Key, err
}
