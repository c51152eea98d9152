// Package scale times every command, API route and page, on a small input and on a large one.
package scale

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/assay/assay/internal/testenv"
)

func init() {
	flag.IntVar(&large.files, "files", large.files, "files in the large input")
	flag.IntVar(&large.tests, "tests", large.tests, "tests in the large input")
	flag.IntVar(&large.cases, "cases", large.cases, "tests in each test function of the large input, itself included: a divisor of 500")
	flag.IntVar(&large.commits, "commits", large.commits, "commits in the large input")
	flag.IntVar(&large.queued, "queued", large.queued, "queued changes in the large input")
}

// untimed says why a command has no row.
var untimed = map[string]string{"assay hub": "`assay up` starts the same hub, and brings its database and broker"}

// TestEverySurfaceIsTimed keeps the benchmark working, and fails for a new command or route that it leaves out.
func TestEverySurfaceIsTimed(t *testing.T) {
	t.Parallel()
	survey(t, small, 1)
}

const samplesPerRow = 5

func BenchmarkEverySurface(b *testing.B) {
	for b.Loop() {
		printTable(os.Stdout, survey(b, small, samplesPerRow), survey(b, large, samplesPerRow))
	}
}

// BenchmarkTestFunctions makes each test a function of its own, for the commands to which that matters most.
func BenchmarkTestFunctions(b *testing.B) {
	measure := func(s size) *timings {
		s.cases = 1
		w := newWorld(b, s, samplesPerRow)
		w.verifyAnEdit()
		return w.timings
	}
	for b.Loop() {
		printTable(os.Stdout, measure(small), measure(large))
	}
}

// survey takes one input through everything that the product offers.
func survey(t testing.TB, s size, repeats int) *timings {
	testenv.Need(t, "git-lfs")
	w := newWorld(t, s, repeats)
	w.workLocally()
	landed := w.landChanges()
	w.administer(landed)
	w.fillQueue()
	w.operateQueue(landed)
	w.browse(landed)
	w.drainQueue()
	w.connectForge()
	w.planScripts()
	w.restart()
	for _, name := range slices.Concat(commandsUnder(t, w.Env, "assay"), w.front.routes()) {
		if !w.covered[name] && untimed[name] == "" {
			t.Errorf("%s is not timed: use it in this package", name)
		}
	}
	return w.timings
}

// timings holds each row's samples, in the order of first use.
type timings struct {
	size
	mu      sync.Mutex
	rows    []string
	samples map[string][]time.Duration
	// covered holds the commands and routes that have a row.
	covered map[string]bool
}

func (t *timings) add(surface, variant string, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	row := surface + variant
	if t.samples[row] == nil {
		t.rows = append(t.rows, row)
	}
	t.samples[row], t.covered[surface] = append(t.samples[row], took), true
}

func (t *timings) medianMillis(row string) float64 {
	samples := slices.Sorted(slices.Values(t.samples[row]))
	if len(samples) == 0 {
		return 0
	}
	return samples[len(samples)/2].Seconds() * 1000
}

// printTable puts the widest gaps first.
func printTable(out io.Writer, small, large *timings) {
	gap := func(row string) float64 { return large.medianMillis(row) - small.medianMillis(row) }
	rows := slices.SortedStableFunc(slices.Values(large.rows), func(a, b string) int { return cmp.Compare(gap(b), gap(a)) })
	fmt.Fprintf(out, "small: %+v\nlarge: %+v\n", small.size, large.size)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "small ms\tlarge ms\tratio\t")
	for _, row := range rows {
		fmt.Fprintf(table, "%.1f\t%.1f\t%.1f\t  %s\n", small.medianMillis(row), large.medianMillis(row), large.medianMillis(row)/small.medianMillis(row), row)
	}
	_ = table.Flush() // The figures are all that is lost.
}

func (t *timings) has(surface string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.covered[surface]
}
