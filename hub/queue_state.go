package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
	"github.com/assay/assay/mergequeue/land"
)

// landedNamed is how many landed changes a rejection may name as the other one involved.
const landedNamed = 50

// world is a branch's rows, as one step found them.
type world struct {
	row        store.Branch
	open       []store.Change
	changes    map[proof.ChangeID]store.Change
	supports   supports
	candidates []store.Candidate
	jobs       []store.Job
	memory     mergequeue.Memory
}

func (w *world) candidate(id proof.CandidateID) (c store.Candidate) {
	if i := slices.IndexFunc(w.candidates, func(c store.Candidate) bool { return c.ID == id }); i >= 0 {
		c = w.candidates[i]
	}
	return c
}

func (w *world) job(id proof.JobID) (job store.Job) {
	if i, found := slices.BinarySearchFunc(w.jobs, id, func(j store.Job, id proof.JobID) int { return cmp.Compare(j.ID, id) }); found {
		job = w.jobs[i]
	}
	return job
}

// openChanges is kept while no row of it changes, since most steps follow a job's news.
type openChanges struct {
	asOf    store.Moment
	problem proof.Reason
	list    []store.Change
	byID    map[proof.ChangeID]store.Change
	// placed lists those that got a new place since, which moves no row of theirs.
	placed []proof.ChangeID
	// idle says that there are none but those held, as a pull request's may be for months.
	idle bool
}

func (q *queue) refreshOpen(ctx context.Context, row store.Branch) error {
	if row.Problem != q.open.problem {
		q.open.asOf = store.Moment{} // Every change shows it.
	}
	if moved, err := q.store.ChangesMoved(ctx, q.id, q.open.asOf); err != nil || !moved && len(q.open.placed) == 0 {
		return err
	}
	now, err := q.store.Now(ctx)
	if err != nil {
		return err
	}
	list, err := q.store.OpenChangesSince(ctx, q.id, q.open.asOf, q.open.list, q.open.placed)
	if err != nil {
		return err
	}
	active := slices.ContainsFunc(list, func(c store.Change) bool { return c.State != wire.Held })
	q.open = openChanges{asOf: now, problem: row.Problem, list: list, byID: byID(list), idle: !active}
	return nil
}

func (q *queue) load(ctx context.Context, row store.Branch) (w *world, err error) {
	// Queues take turns, so that a hundred of them cannot crowd out dispatch and the API. Signals gather meanwhile.
	if err := q.loading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer q.loading.Release(1)
	if err := q.refreshOpen(ctx, row); err != nil {
		return nil, err
	}
	w = &world{row: row, open: q.open.list, changes: q.open.byID}
	if w.supports, err = q.supports(ctx, w.open); err != nil {
		return nil, err
	}
	if w.candidates, err = q.store.Candidates(ctx, q.id, store.Live, store.Intended); err != nil {
		return nil, err
	}
	ids := make([]proof.CandidateID, len(w.candidates))
	for i, c := range w.candidates {
		ids[i] = c.ID
	}
	if w.jobs, err = q.store.CandidateJobs(ctx, ids...); err != nil {
		return nil, err
	}
	if q.memory == nil {
		if q.memory, err = q.store.Memory(ctx, q.id); err != nil {
			return nil, err
		}
	}
	if json.Unmarshal(q.memory, &w.memory) != nil {
		w.memory = mergequeue.Memory{} // It was never stored, or another release wrote it. Losing it costs only time.
	}
	return w, nil
}

// state translates the rows for the planner.
func (q *queue) state(ctx context.Context, w *world) (s mergequeue.State, err error) {
	grant := q.granted()
	s = mergequeue.State{
		Now: time.Now(), Tip: w.row.Tip, Slots: grant.Slots, Due: grant.Due, Memory: w.memory,
		Paused: w.row.Mode == wire.Paused, Frozen: w.row.Mode == wire.Frozen,
	}
	if s.Changes, err = q.waiting(ctx, w); err != nil {
		return s, err
	}
	for _, c := range w.candidates {
		candidate, err := q.plannedCandidate(ctx, c)
		if err != nil {
			return s, err
		}
		s.Candidates = append(s.Candidates, candidate)
	}
	if s.Jobs, err = q.plannedJobs(ctx, w.jobs); err != nil {
		return s, err
	}
	if len(s.Changes) > 0 {
		err = q.recall(ctx, w)
	}
	s.Durations, s.Landed = q.durations, q.landed
	return s, err
}

// affected is what the planner needs of a sanity plan.
type affected struct {
	units []proof.Unit
	full  bool
}

func (q *queue) affectedBy(ctx context.Context, change store.Change) (a affected, _ error) {
	if known, ok := q.affected[change.Review.Plan]; ok {
		return known, nil
	}
	plan, err := q.plan(ctx, q.repo, change.Review.Plan)
	if a.full = plan.Scope == proof.ScopeFull; !a.full {
		a.units = plan.Units()
	}
	return a, err
}

func (q *queue) waiting(ctx context.Context, w *world) (changes []mergequeue.Change, _ error) {
	kept := map[proof.Digest]affected{}
	for _, c := range w.open {
		if c.State != wire.Queued {
			continue
		}
		scope, err := q.affectedBy(ctx, c)
		if err != nil {
			return nil, err
		}
		kept[c.Review.Plan] = scope
		changes = append(changes, mergequeue.Change{
			ID: c.ID, Head: c.Commit, Base: c.Base, Since: c.UpdatedAt, Priority: c.Priority, Alone: c.Review.Alone, First: c.Review.First,
			DependsOn: slices.DeleteFunc(slices.Clone(w.supports.needs(c)), func(id proof.ChangeID) bool { return w.supports[id].State.Final() }),
			Affected:  scope.units, Full: scope.full, Inherited: c.Review.Inherited,
		})
	}
	q.affected = kept
	maps.DeleteFunc(q.leftOut, func(id proof.ChangeID, _ land.LeftOut) bool { return w.changes[id].State != wire.Queued })
	return changes, nil
}

func (q *queue) plannedCandidate(ctx context.Context, c store.Candidate) (mergequeue.Candidate, error) {
	p := c.Projection
	candidate := mergequeue.Candidate{ID: c.ID, Purpose: p.Purpose, Base: c.Base, LeftOut: p.LeftOut, Proven: p.Proven, Refusal: c.Refusal}
	for _, merged := range p.Merged {
		candidate.Merged = append(candidate.Merged, mergequeue.Merged{Change: merged.Change.ID, Head: merged.Change.Commit, Commit: merged.Commit})
	}
	if p.Plan == "" {
		return candidate, nil
	}
	plan, err := q.plan(ctx, q.repo, p.Plan)
	candidate.Steps = plan.Steps
	return candidate, err
}

var plannedStates = map[wire.JobState]mergequeue.JobState{
	wire.JobPending: mergequeue.Running, wire.JobRunning: mergequeue.Running, wire.JobDone: mergequeue.Finished,
	wire.JobStopped: mergequeue.Stopped, wire.JobErrored: mergequeue.Errored,
}

func (q *queue) plannedJobs(ctx context.Context, jobs []store.Job) (planned []mergequeue.Job, _ error) {
	hinted, finished := q.hints.of(jobs), map[proof.JobID][]mergequeue.Run{}
	for _, j := range jobs {
		job := mergequeue.Job{ID: j.ID, Work: j.Request, State: plannedStates[j.State], Started: j.CreatedAt, Runs: hinted[j.ID]}
		if j.EndedAt != nil {
			job.Ended = *j.EndedAt
		}
		if j.State == wire.JobErrored {
			job.Error = j.Reason
		}
		if j.Evidence != "" {
			if job.Runs = q.runs[j.ID]; job.Runs == nil {
				evidence, err := q.evidence(ctx, q.repo, j.Evidence)
				if err != nil {
					return nil, err
				}
				job.Runs, q.durations = runsOf(evidence.Value().Result), nil
			}
			finished[j.ID] = job.Runs
		}
		planned = append(planned, job)
	}
	q.runs = finished
	return planned, nil
}

func runsOf(result proof.Result) (runs []mergequeue.Run) {
	for _, unit := range result.Units {
		run := mergequeue.Run{Unit: unit.Unit, Outcome: unit.Outcome, Tries: len(unit.Earlier) + 1}
		if unit.Outcome.Red() {
			run.Reason = unit.Explain()
		}
		if unit.Outcome != proof.NotRun {
			runs = append(runs, run)
		}
	}
	return runs
}

// recall reloads the durations when a job has finished, and the landed changes when the tip has moved.
func (q *queue) recall(ctx context.Context, w *world) (err error) {
	if q.durations == nil || len(w.jobs) == 0 && !q.paused {
		if q.durations, err = q.store.Durations(ctx, q.repo); err != nil {
			return err
		}
	}
	if q.landedAt == w.row.Tip {
		return nil
	}
	changes, err := q.store.RecentlyLanded(ctx, q.id, landedNamed)
	if err != nil {
		return err
	}
	landed := make([]mergequeue.Landed, len(changes))
	for i, change := range changes {
		if known := slices.IndexFunc(q.landed, func(l mergequeue.Landed) bool { return l.ID == change.ID }); known >= 0 {
			landed[i] = q.landed[known]
			continue
		}
		plan, err := q.plan(ctx, q.repo, change.Review.Plan)
		if err != nil {
			return err
		}
		landed[i] = mergequeue.Landed{ID: change.ID, Commit: change.LandedAs, Affected: plan.Units()}
	}
	q.landed, q.landedAt = landed, w.row.Tip
	return nil
}
