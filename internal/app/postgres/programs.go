package postgres

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/proof"
)

// BinEnv names the folder that holds initdb and postgres, where Assay does not find them itself.
const BinEnv = "ASSAY_POSTGRES_BIN"

// Packages keep each major version's programs off the PATH, in a folder named for it.
var versionedFolders = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin"}

// Programs is the folder whose PostgreSQL a new cluster would get.
func Programs() (string, error) { return findPrograms(os.DevNull) }

// findPrograms finds the major version that made the cluster or, for a new one, the newest.
func findPrograms(data string) (string, error) {
	wanted := madeBy(data)
	switch bin := folderOf("initdb", wanted); {
	case bin != "":
		return bin, nil
	case wanted != 0:
		return "", otherVersion(data, wanted, "which is not installed")
	}
	return "", proof.Errorf(proof.Infrastructure, proof.CodePostgresMissing,
		"PostgreSQL is not installed: install it (`apt-get install postgresql`), or set %s to the folder that holds initdb", BinEnv)
}

// folderOf finds a program of one major version, or with 0 the newest. Failing that it takes the PATH's, or is empty.
func folderOf(program string, major int) string {
	if bin := os.Getenv(BinEnv); bin != "" {
		return bin
	}
	var found []string
	for _, pattern := range versionedFolders {
		programs, _ := filepath.Glob(filepath.Join(pattern, program)) // The patterns are well formed.
		found = append(found, programs...)
	}
	slices.SortFunc(found, func(a, b string) int { return majorOf(b) - majorOf(a) })
	if i := slices.IndexFunc(found, func(path string) bool { return major == 0 || majorOf(path) == major }); i >= 0 {
		return filepath.Dir(found[i])
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return ""
	}
	// The others are beside a link's target, unless that is one wrapper for all, as Debian's is.
	if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) == program {
		path = target
	}
	return filepath.Dir(path)
}

// madeBy is the major version that made a cluster, or 0 if there is no cluster yet.
func madeBy(data string) int {
	made, _ := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(made)))
	return major
}

// checkVersion refuses programs that cannot read the cluster: each major version has its own format.
func (s *Server) checkVersion(ctx context.Context) error {
	wanted := madeBy(s.data())
	if wanted == 0 {
		return nil
	}
	var major int
	said, err := exec.CommandContext(ctx, filepath.Join(s.bin, "postgres"), "--version").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(said), "postgres (PostgreSQL) %d", &major)
	}
	switch {
	case err != nil:
		return proof.Errorf(proof.Infrastructure, proof.CodePostgresMissing, "%s holds no working PostgreSQL: %w", s.bin, err)
	case major != wanted:
		return otherVersion(s.data(), wanted, fmt.Sprintf("and %s holds version %d", s.bin, major))
	}
	return nil
}

func otherVersion(data string, wanted int, found string) error {
	return proof.Errorf(proof.Infrastructure, proof.CodePostgresVersion,
		"%s was made by PostgreSQL %d, %s: install version %[2]d, or set %[4]s to the folder that holds its initdb. "+
			"To change versions, then run `assay backup`, and `assay restore` into a new data folder", data, wanted, found, BinEnv)
}

func majorOf(program string) int {
	folder := filepath.Base(filepath.Dir(filepath.Dir(program)))
	major, _ := strconv.Atoi(folder[strings.LastIndexAny(folder, "-@")+1:])
	return major
}
