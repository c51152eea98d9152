package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/assay/assay/internal/audit"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/wire"
)

func document[T any](t *testing.T, p *rig.Project, digest proof.Digest) (value T) {
	t.Helper()
	content, err := p.Hub.Client.Document(t.Context(), p.Name, digest)
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(content, &value))
	return value
}

type exportedFile struct {
	Kind, File, Key, Commit string
	PredicateType           string `json:"predicate_type"`
}

func export(t *testing.T, p *rig.Project, id proof.ChangeID) []exportedFile {
	t.Helper()
	return rig.Decode[struct{ Files []exportedFile }](p.Assay("evidence", "export", id.String(), "--out", t.TempDir(), "--json").Exits(0)).Files
}

func TestStockCosignVerifiesExportedEvidenceOffline(t *testing.T) {
	testenv.Need(t, "cosign")
	p := project(t, nil)
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	p.Reaches(id, wire.Landed)

	cosign := func(file exportedFile, commit string) (string, error) {
		out, err := exec.Command("bwrap", "--dev-bind", "/", "/", "--unshare-net", "cosign", "verify-blob-attestation", "--insecure-ignore-tlog",
			"--key", file.Key, "--bundle", file.File, "--type", file.PredicateType, "--digest", commit, "--digestAlg", "gitCommit").CombinedOutput()
		return string(out), err
	}
	var kinds []string
	for _, file := range export(t, p, id) {
		kinds = append(kinds, file.Kind)
		if out, err := cosign(file, file.Commit); err != nil {
			t.Errorf("cosign refuses the %s: %s", file.Kind, out)
		}
		if _, err := cosign(file, string(p.Root)); err == nil {
			t.Errorf("cosign takes the %s for another commit", file.Kind)
		}
	}
	if want := []string{"sanity", "verdict", "full", "landing"}; !slices.Equal(kinds, want) {
		t.Errorf("exported %v, want %v", kinds, want)
	}
}

func TestEvidenceVerifyAcceptsOnlyAGenuinePass(t *testing.T) {
	p := project(t, nil)
	good, bad := p.Propose("Good", rig.Files{"data/a": "a"}), p.Propose("Bad", rig.Files{"checks/bad.sh": "false"})
	p.Reaches(good, wire.Landed)
	p.Reaches(bad, wire.Rejected)
	passed, failed := export(t, p, good), export(t, p, bad)[0]
	sanity := passed[0]

	p.Assay("evidence", "verify", sanity.File, "--key", sanity.Key).Exits(0).Says(sanity.Commit)
	p.Assay("evidence", "verify", failed.File, "--key", failed.Key).Exits(1).Says("checks/bad.sh")
	p.Assay("evidence", "verify", sanity.File, "--key", passed[1].Key, "--json").Refuses(1, proof.CodeBadSignature)
	p.Assay("evidence", "verify", sanity.File+".missing", "--key", sanity.Key).Exits(2)

	bundle, err := os.ReadFile(sanity.File)
	rig.Must(t, err)
	at := bytes.Index(bundle, []byte(`"payload":"`)) + 200
	bundle[at] = map[bool]byte{true: 'B', false: 'A'}[bundle[at] == 'A']
	rig.Must(t, os.WriteFile(sanity.File, bundle, 0o644))
	p.Assay("evidence", "verify", sanity.File, "--key", sanity.Key).Exits(1)
}

func TestTheAuditFailsWhenEvidenceIsAlteredOrMissing(t *testing.T) {
	p := project(t, nil)
	full := p.Reaches(p.Propose("Edit", rig.Files{"data/a": "a"}), wire.Landed).Verdicts[1].Evidence[0]
	p.Assay("audit", "--repo", p.Name, "--key", filepath.Join(p.Hub.Data, "hub.pub")).Exits(0).Says("Clean")
	p.Audited = false

	for _, damage := range []struct {
		statement string
		want      proof.Code
	}{
		{`UPDATE blob_parts SET data = set_byte(data, 300, get_byte(data, 300) # 1) WHERE blob IN (SELECT id FROM blobs WHERE digest = $1)`, proof.CodeDocumentAltered},
		{`DELETE FROM blobs WHERE digest = $1`, proof.CodeDocumentMissing},
	} {
		p.Hub.SQL(t, damage.statement, full)
		report := rig.Decode[audit.Report](p.Assay("audit", "--json", "--repo", p.Name).Exits(1))
		if !slices.ContainsFunc(report.Problems, func(found audit.Problem) bool { return found.Code == damage.want }) {
			t.Errorf("want %s among %+v", damage.want, report.Problems)
		}
	}
}

func TestTheHubSaysWhenACommitIsLostRatherThanOutOfReach(t *testing.T) {
	p := project(t, nil)
	into, err := git.OpenBare(t.Context(), t.TempDir())
	rig.Must(t, err)
	if err := p.Hub.Client.Fetch(t.Context(), into, p.Name, p.Save("Never sent", nil)); !proof.HasCode(err, proof.CodeCommitLost) {
		t.Errorf("got %v", err)
	}
}

func TestALimitedTokenSeesOnlyTheKeysThatSignedForItsRepositories(t *testing.T) {
	p := project(t, nil)
	reader := p.Hub.NewToken(t, "reader", wire.Read, p.Name)
	limited, err := client.New(p.Hub.URL, reader)
	rig.Must(t, err)
	if keys, err := limited.Keys(t.Context()); err != nil || len(keys) != 1 || keys[0].Role != proof.RoleHub {
		t.Errorf("before any job it sees %+v, %v", keys, err)
	}
	p.Reaches(p.Propose("Edit", rig.Files{"data/a": "a"}), wire.Landed)
	p.As(reader, "audit", "--repo", p.Name).Exits(0).Says("Clean")
}
