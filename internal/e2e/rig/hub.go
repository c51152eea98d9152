package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/wire"
)

// Hub is a running `assay up` or `assay hub`.
type Hub struct {
	*Process
	// Data is its data folder, and Client is logged in as its admin.
	Data       string
	URL, Token string
	Client     *client.Client
	// Env points commands at the hub, as its admin.
	Env []string

	args []string
}

// Up starts an `assay up` of the test's own, for a test that stops or disturbs it.
func Up(t testing.TB, flags ...string) *Hub {
	t.Helper()
	return Serve(t, append([]string{"up", "--slots", "4"}, flags...)...)
}

// Serve starts a hub with any command line, and stops it with the test.
func Serve(t testing.TB, args ...string) *Hub {
	t.Helper()
	h := Unstarted(t, args...)
	h.Start(t)
	return h
}

// Unstarted is a hub whose data folder the test fills before it calls Start.
func Unstarted(t testing.TB, args ...string) *Hub {
	t.Helper()
	h := newHub(t, testenv.SandboxDir(t), args)
	t.Cleanup(func() {
		if h.Process == nil {
			return
		}
		if h.Stop(); t.Failed() {
			t.Logf("the hub's log:\n%s", h.Log())
		}
	})
	return h
}

func newHub(t testing.TB, dir string, args []string) *Hub {
	t.Helper()
	NeedPostgres(t)
	return &Hub{Data: filepath.Join(dir, "data"), URL: "http://127.0.0.1:0", Env: Env(t, dir), args: args}
}

// Start runs the hub, again if it was stopped, on the same folder and address, and waits until it is ready.
func (h *Hub) Start(t testing.TB) {
	t.Helper()
	_, address, _ := strings.Cut(h.URL, "://")
	cmd := exec.Command(Binary(t), slices.Concat(h.args, []string{"--data", h.Data, "--listen", address})...)
	cmd.Env = h.Env
	h.Process = Spawn(t, cmd)
	Eventually(t, "the hub is ready", func() bool { return h.Exited() || strings.Contains(h.Log(), "Assay is ready") })
	if h.Exited() {
		t.Fatalf("the hub did not start:\n%s", h.Log())
	}
	if h.Client != nil {
		return
	}
	login, err := client.LoadLogin(client.LocalLoginPath(h.Data))
	Must(t, err)
	h.URL, h.Token = login.Hub, login.Token
	h.Env = append(h.Env, "ASSAY_HUB="+h.URL, "ASSAY_TOKEN="+h.Token)
	h.Client, err = client.New(h.URL, h.Token)
	Must(t, err)
}

// Assay runs a command as the hub's admin, outside any clone.
func (h *Hub) Assay(t testing.TB, args ...string) Output {
	t.Helper()
	return Run(t, "/", h.Env, args...)
}

// NewToken makes a token with a role, for some repositories or all.
func (h *Hub) NewToken(t testing.TB, name string, role wire.Access, repos ...string) string {
	t.Helper()
	secret, err := h.Client.CreateToken(t.Context(), wire.NewToken{Name: name, Role: role, Repos: repos})
	Must(t, err)
	return secret.Token
}

// Worker is a running `assay worker`.
type Worker struct {
	*Process
	ID   wire.WorkerID
	Data string
}

// Join starts a worker of its own process, waits until it is online, and stops it with the test.
func (h *Hub) Join(t testing.TB, invitation wire.Invitation, slots int, env ...string) *Worker {
	t.Helper()
	secret, err := h.Client.Invite(t.Context(), invitation)
	Must(t, err)
	dir := testenv.SandboxDir(t)
	w := &Worker{Data: filepath.Join(dir, "worker")}
	cmd := exec.Command(Binary(t), "worker", "--data", w.Data, "--hub", h.URL, "--join", secret.Token, "--slots", fmt.Sprint(slots))
	cmd.Env = append(Env(t, dir), env...)
	w.Process = Spawn(t, cmd)
	t.Cleanup(func() {
		if w.Stop(); t.Failed() {
			t.Logf("the log of worker %s:\n%s", w.ID, w.Log())
		}
	})
	Eventually(t, "the worker is online", func() bool {
		workers, _ := h.Client.Workers(t.Context())
		for _, known := range workers {
			if known.Online && strings.Contains(w.Log(), string(known.ID)) {
				w.ID = known.ID
			}
		}
		return w.ID != "" || w.Exited()
	})
	if w.ID == "" {
		t.Fatal("the worker did not join")
	}
	return w
}

var shared struct {
	sync.Mutex
	hub *Hub
	dir string
}

// Shared is one `assay up` for all the tests of a package that leave it
// running, each on repositories of its own. The package's TestMain must be Main.
func Shared(t testing.TB) *Hub {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.hub == nil {
		var err error
		shared.dir, err = os.MkdirTemp("", "assay-e2e-")
		Must(t, err)
		h := newHub(t, shared.dir, []string{"up", "--slots", "8"})
		h.Start(t)
		shared.hub = h
	}
	return shared.hub
}

// NewProject is a new repository on the shared hub, in a test that runs beside the others.
func NewProject(t *testing.T, files Files) *Project {
	t.Helper()
	t.Parallel()
	return Shared(t).Project(t, files)
}

// Main runs a package's tests, and then stops the shared hub and whatever else they share.
func Main(m *testing.M, stops ...func()) {
	code := m.Run()
	if shared.hub != nil {
		if stopped := shared.hub.Stop(); stopped != 0 || code != 0 {
			// The remotes of finished tests are gone, which the hub duly reports.
			lines := slices.DeleteFunc(strings.Split(shared.hub.Log(), "\n"), func(line string) bool { return strings.Contains(line, "remote_unreachable") })
			fmt.Printf("the shared hub exited with %d, after:\n%s", stopped, strings.Join(lines, "\n"))
			code = 1
		}
	}
	if shared.dir != "" {
		// A sandbox leaves read-only folders.
		_ = exec.Command("chmod", "-R", "u+rwX", shared.dir).Run()
		_ = os.RemoveAll(shared.dir)
	}
	for _, stop := range stops {
		stop()
	}
	os.Exit(code)
}
