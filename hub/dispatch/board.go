package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// Board is the open jobs, most urgent first.
type Board []store.OpenJob

// With is the board after some time, in which these jobs moved. It reuses b's memory.
func (b Board) With(moved []store.OpenJob, elapsed time.Duration) Board {
	replaced := make(map[proof.JobID]bool, len(moved))
	for _, job := range moved {
		replaced[job.Job] = true
	}
	b = slices.DeleteFunc(b, func(job store.OpenJob) bool { return replaced[job.Job] })
	for i := range b {
		b[i].Delay = max(0, b[i].Delay-elapsed)
	}
	open := slices.DeleteFunc(slices.SortedFunc(slices.Values(moved), byUrgency), func(job store.OpenJob) bool { return job.Ended })
	// Merging from the back moves each job once.
	kept := len(b)
	b = append(b, open...)
	for i, job := range slices.Backward(open) {
		at, _ := slices.BinarySearchFunc(b[:kept], job, byUrgency)
		copy(b[at+i+1:], b[at:kept])
		b[at+i], kept = job, at
	}
	return b
}

func byUrgency(a, b store.OpenJob) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Job, b.Job))
}
