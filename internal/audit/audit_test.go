package audit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/attest/attesttest"
	"github.com/assay/assay/internal/audit"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

func TestAnHonestHistoryIsCleanAndOutsidePushesAreListedApart(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.want(h.input())
	h.land(h.draft(proof.MethodMerge, h.change(files{"a": "a"}), h.change(files{"checks/c.sh": "true"})))
	byHand := h.review(h.SaveOn(h.tip, "By hand", files{"b": "b"}))
	h.push(byHand.Commit)
	h.records.Landed = append(h.records.Landed, audit.Change{ID: byHand.ID, Commit: byHand.Commit})
	lower := h.change(files{"c": "lower"})
	h.land(h.draft(proof.MethodSquash, lower))
	upper := h.SaveOn(h.SaveOn(lower.Commit, "Upper", files{"c": "upper"}), "More", files{"d": "d"})
	h.land(h.draft(proof.MethodRebase, h.review(upper, lower.Commit)))
	h.land(h.receipt(files{".tasks/1.json": "{}"}))
	h.land(h.receipt(files{".tasks/2.json": "{}"}))

	report := h.want(h.input())

	if report.Landings != 5 || report.Changes != 6 || report.Receipts != 2 || report.StoredPlans != 0 || report.Tip != h.tip {
		t.Errorf("got %+v", report)
	}
	if len(report.Outside) != 1 || report.Outside[0].Commit != byHand.Commit || len(report.Keys) != 2 || report.Keys[1].ID != h.key.Key.ID() {
		t.Errorf("got %+v", report)
	}
}

func TestALandingThatBreaksAPromiseIsFound(t *testing.T) {
	t.Parallel()
	reviewAs := func(h *hub, d *draft, alter func(*attest.Verdict)) {
		verdict := h.verdict(d.Changes[0].Verdict)
		alter(&verdict)
		d.Changes[0].Verdict = h.store(must(h.key.Private.SignVerdict(verdict)))
	}
	for name, c := range map[string]struct {
		lie  func(*hub, *draft)
		want proof.Code
	}{
		"a missing shard":    {func(_ *hub, d *draft) { d.shards = d.shards[1:] }, proof.CodeUnitNotRun},
		"a red shard":        {func(_ *hub, d *draft) { d.shards[0].Result.Units[0].Outcome = proof.Failed }, proof.CodeTestFailed},
		"a sanity job":       {func(_ *hub, d *draft) { d.shards[0].Kind = proof.JobSanity }, proof.CodeNotFullSuite},
		"a sanity key":       {func(h *hub, _ *draft) { h.records.Keys[1].Role = proof.RoleSanity }, proof.CodeKeyRole},
		"a revoked key":      {func(h *hub, _ *draft) { h.records.Keys[1].Revoked = h.now.Add(-time.Second) }, proof.CodeKeyRevoked},
		"an unknown key":     {func(h *hub, _ *draft) { h.worker = attesttest.New(h.t, proof.RoleFull) }, proof.CodeKeyUnknown},
		"a narrowed plan":    {func(_ *hub, d *draft) { d.run(d.plan.Shard(d.plan.Units()[1:])) }, proof.CodePlanMismatch},
		"another tree's run": {func(h *hub, d *draft) { d.run(h.plan(proof.PhasePublication, "", h.start)) }, proof.CodeTreeMismatch},
		"a gate dropped under another selector": {func(_ *hub, d *draft) {
			d.plan.Selector++
			d.run(d.plan.Shard(d.plan.Units()[:2]))
		}, proof.CodePlanMismatch},
		"a rejected change":        {func(h *hub, d *draft) { reviewAs(h, d, func(v *attest.Verdict) { v.Outcome = attest.Rejected }) }, proof.CodeChangeNotReviewed},
		"another commit's verdict": {func(h *hub, d *draft) { reviewAs(h, d, func(v *attest.Verdict) { v.Commit = h.start }) }, proof.CodeChangeNotReviewed},
		"a verdict on nothing":     {func(h *hub, d *draft) { reviewAs(h, d, func(v *attest.Verdict) { v.Evidence = nil }) }, proof.CodeChangeNotReviewed},
		"a squash with more than was reviewed": {func(h *hub, d *draft) {
			reviewed := h.SaveOn(h.start, "Less", files{"a": "a"})
			h.lastID--
			d.Changes[0].Submitted, d.Changes[0].Verdict = reviewed, h.review(reviewed).Verdict
		}, proof.CodeChangeNotReviewed},
		"a squash called a merge": {func(_ *hub, d *draft) { d.Method = proof.MethodMerge }, proof.CodeLandingMismatch},
		"a commit slipped on top": {func(h *hub, d *draft) { d.Commit = h.SaveOn(d.Commit, "Extra", nil) }, proof.CodeLandingMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHub(t)
			d := h.draft(proof.MethodSquash, h.change(files{"a": "a", "b": "b"}))
			c.lie(h, d)
			h.land(d)
			h.want(h.input(), c.want)
		})
	}
}

func TestEachMissingOrAlteredDocumentIsFound(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	d := h.land(h.draft(proof.MethodMerge, h.change(files{"a": "a"})))
	verdict := d.Changes[0].Verdict
	for digest, consequences := range map[proof.Digest][]proof.Code{
		d.Evidence[1]: nil, verdict: nil, h.verdict(verdict).Evidence[0]: nil, h.records.Landings[0]: {proof.CodeLandingMissing},
	} {
		genuine := h.documents[digest]
		delete(h.documents, digest)
		h.want(h.input(), append([]proof.Code{proof.CodeDocumentMissing}, consequences...)...)
		h.documents[digest] = append([]byte(" "), genuine...)
		h.want(h.input(), append([]proof.Code{proof.CodeDocumentAltered}, consequences...)...)
		h.documents[digest] = genuine
	}
}

func TestTheHubsListsMustMatchTheBranch(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	first := h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
	h.land(h.draft(proof.MethodSquash, h.change(files{"b": "b"})))
	all, tip := h.records.Landings, h.tip

	h.records.Landings = all[1:]
	h.want(h.input(), proof.CodeChangeNotOnMain, proof.CodeLandingMissing)
	h.records.Intended = all[:1]
	h.want(h.input())

	h.records.Landings, h.records.Intended = all, nil
	h.push(first.Commit)
	h.want(h.input(), proof.CodeLandingNotOnMain, proof.CodeChangeNotOnMain)
	h.records.Landings, h.records.Intended, h.records.Landed = all[:1], all[1:], h.records.Landed[:1]
	h.want(h.input())

	in := h.input()
	in.Start, h.records = tip, audit.Records{}
	h.want(in, proof.CodeHistoryRewritten)
}

func TestARefusedPushThatArrivesWithinAnotherIsNoSecondLanding(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	first, second := h.change(files{"a": "a"}), h.change(files{"b": "b"})
	alone, together := h.draft(proof.MethodMerge, first), h.draft(proof.MethodMerge, first, second)
	h.land(alone)
	h.land(together)
	signed := h.records.Landings
	for _, recorded := range [][]proof.Digest{signed[1:], nil} {
		h.records.Landings, h.records.Intended = recorded, signed
		if report := h.want(h.input()); report.Landings != 1 || report.Changes != 2 {
			t.Errorf("want one landing of two changes: %+v", report)
		}
	}
}

func TestAChangeThatLandsTwiceIsFound(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	change := h.change(files{"a": "a"})
	h.land(h.draft(proof.MethodSquash, change))
	h.Git("checkout", "--quiet", string(h.tip))
	h.Git("revert", "--no-edit", "HEAD")
	h.push(proof.Commit(h.Git("rev-parse", "HEAD")))
	h.land(h.draft(proof.MethodSquash, change))
	h.want(h.input(), proof.CodeChangeLandedTwice)
}

func TestAReceiptNeedsAProvenTipItsCheckAndNoOtherFile(t *testing.T) {
	t.Parallel()
	task := files{".tasks/1.json": "{}"}
	for want, lie := range map[proof.Code]func(*hub) *draft{
		proof.CodeTipNotProven: func(h *hub) *draft {
			h.push(h.SaveOn(h.tip, "Outside", files{"b": "b"}))
			return h.receipt(task)
		},
		proof.CodeUnitNotRun: func(h *hub) *draft {
			d := h.receipt(task)
			d.shards = nil
			return d
		},
		proof.CodeNotLifecycle: func(h *hub) *draft {
			d := h.draft(proof.MethodSquash, h.change(files{".tasks/1.json": "{}", "b": "b"}))
			d.Earlier = h.records.Landings[0]
			return d
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			h := newHub(t)
			h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
			h.land(lie(h))
			h.want(h.input(), want)
		})
	}
}

func TestRotatedAndRevokedKeysStillVouchForWhatCameBefore(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	old := h.key.Key
	h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
	h.now = h.now.Add(time.Hour)
	h.records.Keys[0].Revoked, h.records.Keys[1].Revoked = h.now, h.now
	h.key, h.worker = attesttest.New(t, proof.RoleHub), attesttest.New(t, proof.RoleFull)
	h.records.Keys = append(h.records.Keys, h.key.Signer, h.worker.Signer)
	h.land(h.draft(proof.MethodSquash, h.change(files{"b": "b"})))

	in := h.input()
	in.Pinned = []attest.PublicKey{old, h.key.Key}
	if keys := h.want(in).Keys; len(keys) != 4 || keys[0].Pinned || !keys[3].Pinned {
		t.Errorf("got %+v", keys)
	}
	in.Pinned = in.Pinned[:1]
	h.want(in, proof.CodeKeyUnknown, proof.CodeChangeNotOnMain, proof.CodeLandingMissing)
}

func TestAnotherSelectorsPlanIsUsedAndCounted(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	d := h.draft(proof.MethodSquash, h.change(files{"a": "a"}))
	d.plan.Selector++
	h.land(d.run(d.plan.Shard(d.plan.Units()[1:])))
	if report := h.want(h.input()); report.StoredPlans != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestLandingsAreStillCheckedBehindSomeonesPullAndPush(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	d := h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
	h.SaveOn(h.start, "Mine", files{"b": "b"})
	h.Git("merge", "--quiet", "--no-edit", string(h.tip))
	h.push(proof.Commit(h.Git("rev-parse", "HEAD")))
	if report := h.want(h.input()); len(report.Outside) != 2 {
		t.Errorf("got %+v", report)
	}
	delete(h.documents, d.Evidence[0])
	h.want(h.input(), proof.CodeDocumentMissing)
}

func TestLandingsDuringTheAuditRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	in := h.input()
	in.Records = func(context.Context) (audit.Records, error) {
		h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
		read := h.records
		h.land(h.draft(proof.MethodSquash, h.change(files{"b": "b"})))
		return read, nil
	}
	if report := h.want(in); report.Landings != 1 || report.Newer != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestAnAuditThatCannotBeMadeIsNeverClean(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"})))
	down := errors.New("the hub is down")

	in := h.input()
	in.Document = func(context.Context, proof.Digest) ([]byte, error) { return nil, down }
	if report, err := audit.Run(t.Context(), in); !errors.Is(err, down) || report.Clean {
		t.Errorf("got %+v, %v", report, err)
	}
	in = h.input()
	in.URL = t.TempDir()
	if _, err := audit.Run(t.Context(), in); !proof.HasCode(err, proof.CodeRemoteUnreachable) {
		t.Errorf("got %v", err)
	}
	in = h.input()
	in.Submitted = func(context.Context, *git.Repo, []proof.Commit) error { return down }
	if report, err := audit.Run(t.Context(), in); !errors.Is(err, down) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestALostCommitIsAFindingAgainstItsOwnChangeAlone(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	d := h.land(h.draft(proof.MethodSquash, h.change(files{"a": "a"}), h.change(files{"b": "b"}), h.change(files{"c": "c"})))
	in, lost := h.input(), d.Changes[1]
	in.Submitted = func(ctx context.Context, into *git.Repo, commits []proof.Commit) error {
		if slices.Contains(commits, lost.Submitted) {
			return proof.Errorf(proof.Infrastructure, proof.CodeCommitLost, "gone")
		}
		return h.input().Submitted(ctx, into, commits)
	}
	if report := h.want(in, proof.CodeDocumentMissing); !t.Failed() && report.Problems[0].Change != lost.ID {
		t.Errorf("got %+v", report.Problems)
	}
}

func BenchmarkAudit(b *testing.B) {
	h := newHub(b)
	for _, landings := range []int{20, 200} {
		for n := len(h.records.Landings); n < landings; n++ {
			h.land(h.draft(proof.MethodSquash, h.review(h.SaveOn(h.tip, "Edit", files{"a": fmt.Sprint(n)}))))
		}
		b.Run(fmt.Sprint(landings, " landings"), func(b *testing.B) {
			start := testenv.CPU()
			for b.Loop() {
				h.want(h.input())
			}
			testenv.ReportCPU(b, testenv.CPU()-start)
		})
	}
}
