package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

var release = flag.String("record", "", "write the fixture of this release, whose binary ASSAY_TEST_BINARY names")

// TestRecord uses a release as a team would, and keeps what it stored.
func TestRecord(t *testing.T) {
	if *release == "" {
		t.Skip("name a release with -record")
	}
	dir, err := filepath.Abs(filepath.Join("testdata", *release))
	rig.Must(t, err)
	f, m := fixture(dir), manifest{Answers: map[string]any{}}
	h, remotesDir := unstartedHub(t)
	h.Start(t)
	shop, notes := register(t, h, remotesDir, "shop", shopFiles), register(t, h, remotesDir, "notes", notesFiles)

	rig.Must(t, os.MkdirAll(dir, 0o755))
	administer(t, h, &m)
	ended := slices.Concat(workOnNotes(notes), workOnShop(t, shop, &m))
	paths := []string{"/keys", "/tokens", "/webhooks", "/verdicts", "/events?limit=1000", "/repos", "/repos/shop/landings", "/repos/notes/landings", "/repos/shop/submodule-remotes"}
	for _, id := range ended {
		paths = append(paths, "/changes/"+id.String(), "/changes/"+id.String()+"/evidence", "/changes/"+id.String()+"/logs")
	}
	for _, path := range paths {
		m.Answers[path] = ask(t, h, path)
	}
	shop.Audit()
	notes.Audit()
	h.Assay(t, "evidence", "export", m.Landed.String(), "--out", f.path("evidence")).Exits(0)
	m.Issuer = h.Assay(t, "hub", "issuer", filepath.Join(h.Data, "hub.key")).Exits(0).Stdout
	h.Stop()

	h.Assay(t, "backup", f.path("backup"), "--data", h.Data).Exits(0)
	keepDataFolder(t, f, h.Data)
	for _, p := range []*rig.Project{shop, notes} {
		p.Git("--git-dir", p.Remote, "bundle", "create", "--quiet", f.path(p.Name+".bundle"), "HEAD", "main")
	}
	shop.Git("checkout", "--quiet", "--detach", string(shop.Tip()))
	write(t, f.path("impact.map"), read(t, rig.Decode[struct{ Path string }](shop.Assay("map", "--json").Exits(0)).Path))
	write(t, f.path("contract.yaml"), []byte(everyField))
	m.Contract = contractDigest(t, f)
	encoded, err := json.MarshalIndent(m, "", " ")
	rig.Must(t, err)
	write(t, f.path("manifest.json"), append(encoded, '\n'))
}

func register(t *testing.T, h *rig.Hub, remotesDir, name string, files rig.Files) *rig.Project {
	first, remote := gittest.New(t), filepath.Join(remotesDir, name)
	first.Save("Start", files)
	first.Git("clone", "--quiet", "--bare", ".", remote)
	h.Assay(t, "repo", "add", name, remotes+name).Exits(0)
	return h.Clone(t, name, remote)
}

func administer(t *testing.T, h *rig.Hub, m *manifest) {
	rig.Eventually(t, "the worker has joined", func() bool {
		if workers, _ := h.Client.Workers(t.Context()); len(workers) > 0 {
			m.Worker = workers[0].ID
		}
		return m.Worker != ""
	})
	create := func(name string) string {
		return rig.Decode[wire.Secret](h.Assay(t, "token", "create", name, "--repo", "shop", "--json").Exits(0)).Token
	}
	m.AgentToken, m.RevokedToken = create("agent"), create("former")
	newest := rig.Decode[wire.Page[wire.Token]](h.Assay(t, "token", "list", "--json").Exits(0)).Items[0]
	h.Assay(t, "token", "revoke", fmt.Sprint(newest.ID)).Exits(0)
	// No main turns red here, so nothing is ever sent.
	h.Assay(t, "webhook", "add", h.URL+"/unused", "--event", "main.red").Exits(0)
	h.Assay(t, "repo", "submodule", "add", "shop", remotes+"notes").Exits(0)
}

// workOnNotes lands a squash and a lifecycle receipt.
func workOnNotes(p *rig.Project) []proof.ChangeID {
	squashed := p.Reaches(p.Propose("Add a check", rig.Files{"checks/more.sh": "echo more\n"}), wire.Landed)
	receipt := p.Reaches(p.Propose("Close a task", rig.Files{".tasks/1.json": "{}\n"}), wire.Landed)
	return []proof.ChangeID{squashed.ID, receipt.ID}
}

// workOnShop returns the changes that have ended, and leaves two that wait.
func workOnShop(t *testing.T, p *rig.Project, m *manifest) []proof.ChangeID {
	m.Landed = p.Reaches(p.Propose("Add a discount", rig.Files{"price/discount.go": "package price\n\nconst Discount = 5\n"}), wire.Landed).ID
	rig.Eventually(t, "the hub has recorded an impact map", func() bool {
		repos, _ := p.Hub.Client.Repos(t.Context())
		return slices.ContainsFunc(repos, func(repo wire.Repo) bool { return repo.Name == p.Name && repo.Branches[0].Map != "" })
	})
	m.Rejected = p.Reaches(p.Propose("Give one away", rig.Files{"price/price.go": strings.Replace(price, "* count", "* (count - 1)", 1)}), wire.Rejected).ID
	p.Queue("freeze")
	cancelled := p.Reaches(p.Propose("Think again", rig.Files{"notes.md": "Later.\n"}), wire.Queued).ID
	p.Assay("cancel", cancelled.String()).Exits(0)
	m.Queued = p.Propose("Reorder the tax", rig.Files{"price/price.go": strings.Replace(price, "cents + cents/5", "cents/5 + cents", 1)})
	p.Await(m.Queued, "through the full suite", func(c wire.ChangeDetail) bool {
		full := slices.DeleteFunc(c.Jobs, func(job wire.Job) bool { return job.Kind != proof.JobFull })
		return len(full) > 0 && !slices.ContainsFunc(full, func(job wire.Job) bool { return !job.Green })
	})
	m.AwaitingApproval = p.Reaches(p.Propose("Protect the checks", rig.Files{contract.Path: shopFiles[contract.Path] + "protected: [checks]\n"}), wire.AwaitingApproval).ID
	return []proof.ChangeID{m.Landed, m.Rejected, cancelled}
}

// keepDataFolder leaves out the folders. They are caches, but for the
// cluster, which only one version of PostgreSQL reads: the backup stands in for it.
func keepDataFolder(t *testing.T, f fixture, data string) {
	for _, folder := range []string{".", "worker"} {
		entries, err := os.ReadDir(filepath.Join(data, folder))
		rig.Must(t, err)
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				write(t, f.path("data", folder, entry.Name()), read(t, filepath.Join(data, folder, entry.Name())))
			}
		}
	}
}
