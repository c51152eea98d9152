//go:build linux

package fleet

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/assay/assay/internal/audit"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/migrations"
)

func TestABackupRestoresWhatLandedAndWhatWaited(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	p := h.Project(t, nil)
	landed := p.Reaches(p.Propose("Landed", rig.Files{"data/a": "a"}), wire.Landed)
	p.Queue("pause")
	waiting := p.Reaches(p.Propose("Waiting", rig.Files{"data/b": "b"}), wire.Queued)
	backup := filepath.Join(t.TempDir(), "backup")
	h.Assay(t, "backup", backup, "--data", h.Data).Exits(0)
	h.Assay(t, "backup", backup, "--data", h.Data, "--json").Refuses(2, proof.CodeBadUsage)
	h.Stop()
	h.Assay(t, "restore", backup, "--data", h.Data, "--json").Refuses(2, proof.CodeRestoreRefused)

	rig.Must(t, os.Rename(h.Data, h.Data+".lost"))
	h.Assay(t, "restore", backup, "--data", h.Data).Exits(0)
	h.Start(t)
	p.Queue("resume")
	p.Reaches(waiting.ID, wire.Landed)
	if report := p.Audit(); report.Changes != 2 || p.OnMain("data/b") != "b" {
		t.Errorf("want change %d and the waiting one audited: %+v", landed.ID, report)
	}

	t.Run("into another PostgreSQL", func(t *testing.T) {
		s := newSite(t, "")
		restore := []string{"restore", backup, "--json", "--database", s.db.URL(), "--key"}
		h.Assay(t, append(restore, s.key)...).Refuses(2, proof.CodeRestoreRefused)
		h.Assay(t, append(restore, s.path("restored.key"))...).Exits(0)
		h.Assay(t, "backup", s.path("again"), "--database", s.db.URL(), "--key", s.path("restored.key")).Exits(0)
	})
}

func TestANewHubKeyLeavesOldLandingsProven(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	p := h.Project(t, nil)
	p.Reaches(p.Propose("Before", rig.Files{"data/a": "a"}), wire.Landed)
	p.Queue("pause")
	waiting := p.Reaches(p.Propose("Waiting", rig.Files{"data/b": "b"}), wire.Queued)
	h.Stop()
	rig.Must(t, os.Remove(filepath.Join(h.Data, "hub.key")))
	h.Start(t)
	p.Queue("resume")
	p.Reaches(waiting.ID, wire.Landed)
	if report := p.Audit(); report.Landings != 2 || len(report.Keys) != 3 {
		t.Errorf("want two landings under two keys of the hub's and the worker's: %+v", report)
	}
}

func TestARotatedHubKeyIsRefusedAndNothingElseIsLost(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	p := h.Project(t, rig.Files{contract.Path: rig.Scripts + "lifecycle: [.tasks]\n"})
	p.Reaches(p.Propose("Before", rig.Files{"data/a": "a"}), wire.Landed)
	var delivered atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { delivered.Store(true) }))
	defer receiver.Close()
	h.Assay(t, "webhook", "add", receiver.URL).Exits(0)
	p.Queue("pause")
	waiting := p.Reaches(p.Propose("Waiting", rig.Files{".tasks/1.json": "{}"}), wire.Queued)
	keyFile, rotate := filepath.Join(h.Data, "hub.key"), []string{"hub", "rotate", "--json", "--data", h.Data}
	stolen, err := os.ReadFile(keyFile)
	rig.Must(t, err)
	h.Assay(t, rotate...).Refuses(2, proof.CodeAlreadyRunning)
	h.Stop()
	h.Assay(t, rotate...).Exits(0)

	// This is also what a crash just before the rotation's last step leaves.
	rig.Must(t, errors.Join(os.Rename(keyFile, keyFile+".next"), os.WriteFile(keyFile, stolen, 0o600)))
	h.Assay(t, "up", "--json", "--data", h.Data, "--listen", "127.0.0.1:0").Refuses(2, proof.CodeKeyRevoked)
	h.Assay(t, rotate...).Exits(0)
	h.Start(t)
	p.Queue("resume")
	p.Reaches(waiting.ID, wire.Landed)
	rig.Eventually(t, "the webhook is called", delivered.Load)
	report := p.Audit()
	if revoked := slices.DeleteFunc(report.Keys, func(key audit.KeyUse) bool { return key.Revoked.IsZero() }); report.Landings != 2 || report.Receipts != 0 || len(revoked) != 1 {
		t.Errorf("want two landings, neither resting on the other, and one revoked key: %+v", report)
	}
}

func TestAHubThatARotationMissedStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	h := s.hub()
	rotate := []string{"hub", "rotate", "--json", "--database", s.db.URL(), "--key", s.key}
	rig.Eventually(t, "the hub leads", func() bool { return leads.MatchString(h.Log()) })
	h.Assay(t, rotate...).Refuses(2, proof.CodeAlreadyRunning)
	if _, err := os.Stat(s.key + ".next"); err == nil {
		t.Error("the refused rotation left a key for the next one to use")
	}

	freezeNow(t, h)
	h.Assay(t, rotate...).Exits(0)
	h.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the hub stops", h.Exited)
	if h.End() != 2 || !strings.Contains(h.Log(), "key was revoked") {
		t.Errorf("the hub said %s", h.Log())
	}
}

func TestEvidenceThatExpiredUnderACandidateIsMadeAgain(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	p := h.Project(t, nil)
	p.Queue("freeze")
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	var evidence proof.Digest
	rig.Eventually(t, "the full suite has passed", func() bool {
		for _, job := range must(t, func() (wire.ChangeDetail, error) { return h.Client.Change(t.Context(), id) }).Jobs {
			if job.Kind == proof.JobFull {
				evidence = job.Evidence
			}
		}
		return evidence != ""
	})
	h.SQL(t, `DELETE FROM blobs WHERE digest = $1`, evidence)
	p.Queue("resume")
	p.Reaches(id, wire.Landed)
	p.Audit()
}

func TestRetentionKeepsWhatALandingRestsOn(t *testing.T) {
	t.Parallel()
	h := rig.Up(t, "--retention", "2s")
	p := h.Project(t, rig.Files{"checks/ok.sh": "echo a log\n"})
	landed := p.Reaches(p.Propose("Edit", rig.Files{"data/a": "a"}), wire.Landed)
	rig.Eventually(t, "the log has expired", func() bool {
		logs, err := h.Client.Logs(t.Context(), landed.ID)
		rig.Must(t, err)
		_, err = h.Client.Blob(t.Context(), p.Name, logs[0].Digest)
		return proof.HasCode(err, proof.CodeNotFound)
	})
	p.Assay("evidence", "export", landed.ID.String(), "--out", t.TempDir()).Exits(0)
}

func TestAFullQuotaTakesTheOldestLogsAndRefusesOnlyWhenAllAreNew(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	h := s.hub("--quota", "1MiB")
	p := h.Project(t, nil)
	w, err := enrol(t.Context(), h)
	rig.Must(t, err)
	log := func(name string) []byte { return bytes.Repeat([]byte(name), 400<<10) }
	upload := func(name string) error {
		return w.hub.Upload(t.Context(), p.Name, fstest.MapFS{"log": {Data: log(name)}})
	}
	rig.Must(t, errors.Join(upload("a"), upload("b")))
	if err := upload("c"); !proof.HasCode(err, proof.CodeQuotaFull) {
		t.Errorf("past the quota: %v", err)
	}
	if err := upload("far too large"); !proof.HasCode(err, proof.CodeTooLarge) {
		t.Errorf("more than the whole quota: %v", err)
	}

	s.sql(`UPDATE blobs SET touched_at = touched_at - interval '1 hour'`)
	rig.Must(t, upload("c"))
	for name, gone := range map[string]bool{"a": true, "b": false, "c": false} {
		if _, err := h.Client.Document(t.Context(), p.Name, proof.DigestOf(log(name))); proof.HasCode(err, proof.CodeNotFound) != gone {
			t.Errorf("log %s: %v", name, err)
		}
	}
}

func TestALockThatAKilledGitLeftStopsNothing(t *testing.T) {
	t.Parallel()
	h := rig.Up(t)
	p := h.Project(t, nil)
	rig.Must(t, os.WriteFile(filepath.Join(h.Data, "cache", "mirrors", p.Name+".git", "refs", "heads", "main.lock"), nil, 0o600))
	p.PushOutside(rig.Files{"data/outside": "x"})
	p.Reaches(p.Propose("Edit", rig.Files{"data/a": "a"}), wire.Landed)
}

func TestAHubStopsWhenANewerOneHasMigrated(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	h := s.hub()
	s.sql(`INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, true)`, migrations.Latest()+1)
	if h.End() != 2 || !strings.Contains(h.Log(), "upgrade Assay") {
		t.Errorf("the older hub said %s", h.Log())
	}
}

func TestAClientTurnsFromAFrozenHubToTheOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	first, second := s.hub(), s.hub()
	freezeNow(t, second)
	both := adminOf(t, second.Data, second.Env, first.URL)
	both.Assay(t, "worker", "list").Exits(0)
	_, err := both.Client.Info(t.Context())
	rig.Must(t, err)

	second.Signal(syscall.SIGCONT)
	freezeNow(t, first)
	if _, err := both.Client.Info(t.Context()); !proof.HasCode(err, proof.CodeHubUnreachable) {
		t.Errorf("the call to the frozen hub gave %v", err)
	}
	_, err = both.Client.Info(t.Context())
	rig.Must(t, err)
}

// freezeNow waits for the hub to stop. On a busy machine it could answer a call after the signal is sent.
func freezeNow(t *testing.T, h *rig.Hub) {
	t.Helper()
	h.Signal(syscall.SIGSTOP)
	rig.Must(t, unix.Waitid(unix.P_PID, h.Process.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil))
}
