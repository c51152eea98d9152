package mergequeue

import (
	"cmp"
	"slices"
	"time"

	"github.com/assay/assay/internal/proof"
)

// startWork fills the free slots: probes first, as they are short and others wait on them, then shards.
func (p *planner) startWork() {
	var busy []time.Duration
	var running []*Job
	for _, v := range p.views {
		for _, j := range v.jobs {
			if j.State == Running {
				running = append(running, j)
			}
		}
	}
	p.out.Demand = len(running)
	if p.Paused {
		return
	}
	p.free = max(0, p.Slots-len(running))
	if p.free > 0 && len(p.unsharded) > 0 {
		for _, j := range running {
			busy = append(busy, p.remaining(j.Work, p.Now.Sub(j.Started)))
		}
	}
	start := func(w Work) {
		p.out.Start = append(p.out.Start, w)
		busy = append(busy, p.remaining(w, 0))
		p.free--
	}
	for _, w := range p.wanted {
		if slices.Contains(p.out.Drop, w.Candidate) {
			continue
		}
		if p.out.Demand++; p.free > 0 {
			start(w)
		}
	}
	for _, v := range p.unsharded {
		if v.dropped {
			continue
		}
		steps := v.unclaimed(len(v.red) > 0)
		if last, due := v.lastWork(steps); due {
			if p.out.Demand++; p.free > 0 {
				start(last)
			}
			continue
		}
		p.out.Demand += len(steps)
		if p.free > 0 && len(steps) > 0 {
			for _, w := range p.shard(v, steps, busy) {
				start(w)
			}
		}
	}
	// A trial that is being built will want a probe with its change and one without.
	p.out.Demand += 2 * len(p.out.Build)
}

// unclaimed lists the steps, but for the Last, that no job has proven or is
// running. On a red candidate a unit that was tried at all is claimed too.
func (v *view) unclaimed(red bool) []*proof.Step {
	held := 0
	for _, j := range v.jobs {
		if j.holdsUnits() {
			held += len(j.Units)
		}
	}
	if held == len(v.Steps) {
		return nil
	}
	claimed := make(map[proof.Unit]bool, held)
	for _, j := range v.jobs {
		switch {
		case j.holdsUnits():
			for _, unit := range j.Units {
				claimed[unit] = true
			}
		case red && j.Kind == proof.JobFull:
			for _, run := range j.Runs {
				if run.tried() {
					claimed[run.Unit] = true
				}
			}
		}
	}
	steps := make([]*proof.Step, 0, max(0, len(v.Steps)-len(claimed)))
	for i := range v.Steps {
		if !v.Steps[i].Last && !claimed[v.Steps[i].Unit] {
			steps = append(steps, &v.Steps[i])
		}
	}
	return steps
}

// lastWork is the job for the Last steps, which is due once all others have passed.
func (v *view) lastWork(unclaimed []*proof.Step) (w Work, due bool) {
	if len(unclaimed) > 0 || len(v.red) > 0 ||
		slices.ContainsFunc(v.jobs, func(j *Job) bool { return j.Kind == proof.JobFull && j.State == Running }) {
		return Work{}, false
	}
	w = Work{Candidate: v.ID, Prefix: v.whole(), Kind: proof.JobFull, Units: v.lastUnits()}
	for _, j := range v.jobs {
		switch {
		case !j.proves() || len(j.Units) == 0:
		case v.isLast(j.Units[0]):
			// The hub may split work into several jobs, and lose only one of them.
			w.Units = without(w.Units, j.Units)
		default:
			w.After = append(w.After, j.ID)
		}
	}
	return w, len(w.Units) > 0
}

// shard spreads the steps over all slots that are due, so that they end
// together, and returns the shards of the slots that are free now. The others
// are cut again when their slots come.
func (p *planner) shard(v *view, steps []*proof.Step, busy []time.Duration) []Work {
	p.measure(v.Steps)
	ends := append(make([]time.Duration, p.free), busy...)
	// A slot that others hold is expected soon, but the longer it has not come, the later.
	for len(ends) < p.Due {
		ends = append(ends, max(p.runTime()/8, p.Now.Sub(p.startedAt(v))))
	}

	// Longest first balances the shards; among equals, likely failures are spread.
	ranked := p.ranked(v, steps)
	costs, slots := make([]time.Duration, len(ranked)), make([]int, len(ranked))
	for rank, i := range ranked {
		costs[rank] = p.cost(steps[i].Unit)
	}
	for _, rank := range descending(costs) {
		slots[rank] = slices.Index(ends, slices.Min(ends))
		ends[slots[rank]] += costs[rank]
	}

	keepGoing := v.Purpose == ForBatch && v.whole()-v.onMain > 1
	work := slices.Repeat([]Work{{Candidate: v.ID, Prefix: v.whole(), Kind: proof.JobFull, KeepGoing: keepGoing}}, p.free)
	for rank, slot := range slots {
		if slot < p.free {
			work[slot].Units = append(work[slot].Units, steps[ranked[rank]].Unit)
		}
	}
	return slices.DeleteFunc(work, func(w Work) bool { return len(w.Units) == 0 })
}

// How likely a unit is to fail. An affected unit gains a point for each change that affects it.
const (
	oddsPassed = -0.5
	oddsCanary = 1 << 10
	oddsFailed = 1 << 20
)

// mostWeighed bounds the affected units that are counted. Past it, a batch affects nearly everything.
const mostWeighed = 16_000

// ranked lists the steps by index, likely failures first: what just failed, canaries,
// the units that new changes affect, the rest, and last what passed on the previous, red batch.
func (p *planner) ranked(v *view, steps []*proof.Step) []int {
	odds := make(map[proof.Unit]float64, len(steps))
	raise := func(units []proof.Unit, by float64) {
		for _, unit := range units {
			odds[unit] += by
		}
	}
	raise(p.mem.Passed, oddsPassed)
	raise(p.mem.Failed, oddsFailed)
	raise(p.mem.Main.Red, oddsFailed)
	weighed := 0
	for _, m := range v.Merged {
		if c := p.changes[m.Change]; c != nil {
			raise(c.Inherited, oddsFailed)
			if p.note(c.ID).Survived == 0 && weighed < mostWeighed {
				raise(c.Affected, 1)
				weighed += len(c.Affected)
			}
		}
	}

	scores := make([]float64, len(steps))
	for i, step := range steps {
		if scores[i] = odds[step.Unit]; step.Canary {
			scores[i] += oddsCanary
		}
	}
	return descending(scores)
}

// descending lists the values' indexes, from the greatest value down. Equal values keep their order.
func descending[T cmp.Ordered](values []T) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if values[a] == values[b] {
			return a - b
		}
		return cmp.Compare(values[b], values[a])
	})
	return order
}
