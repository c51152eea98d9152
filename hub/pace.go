package hub

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// roundsPerSecond bounds each loop that serves the whole fleet. A round costs
// about the same whatever it carries, so a busy hub lets work gather between two.
const roundsPerSecond = 20

// newPace allows a second's rounds at once, so that a quiet hub never waits.
func newPace() *rate.Limiter { return rate.NewLimiter(roundsPerSecond, roundsPerSecond) }

// paced holds work to the pace.
func paced(work func(context.Context) error) func(context.Context) error {
	pace := newPace()
	return func(ctx context.Context) error {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		return work(ctx)
	}
}

// inRounds passes on all that waits in a channel, at the pace, until work fails or ctx ends.
func inRounds[T any](ctx context.Context, waiting <-chan T, work func(context.Context, []T) error) error {
	for pace := newPace(); ; {
		var round []T
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first := <-waiting:
			round = append(round, first)
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		for range len(waiting) {
			round = append(round, <-waiting)
		}
		if err := work(ctx, round); err != nil {
			return err
		}
	}
}

// offer drops what finds the channel full.
func offer[T any](waiting chan<- T, item T) {
	select {
	case waiting <- item:
	default:
	}
}

// sleep waits for a signal or a tick, and returns false if the wait ended otherwise.
func sleep(ctx context.Context, signal <-chan struct{}, tick, quiet <-chan time.Time) bool {
	select {
	case <-signal:
	case <-tick:
	case <-quiet:
		return false
	case <-ctx.Done():
		return false
	}
	return true
}
