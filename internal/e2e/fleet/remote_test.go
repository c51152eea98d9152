//go:build linux

package fleet

import (
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestARemoteThatHangsHoldsUpOnlyItsOwnChangesAndSaysSo(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	hung, other := h.Unregistered(t, nil), h.Project(t, nil)
	hung.Remote = hung.Publish()
	program, err := exec.LookPath("git")
	rig.Must(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(hung.Remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=hub"},
	})
	defer server.Close()
	var network cable
	address := proxy{cables: []*cable{&network}}.start(t, "127.0.0.1:0", "tcp", server.Listener.Addr().String())
	hung.Assay("repo", "add", hung.Name, "http://"+address+"/"+filepath.Base(hung.Remote)).Exits(0)

	mend := network.cut()
	defer mend()
	waiting := hung.Propose("Wait", rig.Files{"data/a": "a"})
	other.Reaches(other.Propose("Go on", rig.Files{"data/a": "a"}), wire.Landed)
	rig.Eventually(t, "the change says why it waits", func() bool {
		return must(t, func() (wire.ChangeDetail, error) { return h.Client.Change(t.Context(), waiting) }).Reason.Code == proof.CodeRemoteUnreachable
	})
	mend()
	hung.Reaches(waiting, wire.Landed)
	hung.Audit()
}
