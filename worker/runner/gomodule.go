package runner

import (
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

// goBatch is packages that one go command can take.
type goBatch struct {
	// dir is where go runs, from the repository's root.
	dir string
	// alone turns off a workspace that leaves the module out.
	alone    bool
	packages []goPackage
}

type goPackage struct {
	proof.Step
	importPath string
	// unjudged marks an attempt that must be made again with no tap.
	unjudged bool
}

// whole is all of a package's tests, in one process.
func (p goPackage) whole() goPackage {
	p.Selection, p.Aside = proof.Selection{}, nil
	return p
}

// with is the same command for other packages.
func (b goBatch) with(packages ...goPackage) goBatch {
	b.packages = packages
	return b
}

// argument names a package from the batch's folder.
func (b goBatch) argument(p goPackage) string {
	name, _ := filepath.Rel(b.dir, p.Name) // Both are relative to the root.
	if name == "." || strings.HasPrefix(name, "../") {
		return name
	}
	return "./" + name
}

func (b goBatch) arguments() (names []string) {
	for _, p := range b.packages {
		names = append(names, b.argument(p))
	}
	return names
}

func (b goBatch) variables() []string {
	if b.alone {
		return []string{"GOWORK=off"}
	}
	return nil
}

// shown is a go command as a person would type it at the repository's root.
func (b goBatch) shown(words []string) string {
	return inFolder(b.dir, strings.Join(append(b.variables(), sandbox.Join(words...)), " "))
}

// maxBatch keeps a command line short.
const maxBatch = 1000

// goBatches groups packages by workspace or module, in their order. It reads
// go.mod and go.work itself, which is far quicker than asking go.
func (g *gateRun) goBatches(tree sandbox.Layers, steps []proof.Step) (batches []goBatch) {
	type place struct {
		dir   string
		alone bool
	}
	files := upwardFiles{tree: tree, read: make(map[string][]byte)}
	open := make(map[place]int)
	for _, step := range steps {
		moduleDir, goMod := files.nearest(step.Name, "go.mod")
		inside, _ := filepath.Rel(moduleDir, step.Name)
		at := place{dir: moduleDir}
		if workDir, goWork := files.nearest(moduleDir, "go.work"); goWork != nil && g.Env["GOWORK"] != "off" {
			if at.alone = !workspaceUses(workDir, goWork, moduleDir); !at.alone {
				at.dir = workDir
			}
		}
		if at.dir == "." || strings.HasPrefix(g.Dir, at.dir+"/") {
			if nearest, _ := files.nearest(g.Dir, "go.mod"); nearest == moduleDir {
				at.dir = g.Dir
			}
		}
		i, ok := open[at]
		if !ok || len(batches[i].packages) == maxBatch {
			i, open[at] = len(batches), len(batches)
			batches = append(batches, goBatch{dir: at.dir, alone: at.alone})
		}
		batches[i].packages = append(batches[i].packages, goPackage{Step: step, importPath: path.Join(modfile.ModulePath(goMod), inside)})
	}
	return batches
}

// workspaceUses is true too of a go.work that does not parse, so that go reports it.
func workspaceUses(workDir string, goWork []byte, moduleDir string) bool {
	work, err := modfile.ParseWork("go.work", goWork, nil)
	return err != nil || slices.ContainsFunc(work.Use, func(use *modfile.Use) bool { return path.Join(workDir, use.Path) == moduleDir })
}

// upwardFiles finds files in the folders above a path, reading each once.
type upwardFiles struct {
	tree sandbox.Layers
	read map[string][]byte
}

// nearest returns the root and nil if there is no such file.
func (u upwardFiles) nearest(dir, name string) (string, []byte) {
	const maxBytes = 16 << 20
	for ; ; dir = path.Dir(dir) {
		file := path.Join(dir, name)
		content, known := u.read[file]
		if !known {
			if opened, err := u.tree.Open(file); err == nil {
				content, _ = io.ReadAll(io.LimitReader(opened, maxBytes)) // go reports a file that it cannot read.
				opened.Close()
			}
			u.read[file] = content
		}
		if content != nil || dir == path.Dir(dir) {
			return dir, content
		}
	}
}

// goArguments splits the gate's args into flags for go, and those from -args on.
func (g *gateRun) goArguments() (flags, forTests []string) {
	if i := slices.Index(g.Args, "-args"); i >= 0 {
		return g.Args[:i:i], g.Args[i:]
	}
	return slices.Clip(g.Args), nil
}

// buildFlags picks the gate's flags that `go build` has too.
func (g *gateRun) buildFlags() []string {
	flags, _ := g.goArguments()
	return contract.PickGoFlags(flags, func(name string) bool {
		return slices.Contains(portableFlags, name) || slices.Contains(otherBuildFlags, name)
	})
}

var (
	// portableFlags affect compiling, and name nothing in the repository.
	portableFlags   = []string{"race", "msan", "asan", "trimpath", "tags", "gcflags"}
	otherBuildFlags = []string{"buildvcs", "linkshared", "asmflags", "ldflags", "mod", "modfile", "pgo", "compiler", "toolexec", "buildmode"}
)
