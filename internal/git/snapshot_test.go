package git_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
)

// Few names and contents make folders that are equal, and files that become folders.
func TestASnapshotIsTheSameWhateverWasListedBefore(t *testing.T) {
	t.Parallel()
	const commits = 60
	random := rand.New(rand.NewPCG(1, 2))
	var stream strings.Builder
	for range commits {
		stream.WriteString("commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n")
		for range 3 {
			parts := make([]string, 2+random.IntN(3))
			for i := range parts {
				parts[i] = []string{"a", "a.b", "a0"}[random.IntN(3)]
			}
			fmt.Fprintf(&stream, "M 644 inline %s\ndata 1\n%d\n", strings.Join(parts, "/"), random.IntN(2))
		}
	}
	r := gittest.New(t)
	if err := r.Pipe(t.Context(), strings.NewReader(stream.String()), nil, "fast-import", "--quiet"); err != nil {
		t.Fatal(err)
	}
	history := got(r.RevList(t.Context(), "main"))
	var inUse []*proof.Snapshot
	for i := range 2 * commits {
		if i >= commits {
			i = random.IntN(commits)
		}
		inUse = append(inUse, got(r.SnapshotOf(history[i])))
	}
	for _, snapshot := range inUse {
		var listed []string
		for _, file := range snapshot.Files {
			listed = append(listed, string(file.Blob)+" "+file.Path)
		}
		if want := r.Git("ls-tree", "-r", "--format=%(objectname) %(path)", string(snapshot.Tree)); strings.Join(listed, "\n") != want {
			t.Fatalf("got %q, want %q", listed, want)
		}
	}
}
