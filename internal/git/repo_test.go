package git_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
)

var absentCommit = proof.Commit(strings.Repeat("1", 40))

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantCode(t *testing.T, err error, code proof.Code) {
	t.Helper()
	if !proof.HasCode(err, code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

func newMirror(t *testing.T) *git.Repo { return got(git.OpenBare(t.Context(), t.TempDir())) }

func TestOpenFindsTheTopOfALinkedWorkingTree(t *testing.T) {
	t.Parallel()
	r, linked := gittest.New(t), filepath.Join(got(filepath.EvalSymlinks(t.TempDir())), "linked")
	commit := r.Save("Start", gittest.Files{"sub/f": "f"})
	r.Git("worktree", "add", "--quiet", linked)
	opened := got(git.Open(t.Context(), filepath.Join(linked, "sub")))
	if opened.Dir != linked || got(opened.Commit(commit)).Subject() != "Start" {
		t.Errorf("opened %s", opened.Dir)
	}
	_, err := git.Open(t.Context(), t.TempDir())
	wantCode(t, err, proof.CodeNotARepository)
}

func TestRacingOpensMakeOneUsableMirror(t *testing.T) {
	t.Parallel()
	r, dir := gittest.New(t), filepath.Join(t.TempDir(), "new")
	commit := r.Save("Start", nil)
	errs := make([]error, 8)
	var opens sync.WaitGroup
	for i := range errs {
		opens.Go(func() { _, errs[i] = git.OpenBare(t.Context(), dir) })
	}
	opens.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	if tip := got(got(git.OpenBare(t.Context(), dir)).FetchBranch(t.Context(), r.Dir, "main")); tip != commit {
		t.Errorf("the tip is %s", tip)
	}
}

func TestAHooksEnvironmentDoesNotRedirectGit(t *testing.T) {
	r, other := gittest.New(t), gittest.New(t)
	commit := r.Save("Start", nil)
	t.Setenv("GIT_DIR", other.CommonDir)
	if head, err := r.Resolve(t.Context(), "HEAD"); head != commit {
		t.Errorf("got %s, %v", head, err)
	}
}

func TestACancelledCommandSaysSoAndLeavesNoLock(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	commit := r.Save("Start", nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	input, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	defer feed.Close()
	got(feed.WriteString("start\nupdate refs/heads/other " + string(commit) + "\nprepare\n"))
	err = r.Pipe(ctx, input, writerFunc(func(reply []byte) {
		if strings.Contains(string(reply), "prepare: ok") {
			cancel()
		}
	}), "update-ref", "--stdin")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := r.SetRef(t.Context(), "refs/heads/other", commit); err != nil {
		t.Error(err)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestAUsersRevisionIsNeverAnOption(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	commit := r.Save("Start", gittest.Files{"f": "f"})
	r.Git("tag", "--annotate", "--message", "v1", "v1")
	if resolved := got(r.Resolve(t.Context(), "v1")); resolved != commit {
		t.Errorf("v1 is %s", resolved)
	}
	for _, revision := range []string{"", "--all", "^HEAD", "HEAD..HEAD", "HEAD:f", "nothing", "a\x00b", string(absentCommit)} {
		_, err := r.Resolve(t.Context(), revision)
		wantCode(t, err, proof.CodeUnknownRevision)
	}
}

func TestAncestry(t *testing.T) {
	t.Parallel()
	r, ctx := gittest.New(t), t.Context()
	base := r.Save("Base", gittest.Files{"old": "content"})
	left, right := r.Save("Left", gittest.Files{"old": gittest.Deleted, "new\nline": "content"}), r.SaveOn(base, "Right", nil)
	r.Git("checkout", "--quiet", "--orphan", "other")
	stranger := r.Save("Stranger", nil)
	if !got(r.IsAncestor(ctx, base, left)) || got(r.IsAncestor(ctx, left, right)) || got(r.MergeBase(ctx, left, right)) != base || got(r.MergeBase(ctx, left, stranger)) != "" {
		t.Error("the history is misread")
	}
	if _, err := r.IsAncestor(ctx, absentCommit, left); err == nil {
		t.Error("an absent commit got an answer")
	}
	if changed := got(r.ChangedPaths(ctx, base, left)); !slices.Equal(changed, []string{"new\nline", "old"}) {
		t.Errorf("a rename changes %q", changed)
	}
}

func TestInheritedGraftsDoNotRewriteHistory(t *testing.T) {
	r := gittest.New(t)
	first, second := r.Save("First", nil), r.Save("Second", nil)
	r.Write(gittest.Files{"grafts": string(second) + "\n"})
	t.Setenv("GIT_GRAFT_FILE", filepath.Join(r.Dir, "grafts"))
	if !got(r.IsAncestor(t.Context(), first, second)) {
		t.Error("the second commit has lost its parent")
	}
}

func TestSettingsAddToThoseInTheHostsEnvironment(t *testing.T) {
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "test.order")
	t.Setenv("GIT_CONFIG_VALUE_0", "host")
	mirror := newMirror(t).WithConfig("test.order", "first").WithConfig("test.order", "second")
	if values := got(mirror.Run(t.Context(), "config", "--get-all", "test.order")); values != "host\nfirst\nsecond" {
		t.Errorf("got %q", values)
	}
}
