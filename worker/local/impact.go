package local

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector"
	"github.com/assay/assay/selector/impactmap"
)

const (
	mapFile            = "impact.map"
	mapEnvironmentFile = "impact.environment"
)

// version is a commit, listed, with the contract to run it under.
type version struct {
	commit   proof.Commit
	tree     *proof.Snapshot
	contract *contract.Contract
}

// Mapped describes a recorded impact map.
type Mapped struct {
	Commit proof.Commit `json:"commit"`
	Map    proof.Digest `json:"map"`
	Tests  int          `json:"tests"`
	Path   string       `json:"path"`
	// Unrecorded lists the packages with tests that the map lacks, which run whole.
	Unrecorded []string `json:"unrecorded,omitempty"`
}

// RecordMap records the impact map of HEAD for later runs in this clone. What
// the last map says about unchanged code is kept. It never counts as a pass.
func (w *Workspace) RecordMap(ctx context.Context, options Options) (Mapped, error) {
	log := w.begin("map")
	defer log.end(event{})
	head, err := w.Repo.Resolve(ctx, "HEAD")
	if err != nil {
		return Mapped{}, err
	}
	c := version{commit: head}
	if c.tree, err = w.Repo.SnapshotOf(head); err != nil {
		return Mapped{}, err
	}
	c.contract, err = contract.Load(c.tree)
	if proof.HasCode(err, proof.CodeContractMissing) {
		// A contract that is not committed yet can still say how to run HEAD.
		var working *proof.Snapshot
		if working, err = w.snapshot(ctx); err == nil {
			c.contract, err = contract.Load(working)
		}
	}
	if err != nil {
		return Mapped{}, err
	}
	recorded, plan, err := w.recordMap(ctx, c, decodeMap(w.readMap()), w.loadFacts(), options)
	if err != nil {
		return Mapped{}, err
	}
	if len(recorded.Gates) == 0 {
		return Mapped{}, proof.Errorf(proof.Usage, proof.CodeMapNotRecorded, "the contract has no go gate that can be recorded, and other gates need no map")
	}
	mapped := Mapped{Commit: head, Map: recorded.Digest(), Tests: recorded.Tests(), Path: w.state(mapFile)}
	for _, step := range plan.Steps {
		if recorded.Lacks(step.Unit) && !slices.Contains(mapped.Unrecorded, step.Name) {
			mapped.Unrecorded = append(mapped.Unrecorded, step.Name)
		}
	}
	var environment proof.Digest
	for _, gate := range recorded.Gates {
		environment = gate.Environment
	}
	return mapped, cmp.Or(save(mapped.Path, recorded.Encode()), save(w.state(mapEnvironmentFile), []byte(environment)))
}

func (w *Workspace) recordMap(ctx context.Context, c version, previous *impactmap.Map, facts *selector.Facts, options Options) (*impactmap.Map, proof.Plan, error) {
	plan, err := selector.Select(selector.Input{Phase: proof.PhasePublication, Contract: c.contract, Head: c.tree, Facts: facts})
	if err != nil {
		return nil, plan, err
	}
	sandboxes, err := w.runner()
	if err != nil {
		return nil, plan, err
	}
	recorded, err := sandboxes.RecordMap(ctx, w.request(c.commit, c.contract, plan, options), previous)
	return recorded, plan, err
}

// usableMap is the recorded map, unless the toolchain has changed since: other code may be built now.
func (w *Workspace) usableMap(c change) []byte {
	encoded := w.readMap()
	if encoded == nil {
		return nil
	}
	recordedIn, _ := os.ReadFile(w.state(mapEnvironmentFile))
	if now, err := c.environment(); err != nil || now.Digest() != proof.Digest(recordedIn) {
		return nil
	}
	return encoded
}

// readMap is the clone's recorded map, if it has one.
func (w *Workspace) readMap() []byte {
	encoded, _ := os.ReadFile(w.state(mapFile))
	return encoded
}
