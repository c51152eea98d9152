package dispatch_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/assay/assay/hub/dispatch"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

func TestABoardThatTakesEachMoveEqualsOneReadAfresh(t *testing.T) {
	t.Parallel()
	random, open := rand.New(rand.NewPCG(1, 2)), map[proof.JobID]store.OpenJob{}
	var board dispatch.Board
	for range 300 {
		for id, job := range open {
			job.Delay = max(0, job.Delay-time.Second)
			open[id] = job
		}
		var moved []store.OpenJob
		for _, id := range random.Perm(40)[:random.IntN(8)] {
			next := job(proof.JobID(id), proof.JobFull)
			next.Priority, next.Delay, next.Ended = random.IntN(3), time.Duration(random.IntN(4))*time.Second, random.IntN(3) == 0
			if moved, open[next.Job] = append(moved, next), next; next.Ended {
				delete(open, next.Job)
			}
		}
		want := slices.SortedFunc(maps.Values(open), func(a, b store.OpenJob) int { return cmp.Or(b.Priority-a.Priority, cmp.Compare(a.Job, b.Job)) })
		if board = board.With(moved, time.Second); len(want)+len(board) > 0 && !reflect.DeepEqual([]store.OpenJob(board), want) {
			t.Fatalf("the board is %+v, want %+v", board, want)
		}
	}
}
