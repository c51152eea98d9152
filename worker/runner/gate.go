package runner

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// A driver says how one attempt at a step is made, for gates whose units each have a sandbox.
type driver func(g *gateRun, step proof.Step) (trial, error)

// drivers has every runner but go, whose packages run in batches.
var drivers = map[contract.Runner]driver{
	contract.Command: commandTrial,
	contract.Files:   commandTrial,
	contract.Pytest:  testFileTrial,
	contract.Jest:    testFileTrial,
	contract.Vitest:  testFileTrial,
}

// trial is a script, and how to read what it did.
type trial struct {
	invocation
	// Command is what people are shown, and Reproduce runs the unit again from the gate's folder.
	Command, Reproduce string
	// Read, if set, refines the attempt once the script has ended within its
	// limits. It starts as Passed or Failed by exit status, with no tests counted.
	// A red attempt that is left with no failures gets the log's excerpt.
	Read func(done *execution, attempt *proof.Attempt) error
}

// gateRun is a gate within one run.
type gateRun struct {
	contract.Gate
	run *run
}

func (g *gateRun) tries() int {
	if g.run.Attempts > 0 || g.Retries == nil {
		return max(g.run.Attempts, 1)
	}
	return *g.Retries + 1
}

// announce reports a chore until the function that it returns is called.
func (g *gateRun) announce(chore Chore) (end func()) {
	unit := proof.Unit{Gate: g.Name}
	g.run.emit(Event{Unit: unit, Chore: chore})
	return func() { g.run.emit(Event{Unit: unit, Chore: Idle}) }
}

// runSteps settles steps of this gate.
func (g *gateRun) runSteps(ctx context.Context, steps []proof.Step) error {
	space, err := g.workspace(ctx, steps[0].Unit)
	if err != nil {
		return err
	}
	if space.broken != nil {
		for _, step := range steps {
			g.run.record(step, *space.broken, 1)
		}
		return nil
	}
	if g.Runner == contract.Go {
		return g.runPackages(ctx, space, steps)
	}
	alone, err := g.runTogether(ctx, space, steps)
	for i := 0; i < len(alone) && err == nil; i++ {
		err = g.runAlone(ctx, space, alone[i])
	}
	return err
}

// runAlone tries a step until it is settled.
func (g *gateRun) runAlone(ctx context.Context, space *workspace, step proof.Step) error {
	trial, err := drivers[g.Runner](g, step)
	if err != nil {
		return err
	}
	for {
		g.run.emit(Event{Unit: step.Unit, Started: true})
		attempt, err := g.try(ctx, space, step.Unit, trial)
		if err != nil || g.run.record(step, attempt, g.tries()) {
			return err
		}
	}
}

// try makes one attempt at a trial.
func (g *gateRun) try(ctx context.Context, space *workspace, unit proof.Unit, t trial) (proof.Attempt, error) {
	done, attempt, err := g.logged(ctx, space, unit, t)
	if err != nil {
		return attempt, err
	}
	defer done.close()
	if attempt.Outcome.Green() {
		err = g.collectArtifacts(done, unit, &attempt)
	}
	return attempt, err
}

// logged runs a trial with a log of its own, and judges it. The caller closes the execution.
func (g *gateRun) logged(ctx context.Context, space *workspace, unit proof.Unit, t trial) (*execution, proof.Attempt, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	log := g.newLog(unit, stop)
	defer log.discard()
	t.Output, t.Time = log, cmp.Or(t.Time, g.Timeout)
	done, err := g.execute(ctx, space, t.invocation)
	if err != nil {
		return nil, proof.Attempt{}, err
	}
	if log.overflowed {
		done.Fault = g.logLimit()
	}
	done.Excerpt = log.excerpt.String()
	attempt := done.attempt()
	if done.Fault.Code == "" && t.Read != nil {
		err = t.Read(done, &attempt)
	}
	// A report can add failures, but cannot excuse an exit status.
	if done.Status != 0 && attempt.Outcome.Green() {
		attempt.Outcome, attempt.Reason = proof.Failed, done.attempt().Reason
	}
	if err == nil {
		attempt.Log, err = log.store()
	}
	if err != nil {
		done.close()
		return nil, attempt, err
	}
	attempt.Command = cmp.Or(t.Command, t.Script)
	if attempt.Outcome.Red() && len(attempt.Failures) == 0 {
		attempt.Failures = []proof.Failure{{Output: done.Excerpt}}
	}
	for i := range attempt.Failures {
		failure := &attempt.Failures[i]
		failure.Reproduce = inFolder(cmp.Or(t.Dir, g.Dir), cmp.Or(failure.Reproduce, t.Reproduce, attempt.Command))
	}
	return done, attempt, nil
}

// inFolder makes a command of a folder work from the repository's root.
func inFolder(dir, command string) string {
	if dir == "." {
		return command
	}
	return sandbox.Join("cd", asArgument(dir)) + " && " + command
}

// asArgument keeps a path from being read as a flag.
func asArgument(name string) string {
	if name != "" && (name[0] == '-' || name[0] == '+' || name[0] == '@') {
		return "./" + name
	}
	return name
}

// variables is the gate's environment, on top of what keeps tools offline and their caches in place.
func (g *gateRun) variables() []string {
	env := []string{
		"CI=true", "ASSAY=1", "TZ=UTC", "ASSAY_CACHE=" + cacheRoot,
		"GOCACHE=" + path.Join(cacheRoot, goCacheFolder), "GOTOOLCHAIN=local", "GOPROXY=off",
		"CCACHE_DIR=" + cacheRoot + "/ccache", "GOLANGCI_LINT_CACHE=" + cacheRoot + "/golangci-lint",
		"CARGO_NET_OFFLINE=true", "npm_config_update_notifier=false",
	}
	if g.History && !g.run.hidesLifecycle() {
		env = append(env, "ASSAY_BASE_TREE="+string(g.run.Plan.BaseTree))
	}
	return slices.Concat(env, g.place().env, g.ownVariables())
}

func (g *gateRun) ownVariables() []string { return assignments(g.Env) }

func assignments(variables map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}
