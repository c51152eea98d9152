package wire

import (
	"net"
	"net/netip"
	"os"

	"github.com/assay/assay/internal/proof"
)

// insecureEnv lets credentials cross a network without TLS, if it is set to 1.
const insecureEnv = "ASSAY_INSECURE"

// CheckCleartext refuses to use a host, with or without a port, without TLS, unless it is this machine or the user insists.
func CheckCleartext(address string) error {
	if loopback(address) || os.Getenv(insecureEnv) == "1" {
		return nil
	}
	return proof.Errorf(proof.Usage, proof.CodeCleartext,
		"credentials would cross the network in clear at %s: use TLS, or set %s=1 on a network that you trust", address, insecureEnv)
}

func loopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, err := netip.ParseAddr(address)
	return address == "localhost" || err == nil && ip.IsLoopback()
}
