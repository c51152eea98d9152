package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func (f fixture) now() Moment {
	f.Helper()
	now, err := f.Now(f.Context())
	f.must(err)
	return now
}

func (f fixture) moved(since Moment, want ...OpenJob) {
	f.Helper()
	got, err := f.MovedJobs(f.Context(), since)
	f.must(err)
	if !slices.EqualFunc(got, want, func(a, b OpenJob) bool { return a.Job == b.Job && a.Ended == b.Ended }) {
		f.Errorf("moved: %+v, want %+v", got, want)
	}
}

func onlyNews(f fixture) {
	ctx, old := f.Context(), f.start(0)
	var during Moment
	var later Job
	f.write(func(tx *Tx) error {
		if err := tx.StopJobs(ctx, old.ID); err != nil {
			return err
		}
		// A later transaction commits first.
		later, during = f.start(0), f.now()
		f.moved(during)
		return nil
	})
	f.moved(during, OpenJob{Lease: old.Lease(), Ended: true})

	before := f.now()
	_, err := f.SeeWorkers(ctx, map[wire.WorkerID]wire.Heartbeat{worker: {Leases: []wire.Lease{later.Lease()}}})
	f.must(err)
	f.moved(before)
}

func changesMoved(f fixture) {
	ctx := f.Context()
	says := func(since Moment, want bool) {
		f.Helper()
		if moved, err := f.ChangesMoved(ctx, 1, since); err != nil || moved != want {
			f.Errorf("moved is %v (%v), want %v", moved, err, want)
		}
	}
	empty := f.now()
	says(empty, false)
	says(Moment{}, true)
	var id proof.ChangeID
	f.write(func(tx *Tx) (err error) {
		id, err = tx.AddChange(ctx, Change{BranchID: 1})
		return err
	})
	added := f.now()
	says(empty, true)
	says(added, false)
	f.write(func(tx *Tx) error { return tx.SetHold(ctx, id, proof.Reason{Code: "held"}) })
	says(added, true)

	// A listener starts again after any crash of the database.
	held := f.now()
	listening, stop := context.WithCancel(ctx)
	woken, ended := f.Watch(ctx, "anything"), make(chan error)
	go func() { ended <- f.Listen(listening) }()
	<-woken
	stop()
	if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
		f.Fatal(err)
	}
	says(held, true)
}

func openChangesSince(f fixture) {
	ctx, random := f.Context(), rand.New(rand.NewPCG(1, 1))
	var known []Change
	var since Moment
	for round := range 60 {
		var placed []proof.ChangeID
		f.write(func(tx *Tx) error {
			if len(known) < 6 {
				_, err := tx.AddChange(ctx, Change{BranchID: 1, Change: wire.Change{Commit: proof.Commit(fmt.Sprint(round))}})
				return err
			}
			c := known[random.IntN(len(known))]
			if c.State == wire.Queued && random.IntN(3) > 0 {
				placed = append(placed, c.ID)
				return tx.SetPlaces(ctx, []wire.Change{{ID: c.ID, Position: 1 + random.IntN(3)}})
			}
			return tx.MoveChange(ctx, c, Move{State: []wire.State{wire.Queued, wire.Queued, wire.Queued, wire.Landing, wire.Cancelled}[random.IntN(5)]})
		})
		now := f.now()
		got, err := f.OpenChangesSince(ctx, 1, since, known, placed)
		f.must(err)
		want, err := f.OpenChanges(ctx, 1)
		f.must(err)
		if !reflect.DeepEqual(got, want) {
			f.Fatalf("round %d: got %+v, want %+v", round, got, want)
		}
		known, since = got, now
	}
}

func drainedWorker(f fixture) {
	ctx := f.Context()
	f.write(func(tx *Tx) error { return tx.SetDraining(ctx, worker, true) })
	if job, err := f.job(f.start(0).ID); err != nil || job.State != wire.JobPending {
		f.Errorf("the job is %s: %v", job.State, err)
	}
}

func finishedTogether(f fixture) {
	ctx, unit := f.Context(), proof.Unit{Gate: "unit", Name: "cart"}
	ran := func(outcome proof.Outcome) Finished {
		job := f.start(0)
		job.Work.Repo = repo
		return Finished{job, []proof.UnitResult{{Unit: unit, Attempt: proof.Attempt{Outcome: outcome, Millis: 7}}}}
	}
	passed, failed, stopped := ran(proof.Passed), ran(proof.Failed), ran(proof.Passed)
	f.write(func(tx *Tx) error { return tx.StopJobs(ctx, stopped.ID) })
	f.wants(f.Update(ctx, func(tx *Tx) error { return tx.Finish(ctx, passed, stopped) }), ErrStale)
	f.write(func(tx *Tx) error { return tx.Finish(ctx, passed, failed) })
	history, err := f.UnitHistory(ctx, repo)
	if want := []wire.UnitHistory{{Unit: unit, Runs: 2, Failures: 1, Millis: 7}}; err != nil || !slices.Equal(history, want) {
		f.Errorf("the history is %+v (%v), want %+v", history, err, want)
	}
}

func manyBlobs(f fixture) {
	var data [][]byte
	var contents []Content
	for i := range 30 {
		data = append(data, fmt.Appendf(make([]byte, i%10*partBytes/6), "%d", i%20))
		contents = append(contents, Document(repo, data[i]))
	}
	f.write(func(tx *Tx) error { return tx.PutAll(f.Context(), Expiring, contents[:5]...) })
	f.write(func(tx *Tx) error { return tx.PutAll(f.Context(), Expiring, contents...) })
	for _, content := range data {
		_, err := f.Get(f.Context(), repo, proof.DigestOf(content))
		f.must(err)
	}
}

func oldestGoFirst(f fixture) {
	ctx, names := f.Context(), []string{"kept", "pack", "log1", "log2", "log3"}
	for _, name := range names {
		f.write(func(tx *Tx) error { return tx.Put(ctx, repo, []byte(name), name == "kept") })
	}
	f.write(func(tx *Tx) error {
		_, err := tx.AddChange(ctx, Change{BranchID: 1, Pack: proof.DigestOf([]byte("pack"))})
		return err
	})
	young, youngErr := f.ExpireOldest(ctx, repo, 5, time.Hour)
	freed, freeErr := f.ExpireOldest(ctx, repo, 5, 0)
	left, err := f.ExpiringBytes(ctx, repo)
	f.must(errors.Join(youngErr, freeErr, err))
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := f.Blob(ctx, repo, proof.DigestOf([]byte(name)))
		return err != nil
	})
	if young != 0 || freed != 8 || left != 8 || !slices.Equal(names, []string{"kept", "pack", "log3"}) {
		f.Errorf("freed %d and %d bytes, leaving %d in %s", young, freed, left, names)
	}
}

func artifactsStay(f fixture) {
	ctx, report := f.Context(), []byte("report")
	job := f.start(0)
	job.Work.Repo = repo
	f.write(func(tx *Tx) error {
		unit := proof.UnitResult{Artifacts: []proof.Artifact{{Path: "report", Digest: proof.DigestOf(report)}}}
		return errors.Join(tx.AddCandidate(ctx, Candidate{BranchID: 1}), tx.exec(ctx, `UPDATE jobs SET candidate_id = 1`),
			tx.Put(ctx, repo, report, Expiring), tx.Finish(ctx, Finished{job, []proof.UnitResult{unit}}))
	})
	for _, want := range []error{nil, ErrNotFound} {
		_, err := f.ExpireOldest(ctx, repo, 1, 0)
		f.must(err)
		_, err = f.Blob(ctx, repo, proof.DigestOf(report))
		f.wants(err, want)
		f.write(func(tx *Tx) error { return tx.DropCandidates(ctx, 1) })
	}
}

func longJob(f fixture) {
	ctx, job := f.Context(), f.start(0)
	f.must(f.exec(ctx, `UPDATE jobs SET created_at = now() - interval '2 hours'`))
	running := f.now()
	f.write(func(tx *Tx) error { return tx.StopJobs(ctx, job.ID) })
	f.must(f.Expire(ctx, time.Hour))
	f.moved(running, OpenJob{Lease: job.Lease(), Ended: true})
}
