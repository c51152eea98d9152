package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/wire"
)

const noOp = "version: 1\ngates: [{name: nothing, run: 'true'}]\n"

func reportMedian(b *testing.B, name string, samples []time.Duration) {
	b.Helper()
	slices.Sort(samples)
	b.ReportMetric(float64(samples[len(samples)/2].Milliseconds()), name+"-ms-p50")
	b.ReportMetric(float64(samples[len(samples)-1].Milliseconds()), name+"-ms-max")
	b.ReportMetric(0, "ns/op")
}

// residentMegabytes reads a process's resident memory from Linux's /proc.
func residentMegabytes(b *testing.B, pid int) float64 {
	b.Helper()
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	rig.Must(b, err)
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	rig.Must(b, err)
	return float64(pages*os.Getpagesize()) / 1e6
}

// BenchmarkSubmitToLanded times `assay submit --wait` with a gate that does nothing.
func BenchmarkSubmitToLanded(b *testing.B) {
	for _, size := range []int{10, 5_000, 50_000} {
		b.Run(fmt.Sprint(size, "-files"), func(b *testing.B) {
			files := rig.Files{contract.Path: noOp}
			for i := range size {
				files[fmt.Sprintf("src/%d/%d/%d.txt", i/1000, i/20%50, i%20)] = fmt.Sprintln(i)
			}
			p := rig.Up(b, "--slots", "1").Unregistered(b, nil)
			// Otherwise git would pack the clone and the remote in the background, while the clock runs.
			p.Git("config", "gc.auto", "0")
			p.Save("Add the files", files)
			p.Git("gc", "--quiet")
			p.Remote = p.Publish()
			p.Assay("repo", "add", p.Name, p.Remote).Exits(0)
			land := func(edit int) (took, job time.Duration) {
				p.SaveOn(p.Tip(), "Edit", rig.Files{"src/0/0/0.txt": fmt.Sprintln("edit", edit)})
				began := time.Now()
				full := rig.Decode[wire.ChangeDetail](p.Assay("submit", "--wait", "--json").Exits(0)).Jobs[1]
				return time.Since(began), full.EndedAt.Sub(full.CreatedAt)
			}
			land(0) // The worker's first job fetches and checks out everything.
			var whole, jobs []time.Duration
			for b.Loop() {
				took, job := land(len(whole) + 1)
				whole, jobs = append(whole, took), append(jobs, job)
			}
			reportMedian(b, "landed", whole)
			reportMedian(b, "job", jobs)
			p.Audit()
		})
	}
}

// BenchmarkUp times `assay up` on a data folder that has landed a change, and weighs it once idle.
func BenchmarkUp(b *testing.B) {
	h := rig.Up(b)
	p := h.Project(b, rig.Files{contract.Path: noOp})
	p.Reaches(p.Propose("Edit", rig.Files{"a": "a"}), wire.Landed)
	var starts []time.Duration
	for b.Loop() {
		h.Stop()
		began := time.Now()
		h.Start(b)
		starts = append(starts, time.Since(began))
	}
	p.Reaches(p.Propose("Edit", rig.Files{"b": "b"}), wire.Landed)
	time.Sleep(5 * time.Second)
	reportMedian(b, "ready", starts)
	b.ReportMetric(residentMegabytes(b, h.Process.Process.Pid), "idle-MB")
}
