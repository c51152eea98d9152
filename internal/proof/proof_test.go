package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func TestOnlyWellFormedIDsAreValid(t *testing.T) {
	t.Parallel()
	id := strings.Repeat("a1", 20)
	for text, valid := range map[string]bool{id: true, "": false, id[1:]: false, strings.ToUpper(id): false, id[:20] + "/" + id[21:]: false, "-" + id[1:]: false} {
		if Commit(text).Valid() != valid || Tree(text).Valid() != valid {
			t.Errorf("%q: valid should be %v", text, valid)
		}
	}
	digest := DigestOf([]byte("abc"))
	if !digest.Valid() || !strings.HasPrefix(digest.Hex(), "ba7816bf") || Digest(digest.Hex()).Valid() {
		t.Errorf("the digest of abc is %s", digest)
	}
}

func TestListsWithTheSameTextHaveDifferentDigests(t *testing.T) {
	t.Parallel()
	if DigestParts("ab", "c") == DigestParts("a", "bc") || DigestParts("a") == DigestParts("a", "") {
		t.Error("two lists collide")
	}
}

func TestAPlanKeepsItsDigestOnItsWayToAWorker(t *testing.T) {
	t.Parallel()
	plan := Plan{Changed: []string{"caf\xe9.txt", `\ufffd`, "\\\xff", "<a>"}, Steps: []Step{{Unit: Unit{Gate: "unit"}, Selection: Selection{Only: []string{}}}}}
	var received Plan
	if err := json.Unmarshal(Encode(plan), &received); err != nil {
		t.Fatal(err)
	}
	if received.Digest() != plan.Digest() || received.Changed[1] != `\ufffd` {
		t.Errorf("sent %s\nreceived %s", Encode(plan), Encode(received))
	}
}

func TestAShardHoldsEachAskedUnitOnceInTheAskedOrder(t *testing.T) {
	t.Parallel()
	a, b, c := Unit{Gate: "a"}, Unit{Gate: "b"}, Unit{Gate: "c"}
	plan := Plan{Steps: []Step{{Unit: a}, {Unit: b}, {Unit: c}}}
	if got := plan.Shard([]Unit{c, {Gate: "absent"}, a, c}).Units(); !slices.Equal(got, []Unit{c, a}) || len(plan.Steps) != 3 {
		t.Errorf("got %v", got)
	}
}

func TestAnErrorKeepsItsCodeAndCausesThroughWrapping(t *testing.T) {
	t.Parallel()
	err := fmt.Errorf("load: %w", Errorf(Usage, CodeBadUsage, "%w and %w", fs.ErrNotExist, fs.ErrClosed))
	known := Explain(err)
	if known.Class != Usage || !HasCode(err, CodeBadUsage) || known.Message != err.Error() || !errors.Is(known, fs.ErrNotExist) || !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %+v", *known)
	}
	if unforeseen := Explain(fs.ErrClosed); unforeseen.Class != Infrastructure || unforeseen.Code != CodeInternal {
		t.Errorf("an unforeseen error became %+v", *unforeseen)
	}
}

func TestChangedSeesContentModesAndBothNamesOfARename(t *testing.T) {
	t.Parallel()
	base := &Snapshot{Files: []File{{"content", "1", ModeFile}, {"mode", "2", ModeFile}, {"old", "3", ModeFile}, {"same", "4", ModeFile}}}
	head := &Snapshot{Files: []File{{"content", "9", ModeFile}, {"mode", "2", ModeExecutable}, {"same", "4", ModeFile}, {"young", "3", ModeFile}}}
	want := []string{"content", "mode", "old", "young"}
	if !slices.Equal(Changed(base, head), want) || !slices.Equal(Changed(head, base), want) {
		t.Errorf("got %v and %v", Changed(base, head), Changed(head, base))
	}
}

func TestSomeNamesTheFirstFewAndCountsTheRest(t *testing.T) {
	t.Parallel()
	for most, want := range map[int]string{1: "7 and 2 more", 2: "7, 8 and 1 more", 3: "7, 8, 9", 4: "7, 8, 9"} {
		if got := Some([]ChangeID{7, 8, 9}, most); got != want {
			t.Errorf("at most %d: got %q, want %q", most, got, want)
		}
	}
}
