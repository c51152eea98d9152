package hub

import (
	"errors"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// refusable reports whether an error is the change's own doing, and so would come again on a retry.
func refusable(err error) bool { return err != nil && proof.Explain(err).Class != proof.Infrastructure }

// onlyFaults drops an error that is a change's own doing.
func onlyFaults(err error) error {
	if refusable(err) {
		return nil
	}
	return err
}

// orNotFound words the store's ErrNotFound for a user.
func orNotFound(err error, format string, args ...any) error {
	if errors.Is(err, store.ErrNotFound) {
		return proof.Errorf(proof.Usage, proof.CodeNotFound, format, args...)
	}
	return err
}
