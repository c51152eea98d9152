package rig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/testenv"
)

// SQL runs statements on the database of an `assay up`, as someone with access to its folder could.
func (h *Hub) SQL(t testing.TB, statements string, args ...any) {
	t.Helper()
	const socketLine = 4
	pidFile, err := os.ReadFile(filepath.Join(h.Data, "postgres", "data", "postmaster.pid"))
	Must(t, err)
	conn, err := pgx.Connect(t.Context(), "user=assay dbname=postgres port=5432 host="+strings.Split(string(pidFile), "\n")[socketLine])
	Must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statements, args...)
	Must(t, err)
}

// NeedPostgres skips the test if PostgreSQL is not installed.
func NeedPostgres(t testing.TB) {
	t.Helper()
	if _, err := postgres.Programs(); err != nil {
		testenv.Unavailable(t, err.Error())
	}
}
