package hub

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Connection ties a repository to the forge where its pull requests are. It holds a secret.
type Connection struct {
	Repo     string
	Branches []string
	wire.ForgeSettings
	Credential wire.ForgeCredential

	webhookSecret string
}

// Connection loads a repository's connection. It checks no caller, so no route may expose it.
func (h *Hub) Connection(ctx context.Context, repo string) (Connection, error) {
	row, err := h.connectionRow(ctx, repo)
	if err != nil {
		return Connection{}, err
	}
	return h.openConnection(row)
}

func (h *Hub) connectionRow(ctx context.Context, repo string) (store.Connection, error) {
	row, err := h.store.Connection(ctx, repo)
	if errors.Is(err, store.ErrNotFound) {
		err = proof.Errorf(proof.Usage, proof.CodeForgeNotConnected, "%s is not connected to a forge: `assay forge connect` does that", repo)
	}
	return row, err
}

var repoName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// Connect checks a forge's permissions and protection. Unless a finding blocks,
// it registers the branch and stores the connection, in place of an earlier one.
func (h *Hub) Connect(ctx context.Context, caller Caller, repo string, request wire.NewForge) (report wire.ForgeReport, _ error) {
	c := Connection{Repo: repo, Branches: []string{cmp.Or(request.Branch, "main")}, ForgeSettings: request.ForgeSettings, Credential: request.Credential}
	c.Label, c.PollSeconds = cmp.Or(c.Label, wire.DefaultMergeLabel), cmp.Or(c.PollSeconds, int(wire.DefaultForgePoll/time.Second))
	if err := cmp.Or(caller.governs(wire.Admin), git.CheckURL(c.URL), git.CheckBranch(c.Branches[0])); err != nil {
		return report, err
	}
	if !repoName.MatchString(repo) {
		return report, proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q cannot name a repository: use up to 100 letters, digits, dots, dashes and underscores", repo)
	}
	findings, err := h.forges.Inspect(ctx, c)
	if err != nil {
		return report, err
	}
	report = wire.ForgeReport{Forge: h.describeForge(store.Connection{Repo: repo, Settings: c.ForgeSettings}), Findings: append([]wire.Finding{}, findings...)}
	if request.CheckOnly || wire.Blocked(findings) {
		return report, nil
	}
	// An earlier connection that cannot be read is being replaced for that very reason.
	earlier, _ := h.Connection(ctx, repo)
	c.webhookSecret = cmp.Or(earlier.webhookSecret, rand.Text())
	row, err := h.sealConnection(c)
	if err == nil {
		_, err = h.AddRepo(context.WithValue(ctx, connecting{}, c), caller, wire.NewRepo{Name: repo, URL: c.URL, Branch: c.Branches[0]})
	}
	if err == nil {
		err = h.store.Update(ctx, func(tx *store.Tx) error {
			tx.Record(caller.did(wire.EventForge, repo, "connected to %s at %s", c.Kind, c.URL))
			return tx.Connect(ctx, row)
		})
	}
	report.Connected, report.WebhookSecret = true, c.webhookSecret
	return report, err
}

// connecting is the context's key for a connection that is not stored yet.
type connecting struct{}

// login gives git a connected repository's password, for its own remote only.
func (h *Hub) login(repo string) git.Login {
	return func(ctx context.Context, url string) (_ string, err error) {
		c, trying := ctx.Value(connecting{}).(Connection)
		if !trying {
			c, err = h.Connection(ctx, repo)
		}
		switch {
		case proof.HasCode(err, proof.CodeForgeNotConnected):
			return "", nil
		case err != nil, url != c.URL:
			return "", err
		}
		return h.forges.Password(ctx, c)
	}
}

// Forge describes a repository's connection.
func (h *Hub) Forge(ctx context.Context, caller Caller, repo string) (wire.Forge, error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
		return wire.Forge{}, err
	}
	row, err := h.connectionRow(ctx, repo)
	if err != nil {
		return wire.Forge{}, err
	}
	if _, err := h.openConnection(row); err != nil {
		row.Problem = proof.Explain(err).Reason
	}
	return h.describeForge(row), nil
}

func (h *Hub) describeForge(row store.Connection) wire.Forge {
	return wire.Forge{Repo: row.Repo, ForgeSettings: row.Settings, Webhook: h.config.PublicURL + wire.HookPrefix + "/" + row.Repo, Problem: row.Problem}
}

// Disconnect forgets a repository's credential, and cancels the changes of its pull requests.
func (h *Hub) Disconnect(ctx context.Context, caller Caller, repo string) (wire.Forge, error) {
	if err := caller.governs(wire.Admin); err != nil {
		return wire.Forge{}, err
	}
	forge, err := h.Forge(ctx, caller, repo)
	if err != nil {
		return forge, err
	}
	cancel := store.Move{State: wire.Cancelled, Actor: caller.token.Name, Reason: proof.Reasonf(proof.CodeForgeNotConnected, "%s was disconnected from its forge", repo)}
	return forge, h.update(ctx, func(tx *store.Tx) error {
		tx.Record(caller.did(wire.EventForge, repo, "disconnected from %s", forge.URL))
		changes, err := tx.ChangesWithOrigin(ctx, repo)
		if err == nil {
			err = supersede(ctx, tx, sortedKeys(byID(changes)), cancel)
		}
		return cmp.Or(err, tx.Disconnect(ctx, repo))
	})
}

// maxWebhookBytes is GitHub's own cap on a payload.
const maxWebhookBytes = 25 << 20

// Nudge has the leader read a repository's forge soon, if the body is signed
// as "sha256=HEX". Nothing in the body is believed, or even parsed.
func (h *Hub) Nudge(ctx context.Context, repo, signature string, body io.Reader) error {
	refusal := proof.Errorf(proof.Usage, proof.CodeUnauthenticated, "the webhook is not signed with this repository's secret")
	if signature == "" {
		return refusal
	}
	c, err := h.Connection(ctx, repo)
	if refusable(err) {
		return refusal
	} else if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(c.webhookSecret))
	if _, err := io.Copy(mac, io.LimitReader(body, maxWebhookBytes)); err != nil || !hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return refusal
	}
	return h.store.Notify(ctx, store.ForgeChanged(repo))
}
