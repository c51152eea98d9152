package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// setUpTimeout is the least time that a bootstrap or a preparation gets, as a gate's timeout is meant for a unit.
const setUpTimeout = 30 * time.Minute

const (
	bootstrapsFolder = "bootstraps"
	treeFolder       = "tree"
	homeFolder       = "home"
)

// bootstrap returns a folder with the tree and the home that the gate's
// bootstrap left, or the attempt at which it failed. Failures are not kept.
func (g *gateRun) bootstrap(ctx context.Context, unit proof.Unit) (products string, broken *proof.Attempt, err error) {
	defer g.announce(Bootstrapping)()
	inputs, err := g.run.visibleFiles()
	if err != nil {
		return "", nil, err
	}
	inputs = slices.DeleteFunc(inputs, func(file proof.File) bool {
		return file.Mode == proof.ModeSubmodule || !g.Bootstrap.Inputs.Match(file.Path)
	})
	key := append([]string{g.Bootstrap.Run, g.Bootstrap.Dir, g.Image, string(g.run.host.environment.Digest()), string(proof.Encode(g.place().tools))}, g.ownVariables()...)
	for _, file := range inputs {
		key = append(key, file.Path, string(file.Blob), fmt.Sprint(file.Mode))
	}
	products, err = g.run.buildOnce(ctx, g.run.namespace.path(bootstrapsFolder, folderName(key...)), func(content string) error {
		for range g.tries() {
			attempt, err := g.tryBootstrap(ctx, unit, inputs, content)
			if err != nil || attempt.Outcome.Green() {
				broken = nil
				return err
			}
			if broken = setUpFailure(attempt, proof.CodeBootstrapFailed, "the bootstrap"); attempt.Outcome == proof.TimedOut {
				break
			}
		}
		return errNotBuilt
	})
	if errors.Is(err, errNotBuilt) {
		err = nil
	}
	return products, broken, err
}

func (g *gateRun) tryBootstrap(ctx context.Context, unit proof.Unit, inputs []proof.File, content string) (proof.Attempt, error) {
	relay, err := startRelay(g.run.runner.registries)
	if err != nil {
		return proof.Attempt{}, err
	}
	defer relay.close()
	space := &workspace{fresh: func(scratch string) error {
		tree := filepath.Join(scratch, treeFolder)
		err := errors.Join(furnishHome(filepath.Join(scratch, homeFolder)), os.MkdirAll(filepath.Join(tree, g.Bootstrap.Dir), 0o755))
		for _, file := range inputs {
			copied := filepath.Join(tree, file.Path)
			err = errors.Join(err, copyFile(g.run.checkout.path(treeFolder, file.Path), copied), relay.rewriteFile(copied))
		}
		return errors.Join(err, sandbox.PresentAll(tree))
	}}
	access := networkAccess(ctx, g.place().tools, g.run.runner.config.Private)
	call := invocation{
		Script: shellScript(relay.rewrite(g.Bootstrap.Run)), Dir: g.Bootstrap.Dir, Time: max(g.Timeout, setUpTimeout), network: true,
		Env: relay.route(append(access.env, g.ownVariables()...)), Mounts: access.mounts,
	}
	done, attempt, err := g.logged(ctx, space, unit, trial{invocation: call, Command: g.Bootstrap.Run})
	if err != nil {
		return attempt, err
	}
	defer done.close()
	if attempt.Outcome.Red() {
		return attempt, nil
	}
	// A .git of the bootstrap's making would show through the checkout's.
	return attempt, errors.Join(
		sandbox.Remove(filepath.Join(done.Tree.Top(), ".git")),
		os.Rename(done.Tree.Top(), filepath.Join(content, treeFolder)), os.Rename(done.home.Top(), filepath.Join(content, homeFolder)),
	)
}

// copyFile copies a file or a link, making its folders.
func copyFile(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	destination, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = destination.ReadFrom(source)
	return errors.Join(err, destination.Close())
}
