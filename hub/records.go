package hub

import (
	"context"
	"errors"
	"slices"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Verdicts lists verdicts, newest first.
func (h *Hub) Verdicts(ctx context.Context, caller Caller, by wire.VerdictFilter) (wire.Page[wire.Verdict], error) {
	if err := caller.has(wire.Read); err != nil {
		return wire.Page[wire.Verdict]{}, err
	}
	return h.store.Verdicts(ctx, caller.token.Repos, by)
}

// Events lists the record of who did what, newest first.
func (h *Hub) Events(ctx context.Context, caller Caller, by wire.EventFilter) (wire.Page[wire.Event], error) {
	if err := caller.has(wire.Read); err != nil {
		return wire.Page[wire.Event]{}, err
	}
	return h.store.Events(ctx, caller.selects(by.Repo, by.Change), by.Paging)
}

func (c Caller) selects(repo string, change int64) store.EventSelection {
	return store.EventSelection{Scope: c.token.Repos, Repo: repo, Change: change}
}

// Landings lists a branch's pushes, newest first.
func (h *Hub) Landings(ctx context.Context, caller Caller, repo, name string, paging wire.Paging) (wire.Page[wire.LandingRecord], error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return wire.Page[wire.LandingRecord]{}, err
	}
	return h.store.Landings(ctx, branch.ID, paging)
}

// Keys lists every public key that has signed for this hub.
func (h *Hub) Keys(ctx context.Context, caller Caller) ([]wire.Key, error) {
	if err := caller.has(wire.Read); err != nil {
		return nil, err
	}
	return h.store.Keys(ctx, caller.token.Repos)
}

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

// Intents lists a branch's landings that are signed but not recorded. Each may or may not have been pushed.
func (h *Hub) Intents(ctx context.Context, caller Caller, repo, name string) ([]proof.Digest, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return nil, err
	}
	candidates, err := h.store.Intents(ctx, branch.ID)
	documents := []proof.Digest{}
	for _, c := range candidates {
		documents = append(documents, c.Intent.Document)
	}
	return documents, err
}
