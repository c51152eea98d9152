package scale

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

// size counts subtests as tests: each test function has that many cases, itself included.
type size struct{ files, tests, cases, commits, queued int }

var (
	small = size{files: 100, tests: 50, cases: 10, commits: 100, queued: 10}
	// large is ten times a usual large project. Recording a map starts a process
	// for each test function, and a survey records three, so most of its tests are subtests.
	large = size{files: 100_000, tests: 50_000, cases: 10, commits: 100_000, queued: 1_000}
)

const (
	repoName        = "big"
	testsPerFile    = 500
	testsPerPackage = 5_000
	gates           = "version: 1\ngates: [{name: unit, runner: go, dir: code}, {name: release, run: 'true', e2e: true}]\n"
)

// world is a generated repository, a clone of it, and a hub behind a stopwatch.
type world struct {
	*gittest.Repo
	*timings
	t       testing.TB
	remote  string
	hub     *rig.Hub
	front   *front
	Env     []string
	repeats int
	edits   int
	// mapped is the hub's latest impact map.
	mapped proof.Digest
}

func newWorld(t testing.TB, s size, repeats int) *world {
	testenv.Need(t, "go")
	w := &world{t: t, repeats: repeats, timings: &timings{size: s, samples: map[string][]time.Duration{}, covered: map[string]bool{}}}
	w.remote = filepath.Join(t.TempDir(), repoName+".git")
	remote, err := git.OpenBare(t.Context(), w.remote)
	rig.Must(t, err)
	rig.Must(t, remote.Pipe(t.Context(), strings.NewReader(history(s)), nil, "fast-import", "--quiet"))
	_, err = remote.Run(t.Context(), "symbolic-ref", "HEAD", "refs/heads/main")
	rig.Must(t, err)
	w.Repo = gittest.Clone(t, w.remote)
	w.Git("config", "gc.auto", "0")
	w.hub = rig.Up(t, "--slots", "2")
	w.front = newFront(t, w.hub, w.timings)
	w.Env = append(slices.Clone(w.hub.Env), "ASSAY_HUB="+w.front.URL)
	return w
}

// stream is the input of git fast-import.
type stream struct {
	strings.Builder
	commits int
}

func (s *stream) commit(branch, from string) {
	s.commits++
	fmt.Fprintf(s, "commit refs/heads/%s\ncommitter A <a@example.com> %d +0000\ndata 4\nEdit\n", branch, 1_700_000_000+s.commits)
	if from != "" {
		fmt.Fprintf(s, "from %s\n", from)
	}
}

func (s *stream) put(path, content string) {
	fmt.Fprintf(s, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
}

// history has a Go module whose tests do nothing, and data files for the rest. Its last commit edits one function.
func history(s size) string {
	var out stream
	out.commit("main", "")
	out.put(contract.Path, gates)
	out.put("code/go.mod", "module example.com/big\n\ngo 1.24\n")
	for first := 0; first < s.tests; first += testsPerFile {
		pkg := first / testsPerPackage
		source, body := "package p\n\nimport \"testing\"\n", "F()"
		for n := first; n < min(first+testsPerFile, s.tests); n += s.cases {
			source += fmt.Sprintf("func Test%d(t *testing.T) { %s; for range %d { t.Run(\"\", func(*testing.T) {}) } }\n", n, body, min(s.cases, s.tests-n)-1)
			body = ""
		}
		out.put(fmt.Sprintf("code/p%d/f%d_test.go", pkg, first), source)
		out.put(fmt.Sprintf("code/p%d/p.go", pkg), function(0))
	}
	for n := range s.files - s.tests/testsPerFile {
		out.put(dataFile(n), fmt.Sprintln("data", n))
	}
	for n := range s.commits - 2 {
		out.commit("main", "")
		out.put("NEWS.md", fmt.Sprintln(n))
	}
	out.commit("main", "")
	out.put(editedFile, function(-1))
	return out.String()
}

const editedFile = "code/p0/p.go"

func function(version int) string {
	return fmt.Sprintf("package p\n\nfunc F() int { return %d }\n", version)
}

func dataFile(n int) string { return fmt.Sprintf("data/%d/%d/%d.txt", n/1000, n/20%50, n) }

// edit changes the function that one test in each file of the first package calls.
func (w *world) edit() {
	w.edits++
	w.Write(rig.Files{editedFile: function(w.edits)})
}

// commitEdit makes an edit on the remote's tip, on a new branch.
func (w *world) commitEdit() {
	w.Git("fetch", "--quiet")
	w.Git("checkout", "--quiet", "--force", "-b", fmt.Sprint("task-", w.edits), "origin/main")
	w.edit()
	w.Git("commit", "--quiet", "--message", "Edit", "--", editedFile)
}
