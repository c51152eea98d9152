package runner_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

// withRest plans the files of gate "t", and then all the others that its tool finds.
func withRest(names ...string) []proof.Step {
	all := steps("t", append(names, proof.Rest)...)
	all[len(names)].Except = names
	return all
}

// counts requires a unit's tally.
func (p *project) counts(unit proof.UnitResult, passed, failed int, skipped string) {
	p.t.Helper()
	if unit.TestsPassed != passed || unit.TestsFailed != failed || strings.Join(unit.Skipped, ",") != skipped {
		p.t.Fatalf("%s: %d passed, %d failed, skipped %q\n%s", unit.Unit, unit.TestsPassed, unit.TestsFailed, unit.Skipped, p.log(unit))
	}
}

// reproduces runs a failure's command as a person would, and returns what it printed.
func (p *project) reproduces(failure proof.Failure) string {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), "sh", "-c", "export NO_COLOR=1; "+strings.Replace(failure.Reproduce, "npx ", "", 1))
	command.Dir = p.Dir
	output, err := command.CombinedOutput()
	if err == nil {
		p.t.Fatalf("%s passed:\n%s", failure.Reproduce, output)
	}
	return string(output)
}

func TestPytestReportsEachTest(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "pytest")
	p := newProject(t, "gates: [{name: t, runner: pytest, dir: api, env: {PYTHONPATH: src}}]", files{
		"api/pytest.ini":        "[pytest]\naddopts = --doctest-modules\ntestpaths = src tests named.py\nnorecursedirs = old\n",
		"api/named.py":          "def test_named(): pass\n",
		"api/src/shop.py":       "'''\n>>> 1 + 1\n2\n'''\n",
		"api/tests/__init__.py": "",
		"api/tests/test_good.py": `import os, pytest, shop, subprocess, sys
def test_a_child_finds_the_source(): subprocess.check_call([sys.executable, "-c", "import shop"], cwd="/")
@pytest.mark.skip
def test_later(): pass
`,
		"api/tests/test_bad é'.py": `import pytest
class TestTax:
    @pytest.mark.parametrize("rate", ["fine", "a b::$c"])
    def test_rate(self, rate):
        print("own output of", rate)
        assert rate == "fine"
`,
		"api/tests/test_broken.py":   "import missing_module\n",
		"api/tests/test_teardown.py": "import pytest\n@pytest.fixture\ndef f():\n    yield\n    raise OSError('late')\ndef test_it(f): pass\n",
		"api/tests/test_quits.py":    "import pytest\ndef test_first(): pass\ndef test_quits(): pytest.exit('enough', 0)\ndef test_never(): assert False\n",
		"api/tests/test_dies.py":     "import os\ndef test_dies(): os._exit(0)\n",
		"api/tests/old/test_old.py":  "assert False\n",
	})
	units := p.run(withRest("api/tests/test_good.py", "api/tests/test_bad é'.py", "api/tests/test_broken.py",
		"api/tests/test_teardown.py", "api/tests/test_quits.py", "api/tests/test_dies.py", "api/tests/old/test_old.py")...)
	good, bad, broken, teardown, quits, dies, uncollected, rest := units[0], units[1], units[2], units[3], units[4], units[5], units[6], units[7]

	p.want(good, proof.Passed, "")
	p.counts(good, 1, 0, "test_later")

	p.want(bad, proof.Failed, proof.CodeTestFailed)
	p.counts(bad, 1, 1, "")
	equal(t, bad.Failures[0].Test, "TestTax::test_rate[a b::$c]")
	contains(t, bad.Failures[0].Output, "own output of a b", "assert")
	contains(t, p.reproduces(bad.Failures[0]), "1 failed in")

	p.want(broken, proof.Failed, proof.CodeTestFailed)
	contains(t, broken.Failures[0].Output, "missing_module")
	p.counts(teardown, 0, 1, "")
	p.want(quits, proof.Failed, proof.CodeExitedEarly)
	p.want(dies, proof.Failed, proof.CodeExitedEarly)
	p.want(uncollected, proof.Empty, "")
	p.want(rest, proof.Passed, "")
	p.counts(rest, 2, 0, "")

	together := p.run(steps("t", "api/tests/test_good.py", "api/tests/old/test_old.py", "api/named.py")...)
	p.counts(together[0], 1, 0, "test_later")
	p.want(together[1], proof.Empty, "")
	p.counts(together[2], 1, 0, "")
	equal(t, together[0].Log, together[2].Log)
}

func TestJestAndVitestReportEachTest(t *testing.T) {
	t.Parallel()
	for tool, config := range map[string]files{
		"jest":   {"web/jest.config.js": `module.exports = {testMatch: ["**/*.test.js", "**/*.check.js"], testPathIgnorePatterns: ["/old/"], transform: {}}`},
		"vitest": {"web/vitest.config.mjs": `export default {test: {globals: true, include: ["**/*.{test,check}.js"], exclude: ["old/**"]}}`},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, tool)
			p := newProject(t, "gates: [{name: t, runner: "+tool+", dir: web}]", config)
			p.commit(files{
				"web/package.json":       "{}",
				"web/a.test.js":          `test("good", () => {}); test.skip("later", () => {})`,
				"web/data.test.js":       `describe("tax", () => { test("fine", () => {}); test("it's (1+1)", () => expect(1 + 1).toBe(3)) })`,
				"web/broken [é].test.js": `throw new Error("cannot load")`,
				"web/old/a.test.js":      `throw new Error("not collected")`,
				"web/odd.check.js":       `test("found by the tool alone", () => {})`,
			})
			names := []string{"web/a.test.js", "web/old/a.test.js", "web/data.test.js", "web/broken [é].test.js"}
			request := p.request(withRest(names...)...)
			request.Jobs = 1
			units := p.do(request)
			good, uncollected, bad, broken, rest := units[0], units[1], units[2], units[3], units[4]

			p.want(good, proof.Passed, "")
			p.counts(good, 1, 0, "later")
			p.want(uncollected, proof.Empty, "")
			p.want(bad, proof.Failed, proof.CodeTestFailed)
			p.counts(bad, 1, 1, "")
			equal(t, bad.Failures[0].Test, "tax it's (1+1)")
			contains(t, bad.Failures[0].Output, "data.test.js:1")
			contains(t, p.reproduces(bad.Failures[0]), "1 failed", "1 skipped")
			p.want(broken, proof.Failed, proof.CodeTestFailed)
			contains(t, broken.Failures[0].Output, "cannot load")
			p.want(rest, proof.Passed, "")
			p.counts(rest, 1, 0, "")

			p.want(p.run(steps("t", "web/old/a.test.js")...)[0], proof.Empty, "")
		})
	}
}

func TestAFailureThatNoReportShowsFindsItsFile(t *testing.T) {
	t.Parallel()
	for tool, c := range map[string]struct {
		args, test string
		code       proof.Code
	}{
		"jest":   {"[--runInBand]", `test("quits", () => process.exit(0))`, proof.CodeExitedEarly},
		"vitest": {"[--globals]", `test("leaks", async () => { Promise.reject(new Error("stray")); await new Promise(r => setTimeout(r)) })`, proof.CodeTestFailed},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, tool)
			p := newProject(t, "gates: [{name: t, runner: "+tool+", args: "+c.args+"}]", files{
				"package.json": `{"jest": {"transform": {}}}`, "bad.test.js": c.test, "good.test.js": `test("good", () => {})`,
			})
			units := p.run(steps("t", "bad.test.js", "good.test.js")...)
			p.want(units[0], proof.Failed, c.code)
			p.want(units[1], proof.Passed, "")
		})
	}
}

func TestAProjectKeepsItsColoursAndLosesItsCoverageFloor(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "vitest")
	p := newProject(t, "gates: [{name: t, runner: vitest}]", files{
		"package.json":      "{}",
		"vitest.config.mjs": `export default {test: {globals: true, coverage: {enabled: true, thresholds: {lines: 100}}}}`,
		"a.test.js":         `test("may colour", () => expect(process.env.NO_COLOR).toBe(undefined))`,
	})
	p.want(p.run(steps("t", "a.test.js")...)[0], proof.Passed, "")
}

func TestAMissingTestToolIsNamed(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	p := newProject(t, "gates: [{name: t, runner: jest, run: no-such-jest}]", files{"a.test.js": ""})
	unit := p.run(steps("t", "a.test.js")...)[0]
	p.want(unit, proof.Failed, proof.CodeCommandMissing)
	contains(t, unit.Reason.Message, "no-such-jest")
}
