package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Limits on submissions.
const (
	maxOpenChanges   = 10_000
	maxChangeCommits = 10_000
	maxTitleRunes    = 300
)

// Submit accepts a commit for a branch. The pack holds whatever of it the
// remote lacks, and may be empty. When Submit returns, the change and its git
// objects are in PostgreSQL. Submitting a commit that is open, or has landed
// and is still on the branch, returns that change.
func (h *Hub) Submit(ctx context.Context, caller Caller, repo string, s wire.Submission, pack io.Reader) (wire.ChangeDetail, error) {
	branch, err := h.branchFor(ctx, caller, wire.Submit, repo, s.Branch)
	if err != nil {
		return wire.ChangeDetail{}, err
	}
	id, err := h.resubmit(ctx, &branch, s)
	if errors.Is(err, store.ErrNotFound) {
		id, err = h.admit(ctx, caller, branch, s, pack)
	}
	if errors.Is(err, store.ErrNotFound) {
		// The same commit arrived twice at once, and the other request won.
		id, err = h.resubmit(ctx, &branch, s)
	}
	if err != nil {
		return wire.ChangeDetail{}, err
	}
	return h.Change(ctx, caller, id)
}

// resubmit finds the change that a commit already is, and has review look at it again.
// For a landed one it asks the remote, and brings the branch's tip up to date.
func (h *Hub) resubmit(ctx context.Context, branch *store.Branch, s wire.Submission) (proof.ChangeID, error) {
	known, err := h.store.ChangesOf(ctx, branch.ID, s.Commit)
	if err != nil || len(known) == 0 {
		return 0, cmp.Or(err, store.ErrNotFound)
	}
	change := known[0]
	if change.State == wire.Landed {
		return change.ID, h.confirmLanded(ctx, branch, change)
	}
	// A change is immutable, and would land without a condition that its author believed it had.
	newDependency := slices.ContainsFunc(s.DependsOn, func(id int64) bool { return !slices.Contains(change.DependsOn, proof.ChangeID(id)) })
	newEffect := slices.ContainsFunc(s.Effects, func(effect string) bool { return !slices.Contains(change.Effects, effect) })
	if newDependency || newEffect {
		return 0, proof.Errorf(proof.Usage, proof.CodeWrongState,
			"this commit is already change %d, which lacks that dependency or effect: run `assay cancel %[1]d`, and submit again", change.ID)
	}
	return change.ID, h.store.Update(ctx, func(tx *store.Tx) error { return tx.MarkDue(ctx, branch.ID, change.ID) })
}

// confirmLanded returns store.ErrNotFound if a force-push has taken the change off its branch.
func (h *Hub) confirmLanded(ctx context.Context, branch *store.Branch, change store.Change) error {
	m, err := h.mirror(ctx, branch.Repo)
	if err != nil {
		return err
	}
	if branch.Tip, err = m.fetchBranch(ctx, branch.URL, branch.Name); err != nil {
		return err
	}
	if held, err := m.reaches(ctx, branch.Tip, change.LandedAs); held || err != nil {
		return err
	}
	return cmp.Or(h.store.MarkForcedOff(ctx, change.ID), store.ErrNotFound)
}

func (h *Hub) admit(ctx context.Context, caller Caller, branch store.Branch, s wire.Submission, upload io.Reader) (id proof.ChangeID, _ error) {
	change, replaced, err := h.describe(ctx, caller, branch, s)
	if err != nil {
		return 0, err
	}
	spool := h.newSpool()
	defer spool.close()
	m, err := h.receive(ctx, branch, s.Commit, spool, upload)
	if err != nil {
		return 0, err
	}
	commit, err := m.Commit(s.Commit)
	if err != nil {
		return 0, err
	}
	beneath, err := commitsBeneath(ctx, m, branch, s.Commit)
	if err != nil {
		return 0, err
	}
	// The client's pack may lean on objects that only this mirror holds. This one leans on the branch alone.
	pack, err := spool.add(branch.Repo, spool.size+wire.MaxPackBytes, func(w io.Writer) error { return m.WritePack(ctx, w, s.Commit, branch.Tip) })
	if err == nil {
		err = h.makeRoom(ctx, branch.Repo, pack.Size())
	}
	if err != nil {
		return 0, err
	}
	// An upload may take hours. A change from an origin has no token.
	if caller.token.ID != 0 {
		if err := h.stillValid(ctx, caller); err != nil {
			return 0, err
		}
	}
	change.Tree, change.Title, change.Pack = commit.Tree, fmt.Sprintf("%.*s", maxTitleRunes, titleOf(ctx, m, commit, branch.Tip)), pack.Digest
	err = h.update(ctx, func(tx *store.Tx) (err error) {
		if err = tx.PutAll(ctx, store.Expiring, pack); err != nil {
			return err
		}
		if id, err = addToStack(ctx, tx, caller, change, beneath, replaced); err != nil {
			return err
		}
		return supersede(ctx, tx, replaced, store.Move{
			State: wire.Superseded, Actor: change.Author, Reason: proof.Reasonf(proof.CodeReplaced, "replaced by change %d", id),
		})
	})
	return id, err
}

// describe checks a submission, and returns its change and those that it replaces.
func (h *Hub) describe(ctx context.Context, caller Caller, branch store.Branch, s wire.Submission) (store.Change, []proof.ChangeID, error) {
	change := store.Change{BranchID: branch.ID, Worker: s.Worker, Change: wire.Change{
		Repo: branch.Repo, Commit: s.Commit, Author: caller.token.Name, Priority: s.Priority, Effects: s.Effects, TaskBranch: s.TaskBranch,
		Reason: proof.Reasonf(proof.CodeReceived, "waiting for review to plan its tests"),
	}}
	if change.Origin = caller.origin; change.Origin != "" {
		change.Hold = proof.Reasonf(proof.CodeMergeNotRequested, "nobody has asked for it to land")
	}
	if err := h.checkSubmission(ctx, caller, branch, s); err != nil {
		return change, nil, err
	}
	for _, id := range s.DependsOn {
		dependency, err := h.sibling(ctx, caller, branch, proof.ChangeID(id))
		if err != nil {
			return change, nil, err
		}
		if dependency.State.Final() && !dependency.Succeeded() {
			return change, nil, proof.Errorf(proof.Usage, proof.CodeDependencyEnded, "change %d cannot be a dependency: it is %s", id, dependency.State)
		}
		change.DependsOn = append(change.DependsOn, dependency.ID)
	}
	replaced, err := h.replacedBy(ctx, caller, branch, s)
	if len(replaced) > 0 {
		change.Replaces = slices.Max(replaced)
	}
	return change, replaced, err
}

func (h *Hub) checkSubmission(ctx context.Context, caller Caller, branch store.Branch, s wire.Submission) error {
	if !s.Commit.Valid() {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a full commit id", s.Commit)
	}
	if s.Priority > 0 {
		if err := caller.has(wire.Operate); err != nil {
			return err
		}
	}
	if s.TaskBranch != "" {
		if err := git.CheckBranch(s.TaskBranch); err != nil {
			return err
		}
	}
	if s.Worker != "" {
		worker, err := h.store.Worker(ctx, s.Worker)
		if err != nil || worker.RevokedAt != nil || !inScope(worker.Repos, branch.Repo) {
			return orNotFound(cmp.Or(err, store.ErrNotFound), "no worker %q is enrolled for %s", s.Worker, branch.Repo)
		}
	}
	open, err := h.store.CountOpen(ctx, branch.ID)
	if err == nil && open >= maxOpenChanges {
		return proof.Errorf(proof.Infrastructure, proof.CodeQueueFull, "%s already has %d open changes: submit again when some have ended", branch.Repo, open)
	}
	return err
}

// sibling loads another change of the same branch.
func (h *Hub) sibling(ctx context.Context, caller Caller, branch store.Branch, id proof.ChangeID) (store.Change, error) {
	change, err := h.changeFor(ctx, caller, wire.Read, id)
	if err == nil && change.BranchID != branch.ID {
		err = proof.Errorf(proof.Usage, proof.CodeBadUsage, "change %d is for another repository or branch", id)
	}
	return change, err
}

// replacedBy lists the earlier revisions: the one named, and the caller's own on the same task branch.
func (h *Hub) replacedBy(ctx context.Context, caller Caller, branch store.Branch, s wire.Submission) (ids []proof.ChangeID, _ error) {
	if s.Replaces != 0 {
		old, err := h.sibling(ctx, caller, branch, proof.ChangeID(s.Replaces))
		if err = cmp.Or(err, caller.mayWithdraw(old)); err != nil {
			return nil, err
		}
		ids = append(ids, old.ID)
	}
	if s.TaskBranch == "" {
		return ids, nil
	}
	earlier, err := h.store.OpenOnTaskBranch(ctx, branch.ID, s.TaskBranch)
	for _, old := range earlier {
		if old.Author == caller.token.Name && old.Commit != s.Commit && old.State != wire.Landing {
			ids = append(ids, old.ID)
		}
	}
	return ids, err
}

func supersede(ctx context.Context, tx *store.Tx, ids []proof.ChangeID, move store.Move) error {
	if len(ids) == 0 {
		return nil
	}
	changes, err := tx.ChangesByID(ctx, ids)
	if err != nil {
		return err
	}
	for _, old := range changes {
		late, err := tx.TooLate(ctx, old)
		if err == nil && !old.State.Final() && !late {
			err = end(ctx, tx, old, move)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
