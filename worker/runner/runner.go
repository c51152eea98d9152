// Package runner turns a plan into a result. Local runs, sanity runs, shards
// and probes are this one runner given different plans. It holds no signing
// key and no connection to a hub, and runs repository code only in a sandbox.
//
// Several processes may share a runner's folder: what is in use there is locked.
package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

const (
	defaultJobs       = 2
	defaultCacheBytes = 10 << 30
)

// Config says where a runner keeps its checkouts and caches.
type Config struct {
	Dir string
	// Private keeps every run's cache writes, apart from the caches that signed runs read.
	Private bool
	// Toolchains holds compiled standard libraries. No repository has a say in
	// them, so runners may share it. It is a folder of Dir by default.
	Toolchains string
	// CacheBytes bounds each namespace's build cache, and its bootstraps. The default is 10 GiB.
	CacheBytes int64
}

// Runner runs plans. It is safe for concurrent use.
type Runner struct {
	config     Config
	registries []registry
	engine     func() (*sandbox.Engine, error)
}

// Request is a plan and what to run it on.
type Request struct {
	// Repo holds Commit, and is only read.
	Repo   *git.Repo
	Commit proof.Commit
	// External supplies submodules and LFS files. By default they come from Repo's working tree.
	External External
	// Namespace separates repositories: they share no cache and no checkout.
	Namespace string
	Contract  *contract.Contract
	// Plan's steps start in their order, but for canaries, which go first, and last steps.
	Plan proof.Plan
	// Jobs is how many sandboxes run at once, two by default.
	Jobs int
	// Slot, if set, is held around the work of every unit that is not a canary.
	Slot func(context.Context) (release func(), err error)
	// Attempts is the most tries of a red unit; zero is the gate's retries and one.
	Attempts int
	// KeepGoing lets the rest run after a red unit, unless that is a canary.
	KeepGoing bool
	// Output, if set, is a folder that receives each log and artifact, named by its digest's hex.
	Output string
	// Inputs are earlier shards whose artifacts, already in Output, the last steps see.
	Inputs []proof.UnitResult
	// Hold keeps the run's cache writes under this name, for Share or Discard.
	Hold string
	// Progress, if set, is called for one event at a time.
	Progress func(Event)
}

// Event is news of a unit. The result has the last word: a Go package that was
// final starts again if its batch turns out to have modified tracked files.
type Event struct {
	Unit    proof.Unit
	Started bool
	// Output is a piece of the live log, valid only during the call.
	Output []byte
	// Attempt is a try that ended, and Final says that no other follows.
	Attempt *proof.Attempt
	Final   bool
	// Doubt says why a run of some of the unit's tests settled nothing. All of them run next.
	Doubt string
	// Chore is what the unit's gate now does while none of its units runs. Idle ends it.
	Chore Chore
}

// Chore is slow work that a gate's units wait for.
type Chore string

// The chores.
const (
	Bootstrapping Chore = "bootstrapping"
	Preparing     Chore = "preparing"
	Compiling     Chore = "compiling"
	Recording     Chore = "recording"
	Idle          Chore = "idle"
)

// New prepares a runner's folder. It does not look for a sandbox: SelfTest does.
func New(_ context.Context, config Config) (*Runner, error) {
	config.Toolchains = cmp.Or(config.Toolchains, filepath.Join(config.Dir, "toolchains"))
	config.CacheBytes = cmp.Or(config.CacheBytes, defaultCacheBytes)
	for _, dir := range []*string{&config.Dir, &config.Toolchains} {
		var err error
		if *dir, err = filepath.Abs(*dir); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(*dir, 0o700); err != nil {
			return nil, err
		}
	}
	registries, err := parseRegistries(os.Getenv(registriesVariable))
	if err != nil {
		return nil, err
	}
	engine := sync.OnceValues(func() (*sandbox.Engine, error) { return sandbox.NewEngine(config.Dir) })
	return &Runner{config: config, registries: registries, engine: engine}, nil
}

// SelfTest runs a script of Assay's own in bubblewrap, so no change can make it
// fail. On a machine without bubblewrap, it asks the container engine instead.
func (r *Runner) SelfTest(ctx context.Context) error {
	scratch, err := r.scratch(ctx)
	if err != nil {
		return err
	}
	defer scratch.remove()
	if _, absent := sandbox.Locate(); absent != nil {
		engine, err := r.engine()
		if err == nil {
			err = engine.Check(ctx, scratch.dir)
		}
		if err != nil {
			return errors.Join(absent, err)
		}
		return engine.Sweep(ctx)
	}
	box, err := r.bubblewrap(ctx)
	if err != nil {
		return err
	}
	return box.Check(ctx, scratch.dir)
}

// Run runs a plan. An error means that it could not be run, and blames no change.
func (r *Runner) Run(ctx context.Context, request Request) (proof.Result, error) {
	run, err := r.open(ctx, request)
	if err != nil {
		return proof.Result{}, err
	}
	defer run.close()
	if err := run.all(ctx); err != nil {
		return proof.Result{}, err
	}
	return proof.Result{Environment: run.host.environment, Units: run.results}, run.holdCache()
}

// The folders of Config.Dir.
const (
	runsFolder       = "runs"
	holdsFolder      = "holds"
	memoFolder       = "memo"
	namespacesFolder = "namespaces"
)

func (r *Runner) path(names ...string) string {
	return filepath.Join(r.config.Dir, filepath.Join(names...))
}

// folderName names a folder for any list of texts.
func folderName(parts ...string) string { return proof.DigestParts(parts...).Hex()[:32] }
