package hub

import (
	"cmp"
	"context"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Activity sums up a repository's verdicts over each of its latest periods, oldest first.
func (h *Hub) Activity(ctx context.Context, caller Caller, repo string, step wire.Step, periods int) ([]wire.Activity, error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
		return nil, err
	}
	return h.store.Activity(ctx, repo, step, periods)
}

// timelineJobs is how many jobs a timeline holds at most.
const timelineJobs = 300

// Timeline shows a branch's latest jobs, each under the candidate that it ran for, if any.
func (h *Hub) Timeline(ctx context.Context, caller Caller, repo, name string) (wire.Timeline, error) {
	timeline := wire.Timeline{Jobs: []wire.Job{}}
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return timeline, err
	}
	jobs, err := h.store.LatestJobs(ctx, branch.ID, timelineJobs)
	if err != nil {
		return timeline, err
	}
	ofCandidate := map[proof.CandidateID][]wire.Job{}
	for _, job := range jobs {
		if job.CandidateID != 0 {
			ofCandidate[job.CandidateID] = append(ofCandidate[job.CandidateID], job)
		} else if job.ChangeID != 0 {
			timeline.Jobs = append(timeline.Jobs, job)
		}
	}
	timeline.Candidates, err = h.store.CandidatesByID(ctx, sortedKeys(ofCandidate))
	for i, c := range timeline.Candidates {
		timeline.Candidates[i].Jobs = ofCandidate[c.ID]
	}
	return timeline, err
}

// Backlog counts a branch's open changes in one state.
type Backlog = store.Backlog

// Backlogs counts the open changes that the caller can see.
func (h *Hub) Backlogs(ctx context.Context, caller Caller) ([]Backlog, error) {
	if err := caller.has(wire.Read); err != nil {
		return nil, err
	}
	return h.store.Backlogs(ctx, caller.token.Repos)
}

// Vitals is the state of the whole hub, as monitoring wants it.
type Vitals struct {
	Repos    []wire.Repo
	Backlogs []Backlog
	Totals   []store.Totals
	Workers  []wire.Worker
	Jobs     []store.OpenJob
	Webhooks []wire.Webhook
	// Led says that some hub leads, and Leading that this one does.
	Led, Leading bool
}

// Vitals reads the state of the whole hub.
func (h *Hub) Vitals(ctx context.Context, caller Caller) (v Vitals, _ error) {
	if err := caller.governs(wire.Read); err != nil {
		return v, err
	}
	leader, err := h.store.Leader(ctx)
	if err != nil {
		return v, err
	}
	v.Led, v.Leading = leader != "", leader == h.config.Name
	var errs [6]error
	v.Repos, errs[0] = h.describeRepos(ctx, nil)
	v.Backlogs, errs[1] = h.store.Backlogs(ctx, nil)
	v.Totals, errs[2] = h.store.Totals(ctx)
	v.Workers, errs[3] = h.store.Workers(ctx)
	v.Jobs, errs[4] = h.store.OpenJobs(ctx)
	v.Webhooks, errs[5] = h.describeWebhooks(ctx)
	return v, cmp.Or(errs[:]...)
}

// UnitHistory lists each unit's runs, failures, flakes, escapes and usual time.
func (h *Hub) UnitHistory(ctx context.Context, caller Caller, repo string) ([]wire.UnitHistory, error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
		return nil, err
	}
	return h.store.UnitHistory(ctx, repo)
}

// Flakes lists the tests that failed and then passed on the same commit.
func (h *Hub) Flakes(ctx context.Context, caller Caller, repo string) ([]wire.Flake, error) {
	if _, err := h.branchFor(ctx, caller, wire.Read, repo, ""); err != nil {
		return nil, err
	}
	return h.store.Flakes(ctx, repo)
}
