package git_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
)

func packOf(t *testing.T, r *gittest.Repo, commit proof.Commit, bases ...proof.Commit) []byte {
	t.Helper()
	var pack bytes.Buffer
	if err := r.WritePack(t.Context(), &pack, commit, bases...); err != nil {
		t.Fatal(err)
	}
	return pack.Bytes()
}

// forEachPackSize covers both ways of storing a pack: as loose objects, and whole.
func forEachPackSize(t *testing.T, test func(*testing.T, gittest.Files)) {
	for _, count := range []int{1, 120} {
		t.Run(fmt.Sprint(count, " files"), func(t *testing.T) {
			t.Parallel()
			files := gittest.Files{}
			for i := range count {
				files[fmt.Sprint(i)] = fmt.Sprint("content ", i)
			}
			test(t, files)
		})
	}
}

func TestAPackCarriesOnlyWhatTheBasesLack(t *testing.T) {
	t.Parallel()
	forEachPackSize(t, func(t *testing.T, files gittest.Files) {
		r, mirror := gittest.New(t), newMirror(t)
		base := r.Save("Start", gittest.Files{"f": "f"})
		commit := r.Save("Change", files)
		pack := packOf(t, r, commit, base, absentCommit)

		wantCode(t, mirror.ReadPack(t.Context(), bytes.NewReader(pack), 1<<20), proof.CodeBadPack)
		if _, err := mirror.Commit(commit); err == nil {
			t.Error("a commit was stored without its parent")
		}
		for _, each := range [][]byte{packOf(t, r, base), pack, pack, packOf(t, r, commit, commit)} {
			if err := mirror.ReadPack(t.Context(), bytes.NewReader(each), 1<<20); err != nil {
				t.Fatal(err)
			}
		}
		if n := len(got(mirror.SnapshotOf(commit)).Files); n != len(files)+1 {
			t.Errorf("the commit has %d files", n)
		}
		got(mirror.Run(t.Context(), "fsck", "--strict", string(commit)))
	})
}

func TestAPackIsCompleteHoweverFoldersMove(t *testing.T) {
	t.Parallel()
	r, mirror := gittest.New(t), newMirror(t)
	send := func(commit proof.Commit, bases ...proof.Commit) {
		t.Helper()
		if err := mirror.ReadPack(t.Context(), bytes.NewReader(packOf(t, r, commit, bases...)), 1<<20); err != nil {
			t.Fatal(err)
		}
		got(mirror.Run(t.Context(), "fsck", "--strict", string(commit)))
	}
	start := r.Save("Start", gittest.Files{"a/deep/one": "1", "a/two": "2", "b/three": "3", "c": "4"})
	send(start)
	r.Git("mv", "a", "moved")
	moved := r.Save("Move and edit", gittest.Files{"moved/deep/new": "5"})
	// Only this clone has the sibling, so the pack must not lean on what they share.
	r.Git("checkout", "--quiet", "--detach", string(start))
	r.Save("Sibling", gittest.Files{"moved/deep/new": "5"})
	send(moved, absentCommit, start, "--all")

	r.Git("checkout", "--quiet", "--detach", string(start))
	r.Write(gittest.Files{"b": gittest.Deleted, "c": gittest.Deleted})
	r.Save("Swap a file and a folder", gittest.Files{"b": "6", "c/deep/seven": "7"})
	r.Git("merge", "--quiet", "--no-edit", string(moved))
	send(r.Save("Bring a folder back", gittest.Files{"a/two": "2", "a/eight": "8"}), moved, start)
}

func TestABadPackIsRefusedAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	forEachPackSize(t, func(t *testing.T, files gittest.Files) {
		r, mirror := gittest.New(t), newMirror(t)
		commit := r.Save("Start", files)
		pack := packOf(t, r, commit)
		var tree strings.Builder
		if err := r.Pipe(t.Context(), strings.NewReader("040000 tree "+r.Git("write-tree")+"\t.git\n"), &tree, "mktree"); err != nil {
			t.Fatal(err)
		}
		escaping := proof.Commit(r.Git("commit-tree", "-m", "Escape", strings.TrimSpace(tree.String())))

		wantCode(t, mirror.ReadPack(t.Context(), bytes.NewReader(pack), 50), proof.CodeTooLarge)
		for _, bad := range [][]byte{nil, []byte("this is not a pack"), pack[:len(pack)/2], packOf(t, r, escaping)} {
			wantCode(t, mirror.ReadPack(t.Context(), bytes.NewReader(bad), 1<<20), proof.CodeBadPack)
		}
		if left := got(filepath.Glob(filepath.Join(mirror.Dir, "objects/pack/*"))); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		if _, err := mirror.Commit(escaping); err == nil {
			t.Error("a commit that writes .git was stored")
		}
	})
}

func TestAnAbsentCommitHasNoPack(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	wantCode(t, r.WritePack(t.Context(), new(bytes.Buffer), absentCommit), proof.CodeUnknownRevision)
	wantCode(t, r.WritePack(t.Context(), new(bytes.Buffer), absentCommit, r.Save("Start", gittest.Files{"f": "f"})), proof.CodeUnknownRevision)
}
