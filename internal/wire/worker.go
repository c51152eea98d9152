package wire

import (
	"time"

	"github.com/assay/assay/internal/proof"
)

// WorkerState sums a worker up in a word.
type WorkerState string

// The states of a worker. Only one that is online takes jobs.
const (
	WorkerOnline   WorkerState = "online"
	WorkerDraining WorkerState = "draining"
	WorkerFaulty   WorkerState = "faulty"
	WorkerOffline  WorkerState = "offline"
	WorkerRevoked  WorkerState = "revoked"
)

// State is the most pressing thing about the worker.
func (w Worker) State() WorkerState {
	switch {
	case w.RevokedAt != nil:
		return WorkerRevoked
	case !w.Online:
		return WorkerOffline
	case w.Fault.Code != "":
		return WorkerFaulty
	case w.Draining:
		return WorkerDraining
	}
	return WorkerOnline
}

// Worker is an enrolled machine.
type Worker struct {
	ID        WorkerID     `json:"id"`
	Name      string       `json:"name"`
	Role      proof.Role   `json:"role"`
	Repos     []string     `json:"repos,omitempty"`
	Labels    []string     `json:"labels,omitempty"`
	Slots     int          `json:"slots"`
	Busy      int          `json:"busy"`
	Online    bool         `json:"online"`
	Draining  bool         `json:"draining,omitempty"`
	Rotating  bool         `json:"rotating,omitempty" doc:"It has yet to replace its key, as it was asked to."`
	Release   string       `json:"release,omitempty" doc:"The version of Assay that it runs."`
	Fault     proof.Reason `json:"fault,omitzero" doc:"Why it took itself out."`
	SeenAt    *time.Time   `json:"seen_at,omitempty"`
	RevokedAt *time.Time   `json:"revoked_at,omitempty"`
}

// Invitation says what a worker that joins with its single-use token may do.
type Invitation struct {
	Role   proof.Role `json:"role" enum:"sanity,full"`
	Repos  []string   `json:"repos,omitempty" maxItems:"1000"`
	Labels []string   `json:"labels,omitempty" maxItems:"100"`
}

// Join trades a single-use token and a public key for a worker's credential.
type Join struct {
	Token     string `json:"token" maxLength:"200"`
	Name      string `json:"name" maxLength:"100"`
	PublicKey string `json:"public_key" maxLength:"2000"`
}

// Enrolment is what a worker keeps beside its key.
type Enrolment struct {
	Worker WorkerID `json:"worker"`
	Token  string   `json:"token"`
}

// NextKey replaces a worker's key. A token alone cannot: the current key must endorse the next.
type NextKey struct {
	PublicKey   string `json:"public_key" maxLength:"2000"`
	Endorsement []byte `json:"endorsement"`
}
