package mergequeue

import (
	"slices"
	"time"

	"github.com/assay/assay/internal/proof"
)

// describe says where each change stands: those in flight first, then the others in their turn.
func (p *planner) describe() {
	p.out.Red = p.mem.Main.Red
	if due := p.mem.Main.Recheck; len(p.out.Red) > 0 && due.After(p.Now) {
		p.out.Wake = due
	}
	p.out.Waiting = make([]Place, 0, len(p.changes))
	placed := make(map[proof.ChangeID]bool, len(p.changes))
	place := func(id proof.ChangeID, why proof.Reason, estimate time.Duration) {
		if placed[id] || p.changes[id] == nil {
			return
		}
		placed[id] = true
		if p.Paused {
			why = proof.Reason{Code: proof.CodeQueuePaused, Message: "the queue is paused"}
		}
		if p.Paused || p.Frozen {
			estimate = 0
		}
		p.out.Waiting = append(p.out.Waiting, Place{Change: id, Position: len(p.out.Waiting) + 1, Reason: why, Estimate: estimate})
	}

	var ahead time.Duration
	for _, v := range p.chain {
		why, left := p.batchReason(v)
		if p.lanes() > 1 {
			ahead = max(ahead, left)
		} else {
			ahead += left
		}
		for _, id := range v.pending() {
			place(id, why, max(ahead, time.Second))
		}
	}

	turn := proof.Reason{Code: proof.CodeWaitingForBatch, Message: "waits for the next batch"}
	size := p.batchSize()
	cycle := p.cycle(float64(min(size, len(p.changes)-len(placed))) * p.mem.Tally.badRate())
	if len(p.out.Red) > 0 {
		turn = proof.Reasonf(proof.CodeMainIsRed, "waits for a fix, as main itself fails %s", nameUnits(p.out.Red))
	}
	inFlight := len(placed)
	for _, c := range p.queue {
		if placed[c.ID] {
			continue
		}
		why, estimate := turn, ahead+cycle*time.Duration(1+(len(placed)-inFlight)/(size*p.lanes()))
		if own, ok := p.ownReason(c); ok {
			why, estimate = own, estimate+cycle
		}
		if len(p.out.Red) > 0 || slices.ContainsFunc(c.DependsOn, func(id proof.ChangeID) bool { return p.changes[id] == nil }) {
			estimate = 0
		}
		place(c.ID, why, estimate)
	}
}

// cycle is how long a batch of this risk takes to land: a red one runs again, after probes.
func (p *planner) cycle(risk float64) time.Duration {
	return time.Duration(float64(p.runTime()) * (1 + 1.5*min(risk, 1)))
}

// batchReason says what a batch is doing, and how long it has left.
func (p *planner) batchReason(v *view) (proof.Reason, time.Duration) {
	pending := v.pending()
	switch {
	case v.green && p.Frozen:
		return proof.Reasonf(proof.CodeQueueFrozen, "has passed, and lands when the freeze ends"), 0
	case v.green:
		return proof.Reasonf(proof.CodeBatchPassed, "has passed, and is landing"), 0
	case len(v.red) > 0:
		return proof.Reasonf(proof.CodeFindingCulprit, "its batch of %d fails %s; looking for the cause", len(pending), nameUnits(v.red)),
			p.runTime() * 3 / 2
	case len(v.jobs) == 0 && p.Slots == 0:
		return proof.Reasonf(proof.CodeWaitingForSlot, "its batch of %d waits for a free slot", len(pending)), p.cycle(p.risk(pending...))
	}
	// The later an overdue run is, the more it is likely to have left.
	left := max((p.cycle(p.risk(pending...)) - p.invested(v)).Abs(), p.runTime()/10)
	return proof.Reasonf(proof.CodeBatchRunning, "the full suite is running on its batch of %d", len(pending)), left
}

// ownReason says why a change waits for more than its turn, if it does.
func (p *planner) ownReason(c *Change) (proof.Reason, bool) {
	n := p.note(c.ID)
	switch {
	case n.Hold != 0:
		return n.HoldReason, true
	case len(c.DependsOn) > 0:
		return dependencyReason(c.DependsOn[0]), true
	case n.suspected():
		return proof.Reasonf(proof.CodeSuspected, "%s failed with it; running that again with and without it", n.Suspicion.Unit), true
	}
	return proof.Reason{}, false
}

func dependencyReason(on proof.ChangeID) proof.Reason {
	return proof.Reasonf(proof.CodeWaitingDependency, "waits for change %s, which it depends on", on)
}

func nameUnits(units []proof.Unit) string { return proof.Some(units, 3) }
