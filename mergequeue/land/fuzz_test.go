package land

import (
	"testing"

	"github.com/assay/assay/internal/proof"
)

func FuzzChangeTrailer(f *testing.F) {
	f.Add("Subject\n\nBody\n\nSigned-off-by: A\n folded\nassay-change: 3\n", uint32(7))
	f.Fuzz(func(t *testing.T, message string, n uint32) {
		written := withChangeTrailer(message, proof.ChangeID(n))
		if id, found := ChangeOf(written); !found || id != proof.ChangeID(n) || len(changeTrailerLine.FindAllString(written, -1)) != 1 {
			t.Fatalf("change %d is written as %q", n, written)
		}
	})
}
