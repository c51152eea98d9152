package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/hub/api"
	"github.com/assay/assay/hub/forge"
	"github.com/assay/assay/hub/forge/gitea"
	"github.com/assay/assay/hub/forge/github"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// The files of a hub's data folder that its operator uses.
const (
	AdminTokenFile = "admin.token"
	HubKeyFile     = "hub.key"
	PublicKeyFile  = "hub.pub"
)

// Serving is what every hub is told, embedded or not.
type Serving struct {
	Data, Listen string
	// Release is the version of Assay.
	Release string
	// TLSCert and TLSKey are PEM files. Without them the hub serves only its own machine.
	TLSCert, TLSKey string
	// PublicURL is the hub's address in links. It defaults to the one that it listens on.
	PublicURL string
	Retention time.Duration
	// Quota is how many bytes of logs, artifacts and packs each repository may have.
	Quota int64
	Log   *slog.Logger
	// RequestRate is how many requests a second each token may make. Zero means the default.
	RequestRate int
	// Ready is called once, when the hub takes requests.
	Ready func(Address)
}

// Address says how to reach a hub that is ready.
type Address struct {
	Hub       string `json:"hub"`
	Data      string `json:"data"`
	TokenFile string `json:"token_file"`
}

// HubOptions describe a hub on PostgreSQL and NATS that others run.
type HubOptions struct {
	Serving
	Database, NATS string
	// WorkerNATS is where workers connect, if that differs from NATS.
	WorkerNATS string
	// KeyFile is shared by the hubs of one database. It is in the data folder by default.
	KeyFile string
}

// Hub runs a hub until ctx ends.
func Hub(ctx context.Context, o HubOptions) error {
	public, security, err := reachNATS(o.NATS)
	if err == nil && o.WorkerNATS != "" {
		public, _, err = reachNATS(o.WorkerNATS)
	}
	if err != nil {
		return err
	}
	s, err := o.open(o.KeyFile)
	if err != nil {
		return err
	}
	defer s.close()
	conn, err := dialNATS(o.NATS, o.Log, security)
	if err != nil {
		return err
	}
	defer conn.Close()
	return s.serve(ctx, o.Database, conn, public, func(ctx context.Context, _ client.Login) { <-ctx.Done() })
}

// site is what a hub takes of its machine. It is taken first, so that a clash is told at once.
type site struct {
	Serving
	*folder
	listener net.Listener
	keys     hub.Keys
	// certificate is nil without TLS.
	certificate *certificate
}

func (o Serving) open(keyFile string) (_ *site, err error) {
	s := &site{Serving: o}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "--listen must look like %s: %w", client.DefaultAddress, err)
	}
	if o.Retention < time.Second {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "--retention must be at least a second")
	}
	if s.certificate, err = loadCertificate(o.TLSCert, o.TLSKey, o.Log); err != nil {
		return nil, err
	}
	if err := wire.CheckCleartext(o.Listen); err != nil && s.certificate == nil {
		return nil, fmt.Errorf("%w\nGive the hub --tls-cert and --tls-key", err)
	}
	if public, err := url.Parse(o.PublicURL); o.PublicURL != "" && (err != nil || public.Host == "" || public.User != nil || public.Scheme != "http" && public.Scheme != "https") {
		return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "--public-url must look like https://assay.example.com")
	}
	if s.folder, err = claim(o.Data); err != nil {
		return nil, err
	}
	if s.keys, err = loadKeys(cmp.Or(keyFile, s.path(HubKeyFile))); err == nil {
		err = renameio.WriteFile(s.path(PublicKeyFile), s.keys.Signer.Public().PEM(), 0o644)
	}
	if err != nil {
		s.release()
		return nil, err
	}
	if s.listener, err = net.Listen("tcp", o.Listen); err != nil {
		s.release()
		return nil, proof.Errorf(proof.Infrastructure, proof.CodeAddressInUse, "%w: choose another --listen", err)
	}
	if s.certificate != nil {
		s.listener = tls.NewListener(s.listener, s.certificate.config())
	}
	return s, nil
}

func (s *site) close() {
	_ = s.listener.Close() // Serving closes it too.
	s.release()
}

// localURL is the hub as seen from its own machine.
func (s *site) localURL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	switch {
	case s.certificate == nil:
		return "http://" + address.String()
	case s.certificate.leaf().VerifyHostname(address.IP.String()) == nil:
		return "https://" + address.String()
	case s.PublicURL != "":
		return strings.TrimRight(s.PublicURL, "/")
	}
	names := s.certificate.leaf().DNSNames
	for _, ip := range s.certificate.leaf().IPAddresses {
		names = append(slices.Clip(names), ip.String())
	}
	return "https://" + net.JoinHostPort(cmp.Or(cmp.Or(names...), address.IP.String()), strconv.Itoa(address.Port))
}

// serve runs the hub for as long as meanwhile does, which is given the admin's login and must end with ctx.
func (s *site) serve(ctx context.Context, database string, conn *nats.Conn, workerNATS string, meanwhile func(context.Context, client.Login)) error {
	db, err := store.Open(ctx, database)
	if err != nil {
		return err
	}
	defer db.Close()
	// The hub outlives ctx, so that a worker beside it can hand its jobs back.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	h, admin, err := s.newHub(running, db, conn, workerNATS)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: api.New(h, s.Log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return running }, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	ctx, fail := context.WithCancel(ctx)
	var served, outdated error
	var services sync.WaitGroup
	services.Go(func() {
		defer fail()
		outdated = h.Run(running)
	})
	services.Go(func() {
		defer fail()
		served = web.Serve(s.listener)
	})
	s.Ready(Address{Hub: admin.Hub, Data: s.dir, TokenFile: s.path(AdminTokenFile)})
	meanwhile(ctx, admin)
	// Requests in flight are cut off: clients retry, and every operation is safe to repeat.
	closed := web.Close()
	stop()
	services.Wait()
	if errors.Is(served, http.ErrServerClosed) {
		return cmp.Or(outdated, closed)
	}
	return served
}

func (s *site) newHub(ctx context.Context, db *store.Store, conn *nats.Conn, workerNATS string) (*hub.Hub, client.Login, error) {
	name, nameErr := s.remembered("hub.name", rand.Text)
	token, tokenErr := s.remembered(AdminTokenFile, hub.NewSecret)
	admin := client.Login{Hub: s.localURL(), Token: token}
	if err := cmp.Or(nameErr, tokenErr, admin.Save(client.LocalLoginPath(s.dir))); err != nil {
		return nil, admin, err
	}
	h, err := hub.New(ctx, hub.Config{
		Name: name, Release: s.Release, Dir: s.path("cache"), Store: db, Key: s.keys.Signer, NATS: conn, Issuer: s.keys.Issuer, WorkerNATS: workerNATS,
		PublicURL: strings.TrimRight(cmp.Or(s.PublicURL, s.localURL()), "/"),
		Retention: s.Retention, Quota: s.Quota, RequestRate: s.RequestRate, Log: s.Log,
	})
	if err != nil {
		return nil, admin, err
	}
	forge.Attach(h, map[wire.ForgeKind]forge.Opener{wire.GitHub: github.NewOpener(), wire.Gitea: gitea.Open})
	return h, admin, h.EnsureAdmin(ctx, token)
}
