package mergequeue

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/assay/assay/internal/proof"
)

// namedRivals bounds the other changes that a rejection names.
const namedRivals = 3

// reject ends a change on the evidence of its trial.
func (p *planner) reject(v *view, c *Change, shown finding) {
	unit := shown.run.Unit
	near := slices.Contains(c.Affected, unit)
	e := Ending{
		Change: c.ID, Fate: Rejected, Job: shown.failure.ID, Unit: unit,
		Reason: cmp.Or(shown.run.Reason, proof.Reasonf(proof.CodeTestFailed, "%s failed", unit)),
		Escape: !near && !c.Full && !v.isLast(unit),
	}
	e.Reason.Message += "; it does not fail on main without this change"
	if rival := p.note(c.ID).Rival; p.hasLanded(rival) {
		e.With = []proof.ChangeID{rival}
		e.Reason.Message += fmt.Sprintf(", and clashes with change %s, which landed first", rival)
	} else if e.With = p.likelyRivals(c, unit); len(e.With) > 0 {
		e.Reason.Message += fmt.Sprintf(", and passed with it before %s landed", nameChanges(e.With))
	}
	outcome := tally{Changes: 1, Bad: 1}
	if near {
		outcome.Near = 1
	}
	p.mem.Tally.add(outcome)
	p.end(e)
}

// likelyRivals names the landed changes that can explain why a unit which once passed with c now fails.
func (p *planner) likelyRivals(c *Change, unit proof.Unit) []proof.ChangeID {
	since := p.Landed[1+slices.IndexFunc(p.Landed, func(l Landed) bool { return l.Commit == c.Base }):]
	if s := p.note(c.ID).Suspicion; s.PassesAlone {
		since = slices.DeleteFunc(slices.Clone(since), func(l Landed) bool { return !slices.Contains(s.Before, l.ID) })
	} else if !c.Full && !slices.Contains(c.Affected, unit) || slices.Contains(c.Inherited, unit) || c.Base == p.Tip {
		return nil
	}
	var all, touching []proof.ChangeID
	for _, l := range since {
		all = append(all, l.ID)
		if slices.Contains(l.Affected, unit) {
			touching = append(touching, l.ID)
		}
	}
	for _, ids := range [][]proof.ChangeID{touching, all} {
		if len(ids) > 0 && len(ids) <= namedRivals {
			return ids
		}
	}
	return nil
}

func nameChanges(ids []proof.ChangeID) string {
	if len(ids) == 1 {
		return "change " + ids[0].String()
	}
	return "changes " + proof.Some(ids, len(ids))
}
