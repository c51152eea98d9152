package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// errRed cancels a run whose verdict is known.
var errRed = errors.New("a unit is red")

// run is one request being carried out.
type run struct {
	Request
	runner    *Runner
	host      host
	scratch   *lease
	namespace *lease
	checkout  *lease
	// submodules counts those checked out so far.
	submodules int
	// objects are the git object folders that the checkout borrows.
	objects []sandbox.Mount
	// cache is the namespace's build cache. Its top layer takes the run's writes.
	cache sandbox.Layers
	// snapshot lists the commit's files, lifecycle files included.
	snapshot func() (*proof.Snapshot, error)
	gates    map[string]*gateRun
	index    map[proof.Unit]int
	cancel   context.CancelCauseFunc

	mu       sync.Mutex
	leases   []*lease
	results  []proof.UnitResult
	prepared map[string]func() (*workspace, error)
	// quoted is how much failure output the results hold.
	quoted int
}

// open takes all that a run needs before its first sandbox. The caller closes it.
func (r *Runner) open(ctx context.Context, request Request) (_ *run, err error) {
	if !request.Commit.Valid() {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a full commit id", request.Commit)
	}
	request.Jobs = cmp.Or(max(request.Jobs, 0), defaultJobs)
	run := &run{
		Request: request, runner: r, cancel: func(error) {}, results: make([]proof.UnitResult, 0, len(request.Plan.Steps)),
		gates: make(map[string]*gateRun), index: make(map[proof.Unit]int), prepared: make(map[string]func() (*workspace, error)),
		snapshot: sync.OnceValues(func() (*proof.Snapshot, error) { return request.Repo.SnapshotOf(request.Commit) }),
	}
	for _, gate := range request.Contract.Gates {
		run.gates[gate.Name] = &gateRun{Gate: gate, run: run}
	}
	for i, step := range request.Plan.Steps {
		if run.gates[step.Gate] == nil {
			return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "the plan names the gate %q, which the contract lacks", step.Gate)
		}
		run.index[step.Unit] = i
		run.results = append(run.results, proof.UnitResult{Unit: step.Unit, Selection: step.Selection, Attempt: proof.Attempt{Outcome: proof.NotRun}})
	}
	if run.host, err = r.host(ctx, request.Contract); err != nil {
		return nil, err
	}
	if len(run.host.images) > 0 {
		r.sweepContainers(ctx)
	}
	if run.scratch, err = r.scratch(ctx); err != nil {
		return nil, err
	}
	if err := run.acquire(ctx); err != nil {
		run.close()
		return nil, err
	}
	return run, nil
}

func (run *run) acquire(ctx context.Context) (err error) {
	run.Output = cmp.Or(run.Output, run.scratch.path("output"))
	if err := errors.Join(os.MkdirAll(run.Output, 0o700), furnishHome(run.scratch.path(homeFolder))); err != nil {
		return err
	}
	if run.namespace, err = takeLease(ctx, run.runner.namespaceDir(run.Namespace), shared); err != nil {
		return err
	}
	run.keep(run.namespace)
	run.runner.tidy(run.namespace.dir)
	if err := run.openCache(ctx); err != nil || len(run.Plan.Steps) == 0 {
		return err
	}
	return run.checkOut(ctx)
}

// keep holds a lease until the run ends.
func (run *run) keep(held *lease) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.leases = append(run.leases, held)
}

func (run *run) close() {
	for _, held := range run.leases {
		held.release()
	}
	run.scratch.remove()
}

// all runs the canaries, then the bulk of the plan, then, if all is green, the last steps.
func (run *run) all(parent context.Context) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	run.cancel = cancel
	var canaries, bulk, last []proof.Step
	for _, step := range run.Plan.Steps {
		switch {
		case step.Last:
			last = append(last, step)
		case step.Canary:
			canaries = append(canaries, step)
		default:
			bulk = append(bulk, step)
		}
	}
	err := run.stage(ctx, canaries)
	if err == nil {
		err = run.stage(ctx, bulk)
	}
	if err == nil && (proof.Result{Units: run.results}).Red() == nil {
		err = run.stage(ctx, last)
	}
	if parent.Err() != nil {
		return context.Cause(parent)
	}
	if errors.Is(context.Cause(ctx), errRed) {
		return nil
	}
	return err
}

// stage runs steps in order, a few tasks at a time.
func (run *run) stage(ctx context.Context, steps []proof.Step) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(run.Jobs)
	for _, task := range run.tasks(steps) {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if run.Slot != nil && !task[0].Canary {
				release, err := run.Slot(ctx)
				if err != nil {
					return err
				}
				defer release()
			}
			return run.gates[task[0].Gate].runSteps(ctx, task)
		})
	}
	return group.Wait()
}

// tasks groups the steps that share one start of their tool. go schedules a gate's packages itself.
func (run *run) tasks(steps []proof.Step) (tasks [][]proof.Step) {
	count, open := make(map[string]int), make(map[string]int)
	for _, step := range steps {
		count[step.Gate]++
	}
	for _, step := range steps {
		g := run.gates[step.Gate]
		i, ok := open[g.Name]
		if !ok || g.Runner != contract.Go && len(tasks[i]) >= g.filesTogether(count[g.Name], run.Jobs) {
			i, open[g.Name] = len(tasks), len(tasks)
			tasks = append(tasks, nil)
		}
		tasks[i] = append(tasks[i], step)
	}
	return tasks
}

func (run *run) emit(event Event) {
	if run.Progress != nil {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.Progress(event)
	}
}

// record takes an attempt at a step, and reports whether it is the last of at most tries.
func (run *run) record(step proof.Step, attempt proof.Attempt, tries int) (final bool) {
	run.mu.Lock()
	result := &run.results[run.index[step.Unit]]
	if result.Outcome.Red() {
		earlier := result.Attempt
		earlier.Skipped = nil
		result.Earlier = append(result.Earlier, earlier)
	}
	run.quoted += bound(&attempt, run.quoted)
	result.Selection, result.Attempt = step.Selection, attempt
	final = !attempt.Outcome.Red() || len(result.Earlier)+1 >= tries
	run.mu.Unlock()

	run.emit(Event{Unit: step.Unit, Attempt: &attempt, Final: final})
	if final && attempt.Outcome.Red() && (step.Canary || !run.KeepGoing) {
		run.cancel(errRed)
	}
	return final
}

// update changes what is known of a unit.
func (run *run) update(unit proof.Unit, change func(*proof.UnitResult)) {
	run.mu.Lock()
	defer run.mu.Unlock()
	change(&run.results[run.index[unit]])
}

// visibleFiles lists the files that the gates see.
func (run *run) visibleFiles() ([]proof.File, error) {
	snapshot, err := run.snapshot()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(snapshot.Files), func(file proof.File) bool {
		return run.hidesLifecycle() && run.Contract.IsLifecycle(file.Path)
	}), nil
}

func (run *run) hidesLifecycle() bool {
	return len(run.Contract.Lifecycle) > 0 && run.Plan.Phase != proof.PhaseLifecycle
}
