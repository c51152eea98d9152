// Package upgrade tests that this build opens all that each release stored.
// testdata holds a folder for each release, which that release's binary wrote.
package upgrade

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	// forever keeps a fixture's logs from expiring.
	forever = "876000h"
	// remotes is where a fixture's hub believes its repositories to be.
	remotes = "file:///remotes/"
)

// fixture is the folder of one release.
type fixture string

func (f fixture) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

// manifest is what a release said of the things that it stored.
type manifest struct {
	Issuer       string        `json:"issuer"`
	Worker       wire.WorkerID `json:"worker"`
	AgentToken   string        `json:"agent_token"`
	RevokedToken string        `json:"revoked_token"`
	Contract     proof.Digest  `json:"contract"`

	Landed           proof.ChangeID `json:"landed"`
	Rejected         proof.ChangeID `json:"rejected"`
	Queued           proof.ChangeID `json:"queued"`
	AwaitingApproval proof.ChangeID `json:"awaiting_approval"`

	// Answers maps paths of the API to what they returned.
	Answers map[string]any `json:"answers"`
}

func (f fixture) manifest(t *testing.T) (m manifest) {
	t.Helper()
	rig.Must(t, json.Unmarshal(read(t, f.path("manifest.json")), &m))
	return m
}

// eachRelease runs a test on every fixture.
func eachRelease(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	releases, err := os.ReadDir("testdata")
	rig.Must(t, err)
	for _, release := range releases {
		dir, err := filepath.Abs(filepath.Join("testdata", release.Name()))
		rig.Must(t, err)
		t.Run(release.Name(), func(t *testing.T) {
			t.Parallel()
			test(t, fixture(dir))
		})
	}
}

// unstartedHub has git look for the remotes in a temporary folder, whose path is thus never stored.
func unstartedHub(t *testing.T) (h *rig.Hub, remotesDir string) {
	t.Helper()
	h, remotesDir = rig.Unstarted(t, "up", "--slots", "2", "--retention", forever), t.TempDir()
	config := filepath.Join(remotesDir, "gitconfig")
	write(t, config, []byte(`[url "`+remotesDir+`/"]`+"\ninsteadOf = "+remotes+"\n"))
	h.Env = append(h.Env, "GIT_CONFIG_GLOBAL="+config)
	return h, remotesDir
}

// ask returns the API's answer with no Go type in between, which could hide a lost field.
func ask(t *testing.T, h *rig.Hub, path string) (answer any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, h.URL+wire.APIPrefix+path, nil)
	rig.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+h.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		t.Fatalf("%s answers %s (%v): %s", path, response.Status, err, body)
	}
	return answer
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(t, os.WriteFile(path, content, 0o600))
}
