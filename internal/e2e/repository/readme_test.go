package repository

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/testenv"
)

var (
	shellBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
	tableCommand = regexp.MustCompile("(?m)^\\| `(assay [^`]*)` \\|")
)

// commandsOf lists the lines of a page's shell blocks, without their comments.
func commandsOf(page string) (commands []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			command, _, _ := strings.Cut(line, " #")
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

// reader is a new user, in a clone of a small Go project.
type reader struct {
	*gittest.Repo
	t   *testing.T
	env []string
}

func newReader(t *testing.T) reader {
	rig.NeedPostgres(t)
	home, project := testenv.SandboxDir(t), gittest.New(t)
	bin := filepath.Join(home, "bin")
	rig.Must(t, os.Mkdir(bin, 0o755))
	rig.Must(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "assay")))
	project.Save("Start", rig.Files{
		"go.mod":      "module example.com/sum\n\ngo 1.22\n",
		"sum.go":      "package sum\n\nfunc Of(a, b int) int { return a + b }\n",
		"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestOf(t *testing.T) {\n\tif Of(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",
	})
	return reader{gittest.Clone(t, project.Publish()), t, append(rig.Env(t, home), "PATH="+bin+":"+os.Getenv("PATH"))}
}

func (r reader) shell(command string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Env = r.Dir, r.env
	return cmd
}

func (r reader) types(command string) string {
	r.t.Helper()
	typed := rig.Spawn(r.t, r.shell(command))
	if code := typed.End(); code != 0 {
		r.t.Fatalf("`%s` exits with %d:\n%s", command, code, typed.Log())
	}
	return typed.Log()
}

// leavesRunning adds only a free port, as the default may be taken.
func (r reader) leavesRunning(command string) {
	r.t.Helper()
	hub := rig.Spawn(r.t, r.shell("exec "+command+" --listen 127.0.0.1:0"))
	r.t.Cleanup(func() { hub.Stop() })
	rig.Eventually(r.t, "the hub is ready", func() bool { return hub.Exited() || strings.Contains(hub.Log(), "Assay is ready") })
	if hub.Exited() {
		r.t.Fatalf("`%s` stopped:\n%s", command, hub.Log())
	}
}

func TestTheReadmesCommandsTakeANewUserToALandedChange(t *testing.T) {
	t.Parallel()
	readme, user := read(t, "README.md"), newReader(t)
	for _, command := range commandsOf(readme) {
		switch words := strings.Fields(command); {
		case words[0] == "make":
			recipe(t, words[1]) // One target runs this very test, and the demo has its own.
		case strings.HasPrefix(command, "go install "):
			if out := run(t, []string{"GOBIN=" + t.TempDir(), "GOFLAGS=-ldflags=-s -buildvcs=false"}, "sh", "-c", command+` && "$GOBIN/assay" version`); !strings.HasPrefix(out, "assay ") {
				t.Errorf("what `%s` installs says %q", command, out)
			}
		case command == "assay up":
			user.leavesRunning(command)
		default:
			user.types(command)
		}
	}

	edit := user.Save("Swap the terms", rig.Files{"sum.go": "package sum\n\nfunc Of(a, b int) int { return b + a }\n"})
	if plan := user.types("assay plan"); !strings.Contains(plan, "Scope affected") {
		t.Errorf("the first ordinary change should not run in full:\n%s", plan)
	}
	var said strings.Builder
	for _, row := range tableCommand.FindAllStringSubmatch(readme, -1) {
		said.WriteString(user.types(row[1]))
	}
	user.Git("fetch", "--quiet")
	if !slices.Contains(strings.Fields(user.Git("rev-list", "origin/main")), string(edit)) || !strings.Contains(said.String(), "2 landings of 2 changes") {
		t.Errorf("want the edit landed and audited, after:\n%s", &said)
	}
}
