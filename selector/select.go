// Package selector decides what a change must run. A plan is a pure function of
// a contract, two trees and an optional impact map: it parses source and runs
// nothing. Whatever it cannot bound selects everything, with a reason.
package selector

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/language"
)

// Version rises whenever the same input could give a different plan.
const Version int = 6

// Facts remembers what was parsed out of each blob, and never changes a plan.
type Facts = language.Facts

// NewFacts makes an empty memo, which is bounded and safe for concurrent use.
func NewFacts() *Facts { return language.NewFacts() }

// DecodeFacts loads a memo that Facts.Encode saved.
func DecodeFacts(data []byte) (*Facts, error) { return language.DecodeFacts(data) }

// Input is everything that a plan is computed from.
type Input struct {
	Phase    proof.Phase
	Contract *contract.Contract
	// Base is nil when it is unknown.
	Base, Head *proof.Snapshot
	// Map is optional. Without it, the map that the base commits is used, if any.
	Map *impactmap.Map
	// Declared lists the effects that the author declared.
	Declared []string
	// Widen, when set, selects everything for that reason.
	Widen proof.Reason
	// Facts is optional.
	Facts *Facts
}

// planner builds one plan.
type planner struct {
	Input
	plan proof.Plan
	// visible is the change as the gates see it, which is without lifecycle files.
	visible  language.Query
	endToEnd proof.Reason
	// pipeline lists the changed files of CI services, unless the contract says what the ci effect is.
	pipeline []string
}

// Select computes a plan. A Negative error refuses the change: a gate has no
// tests, an effect needs an end-to-end gate that the contract lacks, or a
// lifecycle file does not parse.
func Select(in Input) (proof.Plan, error) {
	p := newPlanner(in)
	if err := p.decide(); err != nil {
		return proof.Plan{}, err
	}
	p.plan.Inputs = proof.DigestParts(
		strconv.Itoa(Version), string(in.Phase), string(p.plan.Contract), string(p.plan.Tree), string(p.plan.BaseTree),
		string(p.plan.Map), strings.Join(p.plan.Effects, "\n"), string(in.Widen.Code),
	)
	return p.plan, nil
}

func newPlanner(in Input) *planner {
	p := &planner{
		Input:   in,
		plan:    proof.Plan{Selector: Version, Phase: in.Phase, Tree: in.Head.Tree, Contract: in.Contract.Digest(), Steps: []proof.Step{}},
		visible: language.Query{Contract: in.Contract, Head: withoutLifecycle(in.Contract, in.Head), Facts: in.Facts},
	}
	if in.Base != nil {
		p.plan.BaseTree, p.plan.Changed = in.Base.Tree, proof.Changed(in.Base, in.Head)
		p.visible.Base = withoutLifecycle(in.Contract, in.Base)
		p.visible.Changed = slices.DeleteFunc(slices.Clone(p.plan.Changed), in.Contract.IsLifecycle)
	}
	return p
}

func (p *planner) decide() error {
	switch p.Phase {
	case proof.PhasePublication:
		return p.everything(proof.Reasonf(proof.CodeFullPhase, "publication runs the full suite"))
	case proof.PhaseRelease:
		p.endToEnd = proof.Reasonf(proof.CodeEndToEnd, "a release requires the end-to-end gates")
		return p.everything(proof.Reasonf(proof.CodeFullPhase, "a release runs the full suite"))
	case proof.PhaseLifecycle:
		if !p.lifecycleOnly() {
			return proof.Errorf(proof.Usage, proof.CodeBadUsage, "the lifecycle phase is for changes to lifecycle files alone")
		}
		return p.lifecycle()
	case proof.PhaseLocal, proof.PhaseSanity:
		return p.beforeQueue()
	}
	return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a phase", p.Phase)
}

func (p *planner) beforeQueue() error {
	doubts := slices.Concat(p.doubts(), p.applyEffects())
	if err := p.findRemovedTests(); err != nil {
		doubts = append(doubts, unreadable(err))
	}
	switch {
	case len(doubts) > 0:
		if len(p.pipeline) > 0 {
			doubts = append(doubts, observed(effectCI, p.pipeline))
		}
		return p.everything(doubts...)
	case p.endToEnd.Code != "":
		return p.affected()
	case p.lifecycleOnly():
		return p.lifecycle()
	case len(p.plan.Changed) == 0:
		p.conclude(proof.ScopeNone, proof.Reasonf(proof.CodeNoChange, "the tree is the same as the base's"))
		return nil
	}
	return p.affected()
}

func (p *planner) conclude(scope proof.Scope, reasons ...proof.Reason) {
	p.plan.Scope, p.plan.Reasons = scope, reasons
}

// everything plans every unit of every gate of the phase.
func (p *planner) everything(reasons ...proof.Reason) error {
	gates, err := p.gates()
	if err != nil {
		return err
	}
	for _, gate := range gates {
		gate.Whole = cmp.Or(gate.required, reasons[0])
	}
	p.conclude(proof.ScopeFull, reasons...)
	return p.addSteps(gates)
}

func unreadable(err error) proof.Reason {
	return proof.Reasonf(proof.CodeDiffUnreadable, "the change could not be analysed: %v", err)
}

// naming says "a", or "a and 3 more".
func naming(paths []string) string { return proof.Some(paths, 1) }

func filter(paths []string, keep func(string) bool) []string {
	var kept []string
	for _, path := range paths {
		if keep(path) {
			kept = append(kept, path)
		}
	}
	return kept
}
