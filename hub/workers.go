package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const invitationLifetime = 24 * time.Hour

// Invite makes the single-use token with which one worker joins.
func (h *Hub) Invite(ctx context.Context, caller Caller, invitation wire.Invitation) (wire.Secret, error) {
	if err := caller.governs(wire.Admin); err != nil {
		return wire.Secret{}, err
	}
	secret := wire.Secret{Token: NewSecret(), ExpiresAt: time.Now().Add(invitationLifetime)}
	return secret, h.store.Update(ctx, func(tx *store.Tx) error {
		tx.Record(caller.did(wire.EventTokenCreated, "", "a join token for a worker with the %s role", invitation.Role))
		return tx.AddInvitation(ctx, secret.Token, invitation, secret.ExpiresAt)
	})
}

// Join enrols a worker's public key. Its private key never leaves the worker.
func (h *Hub) Join(ctx context.Context, join wire.Join) (enrolment wire.Enrolment, _ error) {
	err := h.limits.Check(ctx, join.Token, func() (err error) {
		enrolment, err = h.join(ctx, join)
		return err
	})
	return enrolment, err
}

func (h *Hub) join(ctx context.Context, join wire.Join) (wire.Enrolment, error) {
	key, err := attest.ParsePublicKey([]byte(join.PublicKey))
	if err != nil {
		return wire.Enrolment{}, err
	}
	id := wire.WorkerID("w-" + strings.ToLower(rand.Text()[:12]))
	enrolment := wire.Enrolment{Worker: id, Token: NewSecret()}
	err = h.store.Update(ctx, func(tx *store.Tx) error {
		invitation, err := tx.SpendInvitation(ctx, join.Token)
		if errors.Is(err, store.ErrNotFound) {
			return proof.Errorf(proof.Usage, proof.CodeJoinRefused, "the join token is wrong, expired or already used: `assay worker invite` makes a new one")
		}
		if err != nil {
			return err
		}
		// A key that can vouch for main cannot also submit to it.
		token := wire.Token{Name: string(id), Role: wire.Read, Repos: invitation.Repos, Worker: id}
		if invitation.Role == proof.RoleSanity {
			token.Role = wire.Submit
		}
		if _, err := tx.AddToken(ctx, enrolment.Token, token); err != nil {
			return err
		}
		if err := tx.AddWorker(ctx, id, join.Name, invitation); err != nil {
			return err
		}
		tx.Record(Caller{token: token}.did(wire.EventWorkerJoined, "", "%s joined with the %s role and key %s", join.Name, invitation.Role, key.ID()))
		return tx.AddKey(ctx, describeKey(key, invitation.Role, id))
	})
	if errors.Is(err, store.ErrStale) {
		err = proof.Errorf(proof.Usage, proof.CodeJoinRefused, "this key was enrolled before: a worker needs a new one to join again")
	}
	return enrolment, err
}

// Workers lists the fleet.
func (h *Hub) Workers(ctx context.Context, caller Caller) ([]wire.Worker, error) {
	if err := caller.governs(wire.Read); err != nil {
		return nil, err
	}
	return h.store.Workers(ctx)
}

// Drain stops or resumes giving a worker new jobs. What it is running finishes.
func (h *Hub) Drain(ctx context.Context, caller Caller, id wire.WorkerID, draining bool, note wire.Note) (wire.Worker, error) {
	what := map[bool]string{true: "drained", false: "resumed"}[draining]
	return h.changeWorker(ctx, caller, wire.Operate, id, what+because(note), func(tx *store.Tx) error { return tx.SetDraining(ctx, id, draining) })
}

// RevokeWorker ends a worker's credential and its keys at once. What has
// landed stands; whatever else it vouched for is verified again.
func (h *Hub) RevokeWorker(ctx context.Context, caller Caller, id wire.WorkerID, note wire.Note) (wire.Worker, error) {
	reason := proof.Reasonf(proof.CodeKeyRevoked, "the key of worker %s was revoked, so its work is done again", id)
	return h.changeWorker(ctx, caller, wire.Admin, id, "revoked"+because(note), func(tx *store.Tx) error {
		if err := tx.RevokeWorker(ctx, id); err != nil {
			return err
		}
		running, err := tx.WorkerJobs(ctx, id)
		for _, job := range running {
			err = cmp.Or(err, tx.Requeue(ctx, job.Lease(), reason))
		}
		if err != nil {
			return err
		}
		vouched, err := tx.ChangesVouchedBy(ctx, id)
		for _, change := range vouched {
			// The fleet takes over what the worker would have verified itself.
			err = cmp.Or(err, tx.Unreserve(ctx, change.ID, id), reviewAfresh(ctx, tx, change, reason))
		}
		return cmp.Or(err, tx.DropCandidatesTestedBy(ctx, id))
	})
}

func (h *Hub) changeWorker(ctx context.Context, caller Caller, role wire.Access, id wire.WorkerID, what string, change func(*store.Tx) error) (wire.Worker, error) {
	if err := caller.governs(role); err != nil {
		return wire.Worker{}, err
	}
	if _, err := h.store.Worker(ctx, id); err != nil {
		return wire.Worker{}, orNotFound(err, "there is no worker %q", id)
	}
	err := h.update(ctx, func(tx *store.Tx) error {
		tx.Record(caller.did(wire.EventWorkerChanged, "", "worker %s was %s", id, what))
		return change(tx)
	})
	if err != nil {
		return wire.Worker{}, err
	}
	return h.store.Worker(ctx, id)
}

// Take leases a change's sanity job to the worker that submitted it for itself.
func (h *Hub) Take(ctx context.Context, caller Caller, id proof.ChangeID) (assignment wire.Assignment, _ error) {
	change, err := h.changeFor(ctx, caller, wire.Read, id)
	if err != nil {
		return assignment, err
	}
	if caller.token.Worker == "" || change.Worker != caller.token.Worker {
		return assignment, proof.Errorf(proof.Usage, proof.CodeForbidden, "change %d is not this worker's to verify", id)
	}
	err = h.store.Update(ctx, func(tx *store.Tx) (err error) {
		assignment, err = tx.Assign(ctx, change.Review.Job, change.Worker)
		tx.Signal(store.ChangeMoved(id))
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		err = wrongState(change)
	}
	return assignment, err
}
