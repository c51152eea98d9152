package runner

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/worker/sandbox"
)

// maxPatternBytes stays under the kernel's limit on one argument.
const maxPatternBytes = 100 << 10

// invocation runs each package's own selection through -exec, as -run is one pattern for all.
// A package that is only compiled is vetted as the full suite would, and -toolexec spares its link.
func (t *goTest) invocation(tree sandbox.Layers) (invocation, error) {
	g := t.gate
	var cases strings.Builder
	var unlinked []string
	for i, p := range t.batch.packages {
		if len(runPattern(p.Only)) > maxPatternBytes || g.HasGoFlag("exec") {
			t.batch.packages[i] = p.whole()
		}
	}
	taps := g.tapped(t.batch)
	for i, p := range t.batch.packages {
		switch folder := sandbox.Quote(path.Join(Root, p.Name)); {
		case p.CompileOnly:
			fmt.Fprintf(&cases, "%s) exit;;\n", folder)
			unlinked = append(unlinked, sandbox.Quote("link -o "+p.importPath+".test"))
		case len(p.Only) > 0 || taps[i] != "":
			fmt.Fprintf(&cases, "%s) %s%s;;\n", folder, tapScript(taps[i]), selectionScript(p, fmt.Sprint(exchangeRoot, "/aside-", i)))
		}
	}
	call := invocation{Dir: t.batch.dir, Env: t.batch.variables(), Time: buildAllowance + time.Duration(len(t.batch.packages))*min(g.Timeout, 1000*time.Hour)}
	words := []string{"go", "test", "-timeout=" + g.Timeout.String(), "-count=1"}
	var err error
	if call.Files, err = g.leanOverlay(tree, t.batch.packages); err != nil {
		return call, err
	}
	if len(call.Files) > 0 {
		words = append(words, "-overlay="+exchangeRoot+"/lean.json")
	}
	if g.run.Jobs > runtime.NumCPU() {
		words = append(words, fmt.Sprint("-p=", g.run.Jobs))
	}
	if cases.Len() > 0 {
		call.Files["select"] = []byte("test=$1; shift\ncase $PWD in\n" + cases.String() + "esac\nexec \"$test\" \"$@\"\n")
		words = append(words, "-exec=/bin/sh "+exchangeRoot+"/select")
	}
	if len(unlinked) > 0 && !g.HasGoFlag("toolexec") {
		call.Files["tool"] = []byte(`case "${1##*/} $2 $TOOLEXEC_IMPORTPATH" in ` + strings.Join(unlinked, "|") + `) : > "$3"; exit;; esac; exec "$@"`)
		words = append(words, "-toolexec=/bin/sh "+exchangeRoot+"/tool")
	}
	// go takes a flag that it does not know as the end of the packages, so they come first.
	command := sandbox.Join(slices.Concat(words, []string{"-json"}, t.batch.arguments(), g.Args)...)
	if call.Script = t.batch.prebuild(); len(taps) > 0 {
		call.Script += command + awaitStragglers
	} else {
		call.Script += "exec " + command
	}
	return call, nil
}

// prebuild starts to compile, on a core that the test binary's build leaves idle, what its tests will ask go for.
// It only fills the build cache: a test that does not find its work done does it itself.
func (b goBatch) prebuild() string {
	early := b.with(slices.DeleteFunc(slices.Clone(b.packages), func(p goPackage) bool { return !p.Prebuild })...)
	if len(early.packages) == 0 {
		return ""
	}
	return sandbox.Join(append([]string{"go", "list", "-export"}, early.arguments()...)...) + " >/dev/null 2>&1 &\n"
}

func runPattern(tests []string) string {
	quoted := make([]string, len(tests))
	for i, name := range tests {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}

// selectionScript runs $test on a package's selection. What the processes of
// its Aside print follows the first one's output, so that go sees one stream.
func selectionScript(p goPackage, output string) string {
	run := func(tests []string) string {
		return `"$test" ` + sandbox.Quote("-test.run="+runPattern(tests)) + ` "$@"`
	}
	switch {
	case len(p.Only) == 0:
		return ""
	case len(p.Aside) == 0:
		return "exec " + run(p.Only)
	}
	var start, end strings.Builder
	for i, tests := range p.Aside {
		fmt.Fprintf(&start, `%s >%s-%d 2>&1 & aside%[3]d=$!; `, run(tests), output, i)
		fmt.Fprintf(&end, `wait $aside%d || status=1; cat %s-%[1]d; `, i, output)
	}
	// -test.skip would also skip what a test runs through testing.RunTests with a matcher of its own.
	aside := slices.Sorted(slices.Values(slices.Concat(p.Aside...)))
	rest := slices.DeleteFunc(slices.Clone(p.Only), func(name string) bool { _, found := slices.BinarySearch(aside, name); return found })
	return start.String() + run(rest) + "; status=$?; " + end.String() + "exit $status"
}
