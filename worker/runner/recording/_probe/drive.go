package assayprobe

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The recorder sets these for the process that the go command starts.
const (
	outputVariable   = "ASSAY_RECORD_OUTPUT"
	blocksVariable   = "ASSAY_RECORD_BLOCKS"
	timeoutVariable  = "ASSAY_RECORD_TIMEOUT"
	segmentsVariable = "ASSAY_RECORD_SEGMENTS"
)

const (
	// lanes is how many tests run apart at once. Slow tests mostly wait.
	lanes = 4
	// Running tests apart repeats whatever they would have set up once. When that has
	// cost this much, neighbouring tests share a process and so a footprint.
	budget, budgetInFullRuns = time.Minute, 10
	crowd                    = 200
)

// run is one process of the test binary.
type run struct {
	tests []string
	// report is the process's part of the trace.
	report  string
	listed  []string
	results map[string]string
	took    time.Duration
	ok      bool
	// waits says that the process was mostly idle.
	waits bool
	// late says that its deadline passed, which starts a little before took does.
	late bool
}

// drive takes over before any of the repository's code has run. It runs the
// binary with no tests, with all of them, and with each alone, and then exits.
func drive() {
	timeout, err := time.ParseDuration(os.Getenv(timeoutVariable))
	check(err)
	start := execute("start", nil, timeout, "-test.list=^(Test|Example|Fuzz)")
	start.mustEndWithin(timeout)
	together := execute("together", nil, timeout)
	together.mustEndWithin(timeout)
	allowed := budget + budgetInFullRuns*together.took
	if allowed < timeout {
		// A test that waits for a neighbour would wait for ever.
		timeout = allowed
	}
	runApart := func(r *run) { *r = execute("apart", r.tests, timeout, "-test.run=^("+strings.Join(r.tests, "|")+")$") }
	var apart []*run
	var group sync.WaitGroup
	busy, began := make(chan bool, lanes), time.Now()
	for waiting := start.listed; len(waiting) > 0; {
		busy <- true
		size := 1
		for time.Since(began) > allowed && size < crowd && size < len(waiting) {
			size++
		}
		r := &run{tests: waiting[:size]}
		apart, waiting = append(apart, r), waiting[size:]
		group.Add(1)
		go func() {
			defer group.Done()
			runApart(r)
			<-busy
		}()
	}
	group.Wait()

	dir, err := os.Getwd()
	check(err)
	trace := []string{"unit " + strconv.Quote(dir) + "\n", start.report, together.report}
	for _, r := range apart {
		// Another lane may have held a port or a file that the test needs.
		if !r.agrees(together) {
			runApart(r)
		} else if r.waits {
			r.report += "waits\n"
		}
		trace = append(trace, r.report)
	}
	output, err := os.CreateTemp(os.Getenv(outputVariable), "*.trace")
	check(err)
	_, err = output.WriteString(strings.Join(trace, "") + "end\n")
	check(err)
	os.Exit(0)
}

// mustEndWithin gives up on a binary that hangs, as each later run would wait as long again.
func (r run) mustEndWithin(timeout time.Duration) {
	if r.late {
		os.Stderr.WriteString("its tests did not end within " + timeout.String() + "\n")
		os.Exit(1)
	}
}

func (r run) agrees(together run) bool {
	for _, test := range r.tests {
		if r.results[test] != together.results[test] || together.ok && !r.ok {
			return false
		}
	}
	return true
}

// execute runs the binary under another path, beside a table and a log of its own.
func execute(kind string, tests []string, timeout time.Duration, flags ...string) run {
	dir, err := os.MkdirTemp(filepath.Dir(self), "")
	check(err)
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, filepath.Base(self))
	check(os.Link(self, binary))
	blocks, err := strconv.Atoi(os.Getenv(blocksVariable))
	check(err)
	check(os.WriteFile(binary+".hits", make([]byte, blocks), 0o600))
	check(os.WriteFile(binary+".log", nil, 0o600))
	output, err := os.Create(binary + ".out")
	check(err)
	defer output.Close()

	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	command := exec.CommandContext(ctx, binary, append(append(flags, "-test.v=true"), os.Args[1:]...)...)
	command.Stdout, command.Stderr = output, output
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "ASSAY_RECORD_") {
			command.Env = append(command.Env, entry)
		}
	}
	command.Env = withStandIn(binary, append(command.Env, segmentsVariable+"=1"))
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	began := time.Now()
	r := run{tests: tests, results: map[string]string{}, ok: command.Run() == nil}
	r.took, r.late = time.Since(began), ctx.Err() != nil
	r.waits = r.ok && command.ProcessState.UserTime()+command.ProcessState.SystemTime() < r.took/4
	if command.Process != nil {
		// A server that it left behind would do the work of later runs, unseen.
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	}
	escaped := ""
	if kind == "start" && isInUse(binary+".hits") {
		escaped = "spawn\n"
	}

	table, err := os.ReadFile(binary + ".hits")
	check(err)
	log, err := os.ReadFile(binary + ".log")
	check(err)
	header := append([]string{"run", kind, strconv.FormatBool(r.ok), strconv.FormatInt(r.took.Milliseconds(), 10)}, tests...)
	r.report = strings.Join(header, " ") + "\n" + escaped + string(log) + drain("blocks", table, 0)
	r.readOutput(binary + ".out")
	return r
}

// isInUse gives the processes that have a table a second to end.
func isInUse(table string) bool {
	file, err := os.Open(table)
	check(err)
	defer file.Close()
	for tries := 0; tries < 100; tries++ {
		if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

// readOutput finds the names that -test.list printed, and the results that -test.v did.
func (r *run) readOutput(name string) {
	output, err := os.Open(name)
	check(err)
	defer output.Close()
	var lines strings.Builder
	place := ""
	for reader := bufio.NewReader(output); ; {
		line, _, err := reader.ReadLine()
		if err != nil {
			break
		}
		text := string(line)
		// A test's own output may lack its last newline.
		if i := strings.LastIndex(text, "--- "); i > 0 && strings.TrimSpace(text[:i]) != "" {
			text = text[i:]
		}
		switch words := strings.Fields(text); {
		case len(words) == 1 && isTestName(words[0]):
			r.listed = append(r.listed, words[0])
		case strings.HasPrefix(text, "    ") && len(words) > 0 && strings.Contains(words[0], ".go:"):
			place = words[0]
		case len(words) < 3 || !isTestName(words[2]):
		case words[0] == "===" && words[1] == "PAUSE":
			lines.WriteString("parallel " + words[2] + "\n")
		case words[0] == "===" && words[1] == "RUN":
			place = ""
		case words[0] == "---":
			if words[1] == "FAIL:" {
				lines.WriteString("failed " + words[2] + " " + place + "\n")
			}
			r.results[words[2]] = strings.TrimSuffix(words[1], ":")
			lines.WriteString("result " + words[2] + " " + r.results[words[2]] + "\n")
		}
	}
	r.report += lines.String()
}

func isTestName(word string) bool {
	for _, prefix := range []string{"Test", "Example", "Fuzz"} {
		if strings.HasPrefix(word, prefix) && !strings.ContainsAny(word, `/\.:()[]{}*+?|^$`) {
			return true
		}
	}
	return false
}
