package api

import (
	"bytes"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/assay/assay/internal/proof"
)

func FuzzPush(f *testing.F) {
	var seed bytes.Buffer
	command := noCommit + " " + proof.DigestOf(nil).Hex()[:40] + " refs/for/main\x00 report-status push-options"
	if err := pktline.NewEncoder(&seed).EncodeString("shallow "+noCommit, command, "", "priority=3", "effect=schema", "depends-on=7", ""); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := readPush(bytes.NewReader(body))
		if err == nil && len(p.refs) > 0 {
			s, refusal := p.submission()
			if err = refusal; err == nil && (s.Branch == "" || s.Priority > maxPriority || s.Priority < -maxPriority) {
				t.Fatalf("read as %+v", s)
			}
		}
		if err != nil && proof.Explain(err).Class != proof.Usage {
			t.Fatalf("refused as %v", err)
		}
	})
}
