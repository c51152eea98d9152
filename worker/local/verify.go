package local

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay/assay/internal/canary"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/runner"
)

const (
	// failedRunsKept bounds the red runs whose logs stay on disk.
	failedRunsKept = 10
	maxRunsAtOnce  = 256
)

var noTestPassed = proof.Reasonf(proof.CodeNoTestPassed, "no test passed among those that the change affects")

// Options say how to run. Each callback may be nil.
type Options struct {
	// Jobs bounds this run's concurrent units; 0 allows as many as the host has slots.
	Jobs    int
	NoCache bool
	// Gate limits the run to one gate, whose pass says nothing of the others.
	Gate string
	// Running hears of each plan that is about to run.
	Running func(Planned)
	// Waiting hears, once for each plan, that other runs hold every slot.
	Waiting  func()
	Progress func(runner.Event)
}

// Result is a verdict in one word.
type Result string

// The results. An error blames no change.
const (
	Passed  Result = "passed"
	Failed  Result = "failed"
	Errored Result = "error"
)

// Verdict is the answer to one verify.
type Verdict struct {
	Result Result      `json:"result"`
	Cached bool        `json:"cached"`
	Scope  proof.Scope `json:"scope"`
	// TestsRun counts the tests that this command ran, so a cached verdict has none.
	TestsRun int `json:"tests_run"`
	// Reason says why the result is not a pass; Reasons explain the scope.
	Reason  proof.Reason   `json:"reason,omitzero"`
	Reasons []proof.Reason `json:"reasons,omitempty"`
	Phase   proof.Phase    `json:"phase,omitempty"`
	// Gate is set when only that gate was verified.
	Gate  string             `json:"gate,omitempty"`
	Tree  proof.Tree         `json:"tree,omitempty"`
	Base  Base               `json:"base,omitzero"`
	Units []proof.UnitResult `json:"units,omitempty"`
	// Logs is the folder where a failed run's logs are, each named by its digest.
	Logs string `json:"logs,omitempty"`
	*Figures
}

// Red lists the units that ran and failed.
func (v Verdict) Red() []proof.UnitResult { return proof.Result{Units: v.Units}.Red() }

// Refused is the verdict of a verify that an error stopped.
func Refused(err error) Verdict { return Verdict{}.ending(err) }

func (v Verdict) ending(err error) Verdict {
	v.Result, v.Scope = Passed, cmp.Or(v.Scope, proof.ScopeNone)
	if err != nil {
		explained := proof.Explain(err)
		v.Result, v.Reason = Errored, explained.Reason
		if explained.Class == proof.Negative {
			v.Result = Failed
		}
	}
	return v
}

// Verify runs the target's plan in the sandbox, unless the cache already holds
// its pass. The verdict is always filled in; the error is nil only for a pass.
func (w *Workspace) Verify(ctx context.Context, target Target, options Options) (Verdict, error) {
	log := w.begin("verify")
	run := verification{Workspace: w, options: options, verdict: Verdict{Gate: options.Gate}}
	err := run.verify(ctx, target)
	run.event.Passed = err == nil && options.Gate == ""
	run.verdict.Figures = log.end(run.event)
	return run.verdict.ending(err), err
}

// verification is one Verify in progress.
type verification struct {
	*Workspace
	options Options
	change  change
	verdict Verdict
	event   event
}

func (v *verification) verify(ctx context.Context, target Target) (err error) {
	if v.change, err = v.pin(ctx, target); err != nil {
		return err
	}
	v.verdict.Tree, v.verdict.Base, v.event.Tree = v.change.tree, v.change.base, v.change.tree
	if err := checkGate(v.change.contract, v.options.Gate, cmp.Or(target.Phase, proof.PhaseLocal)); err != nil {
		return err
	}
	plan, err := v.planTarget(v.change, target)
	if err != nil {
		return err
	}
	var widen proof.Reason
	if plan = onlyGate(plan, v.options.Gate); v.options.Gate != "" && len(plan.Steps) == 0 {
		widen = proof.Reasonf(proof.CodeFullRequested, "gate %s was asked for, and the change affects none of it", v.options.Gate)
	} else if err = v.prove(ctx, plan); proof.HasCode(err, proof.CodeNoTestPassed) && plan.Scope == proof.ScopeAffected {
		widen = noTestPassed
	} else {
		return err
	}
	if plan, err = v.plan(v.change, cmp.Or(target.Phase, proof.PhaseLocal), widen); err != nil {
		return err
	}
	if plan = onlyGate(plan, v.options.Gate); len(plan.Steps) == 0 {
		return proof.Errorf(proof.Negative, proof.CodeUnitNotRun, "gate %s has nothing to run", v.options.Gate)
	}
	return v.prove(ctx, plan)
}

func checkGate(c *contract.Contract, name string, phase proof.Phase) error {
	gate, known := c.Gate(name)
	switch {
	case name == "":
		return nil
	case !known:
		var names []string
		for _, gate := range c.Gates {
			names = append(names, gate.Name)
		}
		return proof.Errorf(proof.Usage, proof.CodeUnknownGate, "the contract has no gate %q; it has %s", name, strings.Join(names, ", "))
	case !gate.RunsIn(phase):
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "gate %s does not run in the %s phase: choose one of its phases with --phase", name, phase)
	case gate.Last:
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "gate %s reads the other gates' artifacts, so it cannot run alone", name)
	}
	return nil
}

func onlyGate(plan proof.Plan, gate string) proof.Plan {
	if gate != "" {
		plan.Steps = slices.DeleteFunc(slices.Clone(plan.Steps), func(step proof.Step) bool { return step.Gate != gate })
	}
	return plan
}

// prove returns nil once a cached pass or a new run covers the plan.
func (v *verification) prove(ctx context.Context, plan proof.Plan) error {
	v.verdict.Scope, v.verdict.Reasons, v.verdict.Phase = plan.Scope, plan.Reasons, plan.Phase
	v.event.Selected = len(plan.Steps)
	if len(plan.Steps) == 0 {
		return nil
	}
	environment, err := v.change.environment()
	if err != nil {
		return err
	}
	cache := v.verdicts(v.change, environment)
	if !v.options.NoCache {
		if stored, ok := cache.find(plan); ok {
			v.verdict.Cached, v.verdict.Scope, v.verdict.Units = true, stored.Scope, stored.Result.Units
			return nil
		}
	}
	result, err := v.execute(ctx, plan)
	if err != nil {
		return err
	}
	err = proof.Cover(plan, result)
	switch {
	case err == nil:
		return v.verdicts(v.change, result.Environment).store(plan, result, v.options.Gate)
	case plan.Scope == proof.ScopeAffected && proof.HasCode(err, proof.CodeNoTestPassed):
		return err
	}
	return cmp.Or(cache.erase(), err)
}

func (v *verification) execute(ctx context.Context, plan proof.Plan) (proof.Result, error) {
	sandboxes, err := v.runner()
	if err != nil {
		return proof.Result{}, err
	}
	commit, err := v.Repo.CommitSnapshot(ctx, v.change.tree, v.change.head)
	if err != nil {
		return proof.Result{}, err
	}
	request := v.request(commit, v.change.contract, plan, v.options)
	request.Progress = func(event runner.Event) {
		if event.Doubt != "" {
			v.event.Doubted++
		}
		if v.options.Progress != nil {
			v.options.Progress(event)
		}
	}
	if request.Output, err = v.newOutput(); err != nil {
		return proof.Result{}, err
	}
	defer os.RemoveAll(request.Output)
	if v.options.Running != nil {
		v.options.Running(Planned{plan, v.change.base})
	}
	result, err := sandboxes.Run(ctx, request)
	if err != nil {
		return result, err
	}
	v.verdict.Units = result.Units
	v.verdict.TestsRun += result.TestsRun()
	v.event.Executed = append(v.event.Executed, canary.Observe(plan.Tree, result.Units)...)
	if len(result.Red()) > 0 {
		v.verdict.Logs = v.keepLogs(request.Output)
	}
	return result, nil
}

// newOutput makes a folder for a run's logs, and sweeps away those that killed runs left.
func (w *Workspace) newOutput() (string, error) {
	running := w.state("running")
	if err := cmp.Or(os.MkdirAll(running, 0o755), prune(running, maxRunsAtOnce)); err != nil {
		return "", err
	}
	return os.MkdirTemp(running, "run-")
}

// keepLogs returns where the logs now are, or nothing: losing them must not hide the failure.
func (w *Workspace) keepLogs(output string) string {
	kept := w.state("logs", filepath.Base(output))
	if cmp.Or(os.MkdirAll(filepath.Dir(kept), 0o755), os.Rename(output, kept), prune(filepath.Dir(kept), failedRunsKept)) != nil {
		return ""
	}
	return kept
}

// request runs each unit once and goes on after a failure, so that one command shows all there is to fix.
func (w *Workspace) request(commit proof.Commit, c *contract.Contract, plan proof.Plan, options Options) runner.Request {
	waiting := func() {}
	if options.Waiting != nil {
		waiting = sync.OnceFunc(options.Waiting)
	}
	return runner.Request{
		Repo: w.Repo, Commit: commit, Namespace: shortName(w.Repo.CommonDir), Contract: c, Plan: plan,
		Jobs: min(cmp.Or(options.Jobs, w.config.Slots), w.config.Slots), Attempts: 1, KeepGoing: true, Progress: options.Progress,
		Slot: func(ctx context.Context) (func(), error) { return w.takeSlot(ctx, waiting) },
	}
}
