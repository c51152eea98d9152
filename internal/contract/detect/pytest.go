package detect

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/assay/assay/internal/contract"
)

var pythonMarkers = []string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt"}

// testGroups are the usual names for a project's test requirements, the narrowest first.
var testGroups = []string{"test", "tests", "testing", "dev"}

// developerTools are requirements that no test imports.
var developerTools = strings.Fields(`pytest tox nox coverage codecov coveralls black flake8 isort mypy pylint ruff pre-commit
	sphinx twine build wheel setuptools pip`)

var (
	requirementName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*`)
	setupRequires   = regexp.MustCompile(`(?s)(?:install_requires|tests_require)\s*=\s*\[((?:[^\]'"]|'[^']*'|"[^"]*")*)\]`)
	configRequires  = regexp.MustCompile(`(?m)^install_requires\s*=((?:\r?\n[ \t]+\S.*)+)`)
	pytestSection   = regexp.MustCompile(`(?m)^\[(tool[.:])?pytest`)
)

type pyproject struct {
	Project struct {
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	Build struct{ Requires []string } `toml:"build-system"`
	// A group's entry is a requirement, or a table that includes another group.
	Groups map[string][]any `toml:"dependency-groups"`
}

func (t *tree) pytestSuites() []suite {
	projects := t.foldersWith(pythonMarkers...)
	// A root that only configures linters leaves testing to the projects below it.
	if len(projects) > 1 && projects[0] == "." && !t.isPythonProject(".") {
		projects = projects[1:]
	}
	suites := t.pytestSuitesIn(outermost(projects))
	if len(suites) == 0 {
		return t.pytestSuitesIn([]string{"."})
	}
	return suites
}

func (t *tree) isPythonProject(dir string) bool {
	return t.has(dir, "setup.py") || t.has(dir, "requirements.txt") || t.has(dir, "uv.lock") || t.has(dir, "poetry.lock") ||
		strings.Contains(t.read(dir, "pyproject.toml"), "[project]") || pytestSection.MatchString(t.pytestSettings(dir))
}

func (t *tree) pytestSettings(dir string) string {
	var settings strings.Builder
	for _, name := range []string{"pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"} {
		settings.WriteString(t.read(dir, name) + "\n")
	}
	return settings.String()
}

func (t *tree) pytestSuitesIn(dirs []string) []suite {
	var suites []suite
	for _, dir := range dirs {
		if !t.holds(dir, contract.Globs{"**/test_*.py", "**/*_test.py"}) && !pytestSection.MatchString(t.pytestSettings(dir)) {
			continue
		}
		s := suite{Gate: contract.Gate{Runner: contract.Pytest, Dir: dir}}
		if t.holds(dir, contract.Globs{"src/**/*.py"}) && !t.has(dir, "src/__init__.py") {
			s.Env = map[string]string{"PYTHONPATH": "src"}
		}
		installed := t.needsInstalling(dir)
		if s.Bootstrap, s.tools = t.pythonBootstrap(dir, installed); installed {
			s.Prepare = ".venv/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable ."
		}
		suites = append(suites, s)
	}
	return suites
}

var (
	builtPart    = regexp.MustCompile(`pytest11|ext_modules|version[-_]file|write_to|mesonpy|maturin|scikit_build`)
	readsOwnData = regexp.MustCompile(`importlib[._]metadata|from importlib import .*metadata|get_distribution\(`)
)

// needsInstalling reports whether the project works only as an installed
// package: part of it is built, or it asks for its own metadata.
func (t *tree) needsInstalling(dir string) bool {
	packaging := t.read(dir, "pyproject.toml") + t.read(dir, "setup.py")
	if !t.has(dir, "setup.py") && !strings.Contains(packaging, "[build-system]") {
		return false
	}
	return builtPart.MatchString(packaging) || slices.ContainsFunc(t.under(dir), func(name string) bool {
		return slices.Contains([]string{"__init__.py", "__version__.py", "_version.py", "version.py"}, path.Base(name)) && readsOwnData.MatchString(t.read(dir, name))
	})
}

// pythonBootstrap fills .venv with the project's requirements. A project that
// needs nothing but pytest uses the host's. One that will be installed offline
// needs its build tools too.
func (t *tree) pythonBootstrap(dir string, installed bool) (*contract.Bootstrap, []string) {
	var project pyproject
	if err := toml.Unmarshal([]byte(t.read(dir, "pyproject.toml")), &project); err != nil && t.err == nil {
		t.err = unreadable(path.Join(dir, "pyproject.toml"), err)
	}
	var builders []string
	if installed {
		builders = []string{"pip", "setuptools", "wheel", "editables"}
		for _, requirement := range project.Build.Requires {
			builders = append(builders, quote(requirement))
		}
	}
	needs, arguments, inputs := t.requirements(dir)
	commands := []string{"python3 -m venv .venv"}
	if listed, expression := project.requirements(); len(listed) > 0 {
		needs, inputs = append(needs, listed...), append(inputs, "pyproject.toml")
		arguments = append(arguments, "-r .venv/requirements.txt")
		commands = append(commands, `python3 -c 'import tomllib; t = tomllib.load(open("pyproject.toml", "rb")); print(`+expression+`, sep="\n")' > .venv/requirements.txt`)
	}
	settings := t.pytestSettings(dir)
	measures := strings.Contains(settings, "addopts") && strings.Contains(settings, "--cov")
	installer, arguments := ".venv/bin/pip install", slices.Concat([]string{"pytest"}, builders, arguments)
	var tools []string
	switch {
	case t.has(dir, "poetry.lock"):
		commands = []string{"python3 -m venv .venv", "poetry install --no-root --all-extras"}
		arguments, inputs, tools = builders, []string{"pyproject.toml", "poetry.lock"}, []string{"poetry"}
	case !installed && !slices.ContainsFunc(needs, func(line string) bool { return neededByTests(line, measures) }):
		return nil, nil
	case t.has(dir, "uv.lock"):
		commands, installer = []string{"uv sync --frozen --no-install-workspace --all-extras --python python3"}, "uv pip install"
		arguments, inputs, tools = builders, []string{"**/pyproject.toml", "uv.lock"}, []string{"uv"}
	}
	if len(arguments) > 0 {
		commands = append(commands, installer+" "+strings.Join(arguments, " "))
	}
	return &contract.Bootstrap{Run: chain(commands...), Inputs: contract.Globs(inputs).Under(dir), Dir: dir}, tools
}

func neededByTests(requirement string, measuresCoverage bool) bool {
	name := strings.ToLower(requirementName.FindString(strings.TrimSpace(requirement)))
	return name != "" && !slices.Contains(developerTools, name) && (name != "pytest-cov" || measuresCoverage)
}

// requirements lists what the project needs outside pyproject.toml, the
// arguments with which pip installs it, and the files that say so.
func (t *tree) requirements(dir string) (needs, arguments, inputs []string) {
	files := contract.Globs{"requirements.txt", "requirements[-_/]{base,test,tests,testing,dev}.txt", "{test,dev}[-_]requirements.txt", "{test,tests}/requirements.txt"}
	for _, name := range t.under(dir) {
		if files.Match(name) {
			needs = append(needs, strings.FieldsFunc(t.read(dir, name), func(r rune) bool { return r == '\n' || r == '\r' })...)
			arguments = append(arguments, "-r "+quote(name))
			inputs = []string{"**/*{requirements,constraints}*.txt", "requirements/*.txt"}
		}
	}
	add := func(file, requirement string) {
		if requirement = strings.TrimSpace(requirement); requirementName.MatchString(requirement) {
			needs, arguments, inputs = append(needs, requirement), append(arguments, quote(requirement)), append(inputs, file)
		}
	}
	for _, requirement := range quotedIn(setupRequires, t.read(dir, "setup.py")) {
		add("setup.py", requirement)
	}
	if match := configRequires.FindStringSubmatch(t.read(dir, "setup.cfg")); match != nil {
		for line := range strings.Lines(match[1]) {
			add("setup.cfg", line)
		}
	}
	return needs, arguments, slices.Compact(inputs)
}

// requirements lists what the tests need, and the Python that reads the same
// from the file, so that the bootstrap follows later edits.
func (p pyproject) requirements() (needs []string, expression string) {
	needs, parts := p.Project.Dependencies, []string{`*t.get("project", {}).get("dependencies", [])`}
	if i := slices.IndexFunc(testGroups, func(name string) bool { return len(p.Project.Extras[name]) > 0 }); i >= 0 {
		needs = append(needs, p.Project.Extras[testGroups[i]]...)
		parts = append(parts, fmt.Sprintf(`*t["project"]["optional-dependencies"][%q]`, testGroups[i]))
	}
	if i := slices.IndexFunc(testGroups, func(name string) bool { return len(p.Groups[name]) > 0 }); i >= 0 {
		for _, entry := range p.Groups[testGroups[i]] {
			if requirement, ok := entry.(string); ok {
				needs = append(needs, requirement)
			}
		}
		parts = append(parts, fmt.Sprintf(`*(r for r in t["dependency-groups"][%q] if isinstance(r, str))`, testGroups[i]))
	}
	return needs, strings.Join(parts, ", ")
}
