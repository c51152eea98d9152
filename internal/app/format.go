package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/assay/assay/internal/proof"
)

const (
	formatFile = "format"
	// formatVersion covers the files of a data folder and of a backup, keys included. The database has its own.
	formatVersion = 1
)

// checkFormat refuses a folder of a later release. The first release marked none.
func checkFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil // If the folder cannot be read, what is needed from it says so.
	}
	stored, err := strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%s holds no version number: is this a folder of Assay's?", path)
	}
	return proof.CheckFormat(dir, stored, formatVersion)
}

func markFormat(dir string) error {
	return renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, formatVersion), 0o644)
}
