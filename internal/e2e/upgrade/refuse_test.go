package upgrade

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/migrations"
)

func TestADatabaseThatThisBuildCannotReadIsRefused(t *testing.T) {
	t.Parallel()
	h := rig.Serve(t, "up", "--slots", "0")
	up := func(env ...string) rig.Output {
		return rig.Run(t, "/", slices.Concat(h.Env, env), "up", "--json", "--slots", "0", "--data", h.Data, "--listen", "127.0.0.1:0")
	}

	h.SQL(t, "INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, true)", migrations.Latest()+1)
	if h.End() != 2 {
		t.Errorf("the running hub went on:\n%s", h.Log())
	}
	up().Refuses(2, proof.CodeDatabaseTooNew).Says("upgrade Assay")

	write(t, filepath.Join(h.Data, "postgres", "data", "PG_VERSION"), []byte("99\n"))
	installed, err := postgres.Programs()
	rig.Must(t, err)
	up().Refuses(3, proof.CodePostgresVersion).Says("made by PostgreSQL 99", "assay backup")
	up(postgres.BinEnv+"="+installed).Refuses(3, proof.CodePostgresVersion).Says(installed + " holds version")
}

func TestWhatALaterReleaseStoredIsRefused(t *testing.T) {
	t.Parallel()
	later := t.TempDir()
	env := rig.Env(t, later)
	write(t, filepath.Join(later, "format"), []byte("99\n"))
	write(t, filepath.Join(later, "state", "assay", "login.json"), []byte(`{"version": 99, "hub": {"another": "shape"}}`))
	for _, command := range [][]string{
		{"up", "--data", later, "--listen", "127.0.0.1:0"},
		{"worker", "--data", later},
		{"backup", filepath.Join(later, "backup"), "--data", later},
		{"restore", later, "--data", t.TempDir()},
		{"status"},
	} {
		rig.Run(t, later, env, append(command, "--json")...).Refuses(2, proof.CodeFormatTooNew).Says("version 99", "upgrade Assay")
	}
}
