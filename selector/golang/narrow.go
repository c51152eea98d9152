package golang

import (
	"cmp"
	"maps"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// narrower cuts whole packages down to tests. A test is left out only if all
// that it entered and read is the same in the map, the base and the head: it
// would then do again exactly what it did when it was recorded.
type narrower struct {
	*reach
	head *outlines
	// sinceMap and sinceBase hold the earlier outline of each folder that differs from the head's.
	sinceMap, sinceBase map[string]*outline.Package
	// findings is indexed by Unit.Reflective.
	findings map[bool]*findings
	states   map[string]pathState
	// altered holds, for the folders that third-party code imports, whether they were edited.
	altered map[string]bool
	// pins are the head's and the base's, once a unit needs them.
	pins []*impactmap.Pins
}

// findings is what the edits mean for test binaries.
type findings struct {
	*edits
	stale    marks
	leaks    map[part][]leak
	programs map[part]program
}

type pathState struct{ base, head string }

func recordingOf(q language.Query) *impactmap.Gate {
	if q.Map == nil || q.Map.Gates[q.Gate.Name] == nil || !q.Map.Gates[q.Gate.Name].Describes(q.Gate, q.Head) {
		return nil
	}
	return q.Map.Gates[q.Gate.Name]
}

func (r *reach) narrow() error {
	if r.recorded == nil {
		return nil
	}
	n := &narrower{
		reach: r, head: &outlines{graph: r.graph, loaded: map[string]*source{}},
		findings: map[bool]*findings{}, states: map[string]pathState{}, altered: map[string]bool{},
	}
	n.addRecordedReaders()
	if len(n.Picks) == 0 {
		return nil
	}
	if err := n.findEarlierOutlines(); err != nil {
		return err
	}
	candidates := sortedKeys(n.Picks)
	for _, dir := range candidates {
		if unit := n.recorded.Units[dir]; unit != nil && n.hasTests(dir) {
			n.narrowUnit(dir, unit)
		}
	}
	n.spareImporters()
	n.addWitnesses(candidates)
	spawns := n.spawningParts()
	n.markLean(spawns)
	n.markChildless(spawns)
	n.markPrebuilt()
	return n.head.err
}

// addRecordedReaders picks the packages whose reads no string literal showed, or whose links no import did.
func (n *narrower) addRecordedReaders() {
	for _, dir := range sortedKeys(n.recorded.Units) {
		unit := n.recorded.Units[dir]
		if why := n.lentEdit(unit); why.Code != "" && n.hasTests(dir) {
			n.pick(dir, why)
		}
		if unit.RunsPrograms() && n.hasTests(dir) {
			isLinked := func(changed input) bool { _, linked := slices.BinarySearch(unit.Links, changed.dir); return linked }
			if i := slices.IndexFunc(n.inputs, isLinked); i >= 0 {
				n.pick(dir, proof.Reasonf(proof.CodeSpawnsProcess, "its tests run a program that uses %s", n.inputs[i].name))
			}
		}
		reads := maps.Collect(maps.All(unit.Shared.Reads))
		for _, test := range unit.Tests {
			maps.Copy(reads, test.Reads)
		}
		for _, name := range sortedKeys(reads) {
			if state := n.stateOf(name); state.base != state.head && n.hasTests(dir) {
				n.Own(name)
				n.told[part{dir, true}] = true
				n.pick(dir, proof.Reasonf(proof.CodeReadsChanged, "its tests read %s", name))
			}
		}
	}
}

func (n *narrower) stateOf(name string) pathState {
	state, known := n.states[name]
	if !known {
		state = pathState{impactmap.StateOf(n.query.Base, name), impactmap.StateOf(n.query.Head, name)}
		n.states[name] = state
	}
	return state
}

func (n *narrower) findEarlierOutlines() error {
	n.sinceMap, n.sinceBase = map[string]*outline.Package{}, map[string]*outline.Package{}
	for _, p := range n.parts {
		old := cmp.Or(n.query.Map.Packages[p.dir], &outline.Package{})
		if p.test || old.Source == "" && n.sources[p.dir] == nil {
			continue
		}
		now, err := outline.Fingerprint(n.tree, p.dir, n.sources[p.dir], old.Embeds)
		if err != nil {
			return err
		}
		if now != old.Source {
			n.sinceMap[p.dir] = old
		}
	}
	base, err := readLayout(n.query, n.query.Base)
	if err != nil {
		return err
	}
	for _, changed := range n.inputs {
		if n.sinceBase[changed.dir] == nil {
			if n.sinceBase[changed.dir], err = base.outline(changed.dir, n.query.Map.Packages[changed.dir]); err != nil {
				return err
			}
		}
	}
	return nil
}

// outline reads a folder's outline, unless the map already has it.
func (l *layout) outline(dir string, recorded *outline.Package) (*outline.Package, error) {
	if recorded != nil {
		if now, err := outline.Fingerprint(l.tree, dir, l.sources[dir], recorded.Embeds); err != nil || now == recorded.Source {
			return recorded, err
		}
	}
	return outline.Read(l.tree, dir, l.sources[dir])
}

func (n *narrower) findingsFor(unit *impactmap.Unit) *findings {
	if known, ok := n.findings[unit.Reflective]; ok {
		return known
	}
	e := newEdits(n.head, n.recorded, unit.Reflective)
	for _, changed := range n.inputs {
		if !outline.IsSource(changed.name) && n.isNative(changed.part) {
			e.widen(changed.part, changed.name)
		}
	}
	for _, earlier := range []map[string]*outline.Package{n.sinceBase, n.sinceMap} {
		for _, dir := range sortedKeys(earlier) {
			e.compare(dir, earlier[dir])
		}
		e.compareLinks(earlier)
	}
	stale := e.settle()
	n.findings[unit.Reflective] = &findings{edits: e, leaks: e.leaks(), stale: stale, programs: map[part]program{}}
	return n.findings[unit.Reflective]
}

// narrowUnit replaces a package's pick with the tests that the edits reach.
func (n *narrower) narrowUnit(dir string, unit *impactmap.Unit) {
	found, pick := n.findingsFor(unit), n.Picks[dir]
	whole := func(why proof.Reason) { n.Picks[dir] = language.Pick{Why: why} }
	if why := cmp.Or(n.movedModule(dir, unit), n.lentEdit(unit)); why.Code != "" {
		whole(why)
		return
	}
	if cause, ok := found.unbounded[part{dir, true}]; ok {
		whole(proof.Reasonf(proof.CodeSharedState, "%s changed, which can affect any test", cause))
		return
	}
	if why := cmp.Or(n.doubt(found, unit.Shared), n.doubtPrograms(found, dir, unit.Shared, false)); why.Code != "" {
		whole(proof.Reasonf(proof.CodeSharedState, "its tests share code that %s", why.Message))
		return
	}
	if n.told[part{dir, true}] && !unit.Watched {
		return
	}
	tests := slices.Collect(n.facts[part{dir, true}].all(factTest))
	reasons := make(map[string]proof.Reason)
	for _, name := range tests {
		if why := n.reasonToRun(found, dir, name, unit); why.Code != "" {
			reasons[name] = why
		}
	}
	tied := found.addLeaks(dir, unit, tests, reasons)
	switch names := sortedKeys(reasons); {
	case len(names) > 0:
		first := slices.MinFunc(names, func(a, b string) int { return cmp.Compare(rank(reasons[a]), rank(reasons[b])) })
		pick.Why = proof.Reasonf(reasons[first].Code, "%s %s", first, reasons[first].Message)
		pick.Aside = found.setAside(unit, names, tied)
		if len(names) < len(tests) || len(pick.Aside) > 0 {
			pick.Only, pick.Broken = names, n.stillBroken(found, dir, unit, names, tied)
		}
		n.Picks[dir] = pick
	case n.rebuilt[part{dir, true}] || n.repinned != "":
		n.Picks[dir] = language.Pick{
			Selection: proof.Selection{CompileOnly: true},
			Why:       proof.Reasonf(proof.CodeCompileOnly, "%s, but no test enters what changed", pick.Why.Message),
		}
	default:
		delete(n.Picks, dir)
	}
}

// rank orders reasons by how much they tell the author of a change.
func rank(why proof.Reason) int {
	return -slices.Index([]proof.Code{proof.CodeReadsChanged, proof.CodeEntersChanged, proof.CodeTestChanged}, why.Code)
}

// reasonToRun completes the sentence "TestName ...", or is zero.
func (n *narrower) reasonToRun(found *findings, dir, name string, unit *impactmap.Unit) proof.Reason {
	test := unit.Tests[name]
	switch {
	case found.tests[testName{dir, name}]:
		return proof.Reasonf(proof.CodeTestChanged, "is new or changed")
	case test == nil:
		// It was there when the map was recorded, and that build did not list it.
		return proof.Reason{}
	case test.Status == impactmap.Failed:
		return proof.Reasonf(proof.CodeNotInMap, "failed when the map was recorded")
	}
	return n.doubtTest(found, dir, unit, test)
}

// doubtTest says why a test may not do again what it did when it was recorded, or is zero.
func (n *narrower) doubtTest(found *findings, dir string, unit *impactmap.Unit, test *impactmap.Test) proof.Reason {
	if test.Fragile && n.rebuilt[part{dir, true}] {
		return cmp.Or(n.doubt(found, test.Footprint), proof.Reasonf(proof.CodeSharedState, "observes line numbers or allocations"))
	}
	return cmp.Or(n.doubt(found, test.Footprint), n.doubtPrograms(found, dir, test.Footprint, test.Fragile), n.doubtPrograms(found, dir, unit.Shared, test.Fragile))
}

func (n *narrower) doubt(found *findings, footprint impactmap.Footprint) proof.Reason {
	if cause := found.stale.hit(footprint); cause != "" {
		return proof.Reasonf(proof.CodeEntersChanged, "reaches the change to %s", cause)
	}
	for _, name := range sortedKeys(footprint.Reads) {
		if state := n.stateOf(name); state.head != state.base || state.head != footprint.Reads[name] {
			return proof.Reasonf(proof.CodeReadsChanged, "reads %s, which changed", name)
		}
	}
	if footprint.Spawns {
		return proof.Reasonf(proof.CodeSpawnsProcess, "starts a process")
	}
	return proof.Reason{}
}
