package hub

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"

	"github.com/nats-io/nkeys"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// secrets is the part of a connection that a copy of the database must not reveal.
type secrets struct {
	Credential wire.ForgeCredential `json:"credential"`
	Webhook    string               `json:"webhook"`
}

// sealer's key comes from the hub's, so every hub of a database has it.
func (h *Hub) sealer() (cipher.AEAD, error) { return newSealer(h.config.Issuer) }

func newSealer(issuer nkeys.KeyPair) (cipher.AEAD, error) {
	seed, err := issuer.Seed()
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, seed, nil, "assay connections", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// sealedFor keeps someone who can edit the database from having a credential sent elsewhere.
func sealedFor(row store.Connection) []byte {
	return []byte(proof.DigestParts(row.Repo, row.Settings.URL, row.Settings.API))
}

// seal encrypts a value for the database. It opens only for the same purpose.
func seal[T any](h *Hub, value T, purpose []byte) ([]byte, error) {
	sealer, err := h.sealer()
	if err != nil {
		return nil, err
	}
	return sealer.Seal(nil, nil, proof.Encode(value), purpose), nil
}

// unseal returns the refusal for what was sealed under another key, or for another purpose.
func unseal[T any](h *Hub, sealed, purpose []byte, refusal error) (value T, _ error) {
	sealer, err := h.sealer()
	if err != nil {
		return value, err
	}
	plain, err := sealer.Open(nil, nil, sealed, purpose)
	if err != nil {
		return value, refusal
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}

func (h *Hub) sealConnection(c Connection) (row store.Connection, err error) {
	row = store.Connection{Repo: c.Repo, Settings: c.ForgeSettings}
	row.Sealed, err = seal(h, secrets{c.Credential, c.webhookSecret}, sealedFor(row))
	return row, err
}

func (h *Hub) openConnection(row store.Connection) (Connection, error) {
	s, err := unseal[secrets](h, row.Sealed, sealedFor(row),
		proof.Errorf(proof.Usage, proof.CodeForgeRefused, "the credential for %s was stored under another hub key: run `assay forge connect` again", row.Repo))
	return Connection{Repo: row.Repo, Branches: row.Branches, ForgeSettings: row.Settings, Credential: s.Credential, webhookSecret: s.Webhook}, err
}
