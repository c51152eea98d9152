package runner

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// workspace is what every unit of a gate starts from.
type workspace struct {
	tree, home, cache sandbox.Layers
	// pristine is the checkout that tracked files are compared with, if there is one.
	pristine string
	// objects are the git object folders that the checkout borrows.
	objects []sandbox.Mount
	// cacheSink receives what scripts write to the cache.
	cacheSink string
	// bootstrap is the folder of the bootstrap's products, if there is one.
	bootstrap string
	// fresh, in place of layers, fills a scratch folder with a tree and a home that the script writes directly.
	fresh func(scratch string) error
	// services run beside each script.
	services []sandbox.Service
	// broken is the attempt at a bootstrap or preparation that failed.
	broken *proof.Attempt
}

func (w *workspace) mounts(scratch string) ([]sandbox.Mount, error) {
	if w.fresh != nil {
		return []sandbox.Mount{
			{Target: Root, Layers: sandbox.Layers{filepath.Join(scratch, treeFolder)}, Access: sandbox.Direct},
			{Target: sandbox.Home, Layers: sandbox.Layers{filepath.Join(scratch, homeFolder)}, Access: sandbox.Direct},
		}, w.fresh(scratch)
	}
	return append([]sandbox.Mount{
		{Target: Root, Layers: w.tree, Access: sandbox.CopyOnWrite},
		{Target: sandbox.Home, Layers: w.home, Access: sandbox.CopyOnWrite},
		{Target: cacheRoot, Layers: w.cache, Access: sandbox.CopyOnWrite},
	}, w.objects...), nil
}

func (w *workspace) keepCache(exit sandbox.Exit) error {
	if w.cacheSink == "" {
		return nil
	}
	after := exit.After[cacheRoot]
	if len(after) == 1 {
		dropUnchanged(after.Top(), w.cache)
	}
	return mergeCache(after.Top(), w.cacheSink)
}

// workspace bootstraps and prepares, once for all gates that ask for the same.
// What those print is shown as the unit's.
func (g *gateRun) workspace(ctx context.Context, unit proof.Unit) (*workspace, error) {
	run := g.run
	key := g.Image + string(proof.Encode(g.Bootstrap)) + string(proof.Encode(g.Env))
	if g.Prepare != "" {
		key = folderName(key, g.Prepare, g.Dir)
	}
	run.mu.Lock()
	if run.prepared[key] == nil {
		run.prepared[key] = sync.OnceValues(func() (*workspace, error) { return g.setUp(ctx, unit) })
	}
	setUp := run.prepared[key]
	run.mu.Unlock()
	space, err := setUp()
	if err != nil || space.broken != nil {
		return space, err
	}
	served := *space
	served.services = g.services()
	return g.withWarmLayers(ctx, &served)
}

func (g *gateRun) setUp(ctx context.Context, unit proof.Unit) (*workspace, error) {
	run := g.run
	pristine := run.checkout.path(treeFolder)
	space := &workspace{
		tree: sandbox.Layers{pristine}, home: sandbox.Layers{run.scratch.path(homeFolder)}, cache: run.cache,
		pristine: pristine, objects: run.objects, cacheSink: run.cache.Top(),
	}
	if g.Bootstrap != nil {
		var err error
		if space.bootstrap, space.broken, err = g.bootstrap(ctx, unit); err != nil || space.broken != nil {
			return space, err
		}
		// The products lie under the checkout, so they can hide no tracked file.
		space.tree = sandbox.Layers{filepath.Join(space.bootstrap, treeFolder), pristine}
		space.home = sandbox.Layers{filepath.Join(space.bootstrap, homeFolder)}
	}
	return space, g.prepare(ctx, space, unit)
}

// prepare adds what the gate's preparation writes to a workspace.
func (g *gateRun) prepare(ctx context.Context, space *workspace, unit proof.Unit) error {
	if g.Prepare == "" {
		return nil
	}
	defer g.announce(Preparing)()
	call := invocation{Script: shellScript(g.Prepare), Time: max(g.Timeout, setUpTimeout)}
	done, attempt, err := g.logged(ctx, space, unit, trial{invocation: call, Command: g.Prepare})
	if err != nil {
		return err
	}
	if attempt.Outcome.Red() {
		space.broken = setUpFailure(attempt, proof.CodePrepareFailed, "`prepare`")
		done.close()
		return nil
	}
	space.tree, space.home = done.Tree, done.home
	return nil
}

func setUpFailure(attempt proof.Attempt, code proof.Code, what string) *proof.Attempt {
	attempt.Reason = proof.Reasonf(code, "%s failed: %s", what, attempt.Reason.Message)
	return &attempt
}

// furnishHome keeps go from starting its telemetry process in every sandbox.
func furnishHome(home string) error {
	return errors.Join(sandbox.Mkdir(home), sandbox.WriteFile(home, ".config/go/telemetry/mode", []byte("off"), 0o644))
}
