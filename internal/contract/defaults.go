package contract

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
)

const (
	defaultTestTimeout    = 10 * time.Minute
	defaultCommandTimeout = time.Hour
	defaultRetries        = 2
)

var defaultLimits = Limits{Memory: 8 << 30, Processes: 4096, Disk: 8 << 30, Log: 256 << 20}

var defaultDocs = Globs{"**/*.{md,rst,adoc}", "{LICENSE,LICENCE,COPYING,NOTICE,AUTHORS,CONTRIBUTORS}{,.txt}"}

// goBootstrap downloads what each module needs. A vendored module needs
// nothing, nor does one that has no go.sum.
var goBootstrap = Bootstrap{
	Run: `find . \( -name testdata -o -name vendor -o -name '_*' -o -name '.?*' \) -prune -o -name go.sum -print | while IFS= read -r sum; do
  dir=${sum%/*}
  [ -d vendor -a -f go.work ] || [ -d "$dir/vendor" ] || [ ! -f "$dir/go.mod" ] || GOWORK=off go -C "$dir" mod download || exit
done && find . -name testdata -prune -o -name go.work -print | while IFS= read -r work; do
  [ -d "${work%/*}/vendor" ] || go -C "${work%/*}" mod download || exit
done`,
	Inputs: Globs{"**/go.{mod,sum,work,work.sum}", "**/vendor/modules.txt"},
	Dir:    ".",
}

// convention is what a runner's tool assumes when nothing is configured.
type convention struct {
	tool, run string
	tests     Globs
	// configuration names files that count in the gate's folder, below it and above it.
	configuration Globs
}

var nodeConfiguration = Globs{
	"package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-{lock,workspace}.yaml", "bun.lock{,b}",
	".{npmrc,nvmrc,node-version,yarnrc,yarnrc.yml,swcrc,browserslistrc}", "{ts,js}config*.json", "babel.config.*", ".babelrc*", ".env{,.*}",
}

var conventions = map[Runner]convention{
	Go: {tool: "go", configuration: Globs{"go.{mod,sum,work,work.sum}", "vendor/modules.txt"}},
	Pytest: {
		tool: "python3", run: "pytest", tests: Globs{"**/test_*.py", "**/*_test.py"},
		configuration: Globs{
			"pyproject.toml", "setup.{py,cfg}", "tox.ini", "{,.}pytest.{ini,toml}", "*requirements*.{txt,in}", "requirements/*.{txt,in}",
			"constraints*.txt", "{poetry,uv,pdm}.lock", "Pipfile{,.lock}", ".python-version",
		},
	},
	Jest: {
		tool: "node", run: "jest", tests: Globs{"**/*.{test,spec}.{,c,m}{js,ts}{,x}", "**/__tests__/**/*.{,c,m}{js,ts}{,x}"},
		configuration: slices.Concat(nodeConfiguration, Globs{"jest*.config.*", "jest.preset.*"}),
	},
	Vitest: {
		tool: "node", run: "vitest", tests: Globs{"**/*.{test,spec}.{,c,m}{js,ts}{,x}"},
		configuration: slices.Concat(nodeConfiguration, Globs{"vite{,st}*.config.*", "vitest.{workspace,projects}.*", "postcss.config.*"}),
	},
}

func (c *Contract) fillDefaults() {
	if c.Docs == nil {
		c.Docs = slices.Clone(defaultDocs)
	}
	c.Queue.Method = cmp.Or(c.Queue.Method, proof.MethodMerge)
	c.EndOfTurn = cmp.Or(c.EndOfTurn, proof.ScopeFull)
	if c.Bootstrap != nil {
		c.Bootstrap.Dir = path.Clean(c.Bootstrap.Dir)
	}
	for i := range c.Gates {
		gate := &c.Gates[i]
		gate.fillDefaults()
		c.bequeath(gate)
		if gate.Image == c.Sandbox.Image {
			c.Sandbox.Tools = append(c.Sandbox.Tools, gate.tools()...)
		}
	}
	c.shareGoModules()
	c.Sandbox.Tools = sortedSet(c.Sandbox.Tools)
}

func (g *Gate) fillDefaults() {
	usual := conventions[g.Runner]
	g.Dir = path.Clean(g.Dir)
	g.Run = cmp.Or(g.Run, usual.run)
	g.Phases = sortedSet(g.phases())
	if len(g.Tests) == 0 && usual.tests != nil {
		g.Tests = usual.tests.Under(g.Dir)
	}
	g.ListedDependencies = slices.Clone(g.Dependencies)
	for _, name := range usual.configuration {
		g.Dependencies = append(g.Dependencies, Globs{"**/" + name}.Under(g.Dir)...)
	}
	for dir := g.Dir; dir != "."; {
		dir = path.Dir(dir)
		g.Dependencies = append(g.Dependencies, usual.configuration.Under(dir)...)
	}
	if g.Bootstrap != nil {
		g.Bootstrap.Dir = path.Clean(cmp.Or(g.Bootstrap.Dir, g.Dir))
	}
	if g.Runner == Command {
		g.Timeout = cmp.Or(g.Timeout, defaultCommandTimeout)
	}
	g.Timeout = cmp.Or(g.Timeout, defaultTestTimeout)
	g.Retries = cmp.Or(g.Retries, new(defaultRetries))
	g.Limits = Limits{
		Memory:    cmp.Or(g.Limits.Memory, defaultLimits.Memory),
		Processes: cmp.Or(g.Limits.Processes, defaultLimits.Processes),
		Disk:      cmp.Or(g.Limits.Disk, defaultLimits.Disk),
		Log:       cmp.Or(g.Limits.Log, defaultLimits.Log),
	}
}

// bequeath gives a gate what the top of the contract sets for all gates.
func (c *Contract) bequeath(g *Gate) {
	g.Image = cmp.Or(g.Image, c.Sandbox.Image)
	if g.Bootstrap = cmp.Or(g.Bootstrap, c.Bootstrap); g.Bootstrap != nil {
		g.Dependencies = slices.Concat(g.Dependencies, g.Bootstrap.Inputs)
	}
	g.Dependencies = sortedSet(g.Dependencies)
	if g.Prepare == "" && c.Prepare != "" {
		g.Prepare = c.Prepare
		if g.Dir != "." {
			// A gate prepares in its own folder, and this command was written for the root.
			g.Prepare = "cd " + strings.Repeat("../", strings.Count(g.Dir, "/")+1) + "\n" + c.Prepare
		}
	}
	if len(c.Env) > 0 {
		env := maps.Clone(c.Env)
		maps.Copy(env, g.Env)
		g.Env = env
	}
}

// shareGoModules downloads modules for go gates that have no bootstrap, and for
// the commands beside them, such as `go vet`.
func (c *Contract) shareGoModules() {
	images := map[string]bool{}
	for _, gate := range c.Gates {
		images[gate.Image] = images[gate.Image] || gate.Runner == Go && gate.Bootstrap == nil
	}
	for i, gate := range c.Gates {
		if gate.Bootstrap == nil && images[gate.Image] && slices.Contains([]Runner{Go, Command, Files}, gate.Runner) {
			c.Gates[i].Bootstrap = new(goBootstrap)
		}
	}
}

// phases is the gate's phases as written, or their default.
func (g Gate) phases() []proof.Phase {
	switch {
	case len(g.Phases) > 0:
		return g.Phases
	case g.E2E:
		return []proof.Phase{proof.PhaseRelease}
	case g.Last:
		// Before the queue only some units run, so their artifacts are partial.
		return []proof.Phase{proof.PhasePublication, proof.PhaseRelease}
	}
	return []proof.Phase{proof.PhaseLocal, proof.PhaseSanity, proof.PhasePublication, proof.PhaseRelease}
}

// tools lists the host's programs that the gate's runner stands on.
func (g Gate) tools() []string {
	usual, ok := conventions[g.Runner]
	switch {
	case !ok:
		return nil
	case g.Runner == Pytest && g.Bootstrap == nil && g.Run == usual.run:
		return []string{usual.tool, "pytest"}
	}
	return []string{usual.tool}
}

func sortedSet[S ~[]E, E cmp.Ordered](values S) S {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
