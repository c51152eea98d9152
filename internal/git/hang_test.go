package git_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/assay/assay/internal/proof"
)

func TestARemoteThatNeverAnswersIsGivenUpAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	// This ssh holds a pipe open for as long as it lives.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	mirror := newMirror(t).With("GIT_SSH_VARIANT=simple", "PIPE="+pipe, `GIT_SSH_COMMAND=exec sleep 3600 3>"$PIPE" #`).WithPatience(time.Second)
	ended := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(pipe)
		ended <- err
	}()
	_, err := mirror.FetchBranch(t.Context(), "ssh://remote.invalid/shop.git", "main")
	if wantCode(t, err, proof.CodeRemoteUnreachable); err != nil && !strings.Contains(err.Error(), "no answer in 1s") {
		t.Errorf("got %v", err)
	}
	// On a slow machine ssh may have been stopped before it opened the pipe.
	for deadline := time.After(time.Minute); ; {
		if writer, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			writer.Close()
		}
		select {
		case err := <-ended:
			if err != nil {
				t.Fatal(err)
			}
			return
		case <-deadline:
			t.Fatal("ssh outlived git")
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestATransferThatStallsIsGivenUp(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_, _ = io.WriteString(w, "001e# service=git-upload-pack\n0000")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	err := newMirror(t).With("no_proxy=*").WithPatience(time.Second/3).Fetch(t.Context(), server.URL+"/shop.git", "main")
	if wantCode(t, err, proof.CodeRemoteUnreachable); err != nil && !strings.Contains(err.Error(), "too slow") {
		t.Errorf("got %v", err)
	}
}
