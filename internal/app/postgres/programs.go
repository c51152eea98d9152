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

// findPrograms prefers the major version that made the cluster, then the newest.
func findPrograms(data string) (string, error) {
	if bin := os.Getenv(BinEnv); bin != "" {
		return bin, nil
	}
	wanted := madeBy(data)
	var found []string
	for _, pattern := range versionedFolders {
		programs, _ := filepath.Glob(filepath.Join(pattern, "initdb")) // The patterns are well formed.
		found = append(found, programs...)
	}
	slices.SortFunc(found, func(a, b string) int { return majorOf(b) - majorOf(a) })
	if i := slices.IndexFunc(found, func(program string) bool { return wanted == 0 || majorOf(program) == wanted }); i >= 0 {
		return filepath.Dir(found[i]), nil
	}
	program, err := exec.LookPath("initdb")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	switch {
	case err == nil:
		return filepath.Dir(program), nil
	case wanted != 0:
		return "", otherVersion(data, wanted, "which is not installed")
	}
	return "", proof.Errorf(proof.Infrastructure, proof.CodePostgresMissing,
		"PostgreSQL is not installed: install it (`apt-get install postgresql`), or set %s to the folder that holds initdb", BinEnv)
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
