//go:build linux

// Package fleet tests hubs and workers that run apart, on one machine's loopback:
// their credentials, upgrades and backups, the fault run, and the load benchmark.
package fleet

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

// site is what an operator provides: PostgreSQL, a NATS server configured as the docs say, and the hubs' key.
type site struct {
	t        testing.TB
	dir, key string
	db       *postgres.Server
	nats     *server.Server
	natsPort int
}

// newSite takes more lines for NATS's configuration.
func newSite(t testing.TB, natsConfig string) *site {
	t.Helper()
	s := &site{t: t, dir: testenv.SandboxDir(t), natsPort: server.RANDOM_PORT}
	s.key = s.path("hub.key")
	issuer := strings.TrimSpace(rig.Run(t, s.dir, rig.Env(t, s.dir), "hub", "issuer", s.key).Exits(0).Stdout)
	rig.Must(t, os.WriteFile(s.path("nats.conf"), fmt.Appendf(nil, `
		jetstream { store_dir: %q }
		authorization {
			users: [{user: hub, password: secret}]
			auth_callout { issuer: %s, auth_users: [hub] }
		}
		%s`, s.path("nats"), issuer, natsConfig), 0o600))
	s.startDatabase()
	t.Cleanup(func() { s.db.Stop() })
	s.startNATS()
	t.Cleanup(func() { s.nats.Shutdown() })
	return s
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *site) startDatabase() {
	db, err := postgres.Start(s.t.Context(), s.path("postgres"))
	if proof.HasCode(err, proof.CodePostgresMissing) {
		testenv.Unavailable(s.t, err.Error())
	}
	rig.Must(s.t, err)
	s.db = db
}

func (s *site) sql(statement string, args ...any) {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.db.URL())
	rig.Must(s.t, err)
	defer conn.Close(s.t.Context())
	_, err = conn.Exec(s.t.Context(), statement, args...)
	rig.Must(s.t, err)
}

// startNATS starts a server that remembers nothing, on the port of any before it.
func (s *site) startNATS() {
	rig.Must(s.t, os.RemoveAll(s.path("nats")))
	options, err := server.ProcessConfigFile(s.path("nats.conf"))
	rig.Must(s.t, err)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", s.natsPort, true
	s.nats, err = server.NewServer(options)
	rig.Must(s.t, err)
	s.nats.Start()
	if !s.nats.ReadyForConnections(rig.Patience) {
		s.t.Fatal("NATS did not start")
	}
	s.natsPort = s.nats.Addr().(*net.TCPAddr).Port
}

// hub starts a hub that reaches the site directly.
func (s *site) hub(flags ...string) *rig.Hub {
	s.t.Helper()
	return rig.Serve(s.t, slices.Concat([]string{"hub", "--key", s.key, "--database", s.db.URL(), "--nats", "nats://hub:secret@" + s.nats.Addr().String()}, flags)...)
}

// machine is a server in a process group of its own, so that it freezes with its children. It can be started again.
type machine struct {
	*rig.Process
	t         testing.TB
	name      string
	argv, env []string
	ready     string
	earlier   string
}

// newMachine starts a command, and waits until it has printed ready.
func newMachine(t testing.TB, name, ready string, env []string, argv ...string) *machine {
	t.Helper()
	m := &machine{t: t, name: name, argv: argv, env: env, ready: ready}
	t.Cleanup(func() {
		if m.Process == nil {
			return
		}
		m.thaw()
		if m.Stop(); t.Failed() {
			log := m.history()
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-(64<<10)):])
		}
	})
	m.start()
	return m
}

func (m *machine) start() {
	m.t.Helper()
	if m.Process != nil {
		m.earlier += m.Log()
	}
	cmd := exec.Command(m.argv[0], m.argv[1:]...)
	cmd.Env, cmd.SysProcAttr = m.env, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	m.Process = rig.Spawn(m.t, cmd)
	rig.Eventually(m.t, m.name+" is ready", func() bool { return m.Exited() || strings.Contains(m.Log(), m.ready) })
	if m.Exited() {
		m.t.Fatalf("%s did not start:\n%s", m.name, m.Log())
	}
}

func (m *machine) history() string { return m.earlier + m.Log() }
func (m *machine) freeze()         { m.signalGroup(syscall.SIGSTOP) }
func (m *machine) thaw()           { m.signalGroup(syscall.SIGCONT) }

func (m *machine) signalGroup(signal syscall.Signal) {
	if !m.Exited() {
		_ = syscall.Kill(-m.Process.Process.Pid, signal) // It may be ending.
	}
}

// adminOf logs in with what a hub left in its data folder. Other hubs of its database may stand in for it.
func adminOf(t testing.TB, data string, env []string, others ...string) *rig.Hub {
	t.Helper()
	login, err := client.LoadLogin(client.LocalLoginPath(data))
	rig.Must(t, err)
	h := &rig.Hub{Data: data, URL: strings.Join(append([]string{login.Hub}, others...), ","), Token: login.Token}
	h.Env = append(slices.Clone(env), "ASSAY_HUB="+h.URL, "ASSAY_TOKEN="+h.Token)
	h.Client, err = client.New(h.URL, h.Token)
	rig.Must(t, err)
	return h
}

// persist repeats a call while the fleet is what fails, as any client of it would.
func persist[T any](call func() (T, error)) (T, error) {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		value, err := call()
		if err == nil || proof.Explain(err).Class != proof.Infrastructure || time.Since(began) > rig.Patience {
			return value, err
		}
	}
}

func must[T any](t testing.TB, call func() (T, error)) T {
	t.Helper()
	value, err := persist(call)
	rig.Must(t, err)
	return value
}
