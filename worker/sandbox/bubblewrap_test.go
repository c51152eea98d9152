package sandbox_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/worker/sandbox"
	"github.com/assay/assay/worker/sandbox/sandboxtest"
)

func detect(t testing.TB) sandbox.Bubblewrap {
	t.Helper()
	testenv.Need(t, "bwrap")
	program, err := sandbox.Locate()
	must(t, err)
	box, err := sandbox.Detect(t.Context(), program, t.TempDir())
	must(t, err)
	return box
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeProgram(t *testing.T, path, script string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A file that this process wrote could still be open in a child of a parallel test, and so be busy.
	write := exec.Command("sh", "-c", `cat > "$1" && chmod 755 "$1"`, "sh", path)
	write.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
	must(t, write.Run())
	return path
}

func TestEveryLayeringConforms(t *testing.T) {
	t.Parallel()
	for _, layering := range []sandbox.Layering{sandbox.KernelOverlay, sandbox.BubblewrapOverlay, sandbox.Copies} {
		t.Run(string(layering), func(t *testing.T) {
			t.Parallel()
			box := detect(t)
			box.Layering = layering
			if help, _ := exec.Command(box.Program, "--help").Output(); layering == sandbox.BubblewrapOverlay && !strings.Contains(string(help), "--overlay") {
				t.Skip("this bubblewrap is older than 0.11")
			}
			if err := box.Check(t.Context(), t.TempDir()); err != nil && layering != sandbox.Copies {
				testenv.Unavailable(t, err.Error())
			}
			sandboxtest.Conformance(t, box.Run)
		})
	}
}

func TestASuiteCanStartSandboxesOfItsOwn(t *testing.T) {
	t.Parallel()
	box := detect(t)
	if sandbox.Privileged() && !box.Nested {
		testenv.Unavailable(t, "this host has no user namespaces")
	}
	const sysAdmin = "1 << 21"
	var output strings.Builder
	exit, err := box.Run(t.Context(), sandbox.Spec{Scratch: t.TempDir(), Output: &output, Script: `set -ex
unshare --map-root-user --pid --fork --mount-proc test ! -e /proc/3
mkdir /run/service
test $((0x$(sed -n 's/^CapPrm:.//p' /proc/1/status) & ` + sysAdmin + `)) = 0
test -z "$(find /proc/irq /proc/bus /proc/sysrq-trigger -writable 2>/dev/null)"`})
	if err != nil || exit.Status != 0 {
		t.Fatalf("%+v, %v\n%s", exit, err, &output)
	}
}

func TestASuiteSeesTheProcessorsAndNoOtherDevice(t *testing.T) {
	t.Parallel()
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		testenv.Unavailable(t, err.Error())
	}
	var output strings.Builder
	_, err = detect(t).Run(t.Context(), sandbox.Spec{Scratch: t.TempDir(), Output: &output, Script: "echo /sys/*/*/*; cat /sys/devices/system/cpu/online"})
	if want := "/sys/devices/system/cpu\n" + string(online); err != nil || output.String() != want {
		t.Fatalf("got %q, want %q: %v", &output, want, err)
	}
}

func TestABubblewrapWithoutOverlaysIsEnough(t *testing.T) {
	t.Parallel()
	modern := detect(t)
	old := writeProgram(t, filepath.Join(t.TempDir(), "bwrap"), `case "$*" in *--overlay*) echo 'bwrap: Unknown option' >&2; exit 1; esac; exec `+modern.Program+` "$@"`)
	box, err := sandbox.Detect(t.Context(), old, t.TempDir())
	if err != nil || box.Layering == sandbox.BubblewrapOverlay {
		t.Fatal(box, err)
	}
}

func TestABubblewrapThatCannotStartIsOneClearError(t *testing.T) {
	t.Parallel()
	denied := writeProgram(t, filepath.Join(t.TempDir(), "bwrap"), "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
	_, err := sandbox.Detect(t.Context(), denied, t.TempDir())
	if !proof.HasCode(err, proof.CodeSandboxUnavailable) || proof.Explain(err).Class != proof.Infrastructure || !strings.Contains(err.Error(), "uid map") {
		t.Fatal(err)
	}
}

const victimVariable = "SANDBOX_TEST_SCRIPT"

// TestMain plays the process that TestKillingAssayKillsItsSandboxes kills.
func TestMain(m *testing.M) {
	if image := os.Getenv(victimImageVariable); image != "" {
		playContainedVictim(os.Getenv(victimVariable), image)
		return
	}
	if script := os.Getenv(victimVariable); script != "" {
		program, _ := sandbox.Locate()
		scratch, _ := os.Getwd()
		box, _ := sandbox.Detect(context.Background(), program, scratch)
		_, _ = box.Run(context.Background(), sandbox.Spec{Script: script, Scratch: scratch, Output: os.Stdout})
		return
	}
	m.Run()
}

func TestKillingAssayKillsItsSandboxes(t *testing.T) {
	t.Parallel()
	detect(t)
	script, alive := sandboxtest.Daemon()
	self, err := os.Executable()
	must(t, err)
	victim := exec.CommandContext(t.Context(), self)
	victim.Dir, victim.Env = t.TempDir(), append(os.Environ(), victimVariable+"="+script+"echo ready; sleep 600")
	output, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" || !alive() {
		t.Fatalf("the script said %q", line)
	}
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	awaitEnd(t, alive)
}

func TestToolsComeThroughShimsWithoutTheRestOfHome(t *testing.T) {
	box, home := detect(t), t.TempDir()
	install := filepath.Join(home, ".pyenv/versions/9.9")
	writeProgram(t, filepath.Join(install, "bin/snake"), `cat "$(dirname "$(readlink -f "$0")")/../lib/data"`)
	writeProgram(t, filepath.Join(install, "lib/data"), "library")
	writeProgram(t, filepath.Join(home, ".pyenv/shims/snake"), "exit 1")
	writeProgram(t, filepath.Join(home, ".pyenv/bin/pyenv"), `echo `+install+`/bin/"$2"`)
	writeProgram(t, filepath.Join(home, ".local/bin/lone"), "echo lone")
	writeProgram(t, filepath.Join(home, ".local/lib/secret"), "")
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/.pyenv/shims:"+home+"/.local/bin:"+os.Getenv("PATH"))
	snake, _ := sandbox.FindTool(t.Context(), "snake")
	lone, _ := sandbox.FindTool(t.Context(), "lone")

	var output strings.Builder
	_, err := box.Run(t.Context(), sandbox.Spec{
		Script: "snake; lone; cd " + home + "; find . -type f | sort; test -w " + install + " && echo writable",
		Tools:  []sandbox.Tool{snake, lone}, Scratch: t.TempDir(), Output: &output,
	})
	must(t, err)
	if want := "#!/bin/sh\nlibrary\nlone\n./.local/bin/lone\n./.pyenv/versions/9.9/bin/snake\n./.pyenv/versions/9.9/lib/data\n"; output.String() != want {
		t.Fatalf("got:\n%s\nwant:\n%s", &output, want)
	}
}

func TestQuotedWordsSurviveTheShell(t *testing.T) {
	t.Parallel()
	words := []string{"", "plain", "a b", "it's", "$(x)", "`x`", "a=b", "-a=b", "~", "*", "#", "a\nb", `\`, "é", "{a,b}"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+sandbox.Join(words...)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Fatalf("%q, %v", out, err)
	}
}

func BenchmarkEmptyScript(b *testing.B) {
	box := detect(b)
	for b.Loop() {
		_, err := box.Run(b.Context(), sandbox.Spec{Script: ":", Scratch: b.TempDir()})
		must(b, err)
	}
}
