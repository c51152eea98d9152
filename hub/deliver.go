package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/hub/webhook"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const (
	// The pause after a failure doubles from a second up to longestDeliveryPause.
	longestDeliveryPause = 10 * time.Minute
	// An event that still fails at this age is dropped, so that those behind it get their turn.
	deliveryPatience = 72 * time.Hour
)

// followWebhooks returns the work that gives each webhook its own deliveries, so that a dead one delays no other.
func (t *term) followWebhooks() func(context.Context) error {
	started := map[int64]bool{}
	return func(ctx context.Context) error {
		hooks, err := t.store.Webhooks(ctx)
		for _, hook := range hooks {
			if started[hook.ID] {
				continue
			}
			started[hook.ID] = true
			ctx, removed := context.WithCancel(ctx)
			t.start(ctx, fmt.Sprint("webhook ", hook.ID), store.EventAppended, safetyInterval, func(ctx context.Context) error {
				err := t.deliver(ctx, hook.ID)
				if errors.Is(err, store.ErrNotFound) {
					removed()
				}
				return err
			})
		}
		return err
	}
}

// deliver sends a webhook its events in order, each at least once. All that it
// knows is in the database, so the next leader goes on where it stopped.
func (t *term) deliver(ctx context.Context, id int64) error {
	for {
		hook, err := t.store.Webhook(ctx, id)
		if err != nil {
			return err
		}
		if hook.Delay > 0 {
			if !sleep(ctx, nil, time.After(hook.Delay), nil) {
				return ctx.Err()
			}
			continue
		}
		events, after, err := t.store.EventsAfter(ctx, store.EventSelection{Repo: hook.Repo, Kinds: hook.Events}, hook.After, 1)
		// Passing a few unwanted events again is cheaper than a write for each.
		if err != nil || len(events) == 0 && after-hook.After < eventBatch {
			return err
		}
		if len(events) == 0 {
			hook.After = after
		} else if hook, err = t.attempt(ctx, hook, events[0]); err != nil {
			return err
		}
		if err := t.write(ctx, func(tx *store.Tx) error { return tx.SaveDeliveries(ctx, hook) }); err != nil {
			return err
		}
	}
}

// attempt sends one event, and returns the webhook as that leaves it.
func (t *term) attempt(ctx context.Context, hook store.Webhook, event wire.Event) (store.Webhook, error) {
	message := wire.Notification{Type: event.Kind, Timestamp: event.CreatedAt.UTC(), Data: wire.NotificationData{Event: event.ID, Repo: event.Repo, Reason: event.Reason}}
	// The empty write fails for a hub that has been deposed and has yet to notice.
	err := t.write(ctx, func(tx *store.Tx) error {
		if event.ChangeID == 0 {
			return nil
		}
		change, err := tx.Change(ctx, event.ChangeID)
		message.Data.Change = &change.Change
		return err
	})
	if err != nil {
		return hook, err
	}
	to, err := unseal[webhook.Endpoint](t.Hub, hook.Sealed, sealedAsEndpoint,
		proof.Errorf(proof.Usage, proof.CodeKeyUnknown, "it was stored under another hub key: add it again"))
	if err == nil {
		err = to.Post(ctx, fmt.Sprintf("evt_%d_%d", event.ID, event.CreatedAt.Unix()), proof.Encode(message))
	}
	if err == nil {
		hook.After, hook.Delivered, hook.DeliveredAt, hook.Failures, hook.Error = event.ID, hook.Delivered+1, new(time.Now()), 0, ""
		return hook, nil
	}
	if ctx.Err() != nil {
		return hook, ctx.Err()
	}
	t.log.Warn("a webhook was not delivered", "webhook", hook.ID, "event", event.ID, "error", err)
	if time.Since(event.CreatedAt) > deliveryPatience {
		hook.After, hook.Dropped = event.ID, hook.Dropped+1
	} else {
		hook.Delay = min(time.Second<<min(hook.Failures, 10), longestDeliveryPause)
	}
	hook.Failures, hook.Error = hook.Failures+1, err.Error()
	return hook, nil
}
