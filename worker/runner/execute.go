package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// Where things are in every sandbox. Build caches depend on these staying put.
const (
	// Root is the checkout.
	Root = "/assay/src"
	// exchangeRoot holds the files that Assay hands to a script and takes back.
	exchangeRoot = "/assay/io"
	cacheRoot    = "/assay/cache"
)

// errEnough stops a script early, and still has what it did examined.
var errEnough = errors.New("the script was stopped")

// invocation is one script for a sandbox of a gate.
type invocation struct {
	Script string
	// Dir is the working folder, from the repository's root; the gate's by default.
	Dir string
	Env []string
	// Files appear in exchangeRoot, where the script may write too.
	Files  map[string][]byte
	Mounts []sandbox.Mount
	Time   time.Duration
	// Output receives both streams, unless Stdout takes the first.
	Output, Stdout io.Writer
	network        bool
	// furnish, if set, adds to the host's exchange folder what is not a file.
	furnish func(exchange string)
}

// execution is what a script did. Its files last until it is closed.
type execution struct {
	Status int
	// Fault is a limit that the script broke, a tracked file that it modified, or a service that it lacked.
	Fault proof.Reason
	// Modified says that it modified a tracked file, even if Fault is a limit.
	Modified bool
	// Stopped says that the script was ended with errEnough.
	Stopped bool
	Took    time.Duration
	// Excerpt is the telling part of the log, if it had one.
	Excerpt string
	// Tree is the checkout, and Exchange is exchangeRoot, as the script left them.
	Tree, Exchange sandbox.Layers

	home    sandbox.Layers
	scratch string
}

// execute runs a script on a workspace, which it leaves unchanged.
func (g *gateRun) execute(ctx context.Context, space *workspace, call invocation) (_ *execution, err error) {
	scratch, err := os.MkdirTemp(g.run.scratch.dir, "")
	if err != nil {
		return nil, err
	}
	exchange := filepath.Join(scratch, "io")
	done := &execution{scratch: scratch, Exchange: sandbox.Layers{exchange}}
	defer func() {
		if err != nil {
			done.close()
		}
	}()
	mounts, err := space.mounts(scratch)
	err = errors.Join(err, sandbox.Mkdir(exchange))
	for name, content := range call.Files {
		err = errors.Join(err, sandbox.WriteFile(exchange, name, content, 0o644))
	}
	if err != nil {
		return nil, err
	}
	if call.furnish != nil {
		call.furnish(exchange)
	}

	began := time.Now()
	exit, err := g.place().run(ctx, sandbox.Spec{
		Script: call.Script, Dir: path.Join(Root, cmp.Or(call.Dir, g.Dir)), Env: append(g.variables(), call.Env...),
		Mounts: slices.Concat(mounts, call.Mounts, []sandbox.Mount{{Target: exchangeRoot, Layers: done.Exchange, Access: sandbox.Direct}}),
		Tools:  g.place().tools, Services: space.services, Network: call.network, Scratch: scratch, Output: call.Output, Stdout: call.Stdout,
		Limits: sandbox.Limits{Time: call.Time, Memory: int64(g.Limits.Memory), Processes: g.Limits.Processes, Disk: int64(g.Limits.Disk)},
	})
	if err != nil {
		return nil, err
	}
	done.Status, done.Took, done.Tree, done.home = exit.Status, time.Since(began), exit.After[Root], exit.After[sandbox.Home]
	done.Fault, done.Stopped = g.limitReason(exit.Exceeded, call.Time), exit.Cancelled
	if exit.FailedService != "" {
		done.Fault = proof.Reasonf(proof.CodeServiceFailed, "the service %s did not become ready", exit.FailedService)
	}
	if exit.Cancelled && !errors.Is(context.Cause(ctx), errEnough) {
		// What a cancelled build had finished still serves the next run.
		return nil, errors.Join(context.Cause(ctx), space.keepCache(exit))
	}
	if exit.Exceeded == sandbox.DiskLimit {
		return done, nil
	}
	if space.pristine != "" {
		modified, err := modifiedFiles(space.pristine, done.Tree)
		if err != nil {
			return nil, err
		}
		done.Fault, done.Modified = cmp.Or(done.Fault, modified), modified.Code != ""
	}
	return done, space.keepCache(exit)
}

func (e *execution) close() {
	_ = sandbox.Remove(e.scratch) // The run's folder goes as a whole later.
}

// attempt is the verdict that the sandbox alone supports.
func (e *execution) attempt() proof.Attempt {
	const notExecutable, notFound = 126, 127
	attempt := proof.Attempt{Outcome: proof.Failed, Reason: e.Fault, Millis: e.Took.Milliseconds()}
	switch {
	case e.Fault.Code == proof.CodeTimeLimit:
		attempt.Outcome = proof.TimedOut
	case e.Fault.Code != "":
	case e.Status == 0:
		attempt.Outcome = proof.Passed
	case e.Status == notExecutable || e.Status == notFound:
		attempt.Reason = proof.Reasonf(proof.CodeCommandMissing, "a command is missing or cannot be run (status %d): %s", e.Status, lastLine(e.Excerpt))
	default:
		attempt.Reason = proof.Reasonf(proof.CodeTestFailed, "exited with status %d", e.Status)
	}
	return attempt
}

func (g *gateRun) limitReason(limit sandbox.Limit, allowed time.Duration) proof.Reason {
	switch limit {
	case sandbox.TimeLimit:
		return proof.Reasonf(proof.CodeTimeLimit, "timed out after %s (the gate's `timeout`)", allowed)
	case sandbox.MemoryLimit:
		return proof.Reasonf(proof.CodeMemoryLimit, "used more than %s of memory (the gate's `limits.memory`)", humanize.IBytes(uint64(g.Limits.Memory)))
	case sandbox.ProcessLimit:
		return proof.Reasonf(proof.CodeProcessLimit, "had more than %d processes and threads (the gate's `limits.processes`)", g.Limits.Processes)
	case sandbox.DiskLimit:
		return proof.Reasonf(proof.CodeDiskLimit, "filled the disk, or wrote more than %s (the gate's `limits.disk`)", humanize.IBytes(uint64(g.Limits.Disk)))
	}
	return proof.Reason{}
}

func (g *gateRun) logLimit() proof.Reason {
	return proof.Reasonf(proof.CodeLogLimit, "printed more than %s (the gate's `limits.log`)", humanize.IBytes(uint64(g.Limits.Log)))
}
