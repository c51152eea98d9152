package selector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/language"
)

// gatePlan gathers one gate's part in a plan.
type gatePlan struct {
	contract.Gate
	language.Impact
	language language.Language
	query    language.Query
	units    []string
	// required is set for an end-to-end gate that must run whatever changed.
	required proof.Reason
}

func (p *planner) gatePlan(gate contract.Gate) (*gatePlan, error) {
	lang, ok := languages[gate.Runner]
	if !ok {
		return nil, fmt.Errorf("gate %s: the selector does not know runner %q", gate.Name, gate.Runner)
	}
	g := &gatePlan{Gate: gate, language: lang, query: p.visible}
	g.query.Gate = gate
	return g, nil
}

// gates lists the gates of the plan's phase, each with its units.
func (p *planner) gates() ([]*gatePlan, error) {
	if p.endToEnd.Code != "" && !slices.ContainsFunc(p.Contract.Gates, func(gate contract.Gate) bool { return gate.E2E }) {
		return nil, proof.Errorf(proof.Negative, proof.CodeEndToEndMissing, "%s, and the contract has none: mark one with `e2e: true`", p.endToEnd.Message)
	}
	var gates []*gatePlan
	for _, gate := range p.Contract.Gates {
		if !gate.RunsIn(p.plan.Phase) && (!gate.E2E || p.endToEnd.Code == "") {
			continue
		}
		g, err := p.gatePlan(gate)
		if err != nil {
			return nil, err
		}
		if gate.E2E {
			g.required = p.endToEnd
		}
		if g.units, err = g.language.Units(g.query); err != nil {
			return nil, fmt.Errorf("list the tests of gate %s: %w", gate.Name, err)
		}
		if len(g.units) == 0 && p.predates(g) {
			continue
		}
		if len(g.units) == 0 && !g.language.Rest {
			return nil, proof.Errorf(proof.Negative, proof.CodeNoTestPassed, "gate %s finds no tests: check its `dir` and `tests`", gate.Name)
		}
		gates = append(gates, g)
	}
	if len(gates) == 0 && p.plan.Phase != proof.PhaseLifecycle {
		return nil, proof.Errorf(proof.Negative, proof.CodeNoGateInPhase, "no gate runs in the %s phase, so nothing would be checked", p.plan.Phase)
	}
	return gates, nil
}

// predates reports whether a branch began before main gained a gate and its
// tests. The gate then waits for the queue, where the merge brings them in.
func (p *planner) predates(g *gatePlan) bool {
	if p.Phase != proof.PhaseSanity || p.Base == nil || slices.Contains(p.plan.Changed, contract.Path) {
		return false
	}
	if own, err := contract.Load(p.Base); err == nil && own.Digest() == p.Contract.Digest() {
		return false
	}
	units, err := g.unitsAtBase()
	return err == nil && len(units) == 0
}

func (g *gatePlan) unitsAtBase() ([]string, error) {
	before := g.query
	before.Head = before.Base
	return g.language.Units(before)
}

func (g *gatePlan) runsTests() bool { return g.Runner != contract.Command }

func (g *gatePlan) isWhole() bool { return g.Whole.Code != "" }

// unitOf names the unit that holds a test file.
func (g *gatePlan) unitOf(name string) (string, bool) {
	if g.language.UnitOf != nil {
		name = g.language.UnitOf(name)
	}
	_, found := slices.BinarySearch(g.units, name)
	return name, found && g.runsTests()
}

// pickTests adds the test files that match, and returns the units that hold them.
func (g *gatePlan) pickTests(match func(string) bool, why proof.Reason) (map[string]bool, error) {
	units := make(map[string]bool)
	for _, file := range g.query.Head.Files {
		unit, ok := g.unitOf(file.Path)
		if !ok || !match(file.Path) {
			continue
		}
		units[unit] = true
		pick := language.Pick{Why: why}
		if g.language.TestsIn != nil && !g.isWhole() {
			var err error
			if pick.Selection, err = g.language.TestsIn(g.query, file); err != nil {
				return nil, err
			}
		}
		g.Merge(unit, pick)
	}
	return units, nil
}

// IsCanary reports whether a test file is a canary: the convention, plus the
// extras, minus the refused.
func IsCanary(c contract.Canaries, test string) bool {
	names := func(entry contract.CanaryEntry) bool { return proof.Within(entry.Test, test) }
	return (c.Match.Match(test) || slices.ContainsFunc(c.Extras, names)) && !slices.ContainsFunc(c.Refused, names)
}

// addSteps adds the canaries to what the gates picked, and writes the plan's steps.
func (p *planner) addSteps(gates []*gatePlan) error {
	registry := p.Contract.Canaries
	for _, g := range gates {
		var canaries map[string]bool
		if g.runsTests() && len(registry.Match)+len(registry.Extras) > 0 {
			var err error
			why := proof.Reasonf(proof.CodeCanary, "canaries run on every change")
			if canaries, err = g.pickTests(func(test string) bool { return IsCanary(registry, test) }, why); err != nil {
				return err
			}
		}
		add := func(unit string, pick language.Pick) {
			// Rest is often empty, which is no fault unless it is all that the gate has.
			counted := g.runsTests() && (unit != proof.Rest || g.isWhole() || len(g.units) == 0)
			p.plan.Steps = append(p.plan.Steps, proof.Step{
				Unit: proof.Unit{Gate: g.Name, Name: unit}, Selection: pick.Selection,
				Aside: pick.Aside, Broken: pick.Broken, Lean: pick.Lean, Prebuild: pick.Prebuild, Childless: pick.Childless,
				Why: pick.Why, Counted: counted, Canary: canaries[unit], Last: g.Last,
			})
		}
		for _, unit := range g.units {
			if g.isWhole() {
				add(unit, language.Pick{Why: g.Whole})
			} else if pick, ok := g.Picks[unit]; ok {
				add(unit, pick)
			}
		}
		if rest, picked := g.Picks[proof.Rest]; g.language.Rest && (picked || g.isWhole()) {
			add(proof.Rest, language.Pick{Selection: proof.Selection{Except: g.units}, Why: cmp.Or(g.Whole, rest.Why)})
		}
	}
	return nil
}

// findRemovedTests looks at every gate, whatever its phases.
func (p *planner) findRemovedTests() error {
	if !slices.ContainsFunc(p.visible.Changed, func(name string) bool { _, existed := p.Base.Find(name); return existed }) {
		return nil
	}
	var all []string
	for _, gate := range p.Contract.Gates {
		g, err := p.gatePlan(gate)
		if err != nil {
			return err
		}
		removed, err := g.removedTests()
		if err != nil {
			return err
		}
		all = append(all, removed...)
	}
	slices.Sort(all)
	p.plan.RemovedTests = slices.Compact(all)
	return nil
}

func (g *gatePlan) removedTests() ([]string, error) {
	if g.language.Removed != nil {
		return g.language.Removed(g.query)
	}
	units, err := g.unitsAtBase()
	return filter(units, func(unit string) bool { _, remains := g.query.Head.Find(unit); return !remains }), err
}
