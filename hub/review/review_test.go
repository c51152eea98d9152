package review_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/attest/attesttest"
	"github.com/assay/assay/hub/review"
	"github.com/assay/assay/internal/proof"
)

var (
	commit, base, other = proof.Commit(strings.Repeat("c", 40)), proof.Commit(strings.Repeat("b", 40)), proof.Commit(strings.Repeat("0", 40))
	cart, tax           = proof.Unit{Gate: "unit", Name: "cart"}, proof.Unit{Gate: "unit", Name: "tax"}
)

// job is a sanity job that passed, until a test alters it.
type job struct {
	worker   *attesttest.Party
	assigned review.Assignment
	evidence attest.Evidence
	sanity   review.Sanity
}

func newJob(t *testing.T) *job {
	plan := proof.Plan{
		Phase: proof.PhaseSanity, Scope: proof.ScopeAffected, Tree: proof.Tree(strings.Repeat("e", 40)), Contract: proof.DigestOf(nil),
		Steps: []proof.Step{{Unit: cart, Counted: true}, {Unit: tax, Counted: true}},
	}
	j := &job{worker: attesttest.New(t, proof.RoleSanity), evidence: attesttest.Passing("shop", proof.JobSanity, commit, plan)}
	j.evidence.Base = base
	j.assigned = review.Assignment{Repo: "shop", Job: 1, Attempt: 1, Kind: proof.JobSanity, Worker: j.worker.Key.ID(), Commit: commit, Base: base, Plan: plan.Digest(), Shard: plan}
	j.sanity = review.Sanity{Repo: "shop", Change: 5, Commit: commit, Base: base, Plan: plan}
	return j
}

func (j *job) unit(i int) *proof.UnitResult { return &j.evidence.Result.Units[i] }

func (j *job) fail(i int, test string) {
	j.unit(i).Attempt = proof.Attempt{Outcome: proof.Failed, TestsFailed: 1, Failures: []proof.Failure{{Test: test}}}
}

func (j *job) become(kind proof.JobKind, role proof.Role) {
	j.assigned.Kind, j.evidence.Kind, j.worker.Role = kind, kind, role
}

// narrow makes the worker sign, truthfully, a plan with one unit fewer than the hub's.
func (j *job) narrow() {
	j.evidence.Plan, j.evidence.Result.Units = j.assigned.Shard.Shard([]proof.Unit{cart}).Digest(), j.evidence.Result.Units[:1]
}

func (j *job) judge() (attest.Verdict, error) {
	j.sanity.Evidence, _ = j.worker.Evidence(j.evidence)
	if j.sanity.Keys == nil {
		j.sanity.Keys = attest.NewKeyring(j.worker.Signer)
	}
	return review.Judge(j.sanity)
}

type refusalCase struct {
	alter   func(*job)
	refusal proof.Code
}

// refusedByBoth is what neither admission nor judgment accepts.
var refusedByBoth = map[string]refusalCase{
	"the right commit and the wrong tree": {func(j *job) { j.evidence.Tree = proof.Tree(other) }, proof.CodeTreeMismatch},
	"another repository":                  {func(j *job) { j.evidence.Repo = "other" }, proof.CodeEvidenceMismatch},
	"another commit":                      {func(j *job) { j.evidence.Commit = other }, proof.CodeEvidenceMismatch},
	"another base":                        {func(j *job) { j.evidence.Base = other }, proof.CodeEvidenceMismatch},
	"a probe offered as sanity":           {func(j *job) { j.evidence.Kind = proof.JobProbe }, proof.CodeEvidenceMismatch},
	"a plan narrower than the hub's":      {(*job).narrow, proof.CodePlanMismatch},
	"a missing unit":                      {func(j *job) { j.evidence.Result.Units = j.evidence.Result.Units[:1] }, proof.CodeUnitNotRun},
	"a unit counted twice":                {func(j *job) { *j.unit(1) = *j.unit(0) }, proof.CodeUnitRepeated},
	"a unit skipped for no failure":       {func(j *job) { j.unit(1).Outcome = proof.NotRun }, proof.CodeUnitNotRun},
	"only some of a unit's tests":         {func(j *job) { j.unit(1).Only = []string{"TestEasy"} }, proof.CodeSelectionNarrower},
	"a revoked key":                       {func(j *job) { j.worker.Revoked = time.Now() }, proof.CodeKeyRevoked},
	"the hub's key":                       {func(j *job) { j.worker.Role = proof.RoleHub }, proof.CodeKeyRole},
}

func wantRefusal(t *testing.T, name string, err error, code proof.Code) {
	t.Helper()
	if (err != nil || code != "") && (!proof.HasCode(err, code) || proof.Explain(err).Class != proof.Infrastructure) {
		t.Errorf("%s: got %v, want %q with no blame on the change", name, err, code)
	}
}

func TestEvidenceIsAdmittedOnlyAsTheAnswerToItsAssignment(t *testing.T) {
	t.Parallel()
	for _, cases := range []map[string]refusalCase{refusedByBoth, {
		"a pass":                            {func(*job) {}, ""},
		"a failure that cancelled the rest": {func(j *job) { j.fail(0, "TestTotal"); j.unit(1).Outcome = proof.NotRun }, ""},
		"a shard": {func(j *job) {
			j.assigned.Shard.Steps, j.evidence.Result.Units = j.assigned.Shard.Steps[1:], j.evidence.Result.Units[1:]
		}, ""},
		"a full key on a sanity job":      {func(j *job) { j.become(proof.JobSanity, proof.RoleFull) }, ""},
		"a map":                           {func(j *job) { j.become(proof.JobMap, proof.RoleFull); j.evidence.RecordedMap = proof.DigestOf(nil) }, ""},
		"a map job with no map":           {func(j *job) { j.become(proof.JobMap, proof.RoleFull) }, proof.CodeEvidenceMismatch},
		"a map from a sanity job":         {func(j *job) { j.evidence.RecordedMap = proof.DigestOf(nil) }, proof.CodeEvidenceMismatch},
		"another job":                     {func(j *job) { j.assigned.Job++ }, proof.CodeEvidenceMismatch},
		"an expired attempt":              {func(j *job) { j.assigned.Attempt++ }, proof.CodeEvidenceMismatch},
		"another phase":                   {func(j *job) { j.evidence.Phase = proof.PhaseLocal }, proof.CodeEvidenceMismatch},
		"another worker's job":            {func(j *job) { j.assigned.Worker = "other" }, proof.CodeEvidenceMismatch},
		"another contract":                {func(j *job) { j.evidence.Contract = proof.DigestOf([]byte("other")) }, proof.CodePlanMismatch},
		"a scope that it did not run":     {func(j *job) { j.evidence.Scope = proof.ScopeFull }, proof.CodePlanMismatch},
		"another shard's unit":            {func(j *job) { j.assigned.Shard.Steps = j.assigned.Shard.Steps[:1] }, proof.CodeUnitNotAssigned},
		"sanity evidence offered as full": {func(j *job) { j.assigned.Kind, j.worker.Role = proof.JobFull, proof.RoleFull }, proof.CodeEvidenceMismatch},
		"a sanity key on a full job":      {func(j *job) { j.become(proof.JobFull, proof.RoleSanity) }, proof.CodeKeyRole},
		"a sanity key on a probe":         {func(j *job) { j.become(proof.JobProbe, proof.RoleSanity) }, proof.CodeKeyRole},
	}} {
		for name, c := range cases {
			j := newJob(t)
			c.alter(j)
			verified, _ := j.worker.Evidence(j.evidence)
			wantRefusal(t, name, review.Admit(verified, j.worker.Signer, j.assigned), c.refusal)
		}
	}
}

func TestEvidenceThatSettlesNothingGetsNoVerdict(t *testing.T) {
	t.Parallel()
	for _, cases := range []map[string]refusalCase{refusedByBoth, {
		"an unknown key":   {func(j *job) { j.sanity.Keys = attest.Keyring{} }, proof.CodeKeyUnknown},
		"a reused failure": {func(j *job) { j.sanity.Reuse = true; j.fail(0, "TestTotal") }, proof.CodeTestFailed},
	}} {
		for name, c := range cases {
			j := newJob(t)
			c.alter(j)
			_, err := j.judge()
			wantRefusal(t, name, err, c.refusal)
		}
	}
	_, err := review.Judge(newJob(t).sanity)
	wantRefusal(t, "no evidence", err, proof.CodeUnitNotRun)
}

func TestTheVerdictSaysWhy(t *testing.T) {
	t.Parallel()
	hub := attesttest.New(t, proof.RoleHub)
	for name, c := range map[string]struct {
		alter   func(*job)
		outcome attest.Outcome
		says    string
	}{
		"a pass":                  {func(*job) {}, attest.Approved, "tests run: 2"},
		"the same tree again":     {func(j *job) { j.sanity.Reuse, j.sanity.Commit = true, other }, attest.Reused, "job 1"},
		"a pass beside a failure": {func(j *job) { j.fail(1, "TestRate") }, attest.Rejected, "TestRate failed in unit tax"},
		"no test passed":          {func(j *job) { j.unit(0).TestsPassed, j.unit(1).TestsPassed = 0, 0 }, attest.Rejected, "no test passed"},
		"the base's failure":      {func(j *job) { j.fail(0, "TestExpiry"); j.sanity.RedOnBase = []proof.Unit{cart} }, attest.Deferred, "TestExpiry"},
		"the base's failure and its own": {func(j *job) {
			j.fail(0, "TestExpiry")
			j.fail(1, "TestRate")
			j.sanity.RedOnBase = []proof.Unit{cart}
		}, attest.Rejected, "TestRate"},
	} {
		j := newJob(t)
		c.alter(j)
		verdict, err := j.judge()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		signed, _ := hub.Verdict(verdict)
		if v := signed.Value(); v.Outcome != c.outcome || !strings.Contains(v.Reason.Message, c.says) || v.Commit != j.sanity.Commit || v.Evidence[0] != j.sanity.Evidence.Digest() {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestOnlyScopeNoneApprovesWithoutRunningAnything(t *testing.T) {
	t.Parallel()
	s, why := newJob(t).sanity, proof.Reasonf(proof.CodeDocsOnly, "only documentation changed")
	s.Plan.Steps, s.Plan.Reasons = nil, []proof.Reason{why}
	if verdict, err := review.Judge(s); err == nil {
		t.Errorf("an empty plan of scope affected gave %+v", verdict)
	}
	s.Plan.Scope = proof.ScopeNone
	if verdict, err := review.Judge(s); err != nil || verdict.Outcome != attest.Approved || verdict.Reason != why {
		t.Errorf("got %+v, %v", verdict, err)
	}
}

func TestTheVerdictNamesRemovedAndNewlySkippedTests(t *testing.T) {
	t.Parallel()
	onMain, j := newJob(t), newJob(t)
	onMain.unit(0).Skipped = []string{"TestWindows"}
	j.sanity.SkippedOnBase = review.Skips(onMain.evidence.Result)
	j.unit(0).Skipped, j.unit(1).Skipped = []string{"TestHard", "TestWindows"}, []string{"TestWindows"}
	j.sanity.Plan.RemovedTests = []string{"cart: TestGone"}
	j.evidence.Plan = j.sanity.Plan.Digest()
	verdict, err := j.judge()
	if err != nil || !slices.Equal(verdict.RemovedTests, []string{"cart: TestGone"}) || !slices.Equal(verdict.NewlySkipped, []string{"unit cart: TestHard", "unit tax: TestWindows"}) {
		t.Errorf("got %+v, %v", verdict, err)
	}
}
