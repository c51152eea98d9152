package forges

import (
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestAChangeWithNoPullRequestNeedsTheApprovalsThatTheForgeRequires(t *testing.T) {
	onBoth(t, func(t *testing.T, m *team) {
		m.start(proof.MethodMerge, protection{}).connect(never)
		m.Queue("freeze")
		early := m.Submit(m.SaveOn(m.Root, "Before the rule", passing("early")))
		m.Reaches(early, wire.Queued)
		m.protect(protection{approvals: 1})
		late := m.Submit(m.SaveOn(m.Root, "After the rule", passing("late")))
		m.Because(late, proof.CodeApprovalRequired, "0 of 1 approvals that the forge requires")
		m.Queue("resume")
		m.Because(early, proof.CodeApprovalRequired, "0 of 1")
		m.mainUntouched()

		operator := m.Hub.NewToken(t, reviewer, wire.Operate, m.Name)
		for _, id := range []proof.ChangeID{early, late} {
			m.As(operator, "approve", id.String()).Exits(0)
			m.Reaches(id, wire.Landed)
		}
	})
}

func TestAPushThatIsTriedAgainAsksTheForgeAgain(t *testing.T) {
	t.Parallel()
	m := newTeam(t, newGitHubRepo(t)).start(proof.MethodMerge, protection{approvals: 1})
	pr := m.propose("feature", passing("new"))
	m.review(pr.number, true)
	m.connect(never)
	m.Queue("freeze")
	m.comment(pr.number, writer, "/assay merge")
	m.hint()
	id := m.shows(pr, "pending", "Queued")

	// The remote dies in each push, so the hub never learns how one ended.
	m.Hook("pre-receive", `kill -9 "$PPID"`)
	m.Queue("resume")
	m.Because(id, proof.CodeRemoteUnreachable)
	m.review(pr.number, false)
	m.Because(id, proof.CodeRequirementUnmet, "requested changes")
	m.mainUntouched()

	m.Hook("pre-receive", "true")
	m.review(pr.number, true)
	m.hint()
	m.merged(pr)
}
