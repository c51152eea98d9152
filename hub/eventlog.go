package hub

import (
	"context"
	"log/slog"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/wire"
)

// logEvents returns the work that copies the record to the leader's log, from the start of its term.
func (t *term) logEvents() func(context.Context) error {
	after := int64(-1)
	return func(ctx context.Context) (err error) {
		if after < 0 {
			last, err := t.store.LastEvent(ctx)
			if err == nil {
				after = last
			}
			return err
		}
		for {
			var events []wire.Event
			events, after, err = t.store.EventsAfter(ctx, store.EventSelection{}, after, eventBatch)
			for _, e := range events {
				t.log.LogAttrs(ctx, slog.LevelInfo, string(e.Kind), slog.Int64("event", e.ID), ifSet("repo", e.Repo), ifSet("change", int64(e.ChangeID)),
					ifSet("actor", e.Actor), ifSet("code", e.Reason.Code), ifSet("detail", e.Reason.Message))
			}
			if err != nil || len(events) < eventBatch {
				return err
			}
		}
	}
}

// ifSet is the empty attribute, which slog leaves out, for a zero value.
func ifSet[T comparable](key string, value T) slog.Attr {
	var zero T
	if value == zero {
		return slog.Attr{}
	}
	return slog.Any(key, value)
}
