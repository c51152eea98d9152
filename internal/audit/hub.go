package audit

import (
	"context"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// FromHub is the input that hears a hub's side through its API.
func FromHub(hub *client.Client, repo wire.Repo, branch wire.Branch) Input {
	return Input{
		Repo: repo.Name, URL: repo.URL, Branch: branch.Name, Start: branch.Root,
		Records: func(ctx context.Context) (Records, error) { return recordsOf(ctx, hub, repo.Name, branch.Name) },
		Document: func(ctx context.Context, digest proof.Digest) ([]byte, error) {
			return hub.Blob(ctx, repo.Name, digest)
		},
		Submitted: func(ctx context.Context, into *git.Repo, commits []proof.Commit) error {
			return hub.Fetch(ctx, into, repo.Name, commits...)
		},
	}
}

func recordsOf(ctx context.Context, hub *client.Client, repo, branch string) (r Records, _ error) {
	changes, err := hub.LandedChanges(ctx, repo)
	if err != nil {
		return r, err
	}
	for _, change := range changes {
		if change.Branch == branch {
			r.Landed = append(r.Landed, Change{ID: change.ID, Commit: change.Commit})
		}
	}
	if r.Intended, err = hub.Intents(ctx, repo, branch); err != nil {
		return r, err
	}
	landings, err := hub.Landings(ctx, repo, branch)
	if err != nil {
		return r, err
	}
	for _, landing := range landings {
		r.Landings = append(r.Landings, landing.Document)
	}
	keys, err := hub.Keys(ctx)
	for _, key := range keys {
		signer, err := attest.ParseSigner(string(key.Worker), key.PEM, key.Role, key.RevokedAt)
		if err != nil {
			return r, err
		}
		r.Keys = append(r.Keys, signer)
	}
	return r, err
}
