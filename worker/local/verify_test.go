package local_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/worker/local"
	"github.com/assay/assay/worker/runner"
)

func TestACleanTreeTestsItsCommittedChange(t *testing.T) {
	t.Parallel()
	breaking, harmless := gittest.Files{"a/value": "bad"}, gittest.Files{"README.md": "words"}
	for name, story := range map[string]func(*project){
		"on main": func(p *project) { p.Save("Break", breaking) },
		"on a branch that main has left behind": func(p *project) {
			p.Save("Move main on", gittest.Files{"b/setting": "good too"})
			p.Git("switch", "--quiet", "--create", "topic", "HEAD~1")
			p.Save("Break", breaking)
			p.Save("Document", harmless)
		},
		"on main, ahead of the remote": func(p *project) {
			p.Publish()
			p.Save("Break", breaking)
			p.Save("Document", harmless)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, nil)
			story(p)
			p.verify(local.Target{}, fails(proof.ScopeAffected, 1))
		})
	}
}

func TestADoubtfulBaseSelectsEverything(t *testing.T) {
	t.Parallel()
	wantFull := func(p *project, base string, code proof.Code) {
		t.Helper()
		planned, err := p.workspace.Plan(t.Context(), local.Target{Base: base})
		must(t, err)
		if planned.Scope != proof.ScopeFull || planned.Reasons[0].Code != code {
			t.Errorf("base %q gave scope %s for %v, want full for %s", base, planned.Scope, planned.Reasons, code)
		}
	}
	p := newProject(t, nil)
	wantFull(p, "", proof.CodeBaseUnknown)
	second := p.Save("Edit", gittest.Files{"a/value": "good too"})
	wantFull(p, "--output=x", proof.CodeBaseUnknown)

	shallow := gittest.New(t)
	shallow.Git("pull", "--quiet", "--depth=1", "file://"+p.Dir)
	wantFull(open(t, shallow, t.TempDir()), "", proof.CodeBaseUnknown)

	p.SaveOn(second+"~1", "Diverge", gittest.Files{"b/setting": "good too"})
	wantFull(p, "main", proof.CodeBaseNotAncestor)
	p.Git("branch", "--move", "main", "trunk")
	wantFull(p, "", proof.CodeBaseUnknown)
}

func TestARepositoryWithNoCommitIsVerified(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	repo.Write(gittest.Files{contract.Path: "version: 1\ngates: [{name: here, run: test -f file}]", "file": ""})
	open(t, repo, t.TempDir()).verify(local.Target{}, passes(proof.ScopeFull, 1))
}

func TestALinkedWorkingTreeHasItsOwnSnapshot(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.verify(full, passes(proof.ScopeFull, 2))
	p.config.Dir = filepath.Join(t.TempDir(), "linked")
	p.Git("worktree", "add", "--quiet", "--detach", p.config.Dir)
	var err error
	p.workspace, err = local.Open(t.Context(), p.config)
	must(t, err)
	p.verify(full, hits(proof.ScopeFull))
	must(t, os.WriteFile(filepath.Join(p.config.Dir, "a/value"), []byte("bad"), 0o644))
	p.verify(full, fails(proof.ScopeFull, 2))
}

func TestADeclaredEffectWidens(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.Write(gittest.Files{"a/value": "good too"})
	p.verify(local.Target{Effects: []string{"security"}}, passes(proof.ScopeFull, 2))
	p.Save("Edit\n\nAssay-Effect: schema", gittest.Files{"a/value": "good again"})
	p.verify(local.Target{}, passes(proof.ScopeFull, 2))
}

func TestALifecycleChangeRunsOnlyItsOwnCheck(t *testing.T) {
	t.Parallel()
	p := newProject(t, gittest.Files{contract.Path: `version: 1
lifecycle: [".tasks/**"]
gates:
  - {name: suite, run: "false"}
  - {name: tasks, run: "grep title .tasks/1.json", phases: [lifecycle]}
`})
	p.Write(gittest.Files{".tasks/1.json": `{"title": "x"}`})
	p.verify(local.Target{}, passes(proof.ScopeNone, 1))
	p.Write(gittest.Files{".tasks/1.json": `{}`})
	p.verify(local.Target{}, fails(proof.ScopeNone, 1))
	p.Write(gittest.Files{".tasks/1.json": `{"title"`})
	if verdict := p.verify(local.Target{}, fails(proof.ScopeNone, 0)); verdict.Reason.Code != proof.CodeLifecycleInvalid {
		t.Errorf("refused for %v", verdict.Reason)
	}
}

func TestRunsOnOneHostShareItsSlots(t *testing.T) {
	t.Parallel()
	holder := newProject(t, gittest.Files{"checks/a.sh": "sleep 600", "checks/b.sh": "sleep 600"})
	ctx, release := context.WithCancel(t.Context())
	defer release()
	var holding, held sync.WaitGroup
	holding.Add(holder.config.Slots)
	held.Go(func() {
		verdict, _ := holder.workspace.Verify(ctx, full, local.Options{Progress: func(event runner.Event) {
			if event.Started {
				holding.Done()
			}
		}})
		if verdict.Result != local.Errored {
			t.Errorf("a cancelled run's result is %s", verdict.Result)
		}
	})
	holding.Wait()

	canaries := open(t, newProject(t, gittest.Files{contract.Path: scriptsContract + `canaries: {match: ["checks/*"]}`}).Repo, holder.config.CacheDir)
	canaries.verifyWith(full, local.Options{Waiting: func() { t.Error("a canary waited"); release() }}, passes(proof.ScopeFull, 2))
	open(t, newProject(t, nil).Repo, holder.config.CacheDir).verifyWith(full, local.Options{Waiting: release}, passes(proof.ScopeFull, 2))
	if ctx.Err() == nil {
		t.Error("a run went ahead while every slot was held")
	}
	release()
	held.Wait()
}

func TestFiguresCoverTheCommandsSinceTheLastPass(t *testing.T) {
	t.Parallel()
	wantFigures := func(verdict local.Verdict, commands int, amplification float64) {
		t.Helper()
		if verdict.Commands != commands || *verdict.Amplification != amplification || verdict.WallClockMillis == 0 {
			t.Errorf("got %d commands, amplification %v and %d ms; want %d and %v", verdict.Commands, *verdict.Amplification, verdict.WallClockMillis, commands, amplification)
		}
	}
	p := newProject(t, nil)
	p.Write(gittest.Files{"a/value": "bad"})
	_, err := p.workspace.Plan(t.Context(), local.Target{})
	must(t, err)
	wantFigures(p.verify(local.Target{}, fails(proof.ScopeAffected, 1)), 2, 1)
	wantFigures(p.verify(local.Target{}, fails(proof.ScopeAffected, 1)), 3, 2)
	p.Write(gittest.Files{"a/value": "good too"})
	wantFigures(p.verify(local.Target{}, passes(proof.ScopeAffected, 1)), 4, 1.5)
	wantFigures(p.verify(full, passes(proof.ScopeFull, 2)), 1, 1)

	p.Write(gittest.Files{".git/assay/events": gittest.Deleted})
	p.Write(gittest.Files{".git/assay/events": "not a folder"})
	if verdict := p.verify(full, hits(proof.ScopeFull)); verdict.Figures != nil {
		t.Errorf("with no log the figures are %+v", verdict.Figures)
	}
}

func TestFiguresCountAPackageThatRanAgainWithAllItsTests(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "go")
	// A test that skips is never the witness.
	const first = "package p\nimport \"testing\"\nvar ready bool\nfunc TestFirst(t *testing.T) { ready = true; t.Skip() }\nfunc TestIdle(*testing.T) {}\n"
	p := newProject(t, gittest.Files{contract.Path: "version: 1\ngates: [{name: unit, runner: go}]", "go.mod": "module p\ngo 1.22\n", "p_test.go": first})
	_, err := p.workspace.RecordMap(t.Context(), local.Options{})
	must(t, err)
	p.verify(full, passes(proof.ScopeFull, 1))
	p.Write(gittest.Files{"p_test.go": first + "func TestSecond(t *testing.T) { if !ready { t.Fail() } }\n"})
	if verdict := p.verify(local.Target{}, passes(proof.ScopeAffected, 2)); *verdict.Amplification != 2 {
		t.Errorf("got an amplification of %v, want 2", *verdict.Amplification)
	}
}
