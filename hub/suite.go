package hub

import (
	"cmp"
	"context"
	"slices"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector"
)

// suite is a plan with the contract that it was made under.
type suite struct {
	plan     proof.Plan
	contract *contract.Contract
}

func (h *Hub) suite(ctx context.Context, repo string, plan, source proof.Digest) (s suite, err error) {
	if s.plan, err = h.plan(ctx, repo, plan); err == nil {
		s.contract, err = h.contract(ctx, repo, source)
	}
	return s, err
}

// publication is the full suite of a commit, under that commit's own contract.
func (h *Hub) publication(m *mirror, commit proof.Commit) (s suite, _ error) {
	tree, err := h.snapshot(m, commit)
	if err != nil {
		return s, err
	}
	if s.contract, err = contract.Load(tree); err != nil {
		return s, err
	}
	s.plan, err = selector.Select(selector.Input{Phase: proof.PhasePublication, Contract: s.contract, Head: tree, Facts: h.cache.facts})
	return s, cmp.Or(err, checkSize(s.plan))
}

// MaxUnits keeps the order for a whole suite within one NATS message. A larger one would block every order behind it.
const MaxUnits = 150_000

func checkSize(plan proof.Plan) error {
	if len(plan.Steps) > MaxUnits {
		return proof.Errorf(proof.Usage, proof.CodeTooLarge, "the suite has %d units, and a hub runs at most %d: make its units larger", len(plan.Steps), MaxUnits)
	}
	return nil
}

func (s suite) source() proof.Digest { return proof.DigestOf(s.contract.Source()) }

// readsHistory says that evidence for another commit with the same tree is no use.
func (s suite) readsHistory() bool {
	return slices.ContainsFunc(s.contract.Gates, func(g contract.Gate) bool { return g.History })
}

// put stores the suite where workers fetch it.
func (s suite) put(ctx context.Context, tx *store.Tx, repo string) error {
	if err := tx.Put(ctx, repo, proof.Encode(s.plan), store.Expiring); err != nil {
		return err
	}
	return tx.Put(ctx, repo, s.contract.Source(), store.Expiring)
}

// job is the job that runs these units of the suite, in this order. Those that the plan lacks are left out.
func (s suite) job(branch store.Branch, work wire.Work, units []proof.Unit) store.Job {
	work.Repo, work.Plan, work.Contract = branch.Repo, s.plan.Digest(), s.source()
	index := make(map[proof.Unit]int, len(s.plan.Steps))
	for i, step := range s.plan.Steps {
		index[step.Unit] = i
	}
	var labels []string
	for _, unit := range units {
		if i, planned := index[unit]; planned {
			gate, _ := s.contract.Gate(unit.Gate)
			work.Steps, labels = append(work.Steps, i), append(labels, gate.Labels...)
		}
	}
	return store.Job{BranchID: branch.ID, Work: work, Labels: distinct(labels)}
}

// byLabels groups units by the labels that their gates ask of a worker, keeping their order.
func (s suite) byLabels(units []proof.Unit) (groups [][]proof.Unit) {
	var needs [][]string
	for _, unit := range units {
		gate, _ := s.contract.Gate(unit.Gate)
		i := slices.IndexFunc(needs, func(labels []string) bool { return slices.Equal(labels, gate.Labels) })
		if i < 0 {
			i, needs, groups = len(needs), append(needs, gate.Labels), append(groups, nil)
		}
		groups[i] = append(groups[i], unit)
	}
	return groups
}
