// Package store is the hub's PostgreSQL: the truth from which streams and
// mirrors are rebuilt. Each write that depends on a state guards it in its
// WHERE clause, and each write of the leader also holds the leader's epoch.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/migrations"
)

var (
	// ErrNotFound means that there is no such row.
	ErrNotFound = errors.New("not found")
	// ErrStale means that a row is no longer in the expected state: load it again.
	ErrStale = errors.New("the state changed meanwhile")
	// ErrAltered means that stored content no longer has its digest.
	ErrAltered = errors.New("the database holds altered content")
	// ErrDeposed means that another hub leads: stop acting as the leader.
	ErrDeposed = errors.New("another hub leads")
)

const defaultConnections = 20

// Store is an open database.
type Store struct {
	Queries
	pool    *pgxpool.Pool
	signals *signals
	lines   *lines
}

// Open connects, and migrates the database to this release.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	lines := &lines{open: map[*line]bool{}}
	config.ConnConfig.DialFunc, config.ConnConfig.ConnectTimeout = lines.dial, cmp.Or(config.ConnConfig.ConnectTimeout, pingPatience)
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	// A frozen hub must not keep its locks from the next leader.
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "8s"
	config.ConnConfig.RuntimeParams["jit"] = "off"
	// A connection keeps its plans, and one made while a table was small would go on reading all of it.
	config.ConnConfig.RuntimeParams["enable_seqscan"] = "off"
	// A transaction that waited for a lock must see what its holder wrote.
	config.ConnConfig.RuntimeParams["default_transaction_isolation"] = "read committed"
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		codec := &pgtype.JSONBCodec{Marshal: marshalWithoutNUL, Unmarshal: json.Unmarshal}
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "jsonb", OID: pgtype.JSONBOID, Codec: codec})
		// An acknowledged submission, and an intent to push, must survive a crash. Any stronger setting stays.
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Store{Queries: Queries{pool}, pool: pool, signals: newSignals(), lines: lines}
	if err = s.Ping(ctx); err == nil {
		err = migrations.Apply(ctx, pool)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return s, nil
}

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.pool.Ping(ctx); err != nil {
		return proof.Errorf(proof.Infrastructure, proof.CodeDatabaseUnreachable, "cannot reach PostgreSQL: %w", err)
	}
	return nil
}

// CheckSchema fails once a newer release has migrated the database.
func (s *Store) CheckSchema(ctx context.Context) error {
	stored, err := first(column[int64](ctx, s.Queries, `SELECT `+storedSchema))
	if err != nil {
		return err
	}
	return migrations.Check(stored)
}

const storedSchema = `(SELECT max(version_id) FROM goose_db_version)`

// Close waits for queries in flight.
func (s *Store) Close() { s.pool.Close() }

// The first pair keeps an escaped backslash from being read as the start of an escape.
var escapedNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)

// marshalWithoutNUL keeps a NUL in a test's name from failing a write: jsonb refuses it.
func marshalWithoutNUL(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	return []byte(escapedNUL.Replace(string(data))), err
}

// text makes anything that a user wrote fit a text column.
func text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\ufffd"), "\x00", "\ufffd")
}

// list keeps a nil slice from becoming NULL.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Queries are the reads, and the writes that need no transaction.
type Queries struct {
	db interface {
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	}
}

func (q Queries) exec(ctx context.Context, sql string, args ...any) error {
	_, err := q.db.Exec(ctx, sql, args...)
	return explain(ctx, err)
}

// guarded runs a write that must find its row.
func (q Queries) guarded(ctx context.Context, sql string, args ...any) error {
	tag, err := q.db.Exec(ctx, sql, args...)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrStale
	}
	return explain(ctx, err)
}

// all reads rows into structs by column name. pgx reports a query's error through its rows.
func all[T any](ctx context.Context, q Queries, sql string, args ...any) ([]T, error) {
	rows, _ := q.db.Query(ctx, sql, args...)
	items, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
	return items, explain(ctx, err)
}

// column reads rows of one value.
func column[T any](ctx context.Context, q Queries, sql string, args ...any) ([]T, error) {
	rows, _ := q.db.Query(ctx, sql, args...)
	items, err := pgx.CollectRows(rows, pgx.RowTo[T])
	return items, explain(ctx, err)
}

func first[T any](items []T, err error) (item T, _ error) {
	switch {
	case err != nil:
		return item, err
	case len(items) == 0:
		return item, ErrNotFound
	}
	return items[0], nil
}

// Tx is a transaction. Its events, orders and signals take effect when it commits.
type Tx struct {
	Queries
	events     []wire.Event
	signals    []Signal
	recipients []wire.WorkerID
	orders     [][]byte
	verdicts   []int64
}

// Update runs work in one transaction, and again if PostgreSQL ends that to break a deadlock. Work must not touch the network.
func (s *Store) Update(ctx context.Context, work func(*Tx) error) (err error) {
	const deadlock, tries = "40P01", 4
	for range tries {
		err = s.transact(ctx, work)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != deadlock {
			break
		}
	}
	return err
}

func (s *Store) transact(ctx context.Context, work func(*Tx) error) error {
	tx := new(Tx)
	err := pgx.BeginFunc(ctx, s.pool, func(raw pgx.Tx) error {
		tx.Queries = Queries{raw}
		if err := work(tx); err != nil {
			return err
		}
		if err := tx.storeOrders(ctx); err != nil {
			return err
		}
		return tx.appendEvents(ctx)
	})
	if err == nil {
		s.announce(tx.signals)
	}
	return explain(ctx, err)
}
