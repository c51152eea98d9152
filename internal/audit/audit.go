// Package audit checks that main is green and that each change landed once,
// without taking the hub's word for either. It reads the remote itself, verifies
// every signature, and computes each landed tree's plan again.
package audit

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/mergequeue/land"
	"github.com/assay/assay/selector"
)

// Input names a branch, and says how to hear the hub's side.
type Input struct {
	Repo, URL, Branch string
	// Start is the branch's tip when the repository was added. Nothing before it is audited.
	Start proof.Commit
	// Pinned, if set, are the only hub keys trusted, whatever Records lists.
	Pinned []attest.PublicKey
	// Records is called once, between two readings of the remote, so that a busy queue raises no false alarm.
	Records func(context.Context) (Records, error)
	// Document returns a bundle or a plan. CodeNotFound is a finding; any other error ends the audit.
	Document func(context.Context, proof.Digest) ([]byte, error)
	// Submitted fetches reviewed commits, which a squash or a rebase leaves off the remote.
	// CodeCommitLost is a finding; any other error ends the audit.
	Submitted func(ctx context.Context, into *git.Repo, commits []proof.Commit) error
}

// Records is what the hub claims about the branch. Read its fields in their order here.
type Records struct {
	// Landed lists the changes that the hub calls landed.
	Landed []Change
	// Intended lists landings that are signed but not yet recorded. Each counts only if it is on the branch.
	Intended []proof.Digest
	// Landings lists every recorded landing, in any order.
	Landings []proof.Digest
	Keys     []attest.Signer
}

// Change is a change and its submitted commit.
type Change struct {
	ID     proof.ChangeID
	Commit proof.Commit
}

// auditor holds one audit's state.
type auditor struct {
	Input
	target land.Target
	keys   attest.Keyring
	facts  *selector.Facts
	// recent holds every commit of the branch since Start.
	recent map[proof.Commit]bool
	// pushed holds the tips that have a landing.
	pushed map[proof.Commit]bool
	// claimed holds the commits that landings account for, and landed their changes.
	claimed map[proof.Commit]bool
	landed  map[proof.ChangeID]proof.Commit
	// signed holds the verified documents of each key.
	signed map[proof.KeyID]map[proof.Digest]bool
	// lost holds the submitted commits that the hub says it no longer has.
	lost map[proof.Commit]bool
	// fault is the first error that says nothing about the branch.
	fault  error
	report Report
}

// Run audits the branch. An error means that the audit could not be made;
// what it found is in the report.
func Run(ctx context.Context, in Input) (Report, error) {
	_, gitErr := git.Version(ctx)
	if err := cmp.Or(checkInput(in), gitErr); err != nil {
		return Report{}, err
	}
	dir, err := os.MkdirTemp("", "assay-audit-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(dir)
	mirror, err := git.OpenBare(ctx, dir)
	if err != nil {
		return Report{}, err
	}
	before, err := mirror.FetchBranch(ctx, in.URL, in.Branch)
	if err != nil {
		return Report{}, err
	}
	records, err := in.Records(ctx)
	if err != nil {
		return Report{}, err
	}
	tip, err := mirror.FetchBranch(ctx, in.URL, in.Branch)
	if err != nil {
		return Report{}, err
	}
	a := &auditor{
		Input: in, target: land.Target{Mirror: mirror, Repo: in.Repo, URL: in.URL, Branch: in.Branch},
		keys: trustedKeys(records.Keys, in.Pinned), facts: selector.NewFacts(),
		pushed: map[proof.Commit]bool{}, claimed: map[proof.Commit]bool{}, landed: map[proof.ChangeID]proof.Commit{},
		signed: map[proof.KeyID]map[proof.Digest]bool{}, lost: map[proof.Commit]bool{},
		report: Report{Repo: in.Repo, Branch: in.Branch, Start: in.Start, Tip: tip, Problems: []Problem{}, Outside: []Outside{}},
	}
	if err := a.run(ctx, records, before); err != nil {
		return Report{}, err
	}
	a.report.Keys = a.keysUsed()
	a.report.Clean = len(a.report.Problems) == 0
	return a.report, nil
}

func checkInput(in Input) error {
	if !in.Start.Valid() {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "the audit needs a full commit id to start from, not %q", in.Start)
	}
	if err := git.CheckURL(in.URL); err != nil {
		return err
	}
	return git.CheckBranch(in.Branch)
}

func (a *auditor) run(ctx context.Context, records Records, before proof.Commit) (err error) {
	if a.recent, err = a.since(ctx, a.Start); err != nil {
		return err
	}
	intact := a.onBranch(ctx, a.Start)
	if !intact {
		a.note(Problem{Commit: a.Start}, finding(proof.CodeHistoryRewritten, "%s no longer descends from %s, its tip when the repository was added", a.Branch, a.Start.Short()))
	}
	landings := a.readLandings(ctx, records)
	a.fetchSubmitted(ctx, landings)
	// Every change is merged again, and each merge walks back to where its change began.
	a.target.Mirror.IndexHistory(ctx, a.report.Tip)
	for _, landing := range landings {
		if a.fault != nil {
			break
		}
		a.checkLanding(ctx, landing)
	}
	for _, change := range records.Landed {
		// A change that someone merged by hand has no landing.
		if a.landed[change.ID] == "" && !a.onBranch(ctx, change.Commit) {
			a.note(Problem{Change: change.ID}, finding(proof.CodeChangeNotOnMain, "the hub calls change %s landed, but it is not on %s", change.ID, a.Branch))
		}
	}
	if intact {
		if err := a.walk(ctx, landings, before); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return a.fault
}

// readLandings returns, oldest first, the genuine landings that are on the branch.
func (a *auditor) readLandings(ctx context.Context, records Records) []attest.Verified[attest.Landing] {
	var landings, intents []attest.Verified[attest.Landing]
	read := map[proof.Digest]bool{}
	for i, digest := range slices.Concat(records.Landings, records.Intended) {
		if read[digest] {
			continue
		}
		read[digest] = true
		verified, err := a.landing(ctx, digest)
		l, intended := verified.Value(), i >= len(records.Landings)
		switch {
		case err != nil:
			a.note(Problem{Document: digest}, err)
		case intended:
			intents = append(intents, verified)
		case !a.recent[l.Commit]:
			a.note(Problem{Commit: l.Commit, Document: digest}, finding(proof.CodeLandingNotOnMain, "the hub landed %s, which is not on %s", l.Commit.Short(), a.Branch))
		default:
			landings, a.pushed[l.Commit] = append(landings, verified), true
		}
	}
	landings = a.withPushed(landings, intents)
	slices.SortStableFunc(landings, func(x, y attest.Verified[attest.Landing]) int { return x.Value().Time.Compare(y.Value().Time) })
	return landings
}

// withPushed adds the intents whose push happened. Projection is deterministic, so the commits of a
// push that failed can reach the branch within another one: an intent counts only if none is accounted for.
func (a *auditor) withPushed(landings, intents []attest.Verified[attest.Landing]) []attest.Verified[attest.Landing] {
	accounted := map[proof.Commit]bool{}
	account := func(l attest.Landing) {
		for _, change := range l.Changes {
			accounted[change.Commit] = true
		}
	}
	for _, landing := range landings {
		account(landing.Value())
	}
	slices.SortStableFunc(intents, func(x, y attest.Verified[attest.Landing]) int { return len(y.Value().Changes) - len(x.Value().Changes) })
	for _, intent := range intents {
		l := intent.Value()
		if a.recent[l.Commit] && !a.pushed[l.Commit] && !slices.ContainsFunc(l.Changes, func(c attest.LandedChange) bool { return accounted[c.Commit] }) {
			landings, a.pushed[l.Commit] = append(landings, intent), true
			account(l)
		}
	}
	return landings
}

func (a *auditor) checkLanding(ctx context.Context, verified attest.Verified[attest.Landing]) {
	l := verified.Value()
	at := Problem{Commit: l.Commit, Document: verified.Digest()}
	a.report.Landings++
	a.note(at, a.checkGreen(ctx, l))
	parent := l.Previous
	for _, change := range l.Changes {
		at.Change = change.ID
		a.report.Changes++
		if first := a.landed[change.ID]; first != "" {
			a.note(at, finding(proof.CodeChangeLandedTwice, "change %s landed as %s and again as %s", change.ID, first.Short(), change.Commit.Short()))
		}
		a.landed[change.ID] = change.Commit
		a.note(at, a.checkVerdict(ctx, l, change))
		a.note(at, a.checkHistory(ctx, l.Method, parent, change))
		parent = change.Commit
	}
	if at.Change = 0; parent != l.Commit {
		a.note(at, finding(proof.CodeLandingMismatch, "the landing's changes end at %s, but it pushed %s", parent.Short(), l.Commit.Short()))
	}
}

// note files err as a problem at a place, unless it is a fault of the audit's own.
func (a *auditor) note(at Problem, err error) {
	if err == nil {
		return
	}
	known := proof.Explain(err)
	if known.Class == proof.Infrastructure {
		a.fail(err)
		return
	}
	at.Reason = known.Reason
	a.report.Problems = append(a.report.Problems, at)
}

func (a *auditor) fail(err error) {
	if a.fault == nil {
		a.fault = err
	}
}

func finding(code proof.Code, format string, args ...any) error {
	return proof.Errorf(proof.Negative, code, format, args...)
}
