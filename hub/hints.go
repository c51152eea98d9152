package hub

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
)

const (
	// hintsWaiting is a round's worth for a large fleet. Past it hints are dropped.
	hintsWaiting = 1024
	// mostHintBytes is twice the largest that a worker sends.
	mostHintBytes = 256 << 10
	// greenNews is how long a pass may wait to be told to its queue. A failure is told at once.
	greenNews = time.Second
)

// hints holds what a branch's running jobs have said so far. Losing it costs only time.
type hints struct {
	mu   sync.Mutex
	jobs map[wire.Lease]*hinted
	// untold says that a timer is set to wake the queue.
	untold atomic.Bool
}

type hinted struct {
	runs  []mergequeue.Run
	index map[proof.Unit]int
}

// takeHints records running jobs' progress, each job's in order. A hint that is lost or late is simply dropped.
func (t *term) takeHints(ctx context.Context) error {
	waiting := make(chan *nats.Msg, hintsWaiting)
	subscription, err := t.bus.conn.Subscribe(wire.Hints.All(), func(msg *nats.Msg) {
		if len(msg.Data) <= mostHintBytes {
			offer(waiting, msg)
		}
	})
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	return inRounds(ctx, waiting, t.noteHints)
}

func (t *term) noteHints(ctx context.Context, round []*nats.Msg) error {
	merged := map[attemptBy]wire.Hint{}
	for _, msg := range round {
		var hint wire.Hint
		if json.Unmarshal(msg.Data, &hint) == nil {
			by := attemptBy{hint.Lease, wire.Hints.Sender(msg.Subject)}
			merged[by] = wire.Hint{Lease: hint.Lease, Units: append(merged[by].Units, hint.Units...), Output: append(merged[by].Output, hint.Output...)}
		}
	}
	var news []store.Progress
	for by, hint := range merged {
		progress := store.Progress{Lease: by.Lease, Worker: by.worker, Output: hint.Output}
		for _, unit := range hint.Units {
			if unit.Final {
				progress.UnitsDone++
			}
		}
		news = append(news, progress)
	}
	jobs, err := t.store.NoteProgress(ctx, news)
	for _, job := range jobs {
		if b, hint := t.branch(job.BranchID), merged[attemptBy{job.Lease(), job.Worker}]; b != nil && job.CandidateID != 0 && len(hint.Units) > 0 {
			b.hear(hint)
		}
	}
	return err
}

// hear passes a hint to the queue. Passes come from every shard all the time, and would keep it stepping.
func (b *branch) hear(hint wire.Hint) {
	b.hints.add(hint)
	if slices.ContainsFunc(hint.Units, func(unit wire.UnitHint) bool { return unit.Outcome.Red() }) {
		b.store.Wake(store.QueueDue(b.id))
	} else if !b.hints.untold.Swap(true) {
		time.AfterFunc(greenNews, func() {
			b.hints.untold.Store(false)
			b.store.Wake(store.QueueDue(b.id))
		})
	}
}

func (h *hints) add(hint wire.Hint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	job := h.jobs[hint.Lease]
	if job == nil {
		job = &hinted{index: map[proof.Unit]int{}}
		h.jobs[hint.Lease] = job
	}
	for _, unit := range hint.Units {
		i, seen := job.index[unit.Unit]
		if !seen {
			i, job.runs = len(job.runs), append(job.runs, mergequeue.Run{Unit: unit.Unit})
			job.index[unit.Unit] = i
		}
		job.runs[i].Outcome = unit.Outcome
		job.runs[i].Tries++
	}
}

// of returns the hints of these jobs' latest attempts, and forgets all others.
func (h *hints) of(jobs []store.Job) map[proof.JobID][]mergequeue.Run {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept, runs := map[wire.Lease]*hinted{}, map[proof.JobID][]mergequeue.Run{}
	attempts := make(map[proof.JobID]int, len(jobs))
	for _, job := range jobs {
		attempts[job.ID] = job.Attempt
	}
	for lease, job := range h.jobs {
		// An attempt may have begun since the jobs were loaded.
		if attempt, live := attempts[lease.Job]; live && lease.Attempt >= attempt {
			kept[lease], runs[lease.Job] = job, slices.Clone(job.runs)
		}
	}
	h.jobs = kept
	return runs
}
