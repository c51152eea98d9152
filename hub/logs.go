package hub

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// tailInterval is how often a running job's output is looked at. Workers send it as often.
const tailInterval = 250 * time.Millisecond

// Logs lists what was printed for a change: by its own jobs, by those that
// landed or rejected it, and by those running now.
func (h *Hub) Logs(ctx context.Context, caller Caller, id proof.ChangeID) ([]wire.Log, error) {
	detail, err := h.Change(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	logs := []wire.Log{}
	for _, job := range detail.Jobs {
		if !bearsOn(detail, job) {
			continue
		}
		more, err := h.jobLogs(ctx, detail.Repo, job)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		logs = append(logs, more...)
	}
	return logs, nil
}

// bearsOn is false for the job of a batch that, in the end, decided nothing about the change.
func bearsOn(detail wire.ChangeDetail, job wire.Job) bool {
	cited := slices.ContainsFunc(detail.Verdicts, func(v wire.Verdict) bool { return slices.Contains(v.Evidence, job.Evidence) })
	return cited || job.CandidateID == 0 || !detail.State.Final()
}

func (h *Hub) jobLogs(ctx context.Context, repo string, job wire.Job) (logs []wire.Log, _ error) {
	log := wire.Log{Job: job.ID, Kind: job.Kind, Commit: job.Commit}
	if job.State == wire.JobRunning {
		tail, err := h.store.Tail(ctx, wire.Lease{Job: job.ID, Attempt: job.Attempt})
		log.Attempt, log.Live, log.From, log.To = job.Attempt, string(tail.Output), tail.Printed-int64(len(tail.Output)), tail.Printed
		return []wire.Log{log}, err
	}
	if job.Evidence == "" {
		return nil, nil
	}
	evidence, err := h.evidence(ctx, repo, job.Evidence)
	for _, unit := range evidence.Value().Result.Units {
		for _, attempt := range append(slices.Clone(unit.Earlier), unit.Attempt) {
			if attempt.Log != "" {
				log.Unit, log.Outcome, log.Digest = unit.Unit, attempt.Outcome, attempt.Log
				logs = append(logs, log)
			}
		}
	}
	return logs, err
}

// FollowLogs feeds what a change's jobs print, in whole lines, and each job's
// stored logs once it is done. The feed ends with the change.
func (h *Hub) FollowLogs(ctx context.Context, caller Caller, id proof.ChangeID) (Feed[wire.Log], error) {
	if _, err := h.changeFor(ctx, caller, wire.Read, id); err != nil {
		return nil, err
	}
	moved := h.store.Watch(ctx, store.ChangeMoved(id))
	f := &logFollower{Hub: h, sent: map[wire.Lease]int64{}, done: map[proof.JobID]bool{}}
	return func() ([]wire.Log, bool, error) {
		for quiet := time.After(feedPatience); ; {
			detail, err := h.Change(ctx, caller, id)
			if err != nil {
				return nil, false, err
			}
			logs, err := f.news(ctx, detail)
			if err != nil {
				return nil, false, err
			}
			if len(logs) > 0 || detail.State.Final() || !sleep(ctx, moved, time.After(f.pause), quiet) {
				return logs, detail.State.Final(), h.stillValid(ctx, caller)
			}
		}
	}, h.openStream(ctx, caller)
}

// logFollower remembers what one reader has been sent.
type logFollower struct {
	*Hub
	sent  map[wire.Lease]int64
	done  map[proof.JobID]bool
	pause time.Duration
}

func (f *logFollower) news(ctx context.Context, detail wire.ChangeDetail) (news []wire.Log, _ error) {
	f.pause = progressInterval
	for _, job := range detail.Jobs {
		lease := wire.Lease{Job: job.ID, Attempt: job.Attempt}
		if f.done[job.ID] || !bearsOn(detail, job) && f.sent[lease] == 0 {
			continue
		}
		logs, err := f.jobLogs(ctx, detail.Repo, job)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if job.State != wire.JobRunning {
			f.done[job.ID], news = job.Evidence != "", append(news, logs...)
			continue
		}
		f.pause = tailInterval
		if len(logs) == 0 {
			continue
		}
		if fresh := linesAfter(logs[0], f.sent[lease]); fresh.Live != "" {
			f.sent[lease], news = fresh.To, append(news, fresh)
		}
	}
	return news, nil
}

// longestHeldLine is how much of an unfinished line waits for its end.
const longestHeldLine = 16 << 10

// linesAfter cuts a running job's output down to the whole lines after an offset.
func linesAfter(log wire.Log, offset int64) wire.Log {
	skipped := min(max(0, offset-log.From), int64(len(log.Live)))
	log.Live, log.From = log.Live[skipped:], log.From+skipped
	if end := strings.LastIndexByte(log.Live, '\n') + 1; len(log.Live)-end < longestHeldLine {
		log.Live = log.Live[:end]
	}
	log.To = log.From + int64(len(log.Live))
	return log
}
