package local

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay/assay/internal/canary"
	"github.com/assay/assay/internal/proof"
)

// maxLogBytes is the size past which a log is set aside, replacing the one set aside before.
const maxLogBytes = 4 << 20

// event is one line of a working tree's log. Each command appends one when it
// starts and one when it ends, so one that is killed is still counted.
type event struct {
	Time    time.Time `json:"time"`
	Kind    eventKind `json:"event"`
	Command string    `json:"command"`
	Millis  int64     `json:"ms,omitempty"`
	// Passed ends a run: every gate of the change has passed.
	Passed   bool                 `json:"passed,omitempty"`
	Tree     proof.Tree           `json:"tree,omitempty"`
	Selected int                  `json:"selected,omitempty"`
	Executed []canary.Observation `json:"executed,omitempty"`
	// Doubted counts the runs of part of a unit that a run of all of it replaced.
	Doubted int `json:"doubted,omitempty"`
}

type eventKind string

const (
	commandStarted eventKind = "started"
	commandEnded   eventKind = "ended"
)

// Figures describe a run: the commands in one working tree since its last pass.
type Figures struct {
	// WallClockMillis is the time spent inside those commands.
	WallClockMillis int64 `json:"wall_clock_ms"`
	// Amplification is units executed over units selected, and absent if none was selected.
	Amplification *float64 `json:"verification_amplification,omitempty"`
	Commands      int      `json:"commands"`
}

// commandLog is one command's part of the log.
type commandLog struct {
	path    string
	started event
	err     error
}

func (w *Workspace) begin(command string) *commandLog {
	log := &commandLog{path: w.state("events", w.name()+".jsonl"), started: event{Time: time.Now(), Kind: commandStarted, Command: command}}
	log.err = appendEvent(log.path, log.started)
	return log
}

// end appends the command's last event and reads the run's figures back. They
// are nil if the log could not be kept, which never affects a verdict.
func (l *commandLog) end(ended event) *Figures {
	ended.Time, ended.Kind, ended.Command = time.Now(), commandEnded, l.started.Command
	ended.Millis = time.Since(l.started.Time).Milliseconds()
	if cmp.Or(l.err, appendEvent(l.path, ended)) != nil {
		return nil
	}
	content, err := os.ReadFile(l.path)
	if err != nil {
		return nil
	}
	if ended.Passed && len(content) > maxLogBytes {
		_ = os.Rename(l.path, l.path+".old") // The next pass tries again.
	}
	return lastRun(content)
}

func appendEvent(path string, e event) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(proof.Encode(e), '\n'))
	return cmp.Or(err, file.Close())
}

// newestFirst reads a log from its end, passing over a line that a crash tore.
func newestFirst(log []byte) iter.Seq[event] {
	return func(yield func(event) bool) {
		for len(log) > 0 {
			start := bytes.LastIndexByte(log[:len(log)-1], '\n') + 1
			var e event
			if json.Unmarshal(log[start:], &e) == nil && !yield(e) {
				return
			}
			log = log[:start]
		}
	}
}

func lastRun(log []byte) *Figures {
	var figures Figures
	executed, selected := 0, 0
	selectedOn := make(map[proof.Tree]int)
	for e := range newestFirst(log) {
		if e.Passed && figures.Commands > 0 {
			break
		}
		if e.Kind == commandStarted {
			figures.Commands++
		}
		figures.WallClockMillis += e.Millis
		executed += len(e.Executed) + e.Doubted
		// Selecting a tree's units again asks for no more work than the first time.
		selected += max(0, e.Selected-selectedOn[e.Tree])
		selectedOn[e.Tree] = max(selectedOn[e.Tree], e.Selected)
	}
	if figures.Commands == 0 {
		return nil
	}
	if selected > 0 {
		figures.Amplification = new(float64(executed) / float64(selected))
	}
	return &figures
}

// History lists the units that this clone's working trees have run.
func (w *Workspace) History() ([]canary.Observation, error) {
	logs, err := os.ReadDir(w.state("events"))
	if os.IsNotExist(err) {
		return nil, nil
	}
	var history [][]canary.Observation
	for _, log := range logs {
		content, err := os.ReadFile(w.state("events", log.Name()))
		if err != nil {
			return nil, err
		}
		for e := range newestFirst(content) {
			history = append(history, e.Executed)
		}
	}
	return slices.Concat(history...), err
}
