package detect

import (
	"encoding/json"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

var nodeTests = contract.Globs{"**/*.{test,spec}.*", "**/{__tests__,test,tests,spec}/**/*.{,c,m}{js,ts}{,x}"}

// usualNames are the test files that jest and vitest find with no setting.
var usualNames = contract.Globs{"**/*.{test,spec}.*", "**/__tests__/**"}

var (
	listsProjects = regexp.MustCompile(`\b(projects|workspace)"?\s*:`)
	listsTests    = regexp.MustCompile(`\b(?:testMatch|include)["']?\s*:\s*\[((?:[^\]'"]|'[^']*'|"[^"]*")*)\]`)
)

// nodePackage is a package.json.
type nodePackage struct {
	Name, PackageManager          string
	Scripts                       map[string]string
	Dependencies, DevDependencies map[string]string
	Main, Exports                 json.RawMessage
	Workspaces, Jest              json.RawMessage
	dir                           string
}

// installation is the packages that one run of a package manager installs. The first is its root.
type installation struct {
	*tree
	packages []nodePackage
}

func unreadable(name string, err error) error {
	return proof.Errorf(proof.Usage, proof.CodeNothingDetected, "%s cannot be read, so its tests cannot be detected: %v", name, err)
}

func (t *tree) nodeSuites() []suite {
	var installations []*installation
	for _, dir := range t.foldersWith("package.json") {
		p := nodePackage{dir: dir}
		if err := json.Unmarshal([]byte(t.read(dir, "package.json")), &p); err != nil {
			if dir == "." && t.err == nil {
				t.err = unreadable("package.json", err)
			}
			continue
		}
		owner := slices.IndexFunc(installations, func(in *installation) bool { return in.isWorkspace() && proof.Within(in.packages[0].dir, dir) })
		if owner >= 0 && t.lockfile(dir) == "" {
			installations[owner].packages = append(installations[owner].packages, p)
		} else if owner < 0 || !isSample(dir) {
			installations = append(installations, &installation{t, []nodePackage{p}})
		}
	}
	var suites []suite
	for _, in := range installations {
		if len(suites) == 0 || !isSample(in.packages[0].dir) {
			suites = append(suites, in.suites()...)
		}
	}
	return suites
}

// isSample reports a folder whose project shows or tests another, and is not part of it.
func isSample(dir string) bool {
	return contract.Globs{"**/{example,examples,samples,template,templates,test,tests,__tests__,e2e}/**"}.Match(dir + "/x")
}

func (t *tree) lockfile(dir string) string {
	for _, name := range []string{"pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json"} {
		if t.has(dir, name) {
			return name
		}
	}
	return ""
}

func (in *installation) isWorkspace() bool {
	return in.packages[0].Workspaces != nil || in.has(in.packages[0].dir, "pnpm-workspace.yaml")
}

// suites gives a gate to each package that runs a tool, unless the root's run includes it.
func (in *installation) suites() []suite {
	var suites []suite
	var rootRunner contract.Runner
	root := in.packages[0]
	for i, p := range in.packages {
		gate, ok := p.testCommand()
		if !ok && i == 0 && slices.ContainsFunc(in.packages[1:], func(member nodePackage) bool { _, runs := member.testCommand(); return runs }) {
			continue
		}
		if !ok {
			gate.Runner = in.configuredRunner(p)
		}
		covered := gate.Runner == rootRunner && (in.configuration(p) == "" || listsProjects.MatchString(in.configuration(root)) || in.holds(root.dir, contract.Globs{"vitest.workspace.*"}))
		if gate.Runner == contract.Command || covered || !in.holds(p.dir, nodeTests) {
			continue
		}
		if i == 0 {
			rootRunner = gate.Runner
		}
		gate.Dir, gate.Tests, gate.Prepare = p.dir, in.unusualTests(p), in.prepare(p)
		var manager string
		gate.Bootstrap, manager = in.bootstrap()
		suites = append(suites, suite{Gate: gate, tools: []string{manager}})
	}
	if len(suites) == 0 {
		return in.scriptSuites()
	}
	return suites
}

// scriptSuites runs the test scripts as they are, for a tool such as mocha that Assay has no runner for.
func (in *installation) scriptSuites() []suite {
	var suites []suite
	for i, p := range in.packages {
		const placeholder = "no test specified" // What `npm init` writes.
		if script := p.Scripts["test"]; script == "" || strings.Contains(script, placeholder) || !in.holds(p.dir, nodeTests) || i > 0 && isSample(p.dir) {
			continue
		}
		bootstrap, manager := in.bootstrap()
		s := suite{
			Gate:  contract.Gate{Run: manager + " test", Dir: p.dir, Bootstrap: bootstrap, Prepare: in.prepare(p)},
			tools: []string{"node", manager}, protected: contract.Globs{"package.json"}.Under(p.dir),
		}
		if i == 0 {
			return []suite{s}
		}
		suites = append(suites, s)
	}
	return suites
}

func (p nodePackage) needs(name string) bool {
	return p.Dependencies[name]+p.DevDependencies[name] != ""
}

func (in *installation) configuredRunner(p nodePackage) contract.Runner {
	for _, runner := range []contract.Runner{contract.Vitest, contract.Jest} {
		if p.needs(string(runner)) || in.holds(p.dir, contract.Globs{string(runner) + ".config.*"}) {
			return runner
		}
	}
	return contract.Command
}

// configuration is the text of a package's own settings for its test tool.
func (in *installation) configuration(p nodePackage) string {
	text := string(p.Jest)
	for _, name := range in.under(p.dir) {
		if (contract.Globs{"{jest,vite,vitest}.config.*"}).Match(name) {
			text += in.read(p.dir, name)
		}
	}
	return text
}

// unusualTests copies the patterns of a tool's settings, if no test has a usual
// name. Without them the suite would be one unit, and never selected from.
func (in *installation) unusualTests(tested nodePackage) (tests contract.Globs) {
	if in.holds(tested.dir, usualNames) {
		return nil
	}
	for _, p := range in.packages {
		if !proof.Within(tested.dir, p.dir) {
			continue
		}
		for _, text := range quotedIn(listsTests, in.configuration(p)) {
			pattern := contract.Globs{path.Clean(strings.TrimPrefix(text, "<rootDir>/"))}
			if contract.CheckGlob(pattern[0]) != nil {
				continue
			}
			matched := slices.DeleteFunc(slices.Clone(in.under(p.dir)), func(name string) bool { return !pattern.Match(name) })
			// Settings also have an `include` for the sources to measure.
			onlyTests := !slices.ContainsFunc(matched, func(name string) bool { return !nodeTests.Match(name) })
			if onlyTests && slices.ContainsFunc(matched, func(name string) bool { return !tests.Match(path.Join(p.dir, name)) }) {
				tests = append(tests, pattern.Under(p.dir)...)
			}
		}
	}
	return tests
}

// bootstrap installs with the project's package manager. The project's own
// install scripts would need its source, which a bootstrap cannot see.
func (in *installation) bootstrap() (*contract.Bootstrap, string) {
	root := in.packages[0]
	lock, skipScripts := in.lockfile(root.dir), " --ignore-scripts"
	inputs := contract.Globs{"package.json"}
	if in.isWorkspace() {
		inputs = contract.Globs{"**/package.json"}
	}
	manager, run := "npm", "npm ci"
	switch {
	case lock == "pnpm-lock.yaml":
		manager, run = "pnpm", "pnpm install --frozen-lockfile"
	case lock == "yarn.lock" && strings.Contains(in.read(root.dir, lock), "\n__metadata:"):
		manager, run, skipScripts = "yarn", "YARN_NODE_LINKER=node-modules yarn install --immutable", " --mode=skip-build"
		inputs = append(inputs, ".yarn/{releases,plugins,patches}/**")
	case lock == "yarn.lock":
		manager, run = "yarn", "yarn install --frozen-lockfile"
	case lock == "" && in.has(root.dir, "pnpm-workspace.yaml"):
		manager, run = "pnpm", "pnpm install --no-lockfile"
	case lock == "":
		run = "npm install --no-package-lock"
	}
	for _, name := range []string{lock, "pnpm-workspace.yaml", ".pnpmfile.cjs", ".npmrc", ".yarnrc", ".yarnrc.yml"} {
		if name != "" && in.has(root.dir, name) {
			inputs = append(inputs, name)
		}
	}
	if in.holds(root.dir, contract.Globs{"patches/*.patch"}) {
		inputs = append(inputs, "patches/*.patch")
	}
	if slices.ContainsFunc(in.packages, func(p nodePackage) bool {
		return p.Scripts["preinstall"]+p.Scripts["install"]+p.Scripts["postinstall"]+p.Scripts["prepare"]+p.Scripts["prepublish"] != ""
	}) {
		run += skipScripts
	}
	return &contract.Bootstrap{Run: run, Inputs: inputs.Under(root.dir), Dir: root.dir}, manager
}

// prepare builds, dependencies first, the workspace packages that the tests
// import and whose entry points are not in the tree.
func (in *installation) prepare(tested nodePackage) string {
	var commands []string
	relative := func(dir string) string {
		dir, _ = filepath.Rel("/"+tested.dir, "/"+dir)
		return quote(dir)
	}
	run := func(p nodePackage, script string) {
		commands = append(commands, strings.Replace("npm --prefix "+relative(p.dir)+" run "+script, "--prefix . ", "", 1))
	}
	if root := in.packages[0]; strings.Contains(root.Scripts["postinstall"], "patch-package") {
		run(root, "postinstall")
	}
	visited := map[string]bool{}
	var visit func(p nodePackage)
	visit = func(p nodePackage) {
		for _, other := range in.packages[1:] {
			if !visited[other.dir] && p.needs(other.Name) {
				visited[other.dir] = true
				visit(other)
				script, output := in.build(other)
				if script == "" {
					continue
				}
				run(other, script)
				// Output that is committed is often stale, and a gate may leave no tracked file changed.
				if output != "" && len(in.under(output)) > 0 {
					commands = append(commands, "git checkout --quiet -- "+relative(output))
				}
			}
		}
	}
	for _, p := range in.packages {
		if proof.Within(tested.dir, p.dir) {
			visit(p)
		}
	}
	return chain(commands...)
}

var entryPoint = regexp.MustCompile(`"([^"*]+\.[cm]?js)"`)

// build names the script that makes a package's missing entry point, and the folder that it writes to, if any.
func (in *installation) build(p nodePackage) (script, output string) {
	entries := entryPoint.FindAllStringSubmatch(string(p.Main)+string(p.Exports), -1)
	missing := slices.IndexFunc(entries, func(match []string) bool { return !in.has(p.dir, match[1]) })
	if missing < 0 {
		return "", ""
	}
	if top, _, nested := strings.Cut(path.Clean(entries[missing][1]), "/"); nested && top != "" && top != ".." {
		output = path.Join(p.dir, top)
	}
	for _, script := range []string{"build", "prepare", "postinstall"} {
		if p.Scripts[script] != "" {
			return script, output
		}
	}
	return "", ""
}
