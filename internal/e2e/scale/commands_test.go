package scale

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/hub/forge/github/fake"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/wire"
)

// commandsUnder reads from the binary's help each command that is more than a heading for others.
func commandsUnder(t testing.TB, env []string, command string) (commands []string) {
	help := rig.Run(t, "/", env, append(strings.Fields(command)[1:], "--help")...).Exits(0).Stdout
	_, list, isGroup := strings.Cut(help, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		commands = append(commands, commandsUnder(t, env, command+" "+strings.Fields(line)[0])...)
	}
	if !isGroup || strings.Contains(help, "--data") { // A group with a data folder is a server too.
		commands = append(commands, command)
	}
	return commands
}

// call is a command, with what sets its row apart from the command's others.
type call struct {
	command, variant, stdin string
	// says is text that shows that the command did the intended work.
	says string
}

// run times a command in the clone, and requires it to succeed.
func (w *world) run(c call, args ...string) []byte {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(w.t.Context(), rig.Binary(w.t), append(strings.Fields(c.command), args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = w.Dir, w.Env, strings.NewReader(c.stdin), &stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	w.add("assay "+c.command, c.variant, time.Since(began))
	if err != nil || !strings.Contains(stdout.String()+stderr.String(), c.says) {
		w.t.Fatalf("%s: %v, want %q in:\n%.4000s\n%.4000s", cmd, err, c.says, &stdout, &stderr)
	}
	return stdout.Bytes()
}

func (w *world) once(command string, args ...string) []byte {
	w.t.Helper()
	return w.run(call{command: command}, args...)
}

// often is for a command that does the same work each time.
func (w *world) often(command string, args ...string) {
	w.t.Helper()
	for range w.repeats {
		w.once(command, args...)
	}
}

func decode[T any](w *world, document []byte) (value T) {
	w.t.Helper()
	rig.Must(w.t, json.Unmarshal(document, &value))
	return value
}

func (w *world) workLocally() {
	for _, command := range []string{"version", "help", "completion bash", "completion zsh", "completion fish", "completion powershell"} {
		w.often(command)
	}
	w.Write(rig.Files{contract.Path: gittest.Deleted})
	w.run(call{command: "init", variant: " --no-verify, first in a clone", says: "runner: go"}, "--no-verify")
	w.Write(rig.Files{contract.Path: gates})

	w.verifyAnEdit()
	w.run(call{command: "qualify", says: "scope full"})
	w.run(call{command: "hooks end-of-turn", says: "scope full"})
	w.commitEdit()
	w.run(call{command: "hooks pre-push", stdin: fmt.Sprintf("HEAD %s refs/heads/task %040d\n", w.Git("rev-parse", "HEAD"), 0), says: "scope affected"})
	w.once("hooks install")
	w.Write(rig.Files{".git/hooks/pre-push": gittest.Deleted})
	w.often("canary audit")
	w.run(call{command: "replay", variant: " --commits 1", says: "over 1 commit"}, "--commits", "1", "origin/main")
}

func (w *world) verifyAnEdit() {
	w.run(call{command: "verify", variant: " --full, compiling", says: "scope full"}, "--full")
	w.once("map")
	for range w.repeats {
		w.edit()
		w.run(call{command: "plan", variant: ", one function edited", says: "affected"})
	}
	w.run(call{command: "verify", variant: ", one function edited", says: "scope affected"})
	for range w.repeats {
		w.run(call{command: "verify", variant: ", cached", says: "cached"})
	}
}

// planScripts takes every other data file for a test, and edits a tenth of the files.
func (w *world) planScripts() {
	w.Write(rig.Files{contract.Path: "version: 1\ngates: [{name: scripts, runner: files, tests: ['data/**/*[02468].txt'], run: 'sh {test}'}]\n"})
	w.Git("commit", "--quiet", "--all", "--message", "Test with scripts")
	for n := range w.files / 10 {
		w.Write(rig.Files{dataFile(2 * n): "edited"})
	}
	w.run(call{command: "plan", variant: ", half the files tests and a tenth edited", says: "affected"}, "--base", "HEAD")
}

// landChanges returns the last change that it lands.
func (w *world) landChanges() wire.ChangeDetail {
	w.once("repo add")
	w.commitEdit()
	w.run(call{command: "submit", variant: " --wait, on a cold worker"}, "--wait")
	w.settle()
	w.commitEdit()
	w.run(call{command: "submit", variant: " --wait"}, "--wait")
	w.settle()
	w.commitEdit()
	landed := decode[wire.ChangeDetail](w, w.run(call{command: "finalize", variant: " --wait, on a cold machine"}, "--wait", "--json", "--data", testenv.SandboxDir(w.t)))
	w.settle()
	return landed
}

// settle waits for the impact map that the hub records after a landing, which would disturb what is timed next.
func (w *world) settle() {
	before := w.mapped
	w.await("the hub has a new map", func() bool {
		repo, err := w.hub.Client.FindRepo(w.t.Context(), repoName, nil)
		rig.Must(w.t, err)
		w.mapped = repo.Branches[0].Map
		return w.mapped != before
	})
}

// await is patient enough for the large input, and asks seldom.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(rig.Patience + time.Duration(w.queued)*time.Second); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (w *world) administer(landed wire.ChangeDetail) {
	dir := w.t.TempDir()
	files := decode[struct{ Files []struct{ File, Key string } }](w, w.once("evidence export", landed.ID.String(), "--json", "--out", dir)).Files
	largest := slices.MaxFunc(files, func(a, b struct{ File, Key string }) int { return w.bytesIn(a.File) - w.bytesIn(b.File) })
	w.often("evidence verify", largest.File, "--key", largest.Key)
	w.often("hub issuer", filepath.Join(w.hub.Data, "hub.key"))

	token := decode[wire.Secret](w, w.once("token create", "agent", "--json"))
	w.run(call{command: "login", stdin: token.Token}, w.front.URL)
	w.once("token revoke", fmt.Sprint(token.ID))
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	hook := decode[wire.Webhook](w, w.once("webhook add", receiver.URL, "--json"))
	w.once("webhook remove", fmt.Sprint(hook.ID))

	w.once("worker invite")
	began := time.Now()
	worker := w.front.asHub().Join(w.t, wire.Invitation{Role: proof.RoleSanity, Repos: []string{"none"}}, 1)
	w.add("assay worker", ", until it is online", time.Since(began))
	w.once("worker rotate", string(worker.ID))
	w.await("the worker has a new key", func() bool { return w.has("POST " + wire.APIPrefix + "/keys") })
	w.once("worker drain", string(worker.ID))
	w.once("worker resume", string(worker.ID))
	w.front.request("POST", "/workers/"+string(worker.ID)+"/drain", "")
	w.once("worker revoke", string(worker.ID))
	worker.Stop()
}

func (w *world) bytesIn(file string) int {
	info, err := os.Stat(file)
	rig.Must(w.t, err)
	return int(info.Size())
}

// connectForge registers the same history again, on the fake GitHub.
func (w *world) connectForge() {
	site := fake.New(w.t)
	key := filepath.Join(w.t.TempDir(), "app.pem")
	rig.Must(w.t, os.WriteFile(key, []byte(site.AppKey()), 0o600))
	rig.Must(w.t, os.WriteFile(filepath.Join(site.Dir, "objects", "info", "alternates"), []byte(filepath.Join(w.remote, "objects")), 0o644))
	w.Git("push", "--quiet", site.Dir, "origin/main:refs/heads/main")
	connected := decode[wire.ForgeReport](w, w.once("forge connect", "github", site.URL, "--json", "--repo", "hosted", "--api", site.API, "--app-id", fake.AppID, "--app-key", key))
	w.often("forge status", "--repo", "hosted")
	signature := hmac.New(sha256.New, []byte(connected.WebhookSecret))
	signature.Write([]byte("{}"))
	w.front.request("POST", wire.HookPrefix+"/hosted", "{}", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	w.once("forge disconnect", "hosted")
}

// restart ends the story, as the hub behind the stopwatch stops.
func (w *world) restart() {
	w.once("audit", "--repo", repoName)
	backup := filepath.Join(w.t.TempDir(), "backup")
	w.once("backup", backup, "--data", w.hub.Data)
	w.once("restore", backup, "--data", filepath.Join(testenv.SandboxDir(w.t), "data"))
	w.front.Close()
	w.hub.Stop()
	began := time.Now()
	w.hub.Start(w.t)
	w.add("assay up", ", until it is ready", time.Since(began))
	w.hub.Stop()
	w.once("hub rotate", "--data", w.hub.Data)
}
