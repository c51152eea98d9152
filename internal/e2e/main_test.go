// Package e2e tests Assay as its users meet it: through the built binary.
package e2e

import (
	"testing"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestMain(m *testing.M) { rig.Main(m) }

var project = rig.NewProject

// together queues changes while the queue is paused, so that they meet in it, in this order.
func together(p *rig.Project, commits ...proof.Commit) []proof.ChangeID {
	p.Queue("pause")
	var ids []proof.ChangeID
	for _, commit := range commits {
		id := p.Submit(commit)
		p.Reaches(id, wire.Queued)
		ids = append(ids, id)
	}
	p.Queue("resume")
	return ids
}

func countJobs(change wire.ChangeDetail, kind proof.JobKind) (n int) {
	for _, job := range change.Jobs {
		if job.Kind == kind {
			n++
		}
	}
	return n
}
