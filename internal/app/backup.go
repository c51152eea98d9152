package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/app/postgres"
	"github.com/assay/assay/internal/proof"
)

const (
	dumpFile       = "database.dump"
	postgresFolder = "postgres"
)

// Holdings says where a hub keeps the two things that it cannot rebuild.
type Holdings struct {
	Data string
	// Database is empty for the one that `assay up` runs in Data.
	Database string
	// KeyFile is in Data by default.
	KeyFile string
}

func (h Holdings) keyFile() string { return cmp.Or(h.KeyFile, filepath.Join(h.Data, HubKeyFile)) }
func (h Holdings) cluster() string { return filepath.Join(h.Data, postgresFolder) }

// readKey requires that both the key and the database are there.
func (h Holdings) readKey() ([]byte, error) {
	if err := checkFormat(h.Data); err != nil {
		return nil, err
	}
	key, err := os.ReadFile(h.keyFile())
	if err != nil {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadKey, "cannot read the hub's key, which --data or --key locates: %w", err)
	}
	if _, err := os.Stat(h.cluster()); err != nil && h.Database == "" {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "%s holds no database: name it with --database", h.Data)
	}
	return key, nil
}

// Backup copies the database and the key to a new folder, whether or not a hub runs.
func (h Holdings) Backup(ctx context.Context, to string) error {
	to = filepath.Clean(to)
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%s exists: a backup goes to a new folder", to)
	}
	key, err := h.readKey()
	if err != nil {
		return err
	}
	// The folder gets its name only when it is whole.
	staging, err := os.MkdirTemp(filepath.Dir(to), ".backup-")
	if err != nil {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "cannot make %s: %w", to, err)
	}
	defer os.RemoveAll(staging)
	h.Database = cmp.Or(h.Database, postgres.RunningURL(h.cluster()))
	err = h.withDatabase(ctx, func(database string) error {
		found, err := store.Describe(ctx, database)
		if err != nil {
			return err
		}
		return postgres.Dump(ctx, found.Major, database, filepath.Join(staging, dumpFile))
	})
	if err = cmp.Or(err, renameio.WriteFile(filepath.Join(staging, HubKeyFile), key, 0o600), markFormat(staging)); err != nil {
		return err
	}
	return os.Rename(staging, to)
}

// Restore fills an empty database from a backup, and puts the key in place. It overwrites nothing.
func (h Holdings) Restore(ctx context.Context, from string) error {
	if err := checkFormat(from); err != nil {
		return err
	}
	key, keyErr := os.ReadFile(filepath.Join(from, HubKeyFile))
	_, dumpErr := os.Stat(filepath.Join(from, dumpFile))
	if err := cmp.Or(keyErr, dumpErr); err != nil {
		return proof.Errorf(proof.Usage, proof.CodeRestoreRefused, "%s is not a backup: %w", from, err)
	}
	if held, err := os.ReadFile(h.keyFile()); !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(held, key) {
		return proof.Errorf(proof.Usage, proof.CodeRestoreRefused, "%s holds another key: restore to a new --data folder", h.keyFile())
	}
	return h.withDatabase(ctx, func(database string) error {
		found, err := store.Describe(ctx, database)
		if err != nil {
			return err
		}
		if found.Used {
			return proof.Errorf(proof.Usage, proof.CodeRestoreRefused, "the database is not empty: restore to a new one")
		}
		if err := os.MkdirAll(filepath.Dir(h.keyFile()), 0o700); err != nil {
			return err
		}
		if err := renameio.WriteFile(h.keyFile(), key, 0o600); err != nil {
			return err
		}
		return postgres.Load(ctx, found.Major, database, filepath.Join(from, dumpFile))
	})
}

// withDatabase starts the data folder's own database for the while, if no other is named.
func (h Holdings) withDatabase(ctx context.Context, use func(database string) error) error {
	if h.Database != "" {
		return use(h.Database)
	}
	data, err := claim(h.Data)
	if err != nil {
		return err
	}
	defer data.release()
	db, err := postgres.Start(ctx, data.path(postgresFolder))
	if err != nil {
		return err
	}
	defer db.Stop()
	return use(db.URL())
}
