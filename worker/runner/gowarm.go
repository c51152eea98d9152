package runner

import (
	"bufio"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// Until a change lands, nothing that a run compiled is shared, so each would
// start cold. Warm layers hold what can be compiled without seeing the change.
// Each is a test binary, built and never run, that only imports packages.

var buildsGo = regexp.MustCompile(`\b(go (test|vet|build|run|install)|golangci-lint run|staticcheck)\b`)

// withWarmLayers adds what a gate that builds Go needs. A go gate adds its dependencies later, once it knows its packages.
func (g *gateRun) withWarmLayers(ctx context.Context, space *workspace) (*workspace, error) {
	if g.place().goIdentity == nil || g.Runner != contract.Go && !buildsGo.MatchString(strings.Join(g.Commands(), "\n")) {
		return space, nil
	}
	space, err := g.withStandardLibrary(ctx, space)
	if err != nil || g.Runner == contract.Go {
		return space, err
	}
	var everything goPackage
	everything.Name = path.Join(g.Dir, "...")
	return g.withDependencies(ctx, space, goBatch{dir: g.Dir}.with(everything))
}

// withStandardLibrary adds the part of Go's library that every test needs.
func (g *gateRun) withStandardLibrary(ctx context.Context, space *workspace) (*workspace, error) {
	key := slices.Concat(g.place().goIdentity, g.warmFlags(), g.ownVariables())
	return g.warm(ctx, space, filepath.Join(g.run.runner.config.Toolchains, folderName(key...)), func(content string) error {
		empty := g.run.scratch.path(homeFolder)
		bare := &workspace{tree: sandbox.Layers{empty}, home: sandbox.Layers{empty}, cache: sandbox.Layers{content}, cacheSink: content}
		call := g.importer(nil)
		call.Dir, call.Script = ".", "echo module warm > go.mod && "+call.Script
		return g.compileQuietly(ctx, bare, call)
	})
}

// withDependencies adds the rest of the library and the modules that a batch
// imports. The change picks their names; the compiler sees only the bootstrap's products.
func (g *gateRun) withDependencies(ctx context.Context, space *workspace, batch goBatch) (*workspace, error) {
	if g.run.runner.config.Private || space.bootstrap == "" {
		return space, nil
	}
	key := slices.Concat([]string{space.bootstrap, batch.dir}, g.warmFlags())
	return g.warm(ctx, space, g.run.namespace.path(bootstrapsFolder, folderName(key...)), func(content string) error {
		imports, err := g.outsideImports(ctx, space, batch)
		if err != nil || len(imports) == 0 {
			return err
		}
		trusted := &workspace{
			tree: sandbox.Layers{filepath.Join(space.bootstrap, treeFolder)}, home: sandbox.Layers{filepath.Join(space.bootstrap, homeFolder)},
			// The run's own layer is left out: what it holds would be missing for the next run.
			cache: space.cache[:len(space.cache)-1], cacheSink: content,
		}
		call := g.importer(imports)
		call.Dir, call.Env, call.Script = ".", batch.variables(), sandbox.Join("mkdir", "-p", "--", batch.dir)+" && "+sandbox.Join("cd", asArgument(batch.dir))+" && "+call.Script
		if err := g.compileQuietly(ctx, trusted, call); !errors.Is(err, errNotBuilt) {
			return err
		}
		return nil // What did compile is kept, and the rest would fail again.
	})
}

// warm puts a layer under a workspace's cache, building it if need be.
func (g *gateRun) warm(ctx context.Context, space *workspace, dir string, build func(content string) error) (*workspace, error) {
	defer g.announce(Compiling)()
	layer, err := g.run.buildOnce(ctx, dir, build)
	if errors.Is(err, errNotBuilt) {
		return space, nil
	}
	warmed := *space
	warmed.cache = append(sandbox.Layers{layer}, space.cache...)
	return &warmed, err
}

func (g *gateRun) warmFlags() []string {
	return contract.PickGoFlags(g.buildFlags(), func(name string) bool { return slices.Contains(portableFlags, name) })
}

// importer builds a test of a package that has nothing but imports.
func (g *gateRun) importer(imports []string) invocation {
	source := "package warm\n"
	for _, name := range imports {
		source += "import _ " + string(proof.Encode(name)) + "\n"
	}
	build := sandbox.Join(slices.Concat([]string{"go", "test", "-c", "-o", "/dev/null"}, g.warmFlags(), []string{"./assay-warm"})...)
	return invocation{
		Script: "mkdir assay-warm && cp " + exchangeRoot + "/*.go assay-warm && " + build, Time: buildAllowance,
		Files: map[string][]byte{"warm.go": []byte(source), "warm_test.go": []byte("package warm\nimport \"testing\"\nfunc Test(*testing.T) {}\n")},
	}
}

func (g *gateRun) compileQuietly(ctx context.Context, space *workspace, call invocation) error {
	done, err := g.execute(ctx, space, call)
	if err != nil {
		return err
	}
	defer done.close()
	if done.attempt().Outcome.Red() {
		return errNotBuilt
	}
	return nil
}

// outsideImports lists what the repository's packages import from the library and the module cache.
func (g *gateRun) outsideImports(ctx context.Context, space *workspace, batch goBatch) (imports []string, err error) {
	// An outside package prints its name after a plus sign, and any other its imports.
	const format = `{{if or .Standard (and .Module .Module.Version .Module.Dir (not .Module.Replace))}}{{if not .Incomplete}}+{{.ImportPath}}{{end}}{{else}}{{join .Imports " "}}{{end}}`
	words := slices.Concat([]string{"go", "list", "-e", "-deps", "-test", "-f", format}, g.buildFlags(), batch.arguments())
	alone := *space
	alone.services = nil
	done, err := g.execute(ctx, &alone, invocation{Script: sandbox.Join(words...) + " > " + exchangeRoot + "/list", Dir: batch.dir, Env: batch.variables(), Time: buildAllowance})
	if err != nil {
		return nil, err
	}
	defer done.close()
	listing, err := done.Exchange.Open("list")
	if err != nil {
		return nil, errNotBuilt
	}
	defer listing.Close()
	listed := make(map[string]bool)
	names := bufio.NewScanner(listing)
	for names.Split(bufio.ScanWords); names.Scan(); {
		listed[names.Text()] = true
	}
	if done.Status != 0 {
		return nil, errNotBuilt
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if listed["+"+name] && !strings.Contains("/"+name+"/", "/internal/") {
			imports = append(imports, name)
		}
	}
	return imports, nil
}
