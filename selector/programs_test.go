package selector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
)

func TestAMapFollowsTestsIntoTheProgramsThatTheyBuild(t *testing.T) {
	t.Parallel()
	repo := readTree(t, "testdata/programs.txtar")
	recorded := newRecorder(t).record(t, repo, nil)
	// These start what no probe sees, or depend on more than a program's run.
	each := func(tests ...string) string {
		return picked("each", tests, "TestFlags", "TestGenerates", "TestList", "TestOnlyBuilds", "TestTags")
	}
	once := func(tests ...string) string { return picked("once", tests, "TestScript", "TestShell", "TestSize") }
	const words, greet = "words/words.go", "greet/main.go"
	everyRun := each("TestRun", "TestStatic") + "greet(compile) once"
	stories := []story{
		{"code that one run enters", repo.edit(greet, "words.Hello()", `words.Hello() + ""`), each() + "greet(compile) " + once("TestHello")},
		{"code that go run and a grandchild enter", repo.edit(greet, "words.Bye()", `words.Bye() + ""`), each("TestRun") + "greet(compile) " + once("TestAgain", "TestBye")},
		{"a library of the program, whose tests go test runs", repo.edit(words, `"hello"`, `"hi"`), each("TestTest") + once("TestHello") + "words(compile)"},
		{"a file that the program reads", repo.touch("once/motto"), each() + once("TestMotto")},
		{"code outside the program", repo.edit("idle/main.go", "{}", "{ print() }"), each() + "idle(compile) " + once()},
		{"a new test that go test may choose", repo.edit("words/words_test.go", "", "func TestSpareToo(t *testing.T) {}"), each("TestTest") + once() + "words(TestSpareToo)"},
		{"lines that a golden file names", repo.edit("blank/main.go", "func", "\nfunc"), "blank(compile) " + each("TestGolden") + once()},
		{"a profile that guides the compiler", tree{"idle/default.pgo": "?"}, each() + "idle(compile) " + once()},
		{"a new init", repo.edit(greet, "", "func init() {}"), everyRun},
		{"a new variable, whose initialiser may panic", repo.edit(greet, "", "var first = os.Args[5]"), everyRun},
		{"an import with an initialiser", repo.edit(greet, `"m/words"`, `"m/words"; _ "m/hooks"`), everyRun},
		{"code that only the race detector builds", tree{"greet/race.go": "//go:build race\n\npackage main\n\nfunc broken() { broken }"}, everyRun},
	}
	for i := range stories {
		stories[i].want = strings.TrimSpace(stories[i].want)
	}
	repo.tellWith(t, recorded, stories)
}

func picked(dir string, tests []string, more ...string) string {
	return dir + "(" + strings.Join(slices.Sorted(slices.Values(slices.Concat(tests, more))), ",") + ") "
}

func TestAMapFollowsTestsIntoAServerThatTheyLeaveRunning(t *testing.T) {
	t.Parallel()
	const server = "server/main.go"
	repo := readTree(t, "testdata/server.txtar")
	repo.tellWith(t, newRecorder(t).record(t, repo, nil), []story{
		{"its lines", repo.edit(server, "func main", "\nfunc main"), "client(TestLine) server(compile)"},
	})
	escapes := repo.with(repo.edit("client/client_test.go", "Setsid: false", "Setsid: true"))
	escapes.tellWith(t, newRecorder(t).record(t, escapes, nil), []story{
		{"one that outlives its run", escapes.edit(server, `"pong"`, `"gone"`), "client server(compile)"},
	})
}

func TestAPackageThatItsTestsCompileAgainIsPrebuilt(t *testing.T) {
	t.Parallel()
	const tool, library = "tool/main.go", "words/words.go"
	repo := readTree(t, "testdata/rebuilds.txtar")
	recorded := newRecorder(t).record(t, repo, nil)
	for name, want := range map[string]struct {
		edits    tree
		prebuilt bool
	}{
		"an edit that the program runs":      {repo.edit(tool, `"ran"`, `"run"`), true},
		"one that only another test reaches": {repo.edit(tool, `"idle"`, `"still"`), false},
		"one to the test alone":              {repo.edit("tool/main_test.go", `"run", "."`, `"run", "m/tool"`), false},
		"one beside an edit to an importer":  {repo.edit(tool, `"ran"`, `"run"`).with(tree{"user/user_test.go": `package user; import _ "m/tool"`}), false},
		"one to a library that both link":    {repo.edit(library, `"hello"`, `"hi"`), false},
	} {
		in := repo.change(t, want.edits)
		in.Map = recorded
		if got := slices.ContainsFunc(mustSelect(t, in).Steps, func(step proof.Step) bool { return step.Prebuild }); got != want.prebuilt {
			t.Errorf("%s: prebuilt is %t", name, got)
		}
	}
}

func TestOnlyAPlainBuildOfAPackageIsWorthPrebuilding(t *testing.T) {
	t.Parallel()
	repo := readTree(t, "testdata/rebuilds.txtar")
	// go refuses the flag at once, which spares a build of its library.
	repo = repo.with(repo.edit("tool/main_test.go", "", `func TestMain(m *testing.M) { exec.Command("go", "run", ".").Run(); m.Run() }
		func TestTrimmed(t *testing.T) { exec.Command("go", "build", "-buildvcs=refused", "-trimpath", ".").Run() }
		func TestRaced(t *testing.T) { exec.Command("go", "build", "-buildvcs=refused", "-race", ".").Run() }
		func TestPlain(t *testing.T) { exec.Command("go", "build", "-buildvcs=refused", ".").Run() }`))
	unit := newRecorder(t).record(t, repo, nil).Gates["unit"].Units["tool"]
	if !unit.Shared.Rebuilds {
		t.Error("the build of TestMain was not recorded")
	}
	for name, want := range map[string]bool{"TestPlain": true, "TestTrimmed": false, "TestRaced": false} {
		if unit.Tests[name].Rebuilds != want {
			t.Errorf("%s rebuilds: %t", name, !want)
		}
	}
}

func TestAPackageIsChildlessIfNeitherItsSourceNorItsMapStartsAProcess(t *testing.T) {
	t.Parallel()
	const tests = "words/words_test.go"
	repo := readTree(t, "testdata/programs.txtar")
	recorded := newRecorder(t).record(t, repo, nil)
	childless := func(edits tree) (names []string) {
		in := repo.change(t, edits)
		in.Map = recorded
		for _, step := range mustSelect(t, in).Steps {
			if step.Childless {
				names = append(names, step.Name)
			}
		}
		return names
	}
	newTest := repo.edit(tests, "", "func TestNew(t *testing.T) {}")
	if got := childless(newTest); !slices.Equal(got, []string{"words"}) {
		t.Errorf("with a new test, %v", got)
	}
	if got := childless(tree{"words/new_test.go": `package words; import ("os/exec"; "testing"); func TestNew(*testing.T) { exec.Command("true").Start() }`}); got != nil {
		t.Errorf("with a new test that starts a process, %v", got)
	}
	for _, test := range recorded.Gates["unit"].Units["words"].Tests {
		test.Spawns = true
	}
	if got := childless(newTest); got != nil {
		t.Errorf("with a process that only the map saw, %v", got)
	}
}
