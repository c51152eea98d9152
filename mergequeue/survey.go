package mergequeue

import (
	"fmt"
	"slices"

	"github.com/assay/assay/internal/proof"
)

// survey acts on what projection reported, and finds the chain of batches that still stand.
func (p *planner) survey() {
	for _, v := range p.views {
		if v.Purpose != ForPair && v.Purpose != ForGroup && v.Base == p.Tip && p.intact(v) {
			for _, left := range v.LeftOut {
				p.settleLeftOut(left)
			}
		}
	}
	p.releaseHolds()
	for _, v := range p.views {
		if v.Purpose != ForBatch || !p.stands(v) {
			continue
		}
		if len(p.chain) == 0 || v.extends(p.chain[len(p.chain)-1]) {
			p.chain = append(p.chain, v)
		}
	}
}

// intact reports whether v is on the tip, and its changes are all still in the queue.
func (p *planner) intact(v *view) bool {
	return v.onMain >= 0 && !slices.ContainsFunc(v.Merged[v.onMain:], func(m Merged) bool { return !p.queued(m.Change, m.Head) })
}

// stands reports whether a batch could land if it passed.
func (p *planner) stands(v *view) bool {
	if !p.intact(v) || v.onMain == v.whole() {
		return false
	}
	pending := v.pending()
	for i, id := range pending {
		c := p.changes[id]
		missing := func(needed proof.ChangeID) bool { return !slices.Contains(pending[:i], needed) }
		if p.note(id).suspected() || c.Alone && len(pending) > 1 || slices.ContainsFunc(c.DependsOn, missing) {
			return false
		}
	}
	return true
}

// settleLeftOut ends a change that cannot merge into main, and holds one that
// only fails to merge with a change that may never land.
func (p *planner) settleLeftOut(left LeftOut) {
	if !p.queued(left.Change, left.Head) {
		return
	}
	c := p.changes[left.Change]
	switch {
	case left.With != 0:
		if p.changes[left.With] != nil {
			p.hold(c.ID, left.With, proof.Reasonf(proof.CodeWaitingOnConflict,
				"waits for the outcome of change %s: %s", left.With, left.Reason.Message))
			p.amend(c.ID, func(n *note) { n.Rival = left.With })
		}
	case len(c.DependsOn) > 0:
		// A stacked change holds its parent's commits, so the fault may be the parent's.
		p.hold(c.ID, c.DependsOn[0], dependencyReason(c.DependsOn[0]))
	case left.Redundant:
		p.end(Ending{Change: c.ID, Fate: Redundant, Reason: left.Reason})
	default:
		e := Ending{Change: c.ID, Fate: Rejected, Reason: left.Reason}
		if rival := p.note(c.ID).Rival; p.hasLanded(rival) {
			e.With = []proof.ChangeID{rival}
			e.Reason.Message += fmt.Sprintf("; change %s landed first", rival)
		}
		p.end(e)
	}
}

func (p *planner) hasLanded(id proof.ChangeID) bool {
	return slices.ContainsFunc(p.Landed, func(l Landed) bool { return l.ID == id })
}

// refuse ends a lone change that the hub or the fleet cannot go on with.
func (p *planner) refuse(id proof.ChangeID, why Refusal) {
	fate := GivenUp
	if why.Class == proof.Negative || why.Class == proof.Usage {
		fate = Rejected
	}
	p.end(Ending{Change: id, Fate: fate, Reason: why.Reason})
}
