package recording

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/worker/sandbox"
)

// The files that the script leaves in the exchange folder.
const (
	tracesFolder   = "traces"
	packagesFile   = "packages.json"
	methodsFile    = "methods"
	reflectiveFile = "reflective"
	unwatchedFile  = "unwatched"
	overlayFile    = "overlay.json"
	// builtFile lists the packages that tests built themselves.
	builtFile = "built"
)

// Command is how a gate tests some packages.
type Command struct {
	Packages []string
	// BuildFlags are those of Flags that `go list` takes too. ForTests starts with -args.
	Flags, BuildFlags, ForTests []string
	// Timeout bounds each process of a test binary.
	Timeout time.Duration
}

// unwantedFlags would bypass the overlay, or repeat or cut short the tests.
var unwantedFlags = strings.Fields("cover covermode coverpkg coverprofile count failfast shuffle timeout vet v cpuprofile memprofile blockprofile mutexprofile trace")

func wanted(flags []string) []string {
	return contract.PickGoFlags(flags, func(name string) bool { return !slices.Contains(unwantedFlags, name) })
}

// Script records the packages. It also searches all that they and their programs link, Go's own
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
	list := func(packages string) string {
		command := sandbox.Join(slices.Concat([]string{"go", "list", "-e", "-deps", "-test"}, c.BuildFlags)...)
		return command + ` -json=Dir,ImportPath,Name,Module,Standard,Deps,GoFiles,CgoFiles,EmbedFiles ` + packages + ` >> "$io/` + packagesFile + `" && ` +
			command + ` -f ` + sandbox.Quote(sources) + ` ` + packages + ` >> "$io/sources" || exit`
	}
	test := slices.Concat([]string{"go", "test", "-overlay=" + b.exchange + "/" + overlayFile, "-vet=off", "-count=1", "-timeout=0"}, c.Packages, wanted(c.Flags), c.ForTests)
	return strings.Join([]string{
		"io=" + sandbox.Quote(b.exchange),
		`mkdir "$io/` + tracesFolder + `" && sed "s|\"` + gorootMark + `|\"$(go env GOROOT)|g" "$io/overlay.in" > "$io/` + overlayFile + `" || exit`,
		list(sandbox.Join(c.Packages...)),
		fmt.Sprintf(`ASSAY_RECORD_OUTPUT="$io/%s" ASSAY_RECORD_BLOCKS=%d ASSAY_RECORD_TIMEOUT=%dms %s`, tracesFolder, b.blocks, c.Timeout.Milliseconds(), sandbox.Join(test...)),
		`status=$?; set -f`,
		`if [ -s "$io/` + builtFile + `" ]; then ` + list(`-- $(sort -u "$io/`+builtFile+`")`) + `; fi`,
		`sort -u -o "$io/sources" "$io/sources"`,
		`search() { tr '\n' '\0' | LC_ALL=C xargs -0 grep -s "$@" /dev/null; }`,
		`for pattern in ` + sandbox.Join(method, byName) + `; do search -ohE "$pattern" < "$io/sources"; done | sort -u > "$io/` + methodsFile + `"`,
		`search -lF '"reflect"' < "$io/sources" | search -lE ` + sandbox.Quote(computed) + ` > "$io/` + reflectiveFile + `"`,
		`search -lE ` + sandbox.Quote(raw) + ` < "$io/sources" > "$io/` + unwatchedFile + `"`,
		`exit $status`,
	}, "\n")
}
