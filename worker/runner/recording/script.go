package recording

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/worker/sandbox"
)

// The files that the script leaves in the exchange folder.
const (
	tracesFolder   = "traces"
	packagesFile   = "packages.json"
	methodsFile    = "methods"
	reflectiveFile = "reflective"
	unwatchedFile  = "unwatched"
)

// Command is how a gate tests some packages.
type Command struct {
	Packages []string
	// BuildFlags are those of Flags that `go list` takes too. ForTests starts with -args.
	Flags, BuildFlags, ForTests []string
	// Timeout bounds each process of a test binary.
	Timeout time.Duration
}

// unwantedFlags would bypass the overlay, or repeat or cut short the tests. Each says if it takes a value.
var unwantedFlags = map[string]bool{
	"cover": false, "covermode": true, "coverpkg": true, "coverprofile": true, "count": true, "failfast": false, "shuffle": true,
	"timeout": true, "vet": true, "v": false, "cpuprofile": true, "memprofile": true, "blockprofile": true, "mutexprofile": true, "trace": true,
}

func wanted(flags []string) (kept []string) {
	for i := 0; i < len(flags); i++ {
		name, _, joined := strings.Cut(strings.TrimLeft(flags[i], "-"), "=")
		if takesValue, unwanted := unwantedFlags[name]; !unwanted || !strings.HasPrefix(flags[i], "-") {
			kept = append(kept, flags[i])
		} else if takesValue && !joined {
			i++
		}
	}
	return kept
}

// Script records the packages. It also searches all that they link, Go's own
// library included, for what can ask a value for a method or get past the os package.
func (b *Build) Script(c Command) string {
	const (
		sources = `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .CgoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
		// An interface's methods start a line, or follow a brace or a semicolon. So do some calls, which only widens.
		method   = `(^[[:space:]]+|[{;][[:space:]]*)[A-Z][[:alnum:]_]*\([^;{}]*`
		byName   = `MethodByName\("[[:alnum:]_]+`
		computed = `\.Method(ByName)?\([^")]|\.Methods\(\)`
		raw      = `(syscall|unix)\.(Open|Openat2?|L?[Ss]tat|Exec|ForkExec|StartProcess)\(|SYS_(OPEN|open)`
	)
	list := func(flags ...string) string {
		return sandbox.Join(slices.Concat([]string{"go", "list", "-e", "-deps", "-test"}, flags, c.BuildFlags, c.Packages)...)
	}
	test := slices.Concat([]string{"go", "test", "-overlay=" + b.exchange + "/overlay.json", "-vet=off", "-count=1", "-timeout=0"}, c.Packages, wanted(c.Flags), c.ForTests)
	return strings.Join([]string{
		"io=" + sandbox.Quote(b.exchange),
		`mkdir "$io/` + tracesFolder + `" && sed "s|\"` + gorootMark + `|\"$(go env GOROOT)|g" "$io/overlay.in" > "$io/overlay.json" || exit`,
		list("-json=Dir,ImportPath,Standard,Deps,GoFiles,CgoFiles,EmbedFiles") + ` > "$io/` + packagesFile + `" || exit`,
		list("-f", sources) + ` | sort -u > "$io/sources"`,
		`search() { tr '\n' '\0' | LC_ALL=C xargs -0 grep -s "$@" /dev/null; }`,
		`for pattern in ` + sandbox.Join(method, byName) + `; do search -ohE "$pattern" < "$io/sources"; done | sort -u > "$io/` + methodsFile + `"`,
		`search -lF '"reflect"' < "$io/sources" | search -lE ` + sandbox.Quote(computed) + ` > "$io/` + reflectiveFile + `"`,
		`search -lE ` + sandbox.Quote(raw) + ` < "$io/sources" > "$io/` + unwatchedFile + `"`,
		fmt.Sprintf(`ASSAY_RECORD_OUTPUT="$io/%s" ASSAY_RECORD_BLOCKS=%d ASSAY_RECORD_TIMEOUT=%dms exec %s`, tracesFolder, b.blocks, c.Timeout.Milliseconds(), sandbox.Join(test...)),
	}, "\n")
}
