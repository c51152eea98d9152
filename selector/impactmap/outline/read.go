package outline

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/assay/assay/internal/proof"
)

// revision rises whenever the same source would get another outline. An earlier
// map's outlines are then compared with today's, as those of edited code are.
const revision = "3"

// Fingerprint names a folder's Go files and what these patterns embed.
func Fingerprint(tree *proof.Snapshot, dir string, sources []proof.File, embeds []string) (proof.Digest, error) {
	parts := append(embedded(tree, dir, embeds), revision)
	for _, source := range sources {
		file, err := Follow(tree, source)
		if err != nil {
			return "", err
		}
		parts = append(parts, source.Path, string(file.Blob))
	}
	return proof.DigestParts(parts...), nil
}

func embedded(tree *proof.Snapshot, dir string, patterns []string) []string {
	if len(patterns) == 0 {
		return nil
	}
	var parts []string
	for _, file := range Below(tree, dir) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return Embeds(pattern, strings.TrimPrefix(file.Path, dir+"/")) }) {
			parts = append(parts, file.Path, string(file.Blob))
		}
	}
	return parts
}

// Read outlines the Go files of one folder.
func Read(tree *proof.Snapshot, dir string, sources []proof.File) (*Package, error) {
	p := &Package{}
	for _, source := range sources {
		file, err := Follow(tree, source)
		if err != nil {
			return nil, err
		}
		content, err := tree.Read(file.Blob)
		if err != nil {
			return nil, err
		}
		p.parse(source.Path, content, func(patterns []string) []string { return embedded(tree, dir, patterns) })
	}
	for _, list := range []*[]string{&p.Embeds, &p.Imports, &p.TestImports, &p.InterfaceMethods} {
		*list = sortedSet(*list)
	}
	p.Native = slices.Contains(p.Imports, "C") || slices.ContainsFunc(Below(tree, dir), func(file proof.File) bool {
		return path.Ext(file.Path) == ".s" && path.Dir(file.Path) == dir
	})
	p.settle()
	var err error
	p.Source, err = Fingerprint(tree, dir, sources, p.Embeds)
	return p, err
}

// settle does what needs the whole package: it finds the initialisers that have
// effects, and gives each declaration a key of its own.
func (p *Package) settle() {
	declared := make(map[string]Kind)
	for _, decl := range p.Decls {
		for _, name := range decl.Names {
			if decl.Kind != Method && declared[name] != Func && declared[name] != Var {
				declared[name] = decl.Kind
			}
		}
	}
	acts := sync.OnceValue(p.actors)
	seen := make(map[string]int)
	for _, file := range p.Files {
		effects := 0
		for _, decl := range file.Decls {
			if decl.Kind == Var && slices.ContainsFunc(decl.calls, func(callee string) bool { return !isPure(callee, declared[callee]) }) {
				if decl.Computed = !acts()[decl]; !decl.Computed {
					decl.Kind, decl.Aloof = Effect, decl.isAloof(declared)
				}
			} else if decl.Kind == Var && slices.ContainsFunc(decl.calls, pureCalls.MatchString) {
				// A library may call back, as fmt does for a String method.
				decl.Computed = !decl.isAloof(declared)
			}
			if decl.Kind == Effect {
				decl.Place += fmt.Sprintf("@%s#%d", path.Base(file.Path), effects)
				effects++
			}
			key := decl.Key()
			if seen[key]++; seen[key] > 1 {
				decl.Place += fmt.Sprintf("#%d", seen[key])
			}
		}
	}
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
