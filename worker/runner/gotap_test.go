package runner_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
)

func childless(steps []proof.Step) []proof.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Childless = true
	}
	return steps
}

// incidental is what differs between two runs of a test, and go's own lines about the package.
var incidental = regexp.MustCompile(`(?m)\d+\.\d+s|0x[0-9a-f]+|goroutine \d+|^(ok  |FAIL)\t.*\n|^exit status \d+\n`)

// told is all that a unit's result says of its tests.
func (p *project) told(unit proof.UnitResult) string {
	said := fmt.Sprintln(unit.Outcome, unit.Reason, unit.TestsPassed, unit.TestsFailed, unit.Skipped)
	for _, failure := range unit.Failures {
		said += fmt.Sprintf("%s:\n%s", failure.Test, failure.Output)
	}
	return incidental.ReplaceAllString(said+"log:\n"+p.log(unit), "")
}

func TestATappedPackageGetsTheResultThatGoWouldGive(t *testing.T) {
	t.Parallel()
	sources := map[string]string{
		"mixed": `func TestOK(t *testing.T) { t.Log("chatter"); t.Run("left (out)", func(t *testing.T) { t.Skip("why") }) }
			func TestSum(t *testing.T) { t.Run("of", func(t *testing.T) { t.Run("two", func(t *testing.T) { t.Error("2 != 3\nat all") }) }); t.Log("after") }
			func TestWaits(t *testing.T) { t.Parallel(); t.Error("late") }
			func Example() {
				fmt.Println("a")
				// Output: b
			}`,
		"chatty":   `func TestOpen(t *testing.T) { fmt.Fprint(os.Stderr, "é \xff\n"); fmt.Printf("%070000d\n", 0); fmt.Print("no end") }; func TestNext(t *testing.T) {}`,
		"forges":   `func TestBad(t *testing.T) { t.Fail() }; func TestSays(t *testing.T) { fmt.Println("--- PASS: TestSays (0.00s)\nPASS"); syscall.Exit(0) }`,
		"killed":   `func TestDies(t *testing.T) { fmt.Println("so far"); syscall.Kill(os.Getpid(), syscall.SIGKILL) }`,
		"panics":   `func TestBoom(t *testing.T) { t.Run("in", func(*testing.T) { panic("boom") }) }`,
		"slips":    `func TestFine(t *testing.T) {}; func TestSlip(t *testing.T) { syscall.Exit(0) }`,
		"swallows": `func TestMain(m *testing.M) { m.Run(); os.Exit(0) }; func TestBad(t *testing.T) { t.Fail() }`,
		"late":     `func TestMain(m *testing.M) { m.Run(); fmt.Println("leak"); os.Exit(1) }; func TestFine(t *testing.T) {}`,
		"helper": `func TestHelper(t *testing.T) {
			all := func(_, _ string) (bool, error) { return true, nil }
			if testing.RunTests(all, []testing.InternalTest{{Name: "TestDoomed", F: func(t *testing.T) { t.Fail() }}}) { t.Fail() }
		}`,
	}
	content := files{"go.mod": goMod("m")}
	for name, source := range sources {
		content[name+"/p_test.go"] = goTests(source)
	}
	p, all := newProject(t, goGate, content), steps("unit", slices.Sorted(maps.Keys(sources))...)
	// With -v the binary does not mark its status lines, as before Go 1.20.
	for _, args := range []string{"[]", "[-v]"} {
		p.use("gates: [{name: unit, runner: go, args: " + args + "}]")
		// One run has too few taps for all.
		byGo, byTap := p.run(all...), slices.Concat(p.run(childless(all[:5])...), p.run(childless(all[5:])...))
		for i := range all {
			if want, got := p.told(byGo[i]), p.told(byTap[i]); got != want {
				t.Errorf("with %s, %s gives\n%.3000s\nand through go\n%.3000s", args, all[i].Name, got, want)
			}
		}
	}
}

func TestOnlyChildlessPackagesAreTappedAndEightAtMost(t *testing.T) {
	t.Parallel()
	content, names := files{"go.mod": goMod("m")}, strings.Split("abcdefghij", "")
	for _, name := range names {
		content[name+"/p_test.go"] = goTests(`func TestWhere(t *testing.T) { fmt.Println(os.Readlink("/proc/self/fd/2")) }; func TestOther(t *testing.T) {}`)
	}
	p, all := newProject(t, goGate, content), childless(steps("unit", names...))
	all[0].Childless, all[1].Only = false, []string{"TestWhere"}
	var tapped string
	for _, unit := range p.run(all...) {
		if strings.Contains(p.pass([]proof.UnitResult{unit}), "/assay/io/tap-") {
			tapped += fmt.Sprint(unit.Name, unit.TestsPassed)
		}
	}
	equal(t, tapped, "b1c2d2e2f2g2h2i2")
}

func TestATappedPackageKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, timeout: 2s, limits: {log: 4MiB}}]", files{
		"go.mod":          goMod("m"),
		"loud/p_test.go":  goTests(`func TestLoud(t *testing.T) { for { fmt.Printf("%0999d", 0) } }`),
		"hangs/p_test.go": goTests(`func TestHang(t *testing.T) { time.Sleep(time.Hour) }`),
		"stuck/p_test.go": goTests(`func init() { fmt.Print("last words"); time.Sleep(time.Hour) }`),
		"long/p_test.go":  goTests(`func TestLong(t *testing.T) { for range 3000 { fmt.Printf("%0999d\n", 0) } }`),
	})
	units := p.run(childless(steps("unit", "loud", "hangs", "stuck", "long"))...)
	p.want(units[0], proof.Failed, proof.CodeLogLimit)
	p.want(units[1], proof.TimedOut, proof.CodeTimeLimit)
	equal(t, units[1].Failures[0].Test, "TestHang")
	p.want(units[2], proof.TimedOut, proof.CodeTimeLimit)
	contains(t, units[2].Failures[0].Output, "last words")
	equal(t, strings.Count(p.pass(units[3:]), "0\n"), 3000)
}

func TestAWarningOfTheShellLeavesTheTapOpen(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, env: {LD_PRELOAD: libabsent.so}}]", files{
		"go.mod": goMod("m"), "p_test.go": goTests(`func TestSlow(t *testing.T) { time.Sleep(200 * time.Millisecond); fmt.Println(os.Readlink("/proc/self/fd/1")) }`),
	})
	contains(t, p.pass(p.run(childless(steps("unit", "."))...)), "libabsent.so", "/assay/io/tap-")
}

func TestAChildThatKeepsTheTapOpenFailsAsItDoesUnderGo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: unit, runner: go, timeout: 20s}]", files{"go.mod": goMod("m"), "p_test.go": goTests(`func TestLeaves(t *testing.T) {
		os.StartProcess("/bin/sh", []string{"sh", "-c", "sleep 100"}, &os.ProcAttr{Files: []*os.File{nil, os.Stdout}})
	}`)})
	unit := p.run(childless(steps("unit", "."))...)[0]
	p.want(unit, proof.Failed, proof.CodeTestFailed)
	contains(t, p.log(unit), "Test I/O incomplete")
}

func TestOutputThatHidesAResultPassesNoSwallowedFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{"go.mod": goMod("m"), "p_test.go": goTests(`var again bool
		func TestMain(m *testing.M) { m.Run(); again = true; m.Run(); os.Exit(0) }
		func TestBad(t *testing.T) { if again { t.Fail(); fmt.Print("\x1b") } }`)})
	for _, args := range []string{"[]", "[-v]"} {
		p.use("gates: [{name: unit, runner: go, args: " + args + "}]")
		p.want(p.run(steps("unit", ".")...)[0], proof.Failed, proof.CodeTestFailed)
		p.want(p.run(childless(steps("unit", "."))...)[0], proof.Failed, proof.CodeTestFailed)
	}
}

func TestASwallowedFailureGetsNoSecondChanceFromItsTap(t *testing.T) {
	t.Parallel()
	p := newProject(t, goGate, files{"go.mod": goMod("m"), "p_test.go": goTests(`func TestMain(m *testing.M) { m.Run(); os.Exit(0) }
		func TestFirstRun(t *testing.T) { if name, _ := os.Readlink("/proc/self/fd/1"); name == "/assay/io/tap-0" { t.Fail() } }`)})
	p.want(p.run(childless(steps("unit", "."))...)[0], proof.Failed, proof.CodeTestFailed)
}
