package contract

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/assay/assay/internal/proof"
)

const maxRetries = 10

var (
	namePattern      = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.:+-]*$`)
	envPattern       = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	imagePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:/@-]*$`)
	sizePattern      = regexp.MustCompile(`^[0-9]+(\.[0-9]+)? ?([kKMGT]i?)?B$`)
	backslashAsSlash = regexp.MustCompile(`\\([\pL\pN_.]|\*\*|\*\.)`)
)

// runnersOf lists the runners of each key that does not apply to all of them.
var runnersOf = map[string][]Runner{
	"run":   {Command, Files, Pytest, Jest, Vitest},
	"steps": {Command, Files},
	"args":  {Go, Pytest, Jest, Vitest},
	"tests": {Files, Pytest, Jest, Vitest},
	"junit": {Command, Files},
	"last":  {Command},
}

// reservedFlags would stop a tool from running the planned tests, or Assay from seeing their results.
var reservedFlags = map[Runner][]string{
	Go:     {"run", "list", "json", "c", "n", "C", "overlay"},
	Pytest: {"collect-only", "co", "lf", "last-failed", "sw", "stepwise"},
	Jest:   {"watch", "watchAll", "listTests", "json", "outputFile", "onlyChanged", "o", "changedSince", "shard", "updateSnapshot", "u"},
	Vitest: {"watch", "w", "outputFile", "changed", "shard", "update", "u"},
}

func isName(s string) bool { return len(s) <= 128 && namePattern.MatchString(s) }

func notAName(s string) string {
	return fmt.Sprintf("%.80q is not a name: use up to 128 bytes of letters, digits and _ . : + -, starting with a letter or digit", s)
}

func (r *reader) check(place string, err error) {
	if err != nil {
		r.fail(place, "%v", err)
	}
}

func (r *reader) require(place string, ok bool, why string) {
	if !ok {
		r.fail(place, "%s", why)
	}
}

// validate checks the contract as it was written, before any default is filled in.
func (r *reader) validate(c *Contract) {
	r.require("version", r.has("version"), "is required: start the contract with `version: 1`")
	r.require("version", c.Version == 1, "this Assay reads only version 1")
	r.validateImage("sandbox.image", c.Sandbox.Image)
	r.validateNames("sandbox.tools", c.Sandbox.Tools)
	r.validateSetUp("", c.Bootstrap, c.Env)
	r.validateGates(c)
	for i, rule := range c.Impact {
		r.require(item("impact", i)+".paths", len(rule.Paths) > 0, "needs at least one pattern")
		r.require(item("impact", i)+".tests", len(rule.Tests) > 0, "needs at least one pattern")
	}
	judged := map[string]bool{}
	r.validateCanaries("canaries.extras", c.Canaries.Extras, judged)
	r.validateCanaries("canaries.refused", c.Canaries.Refused, judged)
	for _, name := range slices.Sorted(maps.Keys(c.Effects)) {
		r.require("effects."+name, len(c.Effects[name]) > 0, "needs at least one pattern")
	}
	for i, pattern := range c.Lifecycle {
		r.require(item("lifecycle", i), !proof.Within(Dir, pattern), "files in "+Dir+"/ cannot be lifecycle files")
	}
}

func (r *reader) validateGates(c *Contract) {
	r.require("gates", len(c.Gates) > 0, "needs at least one gate")
	r.require("gates", len(c.Gates) <= MaxGates, fmt.Sprintf("has more than %d gates", MaxGates))
	seen, publishes := map[string]bool{}, false
	for i := 0; r.err == nil && i < len(c.Gates); i++ {
		c.Gates[i].Name = norm.NFC.String(c.Gates[i].Name)
		gate, place := c.Gates[i], item("gates", i)
		r.validateGate(place, gate)
		r.validateServices(place+".services", gate.Services, gate.Image != "" || c.Sandbox.Image != "")
		r.require(place+".name", !seen[gate.Name], fmt.Sprintf("another gate is already named %q", gate.Name))
		seen[gate.Name] = true
		if gate.RunsIn(proof.PhaseLifecycle) {
			r.require(place+".phases", len(gate.Phases) == 1, "the lifecycle check sees files that no other gate may, so it runs in no other phase")
			r.require(place+".phases", gate.Runner == Command && !gate.Last && !gate.E2E, "the lifecycle check is a plain command, neither last nor e2e")
			r.require(place+".phases", len(c.Lifecycle) > 0, "the lifecycle check needs `lifecycle` paths at the top of the contract")
		}
		publishes = publishes || !gate.Last && slices.Contains(gate.phases(), proof.PhasePublication)
	}
	r.require("gates", publishes, "no gate runs at publication, so nothing would guard main: leave `phases`, `e2e` and `last` off at least one")
}

func (r *reader) validateGate(place string, g Gate) {
	r.require(place+".name", r.has(place+".name"), "is required")
	r.require(place+".name", isName(strings.ReplaceAll(g.Name, " ", "_")) && g.Name == strings.TrimSpace(g.Name), notAName(g.Name))
	for _, key := range slices.Sorted(maps.Keys(runnersOf)) {
		if r.has(field(place, key)) && !slices.Contains(runnersOf[key], g.Runner) {
			r.fail(field(place, key), "does not apply to %s", g.Runner.describe())
		}
	}
	for _, key := range []string{"steps", "tests", "phases", "paths"} {
		if node := r.nodes[field(place, key)]; node != nil && len(node.Content) == 0 && node.Alias == nil {
			r.fail(field(place, key), "is empty: list something, or leave it out")
		}
	}
	r.validateCommands(place, g)
	r.validateArgs(place+".args", g)
	r.validateDir(place+".dir", g.Dir)
	r.validateImage(place+".image", g.Image)
	r.validateSetUp(place, g.Bootstrap, g.Env)
	r.validateNames(place+".labels", g.Labels)
	if r.has(place + ".junit") {
		r.check(place+".junit", CheckGlob(g.JUnit))
	}
	r.require(place+".retries", g.Retries == nil || *g.Retries <= maxRetries, fmt.Sprintf("is at most %d", maxRetries))
	r.require(place+".limits.processes", !r.has(place+".limits.processes") || g.Limits.Processes > 0, "is at least 1")
}

func (r *reader) validateCommands(place string, g Gate) {
	r.require(place+".steps", !r.has(place+".run") || !r.has(place+".steps"), "a gate has `run` or `steps`, not both")
	r.require(place+".run", !r.has(place+".run") || !blank(g.Run), "is empty")
	for i, step := range g.Steps {
		r.require(item(place+".steps", i), !blank(step), "is empty")
	}
	namesTest := slices.ContainsFunc(g.Commands(), func(command string) bool { return strings.Contains(command, "{test}") })
	switch g.Runner {
	case Command:
		r.require(place, len(g.Commands()) > 0, "needs `run`, `steps` or a `runner`")
		r.require(place+".run", !namesTest, "{test} needs `runner: files` and `tests`")
	case Files:
		r.require(place+".tests", len(g.Tests) > 0, "a files gate needs the patterns of its test files")
		r.require(place+".run", namesTest, "a files gate needs a command that holds {test}, like `sh {test}`")
	default:
		r.require(place+".run", !namesTest, "Assay adds the test files itself: leave {test} out")
	}
}

func (r *reader) validateArgs(place string, g Gate) {
	for i, arg := range g.Args {
		if g.Runner == Go && arg == "-args" {
			return
		}
		flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if isFlag := strings.HasPrefix(arg, "-"); isFlag && slices.Contains(reservedFlags[g.Runner], flag) {
			r.fail(item(place, i), "Assay chooses the tests and reads their results, so %.80q cannot be set", arg)
		} else if !isFlag && g.Runner == Go && (i == 0 || strings.HasSuffix(arg, "/...") && !strings.HasSuffix(g.Args[i-1], "-coverpkg")) {
			r.fail(item(place, i), "Assay names the packages itself: `args` holds flags, and `dir` limits the gate to a folder")
		}
	}
}

func (r *reader) validateSetUp(place string, bootstrap *Bootstrap, env map[string]string) {
	if bootstrap != nil {
		place := field(place, "bootstrap")
		r.require(place+".run", !blank(bootstrap.Run), "needs a command")
		r.require(place+".inputs", r.has(place+".inputs"), "is required: the bootstrap sees only these files, and runs again when they change")
		r.validateDir(place+".dir", bootstrap.Dir)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		r.require(field(place, "env."+name), envPattern.MatchString(name), "a variable's name is ASCII letters, digits and _")
	}
}

// validateDir allows "./web" and "web/", which mean only one thing.
func (r *reader) validateDir(place, dir string) {
	if r.has(place) {
		r.check(place, checkPath(path.Clean(dir)))
	}
}

func (r *reader) validateImage(place, image string) {
	r.require(place, !r.has(place) || imagePattern.MatchString(image), "is not an image reference, like golang:1.26")
}

func (r *reader) validateNames(place string, names []string) {
	for i, name := range names {
		r.require(item(place, i), isName(name), notAName(name))
	}
}

func (r *reader) validateCanaries(place string, entries []CanaryEntry, judged map[string]bool) {
	for i, entry := range entries {
		place := item(place, i)
		r.check(place+".test", checkPath(entry.Test))
		r.require(place+".test", !judged[entry.Test], "is already listed as an extra or a refused canary")
		r.require(place+".reason", !blank(entry.Reason), "is required: say why, for whoever audits the list")
		judged[entry.Test] = true
	}
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func (r Runner) describe() string {
	if r == Command {
		return "a plain command"
	}
	return "a " + string(r) + " gate"
}
