package hub

import (
	"cmp"
	"context"
	"net/url"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/hub/webhook"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const mostWebhooks = 100

var defaultWebhookEvents = []wire.EventKind{wire.Landed.Event(), wire.Rejected.Event(), wire.EventMainRed}

// sealedAsEndpoint keeps another sealed value from being opened as an endpoint.
var sealedAsEndpoint = []byte("webhook")

// AddWebhook subscribes a URL to the events from now on. Only its answer holds the signing secret.
func (h *Hub) AddWebhook(ctx context.Context, caller Caller, request wire.NewWebhook) (wire.Webhook, error) {
	// A URL lets its author send to whatever the hub can reach, so a scoped token may not choose one.
	known, err := h.Webhooks(ctx, caller)
	if err != nil {
		return wire.Webhook{}, err
	}
	target, err := url.Parse(request.URL)
	switch {
	case err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https":
		err = proof.Errorf(proof.Usage, proof.CodeBadUsage, "a webhook's URL must look like https://host/path")
	case len(known) >= mostWebhooks:
		err = proof.Errorf(proof.Usage, proof.CodeTooLarge, "the hub has %d webhooks, which is the most: remove one", mostWebhooks)
	case request.Repo != "":
		_, err = h.branchFor(ctx, caller, wire.Admin, request.Repo, "")
	}
	to := webhook.NewEndpoint(request.URL)
	sealed, sealErr := seal(h, to, sealedAsEndpoint)
	if err = cmp.Or(err, sealErr); err != nil {
		return wire.Webhook{}, err
	}
	hook := store.Webhook{
		Webhook: wire.Webhook{URL: target.Scheme + "://" + target.Host, Repo: request.Repo, Events: distinct(request.Events)},
		Sealed:  sealed,
	}
	if len(hook.Events) == 0 {
		hook.Events = defaultWebhookEvents
	}
	err = h.store.Update(ctx, func(tx *store.Tx) (err error) {
		hook, err = tx.AddWebhook(ctx, hook)
		tx.Record(caller.did(wire.EventWebhookChanged, "", "webhook %d to %s was added", hook.ID, hook.URL))
		return err
	})
	hook.Secret = to.Secret
	return hook.Webhook, err
}

// Webhooks lists the webhooks, with how their deliveries are going.
func (h *Hub) Webhooks(ctx context.Context, caller Caller) ([]wire.Webhook, error) {
	if err := caller.governs(wire.Admin); err != nil {
		return nil, err
	}
	return h.describeWebhooks(ctx)
}

func (h *Hub) describeWebhooks(ctx context.Context) (shown []wire.Webhook, _ error) {
	hooks, err := h.store.Webhooks(ctx)
	for _, hook := range hooks {
		shown = append(shown, hook.Webhook)
	}
	return shown, err
}

// RemoveWebhook ends a subscription, and drops what it has yet to receive.
func (h *Hub) RemoveWebhook(ctx context.Context, caller Caller, id int64) (wire.Webhook, error) {
	if err := caller.governs(wire.Admin); err != nil {
		return wire.Webhook{}, err
	}
	var hook store.Webhook
	err := h.store.Update(ctx, func(tx *store.Tx) (err error) {
		hook, err = tx.RemoveWebhook(ctx, id)
		tx.Record(caller.did(wire.EventWebhookChanged, "", "webhook %d to %s was removed", id, hook.URL))
		return err
	})
	return hook.Webhook, orNotFound(err, "there is no webhook %d", id)
}
