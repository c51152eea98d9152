package git

import (
	"cmp"
	"context"
	"fmt"

	"github.com/assay/assay/internal/proof"
)

// The oldest git whose merge-tree writes a tree. Every other flag that Assay uses is older.
const oldestMajor, oldestMinor = 2, 38

// Version returns what git says of itself. It refuses a git that cannot merge without a checkout.
func Version(ctx context.Context) (string, error) {
	banner, err := new(Repo).Run(ctx, "version")
	if err != nil {
		return "", proof.Errorf(proof.Infrastructure, proof.CodeToolMissing, "git does not run (%w): install it", err)
	}
	return banner, checkVersion(banner)
}

func checkVersion(banner string) error {
	var major, minor int
	_, _ = fmt.Sscanf(banner, "git version %d.%d", &major, &minor) // Anything else counts as 0.0.
	if cmp.Or(major-oldestMajor, minor-oldestMinor) < 0 {
		return proof.Errorf(proof.Infrastructure, proof.CodeGitTooOld, "%s is too old: install %d.%d or later", banner, oldestMajor, oldestMinor)
	}
	return nil
}
