package hub

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

func TestTheLargestSuiteFitsOneOrderAndALargerIsRefused(t *testing.T) {
	t.Parallel()
	work := wire.Work{Steps: make([]int, MaxUnits)}
	for i := range work.Steps {
		work.Steps[i] = i
	}
	const otherFields = 4 << 10
	if size := len(proof.Encode(wire.Order{Run: &wire.Assignment{Work: work}})); size+otherFields > server.MAX_PAYLOAD_SIZE {
		t.Errorf("its order has %d bytes", size)
	}
	steps := make([]proof.Step, MaxUnits+1)
	if fits, over := checkSize(proof.Plan{Steps: steps[1:]}), checkSize(proof.Plan{Steps: steps}); fits != nil || !proof.HasCode(over, proof.CodeTooLarge) {
		t.Errorf("got %v and %v", fits, over)
	}
}
