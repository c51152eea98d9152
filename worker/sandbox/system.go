package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	hostname   = "sandbox"
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// systemFolders hold the host's programs and libraries.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}

// systemSettings are the parts of /etc that programs need and that hold no secret.
var systemSettings = []string{
	"alternatives", "ld.so.cache", "ld-musl-*", "os-release", "debian_version", "protocols", "services", "mime.types", "fonts",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "ca-certificates/extracted", "crypto-policies",
	"java", "java-*", "maven/m2.conf", "maven/logging", "python3*", "perl", "php", "R", "chromium.d",
}

// processors is the one part of /sys that a sandbox sees. The C library counts CPUs there.
const processors = "/sys/devices/system/cpu"

// hostArguments shows the system to a sandbox, read-only.
var hostArguments = sync.OnceValue(func() (args []string) {
	for _, folder := range systemFolders {
		if target, err := os.Readlink(folder); err == nil {
			args = append(args, "--symlink", target, folder)
		} else {
			args = append(args, "--ro-bind-try", folder, folder)
		}
	}
	for _, pattern := range systemSettings {
		matches, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range matches {
			args = append(args, "--dir", filepath.Dir(path), "--ro-bind-try", path, path)
		}
	}
	return append(args, "--dir", filepath.Dir(processors), "--ro-bind-try", processors, processors)
})

// systemArguments gives a sandbox the system and, with the host's network, its names.
func systemArguments(network bool) []string {
	args := slices.Concat(hostArguments(), []string{"--proc", "/proc", "--dev", "/dev"})
	if network {
		args = append(args, "--ro-bind-try", "/etc/hosts", "/etc/hosts", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf")
	}
	return args
}

// InSystem reports whether a host path shows in every sandbox.
func InSystem(path string) bool {
	return slices.ContainsFunc(systemFolders, func(folder string) bool { return within(path, folder) })
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
