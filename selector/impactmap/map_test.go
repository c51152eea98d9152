package impactmap_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

func compress(t *testing.T, document string) []byte {
	t.Helper()
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	if _, err := compressor.Write([]byte(document)); err != nil || compressor.Close() != nil {
		t.Fatal(err)
	}
	return stored.Bytes()
}

func TestAMapIsNamedByWhatIsStored(t *testing.T) {
	t.Parallel()
	test := &impactmap.Test{Status: impactmap.Passed}
	test.Enter("calc", 9)
	original := &impactmap.Map{Version: impactmap.Version, Gates: map[string]*impactmap.Gate{
		"unit": {Units: map[string]*impactmap.Unit{"calc": {Tests: map[string]*impactmap.Test{"TestAdd": test}}}},
	}}
	decoded, err := impactmap.Decode(original.Encode())
	if err != nil {
		t.Fatal(err)
	}
	entered := decoded.Gates["unit"].Units["calc"].Tests["TestAdd"].Blocks["calc"]
	if !entered.Has(9) || entered.Has(8) || entered.Has(900) || decoded.Digest() != proof.DigestOf(original.Encode()) {
		t.Errorf("the map changed on its way: blocks %08b, digest %s", entered, decoded.Digest())
	}
}

func TestABadMapIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	decl := func(text string) []byte {
		return compress(t, `{"version": 1, "packages": {"a": {"decls": [`+text+`]}}}`)
	}
	for _, c := range []struct {
		stored []byte
		cause  string
	}{
		{[]byte("not a map at all"), "gzip"},
		{compress(t, `{"version": 1}`)[:25], "EOF"},
		{compress(t, `{"version": 99}`), "version 99"},
		{compress(t, `{"version": 1, "gates": {"unit": {"units": {"a": {"tests": {"T": null}}}}}}`), "malformed"},
		{decl(`null`), "malformed"},
		{decl(`{"kind": "func", "names": ["f"], "shape": "AAAAAAAAAAAAAAAJ"}`), "malformed"},
		{decl(`{"kind": "method", "shape": "AAAAAAAAAAAAAAAB"}`), "malformed"},
	} {
		if _, err := impactmap.Decode(c.stored); !proof.HasCode(err, proof.CodeMapInvalid) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want a refusal that says %q", err, c.cause)
		}
	}
}
