package impactmap

import (
	"go/version"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
)

// Describes reports whether a recording was made under a tree's set-up.
func (g *Gate) Describes(gate contract.Gate, tree *proof.Snapshot) bool {
	return g.Setup == SetupOf(gate, tree, g.Pinned && CanPin(gate, tree))
}

// CanPin reports whether each module's own go.mod and go.sum decide what its tests link, and nothing else.
func CanPin(gate contract.Gate, tree *proof.Snapshot) bool {
	return gate.OnlyLinksModules() && !slices.ContainsFunc(tree.Files, func(file proof.File) bool {
		return path.Base(file.Path) == "go.work" || strings.HasSuffix("/"+file.Path, "/vendor/modules.txt") ||
			IsModuleFile(file.Path) && (file.Mode == proof.ModeSymlink || gate.ListedDependencies.Match(file.Path))
	})
}

// IsModuleFile reports whether a file is a go.mod or a go.sum.
func IsModuleFile(name string) bool {
	name = path.Base(name)
	return name == "go.mod" || name == "go.sum"
}

// SetupOf names what a recording depends on besides Go source and the files that tests read: the gate's
// settings, its dependencies, and code in other languages. A pinned one leaves the versions of modules to Pins.
func SetupOf(gate contract.Gate, tree *proof.Snapshot, pinned bool) proof.Digest {
	parts := []string{string(proof.Encode(contract.Gate{
		Dir: gate.Dir, Args: gate.Args, Env: gate.Env, Image: gate.Image, Prepare: gate.Prepare, Bootstrap: gate.Bootstrap,
	}))}
	for _, file := range tree.Files {
		switch name := file.Path; {
		case pinned && path.Base(name) == "go.sum":
		case pinned && path.Base(name) == "go.mod":
			parts = append(parts, name, settingsOf(tree, file))
		case IsVendored(name), !outline.IsSource(name) && (outline.IsNative(name) || path.Base(name) == "go.mod" || gate.Dependencies.Match(name)):
			parts = append(parts, name, string(file.Blob))
		}
	}
	return proof.DigestParts(parts...)
}

// oldestBehaviour is what go imitates for every earlier version, which only limits what compiles.
const oldestBehaviour = "1.20"

// settingsOf is what a go.mod says besides the versions of other modules.
func settingsOf(tree *proof.Snapshot, file proof.File) string {
	module := parseModule(tree, file)
	if module == nil {
		return string(file.Blob)
	}
	behaviour := oldestBehaviour
	if isAtLeast(module, oldestBehaviour) {
		behaviour = module.Go.Version
	}
	lines := []string{behaviour}
	add := func(words []string) {
		if !slices.Contains([]string{"go", "require", "exclude", "retract", "tool"}, words[0]) {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	for _, statement := range module.Syntax.Stmt {
		switch statement := statement.(type) {
		case *modfile.Line:
			add(statement.Token)
		case *modfile.LineBlock:
			for _, line := range statement.Line {
				add(slices.Concat(statement.Token, line.Token))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// parseModule is nil for a file that go would refuse.
func parseModule(tree *proof.Snapshot, file proof.File) *modfile.File {
	content, err := tree.Read(file.Blob)
	if err != nil {
		return nil
	}
	module, _ := modfile.Parse(file.Path, content, nil)
	return module
}

func isAtLeast(module *modfile.File, goVersion string) bool {
	return module.Go != nil && version.Compare("go"+module.Go.Version, "go"+goVersion) >= 0
}

// IsVendored reports whether a file belongs to a package below a vendor folder.
// Such packages have no outline.
func IsVendored(name string) bool {
	rest, ok := strings.CutPrefix(name, "vendor/")
	if !ok {
		_, rest, ok = strings.Cut(name, "/vendor/")
	}
	return ok && strings.Contains(rest, "/")
}
