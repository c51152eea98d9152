package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestAGoodChangeLandsOnceHoweverOftenItIsSubmitted(t *testing.T) {
	p := project(t, nil)
	commit := p.SaveOn(p.Root, "Add a check", rig.Files{"checks/new.sh": "echo all is well\n"})

	landed := rig.Decode[wire.ChangeDetail](p.Assay("submit", "--wait", "--json").Exits(0))
	if landed.State != wire.Landed || landed.LandedAs != p.Tip() || p.Git("rev-parse", "origin/main^2") != string(commit) {
		t.Fatalf("main is not the merge of the reviewed commit: %+v", landed.Change)
	}
	if again := p.Submit(commit); again != landed.ID || p.Tip() != landed.LandedAs {
		t.Fatalf("submitting again made change %d", again)
	}
	p.Assay("logs", landed.ID.String()).Exits(0).Says("all is well")
	p.Assay("cancel", "--json", landed.ID.String()).Refuses(1, proof.CodeTooLate)
}

func TestAFailingChangeIsToldTheTestItsOutputAndWhatToDo(t *testing.T) {
	p := project(t, nil)
	p.SaveOn(p.Root, "Break \x1b[31mit", rig.Files{"checks/bad.sh": `printf 'expected 4 \033[2Jgot 5\000\n'; false`})

	out := p.Assay("submit", "--wait").Exits(1).Says("checks/bad.sh", "expected 4", "Reproduce: sh checks/bad.sh", "Next:")
	id := rig.Decode[wire.ChangeDetail](p.Assay("status", "--wait", "--json").Refuses(1, proof.CodeTestFailed)).ID
	logs := p.Assay("logs", id.String()).Exits(0).Says("got 5")
	if strings.Contains(out.String()+logs.String()+p.Assay("status").String(), "\x1b") {
		t.Error("a repository's escape sequence reached the terminal")
	}
	if p.Tip() != p.Root {
		t.Error("main moved")
	}
}

func TestTwoChangesThatBreakOnlyTogether(t *testing.T) {
	greet := rig.Files{
		contract.Path: "version: 1\ngates:\n  - {name: unit, runner: go}\n", "go.mod": "module shop\n\ngo 1.24\n",
		"greet/greet.go":      "package greet\n\nfunc Hello() string { return \"hi\" }\n",
		"greet/greet_test.go": "package greet\n\nimport \"testing\"\n\nfunc TestHello(t *testing.T) { Hello() }\n",
	}
	p := project(t, greet)
	rename := p.SaveOn(p.Root, "Rename Hello", rig.Files{
		"greet/greet.go": strings.ReplaceAll(greet["greet/greet.go"], "Hello", "Hi"), "greet/greet_test.go": strings.ReplaceAll(greet["greet/greet_test.go"], "Hello", "Hi"),
	})
	call := p.SaveOn(p.Root, "Call Hello", rig.Files{
		"door/door_test.go": "package door\n\nimport (\n\t\"shop/greet\"\n\t\"testing\"\n)\n\nfunc TestDoor(t *testing.T) { greet.Hello() }\n",
	})

	ids := together(p, rename, call)
	p.Reaches(ids[0], wire.Landed)
	loser := p.Reaches(ids[1], wire.Rejected)
	if !slices.Contains(loser.Involves, ids[0]) || !strings.Contains(loser.Reason.Message, "door") || !strings.Contains(loser.Reason.Message, "change "+ids[0].String()) {
		t.Errorf("the loser is not told the test and the other change: %+v", loser.Change)
	}
	p.Assay("status", ids[1].String()).Exits(1).Says("undefined: greet.Hello")
}

func TestOneBadChangeAmongManyIsFoundAndTheRestLand(t *testing.T) {
	p := project(t, rig.Files{"checks/data.sh": "! grep -r poison data\n", "data/0": ""})
	var commits []proof.Commit
	for i := range 8 {
		content := map[bool]string{true: "poison", false: "fine"}[i == 5]
		commits = append(commits, p.SaveOn(p.Root, fmt.Sprint("Change ", i), rig.Files{fmt.Sprint("data/", i+1): content}))
	}

	for i, id := range together(p, commits...) {
		if i != 5 {
			p.Reaches(id, wire.Landed)
		} else if bad := p.Reaches(id, wire.Rejected); len(bad.Failures) != 1 || bad.Failures[0].Name != "checks/data.sh" {
			t.Errorf("the culprit's failures are %+v", bad.Failures)
		}
	}
	if report := p.Audit(); report.Changes != 7 || report.Landings >= 7 {
		t.Errorf("7 changes should land in batches, and %d did in %d", report.Changes, report.Landings)
	}
	units, err := p.Hub.Client.UnitHistory(t.Context(), p.Name)
	if err != nil || !slices.ContainsFunc(units, func(u wire.UnitHistory) bool { return u.Name == "checks/data.sh" && u.Escapes == 1 }) {
		t.Errorf("the selector's escape is not on record: %+v, %v", units, err)
	}
}

func TestAFullDiskAndAMissingVersionFailOnlyTheirOwnChanges(t *testing.T) {
	// The gate runs in the queue alone, so all four changes meet there.
	const gates = `gates:
  - name: build
    phases: [publication]
    bootstrap: {run: 'GOPROXY=off go mod download', inputs: [go.mod]}
    limits: {disk: 4MiB}
    run: test ! -e data/greedy || head -c 50000000 /dev/zero > hoard
`
	const module = "module shop\n\ngo 1.24\n"
	p := project(t, rig.Files{contract.Path: strings.Replace(rig.Scripts, "gates:\n", gates, 1), "go.mod": module})
	ids := together(p,
		p.SaveOn(p.Root, "Fill the disk", rig.Files{"data/greedy": ""}),
		p.SaveOn(p.Root, "A", rig.Files{"data/a": "a"}),
		p.SaveOn(p.Root, "Require what does not exist", rig.Files{"go.mod": module + "\nrequire example.com/absent v9.9.9+incompatible\n"}),
		p.SaveOn(p.Root, "B", rig.Files{"data/b": "b"}),
	)

	p.Reaches(ids[1], wire.Landed)
	p.Reaches(ids[3], wire.Landed)
	for i, cause := range map[int]string{0: "limits.disk", 2: "example.com/absent"} {
		p.Reaches(ids[i], wire.Rejected)
		p.Assay("status", ids[i].String()).Exits(1).Says(cause)
	}
}

func TestEachMethodKeepsAuthorshipAndMakesOneRevertibleStepPerChange(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"merge", "squash", "rebase"} {
		t.Run(method, func(t *testing.T) {
			p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {method: " + method + "}\n"})
			old := []proof.Commit{p.SaveOn(p.Root, "A", rig.Files{"data/a": "a"}), p.SaveOn(p.Root, "B", rig.Files{"data/b": "b"})}
			p.Reaches(p.Propose("C", rig.Files{"data/c": "c"}), wire.Landed)

			ids := together(p, old...)
			a, b := p.Reaches(ids[0], wire.Landed), p.Reaches(ids[1], wire.Landed)
			if p.OnMain("data/a")+p.OnMain("data/b")+p.OnMain("data/c") != "abc" || b.LandedAs != p.Tip() {
				t.Fatal("a change from the old base lost another's work")
			}
			if shown := p.Git("show", "--no-patch", "--format=%an %(trailers:key=Assay-Change)", string(a.LandedAs)); !strings.Contains(shown, "Test Author Assay-Change: "+a.ID.String()) {
				t.Errorf("the author or the trailer is missing: %s", shown)
			}
			p.Git("checkout", "--quiet", "--detach", "origin/main")
			p.Git("revert", "--no-edit", "--mainline=1", string(a.LandedAs))
			if left := p.Git("ls-files", "data"); left != "data/b\ndata/c" {
				t.Errorf("reverting one change left %q", left)
			}
		})
	}
}

func TestAConflictNamesTheFileAndTheOtherChange(t *testing.T) {
	p := project(t, rig.Files{"data/price": "1\n"})
	edit := func(price string) proof.Commit {
		return p.SaveOn(p.Root, "Price "+price, rig.Files{"data/price": price + "\n"})
	}

	ids := together(p, edit("2"), edit("3"))
	p.Reaches(ids[0], wire.Landed)
	for _, id := range []proof.ChangeID{ids[1], p.Submit(edit("4"))} {
		if change := p.Because(id, proof.CodeMergeConflict, "data/price", "change "+ids[0].String()); !slices.Equal(change.Involves, ids[:1]) {
			t.Errorf("change %d involves %v", id, change.Involves)
		}
	}
}

func TestAConflictWithAQueuedChangeWaitsForItsOutcome(t *testing.T) {
	p := project(t, rig.Files{"data/price": "1\n"})
	p.Queue("freeze")
	first := p.Submit(p.SaveOn(p.Root, "Two", rig.Files{"data/price": "2\n"}))
	p.Reaches(first, wire.Queued)
	second := p.Submit(p.SaveOn(p.Root, "Three", rig.Files{"data/price": "3\n"}))
	p.Because(second, proof.CodeWaitingOnConflict, "change "+first.String())

	p.Assay("cancel", first.String()).Exits(0)
	p.Queue("resume")
	p.Reaches(second, wire.Landed)
}

func TestAppendsToAUnionFileBothLand(t *testing.T) {
	p := project(t, rig.Files{".gitattributes": "data/log merge=union\n", "data/log": "start\n"})
	for _, id := range together(p, p.SaveOn(p.Root, "A", rig.Files{"data/log": "start\na\n"}), p.SaveOn(p.Root, "B", rig.Files{"data/log": "start\nb\n"})) {
		p.Reaches(id, wire.Landed)
	}
	if got := p.OnMain("data/log"); got != "start\na\nb" {
		t.Errorf("main has %q", got)
	}
}

func TestAnOutsidePushAfterTheFullRunIsNotOverwritten(t *testing.T) {
	p := project(t, nil)
	p.Queue("freeze")
	id := p.Propose("Ours", rig.Files{"data/ours": "ours"})
	p.Await(id, "through the full suite", func(c wire.ChangeDetail) bool {
		return slices.ContainsFunc(c.Jobs, func(j wire.Job) bool { return j.Kind == proof.JobFull && j.Green })
	})
	outside := p.PushOutside(rig.Files{"data/theirs": "theirs"})
	p.Queue("resume")

	if landed := p.Reaches(id, wire.Landed); countJobs(landed, proof.JobFull) != 2 || p.OnMain("data/theirs") != "theirs" {
		t.Errorf("the candidate was not rebuilt and tested on the new tip: %+v", landed.Jobs)
	}
	if listed := p.Audit().Outside; len(listed) != 1 || listed[0].Commit != outside {
		t.Errorf("the audit lists %+v as outside pushes", listed)
	}
}

func TestChangesThatAddNothingAreRecognisedAndTheRestGoOn(t *testing.T) {
	p := project(t, nil)
	p.Because(p.Propose("Nothing", nil), proof.CodeEmptyChange)

	p.Queue("pause")
	byHand := p.SaveOn(p.Root, "By hand", rig.Files{"data/a": "a"})
	ids := []proof.ChangeID{p.Submit(byHand), p.Propose("The same edit", rig.Files{"data/a": "a"}), p.Propose("Other", rig.Files{"data/b": "b"})}
	for _, id := range ids {
		p.Reaches(id, wire.Queued)
	}
	p.Git("push", "--quiet", "origin", string(byHand)+":refs/heads/main")
	p.Queue("resume")
	p.Because(ids[0], proof.CodeAlreadyMerged)
	p.Because(ids[1], proof.CodeEmptyOnceMerged)
	p.Reaches(ids[2], wire.Landed)
}

func TestARefusedPushIsNotALandingAndARetryProvesNothingTwice(t *testing.T) {
	p := project(t, nil)
	p.Hook("pre-receive", "echo main is protected >&2; exit 1")
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	p.Assay("status", "--wait", "--json", id.String()).Refuses(3, proof.CodePushRefused).Says("main is protected")
	if p.Tip() != p.Root {
		t.Fatal("main moved")
	}

	p.Hook("pre-receive", "true")
	again := rig.Decode[wire.ChangeDetail](p.Assay("retry", "--wait", "--json", id.String()).Exits(0))
	if again.Replaces != id || again.Verdicts[0].Outcome != "reused" || countJobs(again, proof.JobFull) != 0 {
		t.Errorf("the retry ran tests again: %+v", again)
	}
}

func TestAPushThatIsRefusedOnceIsTriedAgain(t *testing.T) {
	p := project(t, nil)
	p.Hook("pre-receive", "test -e refused || { touch refused; echo try later >&2; exit 1; }")
	landed := p.Reaches(p.Propose("Edit", rig.Files{"data/a": "a"}), wire.Landed)
	if _, err := os.Stat(filepath.Join(p.Remote, "refused")); err != nil || countJobs(landed, proof.JobFull) != 1 {
		t.Errorf("want one refusal and one full run, got %v and %+v", err, landed.Jobs)
	}
}

func TestARefusedBatchThatLandsInPartsIsNotRecordedAgain(t *testing.T) {
	p := project(t, nil)
	p.Hook("pre-receive", `read -r old new _; test "$(git rev-list --first-parent --count "$old..$new")" = 1 || { touch refused; exit 1; }`)
	for _, id := range together(p, p.SaveOn(p.Root, "A", rig.Files{"data/a": "a"}), p.SaveOn(p.Root, "B", rig.Files{"data/b": "b"})) {
		p.Reaches(id, wire.Landed)
	}
	_, err := os.Stat(filepath.Join(p.Remote, "refused"))
	rig.Must(t, err)

	// Main now holds the very commit that was refused, and an outside push has the hub look for its own.
	p.PushOutside(rig.Files{"data/c": "c"})
	p.Reaches(p.Propose("D", rig.Files{"data/d": "d"}), wire.Landed)
	if report := p.Audit(); report.Landings != 3 || report.Changes != 3 {
		t.Errorf("the audit says %+v", report)
	}
}

func TestAChangeCancelledDuringItsRunIsNeverPushed(t *testing.T) {
	p := project(t, rig.Files{"checks/slow.sh": "test ! -e data/slow || sleep 3600\n"})
	slow := p.Propose("Slow", rig.Files{"data/slow": ""})
	p.Running(slow, proof.JobFull)
	p.Assay("cancel", slow.String(), "--note", "wrong idea").Exits(0).Says("cancelled", "wrong idea")

	p.Reaches(p.Propose("Next", rig.Files{"data/next": "next"}), wire.Landed)
	if files := p.Git("ls-tree", "-r", "--name-only", string(p.Tip()), "data"); files != "data/next" {
		t.Errorf("main has %q", files)
	}
}

func TestACancelDuringThePushIsTooLate(t *testing.T) {
	p := project(t, nil)
	gate := holdPushes(t, p, "pre-receive")
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	gate.awaitPush()
	p.Assay("cancel", "--json", id.String()).Refuses(1, proof.CodeTooLate)
	gate.open(0)
	p.Reaches(id, wire.Landed)
}

func TestARedMainBlamesNobodyAndItsFixesLandTogether(t *testing.T) {
	p := project(t, rig.Files{"checks/a.sh": "grep valid data/a\n", "checks/b.sh": "grep valid data/b\n", "data/a": "expired", "data/b": "expired"})
	bystander := p.Propose("Bystander", rig.Files{"data/other": "x"})
	touching := p.Propose("Touches a red check", rig.Files{"checks/a.sh": "# The certificate.\ngrep valid data/a\n"})
	p.Because(bystander, proof.CodeMainIsRed)
	p.Because(touching, proof.CodeMainIsRed)
	p.Assay("queue", "--repo", p.Name).Exits(0).Says("Main is red", "checks/")

	fixes := []proof.ChangeID{p.Propose("Renew a", rig.Files{"data/a": "valid"}), p.Propose("Renew b", rig.Files{"data/b": "valid"})}
	for _, id := range append(fixes, bystander, touching) {
		p.Reaches(id, wire.Landed)
	}
	rig.Eventually(t, "main is green", func() bool { return len(p.Queue().Branch.Red) == 0 })
}

func TestAFlakeIsRetriedAndRecorded(t *testing.T) {
	// Runs cannot share a file, so chance decides. Eleven tries make a false red rarer than 1 in 170,000 runs.
	flaky := "version: 1\ngates:\n  - {name: checks, runner: files, tests: [\"checks/*.sh\"], run: \"sh {test}\", retries: 10}\n"
	p := project(t, rig.Files{contract.Path: flaky, "checks/coin.sh": "test $(od -An -N1 -tu1 /dev/urandom) -ge 85\n"})
	for i := 0; ; i++ {
		p.Reaches(p.Propose("Edit", rig.Files{"data/a": fmt.Sprint(i)}), wire.Landed)
		if flakes := rig.Decode[wire.Page[wire.Flake]](p.Assay("flakes", "--json", "--repo", p.Name).Exits(0)).Items; len(flakes) > 0 {
			if flakes[0].Name != "checks/coin.sh" {
				t.Errorf("got %+v", flakes)
			}
			return
		} else if i == 25 {
			t.Fatal("no flake was recorded in 50 runs")
		}
	}
}

func TestTheLastStepSeesEveryShardsArtifacts(t *testing.T) {
	files := rig.Files{contract.Path: `version: 1
gates:
  - {name: checks, runner: files, tests: ["checks/*.sh"], run: "sh {test} && echo covered > $(basename {test}).cover", artifacts: ["*.cover"], paths: [checks]}
  - {name: floor, last: true, run: 'test $(find "$ASSAY_ARTIFACTS" -name "*.cover" | wc -l) -ge 4'}
`, "checks/a.sh": "true", "checks/b.sh": "true", "checks/c.sh": "true"}
	p := project(t, files)
	if landed := p.Reaches(p.Propose("Edit", rig.Files{"checks/a.sh": "true # edited"}), wire.Landed); countJobs(landed, proof.JobFull) < 2 {
		t.Errorf("the last step did not run apart from the shards: %+v", landed.Jobs)
	}
	p.Assay("status", "--wait", p.Propose("Drop a check", rig.Files{"checks/a.sh": "true # again", "checks/b.sh": gone}).String()).Exits(1).Says("floor")
}

func TestBranchesOfOneRepositoryHaveTheirOwnQueues(t *testing.T) {
	p := project(t, nil)
	p.Git("push", "--quiet", "origin", "HEAD:refs/heads/release/1")
	p.Assay("repo", "add", p.Name, p.Remote, "--branch", "release/1").Exits(0)
	p.Queue("freeze")
	commit := p.SaveOn(p.Root, "Fix", rig.Files{"data/a": "a"})
	onMain := p.Submit(commit)

	p.Reaches(p.Submit(commit, "--branch", "release/1"), wire.Landed)
	p.Assay("audit", "--repo", p.Name, "--branch", "release/1").Exits(0).Says("1 landing")
	p.Because(onMain, proof.CodeQueueFrozen)
}

func TestAHigherPriorityGoesFirstAndEachChangeHasAPlace(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	plain, urgent := p.Propose("Plain", rig.Files{"data/a": "a"}), p.Propose("Urgent", rig.Files{"data/b": "b"}, "--priority", "5")
	p.Await(plain, "second", func(c wire.ChangeDetail) bool { return c.Position == 2 && c.Reason.Code == proof.CodeQueuePaused })
	if first := p.Queue().Changes[0]; first.ID != urgent || first.Position != 1 {
		t.Errorf("the queue starts with %+v", first)
	}
	for _, waiting := range p.Queue("resume").Changes {
		if waiting.Reason.Code == proof.CodeQueuePaused {
			t.Errorf("the answer to a resume says of change %d that %s", waiting.ID, waiting.Reason.Message)
		}
	}
	if last := p.Reaches(plain, wire.Landed); last.LandedAs != p.Tip() {
		t.Error("the urgent change landed last")
	}
}

// pushGate holds the remote's pushes in one of its hooks.
type pushGate struct {
	t   *testing.T
	dir string
}

func holdPushes(t *testing.T, p *rig.Project, hook string) pushGate {
	t.Helper()
	gate := pushGate{t, t.TempDir()}
	p.Hook(hook, fmt.Sprintf(`cd '%s' && touch entered; while test -e entered && ! test -s status; do sleep 0.05; done; read -r s < status; exit "$s"`, gate.dir))
	return gate
}

func (g pushGate) awaitPush() {
	g.t.Helper()
	rig.Eventually(g.t, "a push reaches the hook", func() bool {
		_, err := os.Stat(filepath.Join(g.dir, "entered"))
		return err == nil
	})
}

// open ends the hook with an exit status, now and for later pushes.
func (g pushGate) open(status int) {
	g.t.Helper()
	rig.Must(g.t, os.WriteFile(filepath.Join(g.dir, "status"), fmt.Appendln(nil, status), 0o644))
}
