// Package hub is Assay's control plane. Any hub serves the operations that
// adapters call; each checks its caller and writes to PostgreSQL. The one hub
// that leads also reviews changes, runs the queues and dispatches jobs. It
// keeps nothing in memory or on disk that it cannot rebuild, but for its key,
// and it never runs repository code.
package hub

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/lfs"
	"github.com/assay/assay/hub/limit"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Config is what a hub is made of.
type Config struct {
	// Name tells this hub from others on the database, and stays the same across restarts.
	Name string
	// Release is the version of Assay, for the message about a worker of another.
	Release string
	// Dir holds git mirrors and uploads in transit. It may be deleted at any time.
	Dir   string
	Store *store.Store
	Key   *attest.Key
	NATS  *nats.Conn
	// Issuer signs workers' NATS permissions, and WorkerNATS is the URL that they connect to.
	Issuer     nkeys.KeyPair
	WorkerNATS string
	// PublicURL is the hub's address as people reach it, with no slash at the end.
	PublicURL string
	// Retention is how long logs, and whatever no verdict rests on, are kept.
	Retention time.Duration
	// Quota is how many bytes of that each repository may have.
	Quota int64
	// RequestRate is how many requests a second each token may make. Zero means the default.
	RequestRate int
	Log         *slog.Logger
}

// DefaultRetention is long enough to look into a failure after a holiday.
const DefaultRetention = 30 * 24 * time.Hour

// Hub is one instance of the control plane.
type Hub struct {
	config     Config
	store      *store.Store
	log        *slog.Logger
	bus        *bus
	mirrors    mirrors
	cache      *cache
	forges     Forges
	limits     *limit.Limits
	lfs        lfs.Cache
	allowances *allowances
	uploads    chan upload
}

// New registers the hub's key and starts admitting workers to NATS.
func New(ctx context.Context, config Config) (*Hub, error) {
	if _, err := git.Version(ctx); err != nil {
		return nil, err
	}
	h := &Hub{
		config: config, store: config.Store, log: config.Log, cache: newCache(),
		limits: limit.New(cmp.Or(config.RequestRate, wire.DefaultRequestRate)), lfs: lfs.Cache{Dir: filepath.Join(config.Dir, "lfs")},
		allowances: &allowances{left: map[string]int64{}}, uploads: make(chan upload, uploadsWaiting),
	}
	err := h.enrolKey(ctx)
	if err != nil {
		return nil, err
	}
	if h.bus, err = newBus(config.NATS); err != nil {
		return nil, err
	}
	return h, h.admitWorkers(ctx)
}

// Run does the hub's background work until ctx ends, a newer release migrates the database, or its key is revoked.
func (h *Hub) Run(ctx context.Context) (outdated error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var services sync.WaitGroup
	services.Go(func() {
		h.repeat(ctx, "check the schema and the key", nil, leaderRenewal, func(ctx context.Context) error {
			// A rotation cannot see a hub that is frozen or cut off.
			if err := cmp.Or(h.store.CheckSchema(ctx), h.checkKey(ctx)); proof.HasCode(err, proof.CodeDatabaseTooNew) || proof.HasCode(err, proof.CodeKeyRevoked) {
				outdated = err
				stop()
			}
			return nil // The listener reports a database that is away.
		})
	})
	services.Go(func() { h.repeat(ctx, "listen", nil, retryPause, h.store.Listen) })
	services.Go(func() { h.repeat(ctx, "lead", nil, retryPause, h.campaign) })
	services.Go(func() { h.repeat(ctx, "store uploads", nil, retryPause, h.storeSmallUploads) })
	services.Go(func() { h.repeat(ctx, "tidy mirrors", nil, upkeepInterval, h.tidyMirrors) })
	services.Go(func() { h.repeat(ctx, "expire LFS files", nil, upkeepInterval, h.lfs.Expire) })
	services.Wait()
	return outdated
}

// Ready returns nil when the hub can take a submission.
func (h *Hub) Ready(ctx context.Context) error {
	if !h.config.NATS.IsConnected() {
		return proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "the hub is not connected to NATS")
	}
	return h.store.Ping(ctx)
}

// Info tells a caller who it is, and where workers connect.
func (h *Hub) Info(caller Caller) wire.HubInfo {
	return wire.HubInfo{Caller: caller.token, Protocol: wire.Protocol, NATS: h.config.WorkerNATS}
}

// retryPause follows a failure of any background work.
const retryPause = time.Second

// repeat calls work at once, then whenever wake fires or the interval passes,
// and soon after a failure. A failure that persists is logged once.
func (h *Hub) repeat(ctx context.Context, name string, wake <-chan struct{}, interval time.Duration, work func(context.Context) error) {
	var logged string
	for {
		pause := interval
		switch err := work(ctx); {
		case ctx.Err() != nil:
			return
		case err == nil:
			logged = ""
		case errors.Is(err, store.ErrStale):
			pause = 20 * time.Millisecond
		default:
			pause = min(interval, retryPause)
			if err.Error() != logged {
				logged = err.Error()
				h.log.Warn("will try again", "task", name, "code", proof.Explain(err).Code, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(pause):
		}
	}
}
