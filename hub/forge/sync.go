package forge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/proof"
)

const (
	// readGap is the least time between two reads, however many webhooks come.
	readGap = time.Second
	// reportGap lets a burst of the hub's events become one report.
	reportGap = 200 * time.Millisecond
	// settling is how long a passing state must last to be worth a status.
	settling = 2 * time.Second
)

// syncer keeps one repository and its forge in step. One goroutine runs it.
type syncer struct {
	*hub.Liaison
	forge   Forge
	records map[int]*record
	// changes is reloaded before each step that depends on it.
	changes map[proof.ChangeID]hub.Tracked
	poll    time.Duration

	// readSoon asks for a read before the next poll.
	readSoon           bool
	nextPoll, nextRead time.Time
	readErr            error
	problem            *proof.Reason
}

func (s *service) follow(ctx context.Context, l *hub.Liaison) {
	sync := &syncer{Liaison: l, poll: time.Duration(l.PollSeconds) * time.Second}
	for {
		var err error
		if sync.forge, err = s.open(l.Connection); err == nil {
			sync.records, err = loadRecords(ctx, s.hub, l.Repo)
		}
		if err == nil {
			break
		}
		if sync.show(ctx, err); !sleep(ctx, sync.poll) {
			return
		}
	}
	for ctx.Err() == nil {
		sync.wait(ctx, sync.step(ctx))
	}
}

// step reads if that is due, then writes for a moment. It returns when to step again.
func (s *syncer) step(ctx context.Context) time.Time {
	if began := time.Now(); !began.Before(s.readDue()) {
		polled := !began.Before(s.nextPoll)
		s.readSoon = false
		s.readErr = s.read(ctx, polled)
		// Webhooks can make reading take a third of the time at most, so writes are never starved.
		s.nextRead = time.Now().Add(min(s.poll, max(readGap, 2*time.Since(began))))
		if polled {
			s.nextPoll = time.Now().Add(s.poll)
		}
	}
	again, err := s.report(ctx)
	s.show(ctx, cmp.Or(s.readErr, err))
	if due := s.readDue(); again.IsZero() || due.Before(again) {
		return due
	}
	return again
}

func (s *syncer) readDue() time.Time {
	if s.readSoon && s.nextRead.Before(s.nextPoll) {
		return s.nextRead
	}
	return s.nextPoll
}

func (s *syncer) wait(ctx context.Context, until time.Time) {
	select {
	case <-ctx.Done():
	case <-s.Nudged:
		s.readSoon = true
	case <-s.Moved:
		sleep(ctx, min(reportGap, time.Until(until)))
	case <-time.After(time.Until(until)):
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// show logs and stores a problem when it begins, and clears it when it ends.
func (s *syncer) show(ctx context.Context, err error) {
	var problem proof.Reason
	if err != nil {
		problem = proof.Explain(err).Reason
	}
	if ctx.Err() != nil || s.problem != nil && *s.problem == problem {
		return
	}
	if err != nil {
		s.Log.Warn("will try the forge again", "code", problem.Code, "error", err)
	}
	if s.ShowProblem(ctx, problem) == nil {
		s.problem = &problem
	}
}

func (s *syncer) loadChanges(ctx context.Context) error {
	var ids []proof.ChangeID
	for _, r := range s.records {
		ids = append(ids, r.Change, r.Below)
	}
	changes, err := s.Changes(ctx, ids...)
	if err == nil {
		s.changes = changes
	}
	return err
}

// inOrder lists by pull request number.
func inOrder[T any](byNumber map[int]T) []T {
	items := make([]T, 0, len(byNumber))
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		items = append(items, byNumber[number])
	}
	return items
}

// Writers returns MayWrite with a memory, for one round of questions.
func Writers(ctx context.Context, forge Forge) func(login string) (bool, error) {
	known := map[string]bool{}
	return func(login string) (may bool, err error) {
		may, asked := known[login]
		if !asked {
			if may, err = forge.MayWrite(ctx, login); err == nil {
				known[login] = may
			}
		}
		return may, err
	}
}
