package runner

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

const (
	// buildAllowance is the time that a go command gets beyond its packages' timeouts.
	buildAllowance = time.Hour
	// maxPatternBytes stays under the kernel's limit on one argument.
	maxPatternBytes = 100 << 10
)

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
	call := test.invocation()
	stream := newGoStream(g, batch, stop, test.settle)
	defer stream.close()
	var complaints excerpt
	call.Stdout, call.Output = stream, &complaints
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

// invocation runs each package's own selection through -exec, as -run is one pattern for all.
// A package that is only compiled is vetted as the full suite would, and -toolexec spares its link.
func (t *goTest) invocation() invocation {
	g := t.gate
	var cases strings.Builder
	var unlinked []string
	for i, p := range t.batch.packages {
		pattern := runPattern(p.Only)
		switch folder := sandbox.Quote(path.Join(Root, p.Name)); {
		case len(pattern) > maxPatternBytes || g.hasGoFlag("exec"):
			t.batch.packages[i].Selection = proof.Selection{}
		case p.CompileOnly:
			fmt.Fprintf(&cases, "%s) exit;;\n", folder)
			unlinked = append(unlinked, sandbox.Quote("link -o "+p.importPath+".test"))
		case len(p.Only) > 0:
			fmt.Fprintf(&cases, "%s) exec \"$test\" %s \"$@\";;\n", folder, sandbox.Quote("-test.run="+pattern))
		}
	}
	call := invocation{Dir: t.batch.dir, Env: t.batch.variables(), Time: buildAllowance + time.Duration(len(t.batch.packages))*min(g.Timeout, 1000*time.Hour)}
	words := []string{"go", "test", "-timeout=" + g.Timeout.String(), "-count=1"}
	if g.run.Jobs > runtime.NumCPU() {
		words = append(words, fmt.Sprint("-p=", g.run.Jobs))
	}
	if cases.Len() > 0 {
		call.Files = map[string][]byte{"select": []byte("test=$1; shift\ncase $PWD in\n" + cases.String() + "esac\nexec \"$test\" \"$@\"\n")}
		words = append(words, "-exec=/bin/sh "+exchangeRoot+"/select")
	}
	if len(unlinked) > 0 && !g.hasGoFlag("toolexec") {
		call.Files["tool"] = []byte(`case "${1##*/} $2 $TOOLEXEC_IMPORTPATH" in ` + strings.Join(unlinked, "|") + `) : > "$3"; exit;; esac; exec "$@"`)
		words = append(words, "-toolexec=/bin/sh "+exchangeRoot+"/tool")
	}
	// go takes a flag that it does not know as the end of the packages, so they come first.
	call.Script = "exec " + sandbox.Join(slices.Concat(words, []string{"-json"}, t.batch.arguments(), g.Args)...)
	return call
}

func runPattern(tests []string) string {
	quoted := make([]string, len(tests))
	for i, name := range tests {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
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
	// A test can fail for want of its neighbours, and a selection can be all skipped or built out.
	doubtful := attempt.Outcome.Red() && attempt.Reason.Code != proof.CodeBuildFailed || attempt.Outcome == proof.Empty
	switch {
	case len(p.Only) > 0 && doubtful && attempt.Outcome != proof.TimedOut:
		p.Only = nil
		t.widened = append(t.widened, p)
	case attempt.Outcome.Green():
		g.run.record(p.Step, attempt, 1)
		t.green = append(t.green, p)
	case g.run.record(p.Step, attempt, g.triesAt(attempt)):
		t.red = append(t.red, p)
	default:
		p.Only = nil
		t.retry = append(t.retry, p)
		// The verdict may be at hand, so the retry should not wait for the batch. Stopping would lose its artifacts.
		if !g.run.KeepGoing && len(g.Artifacts) == 0 {
			t.stop(errEnough)
		}
	}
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
