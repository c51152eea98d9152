package hub

import (
	"context"
	"slices"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Change tells a change's story so far.
func (h *Hub) Change(ctx context.Context, caller Caller, id proof.ChangeID) (wire.ChangeDetail, error) {
	change, err := h.changeFor(ctx, caller, wire.Read, id)
	if err != nil {
		return wire.ChangeDetail{}, err
	}
	detail := wire.ChangeDetail{Change: change.Change}
	if detail.Jobs, err = h.store.ChangeJobs(ctx, change); err != nil {
		return detail, err
	}
	if detail.Verdicts, err = h.verdictsOf(ctx, id); err != nil {
		return detail, err
	}
	approvals, err := h.store.Approvals(ctx, id)
	if err != nil {
		return detail, err
	}
	for _, approval := range approvals {
		detail.Approvals = append(detail.Approvals, approval.Approval)
	}
	for _, job := range detail.Jobs {
		if job.ID == change.FailedJob && job.Evidence != "" {
			evidence, err := h.evidence(ctx, change.Repo, job.Evidence)
			if err != nil {
				return detail, err
			}
			detail.Failures = slices.DeleteFunc(evidence.Value().Result.Red(), func(u proof.UnitResult) bool {
				return len(change.Review.Blamed) > 0 && !slices.Contains(change.Review.Blamed, u.Unit)
			})
		}
	}
	explainWait(&detail.Change, detail.Jobs)
	detail.Version = proof.DigestOf(proof.Encode(detail))
	return detail, nil
}

// explainWait gives a change the reason of one of its jobs that cannot start.
func explainWait(change *wire.Change, jobs []wire.Job) {
	for _, job := range jobs {
		if !change.State.Final() && job.State == wire.JobPending && job.Reason.Code != "" {
			change.Reason = job.Reason
		}
	}
}

func (h *Hub) verdictsOf(ctx context.Context, id proof.ChangeID) ([]wire.Verdict, error) {
	page, err := h.store.Verdicts(ctx, nil, wire.VerdictFilter{Change: int64(id), Paging: wire.Paging{Limit: 100}})
	slices.Reverse(page.Items)
	return page.Items, err
}

// longPoll is short enough for a proxy's idle timeout.
const longPoll = 25 * time.Second

// AwaitChange is Change, but it waits a while for a version other than the one seen.
func (h *Hub) AwaitChange(ctx context.Context, caller Caller, id proof.ChangeID, seen proof.Digest) (detail wire.ChangeDetail, _ error) {
	err := h.await(ctx, id, longPoll, func() (done bool, err error) {
		detail, err = h.Change(ctx, caller, id)
		return detail.Version != seen || detail.State.Final(), err
	})
	if err == nil && seen != "" && ctx.Err() == nil {
		err = h.stillValid(ctx, caller)
	}
	return detail, err
}

// progressInterval is how often a waiter looks for what sends no signal: places and units done.
const progressInterval = time.Second

// await calls look whenever the change may have moved, until it is done or patience runs out.
func (h *Hub) await(ctx context.Context, id proof.ChangeID, patience time.Duration, look func() (done bool, _ error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	moved := h.store.Watch(ctx, store.ChangeMoved(id))
	for {
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-moved:
		case <-time.After(progressInterval):
		}
	}
}

// Changes lists changes, newest first.
func (h *Hub) Changes(ctx context.Context, caller Caller, by wire.ChangeFilter) (wire.Page[wire.Change], error) {
	if err := caller.has(wire.Read); err != nil {
		return wire.Page[wire.Change]{}, err
	}
	page, err := h.store.Changes(ctx, caller.token.Repos, by)
	return wire.Page[wire.Change]{Items: views(page.Items), Next: page.Next}, err
}

func views(changes []store.Change) []wire.Change {
	shown := make([]wire.Change, len(changes))
	for i, change := range changes {
		shown[i] = change.Change
	}
	return shown
}

// Queue shows a branch's open changes, and the candidates under test.
func (h *Hub) Queue(ctx context.Context, caller Caller, repo, name string) (wire.Queue, error) {
	branch, err := h.branchFor(ctx, caller, wire.Read, repo, name)
	if err != nil {
		return wire.Queue{}, err
	}
	changes, err := h.store.OpenChanges(ctx, branch.ID)
	if err != nil {
		return wire.Queue{}, err
	}
	candidates, err := h.store.Candidates(ctx, branch.ID, store.Live, store.Intended)
	if err != nil {
		return wire.Queue{}, err
	}
	jobs, err := h.store.BranchJobs(ctx, branch.ID)
	queue := wire.Queue{Repo: repo, Branch: branch.Branch, Changes: views(changes), Candidates: []wire.Candidate{}}
	ofChange, ofCandidate := map[proof.ChangeID][]wire.Job{}, map[proof.CandidateID][]wire.Job{}
	for _, job := range jobs {
		ofChange[job.ChangeID], ofCandidate[job.CandidateID] = append(ofChange[job.ChangeID], job), append(ofCandidate[job.CandidateID], job)
	}
	for _, c := range candidates {
		queue.Candidates = append(queue.Candidates, wire.Candidate{
			ID: c.ID, Purpose: string(c.Projection.Purpose), Base: c.Base, Head: c.Head, Changes: c.Changes, Jobs: ofCandidate[c.ID], CreatedAt: c.CreatedAt,
		})
		for _, id := range c.Changes {
			ofChange[id] = append(ofChange[id], ofCandidate[c.ID]...)
		}
	}
	for i := range queue.Changes {
		explainWait(&queue.Changes[i], ofChange[queue.Changes[i].ID])
	}
	return queue, err
}

// ChangesByID loads those of the changes that the caller can see.
func (h *Hub) ChangesByID(ctx context.Context, caller Caller, ids []proof.ChangeID) ([]wire.Change, error) {
	changes, err := h.store.ChangesByID(ctx, ids)
	return views(slices.DeleteFunc(changes, func(c store.Change) bool { return caller.may(wire.Read, c.Repo) != nil })), err
}

// Plan loads one of a repository's plans.
func (h *Hub) Plan(ctx context.Context, caller Caller, repo string, digest proof.Digest) (proof.Plan, error) {
	if err := caller.may(wire.Read, repo); err != nil {
		return proof.Plan{}, err
	}
	plan, err := h.plan(ctx, repo, digest)
	return plan, orNotFound(err, "the plan has expired")
}

// ChangeURL is the address of a change's page.
func (h *Hub) ChangeURL(id proof.ChangeID) string {
	return h.config.PublicURL + "/changes/" + id.String()
}
