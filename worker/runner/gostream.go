package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/assay/assay/internal/proof"
)

const (
	// maxEventBytes is far above what go writes on one line.
	maxEventBytes = 1 << 20
	// timeoutGrace lets a test binary report its own timeout, which names the test.
	timeoutGrace = 3 * time.Second
)

// goEvent is a line of `go test -json`.
type goEvent struct {
	Action, Package, Test, Output string
	// ImportPath names what was being built, and FailedBuild refers to it.
	ImportPath, FailedBuild string
	Elapsed                 float64
	// Time is when go saw it, which can be a while before Assay does.
	Time time.Time
}

func (e goEvent) elapsed() time.Duration { return time.Duration(e.Elapsed * float64(time.Second)) }

// goStream splits the output of `go test -json` into packages, and settles each as it ends.
type goStream struct {
	gate   *gateRun
	batch  goBatch
	stop   context.CancelCauseFunc
	settle func(goPackage, proof.Attempt)

	mu       sync.Mutex
	partial  []byte
	packages map[string]*packageLog
	builds   map[string]*excerpt
	// stray is what belongs to no package.
	stray excerpt
	// running counts the packages under way. While there are none, go is building for the next.
	running int
	idle    time.Time
	settled int
	failed  bool
	err     error
}

func newGoStream(g *gateRun, batch goBatch, stop context.CancelCauseFunc, settle func(goPackage, proof.Attempt)) *goStream {
	s := &goStream{gate: g, batch: batch, stop: stop, settle: settle, idle: time.Now(), packages: make(map[string]*packageLog), builds: make(map[string]*excerpt)}
	for _, p := range batch.packages {
		log := &packageLog{goPackage: p, log: g.newLog(p.Unit, stop), asideTook: make(map[string]time.Duration)}
		for _, name := range slices.Concat(p.Aside...) {
			log.asideTook[name] = 0
		}
		// A package that go cannot load keeps the name that it was given.
		s.packages[p.importPath], s.packages[batch.argument(p)] = log, log
	}
	return s
}

func (s *goStream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range bytes.Lines(data) {
		if s.partial = append(s.partial, line...); line[len(line)-1] != '\n' && len(s.partial) < maxEventBytes {
			continue
		}
		var event goEvent
		if json.Unmarshal(s.partial, &event) == nil {
			s.take(event)
		} else {
			_, _ = s.stray.Write(s.partial)
		}
		s.partial = s.partial[:0]
	}
	return len(data), nil
}

func (s *goStream) take(event goEvent) {
	if event.Action == "build-output" {
		if s.builds[event.ImportPath] == nil && len(s.builds) < 4*maxBatch {
			s.builds[event.ImportPath] = new(excerpt)
		}
		_, _ = io.WriteString(cmp.Or(s.builds[event.ImportPath], &s.stray), leanFolder.ReplaceAllString(event.Output, ""))
		return
	}
	p := s.packages[event.Package]
	if p == nil || p.ended {
		_, _ = io.WriteString(&s.stray, event.Output)
		return
	}
	if p.began.IsZero() {
		s.begin(p, cmp.Or(event.Time, time.Now()))
	}
	if p.tapTakes(event) {
		return
	}
	// When a binary exits in the middle of a test, go reports the package's end as that test's.
	afterSummary := p.summarised
	p.summarised = p.isOKLine(event.Output)
	if event.Test != "" && !afterSummary || event.Action != "pass" && event.Action != "fail" && event.Action != "skip" {
		p.take(event)
		return
	}
	s.failed = s.failed || event.Action == "fail"
	if event.FailedBuild == "" {
		attempt := p.verdict(event.Action == "fail", s.gate)
		p.unjudged = event.Action != "fail" && p.needsGo(attempt)
		s.finish(p, attempt, event.elapsed())
		return
	}
	s.finish(p, buildVerdict(p, cmp.Or(s.builds[event.FailedBuild], &s.stray).String()), 0)
}

func (s *goStream) begin(p *packageLog, at time.Time) {
	if p.began = at; s.running == 0 {
		p.building = max(at.Sub(s.idle), 0)
	}
	s.running++
	// The binary's own alarm is not set during initialisation and TestMain.
	p.alarm = time.AfterFunc(s.gate.Timeout+timeoutGrace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.timedOut = !p.ended; p.timedOut {
			s.stop(errEnough)
		}
	})
	s.gate.run.emit(Event{Unit: p.Unit, Started: true})
	s.followTap(p)
}

func (s *goStream) finish(p *packageLog, attempt proof.Attempt, testing time.Duration) {
	if !p.began.IsZero() {
		p.alarm.Stop()
		s.running--
	}
	p.ended, s.idle = true, time.Now()
	s.settled++
	attempt.TestMillis, attempt.Millis = p.testTime(testing).Milliseconds(), (testing + p.building).Milliseconds()
	var err error
	if p.stored, err = p.log.store(); err != nil {
		s.err = err
		s.stop(err)
		return
	}
	attempt.Log, p.tests = p.stored, nil
	s.settle(p.goPackage, attempt)
}

// buildVerdict judges a package that go could not load or build.
func buildVerdict(p *packageLog, output string) proof.Attempt {
	_, _ = io.WriteString(p.log, output)
	if excluded(p.goPackage, output) {
		return proof.Attempt{Outcome: proof.Empty}
	}
	return buildFailure(output)
}

func buildFailure(output string) proof.Attempt {
	cause := output
	for line := range strings.Lines(output) {
		if cause = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
			break
		}
	}
	return proof.Attempt{
		Outcome: proof.Failed, Reason: proof.Reasonf(proof.CodeBuildFailed, "does not build: %s", clip(cause, maxName)),
		Failures: []proof.Failure{{Output: output}},
	}
}

// excluded reports whether go says that this build has none of the package's own files.
func excluded(p goPackage, output string) bool {
	return strings.Contains("\n"+output, "\npackage "+p.importPath+": "+exclusion(p)+"\n")
}

func exclusion(p goPackage) string {
	return "build constraints exclude all Go files in " + path.Join(Root, p.Name)
}

// end settles what go left open, and returns the packages that must run again.
func (s *goStream) end(done *execution) (unfinished []goPackage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	output := done.Excerpt + s.stray.String()
	for _, each := range s.batch.packages {
		p := s.packages[each.importPath]
		switch p.closeTap(); {
		case p.ended:
		case p.timedOut || p.log.overflowed:
			s.finish(p, p.verdict(true, s.gate), time.Since(p.began))
		case excluded(each, output):
			// Before 1.24, go stops at such a package and tests none.
			s.finish(p, proof.Attempt{Outcome: proof.Empty}, 0)
		default:
			unfinished = append(unfinished, each)
		}
	}
	if s.err != nil || done.Fault.Code != "" || s.settled > 0 && (len(unfinished) > 0 || s.failed || done.Stopped || done.Status == 0) {
		return unfinished, s.err
	}
	if len(unfinished) == 0 {
		// go failed after its last package, as when it cannot write a profile.
		done.Fault = proof.Reasonf(proof.CodeTestFailed, "go exited with status %d: %s", done.Status, lastLine(output))
		return nil, nil
	}
	if done.Stopped {
		return nil, errors.New("go was stopped for no package's sake")
	}
	for _, each := range unfinished {
		p := s.packages[each.importPath]
		attempt := buildVerdict(p, cmp.Or(output, "go reported nothing of this package"))
		if missing := done.attempt().Reason; missing.Code == proof.CodeCommandMissing {
			attempt.Reason = missing
		}
		s.finish(p, attempt, 0)
	}
	return nil, s.err
}

// remains returns what a package printed before its sandbox was judged.
func (s *goStream) remains(each goPackage) (output string, log proof.Digest, err error) {
	p := s.packages[each.importPath]
	if !p.ended {
		p.stored, err = p.log.store()
	}
	return p.log.excerpt.String(), p.stored, err
}

func (s *goStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.packages {
		p.closeTap()
		if p.alarm != nil {
			p.alarm.Stop()
		}
		p.log.discard()
	}
}
