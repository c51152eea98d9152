package store

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// A query may rightly be slow, so it has no deadline. Instead the listening
// connection is pinged when idle, and its silence fails every other connection.
const (
	pingInterval = 2 * time.Second
	pingPatience = 6 * time.Second
)

// errUnreachable names no address, since anyone who calls the API may see it.
var errUnreachable = proof.Errorf(proof.Infrastructure, proof.CodeDatabaseUnreachable, "the hub cannot reach its database")

// explain gives a lost connection the code that tells a caller to wait or to ask another hub.
func explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	_, cut := errors.AsType[net.Error](err)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if unconnected || cut || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err) || refused && strings.HasSuffix(refusal.SeverityUnlocalized, "FATAL") {
		return errUnreachable
	}
	return err
}

// parseURL refuses settings under which the password may cross a network unencrypted, as sslmode=prefer allows.
func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "the database URL is not valid: %w", err)
	}
	conn := config.ConnConfig
	for _, way := range append([]*pgconn.FallbackConfig{{Host: conn.Host, TLSConfig: conn.TLSConfig}}, conn.Fallbacks...) {
		if network, _ := pgconn.NetworkAddress(way.Host, way.Port); network == "unix" || way.TLSConfig != nil {
			continue
		}
		if err := wire.CheckCleartext(way.Host); err != nil {
			return nil, proof.Errorf(proof.Usage, proof.CodeCleartext, "%w\nAdd sslmode=verify-full to the database URL", err)
		}
	}
	return config, nil
}

// Database is what a backup or a restore must know of one.
type Database struct {
	// Major is the server's major version.
	Major int
	// Used says that a hub has started on it.
	Used bool
}

// Describe looks at a database, and changes nothing.
func Describe(ctx context.Context, url string) (d Database, _ error) {
	config, err := parseURL(url)
	if err != nil {
		return d, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return d, proof.Errorf(proof.Infrastructure, proof.CodeDatabaseUnreachable, "cannot reach PostgreSQL: %w", err)
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::integer / 10000, to_regclass('goose_db_version') IS NOT NULL`).Scan(&d.Major, &d.Used)
	return d, err
}

// lines are the pool's network connections.
type lines struct {
	mu   sync.Mutex
	open map[*line]bool
	// silent refuses new ones, so that callers learn at once what the listener took seconds to.
	silent bool
}

type line struct {
	net.Conn
	of *lines
}

func (l *line) Close() error {
	l.of.mu.Lock()
	delete(l.of.open, l)
	l.of.mu.Unlock()
	return l.Conn.Close()
}

func (ls *lines) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.silent {
		return nil, errors.Join(errUnreachable, conn.Close())
	}
	l := &line{conn, ls}
	ls.open[l] = true
	return l, nil
}

// note takes the outcome of a try to reach the database, and returns it.
func (ls *lines) note(err error) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.silent = pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded); ls.silent {
		for l := range ls.open {
			_ = l.Conn.Close() // Its user gets the error.
		}
	}
	return err
}
