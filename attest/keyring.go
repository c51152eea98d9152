package attest

import (
	"time"

	"github.com/assay/assay/internal/proof"
)

// Signer is an enrolled public key, and what it may vouch for.
type Signer struct {
	Name string     `json:"name"`
	Key  PublicKey  `json:"key"`
	Role proof.Role `json:"role"`
	// Revoked is when trust in the key ended. What landed before then stands.
	Revoked time.Time `json:"revoked,omitzero"`
}

// ParseSigner reads a key as the hub lists it. revokedAt is nil for one that is still trusted.
func ParseSigner(name, pem string, role proof.Role, revokedAt *time.Time) (signer Signer, err error) {
	signer = Signer{Name: name, Role: role}
	if revokedAt != nil {
		signer.Revoked = *revokedAt
	}
	signer.Key, err = ParsePublicKey([]byte(pem))
	return signer, err
}

// Keyring finds signers by fingerprint.
type Keyring map[proof.KeyID]Signer

// NewKeyring indexes signers.
func NewKeyring(signers ...Signer) Keyring {
	ring := make(Keyring, len(signers))
	for _, signer := range signers {
		ring[signer.Key.ID()] = signer
	}
	return ring
}

// Find returns the signer that a bundle names. It verifies nothing.
func (r Keyring) Find(bundle []byte) (Signer, error) {
	id, err := KeyHint(bundle)
	if err != nil {
		return Signer{}, err
	}
	signer, known := r[id]
	if !known {
		return Signer{}, refuse(proof.CodeKeyUnknown, "the document names key %s, which is not enrolled", id)
	}
	return signer, nil
}
