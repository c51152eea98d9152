package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// revision is what a request to merge is bound to. When any of it changes, the pull request starts over.
type revision struct {
	Head proof.Commit `json:"head"`
	Base string       `json:"base"`
	place
}

// place is where a pull request leads.
type place struct {
	// Branch is the one that it would land on, and is empty if there is none.
	Branch string `json:"branch,omitempty"`
	// Parent is the pull request that it is stacked on, and Below that one's change.
	Parent int            `json:"parent,omitempty"`
	Below  proof.ChangeID `json:"below,omitempty"`
}

// record is what the sync remembers of a pull request.
type record struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	revision
	// Stem is the head's branch, if others can be stacked on it.
	Stem  string `json:"stem,omitempty"`
	Draft bool   `json:"draft,omitempty"`
	consent
	// Updated is the forge's time of the last update that the history is known to include.
	Updated time.Time `json:"updated,omitzero"`

	Change   proof.ChangeID `json:"change,omitempty"`
	Replaces proof.ChangeID `json:"replaces,omitempty"`
	// Obstacle says why there is no change, and Refused that trying again would not help.
	Obstacle proof.Reason `json:"obstacle,omitzero"`
	Refused  bool         `json:"refused,omitempty"`

	// Shown is the head's status, and Position the place in the queue that it names.
	Shown    Status `json:"shown,omitzero"`
	Position int    `json:"position,omitempty"`
	// Statuses counts those written since the latest request.
	Statuses int `json:"statuses,omitempty"`
	// Blamed is the change whose failure the comment shows.
	Blamed proof.ChangeID `json:"blamed,omitempty"`
	// Marked says that the forge was told of the landing.
	Marked bool `json:"marked,omitempty"`

	// The rest is lost with the term.
	stored []byte
	// noticed is the forge's latest time of update, and noticedAt when Assay first saw that.
	noticed, noticedAt time.Time
	// touched says that the latest read went through the history, and unstacked that one has followed the landing.
	touched, unstacked bool
	writeErr           error
	retryAt            time.Time
}

func loadRecords(ctx context.Context, h *hub.Hub, repo string) (map[int]*record, error) {
	stored, err := h.PullRecords(ctx, repo)
	records := make(map[int]*record, len(stored))
	for _, data := range stored {
		r := &record{stored: data}
		if err := json.Unmarshal(data, r); err != nil {
			return nil, err
		}
		records[r.Number] = r
	}
	return records, err
}

func (s *syncer) save(ctx context.Context, r *record) error {
	s.records[r.Number] = r
	data := proof.Encode(r)
	if bytes.Equal(data, r.stored) {
		return nil
	}
	err := s.Remember(ctx, r.Number, data)
	if err == nil {
		r.stored = data
	}
	return err
}

func (s *syncer) forget(ctx context.Context, r *record) error {
	err := s.Remember(ctx, r.Number, nil)
	if err == nil {
		delete(s.records, r.Number)
	}
	return err
}

// owns is false if the same commit was submitted some other way first. The pull request then only reports on it.
func (r *record) owns(change hub.Tracked) bool { return change.Origin == r.URL }

// failed reports whether a change has ended without its work reaching the branch.
func failed(change hub.Tracked) bool { return change.State.Final() && !change.Succeeded() }

// pushed reports whether a change has landed, or is past being stopped.
func pushed(change hub.Tracked) bool {
	return change.State == wire.Landing || change.State == wire.Landed
}
