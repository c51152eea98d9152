package e2e

import (
	"fmt"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestAStackLandsInOrderAndFallsWithACancelledBase(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {method: squash}\n"})
	lower := p.SaveOn(p.Root, "Lower", rig.Files{"data/a": "one\n"})
	upper := p.SaveOn(lower, "Upper", rig.Files{"data/a": "two\n"})
	ids := together(p, lower, upper)
	if top := p.Reaches(ids[1], wire.Landed); top.StackedOn != ids[0] || p.OnMain("data/a") != "two" || p.Git("show", "origin/main~:data/a") != "one" {
		t.Fatalf("the stack did not land in order: %+v", top.Change)
	}

	p.Queue("pause")
	base := p.Propose("Base", rig.Files{"data/b": "b"})
	stacked := p.Submit(p.Save("On the base", rig.Files{"data/c": "c"}))
	dependent := p.Propose("Needs the base", rig.Files{"data/d": "d"}, "--depends-on", base.String())
	p.Assay("cancel", base.String()).Exits(0)
	p.Queue("resume")
	p.Because(stacked, proof.CodeDependencyEnded, "change "+base.String())
	p.Because(dependent, proof.CodeDependencyEnded, "change "+base.String())
}

func TestCancellingTheBottomOfATallStackLandsNoneOfIt(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	bottom := p.Propose("Bottom", rig.Files{"data/a": "withdrawn"})
	middle := p.Submit(p.Save("Middle", rig.Files{"data/b": "b"}))
	top := p.Submit(p.Save("Top", rig.Files{"data/c": "c"}))
	p.Reaches(top, wire.Queued)
	p.Assay("cancel", bottom.String()).Exits(0)
	p.Queue("resume")

	p.Because(middle, proof.CodeDependencyEnded, "change "+bottom.String())
	p.Because(top, proof.CodeDependencyEnded, "change "+bottom.String())
}

func TestAStackGrowsAfterItsBottomWasSquashed(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {method: squash}\n"})
	bottom := p.SaveOn(p.Root, "Bottom", rig.Files{"data/a": "one\n"})
	middle := p.SaveOn(bottom, "Middle", rig.Files{"data/a": "two\n"})
	top := p.SaveOn(middle, "Top", rig.Files{"data/a": "three\n"})
	p.Reaches(p.Submit(bottom), wire.Landed)

	if p.Reaches(together(p, middle, top)[1], wire.Landed); p.OnMain("data/a") != "three" {
		t.Errorf("main has %q", p.OnMain("data/a"))
	}
}

func TestTheFixOfARejectedChangeTakesOverItsDependencies(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "protected: [schema]\n"})
	schema := p.Propose("Add a table", rig.Files{"schema/table": "orders"})
	broken := p.Propose("Use it", rig.Files{"schema/view": "totals", "checks/use.sh": "false"}, "--depends-on", schema.String())
	fix := p.Submit(p.Save("Fix that", rig.Files{"checks/use.sh": "true"}))
	p.Assay("approve", broken.String()).Exits(0)
	p.Reaches(broken, wire.Rejected)
	p.Assay("approve", fix.String()).Exits(0)

	p.Because(fix, proof.CodeWaitingDependency, "change "+schema.String())
	p.Assay("approve", schema.String()).Exits(0)
	p.Reaches(fix, wire.Landed)
}

func TestANewRevisionOfAStacksBottomMayContainTheRestOfIt(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	first := p.Propose("First", rig.Files{"data/a": "a"})
	second := p.Submit(p.Save("Second", rig.Files{"data/b": "b"}))
	all := p.Submit(p.Save("Third", rig.Files{"data/c": "c"}), "--replaces", first.String())
	p.Because(second, proof.CodeDependencyEnded)
	p.Queue("resume")
	p.Reaches(all, wire.Landed)
}

func TestSubmittingAgainDropsNoConditionSilently(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	other := p.Propose("Other", rig.Files{"data/a": "a"})
	id := p.Propose("Edit", rig.Files{"data/b": "b"}, "--effect", "schema")
	p.Assay("submit", "--json", "--effect", "schema").Exits(0)
	p.Assay("submit", "--json", "--effect", "release").Refuses(2, proof.CodeWrongState).Says("assay cancel " + id.String())
	p.Assay("submit", "--json", "--depends-on", other.String()).Refuses(2, proof.CodeWrongState)
}

func TestTheFixOfAChangeThatWasForcedOffMainBringsItsWorkBack(t *testing.T) {
	p := project(t, nil)
	p.Audited = false // The audit rightly reports the landing that main has lost.
	feature := p.SaveOn(p.Root, "Feature", rig.Files{"data/a": "a"})
	p.Reaches(p.Submit(feature), wire.Landed)
	p.Git("push", "--quiet", "--force", "origin", string(p.Root)+":refs/heads/main")
	p.Because(p.Propose("Wake the hub", nil), proof.CodeEmptyChange)

	p.Reaches(p.Submit(p.SaveOn(feature, "Fix", rig.Files{"data/b": "b"})), wire.Landed)
	if got := p.OnMain("data/a") + p.OnMain("data/b"); got != "ab" {
		t.Errorf("main has %q", got)
	}
}

func TestACommitThatWasForcedOffMainCanLandAgain(t *testing.T) {
	p := project(t, nil)
	p.Audited = false // The audit rightly reports the landing that main has lost.
	feature := p.SaveOn(p.Root, "Feature", rig.Files{"data/a": "a"})
	first := p.Reaches(p.Submit(feature), wire.Landed).ID
	p.Git("push", "--quiet", "--force", "origin", string(p.Root)+":refs/heads/main")

	second := p.Reaches(p.Submit(feature), wire.Landed).ID
	if third := p.Submit(feature); second == first || third != second || p.OnMain("data/a") != "a" {
		t.Errorf("it became changes %d, %d and %d, and main has %q", first, second, third, p.OnMain("data/a"))
	}
}

func TestAStackSentFromTheTopIsLinkedAllTheSame(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {method: squash}\n"})
	stack := func(file string) []proof.Commit {
		bottom := p.SaveOn(p.Tip(), "Bottom", rig.Files{file: "one\n"})
		middle := p.Save("Middle", rig.Files{file: "two\n"})
		return []proof.Commit{p.Save("Top", rig.Files{file: "three\n"}), middle, bottom}
	}
	ids := together(p, stack("data/a")...)
	if top := p.Reaches(ids[0], wire.Landed); top.StackedOn != ids[1] || p.OnMain("data/a") != "three" || p.Git("show", "origin/main~2:data/a") != "one" {
		t.Fatalf("the stack did not land from the bottom: %+v", top.Change)
	}

	p.Queue("pause")
	commits := stack("data/b")
	top, bottom := p.Submit(commits[0]), p.Submit(commits[2])
	p.Assay("cancel", bottom.String()).Exits(0)
	p.Queue("resume")
	p.Because(top, proof.CodeDependencyEnded, "change "+bottom.String())
}

func TestAMergeOfTwoChangesFallsWithEither(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	for cancelled := range 2 {
		left := p.SaveOn(p.Root, "Left", rig.Files{"data/left": fmt.Sprint(cancelled)})
		right := p.SaveOn(p.Root, "Right", rig.Files{"data/right": fmt.Sprint(cancelled)})
		p.Git("merge", "--quiet", "--no-edit", string(left))
		both := proof.Commit(p.Git("rev-parse", "HEAD"))
		ids := []proof.ChangeID{p.Submit(left), p.Submit(right), p.Submit(both)}
		p.Assay("cancel", ids[cancelled].String()).Exits(0)
		p.Because(ids[2], proof.CodeDependencyEnded, "change "+ids[cancelled].String())
	}
}

func TestALowerCommitSentLaterNeitherEndsAnothersChangeNorWaitsInACircle(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	lower := p.SaveOn(p.Root, "Lower", rig.Files{"data/a": "a"})
	upper := p.Submit(p.Save("Upper", rig.Files{"data/b": "b"}))

	other := p.Hub.NewToken(t, "other", wire.Submit, p.Name)
	theirs := rig.Decode[wire.ChangeDetail](p.As(other, "submit", "--json", "--repo", p.Name, string(lower)).Exits(0))
	p.As(other, "cancel", theirs.ID.String()).Exits(0)
	circular := p.Submit(lower, "--depends-on", upper.String())
	p.Queue("resume")
	p.Reaches(upper, wire.Landed)
	p.Because(circular, proof.CodeAlreadyMerged)
}
