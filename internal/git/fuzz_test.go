package git

import (
	"bytes"
	"crypto/sha1"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/assay/assay/internal/proof"
)

// packed is a pack of a commit and its tree, as given, and of the empty blob and the empty tree.
func packed(t testing.TB, tree, commitRest []byte) (pack []byte, commit proof.Commit) {
	t.Helper()
	objects := memory.NewStorage()
	add := func(kind plumbing.ObjectType, content []byte) plumbing.Hash {
		object := new(plumbing.MemoryObject)
		object.SetType(kind)
		_, _ = object.Write(content)
		id, _ := objects.SetEncodedObject(object)
		return id
	}
	ids := []plumbing.Hash{add(plumbing.BlobObject, nil), add(plumbing.TreeObject, nil), add(plumbing.TreeObject, tree)}
	head := add(plumbing.CommitObject, append([]byte("tree "+ids[2].String()+"\n"), commitRest...))
	var out bytes.Buffer
	if _, err := packfile.NewEncoder(&out, objects, false).Encode(append(slices.Compact(ids), head), 0); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), proof.Commit(head.String())
}

func sampleObjects() (tree, commitRest []byte) {
	blob, folder := plumbing.ComputeHash(plumbing.BlobObject, nil), plumbing.ComputeHash(plumbing.TreeObject, nil)
	return slices.Concat([]byte("100644 a\x00"), blob[:], []byte("40000 b\x00"), folder[:], []byte("120000 c\x00"), blob[:]),
		[]byte("author A <a@example.test> 1 +0000\ncommitter A <a@example.test> 1 +0000\nencoding latin1\n\nSubject\n")
}

// receive requires that a pack is refused by name, or else that Assay and git see the same files in it.
func receive(t *testing.T, pack []byte, commit proof.Commit) (accepted bool) {
	t.Helper()
	mirror, err := OpenBare(t.Context(), t.TempDir())
	if err == nil {
		err = mirror.ReadPack(t.Context(), bytes.NewReader(pack), 1<<20)
	}
	if err != nil {
		if !proof.HasCode(err, proof.CodeBadPack) && !proof.HasCode(err, proof.CodeTooLarge) {
			t.Fatalf("refused as %v", err)
		}
		return false
	}
	snapshot, err := mirror.SnapshotOf(commit)
	if err != nil {
		return false
	}
	listed, err := mirror.Run(t.Context(), "ls-tree", "-r", "-z", "--name-only", string(commit))
	var seen []string
	for _, file := range snapshot.Files {
		seen = append(seen, file.Path)
	}
	if want := slices.Sorted(strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 })); err != nil || !slices.Equal(seen, want) {
		t.Fatalf("Assay sees %q, and git %q (%v)", seen, want, err)
	}
	return true
}

func FuzzObjects(f *testing.F) {
	tree, commitRest := sampleObjects()
	f.Add(tree, commitRest)
	f.Fuzz(func(t *testing.T, givenTree, givenCommit []byte) {
		pack, commit := packed(t, givenTree, givenCommit)
		if !receive(t, pack, commit) && bytes.Equal(givenTree, tree) && bytes.Equal(givenCommit, commitRest) {
			t.Fatal("a sound commit was refused")
		}
	})
}

func FuzzReadPack(f *testing.F) {
	tree, commitRest := sampleObjects()
	pack, commit := packed(f, tree, commitRest)
	f.Add(pack[:len(pack)-sha1.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha1.Sum(body)
		receive(t, slices.Concat(body, sum[:]), commit)
	})
}

func FuzzMergeMessages(f *testing.F) {
	f.Add("2\x00a\x00b\x00CONFLICT (rename)\x00Words\n\x001\x00c\x00Auto-merging\x00Words\n\x00Advice")
	f.Add("-1\x00\x00\x00")
	f.Fuzz(func(t *testing.T, messages string) {
		all, inConflict := parseMergeMessages(messages)
		if slices.ContainsFunc(inConflict, func(path string) bool { return !slices.Contains(all, path) }) {
			t.Fatalf("%q conflict, of %q", inConflict, all)
		}
	})
}

func FuzzRedact(f *testing.F) {
	f.Add("fatal: unable to access '", "p@ss:word", "/owner/name.git': denied")
	f.Fuzz(func(t *testing.T, before, password, after string) {
		const secret = "s3cr3t"
		if strings.Contains(before+after, secret) || strings.ContainsAny(password, "/ \t\n\f\r") {
			return
		}
		if shown := Redact(before + "https://user:" + secret + password + "@host" + after); strings.Contains(shown, secret) {
			t.Fatalf("shown as %q", shown)
		}
	})
}
