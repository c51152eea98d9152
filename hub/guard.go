package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

// ruling says whose contract judges the step from one commit of a branch to the next.
type ruling struct {
	contract *contract.Contract
	policy   contract.Queue
	// guarded lists the edited paths that need an operator. If there are any,
	// guard names the merged .assay tree, which is what the approval binds.
	guarded       []string
	guard         proof.Digest
	editsContract bool
}

// rule finds the judge of a projected merge: the tip's contract, unless the merge edits what only an operator may.
func (b *branch) rule(m *mirror, tip, merged proof.Commit) (ruling, error) {
	before, beforeErr := b.snapshot(m, tip)
	after, afterErr := b.snapshot(m, merged)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return ruling{}, err
	}
	standing, unusable := contract.Load(before)
	if unusable != nil && !refusable(unusable) {
		return ruling{}, unusable
	}
	// A branch whose contract is missing or broken accepts only a change that mends it.
	standing = cmp.Or(standing, &contract.Contract{})
	r := ruling{contract: standing, policy: standing.Queue, guarded: standing.Guarded(proof.Changed(before, after))}
	if len(r.guarded) == 0 {
		if proof.HasCode(unusable, proof.CodeContractMissing) {
			return r, fmt.Errorf("the branch has no usable contract: %w\nRun `assay init`, commit what it writes, submit that, and have an operator approve it", unusable)
		} else if unusable != nil {
			return r, unusable
		}
		if standing.CheckEntries(before) != nil {
			return r, nil // What the branch already lacks is not this change's doing.
		}
		return r, standing.CheckEntries(after)
	}
	var err error
	r.guard, r.editsContract = guardOf(after), guardOf(after) != guardOf(before)
	if r.contract, err = contract.Load(after); err != nil {
		return r, err
	}
	return r, r.contract.CheckEntries(after)
}

func guardOf(tree *proof.Snapshot) proof.Digest {
	var parts []string
	for _, file := range tree.Files {
		if strings.HasPrefix(file.Path, contract.Dir+"/") {
			parts = append(parts, file.Path, string(file.Blob), fmt.Sprint(file.Mode))
		}
	}
	return proof.DigestParts(parts...)
}

func (r ruling) request(id proof.ChangeID) proof.Reason {
	return proof.Reasonf(proof.CodeApprovalRequired, "it edits %s, which decides how changes are judged: an operator must run `assay approve %d`", proof.Some(r.guarded, 3), id)
}

// approved reports whether an operator has approved what the guard names. An empty guard needs nobody.
func (b *branch) approved(ctx context.Context, id proof.ChangeID, guard proof.Digest) (bool, error) {
	if guard == "" {
		return true, nil
	}
	approvals, err := b.store.Approvals(ctx, id)
	return slices.ContainsFunc(approvals, func(a store.Approval) bool { return a.Guard == guard }), err
}
