// Package postgres runs the installed PostgreSQL as a child process on a private socket.
package postgres

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/assay/assay/internal/proof"
)

const (
	poll = 5 * time.Millisecond
	// startPatience allows for recovery after a crash.
	startPatience = 5 * time.Minute
	// maxSocketDir leaves room for the socket's name in a path of at most 103 bytes.
	maxSocketDir = 88
)

// Server is a running PostgreSQL.
type Server struct {
	dir, bin, socketDir string
	// lock is inherited by the server and its backends, so it is free only when all of them are gone.
	lock   *os.File
	stop   context.CancelFunc
	exited chan struct{}
}

// Start runs the cluster in dir, which it creates if need be. The caller must be the only Assay that uses dir.
func Start(ctx context.Context, dir string) (_ *Server, err error) {
	s := &Server{dir: dir, socketDir: dir, exited: make(chan struct{})}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if s.bin, err = findPrograms(s.data()); err != nil {
		return nil, err
	}
	if err := s.checkVersion(ctx); err != nil {
		return nil, err
	}
	if err := s.evictPrevious(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.cleanUp()
		}
	}()
	if len(dir) > maxSocketDir || strings.ContainsAny(dir, `,"`) {
		if s.socketDir, err = os.MkdirTemp("/tmp", "assay-postgres-"); err != nil {
			return nil, err
		}
	}
	if err := s.initialise(ctx); err != nil {
		return nil, err
	}
	supervised, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	died := make(chan error, 1)
	go s.supervise(supervised, died)
	if err := s.awaitReady(ctx, died); err != nil {
		stop()
		<-s.exited
		return nil, err
	}
	return s, nil
}

// URL connects as the cluster's owner. The socket's folder is the only credential.
func (s *Server) URL() string {
	return "postgres://assay@/postgres?" + url.Values{"host": {s.socketDir}, "port": {"5432"}, "sslmode": {"disable"}}.Encode()
}

// Stop shuts the server down cleanly, and waits for it.
func (s *Server) Stop() {
	s.stop()
	<-s.exited
	s.cleanUp()
}

func (s *Server) cleanUp() {
	if s.socketDir != s.dir {
		_ = os.RemoveAll(s.socketDir) // It is a temporary folder.
	}
	_ = s.lock.Close() // It was never written.
}

func (s *Server) data() string    { return filepath.Join(s.dir, "data") }
func (s *Server) pidFile() string { return filepath.Join(s.data(), "postmaster.pid") }
func (s *Server) logFile() string { return filepath.Join(s.dir, "log") }

// pidLine reads one line of postmaster.pid, counting from 0.
func (s *Server) pidLine(n int) string {
	content, _ := os.ReadFile(s.pidFile()) // It comes and goes.
	if lines := strings.Split(string(content), "\n"); n < len(lines) {
		return strings.TrimSpace(lines[n])
	}
	return ""
}

// evictPrevious stops a server that outlived a killed Assay, and clears what a killed server left.
func (s *Server) evictPrevious(ctx context.Context) (err error) {
	if s.lock, err = os.OpenFile(filepath.Join(s.dir, "lock"), os.O_CREATE|os.O_RDONLY, 0o600); err != nil {
		return err
	}
	for asked := false; syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil; asked = true {
		if pid, _ := strconv.Atoi(s.pidLine(0)); pid > 0 && !asked {
			_ = syscall.Kill(pid, syscall.SIGINT) // It may be stopping already.
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.lock.Close())
		case <-time.After(poll):
		}
	}
	return s.clearLockFiles()
}

// clearLockFiles keeps PostgreSQL from taking a reused process id for a server that still runs.
func (s *Server) clearLockFiles() error {
	return errors.Join(os.RemoveAll(s.pidFile()), os.RemoveAll(filepath.Join(s.dir, ".s.PGSQL.5432.lock")))
}

func (s *Server) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = "/", []string{"LC_ALL=C"}, []*os.File{s.lock}, attributes()
	// SIGINT is PostgreSQL's fast, clean shutdown.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	return cmd
}

// initialise makes the cluster aside, so that a crash never leaves half of one.
func (s *Server) initialise(ctx context.Context) error {
	if _, err := os.Stat(s.data()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	staging := s.data() + ".new"
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	out, err := s.command(ctx, "initdb", "--pgdata", staging, "--username", "assay", "--auth", "trust", "--encoding", "UTF8", "--locale", "C").CombinedOutput()
	if err != nil {
		return proof.Errorf(proof.Infrastructure, proof.CodeDatabaseUnreachable, "initdb failed (%w): %s", err, bytes.TrimSpace(out))
	}
	return os.Rename(staging, s.data())
}

// supervise runs the server until ctx ends, and starts it again if it dies.
func (s *Server) supervise(ctx context.Context, died chan<- error) {
	defer close(s.exited)
	// The kernel signals a child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for {
		select {
		case died <- s.serve(ctx):
		default:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func (s *Server) serve(ctx context.Context) error {
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(ctx, "postgres", "-D", s.data(), "-p", "5432", "-c", "listen_addresses=",
		"-c", "unix_socket_directories="+s.socketDir, "-c", "unix_socket_permissions=0700", "-c", "log_checkpoints=off", "-c", "autovacuum_naptime=10s")
	cmd.Stdout, cmd.Stderr = log, log
	return cmd.Run()
}

func (s *Server) awaitReady(ctx context.Context, died <-chan error) error {
	const statusLine = 7
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for s.pidLine(statusLine) != "ready" {
		var cause error
		select {
		case <-time.After(poll):
			continue
		case <-ctx.Done():
			cause = ctx.Err()
		case cause = <-died:
		}
		log, _ := os.ReadFile(s.logFile()) // Without it the cause alone must do.
		return proof.Errorf(proof.Infrastructure, proof.CodeDatabaseUnreachable, "PostgreSQL did not start (%v): %s", cause, bytes.TrimSpace(log[max(0, len(log)-2000):]))
	}
	return nil
}
