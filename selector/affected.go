package selector

import (
	"cmp"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

// affected plans what the change can reach, and the canaries.
func (p *planner) affected() error {
	gates, err := p.gates()
	if err != nil {
		return err
	}
	ruled, err := p.bound(gates)
	if err != nil {
		return p.everything(unreadable(err))
	}
	owned := func(name string) bool {
		return ruled[name] || slices.ContainsFunc(gates, func(g *gatePlan) bool { return g.Owned[name] })
	}
	code := filter(p.visible.Changed, func(name string) bool { return owned(name) || !p.visible.IsDoc(name) })
	orphans := filter(code, func(name string) bool { return !owned(name) })
	if strays := slices.Concat(p.pipeline, orphans); len(strays) > 0 {
		switch traced, err := trace(gates, strays); {
		case err != nil:
			return p.everything(unreadable(err))
		case !traced && len(p.pipeline) > 0:
			return p.everything(append(wholeReasons(gates), observed(effectCI, p.pipeline))...)
		case !traced:
			return p.everything(proof.Reasonf(proof.CodeUnownedPath, "no test, import or impact rule accounts for %s", naming(orphans)))
		}
		code = filter(p.visible.Changed, func(name string) bool { return owned(name) || !p.visible.IsDoc(name) })
	}
	if untested := p.untested(gates, code); len(untested) > 0 {
		return p.everything(proof.Reasonf(proof.CodeNothingSelected, "%s changed, and no test is known to reach it", naming(untested)))
	}
	if len(code) == 0 && !slices.ContainsFunc(gates, (*gatePlan).selects) {
		p.conclude(proof.ScopeNone, proof.Reasonf(proof.CodeDocsOnly, "only documentation changed, and no test reads it"))
		return nil
	}
	for _, g := range gates {
		g.widenIfOpaque(gates, filter(code, func(name string) bool { return !ruled[name] }))
	}
	p.concludeAffected(gates)
	return p.addSteps(gates)
}

// bound asks each gate what the change reaches. It returns the paths that an impact rule covers.
func (p *planner) bound(gates []*gatePlan) (map[string]bool, error) {
	linked, err := aliases(p.visible.Head, p.visible.Changed)
	if err != nil {
		return nil, err
	}
	changed := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.visible.Changed, linked))))
	recorded := p.impactMap()
	for _, g := range gates {
		g.query.Changed, g.query.Map = changed, recorded
		if err := g.bound(); err != nil {
			return nil, err
		}
	}
	ruled := make(map[string]bool)
	for _, rule := range p.Contract.Impact {
		paths := filter(changed, rule.Paths.Match)
		if len(paths) == 0 {
			continue
		}
		for _, g := range gates {
			units, err := g.pickTests(rule.Tests.Match, proof.Reasonf(proof.CodeImpactRule, "an impact rule ties it to %s", naming(paths)))
			if err != nil {
				return nil, err
			}
			// A rule that names no test of this phase accounts for nothing.
			for _, name := range paths {
				ruled[name] = ruled[name] || len(units) > 0
			}
		}
	}
	return ruled, nil
}

// trace bounds the change again, with paths that no source accounts for. It
// reports whether every test gate has a recording that shows who can see them.
func trace(gates []*gatePlan, strays []string) (bool, error) {
	tests := slices.DeleteFunc(slices.Clone(gates), func(g *gatePlan) bool { return !g.runsTests() })
	if len(tests) == 0 || slices.ContainsFunc(tests, func(g *gatePlan) bool { return g.language.Trace == nil }) {
		return false, nil
	}
	for _, g := range tests {
		more, traced, err := g.language.Trace(g.query, strays)
		if err != nil || !traced {
			return false, err
		}
		for unit, pick := range more.Picks {
			g.Merge(unit, pick)
		}
		for name := range more.Owned {
			g.Own(name)
		}
		g.Whole = cmp.Or(g.Whole, more.Whole)
	}
	return true, nil
}

// impactMap is the given map, or else the base's own. The head's could hide the change.
func (p *planner) impactMap() *impactmap.Map {
	recorded := p.Map
	if file, committed := p.Base.Find(impactmap.Path); recorded == nil && committed {
		// Without a map the plan is only wider, so one that cannot be read is ignored.
		if content, err := p.Base.Read(file.Blob); err == nil {
			recorded, _ = impactmap.Decode(content)
		}
	}
	if recorded != nil {
		p.plan.Map = recorded.Digest()
	}
	return recorded
}

func (g *gatePlan) bound() (err error) {
	if g.watches(g.query.Changed) {
		if g.Impact, err = g.language.Affected(g.query); err != nil {
			return err
		}
	}
	for _, name := range g.query.Changed {
		if why := configures(g.Gate, name); why.Code != "" && !g.Bounded[name] {
			g.Own(name)
			g.Whole = cmp.Or(g.Whole, why)
		}
	}
	g.Whole = cmp.Or(g.required, g.Whole)
	return nil
}

// watches reports whether any of the paths passes the gate's filter.
func (g *gatePlan) watches(paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool { return len(g.Paths) == 0 || g.Paths.Match(name) })
}

// selects reports whether the gate runs anything but a compiler.
func (g *gatePlan) selects() bool {
	return g.isWhole() || slices.ContainsFunc(g.units, func(unit string) bool {
		pick, ok := g.Picks[unit]
		return ok && !pick.CompileOnly
	})
}

// untested lists the code of test gates, if none of them selected a test.
func (p *planner) untested(gates []*gatePlan, code []string) []string {
	if slices.ContainsFunc(gates, func(g *gatePlan) bool { return g.runsTests() && g.selects() }) {
		return nil
	}
	return filter(code, func(name string) bool {
		return slices.ContainsFunc(gates, func(g *gatePlan) bool { return g.runsTests() && g.Owned[name] })
	})
}

// widenIfOpaque runs the gates whose reach no parser shows: a plain command
// with no filter, and test files when code changed that no impact rule covers.
func (g *gatePlan) widenIfOpaque(gates []*gatePlan, unruled []string) {
	switch {
	case g.Runner == contract.Command && len(g.Paths) == 0:
		g.Add("", proof.Reasonf(proof.CodeGateAlwaysRuns, "a command with no `paths` runs on every change"))
	case g.Runner == contract.Files:
		suspects := filter(unruled, func(name string) bool {
			isTest := slices.ContainsFunc(gates, func(other *gatePlan) bool { _, ok := other.unitOf(name); return ok || other.Tests.Match(name) })
			return !isTest && g.watches([]string{name})
		})
		if len(suspects) > 0 {
			g.Whole = cmp.Or(g.Whole, proof.Reasonf(proof.CodeUnboundedGate, "no impact rule says which tests of gate %s use %s", g.Name, naming(suspects)))
		}
	}
}

// wholeReasons lists why gates run whole, each reason once.
func wholeReasons(gates []*gatePlan) (reasons []proof.Reason) {
	for _, g := range gates {
		if g.isWhole() && !slices.Contains(reasons, g.Whole) {
			reasons = append(reasons, g.Whole)
		}
	}
	return reasons
}

// concludeAffected names the scope. It is full only if a fallback made it so:
// a small suite that is all affected is still an affected plan.
func (p *planner) concludeAffected(gates []*gatePlan) {
	reasons, complete := wholeReasons(gates), true
	for _, g := range gates {
		complete = complete && (g.isWhole() || !g.runsTests() && g.selects())
	}
	if complete && len(reasons) > 0 {
		p.conclude(proof.ScopeFull, reasons...)
		return
	}
	if len(p.visible.Changed) > 0 {
		reasons = slices.Insert(reasons, 0, proof.Reasonf(proof.CodeAffected, "the tests that %s can affect", naming(p.visible.Changed)))
	}
	p.conclude(proof.ScopeAffected, reasons...)
}
