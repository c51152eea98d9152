package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const gone = gittest.Deleted

func TestARepositoryGetsItsFirstContractThroughAnOperator(t *testing.T) {
	p := project(t, rig.Files{contract.Path: gone})
	p.SaveOn(p.Root, "Too early", rig.Files{"data/a": "a"})
	p.Assay("submit", "--wait", "--json").Refuses(2, proof.CodeContractMissing).Says("assay init")
	p.SaveOn(p.Root, "A typo", rig.Files{contract.Path: "version: 1\ngatez: []\n"})
	p.Assay("submit", "--wait", "--json").Refuses(2, proof.CodeContractInvalid).Says("gatez", ":2:1")

	id := p.Propose("Add the contract", rig.Files{contract.Path: rig.Scripts})
	p.As(p.Hub.NewToken(t, "agent", wire.Submit), "approve", "--json", id.String()).Refuses(2, proof.CodeForbidden)
	p.Assay("approve", id.String()).Exits(0)
	p.Reaches(id, wire.Landed)
}

func TestAClonesOriginTakesItsFirstContractInTwoCommands(t *testing.T) {
	t.Parallel()
	p := rig.Shared(t).Unregistered(t, rig.Files{contract.Path: gone})
	p.Assay("repo", "add", "--json").Refuses(2, proof.CodeBadUsage).Says("origin")
	p.Remote = filepath.Join(t.TempDir(), p.Name+".git")
	p.Git("branch", "--move", "trunk")
	p.Git("clone", "--quiet", "--bare", ".", p.Remote)
	p.Git("remote", "add", "origin", p.Remote)
	p.Assay("repo", "add").Exits(0).Says("on trunk of", "as "+p.Name+".")

	p.Save("Add the contract", rig.Files{contract.Path: rig.Scripts})
	p.As(p.Hub.NewToken(t, "agent", wire.Submit), "submit", "--approve", "--json").Refuses(2, proof.CodeForbidden).Says("is submitted, and not approved")
	p.Assay("submit", "--approve", "--wait").Exits(0).Says("landed on trunk")
	p.Save("Needs no approval", rig.Files{"data/a": "a"})
	p.Assay("submit", "--approve", "--wait").Exits(0).Says("landed on trunk")
	p.Audit()
}

func TestAnotherProjectIsNotSentToTheOnlyRepository(t *testing.T) {
	p := project(t, nil)
	token := p.Hub.NewToken(t, "agent", wire.Submit, p.Name)
	other := p.Hub.Unregistered(t, rig.Files{"secret": "of another project"})
	other.As(token, "submit", "--json").Refuses(2, proof.CodeUnknownRepo).Says("nothing was sent")

	p.Git("remote", "remove", "origin")
	p.Save("From a clone with no remote", rig.Files{"data/a": "a"})
	p.As(token, "submit", "--wait").Exits(0)
}

func TestAChangeCannotSupplyItsOwnJudge(t *testing.T) {
	guarded := rig.Scripts + "protected: [judge.sh]\nprepare: sh setup.sh\n"
	p := project(t, rig.Files{contract.Path: guarded, "judge.sh": "true", "setup.sh": "true", "checks/judged.sh": "sh judge.sh"})
	lenient := p.Propose("Pass anything", rig.Files{contract.Path: "version: 1\ngates: [{name: none, run: 'true'}]\n", "checks/bad.sh": "false"})
	script := p.Propose("Edit the judge", rig.Files{"judge.sh": "true # edited"})
	unlisted := p.Propose("Edit what a gate runs", rig.Files{"setup.sh": "true # edited"})
	for _, id := range []proof.ChangeID{lenient, script, unlisted} {
		if waiting := p.Because(id, proof.CodeApprovalRequired, "assay approve"); len(waiting.Jobs) > 0 {
			t.Errorf("something ran before the approval: %+v", waiting.Jobs)
		}
	}
	p.Assay("approve", script.String()).Exits(0)
	if landed := p.Reaches(script, wire.Landed); landed.Verdicts[0].Scope != proof.ScopeFull {
		t.Errorf("its sanity run had scope %s", landed.Verdicts[0].Scope)
	}

	stricter := p.Propose("A gate that fails", rig.Files{contract.Path: "version: 1\ngates: [{name: strict, run: 'false'}]\n"})
	p.Assay("approve", stricter.String()).Exits(0)
	p.Because(stricter, proof.CodeTestFailed, "strict")
}

func TestAnApprovalBindsTheMergedContract(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	id := p.Propose("Add a note", rig.Files{".assay/note": "x"})
	p.Assay("approve", id.String()).Exits(0)
	p.Reaches(id, wire.Queued)
	p.PushOutside(rig.Files{contract.Path: rig.Scripts + "docs: [notes]\n"})
	p.Queue("resume")

	p.Reaches(id, wire.AwaitingApproval)
	p.Assay("approve", id.String()).Exits(0)
	p.Reaches(id, wire.Landed)
}

func TestAPathProtectedAfterReviewStillNeedsAnOperator(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	ids := []proof.ChangeID{p.Propose("Plain", rig.Files{"data/a": "a"}), p.Propose("Soon protected", rig.Files{"data/b": "b"})}
	p.Reaches(ids[0], wire.Queued)
	p.Reaches(ids[1], wire.Queued)
	p.PushOutside(rig.Files{contract.Path: rig.Scripts + "protected: [data/b]\n"})
	p.Queue("resume")

	p.Reaches(ids[0], wire.Landed)
	p.Because(ids[1], proof.CodeApprovalRequired)
	if p.OnMain("data/b") != "" {
		t.Error("it landed unapproved")
	}
}

func TestAChangeThatLeavesAContractEntryDanglingIsRejected(t *testing.T) {
	p := project(t, rig.Files{"checks/other.sh": "true"})
	p.Assay("status", "--wait", p.Propose("Drop a named test", rig.Files{"checks/ok.sh": gone}).String()).Exits(1).Says("checks/ok.sh")
}

func TestRequiredApprovalsComeFromOthersAndBindOneCommit(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {approvals: 1}\n"})
	reviewer := p.Hub.NewToken(t, "reviewer", wire.Operate, p.Name)
	p.Queue("pause")
	first := p.Propose("First", rig.Files{"data/a": "1"})
	p.Because(first, proof.CodeApprovalRequired, "0 of 1")
	p.Assay("approve", "--json", first.String()).Refuses(2, proof.CodeOwnApproval)
	p.As(reviewer, "approve", first.String()).Exits(0)
	p.Reaches(first, wire.Queued)

	second := p.Propose("Amended", rig.Files{"data/a": "2"}, "--replaces", first.String())
	p.Queue("resume")
	p.Because(first, proof.CodeReplaced)
	p.Because(second, proof.CodeApprovalRequired, "0 of 1")
	p.As(reviewer, "approve", second.String()).Exits(0)
	p.Reaches(second, wire.Landed)
}

func TestTheApprovalsThatCountAreThoseThatMainAsksForNow(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	p.Reaches(id, wire.Queued)
	p.PushOutside(rig.Files{contract.Path: rig.Scripts + "queue: {approvals: 2}\n"})
	p.Queue("resume")
	p.Because(id, proof.CodeApprovalRequired, "0 of 2")

	p.As(p.Hub.NewToken(t, "reviewer", wire.Operate, p.Name), "approve", id.String()).Exits(0)
	p.PushOutside(rig.Files{contract.Path: rig.Scripts + "queue: {approvals: 1}\n"})
	p.Because(p.Propose("Wake the hub", nil), proof.CodeEmptyChange)
	if landed := p.Reaches(id, wire.Landed); countJobs(landed, proof.JobSanity) != 1 {
		t.Errorf("its tests ran again: %+v", landed.Jobs)
	}
}

func TestAChangeInSeveralNewCandidatesGoesBackToReviewOnce(t *testing.T) {
	p := project(t, rig.Files{"checks/red.sh": "false"})
	ids := together(p, p.SaveOn(p.Root, "Lower", rig.Files{"data/a": "a"}), p.Save("Upper", rig.Files{"data/b": "b"}))
	p.Because(ids[0], proof.CodeMainIsRed)

	// On the new tip each change is probed as a fix, the upper one together with the lower.
	p.PushOutside(rig.Files{contract.Path: rig.Scripts + "queue: {approvals: 1}\n"})
	for _, id := range ids {
		p.Because(id, proof.CodeApprovalRequired)
	}
}

func TestABranchOlderThanAGateIsNotBlamedForLackingItsTests(t *testing.T) {
	p := project(t, nil)
	old := p.SaveOn(p.Root, "Edit", rig.Files{"data/a": "a"})
	p.PushOutside(rig.Files{"lint/style.sh": "true", contract.Path: `version: 1
gates:
  - {name: checks, runner: files, tests: ["checks/*.sh"], run: "sh {test}"}
  - {name: lint, runner: files, tests: ["lint/*.sh"], run: "sh {test}"}
`})
	p.Reaches(p.Submit(old), wire.Landed)
	p.Because(p.Propose("Empty the gate", rig.Files{"lint/style.sh": gone}), proof.CodeNoTestPassed, "lint")
}

func TestRemovingATestCanNeedAnOperator(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "queue: {approve_removed_tests: true}\n", "checks/hard.sh": "true"})
	id := p.Propose("Drop a test", rig.Files{"checks/hard.sh": gone})
	p.Because(id, proof.CodeApprovalRequired, "checks/hard.sh")
	p.Assay("approve", id.String()).Exits(0)
	p.Reaches(id, wire.Landed)
}

func TestDocumentationSkipsSanityButNotTheFullSuite(t *testing.T) {
	p := project(t, nil)
	landed := p.Reaches(p.Propose("Docs", rig.Files{"README.md": "hello"}), wire.Landed)
	if landed.Verdicts[0].Scope != proof.ScopeNone || countJobs(landed, proof.JobSanity) != 0 || countJobs(landed, proof.JobFull) == 0 {
		t.Errorf("got %+v", landed)
	}
}

func TestALifecycleChangeReusesOnlyAProvenTip(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "lifecycle: [.tasks]\n"})
	if unproven := p.Reaches(p.Propose("Open a task", rig.Files{".tasks/1.json": `{}`}), wire.Landed); countJobs(unproven, proof.JobFull) == 0 {
		t.Error("a tip that nothing had proven was reused")
	}
	if proven := p.Reaches(p.Propose("Close it", rig.Files{".tasks/1.json": `{"done": true}`}), wire.Landed); len(proven.Jobs) != 0 {
		t.Errorf("tests ran: %+v", proven.Jobs)
	}
	p.Because(p.Propose("Break it", rig.Files{".tasks/1.json": `{"done"`}), proof.CodeLifecycleInvalid, ".tasks/1.json")
	if receipts := p.Audit().Receipts; receipts != 1 {
		t.Errorf("the audit checked %d receipts", receipts)
	}
}

func TestTheHubRecordsAMapAndThenSelectsSingleTests(t *testing.T) {
	source := func(one, two string) string {
		return "package sum\n\nfunc One() int { return " + one + " }\n\nfunc Two() int { return " + two + " }\n"
	}
	p := project(t, rig.Files{
		contract.Path: "version: 1\ngates:\n  - {name: unit, runner: go}\n", "go.mod": "module sum\n\ngo 1.24\n", "sum.go": source("1", "2"),
		"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestOne(t *testing.T) { One() }\n\nfunc TestTwo(t *testing.T) { Two() }\n",
	})
	p.Reaches(p.Propose("Edit One", rig.Files{"sum.go": source("10", "2")}), wire.Landed)
	rig.Eventually(t, "the map is recorded", func() bool { return p.Queue().Branch.Map != "" })

	landed := p.Reaches(p.Propose("Edit Two", rig.Files{"sum.go": source("10", "20")}), wire.Landed)
	plan := document[proof.Plan](t, p, landed.Plan)
	if plan.Map == "" || len(plan.Steps) != 1 || !slices.Equal(plan.Steps[0].Only, []string{"TestTwo"}) {
		t.Errorf("the sanity plan is %+v", plan)
	}
}

func TestWhatNoWorkerCanRunIsSaidAtOnce(t *testing.T) {
	p := project(t, rig.Files{contract.Path: "version: 1\ngates: [{name: render, run: 'true', labels: [gpu]}]\n"})
	id := p.Propose("Edit", rig.Files{"data/a": "a"})
	p.Because(id, proof.CodeNoWorker, "gpu")
	p.Assay("queue", "--repo", p.Name).Exits(0).Says("no worker")

	p.Hub.Join(t, wire.Invitation{Role: proof.RoleFull, Labels: []string{"gpu"}, Repos: []string{p.Name}}, 1)
	p.Reaches(id, wire.Landed)
}

func TestAMissingToolBlamesNoChange(t *testing.T) {
	p := project(t, rig.Files{contract.Path: rig.Scripts + "sandbox: {tools: [no-such-compiler]}\n"})
	p.SaveOn(p.Root, "Edit", rig.Files{"data/a": "a"})
	p.Assay("submit", "--wait", "--json").Refuses(3, proof.CodeToolMissing).Says("no-such-compiler", `"errored"`)
}

func TestAChangeWaitsOutAnUnreachableRemote(t *testing.T) {
	p := project(t, nil)
	commit := p.SaveOn(p.Root, "Edit", rig.Files{"data/a": "a"})
	rig.Must(t, os.Rename(p.Remote, p.Remote+".away"))
	id := p.Submit(commit)
	if waiting := p.Because(id, proof.CodeRemoteUnreachable, p.Remote); waiting.State != wire.Verifying {
		t.Errorf("it is %s", waiting.State)
	}
	rig.Must(t, os.Rename(p.Remote+".away", p.Remote))
	p.Reaches(id, wire.Landed)
}

func TestABrokenContractOnMainBlamesNobodyAndItsFixLands(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string]string{
		"invalid": "version: 1\ngatez: []\n", "missing": gone, "a gate with no tests": strings.Replace(rig.Scripts, "checks/*.sh", "typo/*.sh", 1),
	} {
		t.Run(name, func(t *testing.T) {
			p := project(t, nil)
			p.Queue("pause")
			queued := p.Propose("Queued", rig.Files{"data/a": "a"})
			p.Reaches(queued, wire.Queued)
			p.PushOutside(rig.Files{contract.Path: broken})
			waiting := []proof.ChangeID{queued, p.Submit(p.SaveOn(p.Root, "From before", rig.Files{"data/b": "b"}))}
			if broken != gone {
				waiting = append(waiting, p.Propose("From after", rig.Files{"data/c": "c"}))
			}
			p.Queue("resume")
			for _, id := range waiting {
				p.Because(id, proof.CodeMainIsBroken)
			}
			p.Because(p.Propose("A bad fix", rig.Files{contract.Path: "version: 1\ngatex: []\n"}), proof.CodeContractInvalid, "gatex")

			fix := p.Propose("Fix", rig.Files{contract.Path: rig.Scripts})
			p.Assay("approve", fix.String()).Exits(0)
			for _, id := range append(waiting, fix) {
				p.Reaches(id, wire.Landed)
			}
		})
	}
}

func TestEachShardNeedsOnlyTheLabelsOfItsOwnUnits(t *testing.T) {
	p := project(t, rig.Files{contract.Path: `version: 1
gates:
  - {name: plain, run: "true"}
  - {name: render, runner: files, tests: ["render/*.sh"], run: "sh {test}", labels: [gpu]}
  - {name: query, runner: files, tests: ["query/*.sh"], run: "sh {test}", labels: [database]}
  - {name: draw, run: "true", last: true, labels: [gpu]}
  - {name: count, run: "true", last: true, labels: [database]}
`, "render/a.sh": "true", "query/a.sh": "true"})
	for _, label := range []string{"gpu", "database"} {
		p.Hub.Join(t, wire.Invitation{Role: proof.RoleFull, Labels: []string{label}, Repos: []string{p.Name}}, 1)
	}
	p.Reaches(p.Propose("Docs", rig.Files{"README.md": "hello"}), wire.Landed)
}

func TestEvidenceIsReusedOnlyWhileItsEnvironmentIsKnownToBeCurrent(t *testing.T) {
	p := project(t, nil)
	p.Queue("pause")
	commit := p.SaveOn(p.Root, "Edit", rig.Files{"data/a": "a"})
	submit := func(when, want string) {
		t.Helper()
		change := p.Reaches(p.Submit(commit), wire.Queued)
		if got := change.Verdicts[0].Outcome; got != want {
			t.Errorf("%s it is %s, want %s", when, got, want)
		}
		p.Assay("cancel", change.ID.String()).Exits(0)
	}
	submit("at first", "approved")
	submit("sent again at once", "reused")
	p.Hub.SQL(t, `UPDATE jobs SET started_at = started_at - interval '2 hours' WHERE commit = $1 AND branch_id IN (SELECT id FROM branches WHERE repo = $2)`, commit, p.Name)
	submit("hours later", "approved")
	p.Hub.Join(t, wire.Invitation{Role: proof.RoleFull, Repos: []string{p.Name}}, 1)
	submit("once a worker has started", "approved")
}
