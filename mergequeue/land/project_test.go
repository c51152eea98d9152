package land_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/mergequeue/land"
)

func TestTwoBranchesFromAnOldBaseSurviveAThirdThatLandedFirst(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(t *testing.T, method proof.Method) {
		f := newFixture(t, files{"f": lines("a", "b", "c")})
		first, second := f.change("A", files{"f": lines("A", "b", "c")}), f.change("B", files{"f": lines("a", "B", "c")})
		main := f.project(f.base, method, f.change("C", files{"f": lines("a", "b", "C")})).Commit
		f.wantFiles(f.project(main, method, first, second), files{"f": lines("A", "B", "C")})
	})
}

func TestTheSameChangesGiveTheSameCommitsInAnyMirrorWholeOrInParts(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(t *testing.T, method proof.Method) {
		f := newFixture(t, files{"f": "f"})
		a, b := f.change("A", files{"a": "a"}), f.change("B", files{"b": "b"})
		c := f.submit(f.SaveOn(f.SaveOn(a.Commit, "C", files{"a": "c"}), "More", files{"c": "c"}), a.Commit)
		whole := f.project(f.base, method, a, b, c)
		f.mirror = f.newMirror()
		start := f.project(f.base, method, a, b)
		if rest := f.project(start.Commit, method, c); start.Commit != whole.Merged[1].Commit || rest.Commit != whole.Commit {
			t.Errorf("whole: %+v\nin parts: %s, %s", whole.Merged, start.Commit, rest.Commit)
		}
		f.inMirror("fsck", "--strict", "--no-dangling", string(whole.Commit))
	})
}

func TestEachMethodKeepsAuthorshipAndAddsTheTrailer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "f"})
	f.SaveOn(f.base, "Add a\n\nAssay-Change: 99", files{"a": "a"})
	f.Write(files{"b": "b"})
	f.Git("add", "b")
	f.Git("commit", "--author", "Second Author <second@example.com>", "--message", "Add b\n\nRefs: 7")
	change := f.submit(proof.Commit(f.Git("rev-parse", "HEAD")))
	for method, want := range map[proof.Method]string{
		proof.MethodMerge:  "Second Author|Assay|Merge change 1: Add b|Assay-Change: 1",
		proof.MethodSquash: "Test Author|Assay|Add a|Refs: 7,Co-authored-by: Second Author <second@example.com>,Assay-Change: 1",
		proof.MethodRebase: "Second Author|Assay|Add b|Refs: 7,Assay-Change: 1\nTest Author|Assay|Add a|Assay-Change: 1",
	} {
		p := f.project(f.base, method, change)
		if got := f.inMirror("log", "--first-parent", "--format=%an|%cn|%s|%(trailers:separator=%x2C)", string(f.base+".."+p.Commit)); got != want {
			t.Errorf("%s wrote\n%s\nwant\n%s", method, got, want)
		}
		tip := must(f.mirror.Commit(p.Commit))
		if id, ours := land.ChangeOf(tip.Message); id != change.ID || !ours || strings.Contains(tip.Message, "99") {
			t.Errorf("%s wrote %q", method, tip.Message)
		}
		if slices.Contains(tip.Parents, change.Commit) != (method == proof.MethodMerge) {
			t.Errorf("%s wrote the parents %v", method, tip.Parents)
		}
	}
}

func TestAChangeThatEndsInAMergeIsNamedAfterItsOwnWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "f"})
	work := f.SaveOn(f.base, "Work", files{"a": "a"})
	main := f.SaveOn(f.base, "Main", files{"b": "b"})
	f.Git("merge", "--quiet", "--no-edit", string(work))
	p := f.project(main, proof.MethodMerge, f.submit(proof.Commit(f.Git("rev-parse", "HEAD"))))
	if subject := must(f.mirror.Commit(p.Commit)).Subject(); subject != "Merge change 1: Work" {
		t.Errorf("got %q", subject)
	}
}

func TestAnAuthorsWrongClockDoesNotDateMain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "f"})
	start := must(f.mirror.Commit(f.base)).Committer.When
	f.Repo.Repo = f.With("GIT_COMMITTER_DATE=2099-01-01T00:00:00Z")
	later, earlier := f.change("A", files{"a": "a"}), f.change("B", files{"b": "b"})
	later.Submitted, earlier.Submitted = start.Add(time.Hour), start.Add(time.Minute)
	if got := must(f.mirror.Commit(f.project(f.base, proof.MethodSquash, later, earlier).Commit)).Committer.When; !got.Equal(later.Submitted) {
		t.Errorf("main is dated %v, want %v", got, later.Submitted)
	}
}

func TestOneChangeOfABatchIsOneCommitToRevert(t *testing.T) {
	t.Parallel()
	for _, method := range []proof.Method{proof.MethodMerge, proof.MethodSquash} {
		f := newFixture(t, files{"f": "f"})
		a, c := f.change("A", files{"a": "a"}), f.change("C", files{"c": "c"})
		b := f.submit(f.SaveOn(f.SaveOn(f.base, "B", files{"b": "b"}), "More", files{"f": "b"}))
		p := f.project(f.base, method, a, b, c)
		f.Git("fetch", "--quiet", f.mirror.Dir, string(p.Commit))
		f.Git("checkout", "--quiet", string(p.Commit))
		f.Git("revert", "--no-edit", "--mainline=1", string(p.Merged[1].Commit))
		if got, want := f.Git("rev-parse", "HEAD^{tree}"), f.project(f.base, method, a, c).Tree; got != string(want) {
			t.Errorf("%s: the revert gives tree %s, want %s", method, got, want)
		}
		if _, ours := land.ChangeOf(f.Git("log", "-1", "--format=%B")); ours {
			t.Errorf("%s: the revert passes for Assay's commit", method)
		}
	}
}

func TestAStackedChangeCanEditAndUndoWhatItIsStackedOn(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(t *testing.T, method proof.Method) {
		f := newFixture(t, files{"f": lines("a", "b", "c")})
		lower := f.change("Lower", files{"f": lines("A", "B", "c")})
		upper := f.submit(f.SaveOn(lower.Commit, "Upper", files{"f": lines("a", "BB", "c")}), lower.Commit)
		other := f.change("Other", files{"f": lines("a", "b", "C")})
		p := f.project(f.base, method, lower, other, upper)
		f.wantFiles(p, files{"f": lines("a", "BB", "C")})
		if message := must(f.mirror.Commit(p.Commit)).Message; strings.Contains(message, "Lower") {
			t.Errorf("the upper change's message repeats the lower's: %q", message)
		}
		landedBySquash := f.project(f.base, proof.MethodSquash, lower, other).Commit
		f.wantFiles(f.project(landedBySquash, method, upper), files{"f": lines("a", "BB", "C")})
	})
}

func TestAStackedChangeNeverGoesWithoutTheOneBelow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "f"})
	rival, lower := f.change("Rival", files{"f": "rival"}), f.change("Lower", files{"f": "lower"})
	upper := f.submit(f.SaveOn(lower.Commit, "Upper", files{"g": "g"}), lower.Commit)
	f.wantLeftOut(f.project(f.base, proof.MethodSquash, rival, lower, upper).LeftOut[1], upper, proof.CodeDependencyLeftOut, lower.ID)
	f.wantLeftOut(f.project(f.base, proof.MethodSquash, upper, lower).LeftOut[0], upper, proof.CodeDependencyLeftOut, lower.ID)
}

func TestAConflictNamesItsFilesAndItsCause(t *testing.T) {
	t.Parallel()
	const odd = "a b\n\x1b[2J"
	f := newFixture(t, files{"onMain": "0", odd: "0", "x": "0", "y": "0"})
	main := f.SaveOn(f.base, "Main", files{"onMain": "main"})
	before, cause, after := f.change("Before", files{"b": "b"}), f.change("Cause", files{odd: "1", "x": "1"}), f.change("After", files{"y": "1"})
	stale := f.change("Stale", files{"onMain": "stale", "x": "2"})
	clashing := f.change("Clashing", files{odd: "2", "x": "2"})
	stacked := f.submit(f.SaveOn(after.Commit, "Stacked", files{"x": "3", "y": "3"}), after.Commit)
	last := f.change("Last", files{"z": "z"})

	p := f.project(main, proof.MethodSquash, before, cause, after, stale, clashing, stacked, last)

	if len(p.Merged) != 4 || len(p.LeftOut) != 3 {
		t.Fatalf("got %+v", p)
	}
	f.wantLeftOut(p.LeftOut[0], stale, proof.CodeMergeConflict, 0)
	f.wantLeftOut(p.LeftOut[1], clashing, proof.CodeMergeConflict, cause.ID)
	f.wantLeftOut(p.LeftOut[2], stacked, proof.CodeMergeConflict, cause.ID)
	if !slices.Equal(p.LeftOut[0].Files, []string{"onMain"}) || !slices.Equal(p.LeftOut[1].Files, []string{odd, "x"}) {
		t.Errorf("got %q and %q", p.LeftOut[0].Files, p.LeftOut[1].Files)
	}
	if got, want := p.LeftOut[1].Reason.Message, `it conflicts with change 2 in "a b\n\x1b[2J", x`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAChangeThatAddsNothingIsRecognisedAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(t *testing.T, method proof.Method) {
		f := newFixture(t, files{"f": "f"})
		byHand, copied := f.change("By hand", files{"a": "a"}), f.change("Copied", files{"b": "b"})
		main := f.SaveOn(byHand.Commit, "Copy", files{"b": "b"})
		fresh, twin := f.change("Fresh", files{"c": "c"}), f.change("Twin", files{"c": "c"})
		stacked := f.submit(f.SaveOn(copied.Commit, "Stacked", files{"b": "edited"}), copied.Commit)
		f.Git("checkout", "--quiet", "--orphan", "stranger")
		stranger := f.submit(f.Save("Stranger", files{"s": "s"}))

		p := f.project(main, method, byHand, copied, fresh, twin, stranger, stacked)

		if len(p.Merged) != 2 || len(p.LeftOut) != 4 || !p.LeftOut[0].Redundant() || p.LeftOut[3].Redundant() {
			t.Fatalf("got %+v", p)
		}
		f.wantLeftOut(p.LeftOut[0], byHand, proof.CodeAlreadyMerged, 0)
		f.wantLeftOut(p.LeftOut[1], copied, proof.CodeEmptyOnceMerged, 0)
		f.wantLeftOut(p.LeftOut[2], twin, proof.CodeEmptyOnceMerged, fresh.ID)
		f.wantLeftOut(p.LeftOut[3], stranger, proof.CodeUnrelatedHistory, 0)
	})
}

func TestTwoChangesThatAppendToAUnionFileBothLand(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(t *testing.T, method proof.Method) {
		f := newFixture(t, files{".gitattributes": "NEWS merge=union\n", "NEWS": "0\n", "d/e/.gitattributes": "*.log merge=union\n", "d/e/f/a.log": "0\n"})
		a := f.change("A", files{"NEWS": "0\na\n", "d/e/f/a.log": "0\na\n"})
		b := f.submit(f.SaveOn(f.SaveOn(f.base, "B", files{"NEWS": "0\nb\n"}), "More", files{"d/e/f/a.log": "0\nb\n"}))
		f.wantFiles(f.project(f.base, method, a, b), files{"NEWS": "0\na\nb\n", "d/e/f/a.log": "0\na\nb\n"})
	})
}

func TestAChangeCannotBringItsOwnMergeAttributes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "0\n"})
	a, b := f.change("A", files{"f": "a\n"}), f.change("B", files{"f": "b\n", ".gitattributes": "f merge=union\n"})
	f.wantLeftOut(f.project(f.base, proof.MethodMerge, a, b).LeftOut[0], b, proof.CodeMergeConflict, a.ID)
}

func TestAMergeDriverOfTheHostsNeverRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "f merge=custom\n", "f": lines("a", "b")})
	marker, config := filepath.Join(t.TempDir(), "ran"), filepath.Join(t.TempDir(), "gitconfig")
	f.write(config, "[merge \"custom\"]\ndriver = touch "+marker+"\n")
	f.mirror = f.mirror.With("GIT_CONFIG_GLOBAL=" + config)
	p := f.project(f.base, proof.MethodMerge, f.change("A", files{"f": lines("A", "b")}), f.change("B", files{"f": lines("a", "B")}))
	f.wantFiles(p, files{"f": lines("A", "B")})
	if _, err := os.Stat(marker); err == nil {
		t.Error("the driver ran")
	}
}

func TestARebaseKeepsWhatTheAuthorResolvedInAMerge(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "0"})
	main := f.SaveOn(f.base, "Main", files{"f": "main"})
	for _, edit := range []files{{"f": "mine"}, {"h": "no conflict"}} {
		f.SaveOn(f.SaveOn(f.base, "First", edit), "Second", files{"g": "g"})
		f.Git("merge", "--quiet", "--no-commit", "--strategy=ours", string(main))
		p := f.project(main, proof.MethodRebase, f.submit(f.Save("Merge main", files{"f": "both"})))
		f.wantFiles(p, files{"f": "both", "g": "g"})
		if parents := must(f.mirror.Commit(p.Commit)).Parents; !slices.Equal(parents, []proof.Commit{main}) {
			t.Errorf("the parents are %v", parents)
		}
	}
}

func TestAnUnknownMethodOrCommitIsAnErrorAndNotAConflict(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"f": "f"})
	if _, err := land.Project(t.Context(), f.mirror, f.base, nil, "octopus"); !proof.HasCode(err, proof.CodeBadUsage) {
		t.Errorf("got %v", err)
	}
	absent := f.submit(proof.Commit(strings.Repeat("1", 40)))
	if p, err := land.Project(t.Context(), f.mirror, f.base, []land.Change{absent}, proof.MethodMerge); err == nil || proof.Explain(err).Class != proof.Infrastructure {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestTheIndexOfALongQueueChangesNoCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"start": ""})
	var changes []land.Change
	tip := f.base
	for i := range 34 {
		changes = append(changes, f.change("Add", files{fmt.Sprint(i): ""}))
		tip = f.project(tip, proof.MethodMerge, changes[i]).Commit
	}
	// The second projection meets an index of commits that are gone.
	for range 2 {
		f.inMirror("prune", "--expire=now")
		f.mirror = must(git.OpenBare(t.Context(), f.mirror.Dir))
		if got := f.project(f.base, proof.MethodMerge, changes...).Commit; got != tip {
			t.Fatalf("got %s, and one at a time %s", got, tip)
		}
		f.inMirror("commit-graph", "verify")
		must(os.Stat(filepath.Join(f.mirror.Dir, "objects/info/commit-graphs/commit-graph-chain")))
	}
}
