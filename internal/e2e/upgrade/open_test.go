package upgrade

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector/impactmap"
)

// upgraded starts this build on a release's data folder, and clones its repositories.
func upgraded(t *testing.T, f fixture) (h *rig.Hub, shop, notes *rig.Project) {
	t.Helper()
	h, remotesDir := unstartedHub(t)
	rig.Must(t, os.CopyFS(h.Data, os.DirFS(f.path("data"))))
	h.Assay(t, "restore", f.path("backup"), "--data", h.Data).Exits(0)
	for _, name := range []string{"shop", "notes"} {
		gittest.New(t).Git("clone", "--quiet", "--bare", f.path(name+".bundle"), filepath.Join(remotesDir, name))
	}
	h.Start(t)
	return h, h.Clone(t, "shop", filepath.Join(remotesDir, "shop")), h.Clone(t, "notes", filepath.Join(remotesDir, "notes"))
}

func TestAReleasesDataFolderOpensWholeAndGoesOnLanding(t *testing.T) {
	eachRelease(t, func(t *testing.T, f fixture) {
		m := f.manifest(t)
		h, shop, notes := upgraded(t, f)

		for path, then := range m.Answers {
			if lost := missing(then, ask(t, h, path)); lost != "" {
				t.Errorf("%s has lost %s", path, lost)
			}
		}
		h.Assay(t, "logs", m.Rejected.String()).Says("four cost 750")
		exported := t.TempDir()
		h.Assay(t, "evidence", "export", m.Landed.String(), "--out", exported).Exits(0)
		for _, bundle := range bundles(t, f) {
			if !bytes.Equal(read(t, bundle), read(t, filepath.Join(exported, filepath.Base(bundle)))) {
				t.Errorf("%s is no longer what was signed", filepath.Base(bundle))
			}
		}
		if issuer := h.Assay(t, "hub", "issuer", filepath.Join(h.Data, "hub.key")).Exits(0).Stdout; issuer != m.Issuer {
			t.Errorf("the NATS issuer, which also seals stored credentials, was %s and is %s", m.Issuer, issuer)
		}
		login, err := client.LoadLogin(client.LocalLoginPath(f.path("data")))
		rig.Must(t, err)
		// A fixture outlives its tokens.
		h.SQL(t, "UPDATE tokens SET expires_at = now() + interval '1 day' WHERE expires_at IS NOT NULL")
		shop.As(login.Token, "token", "list").Exits(0)
		shop.As(m.RevokedToken, "status", "--json").Refuses(2, proof.CodeUnauthenticated)

		shop.Queue("resume")
		shop.Reaches(m.Queued, wire.Landed)
		shop.Assay("approve", m.AwaitingApproval.String()).Exits(0)
		shop.Reaches(m.AwaitingApproval, wire.Landed)
		shop.SaveOn(shop.Tip(), "Add postage", rig.Files{"price/postage.go": "package price\n\nconst Postage = 80\n"})
		landed := rig.Decode[wire.ChangeDetail](shop.As(m.AgentToken, "submit", "--wait", "--json", "--repo", "shop").Exits(0))
		if landed.State != wire.Landed || landed.Jobs[0].Worker != m.Worker {
			t.Errorf("want it landed by the release's worker %s: %+v", m.Worker, landed)
		}
		notes.Reaches(notes.Propose("Close another task", rig.Files{".tasks/2.json": "{}\n"}), wire.Landed)
		if inShop, inNotes := shop.Audit(), notes.Audit(); inShop.Landings != 4 || inNotes.Landings != 3 || inNotes.Receipts != 2 {
			t.Errorf("the audits say %+v and %+v", inShop, inNotes)
		}
	})
}

func bundles(t *testing.T, f fixture) []string {
	t.Helper()
	found, err := filepath.Glob(f.path("evidence", "*.sigstore.json"))
	if err != nil || len(found) < 3 {
		t.Fatalf("want evidence, a verdict and a landing, and got %v: %v", found, err)
	}
	return found
}

func TestAReleasesEvidenceVerifiesOffline(t *testing.T) {
	eachRelease(t, func(t *testing.T, f fixture) {
		env := rig.Env(t, t.TempDir())
		for _, bundle := range bundles(t, f) {
			rig.Run(t, "/", env, "evidence", "verify", bundle, "--key", strings.TrimSuffix(bundle, ".sigstore.json")+".pem").Exits(0).Says("Verified")
		}
	})
}

// contractDigest is the name by which plans and evidence cite the fixture's contract.
func contractDigest(t *testing.T, f fixture) proof.Digest {
	t.Helper()
	shop := gittest.Clone(t, f.path("shop.bundle"))
	shop.Write(rig.Files{contract.Path: string(read(t, f.path("contract.yaml"))), "price/slow_guard_test.go": "package price\n"})
	return rig.Decode[proof.Plan](rig.Run(t, shop.Dir, rig.Env(t, t.TempDir()), "plan", "--json").Exits(0)).Contract
}

func TestAReleasesContractMeansTheSame(t *testing.T) {
	eachRelease(t, func(t *testing.T, f fixture) {
		if then, now := f.manifest(t).Contract, contractDigest(t, f); now != then {
			t.Errorf("its digest was %s and is %s, so stored plans no longer name it", then, now)
		}
	})
}

func TestAReleasesImpactMapStillSelectsSingleTests(t *testing.T) {
	eachRelease(t, func(t *testing.T, f fixture) {
		shop := gittest.Clone(t, f.path("shop.bundle"))
		base := shop.Save("Commit the map", rig.Files{impactmap.Path: string(read(t, f.path("impact.map")))})
		shop.Write(rig.Files{"price/price.go": strings.Replace(price, "cents * count", "count * cents", 1)})
		plan := rig.Decode[proof.Plan](rig.Run(t, shop.Dir, rig.Env(t, t.TempDir()), "plan", "--json", "--base", string(base)).Exits(0))
		if len(plan.Steps) != 1 || !slices.Equal(plan.Steps[0].Only, []string{"TestTotal"}) {
			t.Errorf("got %+v", plan)
		}
	})
}
