//go:build linux

package fleet

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/wire"
)

var (
	loadWorkers = flag.Int("workers", 1000, "the load's stand-in workers")
	loadRepos   = flag.Int("repos", 100, "the load's repositories")
	loadChanges = flag.Int("changes", 10_000, "the load's open changes")
	loadRate    = flag.Int("rate", 200, "the load's jobs a second")
	loadTime    = flag.Duration("for", 5*time.Minute, "how long the load is held")
	loadGate    = flag.String("gate", "", "once set up, wait until this file exists")
)

const (
	// shardTime keeps three fifths of the default fleet busy.
	shardTime = 3 * time.Second
	// landingInterval is how often a change goes the whole way, in a repository beside the load.
	landingInterval = 10 * time.Second
)

// BenchmarkLoad starts jobs on a fixed schedule, whether or not the hub keeps up.
// Dispatch is the time from a job's place in that schedule to its order reaching a worker.
func BenchmarkLoad(b *testing.B) {
	// NATS and every stand-in share this heap, and each of its collections holds them all up at once. The hub's is untouched.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	s := newSite(b, "")
	h := s.hub()
	db, err := store.Open(b.Context(), s.db.URL()+"&pool_max_conns=4")
	rig.Must(b, err)
	b.Cleanup(db.Close)
	l := &load{b: b, due: map[proof.JobID]time.Time{}, ordered: map[proof.JobID]time.Time{}}
	each(b, *loadWorkers, func(int) error { return l.join(h) })
	l.backlog = newBacklog(b, h, db, *loadRepos, *loadChanges / *loadRepos)
	fmt.Println("set up; the hub is process", h.Process.Process.Pid)
	for ; *loadGate != ""; time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(*loadGate); err == nil {
			break
		}
	}

	hubCPU, ownCPU, began := cpuOf(b, h.Process), testenv.CPU(), time.Now()
	var beside sync.WaitGroup
	beside.Go(func() { l.landChanges(began.Add(*loadTime)) })
	l.startJobs(began)
	beside.Wait()
	sql, err := pgx.Connect(b.Context(), s.db.URL())
	rig.Must(b, err)
	defer sql.Close(b.Context())
	count := func(query string, args ...any) (n float64) {
		rig.Must(b, sql.QueryRow(b.Context(), `SELECT count(*) FROM `+query, args...).Scan(&n))
		return n
	}
	rig.Eventually(b, "every job has ended", func() bool {
		time.Sleep(time.Second)
		return count(`jobs WHERE state IN ('pending', 'running')`) == 0
	})
	elapsed := time.Since(began)

	const stored = `jobs j JOIN blobs ON repo = work->>'repo' AND digest = evidence WHERE kind = 'full' AND candidate_id = 0 AND green`
	if n := count(stored); int(n) != len(l.due) {
		b.Errorf("%d jobs were started, and %.0f have evidence", len(l.due), n)
	}
	b.ReportMetric(count(stored+` AND ended_at < $1`, began.Add(*loadTime+shardTime))/loadTime.Seconds(), "evidence/s")
	b.ReportMetric(count(`jobs WHERE attempt > 1`), "retried-jobs")
	b.ReportMetric(count(`changes WHERE open`), "open-changes")
	b.ReportMetric(count(`workers WHERE seen_at > now() - interval '9s'`), "online-workers")
	b.ReportMetric(statusOf(b, h.Process, "VmHWM")/1024, "hub-peak-MiB")
	b.ReportMetric((cpuOf(b, h.Process)-hubCPU).Seconds()/elapsed.Seconds(), "hub-cores")
	b.ReportMetric((testenv.CPU()-ownCPU).Seconds()/elapsed.Seconds(), "nats-and-stand-in-cores")
	l.reportWaits()
}

type load struct {
	*backlog
	b *testing.B

	mu           sync.Mutex
	due, ordered map[proof.JobID]time.Time
	landings     []time.Duration
}

func (l *load) join(h *rig.Hub) error {
	ctx := l.b.Context()
	s, err := enrol(ctx, h)
	if err != nil {
		return err
	}
	return s.subscribe(ctx, func(job wire.Assignment) {
		l.mu.Lock()
		if job.Attempt == 1 || l.ordered[job.Job].IsZero() {
			l.ordered[job.Job] = time.Now()
		}
		l.mu.Unlock()
		if job.Kind == proof.JobFull {
			time.Sleep(shardTime)
		}
		if err := s.pass(ctx, job); err != nil && ctx.Err() == nil {
			l.b.Errorf("job %d: %v", job.Job, err)
		}
	})
}

func (l *load) startJobs(began time.Time) {
	each(l.b, int(loadTime.Seconds())**loadRate, func(n int) error {
		due := began.Add(time.Duration(n) * time.Second / time.Duration(*loadRate))
		time.Sleep(time.Until(due))
		id, err := l.addShard(l.b.Context(), n)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.due[id] = due
		return err
	})
}

func (l *load) landChanges(until time.Time) {
	ctx, hub := l.b.Context(), l.Hub.Client
	for i := 0; i < len(l.commits) && time.Until(until) > landingInterval; i++ {
		began := time.Now()
		change, err := hub.Submit(ctx, l.Repo.Repo, l.Name, wire.Submission{Commit: l.commits[i]})
		if err == nil {
			change, err = hub.Follow(ctx, change, func(wire.ChangeDetail) bool { return false })
		}
		if err != nil || change.State != wire.Landed {
			l.b.Errorf("a change beside the load is %s (%v): %v", change.State, change.Reason, err)
		}
		l.landings = append(l.landings, time.Since(began))
		time.Sleep(time.Until(began.Add(landingInterval)))
	}
}

func (l *load) reportWaits() {
	l.mu.Lock()
	defer l.mu.Unlock()
	var waits []time.Duration
	for id, due := range l.due {
		waits = append(waits, l.ordered[id].Sub(due))
	}
	for name, percent := range map[string]int{"p50": 50, "p99": 99, "max": 100} {
		l.b.ReportMetric(percentile(waits, percent).Seconds()*1000, "dispatch-"+name+"-ms")
	}
	l.b.ReportMetric(float64(len(l.landings)), "landings")
	l.b.ReportMetric(percentile(l.landings, 50).Seconds(), "landing-p50-s")
}

func percentile(values []time.Duration, percent int) time.Duration {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)*percent/100]
}

func statusOf(t testing.TB, p *rig.Process, field string) (value float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	rig.Must(t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &value)
	rig.Must(t, err)
	return value
}

// cpuOf is the time used by a process and the children that it has waited for.
func cpuOf(t testing.TB, p *rig.Process) time.Duration {
	const firstField, tick = 13, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	rig.Must(t, err)
	var user, system, childUser, childSystem time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[firstField:], " "), &user, &system, &childUser, &childSystem)
	rig.Must(t, err)
	return (user + system + childUser + childSystem) * tick
}
