package client

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// AuthorityEnv names a PEM file of the certificate authorities to trust for hubs and NATS, in place of the system's.
const AuthorityEnv = "ASSAY_CA"

// Trust says whose certificates are believed. The zero value believes the system's authorities.
type Trust struct {
	file  string
	roots *x509.CertPool
}

// LoadTrust reads the file that AuthorityEnv names, if any.
func LoadTrust() (Trust, error) {
	file := os.Getenv(AuthorityEnv)
	if file == "" {
		return Trust{}, nil
	}
	roots := x509.NewCertPool()
	content, err := os.ReadFile(file)
	if err != nil {
		return Trust{}, proof.Errorf(proof.Usage, proof.CodeBadCertificate, "cannot read %s: %w", AuthorityEnv, err)
	}
	if !roots.AppendCertsFromPEM(content) {
		return Trust{}, proof.Errorf(proof.Usage, proof.CodeBadCertificate, "%s, which %s names, holds no certificate in PEM form", file, AuthorityEnv)
	}
	// git reads it from another folder.
	file, err = filepath.Abs(file)
	return Trust{file, roots}, err
}

// TLS is a client's configuration.
func (t Trust) TLS() *tls.Config { return &tls.Config{RootCAs: t.roots, MinVersion: tls.VersionTLS12} }

func (t Trust) gitEnv() []string {
	if t.file == "" {
		return nil
	}
	return []string{"GIT_SSL_CAINFO=" + t.file}
}

// ParseNATS reads NATS URLs with commas between. They are all encrypted, or none is.
func ParseNATS(servers string) (addresses []*url.URL, encrypted bool, _ error) {
	for entry := range strings.SplitSeq(servers, ",") {
		address, err := url.Parse(strings.TrimSpace(entry))
		if err != nil || address.Host == "" {
			return nil, false, proof.Errorf(proof.Usage, proof.CodeBadUsage, "each NATS URL must look like tls://user:password@host:4222")
		}
		secure := address.Scheme == "tls" || address.Scheme == "wss"
		if len(addresses) > 0 && secure != encrypted {
			return nil, false, proof.Errorf(proof.Usage, proof.CodeBadUsage, "either every NATS URL must use TLS, or none")
		}
		addresses, encrypted = append(addresses, address), secure
	}
	return addresses, encrypted, nil
}

// JoinNATS undoes ParseNATS, once a credential would be safe on the way to each server.
func JoinNATS(addresses []*url.URL, encrypted bool) (string, error) {
	servers := make([]string, len(addresses))
	for i, address := range addresses {
		if err := wire.CheckCleartext(address.Host); err != nil && !encrypted {
			return "", err
		}
		servers[i] = address.String()
	}
	return strings.Join(servers, ","), nil
}
