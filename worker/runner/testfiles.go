package runner

import (
	"embed"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// pytest, jest and vitest each find the suite as the project configures it. A
// hook then keeps the planned files, so one that the tool would not collect
// runs nothing, and one that the selector did not list falls to proof.Rest.

//go:embed hooks/*.py hooks/*.cjs hooks/*.mjs
var hooks embed.FS

const (
	selectionFile = "selection.json"
	reportFile    = "report.json"
	reportPath    = exchangeRoot + "/" + reportFile
)

// fileTool is how to drive a tool whose units are test files.
type fileTool struct {
	hooks []string
	// programs is the folder, in the gate's or one above, where a bootstrap installs the tool.
	programs string
	// lead comes before the gate's arguments, and flags after them.
	lead, flags []string
	// noCoverage goes with a gate that does not ask for coverage: no unit could meet the suite's floor.
	noCoverage []string
	// launcher starts an installed tool from a person's shell.
	launcher string
	// focus gives the arguments that run one file, or one test of it.
	focus func(file, title string) []string
}

var fileTools = map[contract.Runner]fileTool{
	contract.Pytest: {
		hooks: []string{"assay_pytest.py"}, programs: ".venv/bin",
		flags: []string{"-p", "assay_pytest"},
		focus: func(file, title string) []string { return []string{strings.TrimSuffix(file+"::"+title, "::")} },
	},
	contract.Jest: {
		hooks: []string{"sequencer.cjs"}, programs: "node_modules/.bin", launcher: "npx ",
		flags:      []string{"--ci", "--watchman=false", "--passWithNoTests", "--json", "--outputFile=" + reportPath, "--testSequencer=" + exchangeRoot + "/sequencer.cjs"},
		noCoverage: []string{"--coverage=false"},
		focus:      func(file, title string) []string { return append([]string{"--runTestsByPath", file}, titled(title)...) },
	},
	contract.Vitest: {
		hooks: []string{"sequencer.cjs", "vitest.mjs"}, programs: "node_modules/.bin", launcher: "npx ", lead: []string{"run"},
		flags:      []string{"--no-color", "--passWithNoTests", "--reporter=default", "--reporter=json", "--reporter=" + exchangeRoot + "/vitest.mjs", "--outputFile.json=" + reportPath},
		noCoverage: []string{"--no-coverage"},
		focus:      func(file, title string) []string { return append([]string{file}, titled(title)...) },
	},
}

func titled(title string) []string {
	if title == "" {
		return nil
	}
	return []string{"--testNamePattern=" + regexp.QuoteMeta(title) + "$"}
}

// fileSelection tells a hook which files to keep, by their paths in the sandbox.
type fileSelection struct {
	Only   []string `json:"only"`
	Rest   bool     `json:"rest"`
	Except []string `json:"except"`
}

func selectionOf(steps []proof.Step) fileSelection {
	selection := fileSelection{Only: []string{}, Except: []string{}}
	for _, step := range steps {
		if step.Name != proof.Rest {
			selection.Only = append(selection.Only, path.Join(Root, step.Name))
			continue
		}
		selection.Rest = true
		for _, name := range step.Except {
			selection.Except = append(selection.Except, path.Join(Root, name))
		}
	}
	return selection
}

// testFileTrial runs one test file, or the rest.
func testFileTrial(g *gateRun, step proof.Step) (trial, error) {
	call, err := g.testFiles([]proof.Step{step})
	command := g.reproduceFile(step.Name, "")
	return trial{invocation: call, Command: command, Read: func(done *execution, attempt *proof.Attempt) error {
		files, err := readFileReport(done)
		if err == nil {
			g.countFiles(step, files, attempt)
		} else if attempt.Outcome.Green() {
			attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeExitedEarly, "%s exited with status 0 before it reported its tests: %v", g.Runner, err)
		}
		return nil
	}}, err
}

// testFiles is one start of the gate's tool, for these steps.
func (g *gateRun) testFiles(steps []proof.Step) (invocation, error) {
	tool := fileTools[g.Runner]
	call := invocation{Files: map[string][]byte{selectionFile: proof.Encode(selectionOf(steps))}}
	for _, name := range tool.hooks {
		content, err := hooks.ReadFile("hooks/" + name)
		if err != nil {
			return call, err
		}
		call.Files[name] = content
	}
	if g.Runner == contract.Pytest {
		call.Env = append(call.Env, "PYTHONPATH="+strings.TrimPrefix(g.Env["PYTHONPATH"]+":"+exchangeRoot, ":"))
	}
	var programs string
	for dir := path.Join(Root, g.Dir); strings.HasPrefix(dir, Root); dir = path.Dir(dir) {
		programs += path.Join(dir, tool.programs) + ":"
	}
	args := slices.Concat(tool.lead, g.Args, tool.flags)
	if !slices.ContainsFunc(g.Args, func(arg string) bool { return strings.Contains(strings.ToLower(arg), "coverage") }) {
		args = append(args, tool.noCoverage...)
	}
	call.Script = "PATH=" + sandbox.Quote(programs) + "$PATH\n" + shellScript(strings.TrimSpace(g.Run)+" "+sandbox.Join(args...))
	return call, nil
}

// reproduceFile is a command that runs a file, or one test of it, from the gate's folder.
func (g *gateRun) reproduceFile(name, title string) string {
	tool := fileTools[g.Runner]
	env := make(map[string]string)
	maps.Copy(env, g.Env)
	if g.Runner == contract.Pytest {
		env["PYTHONPATH"] = strings.TrimSuffix(".:"+env["PYTHONPATH"], ":")
	}
	var command string
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		command += variable + "=" + sandbox.Quote(env[variable]) + " "
	}
	if g.Run == string(g.Runner) {
		command += tool.launcher
	}
	args := slices.Concat(tool.lead, g.Args)
	if name != proof.Rest {
		args = append(args, tool.focus(g.relative(name), title)...)
	}
	return strings.TrimSpace(command + strings.TrimSpace(g.Run) + " " + sandbox.Join(args...))
}
