package app

import (
	"context"
	"errors"
	"os"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// NewKey describes the key that a rotation made.
type NewKey struct {
	File   string      `json:"file"`
	ID     proof.KeyID `json:"id"`
	Issuer string      `json:"issuer"`
}

// RotateKey replaces the hubs' key, and revokes every earlier one. Run again after a crash, it finishes.
func (h Holdings) RotateKey(ctx context.Context) (made NewKey, _ error) {
	if _, err := h.readKey(); err != nil {
		return made, err
	}
	current, err := loadKeys(h.keyFile())
	if err != nil {
		return made, err
	}
	made.File = h.keyFile()
	err = h.withDatabase(ctx, func(database string) error {
		db, err := store.Open(ctx, database)
		if err != nil {
			return err
		}
		defer db.Close()
		nextFile := made.File + ".next"
		_, absent := os.Stat(nextFile)
		next, err := loadKeys(nextFile)
		if err != nil {
			return err
		}
		made.ID = next.Signer.Public().ID()
		if made.Issuer, err = next.Issuer.PublicKey(); err != nil {
			return err
		}
		if err := hub.Succeed(ctx, db, current, next); err != nil {
			// A refusal stored nothing. Left here, the key could be stolen with the one that it is later to replace.
			if absent != nil && proof.Explain(err).Class == proof.Usage {
				return errors.Join(err, os.Remove(nextFile))
			}
			return err
		}
		return os.Rename(nextFile, made.File)
	})
	return made, err
}
