package assayprobe

import (
	"os"
	"os/exec"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
	"syscall"
)

// A test finds its own binary first on its PATH, under the name go. That hands
// the real go the overlay, so the programs that the test builds have probes too.

const standInName = ".bin/go"

// followedFlags choose no other source than the gate's own build does, but for -race. Each says if it takes a value.
var followedFlags = map[string]bool{
	"o": true, "ldflags": true, "run": true, "skip": true, "count": true, "timeout": true, "parallel": true,
	"v": false, "c": false, "race": false, "trimpath": false, "buildvcs": false, "failfast": false, "short": false, "json": false,
}

// freeSettings choose no source either, but for CGO_ENABLED.
const freeSettings = " GOBIN GOCACHE GOTMPDIR GOPROXY GOMAXPROCS GOTRACEBACK GORACE CGO_ENABLED "

// withStandIn sets the stand-in up for one process of a test binary, and gives that process's environment.
func withStandIn(binary string, environment []string) []string {
	realGo, err := exec.LookPath("go")
	if err != nil {
		return environment
	}
	check(os.Mkdir(filepath.Dir(binary+standInName), 0o700))
	check(os.Link(binary, binary+standInName))
	check(os.Symlink(realGo, binary+".go"))
	check(os.WriteFile(binary+".settings", []byte(goSettings(environment)), 0o600))
	return append(environment, "PATH="+filepath.Dir(binary+standInName)+":"+os.Getenv("PATH"))
}

func goSettings(environment []string) string {
	var settings []string
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		if (strings.HasPrefix(name, "GO") || strings.HasPrefix(name, "CGO_")) && value != "" && !strings.Contains(freeSettings, " "+name+" ") {
			settings = append(settings, entry)
		}
	}
	sort.Strings(settings)
	return strings.Join(settings, "\x00")
}

func standsInFor(program string) (tests string, ok bool) {
	tests = strings.TrimSuffix(program, standInName)
	return tests, tests != program && syscall.Access(tests+".settings", 0) == nil
}

// standIn becomes the real go. A command that it cannot follow counts as spawning.
func standIn(tests string, joined bool) {
	realGo, err := os.Readlink(tests + ".go")
	check(err)
	settings, err := os.ReadFile(tests + ".settings")
	check(err)
	args, line := os.Args[1:], "spawn"
	var needed sources
	if target, ok := targetOf(args); ok && joined && string(settings) == goSettings(os.Environ()) {
		needed = listSources(realGo, target, args[0] == "test")
	}
	if needed.areProbed() {
		args, line = follow(args, needed.importPath)
	}
	if compilesPlainly(args) {
		for _, dir := range needed.folders {
			line += "\ncompiles " + strconv.Quote(dir)
		}
	}
	if joined {
		write("join " + strconv.Quote(self) + "\n" + line + "\n")
	}
	check(syscall.Exec(realGo, append([]string{os.Args[0]}, args...), os.Environ()))
}

// compilesPlainly reports whether a command makes the objects that `go build` does with no flags.
func compilesPlainly(args []string) bool {
	for _, arg := range args {
		if name := strings.TrimLeft(arg, "-"); name != arg && (strings.HasPrefix(name, "race") || strings.HasPrefix(name, "trimpath")) {
			return false
		}
	}
	return len(args) > 0 && args[0] != "test"
}

// targetOf finds the one package that a command builds.
func targetOf(args []string) (target string, ok bool) {
	if len(args) == 0 || args[0] != "build" && args[0] != "install" && args[0] != "run" && args[0] != "test" {
		return "", false
	}
	for i := 1; i < len(args); i++ {
		name, _, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		takesValue, followed := followedFlags[strings.TrimPrefix(name, "test.")]
		switch isFlag := strings.HasPrefix(args[i], "-"); {
		case !isFlag && args[0] == "run":
			return args[i], true
		case !isFlag && target == "":
			target = args[i]
		case !isFlag || !followed:
			return "", false
		case takesValue && !joined:
			i++
		}
	}
	if target == "" {
		target = "."
	}
	return target, true
}

// sources is what a build takes from the checkout.
type sources struct {
	// importPath is empty unless the target is one package of the checkout.
	importPath     string
	folders, files []string
}

// listSources is empty for a pattern, which could match more in a later tree.
func listSources(realGo, target string, tests bool) (found sources) {
	const format = "{{if not .Standard}}{{.DepOnly}}\t{{.ImportPath}}\t{{.Dir}}{{range .GoFiles}}\t{{.}}{{end}}{{end}}"
	if strings.Contains(target, "...") || target == "all" || target == "tool" || target == "work" {
		return sources{}
	}
	listed, err := exec.Command(realGo, "list", "-deps", "-test="+strconv.FormatBool(tests), "-f", format, target).Output()
	if err != nil {
		return sources{}
	}
	for _, line := range strings.Split(string(listed), "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) < 3 || !strings.HasPrefix(fields[2]+"/", checkout+"/") {
			continue
		}
		// A package comes before the variants that its tests make of it.
		if fields[0] == "false" && found.importPath == "" && !strings.HasPrefix(fields[1], "command-line-arguments") {
			found.importPath = fields[1]
		}
		found.folders = append(found.folders, fields[2])
		for _, name := range fields[3:] {
			found.files = append(found.files, fields[2]+"/"+name)
		}
	}
	return found
}

// areProbed is false of a package that is built from source which the tree lacks. A test may write some, and remove it again.
func (s sources) areProbed() bool {
	if s.importPath == "" {
		return false
	}
	replacements, _ := os.ReadFile(overlay)
	probed := map[string]bool{}
	for _, name := range strings.Split(string(replacements), `"`) {
		probed[name] = true
	}
	for _, name := range s.files {
		// The file that go writes for a test binary is named by its place in the build cache.
		if strings.HasSuffix(name, ".go") && !probed[name] && !strings.Contains(name, "/vendor/") {
			return false
		}
	}
	return true
}

// follow adds the probes to a build, and gives its line of the log.
func follow(args []string, importPath string) (probed []string, line string) {
	list, err := os.OpenFile(built, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(err)
	_, err = list.WriteString(importPath + "\n")
	check(err)
	added := []string{args[0], "-overlay=" + overlay}
	if args[0] == "test" {
		// go's result cache would skip the tests, and take the probe's place as watcher.
		importPath, added = importPath+".test", append(added, "-vet=off", "-count=1")
	}
	return append(added, args[1:]...), "build " + importPath
}
