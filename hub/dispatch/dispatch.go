// Package dispatch decides, as a pure function, which worker gets which job.
package dispatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/mergequeue"
)

// Queue is what one branch's planner asks for.
type Queue struct {
	Branch store.BranchID
	Repo   string
	Demand int
	// Served is when it last started a job. The longest unserved wins a tie.
	Served time.Time
}

// Round is what to do now.
type Round struct {
	// Preempt lists map jobs that must give their slots up. They run only on idle ones.
	Preempt []wire.Lease
	Assign  []store.Placement
	// Strand lists jobs under the reason why no worker can run them. Those under the zero reason now have one.
	Strand map[proof.Reason][]proof.JobID
	// Grants has an entry for each queue.
	Grants []mergequeue.Grant
	// Again, unless zero, is when a job's pause ends.
	Again time.Duration
}

// Match fills free slots. Jobs come most urgent first.
func Match(workers []wire.Worker, jobs []store.OpenJob, queues []Queue) Round {
	f := newFleet(workers, jobs)
	pending := f.runnable(jobs)

	// What a queue has started was within its grant. Sanity-only workers are no part of any grant.
	pending = slices.DeleteFunc(pending, func(job store.OpenJob) bool {
		return job.Kind == proof.JobSanity && f.place(job, proof.RoleSanity)
	})
	f.share(queues, jobs, pending)
	sanity := map[store.BranchID]int{}
	for i, queue := range queues {
		sanity[queue.Branch] = f.round.Grants[i].Sanity
	}
	for _, job := range pending {
		if job.Kind == proof.JobFull || job.Kind == proof.JobProbe {
			f.place(job, proof.RoleFull)
		}
	}
	for _, job := range pending {
		if job.Kind == proof.JobSanity && sanity[job.BranchID] > 0 && f.place(job, proof.RoleFull) {
			sanity[job.BranchID]--
		}
	}
	for _, job := range pending {
		if job.Kind == proof.JobMap && !slices.ContainsFunc(queues, func(q Queue) bool { return q.Branch == job.BranchID && q.Demand > 0 }) {
			f.place(job, proof.RoleFull)
		}
	}
	return f.round
}

// host is a worker and what it holds.
type host struct {
	*wire.Worker
	busy int
	maps []wire.Lease
}

type fleet struct {
	hosts []*host
	byID  map[wire.WorkerID]*host
	// able remembers which hosts can run each sort of job, and full those with no slot left.
	able map[need][]*host
	full map[need]map[proof.Role]bool
	// named holds the repositories that some worker's scope names. All others are alike.
	named map[string]bool
	round Round
}

// need is what decides whether a worker can run a job.
type need struct {
	repo, labels string
	kind         proof.JobKind
}

func newFleet(workers []wire.Worker, jobs []store.OpenJob) *fleet {
	f := &fleet{hosts: make([]*host, len(workers)), byID: make(map[wire.WorkerID]*host, len(workers)), able: map[need][]*host{}, full: map[need]map[proof.Role]bool{}}
	f.round.Strand = map[proof.Reason][]proof.JobID{}
	f.named = map[string]bool{}
	hosts := make([]host, len(workers))
	for i := range workers {
		h := &hosts[i]
		h.Worker = &workers[i]
		f.hosts[i], f.byID[h.ID] = h, h
		for _, repo := range h.Repos {
			f.named[repo] = true
		}
	}
	for _, job := range jobs {
		switch h := f.byID[job.Worker]; {
		case h == nil:
		case job.Kind == proof.JobMap:
			h.maps = append(h.maps, job.Lease)
		default:
			h.busy++
		}
	}
	return f
}

func (f *fleet) needOf(job store.OpenJob) need {
	if !f.named[job.Repo] {
		job.Repo = ""
	}
	return need{job.Repo, strings.Join(job.Labels, "\x00"), job.Kind}
}

func (f *fleet) ableFor(job store.OpenJob) []*host {
	able, known := f.able[f.needOf(job)]
	if known {
		return able
	}
	for _, h := range f.hosts {
		lacksLabel := slices.ContainsFunc(job.Labels, func(label string) bool { return !slices.Contains(h.Labels, label) })
		if h.Role.MaySign(job.Kind) && (len(h.Repos) == 0 || slices.Contains(h.Repos, job.Repo)) && !lacksLabel {
			able = append(able, h)
		}
	}
	f.able[f.needOf(job)], f.full[f.needOf(job)] = able, map[proof.Role]bool{}
	return able
}

// runnable lists the pending jobs that could start now, and says of the others why not.
func (f *fleet) runnable(jobs []store.OpenJob) []store.OpenJob {
	var ready []store.OpenJob
	for _, job := range jobs {
		if job.Worker != "" {
			continue
		}
		stranded := len(f.ableFor(job)) == 0
		if stranded != job.Stranded {
			var reason proof.Reason
			if stranded {
				reason = noWorker(job)
			}
			f.round.Strand[reason] = append(f.round.Strand[reason], job.Job)
		}
		switch {
		case stranded:
		case job.Delay > 0:
			f.round.Again = min(cmp.Or(f.round.Again, job.Delay), job.Delay)
		default:
			ready = append(ready, job)
		}
	}
	return ready
}

func noWorker(job store.OpenJob) proof.Reason {
	needs := ""
	if job.Kind != proof.JobSanity {
		needs = " with the full role"
	}
	if len(job.Labels) > 0 {
		needs += " labelled " + strings.Join(job.Labels, " and ")
	}
	return proof.Reasonf(proof.CodeNoWorker, "no worker%s is online for %s: start one, and the work goes on by itself", needs, job.Repo)
}

// share divides the slots of workers with the full role among the queues.
func (f *fleet) share(queues []Queue, jobs, pending []store.OpenJob) {
	order := make([]int, len(queues))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return queues[a].Served.Compare(queues[b].Served) })
	claims, claimOf := make([]mergequeue.Claim, len(queues)), map[store.BranchID]*mergequeue.Claim{}
	reach := make([]int, len(queues))
	for rank, i := range order {
		reach[i] = slots(f.ableFor(store.OpenJob{Repo: queues[i].Repo, Kind: proof.JobFull}))
		claims[rank].Demand, claimOf[queues[i].Branch] = min(queues[i].Demand, reach[i]), &claims[rank]
	}
	count := func(job store.OpenJob, sanity func(*mergequeue.Claim) *int) {
		switch claim := claimOf[job.BranchID]; {
		case claim == nil, job.Kind == proof.JobMap:
		case job.Kind == proof.JobSanity:
			*sanity(claim)++
		default:
			claim.Publishing++
		}
	}
	for _, job := range jobs {
		if h := f.byID[job.Worker]; h != nil && h.Role == proof.RoleFull {
			count(job, func(c *mergequeue.Claim) *int { return &c.Checking })
		}
	}
	for _, job := range pending {
		count(job, func(c *mergequeue.Claim) *int { return &c.Unchecked })
	}
	grants := mergequeue.Share(slots(f.hosts), claims)
	f.round.Grants = make([]mergequeue.Grant, len(queues))
	for rank, i := range order {
		f.round.Grants[i] = grants[rank]
		if reach[i] == 0 {
			// One job, which nobody can take, is how the queue's changes learn why they wait.
			f.round.Grants[i].Slots = 1
		}
	}
}

func slots(hosts []*host) (total int) {
	for _, h := range hosts {
		if h.Role == proof.RoleFull {
			total += h.Slots
		}
	}
	return total
}

// place gives a job to the least busy worker of a role that can run it. A
// worker on which the job met a fault is used only if all the others did too.
func (f *fleet) place(job store.OpenJob, role proof.Role) bool {
	able := f.ableFor(job)
	if f.full[f.needOf(job)][role] {
		return false
	}
	avoided := func(h *host) bool { return slices.Contains(job.Avoid, h.ID) }
	choosy := len(job.Avoid) > 0 && slices.ContainsFunc(able, func(h *host) bool { return !avoided(h) })
	var best *host
	for _, h := range able {
		if h.Role == role && h.room(job.Kind) > 0 && (!choosy || !avoided(h)) && (best == nil || h.room(proof.JobMap) > best.room(proof.JobMap)) {
			best = h
		}
	}
	if best == nil {
		f.full[f.needOf(job)][role] = !choosy
		return false
	}
	if best.room(proof.JobMap) <= 0 {
		f.round.Preempt, best.maps = append(f.round.Preempt, best.maps[0]), best.maps[1:]
	}
	best.busy++
	f.round.Assign = append(f.round.Assign, store.Placement{Job: job.Job, Worker: best.ID})
	return true
}

// room counts the slots open to a kind of job. A map job's slot is open to every other kind.
func (h *host) room(kind proof.JobKind) int {
	if kind == proof.JobMap {
		return h.Slots - h.busy - len(h.maps)
	}
	return h.Slots - h.busy
}
