package hub

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
	"github.com/assay/assay/mergequeue/land"
)

// queue is a branch's reconciler: it loads the state, asks the pure planner,
// and applies its decisions. No lock of the database is held while git or a test runs.
type queue struct {
	*branch
	// memory is the planner's, as last stored. It is nil until loaded.
	memory           []byte
	alarm            *time.Timer
	projectionFaults int
	pause            pause
	refusals         refusals
	// The rest saves work between steps.
	paused    bool
	open      openChanges
	affected  map[proof.Digest]affected
	durations map[proof.Unit]time.Duration
	// runs holds the results of the live candidates' finished jobs.
	runs     map[proof.JobID][]mergequeue.Run
	landed   []mergequeue.Landed
	landedAt proof.Commit
	// leftOut holds why each waiting change was last left out of a projection.
	leftOut map[proof.ChangeID]land.LeftOut
}

func newQueue(b *branch) *queue {
	q := &queue{branch: b, leftOut: map[proof.ChangeID]land.LeftOut{}}
	q.alarm = time.AfterFunc(0, func() { b.store.Wake(store.QueueDue(b.id)) })
	return q
}

// reconcile steps the queue until the planner has nothing more to do.
func (q *queue) reconcile(ctx context.Context) error {
	for {
		shown, again, err := q.step(ctx)
		if err != nil {
			// A write whose answer was lost may have happened.
			q.memory = nil
		}
		if err = q.showProblem(ctx, shown, err); err != nil || !again {
			return err
		}
	}
}

func (q *queue) step(ctx context.Context) (shown proof.Reason, again bool, _ error) {
	poll := busyPoll
	if q.open.idle || q.paused {
		poll = idlePoll
	}
	row, err := q.current(ctx, poll)
	if err != nil {
		return row.Problem, false, err
	}
	q.paused = row.Mode == wire.Paused
	w, err := q.load(ctx, row)
	if err != nil {
		return row.Problem, false, err
	}
	if acted, err := q.tidy(ctx, w); acted || err != nil {
		return row.Problem, true, err
	}
	state, err := q.state(ctx, w)
	if err != nil {
		return row.Problem, false, err
	}
	decisions := mergequeue.Step(state)
	return row.Problem, !decisions.Idle(), q.apply(ctx, w, decisions)
}

// tidy does what must come before any planning: it settles a push that was
// cut short, and ends the changes whose dependencies have ended.
func (q *queue) tidy(ctx context.Context, w *world) (acted bool, _ error) {
	for _, c := range w.candidates {
		if c.State == store.Intended {
			c.Intent.Doubt = w.row.Tip
			_, err := q.publish(ctx, w, c, c.Intent.Jobs)
			return true, err
		}
	}
	for _, change := range w.open {
		for _, id := range w.supports.needs(change) {
			if support := w.supports[id]; support.State.Final() && !support.Succeeded() {
				change.Involves = []proof.ChangeID{id}
				reason := proof.Reasonf(proof.CodeDependencyEnded, "it builds on change %d, which is %s: take out any of that work that must not land, and submit again", id, support.State)
				if err := q.reject(ctx, change, reason); err != nil {
					return true, err
				}
				acted = true
				break
			}
		}
	}
	return acted, nil
}

// apply carries decisions out. If a landing does not happen, the decisions that counted on it are void.
func (q *queue) apply(ctx context.Context, w *world, d mergequeue.Decisions) error {
	if d.Land != nil {
		if len(d.Stop)+len(d.End) > 0 {
			return q.apply(ctx, w, mergequeue.Decisions{Stop: d.Stop, End: d.End, Waiting: d.Waiting, Red: d.Red, Demand: d.Demand, Memory: w.memory})
		}
		c := w.candidate(d.Land.Candidate)
		if landed, err := q.publish(ctx, w, c, append(slices.Clone(d.Land.Jobs), c.Projection.Reuse...)); !landed || err != nil {
			return err
		}
		w.row.Tip = c.Head
	}
	writes, err := q.prepareWrites(ctx, w, d)
	if err != nil {
		return err
	}
	memory := proof.Encode(d.Memory)
	if !bytes.Equal(memory, q.memory) {
		writes = append(writes, func(tx *store.Tx) error { return tx.SetMemory(ctx, q.id, memory) })
	}
	if len(writes) > 0 {
		err = q.write(ctx, func(tx *store.Tx) error {
			for _, write := range writes {
				if err := write(tx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	q.memory = memory
	q.setDemand(d.Demand, len(d.Start) > 0)
	if !d.Wake.IsZero() {
		q.alarm.Reset(time.Until(d.Wake))
	}
	return nil
}

// write is one part of a transaction, with all its slow work already done.
type write func(*store.Tx) error

func (q *queue) prepareWrites(ctx context.Context, w *world, d mergequeue.Decisions) (writes []write, _ error) {
	// Candidates, then jobs, then changes: the order in which storing a report locks them.
	if len(d.Drop) > 0 {
		writes = append(writes, func(tx *store.Tx) error { return tx.DropCandidates(ctx, d.Drop...) })
	}
	if len(d.Stop) > 0 {
		writes = append(writes, func(tx *store.Tx) error { return tx.StopJobs(ctx, d.Stop...) })
	}
	for _, ending := range d.End {
		writes = append(writes, q.end(ctx, w, ending))
	}
	for _, build := range d.Build {
		built, err := q.build(ctx, w, build)
		if err != nil {
			return nil, err
		}
		writes = append(writes, built)
	}
	for _, work := range d.Start {
		started, err := q.start(ctx, w, work)
		if err != nil {
			return nil, err
		}
		writes = append(writes, started)
	}
	for _, flake := range d.Flakes {
		writes = append(writes, func(tx *store.Tx) error { return tx.RecordFlake(ctx, q.repo, flake.Job, flake.Unit) })
	}
	if moved := movedPlaces(w, d.Waiting); len(moved) > 0 {
		for _, change := range moved {
			q.open.placed = append(q.open.placed, change.ID)
		}
		writes = append(writes, func(tx *store.Tx) error { return tx.SetPlaces(ctx, moved) })
	}
	if !slices.Equal(d.Red, w.row.Red) {
		writes = append(writes, func(tx *store.Tx) error { return setRed(ctx, tx, w.row, d.Red) })
	}
	return writes, nil
}

// end takes a change out of the queue. A rejection gets a signed verdict that cites the evidence.
func (q *queue) end(ctx context.Context, w *world, e mergequeue.Ending) write {
	change, job := w.changes[e.Change], w.job(e.Job)
	if change.Involves = e.With; len(e.With) == 0 && q.leftOut[e.Change].Reason == e.Reason {
		e.Reason, change.Involves = q.nameRivals(ctx, w.row.Tip, q.leftOut[e.Change])
	}
	return func(tx *store.Tx) error {
		switch e.Fate {
		case mergequeue.Redundant:
			return end(ctx, tx, change, store.Move{State: wire.Superseded, Reason: e.Reason})
		case mergequeue.GivenUp:
			return end(ctx, tx, change, store.Move{State: wire.Errored, Reason: e.Reason})
		}
		verdict := attest.Verdict{Outcome: attest.Rejected, Reason: e.Reason}
		if job.Evidence != "" {
			verdict.Plan, verdict.Scope, verdict.Evidence = job.Plan, proof.ScopeFull, []proof.Digest{job.Evidence}
			change.FailedJob, change.Review.Blamed = job.ID, []proof.Unit{e.Unit}
		}
		var escaped error
		if e.Escape {
			escaped = tx.RecordEscape(ctx, q.repo, e.Change, e.Unit)
		}
		return errors.Join(escaped, q.pronounce(ctx, tx, change, verdict, proof.PhasePublication))
	}
}

// movedPlaces lists the places that differ, by enough to matter, from those stored.
func movedPlaces(w *world, places []mergequeue.Place) (moved []wire.Change) {
	for _, place := range places {
		was := w.changes[place.Change]
		now := wire.Change{ID: place.Change, Position: place.Position, Reason: place.Reason}
		if place.Estimate > 0 {
			now.Estimate = time.Now().Add(place.Estimate).Round(time.Second)
		}
		drifted := now.Estimate.IsZero() != was.Estimate.IsZero() || now.Estimate.Sub(was.Estimate).Abs() > max(5*time.Second, place.Estimate/10)
		// A branch's problem hides the stored reason, so that cannot be compared.
		if drifted || now.Position != was.Position || now.Reason != was.Reason && w.row.Problem.Code == "" {
			moved = append(moved, now)
		}
	}
	return moved
}

func setRed(ctx context.Context, tx *store.Tx, row store.Branch, red []proof.Unit) error {
	event := wire.Event{Kind: wire.EventMainRed, Repo: row.Repo, Reason: proof.Reasonf(proof.CodeMainIsRed, "%s fails with no change: %s", row.Name, proof.Some(red, 3))}
	if len(red) == 0 {
		event = wire.Event{Kind: wire.EventMainGreen, Repo: row.Repo, Reason: proof.Reasonf("", "%s is no longer red", row.Name)}
	}
	tx.Record(event)
	return tx.SetRed(ctx, row.ID, red)
}
