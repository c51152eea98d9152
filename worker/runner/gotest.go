package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
)

// buildAllowance is the time that a go command gets beyond its packages' timeouts.
const buildAllowance = time.Hour

// runPackages settles packages with as few go commands as it can. A batch hands
// back what it could not settle, and that goes next.
func (g *gateRun) runPackages(ctx context.Context, space *workspace, steps []proof.Step) error {
	// go works in the order given, and a test's verdict is worth more than a compiler's.
	tested := slices.DeleteFunc(slices.Clone(steps), func(step proof.Step) bool { return step.CompileOnly })
	compiled := slices.DeleteFunc(slices.Clone(steps), func(step proof.Step) bool { return !step.CompileOnly })
	queue := g.goBatches(space.tree, append(tested, compiled...))
	space, err := g.withDependencies(ctx, space, queue[0])
	for len(queue) > 0 && err == nil {
		var again []goBatch
		again, err = g.testPackages(ctx, space, queue[0])
		again = slices.DeleteFunc(again, func(batch goBatch) bool { return len(batch.packages) == 0 })
		queue = append(again, queue[1:]...)
	}
	return err
}

// goTest is one `go test` over a batch.
type goTest struct {
	gate  *gateRun
	batch goBatch
	stop  context.CancelCauseFunc
	// green have passed, and red have failed for good. The retry packages run
	// again at once, and the widened ones as a whole.
	green, red, retry, widened []goPackage
}

func (g *gateRun) testPackages(ctx context.Context, space *workspace, batch goBatch) ([]goBatch, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	test := &goTest{gate: g, batch: batch, stop: stop}
	call, err := test.invocation(space.tree)
	if err != nil {
		return nil, err
	}
	stream := newGoStream(g, batch, stop, test.settle)
	defer stream.close()
	var complaints excerpt
	call.Stdout, call.Output, call.furnish = stream, &complaints, stream.openTaps
	defer g.announce(Compiling)()
	done, err := g.execute(ctx, space, call)
	if err != nil {
		return nil, err
	}
	defer done.close()
	done.Excerpt = complaints.String()
	unfinished, err := stream.end(done)
	if err != nil {
		return nil, err
	}
	if done.Fault.Code != "" {
		return test.blame(done, stream, unfinished)
	}
	if len(test.green) > 0 {
		if err := test.keepArtifacts(done); err != nil {
			return nil, err
		}
	}
	return []goBatch{batch.with(test.retry...), batch.with(append(test.widened, unfinished...)...)}, nil
}

// command is how a person runs some tests of a package, or all.
func (t *goTest) command(p goPackage, tests ...string) string {
	words := []string{"go", "test", "-count=1"}
	if len(tests) > 0 {
		words = append(words, "-run", runPattern(tests))
	}
	return t.batch.shown(slices.Concat(words, []string{t.batch.argument(p)}, t.gate.Args))
}

// compileCommand is how a person compiles a package and its tests.
func (t *goTest) compileCommand(p goPackage) string {
	return t.batch.shown(slices.Concat([]string{"go", "test", "-c", "-o", "/dev/null"}, t.gate.buildFlags(), []string{t.batch.argument(p)}))
}

// settle takes a package's attempt as soon as it ends.
func (t *goTest) settle(p goPackage, attempt proof.Attempt) {
	g := t.gate
	if p.unjudged {
		g.run.emit(Event{Unit: p.Unit, Doubt: cmp.Or(attempt.Reason.Message, "a process kept its output open")})
		p.unjudged, p.Childless = false, false
		t.widened = append(t.widened, p.whole())
		return
	}
	if attempt.Command = t.command(p, p.Only...); p.CompileOnly {
		attempt.Command = t.compileCommand(p)
	}
	for i, failure := range attempt.Failures {
		if top, _, _ := strings.Cut(failure.Test, "/"); top != "" {
			attempt.Failures[i].Reproduce = t.command(p, top)
		} else {
			attempt.Failures[i].Reproduce = t.command(p)
		}
	}
	// A test can fail for want of its neighbours, or for another process's sake, and a selection can be all skipped or built out.
	doubtful := attempt.Outcome.Red() && attempt.Reason.Code != proof.CodeBuildFailed && !p.failedAsKnown(attempt) || attempt.Outcome == proof.Empty
	switch {
	case len(p.Only) > 0 && doubtful && (attempt.Outcome != proof.TimedOut || len(p.Aside) > 0):
		g.run.emit(Event{Unit: p.Unit, Doubt: cmp.Or(attempt.Reason.Message, "no selected test passed")})
		t.widened = append(t.widened, p.whole())
	case attempt.Outcome.Green():
		g.run.record(p.Step, attempt, 1)
		t.green = append(t.green, p)
	case g.run.record(p.Step, attempt, g.triesAt(attempt)):
		t.red = append(t.red, p)
	default:
		t.retry = append(t.retry, p.whole())
		// The verdict may be at hand, so the retry should not wait for the batch. Stopping would lose its artifacts.
		if !g.run.KeepGoing && len(g.Artifacts) == 0 {
			t.stop(errEnough)
		}
	}
}

// failedAsKnown reports whether tests failed, and only those that no neighbour would save.
func (p goPackage) failedAsKnown(attempt proof.Attempt) bool {
	return attempt.Reason.Code == proof.CodeTestFailed && !slices.ContainsFunc(attempt.Failures, func(failure proof.Failure) bool {
		top, _, _ := strings.Cut(failure.Test, "/")
		return !slices.Contains(p.Broken, top)
	})
}

// triesAt does not retry the compiler, which would say the same.
func (g *gateRun) triesAt(attempt proof.Attempt) int {
	if attempt.Reason.Code == proof.CodeBuildFailed {
		return 1
	}
	return g.tries()
}

// blame finds whose fault a broken limit or a modified file is, by running
// the suspects again in halves. Limits are for one package, so all may pass.
func (t *goTest) blame(done *execution, stream *goStream, unfinished []goPackage) ([]goBatch, error) {
	g := t.gate
	suspects := slices.Concat(t.retry, t.widened, unfinished)
	if done.Modified || done.Fault.Code == proof.CodeDiskLimit || len(suspects) == 0 || len(g.Artifacts) > 0 {
		for _, p := range t.green {
			g.run.update(p.Unit, func(result *proof.UnitResult) { result.Attempt = proof.Attempt{Outcome: proof.NotRun} })
		}
		suspects = append(t.green, suspects...)
	}
	if len(t.batch.packages) > 1 || len(suspects) == 0 {
		half := len(suspects) / 2
		return []goBatch{t.batch.with(suspects[:half]...), t.batch.with(suspects[half:]...)}, nil
	}
	p, attempt := suspects[0], done.attempt()
	if first := t.batch.packages[0]; len(first.Aside) > 0 || first.Prebuild {
		// One process may keep the limit that several broke.
		p.Aside, p.Prebuild = nil, false
		return []goBatch{t.batch.with(p)}, nil
	}
	output, log, err := stream.remains(p)
	attempt.Command, attempt.Log = t.command(p, p.Only...), log
	attempt.Failures = []proof.Failure{{Output: cmp.Or(output, done.Excerpt), Reproduce: attempt.Command}}
	if err != nil || g.run.record(p.Step, attempt, g.tries()) {
		return nil, err
	}
	return []goBatch{t.batch.with(p)}, nil
}

// keepArtifacts credits what the command wrote, such as a coverage profile, to its first green package.
func (t *goTest) keepArtifacts(done *execution) error {
	attempt := proof.Attempt{Outcome: proof.Passed}
	err := t.gate.collectArtifacts(done, t.green[0].Unit, &attempt)
	if attempt.Outcome.Red() {
		t.gate.run.record(t.green[0].Step, attempt, 1)
	}
	return err
}
