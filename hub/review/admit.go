// Package review judges evidence. It reruns nothing and does no I/O: it compares
// what a worker signed with what the hub assigned and planned.
package review

import (
	"fmt"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/proof"
)

// Assignment is what the hub asked of one attempt at one job.
type Assignment struct {
	Repo    string
	Job     proof.JobID
	Attempt int
	Kind    proof.JobKind
	// Worker is the key that holds the attempt's lease.
	Worker       proof.KeyID
	Commit, Base proof.Commit
	// Plan names the whole plan.
	Plan proof.Digest
	// Shard is that plan with only the job's steps: all of them for a sanity job.
	Shard proof.Plan
}

// Admit accepts evidence only if it is the answer to exactly this assignment, from
// a signer who may give it. It may be red. A refusal is the worker's fault, never the change's.
func Admit(evidence attest.Verified[attest.Evidence], signer attest.Signer, a Assignment) error {
	if key := evidence.Key(); key != signer.Key.ID() || key != a.Worker {
		return refuse(proof.CodeEvidenceMismatch, "the evidence is signed by key %s, which does not hold job %d", key, a.Job)
	}
	if err := checkStanding(signer, a.Kind); err != nil {
		return err
	}
	e := evidence.Value()
	for _, f := range []struct {
		code             proof.Code
		name             string
		signed, assigned string
	}{
		{proof.CodeEvidenceMismatch, "repository", e.Repo, a.Repo},
		{proof.CodeEvidenceMismatch, "job", fmt.Sprint(e.Job), fmt.Sprint(a.Job)},
		{proof.CodeEvidenceMismatch, "attempt", fmt.Sprint(e.Attempt), fmt.Sprint(a.Attempt)},
		{proof.CodeEvidenceMismatch, "kind", string(e.Kind), string(a.Kind)},
		{proof.CodeEvidenceMismatch, "phase", string(e.Phase), string(a.Shard.Phase)},
		{proof.CodeEvidenceMismatch, "commit", string(e.Commit), string(a.Commit)},
		{proof.CodeTreeMismatch, "tree", string(e.Tree), string(a.Shard.Tree)},
		{proof.CodeEvidenceMismatch, "base", string(e.Base), string(a.Base)},
		{proof.CodePlanMismatch, "contract", string(e.Contract), string(a.Shard.Contract)},
		{proof.CodePlanMismatch, "scope", string(e.Scope), string(a.Shard.Scope)},
		{proof.CodePlanMismatch, "impact map", string(e.Map), string(a.Shard.Map)},
		{proof.CodePlanMismatch, "plan", string(e.Plan), string(a.Plan)},
	} {
		if f.signed != f.assigned {
			return refuse(f.code, "the evidence is for %s %.100q, not %q", f.name, f.signed, f.assigned)
		}
	}
	if (e.RecordedMap != "") != (a.Kind == proof.JobMap) {
		return refuse(proof.CodeEvidenceMismatch, "a map job, and no other, must name the map that it recorded")
	}
	if a.Kind == proof.JobMap {
		return nil
	}
	return checkUnits(e.Result, a)
}

func checkStanding(signer attest.Signer, kind proof.JobKind) error {
	switch {
	case !signer.Revoked.IsZero():
		return refuse(proof.CodeKeyRevoked, "the key of %q is revoked", signer.Name)
	case !signer.Role.MaySign(kind):
		return refuse(proof.CodeKeyRole, "%q has the %s role, which cannot vouch for a %s job", signer.Name, signer.Role, kind)
	}
	return nil
}

// checkUnits requires one result for each assigned unit and for no other. Each green
// one must be as wide as planned, and a unit may be left unrun only because another failed.
func checkUnits(result proof.Result, a Assignment) error {
	selections := make(map[proof.Unit]proof.Selection, len(a.Shard.Steps))
	for _, step := range a.Shard.Steps {
		selections[step.Unit] = step.Selection
	}
	answered := make(map[proof.Unit]bool, len(result.Units))
	red := len(result.Red()) > 0
	for _, unit := range result.Units {
		planned, assigned := selections[unit.Unit]
		switch {
		case !assigned:
			return refuse(proof.CodeUnitNotAssigned, "%.200q is not part of the job", unit.Unit)
		case answered[unit.Unit]:
			return refuse(proof.CodeUnitRepeated, "%s is counted twice", unit.Unit)
		case unit.Outcome == proof.NotRun && !red:
			return refuse(proof.CodeUnitNotRun, "%s did not run, though nothing failed", unit.Unit)
		case unit.Outcome.Green() && !unit.Includes(planned):
			return refuse(proof.CodeSelectionNarrower, "%s ran fewer tests than the plan requires", unit.Unit)
		}
		answered[unit.Unit] = true
	}
	for _, unit := range a.Shard.Units() {
		if !answered[unit] {
			return refuse(proof.CodeUnitNotRun, "the evidence has no result for %s", unit)
		}
	}
	return nil
}

func refuse(code proof.Code, format string, args ...any) error {
	return proof.Errorf(proof.Infrastructure, code, format, args...)
}
