package runner_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/runner"
)

const goGate = "gates: [{name: unit, runner: go}]\n"

func goMod(name string) string { return "module " + name + "\n\ngo 1.22\n" }

// goTests is a test file of package p that may use fmt, os, syscall and time.
func goTests(code string) string {
	return "package p\nimport (\"fmt\"; \"os\"; \"syscall\"; \"testing\"; \"time\")\n" +
		"var _, _, _, _, _ = fmt.Sprint, os.Exit, syscall.Exit, testing.Short, time.Sleep\n" + code + "\n"
}

func TestGoPackagesGetTheirOwnVerdicts(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{
		"go.mod":             goMod("example.com/m"),
		"root_test.go":       goTests(`func TestA(t *testing.T) {}; func TestB(t *testing.T) { t.Skip() }`),
		"red/p_test.go":      goTests(`func TestOK(t *testing.T) { t.Log("chatter") }; func TestSum(t *testing.T) { t.Run("of two", func(t *testing.T) { t.Error("2 != 3") }) }`),
		"untested/p.go":      "package p",
		"tools/p.go":         "//go:build tools\n\npackage p",
		"needstools/p.go":    "package p\nimport _ \"example.com/m/tools\"",
		"broken/p.go":        "package p\nvar X int = \"\"",
		"panics/p_test.go":   goTests(`func TestBoom(t *testing.T) { panic("boom") }`),
		"exits/p_test.go":    goTests(`func TestExit(t *testing.T) { os.Exit(0) }`),
		"slips/p_test.go":    goTests(`func TestSlip(t *testing.T) { syscall.Exit(0) }`),
		"swallows/p_test.go": goTests(`func TestMain(m *testing.M) { m.Run(); os.Exit(0) }; func TestBad(t *testing.T) { t.Fail() }`),
		"idle/p_test.go":     goTests(`func TestMain(m *testing.M) { os.Exit(0) }; func TestBad(t *testing.T) { t.Fail() }`),
	})
	units := p.run(steps("unit", ".", "red", "untested", "tools", "needstools", "broken", "panics", "exits", "slips", "swallows", "idle", "absent")...)

	p.pass(units[:1])
	equal(t, fmt.Sprint(units[0].TestsPassed, units[0].Skipped), "1 [TestB]")
	p.want(units[1], proof.Failed, proof.CodeTestFailed)
	equal(t, fmt.Sprint(units[1].TestsPassed, units[1].TestsFailed, len(units[1].Failures)), "1 1 1")
	failure := units[1].Failures[0]
	equal(t, failure.Test, "TestSum/of_two")
	equal(t, failure.Reproduce, "go test -count=1 -run '^(TestSum)$' ./red")
	contains(t, failure.Output, "2 != 3")
	equal(t, strings.Contains(failure.Output, "chatter"), false)
	p.want(units[2], proof.Empty, "")
	p.want(units[3], proof.Empty, "")
	p.want(units[4], proof.Failed, proof.CodeBuildFailed)
	p.want(units[5], proof.Failed, proof.CodeBuildFailed)
	contains(t, units[5].Reason.Message, "broken/p.go:2")
	contains(t, units[6].Failures[0].Test+units[6].Failures[0].Output, "TestBoom", "panic: boom")
	contains(t, units[7].Failures[0].Test+units[7].Failures[0].Output, "TestExit", "os.Exit(0)")
	p.want(units[8], proof.Failed, proof.CodeExitedEarly)
	p.want(units[9], proof.Failed, proof.CodeTestFailed)
	p.want(units[10], proof.Empty, "")
	p.want(units[11], proof.Failed, proof.CodeBuildFailed)
}

func TestATestMayRunFailingTestsOnPurpose(t *testing.T) {
	t.Parallel()
	const helperTest = `func TestHelper(t *testing.T) {
		all := func(_, _ string) (bool, error) { return true, nil }
		if testing.RunTests(all, []testing.InternalTest{{Name: "TestDoomed", F: func(t *testing.T) { t.Fail() }}}) { t.Fail() }
	}`
	p := newProject(t, goGate, files{
		"go.mod":             goMod("m"),
		"helper/p_test.go":   goTests(helperTest),
		"swallows/p_test.go": goTests(helperTest + `; func TestMain(m *testing.M) { m.Run(); os.Exit(0) }; func TestBad(t *testing.T) { t.Fail() }`),
		"twice/p_test.go":    goTests(`var again bool; func TestMain(m *testing.M) { m.Run(); again = true; m.Run() }; func TestFirst(t *testing.T) { if !again { t.Fail() } }`),
		"forges/p_test.go":   goTests(`func TestBad(t *testing.T) { t.Fail() }; func TestSays(t *testing.T) { fmt.Println("PASS"); syscall.Exit(0) }`),
	})
	units := p.run(steps("unit", "helper", "swallows", "twice", "forges")...)

	p.pass(units[:1])
	equal(t, fmt.Sprint(units[0].TestsPassed, units[0].TestsFailed), "1 0")
	p.want(units[1], proof.Failed, proof.CodeTestFailed)
	p.want(units[2], proof.Failed, proof.CodeTestFailed)
	equal(t, units[3].Outcome, proof.Failed)
}

func TestASubsetRunsAloneAndItsFailureIsConfirmedOnTheWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{
		"go.mod":             goMod("m"),
		"narrow/p_test.go":   goTests(`func TestA(t *testing.T) {}; func TestAB(t *testing.T) { t.Fail() }`),
		"sociable/p_test.go": goTests(`var ready bool; func TestFirst(t *testing.T) { ready = true }; func TestA(t *testing.T) { if !ready { t.Fail() } }`),
		"red/p_test.go":      goTests(`func TestA(t *testing.T) { t.Fail() }`),
		"other/p_test.go":    goTests(`func TestB(t *testing.T) {}`),
	})
	plan := steps("unit", "narrow", "sociable", "other", "red")
	for i := range plan {
		plan[i].Only = []string{"TestA"}
	}
	units := p.run(plan...)

	p.pass(units[:3])
	equal(t, fmt.Sprint(units[0].Only, units[1].Only, units[1].TestsPassed, units[1].Earlier, units[2].Only), "[TestA] [] 2 [] []")
	p.want(units[3], proof.Failed, proof.CodeTestFailed)
}

func TestAKnownFailureNeedsNoRunOfTheWhole(t *testing.T) {
	t.Parallel()
	const known = `func TestA(t *testing.T) { t.Run("sub", func(t *testing.T) { t.Fail() }) }; func TestC(t *testing.T) {};`
	p := newProject(t, goGate, files{
		"go.mod":          goMod("m"),
		"known/p_test.go": goTests(known + `func TestB(t *testing.T) {}`),
		"more/p_test.go":  goTests(known + `func TestB(t *testing.T) { t.Fail() }`),
		"heals/p_test.go": goTests(`func TestA(t *testing.T) { if os.Args[1] == "-test.run=^(TestA)$" { t.Fail() } }; func TestB(t *testing.T) {}`),
	})
	plan := steps("unit", "known", "more", "heals")
	for i := range plan {
		plan[i].Only, plan[i].Broken = []string{"TestA", "TestB"}, []string{"TestA"}
	}
	units := p.run(plan[:2]...)

	p.want(units[0], proof.Failed, proof.CodeTestFailed)
	p.want(units[1], proof.Failed, proof.CodeTestFailed)
	equal(t, fmt.Sprint(units[0].Only, units[0].TestsPassed, units[1].Only, units[1].TestsFailed), "[TestA TestB] 1 [] 2")

	plan[2].Aside = [][]string{{"TestB"}}
	retried := p.request(plan[2])
	retried.Attempts = 2
	units = p.do(retried)
	p.pass(units)
	equal(t, fmt.Sprint(units[0].Only, len(units[0].Earlier)), "[] 1")
}

func TestTestsSetAsideRunBesideTheRestAndTheirFailuresAreConfirmed(t *testing.T) {
	t.Parallel()
	// Each of the two waits for the other, so they pass only side by side.
	const meeting = `func meet(t *testing.T, mine, theirs string) {
		os.WriteFile(mine, nil, 0o600)
		for _, err := os.Stat(theirs); err != nil; _, err = os.Stat(theirs) { time.Sleep(time.Millisecond) }
		time.Sleep(200 * time.Millisecond)
	}
	func TestA(t *testing.T) { meet(t, "a", "b") }; func TestB(t *testing.T) { meet(t, "b", "a") }; func TestC(t *testing.T) {}`
	const lock = `func locked() bool { _, err := os.OpenFile("lock", os.O_CREATE|os.O_EXCL, 0o600); return err != nil };`
	p := newProject(t, goGate, files{
		"go.mod":          goMod("m"),
		"meets/p_test.go": goTests(meeting),
		"nests/p_test.go": goTests(`func TestB(t *testing.T) {}; func TestA(t *testing.T) {
			ran := false
			testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "TestInner", F: func(*testing.T) { ran = true }}})
			if !ran { t.Fail() }
		}`),
		"clashes/p_test.go": goTests(lock + `var taken = locked(); func TestA(t *testing.T) { if taken { t.Fail() } }; func TestB(t *testing.T) { TestA(t) }`),
		"yields/p_test.go":  goTests(lock + `func TestMain(m *testing.M) { if !locked() { m.Run() } }; func TestA(t *testing.T) {}; func TestB(t *testing.T) {}`),
		"red/p_test.go":     goTests(`func TestA(t *testing.T) {}; func TestB(t *testing.T) { t.Fail() }`),
		"slips/p_test.go":   goTests(`func TestA(t *testing.T) { syscall.Exit(0) }; func TestB(t *testing.T) {}`),
	})
	plan := steps("unit", "meets", "nests", "clashes", "yields", "red", "slips")
	for i := range plan {
		plan[i].Only, plan[i].Aside = []string{"TestA", "TestB"}, [][]string{{"TestB"}}
	}
	var doubted []string
	request := p.request(plan...)
	request.Progress = func(event runner.Event) {
		if event.Doubt != "" {
			doubted = append(doubted, event.Unit.Name)
		}
	}
	units := p.do(request)

	p.pass(units[:4])
	equal(t, fmt.Sprint(slices.Sorted(slices.Values(doubted))), "[clashes red slips yields]")
	equal(t, fmt.Sprint(units[0].TestsPassed, units[2].TestsPassed, units[3].TestsPassed), "2 2 2")
	equal(t, units[0].TestMillis >= 400, true)
	p.want(units[4], proof.Failed, proof.CodeTestFailed)
	p.want(units[5], proof.Failed, proof.CodeExitedEarly)
}

func TestALimitThatOnlyTestsSetAsideBreakIsNoFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, limits: {memory: 700MiB}}]", files{
		"go.mod": goMod("m"),
		"p_test.go": goTests(`var held = make([]byte, 400<<20)
		func TestA(t *testing.T) {
			for i := 0; i < len(held); i += 1024 { held[i] = 1 }
			for os.Args[1] == "-test.run=^(TestA)$" || os.Args[1] == "-test.run=^(TestB)$" { time.Sleep(time.Second) }
		}
		func TestB(t *testing.T) { TestA(t) }`),
	})
	plan := steps("unit", ".")
	plan[0].Only, plan[0].Aside = []string{"TestA", "TestB"}, [][]string{{"TestB"}}
	units := p.run(plan...)

	p.pass(units)
	equal(t, fmt.Sprint(units[0].TestsPassed, units[0].Earlier), "2 []")
}

func TestAPrebuiltPackageReachesTheCacheThatItsTestsUse(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, timeout: 1m}]", files{
		"go.mod": goMod("m"), "early/p.go": "package p\nfunc Early() {}", "idle/p_test.go": goTests(`func TestA(t *testing.T) {}`),
		// go list builds nothing, so only the prebuild can end this test.
		"early/p_test.go": `package p; import ("os/exec"; "testing"; "time")
		func TestA(t *testing.T) {
			for stale := []byte{}; string(stale) != "false\n"; time.Sleep(50 * time.Millisecond) {
				stale, _ = exec.Command("go", "list", "-f", "{{.Stale}}").Output()
			}
		}`,
	})
	plan := steps("unit", "early", "idle")
	plan[0].Prebuild, plan[1].CompileOnly = true, true
	units := p.run(plan...)

	p.pass(units[:1])
	equal(t, fmt.Sprint(units[1].Outcome.Green(), units[1].TestMillis), "true 0")
}

func TestALeanPackageIsCheckedWholeAndLinksOnlyWhatRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{
		"go.mod":             goMod("m"),
		"unlinked/p_test.go": "\ufeff" + goTests(`func TestA(t *testing.T) {}; func TestB(t *testing.T) { absent() }; func absent()`), "unlinked/p.s": "",
		"placed/p_test.go": "//go:build linux\n\npackage p\nimport (\"runtime\"; \"testing\")\nfunc TestB(t *testing.T) {}\n" +
			`func TestA(t *testing.T) { _, file, line, _ := runtime.Caller(0); t.Log(file, line) }`,
		"placed/q_test.go":   "//go:build plan9\n\npackage p\nfunc TestC(t *testing.T) { absent() }",
		"calls/p_test.go":    goTests(`func TestB(t *testing.T) { t.Fail() }`),
		"calls/q_test.go":    "package p_test\nimport (p \"m/calls\"; \"testing\")\nfunc TestA(t *testing.T) { p.TestB(t) }",
		"mistyped/p_test.go": goTests("func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { var _ int = \"\" }"),
		"vetted/p_test.go":   goTests("func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { t.Logf(\"%d\", \"\") }"),
	})
	plan := steps("unit", "unlinked", "placed", "calls", "mistyped", "vetted")
	for i := range plan {
		plan[i].Only, plan[i].Lean = []string{"TestA"}, true
	}
	units := p.run(plan...)

	contains(t, p.pass(units[:2]), runner.Root+"/placed/p_test.go 6")
	p.want(units[2], proof.Failed, proof.CodeTestFailed)
	for _, unit := range units[3:] {
		p.want(unit, proof.Failed, proof.CodeBuildFailed)
		contains(t, unit.Reason.Message, "build: "+unit.Name+"/p_test.go:5:")
	}
}

func TestVetTakesALeanFileForATestFile(t *testing.T) {
	t.Parallel()
	const tests = "func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) {}\n"
	p := newProject(t, goGate, files{
		"go.mod":            goMod("m"),
		"debug/p_test.go":   "//go:debug panicnil=1\n" + goTests(tests),
		"example/p_test.go": goTests(tests + "func ExampleGone() {}"),
	})
	plan := steps("unit", "debug", "example")
	for i := range plan {
		plan[i].Only, plan[i].Lean = []string{"TestA"}, true
	}
	units := p.run(plan...)

	p.pass(units[:1])
	p.want(units[1], proof.Failed, proof.CodeBuildFailed)
	contains(t, units[1].Reason.Message, "example/p_test.go:6:")
}

func TestCompileOnlyBuildsAndVetsTestsAndLinksNone(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, args: [-shuffle, 'on', -tags, extra]}]", files{
		"go.mod":             goMod("m"),
		"fine/p_test.go":     goTests(`func init() { panic("ran") }`),
		"tools/p.go":         "//go:build tools\n\npackage p",
		"badtest/p_test.go":  "package p_test\nvar X int = \"\"",
		"tagged/p.go":        "//go:build extra\n\npackage p\nvar X int = \"\"",
		"user/p.go":          "package p\nimport _ \"m/tagged\"",
		"unlinked/p_test.go": goTests(`func TestA(t *testing.T) { absent() }; func absent()`), "unlinked/p.s": "",
		"vetted/p.go": "package p\nimport \"fmt\"\nvar X = fmt.Sprintf(\"%d\", \"text\")",
	})
	plan := steps("unit", "fine", "tools", "unlinked", "badtest", "tagged", "user", "vetted", "absent")
	for i := range plan {
		plan[i].CompileOnly = true
	}
	units := p.run(plan...)

	for _, unit := range units[:3] {
		p.want(unit, proof.Empty, "")
	}
	for _, unit := range units[3:] {
		p.want(unit, proof.Failed, proof.CodeBuildFailed)
	}
	contains(t, units[3].Failures[0].Output, "badtest/p_test.go:2")
}

func TestWorkspacesAndNestedModules(t *testing.T) {
	t.Parallel()
	passing := goTests(`func TestA(t *testing.T) {}`)
	p := newProject(t, goGate, files{
		"work/go.work":  "go 1.22\nuse (\n./a\n./b\n)\n",
		"work/a/go.mod": goMod("example.com/a"), "work/a/p.go": "package p\nimport _ \"example.com/b/sub\"", "work/a/p_test.go": passing,
		"work/b/go.mod": goMod("example.com/b"), "work/b/sub/p.go": "package p",
		"work/out/go.mod": goMod("example.com/out"), "work/out/p_test.go": passing,
		"go.mod": goMod("example.com/top"), "odd dir/go.mod": goMod("example.com/nested"), "odd dir/deep/p_test.go": passing,
	})
	units := p.run(steps("unit", "work/a", "work/out", "odd dir/deep", "work/b/sub")...)

	p.pass(units[:3])
	p.want(units[3], proof.Empty, "")
	equal(t, units[1].Command, "cd work/out && GOWORK=off go test -count=1 .")
	equal(t, units[2].Command, "cd 'odd dir' && go test -count=1 ./deep")
}

func TestOneFailingGoTestInFiftyMegabytesIsNamedWithItsOwnOutput(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{"go.mod": goMod("m"), "p_test.go": goTests(`
func noise() { for range 25_000 { fmt.Printf("%0999d\n", 0) } }
func TestBefore(t *testing.T) { noise() }
func TestNeedle(t *testing.T) { t.Error("the needle") }
func TestAfter(t *testing.T) { noise() }`)})
	unit := p.run(steps("unit", ".")...)[0]

	equal(t, len(unit.Failures), 1)
	equal(t, unit.Failures[0].Test, "TestNeedle")
	contains(t, unit.Failures[0].Output, "the needle")
	if len(unit.Failures[0].Output) > 200 || len(p.log(unit)) < 50e6 {
		t.Fatalf("the excerpt has %d bytes and the log %d", len(unit.Failures[0].Output), len(p.log(unit)))
	}
}

func TestAPackageIsBlamedAloneForWhatItsBatchSuffered(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, timeout: 2s, limits: {log: 1MiB}}]", files{
		"go.mod":            goMod("m"),
		"hangs/p_test.go":   goTests(`func TestHang(t *testing.T) { time.Sleep(time.Hour) }`),
		"stuck/p_test.go":   goTests(`func init() { time.Sleep(time.Hour) }`),
		"loud/p_test.go":    goTests(`func TestLoud(t *testing.T) { for { fmt.Printf("%0999d\n", 0) } }`),
		"rewrite/p_test.go": goTests(`func TestUpdate(t *testing.T) { os.WriteFile("golden", []byte("new"), 0o644) }`), "rewrite/golden": "old",
		"fine/p_test.go": goTests(`func TestA(t *testing.T) {}`),
	})
	units := p.run(steps("unit", "loud", "hangs", "stuck", "fine")...)
	p.want(units[0], proof.Failed, proof.CodeLogLimit)
	p.want(units[1], proof.TimedOut, proof.CodeTimeLimit)
	equal(t, units[1].Failures[0].Test, "TestHang")
	p.want(units[2], proof.TimedOut, proof.CodeTimeLimit)
	p.pass(units[3:])

	units = p.run(steps("unit", "fine", "rewrite")...)
	p.pass(units[:1])
	p.want(units[1], proof.Failed, proof.CodeTreeModified)
}

func TestARedPackageIsRetriedAtOnceAndStopsItsBatch(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{
		"go.mod":         goMod("m"),
		"red/p_test.go":  goTests(`func TestA(t *testing.T) { t.Fail() }`),
		"slow/p_test.go": goTests(`func TestA(t *testing.T) { time.Sleep(time.Hour) }`),
	})
	request := p.request(steps("unit", "red", "slow")...)
	request.KeepGoing, request.Attempts = false, 2
	var finals []bool
	request.Progress = func(event runner.Event) {
		if event.Attempt != nil {
			finals = append(finals, event.Final)
		}
	}
	units := p.do(request)

	p.want(units[0], proof.Failed, proof.CodeTestFailed)
	p.want(units[1], proof.NotRun, "")
	equal(t, slices.Equal(finals, []bool{false, true}), true)
}

func TestAGoGateSaysThatItCompilesUntilItIsDone(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{"go.mod": goMod("m"), "a/p_test.go": goTests(`func TestA(t *testing.T) {}`)})
	request := p.request(steps("unit", "a")...)
	var chore, atStart runner.Chore
	request.Progress = func(event runner.Event) {
		if chore = cmp.Or(event.Chore, chore); event.Started {
			atStart = chore
		}
	}
	p.pass(p.do(request))
	equal(t, atStart, runner.Compiling)
	equal(t, chore, runner.Idle)
}

func TestAModuleThatGoCannotLoadFailsEveryPackage(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{"go.mod": goMod("m") + "nonsense\n", "a/p.go": "package p", "b/p.go": "package p"})
	for _, unit := range p.run(steps("unit", "a", "b")...) {
		p.want(unit, proof.Failed, proof.CodeBuildFailed)
		contains(t, unit.Failures[0].Output, "nonsense")
	}
}
