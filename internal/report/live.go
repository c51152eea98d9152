package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/assay/assay/internal/proof"
)

// A terminal's status line is redrawn in place. Any other stream gets a new
// line now and then, so that its reader can tell a slow test from a hang.
const (
	terminalRefresh = time.Second
	streamRefresh   = 30 * time.Second
)

// Live shows units as they run. It is safe for concurrent use.
type Live struct {
	mu      sync.Mutex
	p       *Printer
	began   time.Time
	running []proof.Unit
	// chores holds what gates do while none of their units runs.
	chores  map[string]string
	done    int
	refresh *time.Timer
	drawn   bool
	// broken holds the gates that could not be set up, whose units all fail with one line.
	broken map[string]bool
}

// Live starts a display of progress, which lasts until Stop.
func (p *Printer) Live() *Live {
	l := &Live{p: p, began: time.Now(), chores: map[string]string{}, broken: map[string]bool{}}
	every := streamRefresh
	if p.columns > 0 {
		every = terminalRefresh
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh = time.AfterFunc(every, func() {
		l.Print(func(p *Printer) {
			if p.columns == 0 && l.busy() {
				p.Line("%s", l.status())
			}
			l.refresh.Reset(every)
		})
	})
	return l
}

// Print writes lines above the status line.
func (l *Live) Print(lines func(*Printer)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refresh == nil {
		return
	}
	if l.drawn {
		fmt.Fprint(l.p.w, "\r"+ansi.EraseEntireLine)
	}
	lines(l.p)
	if l.drawn = l.p.columns > 0 && l.busy(); l.drawn {
		fmt.Fprint(l.p.w, ansi.Truncate(Safe(l.status()), l.p.columns-1, "…"))
	}
}

func (l *Live) busy() bool { return len(l.running)+len(l.chores) > 0 }

func (l *Live) status() string {
	status := fmt.Sprintf("  %s, %d done", time.Since(l.began).Round(time.Second), l.done)
	for _, gate := range slices.Sorted(maps.Keys(l.chores)) {
		if !slices.ContainsFunc(l.running, func(unit proof.Unit) bool { return unit.Gate == gate }) {
			status += fmt.Sprintf("; %s %s", l.chores[gate], gate)
		}
	}
	if len(l.running) > 0 {
		status += "; running " + proof.Some(l.running, 4)
	}
	return status
}

// Works notes what a gate does, such as "compiling", whenever none of its units runs.
func (l *Live) Works(gate, chore string) { l.Print(func(*Printer) { l.chores[gate] = chore }) }

// Rests notes that a gate's chore is over.
func (l *Live) Rests(gate string) { l.Print(func(*Printer) { delete(l.chores, gate) }) }

// Started notes that a unit is running.
func (l *Live) Started(unit proof.Unit) {
	l.Print(func(*Printer) {
		if !slices.Contains(l.running, unit) {
			l.running = append(l.running, unit)
		}
	})
}

// Ended prints how an attempt at a unit went. One that had nothing to run gets no line.
func (l *Live) Ended(unit proof.Unit, attempt proof.Attempt) {
	l.Print(func(p *Printer) {
		l.running = slices.DeleteFunc(l.running, func(other proof.Unit) bool { return other == unit })
		l.done++
		details := []string{Duration(attempt.Duration())}
		if tests := attempt.TestsPassed + attempt.TestsFailed; tests > 1 {
			details = append(details, Count(tests, "test"))
		}
		switch detail := Faint("(" + strings.Join(details, ", ") + ")"); {
		case attempt.Outcome == proof.Passed:
			p.Line("  %s    %s %s", Good("ok"), unit, detail)
		case attempt.Reason.Code == proof.CodeBootstrapFailed || attempt.Reason.Code == proof.CodePrepareFailed:
			if !l.broken[unit.Gate] {
				l.broken[unit.Gate] = true
				p.Line("  %s  %s: %s %s", Bad("FAIL"), unit.Gate, attempt.Reason.Message, detail)
			}
		case attempt.Outcome.Red():
			p.Line("  %s  %s %s", Bad("FAIL"), unit, detail)
		}
	})
}

// Stop clears the status line and ends the display.
func (l *Live) Stop() {
	l.Print(func(*Printer) {
		l.refresh.Stop()
		l.running, l.chores, l.refresh = nil, nil, nil
	})
}
