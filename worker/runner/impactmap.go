package runner

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/worker/runner/recording"
)

// RecordMap records what the tests of the plan's Go packages enter and read.
// A package that the previous map, which may be nil, still describes does not
// run. It gives no verdict: a test that fails is recorded as one that must always run.
func (r *Runner) RecordMap(ctx context.Context, request Request, previous *impactmap.Map) (*impactmap.Map, error) {
	run, err := r.open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer run.close()
	whole, err := run.snapshot()
	if err != nil {
		return nil, err
	}
	tree := *whole
	if tree.Files, err = run.visibleFiles(); err != nil {
		return nil, err
	}
	build, err := recording.NewBuild(&tree, Root, exchangeRoot)
	if err != nil {
		return nil, err
	}
	recorded := &impactmap.Map{Version: impactmap.Version, Tree: tree.Tree, Packages: build.Packages, Gates: map[string]*impactmap.Gate{}}
	for _, steps := range run.tasks(run.Plan.Steps) {
		g := run.gates[steps[0].Gate]
		if !g.isRecordable() {
			continue
		}
		pinned := impactmap.CanPin(g.Gate, &tree)
		gate := &impactmap.Gate{
			Setup: impactmap.SetupOf(g.Gate, &tree, pinned), Pinned: pinned,
			Environment: run.host.environment.Digest(), Units: map[string]*impactmap.Unit{},
		}
		recorded.Gates[g.Name] = gate
		carryOver(gate, build, previous, g.Name)
		steps = slices.DeleteFunc(steps, func(step proof.Step) bool { return gate.Units[step.Name] != nil || !hasGoTests(&tree, step.Name) })
		if err := g.recordPackages(ctx, gate, build, steps); err != nil {
			return nil, err
		}
	}
	// Decoding holds the map to the limits that its readers will.
	return impactmap.Decode(recorded.Encode())
}

// isRecordable is false where go would build something other than the probed
// source, or run code that no test name selects.
func (g *gateRun) isRecordable() bool {
	return g.Runner == contract.Go && !g.HasGoFlag("overlay", "bench", "fuzz") && !strings.Contains(g.Env["GOFLAGS"], "-cover")
}

func carryOver(gate *impactmap.Gate, build *recording.Build, previous *impactmap.Map, name string) {
	if previous == nil || previous.Gates[name] == nil {
		return
	}
	earlier := previous.Gates[name]
	if previous.Version != impactmap.Version || earlier.Setup != gate.Setup || earlier.Environment != gate.Environment {
		return
	}
	for dir, unit := range earlier.Units {
		if build.Current(previous, dir, unit) {
			gate.Units[dir], gate.InterfaceMethods = unit, earlier.InterfaceMethods
		}
	}
}

func hasGoTests(tree *proof.Snapshot, dir string) bool {
	return slices.ContainsFunc(outline.Below(tree, dir), func(file proof.File) bool {
		return strings.HasSuffix(file.Path, "_test.go") && path.Dir(file.Path) == dir
	})
}

func (g *gateRun) recordPackages(ctx context.Context, gate *impactmap.Gate, build *recording.Build, steps []proof.Step) error {
	if len(steps) == 0 {
		return nil
	}
	space, err := g.workspace(ctx, steps[0].Unit)
	if err != nil {
		return err
	}
	if space.broken != nil {
		return proof.Errorf(proof.Negative, proof.CodeMapNotRecorded, "gate %s: %s", g.Name, space.broken.Reason.Message)
	}
	files, err := build.Files()
	if err != nil {
		return err
	}
	batches := g.goBatches(space.tree, steps)
	if space, err = g.withDependencies(ctx, space, batches[0]); err != nil {
		return err
	}
	defer g.announce(Recording)()
	var complaint string
	for _, batch := range batches {
		flags, forTests := g.goArguments()
		script := build.Script(recording.Command{Packages: batch.arguments(), Flags: flags, BuildFlags: g.buildFlags(), ForTests: forTests, Timeout: g.Timeout})
		// Each package runs its tests together, then apart, and may repeat some.
		allowed := buildAllowance + 3*time.Duration(len(batch.packages))*min(g.Timeout, 100*time.Hour)
		var output excerpt
		done, err := g.execute(ctx, space, invocation{Script: script, Dir: batch.dir, Env: batch.variables(), Files: files, Time: allowed, Output: &output})
		if err != nil {
			return err
		}
		// A script that failed early leaves files missing, which is not the cause.
		if err := build.Collect(gate, done.Exchange, space.tree); done.attempt().Outcome.Red() {
			complaint = done.attempt().Reason.Message + "\n" + output.String()
		} else if err != nil {
			complaint = err.Error() + "\n" + output.String()
		}
		done.close()
	}
	if len(gate.Units) == 0 && complaint != "" {
		return proof.Errorf(proof.Negative, proof.CodeMapNotRecorded, "no package of gate %s could be recorded: %s", g.Name, complaint)
	}
	return nil
}
