package mergequeue

import (
	"maps"
	"slices"

	"github.com/assay/assay/internal/proof"
)

// Step decides what the branch's queue does next.
func Step(s State) Decisions {
	p := newPlanner(s)
	p.survey()
	p.watchMain()
	p.trySuspects()
	p.advance()
	p.dropUnused()
	p.startWork()
	p.buildNext()
	p.describe()
	return p.out
}

// planner is the scratch space of one Step.
type planner struct {
	State
	out Decisions
	mem *Memory

	changes map[proof.ChangeID]*Change
	// queue is the changes in order, each after its dependencies.
	queue []*Change
	views []*view
	// chain is the batches in flight, each built on the one before.
	chain []*view
	// wanted is the probes that could start, most urgent first, and unsharded
	// the candidates whose full run should go on.
	wanted    []Work
	unsharded []*view
	// sought says that this step has looked for fixes to a red main.
	sought bool
	// free counts the slots that startWork left unused.
	free int
}

func newPlanner(s State) *planner {
	p := &planner{State: s, changes: make(map[proof.ChangeID]*Change, len(s.Changes))}
	p.Due = max(p.Due, p.Slots, 1)
	for i := range s.Changes {
		p.changes[s.Changes[i].ID] = &s.Changes[i]
	}
	p.out.Memory = s.Memory
	p.mem = &p.out.Memory
	p.mem.Notes = make(map[proof.ChangeID]note, len(s.Memory.Notes))
	maps.Copy(p.mem.Notes, s.Memory.Notes)
	maps.DeleteFunc(p.mem.Notes, func(id proof.ChangeID, n note) bool { return !p.queued(id, n.Head) })
	p.queue = p.order()
	p.views = viewsOf(s)
	return p
}

// queued reports whether that revision of a change is still in the queue.
func (p *planner) queued(id proof.ChangeID, head proof.Commit) bool {
	c := p.changes[id]
	return c != nil && c.Head == head
}

func (p *planner) end(e Ending) {
	p.out.End = append(p.out.End, e)
	delete(p.changes, e.Change)
	delete(p.mem.Notes, e.Change)
}

func (p *planner) build(purpose Purpose, changes ...proof.ChangeID) {
	b := Build{Purpose: purpose, Changes: changes}
	asked := func(other Build) bool { return other.Purpose == purpose && slices.Equal(other.Changes, changes) }
	if !p.Paused && !slices.ContainsFunc(p.out.Build, asked) {
		p.out.Build = append(p.out.Build, b)
	}
}

func (p *planner) stop(j *Job) {
	if j.State == Running {
		j.State = Stopped
		p.out.Stop = append(p.out.Stop, j.ID)
	}
}

// drop gives a candidate up, and keeps what its jobs taught.
func (p *planner) drop(v *view) {
	if v.dropped {
		return
	}
	v.dropped = true
	p.out.Drop = append(p.out.Drop, v.ID)
	for _, j := range v.jobs {
		p.stop(j)
		if j.State == Finished {
			p.learnFrom(j)
		}
	}
}

// dropUnused drops each candidate that no part of this step had a use for.
func (p *planner) dropUnused() {
	for _, v := range p.chain {
		v.used = true
	}
	for _, v := range p.views {
		if !v.used {
			p.drop(v)
		}
	}
}

// find returns the live candidate that matches, if any, and keeps it.
func (p *planner) find(match func(*view) bool) *view {
	for _, v := range p.views {
		if !v.dropped && match(v) {
			v.used = true
			return v
		}
	}
	return nil
}
