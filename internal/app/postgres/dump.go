package postgres

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/assay/assay/internal/proof"
)

// RunningURL is the URL of the cluster in dir, or empty if it is not running.
func RunningURL(dir string) string {
	const socketLine = 4
	lock, err := os.Open(filepath.Join(dir, "lock"))
	if err != nil {
		return ""
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return ""
	}
	s := &Server{dir: dir}
	s.socketDir = s.pidLine(socketLine)
	return s.URL()
}

// Dump writes one moment of a database, which may be in use, to a file. major is its server's version.
func Dump(ctx context.Context, major int, database, file string) error {
	return runClient(ctx, major, database, "pg_dump", "--format=custom", "--file", file)
}

// Load fills an empty database from a dump, wholly or not at all.
func Load(ctx context.Context, major int, database, file string) error {
	return runClient(ctx, major, database, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", "--", file)
}

func runClient(ctx context.Context, major int, database, program string, args ...string) error {
	// The server's own version is best: pg_restore 17 sends a setting that older servers refuse.
	bin := cmp.Or(folderOf(program, major), folderOf(program, 0))
	if bin == "" {
		return proof.Errorf(proof.Infrastructure, proof.CodePostgresMissing,
			"%s is not installed: install PostgreSQL's client (`apt-get install postgresql-client-%d`), or set %s to its folder", program, major, BinEnv)
	}
	address, err := url.Parse(database)
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "the database must be a URL that begins with postgres://")
	}
	// Other users can read a command line, so the password goes in the environment.
	env, query := os.Environ(), address.Query()
	if password, set := address.User.Password(); set {
		env, address.User = append(env, "PGPASSWORD="+password), url.User(address.User.Username())
	}
	if query.Has("password") {
		env = append(env, "PGPASSWORD="+query.Get("password"))
	}
	// libpq refuses the settings that only pgx knows.
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return name == "password" || strings.HasPrefix(name, "pool_") || strings.HasSuffix(name, "_cache_capacity") || name == "default_query_exec_mode"
	})
	// libpq reads a plus as itself.
	address.RawQuery = string(bytes.ReplaceAll([]byte(query.Encode()), []byte("+"), []byte("%20")))
	cmd := exec.CommandContext(ctx, filepath.Join(bin, program), append([]string{"--no-password", "--dbname", address.String()}, args...)...)
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		return proof.Errorf(proof.Infrastructure, proof.CodeBackupFailed, "%s failed (%w): %.2000s", program, err, bytes.TrimSpace(out))
	}
	return nil
}
