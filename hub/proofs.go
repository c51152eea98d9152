package hub

import (
	"context"
	"errors"
	"slices"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// reading is what a document with a good signature says.
type reading struct {
	wire.Document
	repo  string
	cites []proof.Digest
}

// Documents lists a change's chain of proof in order, each verdict after the
// evidence that it rests on, and says of each link whether it holds.
func (h *Hub) Documents(ctx context.Context, caller Caller, id proof.ChangeID) ([]wire.Document, error) {
	change, err := h.changeFor(ctx, caller, wire.Read, id)
	if err != nil {
		return nil, err
	}
	verdicts, err := h.verdictsOf(ctx, id)
	if err != nil {
		return nil, err
	}
	var documents []wire.Document
	for _, verdict := range verdicts {
		judged, err := h.link(ctx, change.Repo, verdict.Document, "verdict")
		if err != nil {
			return nil, err
		}
		if judged.Problem.Code == "" && (judged.Tree != verdict.Tree || !slices.Equal(judged.cites, verdict.Evidence)) {
			judged.Problem = proof.Reasonf(proof.CodeDocumentAltered, "the hub's index disagrees with what the document says")
		}
		for _, digest := range verdict.Evidence {
			evidence, err := h.link(ctx, change.Repo, digest, "evidence")
			if err != nil {
				return nil, err
			}
			documents = append(documents, evidence.Document)
		}
		documents = append(documents, judged.Document)
	}
	return documents, nil
}

// link checks one document against its key as that stands now. What is wrong with it goes in its Problem.
func (h *Hub) link(ctx context.Context, repo string, digest proof.Digest, expected string) (reading, error) {
	r, err := remember(h.cache.readings, blobKey{repo, digest}, func() (reading, error) { return h.read(ctx, repo, digest) })
	if refusal, ok := errors.AsType[*proof.Error](err); ok {
		return reading{Document: wire.Document{Kind: expected, Digest: digest, Key: r.Key, Problem: refusal.Reason}}, nil
	}
	if err != nil {
		return r, err
	}
	key, err := h.store.Key(ctx, r.Key)
	r.Role, r.Worker, r.Revoked = key.Role, key.Worker, key.RevokedAt != nil
	mayVouch := r.Job == 0 && key.Role == proof.RoleHub || r.Job != 0 && key.Role.MaySign(proof.JobKind(r.Kind))
	if r.repo != repo || !mayVouch {
		r.Problem = proof.Reasonf(proof.CodeForbidden, "a key with the %s role cannot vouch for this in %s", key.Role, repo)
	}
	return r, err
}

func (h *Hub) read(ctx context.Context, repo string, digest proof.Digest) (r reading, _ error) {
	bundle, err := h.storedBytes(ctx, repo, digest)
	if err != nil {
		return r, err
	}
	if r.Key, err = attest.KeyHint(bundle); err != nil {
		return r, err
	}
	keys, err := h.keyring(ctx, r.Key)
	if err != nil {
		return r, err
	}
	report, err := attest.VerifyAny(bundle, keys[r.Key].Key)
	r.Digest, r.repo, r.Commit, r.Tree, r.Passed = digest, report.Repo, report.Commit, report.Tree, report.Passed
	switch {
	case report.Evidence != nil:
		e := report.Evidence
		r.Kind, r.Job, r.Units, r.Tests = string(e.Kind), e.Job, len(e.Result.Units), e.Result.TestsRun()
	case report.Verdict != nil:
		r.Kind, r.cites = "verdict", report.Verdict.Evidence
	case report.Landing != nil:
		r.Kind, r.cites = "landing", report.Landing.Evidence
	}
	return r, err
}

// storedBytes loads a document. Its loss or alteration is the document's problem, and no fault of the request.
func (h *Hub) storedBytes(ctx context.Context, repo string, digest proof.Digest) ([]byte, error) {
	bundle, err := h.store.Get(ctx, repo, digest)
	if errors.Is(err, store.ErrAltered) {
		return nil, proof.Errorf(proof.Negative, proof.CodeDocumentAltered, "%w", err)
	}
	return bundle, orNotFound(err, "the document is missing from the database")
}
