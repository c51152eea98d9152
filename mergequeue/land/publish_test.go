package land_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/attest/attesttest"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/mergequeue/land"
)

// tested is a candidate that passed its full suite, and the remote that it is meant for.
type tested struct {
	*fixture
	target      land.Target
	hub, worker *attesttest.Party
	candidate   land.Candidate
	grounds     land.Grounds
}

func newTested(t testing.TB) *tested {
	s := &tested{fixture: newFixture(t, files{"f": "f"}), hub: attesttest.New(t, proof.RoleHub), worker: attesttest.New(t, proof.RoleFull)}
	s.target = land.Target{Mirror: s.mirror, Repo: "shop", URL: s.Publish(), Branch: "main"}
	s.test(s.base, s.change("A", files{"a": "a"}), s.change("B", files{"b": "b"}))
	return s
}

func (s *tested) test(base proof.Commit, changes ...land.Change) {
	p := s.project(base, proof.MethodSquash, changes...)
	plan := proof.Plan{Phase: proof.PhasePublication, Scope: proof.ScopeFull, Tree: p.Tree, Contract: proof.DigestOf(nil), Steps: []proof.Step{{Unit: proof.Unit{Gate: "check"}}}}
	evidence, _ := s.worker.Evidence(attesttest.Passing("shop", proof.JobFull, p.Commit, plan))
	s.candidate = land.Candidate{Base: base, Commit: p.Commit, Changes: changes, Method: proof.MethodSquash}
	s.grounds = land.Grounds{Plan: plan, Evidence: []attest.Verified[attest.Evidence]{evidence}, Keys: attest.NewKeyring(s.hub.Signer, s.worker.Signer)}
}

func (s *tested) check() (land.Cleared, error) {
	return s.target.Check(s.t.Context(), s.candidate, s.grounds)
}

func (s *tested) wantRefusal(code proof.Code) {
	s.t.Helper()
	cleared, err := s.check()
	s.wantCode(err, code)
	s.wantCode(land.Push(s.t.Context(), cleared), proof.CodeNothingToLand)
}

func (s *tested) wantCode(err error, code proof.Code) {
	s.t.Helper()
	if !proof.HasCode(err, code) {
		s.t.Fatalf("got %v, want %s", err, code)
	}
}

func (s *tested) wantMain(want proof.Commit) {
	s.t.Helper()
	if got := s.Git("--git-dir", s.target.URL, "rev-parse", "main"); got != string(want) {
		s.t.Fatalf("main is %s, want %s", got, want)
	}
}

func (s *tested) pushFromOutside(parent proof.Commit) proof.Commit {
	s.Git("fetch", "--quiet", "origin")
	commit := s.SaveOn(parent, "Outside", files{"outside": "outside"})
	s.Git("push", "--quiet", "origin", "HEAD:main")
	return commit
}

func (s *tested) hook(name, script string) {
	s.write(filepath.Join(s.target.URL, "hooks", name), "#!/bin/sh\n"+script+"\n")
}

func TestATestedCandidateLandsOnceHoweverOftenItIsPushed(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	cleared := must(s.check())
	s.wantMain(s.base)
	for range 2 {
		if err := land.Push(t.Context(), cleared); err != nil {
			t.Fatal(err)
		}
		s.wantMain(s.candidate.Commit)
	}
	signed, _ := s.hub.Landing(cleared.Landing(time.Now()))
	if l := signed.Value(); l.Previous != s.base || l.Commit != s.candidate.Commit || l.Evidence[0] != s.grounds.Evidence[0].Digest() ||
		l.Changes[1].Submitted != s.candidate.Changes[1].Commit || l.Changes[1].Commit != l.Commit {
		t.Errorf("the landing is %+v", l)
	}
}

func TestAPushFromOutsideIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	cleared := must(s.check())
	outside := s.pushFromOutside(s.base)
	s.wantCode(land.Push(t.Context(), cleared), proof.CodeTipMoved)
	s.wantRefusal(proof.CodeTipMoved)
	s.wantMain(outside)

	s.candidate.Base = outside
	s.wantRefusal(proof.CodeTreeMismatch)

	s.test(outside, s.candidate.Changes...)
	if err := land.Push(t.Context(), must(s.check())); err != nil {
		t.Fatal(err)
	}
	s.wantMain(s.candidate.Commit)
}

func TestWhatSomeoneRewoundIsNotPushedBack(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.test(s.pushFromOutside(s.base), s.candidate.Changes...)
	cleared := must(s.check())
	s.Git("push", "--quiet", "--force", "origin", string(s.base)+":main")
	s.wantCode(land.Push(t.Context(), cleared), proof.CodeTipMoved)
	s.wantMain(s.base)
}

func TestOnlyTheTestedChangesOnTrustedEvidenceAreCleared(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	for code, alter := range map[proof.Code]func(*tested){
		proof.CodeTreeMismatch:  func(s *tested) { s.candidate.Changes = s.candidate.Changes[:1] },
		proof.CodeNothingToLand: func(s *tested) { s.candidate.Changes = nil },
		proof.CodeUnitNotRun:    func(s *tested) { s.grounds.Evidence = nil },
		proof.CodeKeyRole:       func(s *tested) { s.grounds.Keys = nil },
		proof.CodeKeyRevoked: func(s *tested) {
			s.grounds.Keys = attest.NewKeyring(attest.Signer{Key: s.worker.Key, Role: proof.RoleFull, Revoked: time.Now()})
		},
	} {
		altered := *s
		alter(&altered)
		altered.wantRefusal(code)
	}
	s.candidate.Method = proof.MethodMerge
	s.wantRefusal(proof.CodeTreeMismatch)
}

func TestTheRemotesRefusalIsShownInItsOwnWords(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.hook("pre-receive", "echo 'main is frozen until Monday' >&2; exit 1")
	err := land.Push(t.Context(), must(s.check()))
	s.wantCode(err, proof.CodePushRefused)
	if !strings.Contains(err.Error(), "main is frozen until Monday") {
		t.Errorf("got %v", err)
	}
	s.wantMain(s.base)
}

func TestAPushThatTheRemoteUndoesHasNotLanded(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.hook("post-receive", "git update-ref refs/heads/main "+string(s.base))
	s.wantCode(land.Push(t.Context(), must(s.check())), proof.CodePushRefused)
}

func TestAPushWhoseReplyIsLostHasLanded(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.hook("reference-transaction", `[ "$1" != committed ] || kill -9 $PPID`)
	if err := land.Push(t.Context(), must(s.check())); err != nil {
		t.Fatal(err)
	}
	s.wantMain(s.candidate.Commit)
}

func TestAConnectionLostBeforeTheUpdateLeavesTheOutcomeOpen(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.hook("pre-receive", "kill -9 $PPID")
	s.wantCode(land.Push(t.Context(), must(s.check())), proof.CodeRemoteUnreachable)
}

func TestAnUnreachableRemoteSettlesNothing(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	cleared := must(s.check())
	if err := os.RemoveAll(s.target.URL); err != nil {
		t.Fatal(err)
	}
	s.wantCode(land.Push(t.Context(), cleared), proof.CodeRemoteUnreachable)
	s.wantRefusal(proof.CodeRemoteUnreachable)
}

func TestARemoteWithTheBranchCheckedOutSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	s.Git("checkout", "--quiet", "main")
	s.target.URL = s.Dir
	cleared := must(s.check())
	s.wantCode(git.CheckPushable(t.Context(), s.Dir, "main"), proof.CodeBranchCheckedOut)
	s.wantCode(land.Push(t.Context(), cleared), proof.CodeBranchCheckedOut)

	s.Git("config", "receive.denyCurrentBranch", "updateInstead")
	if early, err := git.CheckPushable(t.Context(), s.Dir, "main"), land.Push(t.Context(), cleared); early != nil || err != nil {
		t.Errorf("after following the advice: %v, %v", early, err)
	}
}

func TestALifecycleChangeLandsOnTheTipsOwnLanding(t *testing.T) {
	t.Parallel()
	s := newTested(t)
	cleared := must(s.check())
	if err := land.Push(t.Context(), cleared); err != nil {
		t.Fatal(err)
	}
	tip := s.candidate.Commit
	earlier, _ := s.hub.Landing(cleared.Landing(time.Now()))
	propose := func(base proof.Commit, edits files) {
		s.test(base, s.change("Note", edits))
		s.grounds.Plan.Phase, s.grounds.Plan.Steps, s.grounds.Evidence = proof.PhaseLifecycle, nil, nil
		s.grounds.Earlier, s.grounds.IsLifecycle = earlier, func(path string) bool { return strings.HasPrefix(path, ".tasks/") }
	}

	propose(tip, files{".tasks/1": "done"})
	if l := must(s.check()).Landing(time.Now()); l.Earlier != earlier.Digest() {
		t.Errorf("the receipt is %+v", l)
	}
	s.grounds.Earlier, _ = s.worker.Landing(earlier.Value())
	s.wantRefusal(proof.CodeTipNotProven)

	propose(tip, files{".tasks/1": "done", "f": "code"})
	s.wantRefusal(proof.CodeNotLifecycle)

	propose(s.pushFromOutside(tip), files{".tasks/1": "done"})
	s.wantRefusal(proof.CodeTipNotProven)
}
