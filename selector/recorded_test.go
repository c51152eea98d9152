package selector_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/worker/runner"
)

// recorder records maps in a real sandbox.
type recorder struct {
	repo   *gittest.Repo
	runner *runner.Runner
}

func newRecorder(t *testing.T) recorder {
	t.Helper()
	testenv.Need(t, "bwrap", "go")
	sandboxes, err := runner.New(t.Context(), runner.Config{Dir: testenv.SandboxDir(t), Toolchains: testenv.Toolchains(t), Private: true})
	if err != nil {
		t.Fatal(err)
	}
	return recorder{gittest.New(t), sandboxes}
}

func (r recorder) record(t *testing.T, files tree, previous *impactmap.Map) *impactmap.Map {
	t.Helper()
	recorded, err := r.try(t, files, previous)
	if err != nil {
		t.Fatal(err)
	}
	return recorded
}

func (r recorder) try(t *testing.T, files tree, previous *impactmap.Map) (*impactmap.Map, error) {
	t.Helper()
	commit := r.repo.Save("Record", gittest.Files(files))
	in := files.change(t, nil)
	in.Phase, in.Head.Tree = proof.PhasePublication, proof.Tree(r.repo.Git("rev-parse", "HEAD^{tree}"))
	request := runner.Request{Repo: r.repo.Repo, Commit: commit, Contract: in.Contract, Plan: mustSelect(t, in)}
	return r.runner.RecordMap(t.Context(), request, previous)
}

func readTree(t *testing.T, name string) tree {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	files := tree{}
	for _, file := range txtar.Parse(content).Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

// edit replaces text in one file, in pairs of old and new. An empty old text appends.
func (t tree) edit(name string, pairs ...string) tree {
	content := t[name]
	for ; len(pairs) > 0; pairs = pairs[2:] {
		switch {
		case pairs[0] == "":
			content += pairs[1] + "\n"
		case strings.Contains(content, pairs[0]):
			content = strings.Replace(content, pairs[0], pairs[1], 1)
		default:
			panic(name + " lacks " + pairs[0])
		}
	}
	return tree{name: content}
}

func TestASuiteThatHangsIsNotRecorded(t *testing.T) {
	t.Parallel()
	_, err := newRecorder(t).try(t, tree{
		".assay/contract.yaml": "version: 1\ngates: [{name: unit, runner: go, timeout: 1s}]", "go.mod": "module m\n",
		"m_test.go": `package m; import ("testing"; "time"); func TestHangs(t *testing.T) { time.Sleep(time.Hour) }`,
	}, nil)
	if !proof.HasCode(err, proof.CodeMapNotRecorded) || !strings.Contains(err.Error(), "did not end within 1s") {
		t.Errorf("got %v", err)
	}
}

func TestAModuleThatGoRefusesIsNotRecordedAndSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := newRecorder(t).try(t, tree{
		".assay/contract.yaml": "version: 1\ngates: [{name: unit, runner: go}]", "go.mod": "module m\nunknown directive\n",
		"m_test.go": `package m; import "testing"; func TestA(t *testing.T) {}`,
	}, nil)
	if !proof.HasCode(err, proof.CodeMapNotRecorded) || !strings.Contains(err.Error(), "exited with status 1") || !strings.Contains(err.Error(), "unknown directive") {
		t.Errorf("got %v", err)
	}
}

// spawner ends every plan for a change to code: its tests start a process, or failed when recorded.
const spawner = " unsure(TestRed,TestSpawns)"

func TestARecordedMapSelectsSingleTests(t *testing.T) {
	t.Parallel()
	repo := readTree(t, "testdata/recorded.txtar")
	recorder := newRecorder(t)
	recorded := recorder.record(t, repo, nil)
	const calc, calcTest, state, stateTest = "calc/calc.go", "calc/calc_test.go", "state/state.go", "state/state_test.go"
	tell := func(group string, base tree, stories []story) {
		for i := range stories {
			stories[i].name = group + "/" + stories[i].name
		}
		base.tellWith(t, recorded, stories)
	}

	tell("code", repo, []story{
		{"a body, across packages and in a parallel test", repo.edit(calc, "a + b", "b + a"), "app(TestSum) calc(TestAdd)" + spawner},
		{"one branch", repo.edit(calc, "too big", "huge"), "calc(TestBig)" + spawner},
		{"what follows a return", repo.edit(calc, "n > limit", "n >= limit"), "calc(TestBig)" + spawner},
		{"a condition", repo.edit(calc, "n < 0", "n <= 0"), "calc(TestBig,TestNegative)" + spawner},
		{"a function in a table", repo.edit(calc, "n * 2", "n + n"), "calc(TestDouble)" + spawner},
		{"comments and layout", repo.edit(calc, "func Add(a, b", "// Add adds.\n\nfunc   Add(a,\nb"), "calc(compile)" + spawner},
		{"a function that no test enters", repo.edit(calc, "MatchString(text)", `MatchString(text + "")`), "calc(compile)" + spawner},
		{"code for another platform", repo.edit("calc/calc_windows.go", `\r`, ""), "calc(compile)" + spawner},
		{"a function moves to another file", repo.edit(calc, "func Add(a, b int) int { return a + b }", "").with(tree{"calc/add.go": "package calc\nfunc Add(a, b int) int { return a + b }"}), "calc(compile)" + spawner},
		{"a function goes behind a build tag", repo.edit(calc, "func Add(a, b int) int { return a + b }", "").with(tree{"calc/add_arm.go": "package calc\nfunc Add(a, b int) int { return a + b }"}), "app(TestSum) calc(TestAdd) tool(compile)" + spawner},
		{"a file that does not parse", repo.edit(calc, "", "func {"), "app calc tool(compile)" + spawner},
	})
	tell("declarations", repo, []story{
		{"a constant", repo.edit(calc, "= 100", "= 200"), "calc(TestBig)" + spawner},
		{"a constant that iota moves", repo.edit(calc, "\tHigh", "\tMid\n\tHigh"), "app(TestLevel) calc(compile) tool(compile)" + spawner},
		{"a variable", repo.edit(calc, "out of range", "bad"), "app(compile) calc(TestNegative) tool(compile)" + spawner},
		{"a table", repo.edit(calc, `"negate"`, `"minus"`), "calc(TestDouble,TestNegate)" + spawner},
		{"an embedded file", repo.touch("calc/help.md"), "calc(TestHelp)" + spawner},
		{"a type inside another", repo.edit(calc, "Cents int", "Cents, Tax int"), "app(compile) calc(TestBill) tool(compile)" + spawner},
		{"a method that an interface asks for", repo.edit(calc, "", `func (Amount) String() string { return "" }`), "app(compile) calc(TestBill) tool(compile)" + spawner},
		{"a method that none does", repo.edit(calc, "", `func (Amount) Quarter() int { return 0 }`), "app(compile) calc(compile) tool(compile)" + spawner},
		{"a function that hides a built-in", repo.edit(calc, "", "func min(a, b int) int { return 0 }"), "calc(TestLeast)" + spawner},
		{"an import under the same name", repo.edit(calc, `str "strconv"`, `str "strings"`), "calc(ExampleFormat)" + spawner},
		{"an import that registers itself", repo.edit(calc, `_ "embed"`, `_ "embed"; _ "image/png"`), "app calc" + spawner},
		{"an import with an initialiser", repo.edit("app/app.go", `import "m/calc"`, `import ("m/calc"; _ "m/state")`), "app tool(compile)" + spawner},
		{"a directive", repo.edit(calcTest, "package calc", "//go:debug panicnil=1\npackage calc"), "calc" + spawner},
	})
	const importers = "app(compile) calc(compile) tool(compile)" + spawner
	tell("importers compile", repo, []story{
		{"not for a new function", repo.edit(calc, "", "func New() {}"), "calc(compile)" + spawner},
		{"not for a new type and its methods", repo.edit(calc, "", "type Coin int; func (Coin) Flip() {}"), "calc(compile)" + spawner},
		{"not for an assertion that a type has an interface", repo.edit(calc, "too big", "huge", "", "var _ any = (*str.NumError)(nil)"), "calc(TestBig)" + spawner},
		{"for a signature", repo.edit(calc, "Unused(text string)", "Unused(text string, _ int)"), importers},
		{"for a removed function", repo.edit(calc, "func Unused", "func unused"), importers},
		{"for an import that could close a cycle", repo.edit(calc, `_ "embed"`, `_ "embed"; _ "m/files"`), importers},
	})
	shaped := repo.with(repo.edit(calc, "too big", "huge", "", "const size = 1\nvar Sized [size]int\nfunc Log(args ...any) {}"))
	tell("importers compile", shaped, []story{
		{"for a private name that shapes a public one", shaped.edit(calc, "size = 1", "size = 2"), "app(compile) calc(TestBig) tool(compile)" + spawner},
		{"for a body that may start to wrap fmt", shaped.edit(calc, "any) {}", "any) { print(args) }"), "app(compile) calc(TestBig) tool(compile)" + spawner},
	})
	tell("importers compile", repo.with(tree{"dots/dots.go": `package dots; import . "m/app"`}), []story{
		{"for a new name under a dot import", repo.edit("app/app.go", "", "func New() {}"), "app(compile) dots(compile) tool(compile)" + spawner},
	})
	tell("tests", repo, []story{
		{"a new test", repo.edit(calcTest, "", "func TestNew(t *testing.T) {}"), "calc(TestNew)" + spawner},
		{"a renamed test", repo.edit(calcTest, "TestAdd", "TestPlus"), "calc(TestPlus)" + spawner},
		{"an example's output", repo.edit(calcTest, "Output: 7", "Output: 8"), "calc(ExampleFormat)" + spawner},
		{"tests that see allocations", repo.edit("unsure/unsure.go", "1", "2"), "unsure(TestAllocs,TestQuiet,TestRed,TestSpawns)"},
		{"a test that needs its neighbours", repo.edit("order/order_test.go", "return 1", "return 2"), "order" + spawner},
	})
	const setsMode, readsMode = `func TestSetsMode(t *testing.T)    { defer SetMode("plain"); SetMode("loud") }`, "func TestReadsMode(t *testing.T)   { Mode() }"
	tell("state", repo, []story{
		{"init", repo.edit(state, `mode = "plain"`, `mode = ""`), "state" + spawner},
		{"a new init", repo.edit(calc, "", "func init() {}"), "app calc" + spawner},
		{"what an initialiser calls", repo.edit(state, "return true", "return false"), "state" + spawner},
		{"an initialiser with a call", repo.edit(state, "= prepare()", "= !prepare()"), "state" + spawner},
		{"TestMain", repo.edit(stateTest, "m.Run()", "_ = m.Run()"), "state" + spawner},
		{"sync.Once", repo.edit(state, "41", "42"), "state(TestOnceA,TestOnceB)" + spawner},
		{"sync.Pool", repo.edit(state, "[8]", "[4]"), "state(TestPoolA,TestPoolB)" + spawner},
		{"a memo's computation", repo.edit(state, "n * n", "n * n * 1"), "state(TestMemoA,TestMemoB)" + spawner},
		{"a memo's hit, which no test reaches alone", repo.edit(state, "return known", "return known + 1"), "state" + spawner},
		{"a goroutine", repo.edit(state, "<- 1", "<- 2"), "state(TestGoroutine)" + spawner},
		{"a test stops restoring a variable", repo.edit(stateTest, `defer SetMode("plain"); `, ""), "state(TestBorrowsMode,TestReadsMode,TestReadsPaused,TestSetsMode)" + spawner},
		{"a test that sets a variable moves up", repo.edit(stateTest, setsMode, "", "func TestReadsFirst", setsMode+"\nfunc TestReadsFirst"), "state(TestBorrowsMode,TestReadsFirst,TestReadsMode,TestReadsPaused,TestSetsMode)" + spawner},
		{"a test that only reads one moves up", repo.edit(stateTest, readsMode, "", "func TestReadsFirst", readsMode+"\nfunc TestReadsFirst"), "state(compile)" + spawner},
		{"a test whose helper restores a variable", repo.edit(stateTest, `"soft"`, `"hard"`), "state(TestBorrowsMode)" + spawner},
		{"that test starts to run in parallel", repo.edit(stateTest, `"soft")`, `"soft"); t.Parallel()`), "state(TestBorrowsMode,TestReadsMode,TestReadsPaused,TestSetsMode)" + spawner},
		{"a new test repeats an earlier one's write", repo.edit("roster/roster_test.go", "", `func TestAgain(t *testing.T) { add("a") }`), "roster(TestAdds,TestAgain)" + spawner},
		{"or what it set for the process", repo.edit("roster/roster_test.go", "", `func TestAgain(t *testing.T) { gob.RegisterName("a", struct{}{}) }`), "roster(TestAgain,TestPublishes)" + spawner},
		{"a helper stops restoring a variable", repo.edit(stateTest, "mode = was", "_ = was"), "state(TestBorrowsMode,TestReadsMode,TestReadsPaused,TestSetsMode)" + spawner},
		{"a test that set a variable is removed", repo.edit(stateTest, "func TestSetsMode", "func setsMode"), "state(TestBorrowsMode,TestReadsFirst,TestReadsMode,TestReadsPaused)" + spawner},
		{"a method stops changing a variable", repo.edit(state, "delete(r.names, name)", ""), "state(TestPlugins,TestUnload)" + spawner},
		{"a test sets the environment", repo.edit("files/files_test.go", "{ Other() }", `{ os.Setenv("A", "b") }`), "files(TestOther,TestSelf)" + spawner},
	})
	const table, tableUsers = "table/table.go", "table(TestCases,TestDefault)"
	tell("an initialiser that only computes", repo, []story{
		{"is edited", repo.edit("table/table_test.go", "(3)", "(4)"), "table(TestCases)" + spawner},
		{"runs edited code", repo.edit(table, "n * scale", "n + scale"), tableUsers + spawner},
		{"runs it through a library", repo.edit("label/label.go", "low", "least"), "label(TestUsage)" + spawner},
		{"reads an edited variable", repo.edit(table, "= 2", "= 3"), tableUsers + spawner},
		{"does not reach the edit", repo.edit(table, "return nil", "return new(Limit)"), "table(TestRefuses)" + spawner},
		{"starts to write a variable", repo.edit(table, "return nil", "known[n] = true; return nil"), "table" + spawner},
		{"starts to reach one through another name", repo.edit(table, "return nil", "k := known; k[n] = true; return nil"), "table" + spawner},
		{"starts to call a function that does", repo.edit(table, "return nil", "Known(); return nil"), "table" + spawner},
		{"starts to call another package", repo.edit(table, "return nil", "flag.Parse(); return nil"), "table" + spawner},
		{"is handed a variable", repo.edit(table, "NewLimit(1)", "NewLimit(len(known))"), "table" + spawner},
	})
	const shapes = "shapes/shapes.go"
	tell("types", repo, []story{
		{"an interface gains a method", repo.edit(shapes, "Area() int }", "Area() int; Sides() int }"), "shapes(TestFramed,TestIsShape)" + spawner},
		{"one that errors.As tests for", repo.edit(shapes, "Code() int }", "Code() int; Hint() int }"), "shapes(TestFault)" + spawner},
		{"an interface loses its last", repo.edit(shapes, "interface{ Area() int }", "any"), "shapes(TestFramed,TestIsShape,TestMeasure)" + spawner},
		{"a new type with a common method", repo.edit(shapes, "", `type Dot int; func (Dot) String() string { return "" }`), "shapes(compile)" + spawner},
		{"a new name for an old type, with a method", repo.edit(shapes, "", `type Dot = Square; func (Dot) String() string { return "" }`), "shapes" + spawner},
		{"a method that an interface asks for", repo.edit(shapes, "", `func (Square) String() string { return "" }`), "shapes(TestMeasure)" + spawner},
		{"its name with another arity", repo.edit(shapes, "", `func (Framed) GoString(a, b, c int) {}`), "shapes(compile)" + spawner},
		{"a method that hides a promoted one", repo.edit(shapes, "", `func (Note) Grow(...int) (a, b, c int) { return }`), "shapes(TestNote)" + spawner},
		{"a method leaves an interface by its arity", repo.edit(shapes, "(Square) Area() int", "(Square) Area(a, b, c int) int"), "shapes(TestMeasure)" + spawner},
		{"any for interface{}", repo.edit(shapes, "interface{})", "any)"), "shapes(compile)" + spawner},
		{"a constraint in the newer syntax", repo.edit(shapes, "// +build !plan9", "//go:build !plan9 && !js\n// +build !plan9"), "shapes(compile)" + spawner},
		{"another constraint", repo.edit(shapes, "!js", "!aix"), "shapes(TestFault,TestFramed,TestIsShape,TestMeasure,TestNote)" + spawner},
	})
	t.Run("tests that wait run aside", func(t *testing.T) {
		t.Parallel()
		aside := func(dir string, edits tree) string {
			in := repo.change(t, edits)
			in.Map = recorded
			steps := mustSelect(t, in).Steps
			return fmt.Sprint(steps[slices.IndexFunc(steps, func(step proof.Step) bool { return step.Name == dir })].Aside)
		}
		if got := aside("slow", repo.edit("slow/slow.go", "150", "160")); strings.Count(got, "[Test") != 2 {
			t.Errorf("three tests that wait gave %s", got)
		}
		if got := aside("slow", repo.edit("slow/slow.go", "{ time", "{ naps++; time")); got != "[]" {
			t.Errorf("tests that share a variable gave %s", got)
		}
		if got := aside("doze", repo.edit("doze/doze.go", "return 10", "return 1")); strings.Count(got, "[TestDoze") != 2 || strings.Count(got, "Test") != 2 {
			t.Errorf("two free tests, and four that share state through code that is not edited, gave %s", got)
		}
	})
	t.Run("a package is lean if it is rebuilt and starts no process", func(t *testing.T) {
		t.Parallel()
		in := repo.change(t, repo.edit(calc, "too big", "huge").with(repo.edit("files/files.go", "4", "5")).with(tree{"Makefile": ""}))
		in.Map = recorded
		for _, step := range mustSelect(t, in).Steps {
			if step.Lean != (step.Name == "calc") {
				t.Errorf("got %+v", step)
			}
		}
	})
	t.Run("a package whose tests are embedded is not lean", func(t *testing.T) {
		t.Parallel()
		embedding := repo.with(tree{"sources.go": "package m\nimport \"embed\"\n//go:embed calc\nvar Sources embed.FS\n"})
		in := embedding.change(t, repo.edit(calc, "too big", "huge"))
		in.Map = recorded
		steps := mustSelect(t, in).Steps
		if step := steps[slices.IndexFunc(steps, func(step proof.Step) bool { return step.Name == "calc" })]; step.Lean || len(step.Only) == 0 {
			t.Errorf("got %+v", step)
		}
	})
	t.Run("a gate that shuffles", func(t *testing.T) {
		t.Parallel()
		shuffled := repo.with(repo.edit(".assay/contract.yaml", "runner: go", "runner: go, args: [-shuffle=on]"))
		in := shuffled.change(t, repo.edit(stateTest, `defer SetMode("plain"); `, "").with(repo.edit("slow/slow.go", "150", "160")))
		in.Map = newRecorder(t).record(t, shuffled, nil)
		plan := mustSelect(t, in)
		if got := steps(plan); !strings.Contains(got, "TestReadsFirst") || slices.ContainsFunc(plan.Steps, func(step proof.Step) bool { return step.Aside != nil }) {
			t.Errorf("got %+v", plan.Steps)
		}
	})
	tell("files", repo, []story{
		{"a golden file", repo.touch("files/testdata/golden"), "files(TestGolden)" + spawner},
		{"a file added to a listed folder", repo.touch("files/testdata/cases/2"), "files(TestList)" + spawner},
		{"a file read before any test", repo.touch("files/testdata/early"), "files" + spawner},
		{"a path that no literal shows", repo.touch("shared/key"), "files(TestSecret)" + spawner},
		{"a file that a library opens by a system call", repo.touch("raw/testdata/db"), "raw" + spawner},
		{"code that only a test's own child enters", repo.edit("files/files.go", "3", "5"), "files(TestSelf)" + spawner},
	})
	const workflow = ".github/workflows/test.yml"
	tell("a path with no owner", repo, []story{
		{"runs what may read it unseen", tree{"Makefile": "all:"}, "order(TestSecond) raw" + spawner},
		{"is not the first reason if the go line changes too", repo.edit("go.mod", "1.22", "1.23").with(tree{workflow: "on: push"}), "full/dependency_changed"},
		{"adds to what code selects", repo.edit(calc, "too big", "huge").with(tree{workflow: "on: push"}), "calc(TestBig) order(TestSecond) raw" + spawner},
	})
	for name, contract := range map[string]string{
		"another language":  "gates: [{name: unit, runner: go}, {name: py, runner: pytest}]",
		"its own ci effect": "gates: [{name: unit, runner: go}]\neffects: {ci: ['.github/**']}",
	} {
		tell("a workflow, under a contract with", repo.with(tree{".assay/contract.yaml": "version: 1\n" + contract}), []story{{name, tree{workflow: "on: push"}, "full/effect_requires_full"}})
	}
	drifted := repo.with(repo.edit(calc, "{ return min(a, b) }", "{ return Add(a, b) }"))
	tell("an old map", drifted, []story{
		{"runs the tests that have since taken new paths", drifted.edit(calc, "a + b", "b + a"), "app(TestSum) calc(TestAdd,TestLeast)" + spawner},
		{"still runs what undoes a change", tree{calc: repo[calc]}, "calc(TestLeast)" + spawner},
	})
	tell("other dependencies", repo.with(repo.edit("go.mod", "1.22", "1.23")), []story{
		{"make the map useless", repo.edit(calc, "a + b", "b + a"), "app calc files tool(compile) unsure"},
	})
	committed := repo.with(tree{impactmap.Path: string(recorded.Encode())})
	committed.tell(t, []story{{"a committed map", repo.edit(calc, "too big", "huge"), "calc(TestBig)" + spawner}})

	t.Run("recording again runs only what changed", func(t *testing.T) {
		t.Parallel()
		calm := repo.with(repo.edit("unsure/unsure_test.go", "t.Fail()", "", `exec.Command("true").Run()`, "_ = exec.ErrDot"))
		earlier, err := impactmap.Decode(recorded.Encode())
		if err != nil {
			t.Fatal(err)
		}
		for _, unit := range earlier.Gates["unit"].Units {
			unit.Shared.Enter("mark", 0)
		}
		again := recorder.record(t, calm, earlier)
		for dir, unit := range again.Gates["unit"].Units {
			// One package was edited, and in the other a test had failed.
			if kept := unit.Shared.Blocks["mark"] != nil; kept != (dir != "unsure" && dir != "order") {
				t.Errorf("the entry for %s was kept: %t", dir, kept)
			}
		}
		// With no other test to run, one shows that the packages start and that the gate can pass.
		for _, edits := range []tree{repo.edit(calc, `^\d+$`, `(`), repo.edit(calc, "", "// A note.")} {
			in := calm.change(t, edits)
			in.Map = again
			witnesses := 0
			for _, step := range mustSelect(t, in).Steps {
				if step.Why.Code == proof.CodeWitness && len(step.Only) == 1 && (step.Name == "calc" || step.Name == "app") {
					witnesses++
				} else if !step.CompileOnly {
					t.Errorf("unexpected step %+v", step)
				}
			}
			if witnesses != 1 {
				t.Errorf("got %d witnesses, want 1", witnesses)
			}
		}
	})
}
