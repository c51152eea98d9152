package hub

import (
	"context"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Feed yields a stream's next items. It returns none when nothing happened for
// a while, so that its reader can show that the stream is alive.
type Feed[T any] func() (items []T, ended bool, _ error)

const (
	// feedPatience is short enough for a proxy's idle timeout.
	feedPatience = 15 * time.Second
	eventBatch   = 500
)

// FollowEvents feeds the events after an id, in order and with none missing,
// until ctx or the caller's token ends. A negative id means from now on. It also returns the id that it starts after.
func (h *Hub) FollowEvents(ctx context.Context, caller Caller, repo string, change, after int64) (Feed[wire.Event], int64, error) {
	if err := h.openStream(ctx, caller); err != nil {
		return nil, 0, err
	}
	appended := h.store.Watch(ctx, store.EventAppended)
	last, err := h.store.LastEvent(ctx)
	if err == nil && after > last {
		err = proof.Errorf(proof.Usage, proof.CodeBadUsage, "there is no event %d to resume after: this hub's last is %d", after, last)
	}
	if after < 0 {
		after = last
	}
	return func() (events []wire.Event, _ bool, err error) {
		for quiet := time.After(feedPatience); ; {
			if events, after, err = h.store.EventsAfter(ctx, caller.selects(repo, change), after, eventBatch); err != nil {
				return nil, false, err
			}
			if len(events) > 0 || !sleep(ctx, appended, nil, quiet) {
				return events, false, h.stillValid(ctx, caller)
			}
		}
	}, after, err
}

func (h *Hub) openStream(ctx context.Context, caller Caller) error {
	if err := caller.has(wire.Read); err != nil {
		return err
	}
	return h.limits.Stream(ctx, caller.token.ID)
}
