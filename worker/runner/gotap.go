package runner

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// go makes JSON of each line that a test prints, as it is printed, which can double the time of
// a suite of small tests. A tap takes the lines to Assay instead.

const (
	// maxTaps leaves a user's allowance of pipes to other runs.
	maxTaps  = 8
	tapPause = 25 * time.Millisecond
)

// tappedLog is a package's output on its way past go.
type tappedLog struct {
	*sandbox.Tap
	text testText
	next *time.Timer
}

// tapped picks the packages of a batch that get a tap, by their place in it.
// A container may have another kernel, services would pass for stragglers, and Aside is timed by go's events.
func (g *gateRun) tapped(batch goBatch) map[int]string {
	if g.Image != "" || len(g.Services) > 0 || g.HasGoFlag("exec") {
		return nil
	}
	names := make(map[int]string)
	for i, p := range batch.packages {
		if p.Childless && !p.CompileOnly && len(p.Aside) == 0 && len(names) < maxTaps {
			names[i] = fmt.Sprint("tap-", i)
		}
	}
	return names
}

// tapScript sends the output of what follows to a tap, if there is one.
func tapScript(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf("[ -p %s ] && exec >%[1]s 2>&1; ", exchangeRoot+"/"+name)
}

// awaitStragglers follows go. It keeps what the tests left running alive until their taps have been looked at.
const awaitStragglers = "; status=$?; kill -s 0 -- -1 2>/dev/null && sleep 1; exit $status"

// openTaps leaves the output to go where it cannot make a tap.
func (s *goStream) openTaps(exchange string) {
	for i, name := range s.gate.tapped(s.batch) {
		if tap, err := sandbox.NewTap(filepath.Join(exchange, name)); err == nil {
			p := s.packages[s.batch.packages[i].importPath]
			p.tap = &tappedLog{Tap: tap, text: testText{emit: p.take}}
		}
	}
}

// followTap reads a running package's tap, now and until it is closed.
func (s *goStream) followTap(p *packageLog) {
	if p.tap == nil {
		return
	}
	pause := tapPause
	if p.tap.Drain(&p.tap.text) {
		pause = time.Millisecond
	}
	p.tap.next = time.AfterFunc(pause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.followTap(p)
	})
}

// tapTakes puts an event of go's in its place among a tapped package's output. It reports false if the event is not for the tap.
func (p *packageLog) tapTakes(event goEvent) bool {
	if p.tap == nil || event.Action == "start" {
		return false
	}
	summary := p.isOKLine(event.Output) || strings.HasPrefix(event.Output, "FAIL\t"+p.importPath)
	if event.Action != "output" || summary {
		p.closeTap()
		return false
	}
	// The shell's warnings and the signal that ended the binary come this way.
	p.tap.Drain(&p.tap.text)
	_, _ = io.WriteString(&p.tap.text, event.Output)
	return true
}

// needsGo reports whether only a run with no tap can judge a binary that exited with status 0.
// go fails one whose children keep its output open, and may know a failure before its PASS to be quoted text.
func (p *packageLog) needsGo(attempt proof.Attempt) bool {
	if attempt.Outcome.Red() {
		return p.wasTapped && p.endedWith == passLine
	}
	return p.tapHeld
}

// closeTap takes the rest of what a binary printed, once it has exited.
func (p *packageLog) closeTap() {
	if p.tap == nil {
		return
	}
	if p.tap.next != nil {
		p.tap.next.Stop()
	}
	p.tap.Drain(&p.tap.text)
	p.tap.text.end()
	p.wasTapped, p.tapHeld = true, p.tap.Held()
	p.tap.Close()
	p.tap = nil
}
