package selector_test

import (
	"strings"
	"testing"
)

func TestAFailureIsKnownOnlyIfNeitherNeighboursNorTheEditCanMendIt(t *testing.T) {
	t.Parallel()
	repo := tree{
		".assay/contract.yaml": "version: 1\ngates: [{name: unit, runner: go}]\n",
		"go.mod":               "module m\ngo 1.22\n",
		"p.go": `package p
var level int
var height int
func Raise(by int) { height += by }
func Height() int { return height }
func Other() int { return 1 }
func Wrong() int { return 2 }
func Level() int { return level }
`,
		"p_test.go": `package p
import ("math/rand"; "os"; "testing")
var ready bool
func TestSeeds(t *testing.T) { rand.Seed(1) }
func TestIdle(t *testing.T) { _ = os.Args }
func TestPrepares(t *testing.T) { ready = true }
func TestOther(t *testing.T) { Other() }
func TestWrong(t *testing.T) { t.Run("sub", func(t *testing.T) { t.Error(Wrong(), Level()) }) }
func TestRaises(t *testing.T) { Raise(1) }
func TestLowers(t *testing.T) { Raise(-1) }
func TestPolluted(t *testing.T) { if Height() == 0 { t.Fatal("alone and in company") } }
func TestNeedsAFile(t *testing.T) { if _, err := os.Stat("/tmp/fixture"); err != nil { t.Fatal(err) } }
func TestRemovesAFile(t *testing.T) { if err := os.Remove("/tmp/fixture"); err != nil { t.Fatal(err) } }
func TestSilent(t *testing.T) { t.Fail() }
func TestGetsFurther(t *testing.T) {
	if !ready { t.Fatal("alone") }
	t.Fatal("in company")
}
func TestParallel(t *testing.T) { t.Parallel(); t.Error("always") }
`,
	}
	recorded := newRecorder(t).record(t, repo, nil)
	for name, test := range recorded.Gates["unit"].Units["."].Tests {
		if test.Broken != (name == "TestWrong" || name == "TestPolluted") {
			t.Errorf("%s is broken: %t", name, test.Broken)
		}
	}
	for _, story := range []struct {
		name  string
		edits tree
		want  string
	}{
		{"an edit elsewhere", repo.edit("p.go", "return 1", "return 3"), "TestWrong"},
		{"an edit that it enters", repo.edit("p.go", "return 2", "return 3"), ""},
		{"an edit to the test", repo.edit("p_test.go", `"sub"`, `"part"`), ""},
		{"an edit that stops a neighbour from undoing another's work", repo.edit("p_test.go", "Raise(-1)", ""), "TestWrong"},
		{"an edit to the state that it finds", repo.edit("p.go", "return 1", "level++; return 1"), ""},
	} {
		in := repo.change(t, story.edits)
		in.Map = recorded
		if step := mustSelect(t, in).Steps[0]; len(step.Only) == 0 || strings.Join(step.Broken, " ") != story.want {
			t.Errorf("%s: %v run, and %v are broken", story.name, step.Only, step.Broken)
		}
	}

	sets := repo.with(repo.edit("p_test.go", "_ = os.Args", `os.Setenv("KEY", "value")`))
	in := sets.change(t, sets.edit("p.go", "return 1", "return 3"))
	in.Map = newRecorder(t).record(t, sets, nil)
	if step := mustSelect(t, in).Steps[0]; len(step.Only) == 0 || step.Broken != nil {
		t.Errorf("with the environment set by a test that is left out, %v run, and %v are broken", step.Only, step.Broken)
	}
}
