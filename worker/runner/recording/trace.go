package recording

import (
	"errors"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

var errBadTrace = errors.New("the trace is cut short or malformed")

// process is one run of a test binary.
type process struct {
	kind  string
	ok    bool
	waits bool
	// usesFiles says that its tests named a path, in the checkout or not.
	usesFiles bool
	millis    int
	// computing is what gave variables their values, and is in no segment.
	computing impactmap.Footprint
	// asked lists the tests that the process was told to run.
	asked    []string
	results  map[string]string
	parallel []string
	// failedAt holds the line of source from which each failed test last reported.
	failedAt map[string]string
	// segments splits what happened at the start of each test. The first has no test.
	segments []*segment
}

type segment struct {
	test string
	impactmap.Footprint
	children
}

// traceReader reads what the probe wrote. Repository code could have written it
// instead, so nothing in it is trusted to be well formed.
type traceReader struct {
	*Build
	// isGenerated reports whether the sandbox had a file that the tree lacks.
	isGenerated func(string) bool
	states      map[string]string
	// binaries holds what go can build from the tree, by import path.
	binaries map[string]*binary
	// dir is the package whose trace is being read.
	dir string
}

func (t *traceReader) read(trace string) (dir string, processes []*process, err error) {
	header, body, _ := strings.Cut(trace, "\n")
	body, complete := strings.CutSuffix(body, "\nend\n")
	dir, inside := t.relative(strings.TrimPrefix(header, "unit "))
	if !complete || !inside {
		return "", nil, errBadTrace
	}
	t.dir = dir
	for line := range strings.SplitSeq(body, "\n") {
		verb, rest, _ := strings.Cut(line, " ")
		if words := strings.Fields(rest); verb == "run" && len(words) >= 3 {
			millis, _ := strconv.Atoi(words[2])
			processes = append(processes, &process{
				kind: words[0], ok: words[1] == "true", millis: millis, asked: words[3:], segments: []*segment{{}},
				results: map[string]string{}, failedAt: map[string]string{},
			})
		} else if len(processes) == 0 || !t.readLine(processes[len(processes)-1], verb, rest) {
			return "", nil, errBadTrace
		}
	}
	if len(processes) < 2 || processes[0].kind != "start" || processes[1].kind != "together" || !listsAll(processes) {
		return "", nil, errBadTrace
	}
	return dir, processes, nil
}

// listsAll reports whether the binary, when asked for its tests, named each one that it ran.
func listsAll(processes []*process) bool {
	listed := make(map[string]bool)
	for _, p := range processes {
		for _, test := range p.asked {
			listed[test] = true
		}
	}
	return processes[0].ok && !slices.ContainsFunc(processes[1].segments[1:], func(s *segment) bool { return !listed[s.test] })
}

func (t *traceReader) readLine(p *process, verb, rest string) bool {
	current := p.segments[len(p.segments)-1]
	switch verb {
	case "begin":
		p.segments = append(p.segments, &segment{test: rest})
	case "result":
		test, result, _ := strings.Cut(rest, " ")
		p.results[test] = result
	case "failed":
		test, place, _ := strings.Cut(rest, " ")
		p.failedAt[test] = place
	case "parallel":
		p.parallel = append(p.parallel, rest)
	case "spawn":
		current.Spawns = true
	case "start":
		current.started = append(current.started, rest)
	case "join":
		current.joined = append(current.joined, rest)
	case "open-executable", "stat-executable":
		if name, inside := t.relative(rest); !inside || impactmap.StateOf(t.tree, name) == "" {
			current.inspect(rest, verb == "open-executable")
		}
	case "build":
		current.built = append(current.built, rest)
	case "compiles":
		if dir, inside := t.relative(rest); inside && dir == t.dir {
			current.Rebuilds = true
		}
	case "program":
		current.programs = append(current.programs, rest)
	case "open", "stat":
		if name, inside := t.relative(rest); inside {
			t.addRead(&current.Footprint, name, verb == "open")
		}
	case "files":
		p.usesFiles = p.usesFiles || current.test != ""
	case "waits":
		p.waits = true
	case "blocks", "computing":
		entered := &current.Footprint
		if verb == "computing" {
			entered = &p.computing
		}
		for word := range strings.FieldsSeq(rest) {
			block, err := strconv.Atoi(word)
			i := sort.Search(len(t.pages), func(i int) bool { return t.pages[i].first > block }) - 1
			if err != nil || i < 0 || block >= t.pages[i].first+t.pages[i].count {
				return false
			}
			dir, block := t.pages[i].dir, block-t.pages[i].first
			entered.Enter(dir, block)
			current.Spawns = current.Spawns || t.blind.Blocks[dir].Has(block)
		}
	default:
		return false
	}
	return true
}

// relative turns a quoted path of the sandbox into one from the repository's root.
func (t *traceReader) relative(quoted string) (string, bool) {
	name, err := strconv.Unquote(quoted)
	name, inside := t.inTree(name)
	return name, inside && err == nil
}

func (b *Build) inTree(name string) (string, bool) {
	rest, inside := strings.CutPrefix(path.Clean(name)+"/", b.root+"/")
	return path.Clean(rest), inside
}

func (t *traceReader) addRead(footprint *impactmap.Footprint, name string, opened bool) {
	stateOf := func(name string) string {
		if _, known := t.states[name]; !known {
			t.states[name] = impactmap.StateOf(t.tree, name)
		}
		return t.states[name]
	}
	switch {
	case name == ".git" && !opened:
		// Code that looks for the root finds it in every checkout.
	case stateOf(name) == "" && t.isGenerated(name):
		footprint.Spawns = true
	case opened && stateOf(name) == impactmap.Folder:
		footprint.Read(name+"/", stateOf(name+"/"))
	default:
		footprint.Read(name, stateOf(name))
	}
}

// attribute turns a binary's processes into its entry in the map. A test's own
// process shows all that it depends on, even what a neighbour would have computed
// first. The run of all tests adds what it reaches only in their company.
func (b *Build) attribute(processes []*process) *impactmap.Unit {
	start, together := processes[0], processes[1]
	unit := &impactmap.Unit{Shared: start.segments[0].Footprint, Tests: map[string]*impactmap.Test{}}
	for _, p := range processes {
		unit.Computing.Add(p.computing)
	}
	inTurn := together.inTurn()
	entangled := false
	for _, p := range processes[2:] {
		unit.Shared.Add(p.segments[0].Footprint)
		var footprint impactmap.Footprint
		for _, part := range p.segments[1:] {
			footprint.Add(part.Footprint)
		}
		enters := func(marked impactmap.Footprint) bool {
			return slices.ContainsFunc(b.pages, func(at page) bool { return footprint.Blocks[at.dir].Meets(marked.Blocks[at.dir]) })
		}
		fragile := b.readsLines(footprint) || b.readsLines(p.segments[0].Footprint) || enters(b.fragile)
		for _, name := range p.asked {
			test := &impactmap.Test{Footprint: footprint, Status: p.status(name), Fragile: fragile, Millis: p.millis / len(p.asked)}
			test.InTurn, test.Waits = inTurn[name], p.waits && len(p.asked) == 1
			// No map shows what one test leaves on disk for another.
			test.Broken = test.InTurn && len(p.asked) == 1 && p.failedAt[name] != "" && p.failedAt[name] == together.failedAt[name] && !p.usesFiles && !enters(b.onDisk)
			// A test that needs its neighbours depends on whatever they do.
			entangled = entangled || test.Status != impactmap.Passed && together.results[name] == "PASS"
			if result := together.results[name]; result != "PASS" && result != "SKIP" {
				test.Status = impactmap.Failed
			}
			unit.Tests[name] = test
		}
	}
	// Parallel tests resume once the last of the others has begun.
	resumed := -1
	for i, part := range together.segments {
		if strings.HasPrefix(part.test, "Test") {
			resumed = i
		}
	}
	for i, part := range together.segments {
		owners := []string{part.test}
		if i == resumed {
			owners = append(owners, together.parallel...)
		}
		for _, name := range owners {
			if test := unit.Tests[name]; test != nil && !entangled {
				part.Footprint = part.Without(test.Footprint)
			}
		}
		unit.Shared.Add(part.Footprint)
	}
	return unit
}

// readsLines reports whether code read a file, such as a golden one, that holds positions in Go source.
func (b *Build) readsLines(footprint impactmap.Footprint) bool {
	for name := range footprint.Reads {
		if _, known := b.namesLines[name]; !known {
			file, tracked := b.tree.Find(name)
			if b.namesLines[name] = false; tracked && !outline.IsSource(name) {
				content, _ := b.tree.Read(file.Blob) // What is too large to read is no golden log.
				b.namesLines[name] = outline.NamesLines(content)
			}
		}
		if b.namesLines[name] {
			return true
		}
	}
	return false
}

// inTurn finds the tests that began once and never paused.
func (p *process) inTurn() map[string]bool {
	found := make(map[string]bool)
	for _, part := range p.segments[1:] {
		_, again := found[part.test]
		found[part.test] = !again
	}
	for _, name := range p.parallel {
		found[name] = false
	}
	return found
}

func (p *process) status(test string) impactmap.Status {
	switch result := p.results[test]; {
	case p.ok && result == "PASS":
		return impactmap.Passed
	case p.ok && result == "SKIP":
		return impactmap.Skipped
	}
	return impactmap.Failed
}
