package runner

import (
	"bytes"
	"strings"
)

// Control characters that the testing package prints for go to read. The last three came with Go 1.27.
const (
	statusMark = "\x16"
	errorBegin = "\x0f"
	errorEnd   = "\x0e"
	escapeMark = "\x1b"
)

// maxLineBytes is where a line of output is cut. No status line is as long.
const maxLineBytes = 64 << 10

var withoutMarks = strings.NewReplacer(escapeMark+errorBegin, errorBegin, escapeMark+errorEnd, errorEnd, escapeMark+escapeMark, escapeMark, errorBegin, "", errorEnd, "")

// testText turns what a test binary prints into the events that `go test -json` makes of it.
type testText struct {
	emit func(goEvent)
	line []byte
	// cut says that line continues a longer one.
	cut bool
	// marked says that the binary marks its status lines, so that no other line is one.
	marked bool
	// test is the owner of the next output.
	test string
	// results wait, by depth, for output that follows them, such as a panic.
	results []goEvent
}

func (t *testText) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		// A status line may follow output that did not end its own. Before Go 1.27 that output may end in escapeMark.
		for {
			before, after, found := bytes.Cut(line, []byte(statusMark))
			if t.line = append(t.line, before...); !found {
				break
			}
			t.endLine()
			t.line, line = append(t.line, statusMark...), after
		}
		if bytes.HasSuffix(t.line, []byte("\n")) {
			t.endLine()
		} else if len(t.line) > maxLineBytes {
			t.endLine()
			t.cut = true
		}
	}
	return len(data), nil
}

// end gives up what was held back, once the binary has exited.
func (t *testText) end() {
	t.endLine()
	t.release(0)
}

func (t *testText) endLine() {
	line, marked := strings.CutPrefix(strings.ToValidUTF8(string(t.line), "\uFFFD"), statusMark)
	whole := !t.cut && strings.HasSuffix(line, "\n")
	t.line, t.cut = t.line[:0], false
	if whole && (marked || !t.marked) && t.takeStatus(line) {
		t.marked = marked
	} else if line != "" {
		t.print(line)
	}
}

func (t *testText) print(line string) {
	if strings.ContainsAny(line, errorBegin+errorEnd+escapeMark) {
		line = withoutMarks.Replace(line)
	}
	t.emit(goEvent{Action: "output", Test: t.test, Output: line})
}

// takeStatus reports false of a line that is a test's own.
func (t *testText) takeStatus(line string) bool {
	const indent = "    "
	text := strings.TrimLeft(line, " ")
	depth := (len(line) - len(text)) / len(indent)
	kind, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
	word, name, _ := strings.Cut(rest, " ")
	name = strings.TrimSpace(name)
	switch {
	case line == passLine || line == failLine:
		t.release(0)
	case kind == "---" && resultActions[word] != "" && depth <= len(t.results):
		t.release(depth)
		t.test, _, _ = strings.Cut(name, " (")
		t.results = append(t.results, goEvent{Action: resultActions[word], Test: t.test})
	case kind == "===" && depth == 0 && updateWords[word]:
		t.release(0)
		if t.test, _, _ = strings.Cut(name, " "); word == "NAME" {
			return true
		}
		if word == "RUN" {
			t.emit(goEvent{Action: "run", Test: t.test})
		}
	default:
		return false
	}
	t.print(line)
	return true
}

var (
	resultActions = map[string]string{"PASS:": "pass", "FAIL:": "fail", "SKIP:": "skip"}
	updateWords   = map[string]bool{"RUN": true, "PAUSE": true, "CONT": true, "NAME": true, "ATTR": true, "ARTIFACTS": true}
)

// release emits the results at a depth and below it, the innermost first.
func (t *testText) release(depth int) {
	for t.test = ""; len(t.results) > depth; t.results = t.results[:len(t.results)-1] {
		t.emit(t.results[len(t.results)-1])
	}
}
