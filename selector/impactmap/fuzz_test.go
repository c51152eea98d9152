package impactmap_test

import (
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

func FuzzDecode(f *testing.F) {
	f.Add(`{"version": 1, "packages": {"a": {"decls": [{"kind": "func", "names": ["f"], "shape": "AAAAAAAAAAAAAAAB"}]}},
		"gates": {"unit": {"units": {"a": {"links": ["a"], "shared": {}, "tests": {"T": {"status": "passed", "blocks": {"a": "AQ=="}}}}}}}}`)
	f.Add(`{"version": 1, "gates": {"unit": null}}`)
	f.Fuzz(func(t *testing.T, document string) {
		stored := compress(t, document)
		m, err := impactmap.Decode(stored)
		if err != nil {
			if !proof.HasCode(err, proof.CodeMapInvalid) {
				t.Fatalf("refused as %v", err)
			}
			return
		}
		again, err := impactmap.Decode(compress(t, string(proof.Encode(m))))
		if err != nil || again.Tests() != m.Tests() || m.Digest() != proof.DigestOf(stored) {
			t.Fatalf("the map changed on its way: %v", err)
		}
	})
}
