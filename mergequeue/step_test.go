package mergequeue

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/proof"
)

func TestALoneChangeIsShardedEvenlyAndLands(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 13, 4)
	q.Durations[unit(12)] = 40 * time.Second
	q.submit()
	q.settle()
	if len(q.Jobs) != 4 {
		t.Fatalf("%d jobs on 4 slots", len(q.Jobs))
	}
	var jobs []proof.JobID
	for _, j := range q.Jobs {
		var load time.Duration
		for _, u := range j.Units {
			load += q.Durations[u]
		}
		if jobs = append(jobs, j.ID); load != 40*time.Second {
			t.Errorf("shard %v takes %s, want a quarter of the suite", j.Units, load)
		}
	}
	if place := q.wantReason(1, proof.CodeBatchRunning); place.Estimate < 40*time.Second || place.Estimate > time.Minute {
		t.Errorf("a 40 s run is estimated at %s", place.Estimate)
	}
	q.Now = q.Now.Add(3 * time.Minute)
	q.step()
	if place := q.wantReason(1, proof.CodeBatchRunning); place.Estimate < time.Minute {
		t.Errorf("a run that is two minutes late is estimated at %s", place.Estimate)
	}
	q.finishAll(nothingFails)
	if land := q.step().Land; land == nil || !slices.Equal(land.Jobs, jobs) {
		t.Fatalf("landing %+v, want one on jobs %v", land, jobs)
	}
}

func TestShardsAreSizedForTheSlotsThatAreDue(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 80, 1)
	q.Due = 8
	q.submit()
	q.settle()
	if len(q.Jobs) != 1 || len(q.Jobs[0].Units) > 12 || q.last.Demand < 8 {
		t.Fatalf("with 1 slot of 8, it started %+v and demands %d", q.Jobs, q.last.Demand)
	}
}

func TestLikelyFailuresRunFirst(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 5, 1)
	q.steps[3].Canary = true
	q.Memory.Failed, q.Memory.Passed = []proof.Unit{unit(4)}, []proof.Unit{unit(0)}
	q.submit().Affected = []proof.Unit{unit(2)}
	q.settle()
	if got, want := q.Jobs[0].Units, []proof.Unit{unit(4), unit(3), unit(2), unit(1), unit(0)}; !slices.Equal(got, want) {
		t.Fatalf("order %v, want %v", got, want)
	}
}

func TestOnePassFindsSeveralCulprits(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 60, 8)
	q.submitMany(40)
	q.Changes[6].Affected = []proof.Unit{unit(1)}
	fails := func(held []proof.ChangeID, u proof.Unit) bool {
		return breaks(1, 7)(held, u) || breaks(2, 19)(held, u) || breaks(3, 40)(held, u)
	}
	q.drain(fails)
	if len(q.landed) != 37 || len(q.ended) != 3 {
		t.Fatalf("landed %d and ended %+v", len(q.landed), q.ended)
	}
	for _, e := range q.ended {
		if want := map[proof.ChangeID]int{7: 1, 19: 2, 40: 3}[e.Change]; e.Unit != unit(want) || e.Job == 0 || e.Escape != (e.Change != 7) {
			t.Errorf("wrong rejection: %+v", e)
		}
	}
	if q.lastID > 70 {
		t.Errorf("it took %d jobs and candidates", q.lastID)
	}
}

func TestOfAPairOneLandsAndTheOtherIsToldWhich(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 20, 1)
	q.submitMany(9)
	q.drain(breaks(5, 3, 8))
	q.wantLanded(1, 2, 3, 4, 5, 6, 7, 9)
	e := q.onlyEnding(8, Rejected)
	if !slices.Equal(e.With, []proof.ChangeID{3}) || !strings.Contains(e.Reason.Message, "TestIt") || !strings.Contains(e.Reason.Message, "change 3") {
		t.Fatalf("the rejection names the wrong test or change: %+v", e)
	}
}

func TestAClashWithALandedChangeNamesIt(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 20, 4)
	q.submitMany(6)
	q.Changes[1].Affected = []proof.Unit{unit(5)}
	q.drain(nothingFails)
	q.submit().Affected = []proof.Unit{unit(5)}
	q.drain(breaks(5, 2, 7))
	if e := q.onlyEnding(7, Rejected); !slices.Equal(e.With, []proof.ChangeID{2}) || e.Escape {
		t.Fatalf("want a clash with change 2: %+v", e)
	}
}

func TestAFlakeIsReportedOnceAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 8, 2)
	q.submitMany(3)
	q.settle()
	flaky := q.Jobs[0].Units[0]
	q.Jobs[0].Runs = []Run{{Unit: flaky, Outcome: proof.Failed, Tries: 1}}
	if d := q.step(); !d.Idle() {
		t.Fatalf("one red attempt led to %+v", d)
	}
	q.finishAll(nothingFails)
	q.Jobs[0].Runs[0].Tries = 2
	q.drain(nothingFails)
	q.wantLanded(1, 2, 3)
	if len(q.flakes) != 1 || q.flakes[0].Unit != flaky {
		t.Fatalf("flakes %+v", q.flakes)
	}
}

func TestHintsAloneNeitherLandNorReject(t *testing.T) {
	t.Parallel()
	for _, fails := range []failure{nothingFails, breaks(0, 1)} {
		q := newQueue(t, 2, 4)
		q.submit()
		for range 5 {
			q.settle()
			q.finishAll(fails)
			for i := range q.Jobs {
				q.Jobs[i].State = Running
			}
		}
		if len(q.landed)+len(q.ended) > 0 {
			t.Fatalf("landed %v and ended %v", q.landed, q.ended)
		}
	}
}

func TestAUnitThatPassesOnlyInProbesIsAFailure(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 4, 1)
	q.submit()
	for round := 0; len(q.Changes) > 0; round++ {
		if q.settle(); round > 50 {
			t.Fatal("the change is tried forever")
		}
		full := slices.ContainsFunc(q.Jobs, func(j Job) bool { return j.State == Running && j.Kind == proof.JobFull })
		q.finishAll(func(_ []proof.ChangeID, u proof.Unit) bool { return full && u == unit(1) })
		if full {
			last := &q.Jobs[len(q.Jobs)-1]
			for i := range last.Runs {
				last.Runs[i].Tries = 1 // the contract allows no retry
			}
		}
	}
	q.onlyEnding(1, Rejected)
}

func TestARedMainBlamesNobodyAndClearsWhenTheFixLands(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 10, 4)
	expired := func(held []proof.ChangeID, u proof.Unit) bool { return u == unit(7) && !slices.Contains(held, 4) }
	q.submitMany(3)
	q.drain(expired)
	if !slices.Equal(q.last.Red, []proof.Unit{unit(7)}) || q.last.Wake.IsZero() || len(q.ended)+len(q.landed) > 0 {
		t.Fatalf("red %v, ended %v, landed %v", q.last.Red, q.ended, q.landed)
	}
	q.wantReason(2, proof.CodeMainIsRed)
	q.submit()
	q.drain(expired)
	q.wantLanded(4, 1, 2, 3)
	if len(q.last.Red) > 0 {
		t.Fatal("main is still red")
	}
}

func TestARedMainThatHealsIsNoticed(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 10, 4)
	q.submit()
	q.drain(breaks(2))
	q.Now = q.last.Wake
	q.drain(nothingFails)
	q.wantLanded(1)
}

func TestAConflictWaitsForTheOtherChange(t *testing.T) {
	t.Parallel()
	conflict := proof.Reason{Code: "conflict", Message: "conflicts in a.go"}
	leaveOutLast := func(q *queue, with proof.ChangeID) {
		c := &q.Candidates[len(q.Candidates)-1]
		c.Merged, c.LeftOut = c.Merged[:len(c.Merged)-1], []LeftOut{{Change: 2, Head: "v1", With: with, Reason: conflict}}
	}
	start := func() *queue {
		q := newQueue(t, 4, 2)
		q.submitMany(2)
		q.step()
		leaveOutLast(q, 1)
		q.settle()
		q.wantReason(2, proof.CodeWaitingOnConflict)
		return q
	}

	q := start()
	q.drain(breaks(0, 1))
	q.wantLanded(2)

	q = start()
	q.finishAll(nothingFails)
	q.step()
	q.step()
	leaveOutLast(q, 0)
	q.settle()
	if e := q.onlyEnding(2, Rejected); !slices.Equal(e.With, []proof.ChangeID{1}) || !strings.Contains(e.Reason.Message, "a.go") {
		t.Fatalf("the rejection names the wrong file or change: %+v", e)
	}
}

func TestAStaleCandidateNeverLands(t *testing.T) {
	t.Parallel()
	for name, mishap := range map[string]func(*queue){
		"outside push": func(q *queue) { q.Tip = "pushed" },
		"force-push":   func(q *queue) { q.Changes[0].Head = "v2" },
		"cancel":       func(q *queue) { q.remove(1) },
	} {
		q := newQueue(t, 4, 2)
		q.submitMany(2)
		q.settle()
		q.finishAll(nothingFails)
		mishap(q)
		if d := q.step(); d.Land != nil || len(d.Drop) != 1 || len(d.Build) != 1 {
			t.Errorf("after a %s, want the candidate rebuilt: %+v", name, d)
		}
	}
}

func TestASpeculativeRunSurvivesTheLandingUnderIt(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 2, 4)
	q.submit()
	q.settle()
	q.finishAll(nothingFails)
	first := slices.Clone(q.Jobs)
	q.Jobs[0].State, q.Jobs[1].State = Running, Running
	q.submit()
	q.settle()
	copy(q.Jobs, first)
	q.settle()
	q.wantLanded(1)
	if len(q.Jobs) != 2 || q.Jobs[0].Prefix != 2 || q.Jobs[0].State != Running {
		t.Fatalf("jobs %+v, want the two that began on top of change 1", q.Jobs)
	}
	q.drain(nothingFails)
	q.wantLanded(1, 2)
}

func TestTurns(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 4, 2)
	q.submit().Since = q.Now.Add(-time.Hour)
	q.submit()
	q.submit().Priority = 2
	q.submit().First = true
	q.submit()
	urgent := q.submit()
	urgent.Priority, urgent.DependsOn = 3, []proof.ChangeID{5}
	q.submit().DependsOn = []proof.ChangeID{99}
	q.drain(nothingFails)
	q.wantLanded(4, 1, 5, 6, 3, 2)
	if place := q.wantReason(7, proof.CodeWaitingDependency); place.Estimate != 0 {
		t.Errorf("a wait on an unapproved change is estimated at %s", place.Estimate)
	}
}

func TestPauseStartsNothingAndFreezeLandsNothing(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 4, 2)
	q.submitMany(2)
	q.Paused = true
	if d := q.step(); !d.Idle() {
		t.Fatalf("a paused queue decided %+v", d)
	}
	q.wantReason(1, proof.CodeQueuePaused)
	q.Paused, q.Frozen = false, true
	q.drain(breaks(1, 2))
	q.onlyEnding(2, Rejected)
	q.wantReason(1, proof.CodeQueueFrozen)
	q.Frozen = false
	q.step()
	q.wantLanded(1)
}

func TestAProvenCandidateLandsWithNoSlot(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 4, 0)
	q.submit()
	q.settle()
	q.wantReason(1, proof.CodeWaitingForSlot)
	q.Candidates[0].Proven = true
	if land := q.step().Land; land == nil || len(land.Jobs) > 0 {
		t.Fatalf("landing %+v", land)
	}
}

func TestStepLeavesItsStateAlone(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 20, 4)
	q.submitMany(12)
	snapshot := func() []byte {
		return slices.Concat(proof.Encode(q.Changes), proof.Encode(q.Candidates), proof.Encode(q.Jobs), proof.Encode(q.Memory))
	}
	for round := 0; len(q.Changes) > 0 && round < 100; round++ {
		before := snapshot()
		if first, second := Step(q.State), Step(q.State); !bytes.Equal(proof.Encode(first), proof.Encode(second)) || !bytes.Equal(before, snapshot()) {
			t.Fatalf("round %d is not pure", round)
		}
		if q.step().Idle() {
			q.finishAll(breaks(3, 2, 9))
		}
	}
	q.onlyEnding(9, Rejected)
}
