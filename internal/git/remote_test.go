package git_test

import (
	"errors"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
)

func TestNamesThatGitWouldMisreadAreRefused(t *testing.T) {
	t.Parallel()
	for url, valid := range map[string]bool{
		"": false, "--upload-pack=x": false, "ext::sh -c x": false, "a\nb": false,
		"/srv/a b.git": true, "git@example.com:a/b": true, "https://[::1]/a": true,
	} {
		if err := git.CheckURL(url); (err == nil) != valid {
			t.Errorf("URL %q: %v", url, err)
		}
	}
	for branch, valid := range map[string]bool{"": false, "-f": false, "a:b": false, "a..b": false, "*": false, "a b": false, "release/1.0": true} {
		if err := git.CheckBranch(branch); (err == nil) != valid {
			t.Errorf("branch %q: %v", branch, err)
		}
	}
}

func TestRedactHidesCredentialsAndNothingElse(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"see https://me:p@ss@example.com/a@b": "see https://example.com/a@b",
		"HTTPS://token@example.com":           "HTTPS://example.com",
		"ssh://me:secret@example.com/a":       "ssh://example.com/a",
		"git@example.com:a/b":                 "git@example.com:a/b",
	} {
		if redacted := git.Redact(text); redacted != want {
			t.Errorf("got %s, want %s", redacted, want)
		}
	}
}

func TestFetchBranchFollowsTheRemoteBothWays(t *testing.T) {
	t.Parallel()
	r, mirror := gittest.New(t), newMirror(t)
	first, second := r.Save("First", nil), r.Save("Second", nil)
	r.Git("branch", "a/refs/heads/absent")
	for _, want := range []proof.Commit{second, second, first} {
		r.Git("reset", "--quiet", "--hard", string(want))
		if tip := got(mirror.FetchBranch(t.Context(), r.Dir, "main")); tip != want {
			t.Errorf("the tip is %s, want %s", tip, want)
		}
	}
	_, err := mirror.FetchBranch(t.Context(), r.Dir, "absent")
	wantCode(t, err, proof.CodeBranchMissing)
	_, err = mirror.FetchBranch(t.Context(), t.TempDir(), "main")
	wantCode(t, err, proof.CodeRemoteUnreachable)
}

func TestAPollAsksForNoPullRequestsRef(t *testing.T) {
	t.Parallel()
	r, trace := gittest.New(t), filepath.Join(t.TempDir(), "trace")
	tip := r.Save("Start", nil)
	r.Git("update-ref", "refs/pull/1/head", string(tip))
	if found := got(newMirror(t).With("GIT_TRACE_PACKET="+trace).RemoteBranch(t.Context(), r.Dir, "main")); found != tip {
		t.Errorf("the tip is %s, want %s", found, tip)
	}
	if sent := string(got(os.ReadFile(trace))); strings.Contains(sent, "refs/pull/") {
		t.Errorf("the remote sent:\n%s", sent)
	}
}

func TestARemoteThatCannotBeMirroredSaysWhy(t *testing.T) {
	t.Parallel()
	r, shallow, sha256 := gittest.New(t), t.TempDir(), t.TempDir()
	r.Save("First", nil)
	r.Save("Second", nil)
	r.Git("clone", "--quiet", "--bare", "--depth=1", "file://"+r.Dir, shallow)
	r.Git("init", "--quiet", "--object-format=sha256", "--initial-branch=main", sha256)
	got((&git.Repo{Dir: sha256}).Run(t.Context(), "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "--no-gpg-sign", "--message=Start"))
	for remote, cause := range map[string]string{shallow: "shallow clone", sha256: "not sha1"} {
		if _, err := newMirror(t).FetchBranch(t.Context(), remote, "main"); !proof.HasCode(err, proof.CodeBadRemote) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestFetchesOfOneBranchDoNotTripOverEachOther(t *testing.T) {
	t.Parallel()
	r, mirror := gittest.New(t), newMirror(t)
	for range 3 {
		r.Save("Move", nil)
		errs := make([]error, 6)
		var fetches sync.WaitGroup
		for i := range errs {
			fetches.Go(func() { _, errs[i] = mirror.FetchBranch(t.Context(), r.Dir, "main") })
		}
		fetches.Wait()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAMirrorRecoversFromAKilledGit(t *testing.T) {
	t.Parallel()
	r, mirror := gittest.New(t), newMirror(t)
	commit := r.Save("Start", nil)
	if err := os.WriteFile(filepath.Join(mirror.Dir, "refs/heads/main.lock"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := mirror.RemoveStaleLocks(); err != nil {
		t.Fatal(err)
	}
	if tip, err := mirror.FetchBranch(t.Context(), r.Dir, "main"); tip != commit {
		t.Errorf("got %s, %v", tip, err)
	}
}

func TestOverHTTPAReaderAndALargePushAreRefusedAndAWriterLands(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	tip := r.Save("Start", nil)
	remote := r.Publish()
	commit := r.Save("Next", nil)
	backend := &cgi.Handler{
		Path: got(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=writer"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case password == "reader" && strings.Contains(request.URL.String(), "receive-pack"):
			http.Error(w, "this token is read-only", http.StatusForbidden)
		case password == "limited" && strings.HasSuffix(request.URL.Path, "receive-pack"):
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case password == "hasty" && strings.HasSuffix(request.URL.Path, "receive-pack"):
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	defer server.Close()
	url, mirror := server.URL+"/remote.git", newMirror(t).With("no_proxy=*")
	got(mirror.FetchBranch(t.Context(), r.Dir, "main"))

	for password, words := range map[string]string{"reader": "read-only", "limited": "413"} {
		err := mirror.WithPassword(password).Advance(t.Context(), url, "main", tip, commit)
		if wantCode(t, err, proof.CodePushRefused); err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("got %v", err)
		}
	}
	wantCode(t, mirror.WithPassword("hasty").Advance(t.Context(), url, "main", tip, commit), proof.CodeRemoteUnreachable)
	if err := mirror.WithPassword("writer").Advance(t.Context(), url, "main", tip, commit); err != nil {
		t.Error(err)
	}
}

func TestAURLsPasswordReachesItsHostAndNoCommandLine(t *testing.T) {
	t.Parallel()
	r, trace := gittest.New(t), filepath.Join(t.TempDir(), "trace")
	tip := r.Save("Start", nil)
	remote := r.Publish()
	commit := r.Save("Next", nil)
	backend := &cgi.Handler{
		Path: got(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"},
	}
	challenge := func(w http.ResponseWriter) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, _, sent := request.BasicAuth(); sent {
			t.Error("the password followed a redirect to another server")
		}
		challenge(w)
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch user, password, _ := request.BasicAuth(); {
		case user != "me" || password != `secret@ $'\n%s`:
			challenge(w)
		case strings.HasPrefix(request.URL.Path, "/left"):
			http.Redirect(w, request, elsewhere.URL+request.RequestURI, http.StatusFound)
		case strings.HasPrefix(request.URL.Path, "/renamed"):
			http.Redirect(w, request, strings.Replace(request.RequestURI, "renamed", "remote", 1), http.StatusFound)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	defer server.Close()
	host := strings.Replace(server.URL, "//", "//me:secret%40%20%24%27%5Cn%25s@", 1)
	// The host's own helper and rewriting rules have no say.
	mirror := newMirror(t).With("no_proxy=*", "GIT_TRACE="+trace).WithConfig("credential.helper", "!echo username=other; echo password=other; :").
		WithConfig("url./absent.insteadOf", server.URL).WithConfig("url./absent.pushInsteadOf", server.URL)
	got(mirror.FetchBranch(t.Context(), host+"/remote.git", "main"))
	got(mirror.FetchBranch(t.Context(), r.Dir, "main"))
	if err := mirror.Advance(t.Context(), host+"/remote.git", "main", tip, commit); err != nil {
		t.Error(err)
	}
	_, err := mirror.RemoteBranch(t.Context(), host+"/left.git", "main")
	wantCode(t, err, proof.CodeRemoteUnreachable)
	if commands := string(got(os.ReadFile(trace))); strings.Contains(commands, "secret") || !strings.Contains(commands, "remote-http") {
		t.Errorf("git ran:\n%s", commands)
	}

	next := r.Save("After the rename", nil)
	got(mirror.FetchBranch(t.Context(), r.Dir, "main"))
	if err := mirror.Advance(t.Context(), host+"/renamed.git", "main", commit, next); err != nil {
		t.Error(err)
	}
}

func TestOnlyACheckedOutBranchIsUnpushable(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	r.Save("Start", nil)
	wantCode(t, git.CheckPushable(t.Context(), "file://"+r.Dir, "main"), proof.CodeBranchCheckedOut)
	if err := errors.Join(git.CheckPushable(t.Context(), r.Dir, "mai"), git.CheckPushable(t.Context(), r.Publish(), "main")); err != nil {
		t.Error(err)
	}
}
