package store

import (
	"context"
	"time"

	"github.com/assay/assay/internal/wire"
)

// WebhooksChanged wakes the leader when a webhook is added or removed.
const WebhooksChanged Signal = "webhooks"

// Webhook is a webhook with what only the hub needs of it.
type Webhook struct {
	wire.Webhook
	Sealed []byte
	// After is the last event that it is done with.
	After int64
	// Delay is what remains of the pause after a failure.
	Delay time.Duration
}

const webhookColumns = `id, url, sealed, repo, events, after, delivered, dropped, failures, error, delivered_at, created_at,
	greatest(retry_at - now(), '0') AS delay`

// AddWebhook subscribes a URL to the events from now on.
func (tx *Tx) AddWebhook(ctx context.Context, hook Webhook) (Webhook, error) {
	tx.Signal(WebhooksChanged)
	return first(all[Webhook](ctx, tx.Queries, `
		INSERT INTO webhooks (url, sealed, repo, events, after) SELECT $1, $2, $3, $4, coalesce(max(id), 0) FROM events
		RETURNING `+webhookColumns, hook.URL, hook.Sealed, hook.Repo, hook.Events))
}

// RemoveWebhook ends a subscription.
func (tx *Tx) RemoveWebhook(ctx context.Context, id int64) (Webhook, error) {
	tx.Signal(WebhooksChanged)
	return first(all[Webhook](ctx, tx.Queries, `DELETE FROM webhooks WHERE id = $1 RETURNING `+webhookColumns, id))
}

// ResealWebhook replaces a webhook's sealed endpoint.
func (tx *Tx) ResealWebhook(ctx context.Context, id int64, sealed []byte) error {
	return tx.exec(ctx, `UPDATE webhooks SET sealed = $2 WHERE id = $1`, id, sealed)
}

// Webhooks lists every webhook, oldest first.
func (q Queries) Webhooks(ctx context.Context) ([]Webhook, error) {
	return all[Webhook](ctx, q, `SELECT `+webhookColumns+` FROM webhooks ORDER BY id`)
}

// Webhook loads one webhook.
func (q Queries) Webhook(ctx context.Context, id int64) (Webhook, error) {
	return first(all[Webhook](ctx, q, `SELECT `+webhookColumns+` FROM webhooks WHERE id = $1`, id))
}

// SaveDeliveries stores how far a webhook's deliveries have come.
func (tx *Tx) SaveDeliveries(ctx context.Context, w Webhook) error {
	return tx.exec(ctx, `
		UPDATE webhooks SET after = $2, delivered = $3, dropped = $4, failures = $5, error = $6, retry_at = now() + $7, delivered_at = $8 WHERE id = $1`,
		w.ID, w.After, w.Delivered, w.Dropped, w.Failures, text(w.Error), w.Delay, w.DeliveredAt)
}
