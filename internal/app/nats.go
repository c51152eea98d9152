package app

import (
	"cmp"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
)

const (
	natsUser        = "hub"
	natsMemoryBytes = 512 << 20
)

func loadKeys(path string) (keys hub.Keys, err error) {
	if keys.Signer, err = attest.LoadOrCreateKey(path); err != nil {
		return keys, err
	}
	secret, err := os.ReadFile(path)
	if err != nil {
		return keys, err
	}
	// Line endings and wrapping may differ between copies of one key.
	seed, err := hkdf.Key(sha256.New, []byte(strings.Join(strings.Fields(string(secret)), "")), nil, "assay NATS issuer", 32)
	if err == nil {
		keys.Issuer, err = nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed)
	}
	return keys, err
}

// Issuer is the public key that a NATS server's auth_callout must name for the hub with this key file.
func Issuer(keyFile string) (string, error) {
	keys, err := loadKeys(keyFile)
	if err != nil {
		return "", err
	}
	return keys.Issuer.PublicKey()
}

// embedNATS starts a server that only this hub and the workers whom it admits can use.
func embedNATS(at *site, port int) (*server.Server, *nats.Conn, error) {
	host := hostOf(at.listener)
	issuer, err := at.keys.Issuer.PublicKey()
	if err != nil {
		return nil, nil, err
	}
	password := rand.Text()
	s, err := server.NewServer(&server.Options{
		Host: host, Port: cmp.Or(port, server.RANDOM_PORT), NoSigs: true, NoLog: true, TLSConfig: at.certificate.config(),
		JetStream: true, StoreDir: at.path("nats"), JetStreamMaxMemory: natsMemoryBytes,
		Users:       []*server.User{{Username: natsUser, Password: password}},
		AuthCallout: &server.AuthCallout{Issuer: issuer, AuthUsers: []string{natsUser}},
	})
	if err != nil {
		return nil, nil, err
	}
	s.Start()
	if !s.ReadyForConnections(10 * time.Second) {
		s.Shutdown()
		return nil, nil, proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "the embedded NATS server did not start on %s: is --nats-port free?", host)
	}
	conn, err := dialNATS("", at.Log, nats.InProcessServer(s), nats.UserInfo(natsUser, password))
	if err != nil {
		s.Shutdown()
	}
	return s, conn, err
}

// dialNATS connects the hub, which then reconnects for as long as it runs.
func dialNATS(servers string, log *slog.Logger, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(servers, append(options,
		nats.Name("assay hub"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(250*time.Millisecond), nats.PingInterval(3*time.Second),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }))...)
	if err != nil {
		return nil, proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "cannot reach NATS: %w", err)
	}
	return conn, nil
}

// reachNATS checks the hub's NATS URLs. It returns them without its credentials, and how to dial them.
func reachNATS(servers string) (public string, _ nats.Option, _ error) {
	addresses, encrypted, parseErr := client.ParseNATS(servers)
	trust, trustErr := client.LoadTrust()
	if err := cmp.Or(parseErr, trustErr); err != nil {
		return "", nil, err
	}
	for _, address := range addresses {
		address.User = nil
	}
	public, err := client.JoinNATS(addresses, encrypted)
	if encrypted {
		return public, nats.Secure(trust.TLS()), err
	}
	// The servers that a cluster announces may not be on this machine.
	return public, nats.IgnoreDiscoveredServers(), err
}

func hostOf(listener net.Listener) string {
	host, _, _ := net.SplitHostPort(listener.Addr().String()) // A TCP listener's address has both.
	return host
}
