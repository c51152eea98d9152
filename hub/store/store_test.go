package store

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/migrations"
)

// fixture is a database with one branch and one worker, which fails its test on any error.
type fixture struct {
	*Store
	*testing.T
}

const (
	repo   = "shop"
	worker = wire.WorkerID("w")
)

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	server, err := postgres.Start(t.Context(), t.TempDir())
	if proof.HasCode(err, proof.CodePostgresMissing) {
		testenv.Unavailable(t, err.Error())
	}
	admin := fixture{T: t}
	admin.must(err)
	t.Cleanup(server.Stop)
	admin.open(server.URL())
	t.Run("a server's weaker defaults do not apply", func(t *testing.T) {
		admin.must(admin.exec(t.Context(), `CREATE DATABASE tuned`))
		admin.must(admin.exec(t.Context(), `ALTER DATABASE tuned SET synchronous_commit = off; ALTER DATABASE tuned SET default_transaction_isolation = 'repeatable read'`))
		f := fixture{T: t}
		f.open(strings.Replace(server.URL(), "/postgres?", "/tuned?", 1))
		settings, err := first(column[string](t.Context(), f.Queries, `SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`))
		if f.must(err); settings != "on, read committed" {
			t.Errorf("got %s", settings)
		}
	})
	for i, test := range []struct {
		name  string
		story func(fixture)
	}{
		{"a deposed leader writes nothing", deposedLeader},
		{"a takeover waits for the write in progress", takeoverWaits},
		{"a release older than the schema cannot lead", olderRelease},
		{"only a job's latest attempt counts", latestAttempt},
		{"an order goes out only if its transaction commits", ordersCommit},
		{"retention spares what is cited or open", retention},
		{"a blob of any size comes back whole", blobSizes},
		{"blobs stored together come back whole", manyBlobs},
		{"room is made from the oldest that nothing needs", oldestGoFirst},
		{"a live candidate keeps the artifacts for its last steps", artifactsStay},
		{"dispatch hears of the end of a job that outlasted retention", longJob},
		{"dispatch hears of each move, however late it commits, and of no renewal", onlyNews},
		{"a queue hears when its changes may have moved", changesMoved},
		{"reading only what moved gives the same open changes", openChangesSince},
		{"a worker drained since dispatch looked gets no job", drainedWorker},
		{"jobs finish together or not at all", finishedTogether},
	} {
		admin.must(admin.exec(t.Context(), fmt.Sprint("CREATE DATABASE test", i)))
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			f := fixture{T: t}
			f.open(strings.Replace(server.URL(), "/postgres?", fmt.Sprintf("/test%d?", i), 1))
			f.write(func(tx *Tx) error {
				return errors.Join(tx.AddBranch(t.Context(), wire.NewRepo{Name: repo, Branch: "main"}, "tip"), tx.AddWorker(t.Context(), worker, "", wire.Invitation{}))
			})
			_, err := f.SeeWorkers(t.Context(), map[wire.WorkerID]wire.Heartbeat{worker: {Instance: "i", Slots: 1}})
			f.must(err)
			test.story(f)
		})
	}
}

func (f *fixture) open(url string) {
	var err error
	f.Store, err = Open(f.Context(), url)
	f.must(err)
	f.Cleanup(f.Close)
}

func (f fixture) must(err error) {
	f.Helper()
	f.wants(err, nil)
}

func (f fixture) wants(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("got error %v, want %v", got, want)
	}
}

func (f fixture) write(work func(*Tx) error) {
	f.Helper()
	f.must(f.Update(f.Context(), work))
}

func (f fixture) lead(holder string, lease time.Duration) Epoch {
	f.Helper()
	epoch, err := f.TakeLead(f.Context(), holder, lease)
	f.must(err)
	return epoch
}

// start adds a job, and leases it to the worker.
func (f fixture) start(change proof.ChangeID) (job Job) {
	f.write(func(tx *Tx) (err error) {
		job.ID, err = tx.AddJob(f.Context(), Job{BranchID: 1, Job: wire.Job{ChangeID: change}, Work: wire.Work{Steps: []int{0}}})
		job.Attempt = 1
		return errors.Join(err, tx.Dispatch(f.Context(), []Placement{{job.ID, worker}}))
	})
	return job
}

func (f fixture) job(id proof.JobID) (Job, error) {
	return first(f.JobsByID(f.Context(), []proof.JobID{id}))
}

func nothing(*Tx) error { return nil }

func deposedLeader(f fixture) {
	ctx, old := f.Context(), f.lead("a", time.Hour)
	_, err := f.TakeLead(ctx, "b", time.Hour)
	f.wants(err, ErrDeposed)
	f.must(f.RenewLead(ctx, old, 0))
	next := f.lead("b", time.Hour)
	f.wants(f.Lead(ctx, old, nothing), ErrDeposed)
	f.wants(f.RenewLead(ctx, old, time.Hour), ErrDeposed)
	f.must(f.Lead(ctx, next, nothing))
}

func takeoverWaits(f fixture) {
	ctx, taken := f.Context(), make(chan error, 1)
	f.must(f.Lead(ctx, f.lead("a", 0), func(*Tx) error {
		go func() {
			_, err := f.TakeLead(ctx, "b", time.Hour)
			taken <- err
		}()
		for len(taken) == 0 {
			const waiting = `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
			if blocked, err := column[int](ctx, f.Queries, waiting); err != nil || len(blocked) > 0 {
				return err
			}
		}
		return errors.New("the lead was taken in the middle of a write")
	}))
	f.must(<-taken)
}

func olderRelease(f fixture) {
	ctx, epoch := f.Context(), f.lead("a", time.Hour)
	f.must(f.exec(ctx, `INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, true)`, migrations.Latest()+1))
	f.wants(f.Lead(ctx, epoch, nothing), ErrDeposed)
	_, err := f.TakeLead(ctx, "a", time.Hour)
	f.wants(err, ErrDeposed)
}

func latestAttempt(f fixture) {
	ctx, job := f.Context(), f.start(0)
	late := job
	f.write(func(tx *Tx) error {
		return errors.Join(tx.Requeue(ctx, job.Lease(), proof.Reason{}), tx.Dispatch(ctx, []Placement{{job.ID, worker}}))
	})
	job.Attempt++
	f.must(f.exec(ctx, `UPDATE jobs SET lease_until = '2000-01-01'`))
	for _, held := range []Job{late, job} {
		_, beatErr := f.SeeWorkers(ctx, map[wire.WorkerID]wire.Heartbeat{worker: {Leases: []wire.Lease{held.Lease()}}})
		lapsed, err := f.LapsedJobs(ctx)
		if f.must(errors.Join(beatErr, err)); (len(lapsed) == 0) != (held.Attempt == job.Attempt) {
			f.Errorf("after a heartbeat for attempt %d, %d leases have lapsed", held.Attempt, len(lapsed))
		}
	}
	f.wants(f.Update(ctx, func(tx *Tx) error { return tx.Finish(ctx, Finished{Job: late}) }), ErrStale)
	f.write(func(tx *Tx) error { return tx.Finish(ctx, Finished{Job: job}) })
}

func ordersCommit(f fixture) {
	for _, outcome := range []error{ErrStale, nil} {
		f.wants(f.Update(f.Context(), func(tx *Tx) error {
			tx.Send(worker, wire.Order{Release: &wire.Lease{Job: 1}})
			return outcome
		}), outcome)
	}
	if orders, err := f.Outbox(f.Context(), 10); err != nil || len(orders) != 1 {
		f.Errorf("the outbox holds %v: %v", orders, err)
	}
}

func retention(f fixture) {
	ctx := f.Context()
	var open proof.ChangeID
	f.write(func(tx *Tx) (err error) {
		open, err = tx.AddChange(ctx, Change{BranchID: 1})
		return err
	})
	finish := func(evidence string, change proof.ChangeID, retention Retention) Job {
		job := f.start(change)
		job.Evidence, job.Green = proof.DigestOf([]byte(evidence)), true
		f.write(func(tx *Tx) error {
			return errors.Join(tx.Put(ctx, repo, []byte(evidence), retention), tx.Finish(ctx, Finished{Job: job}))
		})
		return job
	}
	cited, needed, spent := finish("cited", 0, Forever), finish("needed", open, Expiring), finish("spent", 0, Expiring)
	lookUp := func(job Job, want error) {
		f.Helper()
		_, jobErr := f.job(job.ID)
		_, blobErr := f.Get(ctx, repo, job.Evidence)
		f.wants(jobErr, want)
		f.wants(blobErr, want)
	}
	f.must(f.Expire(ctx, time.Hour))
	lookUp(spent, nil)
	f.must(f.Expire(ctx, 0))
	lookUp(cited, nil)
	lookUp(needed, nil)
	lookUp(spent, ErrNotFound)
}

func blobSizes(f fixture) {
	for _, size := range []int{0, 1, partBytes, 2*partBytes + 1} {
		content := bytes.Repeat([]byte("abc"), size)[:size]
		f.write(func(tx *Tx) error {
			return errors.Join(tx.Put(f.Context(), repo, content, Expiring), tx.Put(f.Context(), repo, content, Forever))
		})
		if stored, err := f.Get(f.Context(), repo, proof.DigestOf(content)); err != nil || !bytes.Equal(stored, content) {
			f.Errorf("%d bytes came back as %d: %v", size, len(stored), err)
		}
	}
}
