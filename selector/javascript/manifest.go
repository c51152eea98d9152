package javascript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/filegraph"
	"github.com/assay/assay/selector/language"
)

// maxManifestLists bounds how deep the parser of a manifest can recurse.
const maxManifestLists = 30_000

// leaves is every string in a JSON value, whatever conditions it is nested in.
type leaves []string

func (l *leaves) UnmarshalJSON(data []byte) error {
	code, _ := tokenize("", data)
	for i, t := range code {
		if t.kind == text && !code.is(i+1, ":") {
			*l = append(*l, t.value)
		}
	}
	return nil
}

// manifest is the part of a package.json or a tsconfig.json that affects resolution.
type manifest struct {
	Name                           string
	Main, Module, Browser, Exports leaves
	Imports                        map[string]leaves
	Dependencies, DevDependencies  map[string]string
	PeerDependencies               map[string]string
	OptionalDependencies           map[string]string
	Jest                           json.RawMessage
	CompilerOptions                struct {
		BaseURL string
		Paths   map[string]leaves
	}
}

// workspace is a package whose source is in the tree.
type workspace struct {
	dir     string
	entries []string
}

func isManifest(name string) bool {
	base := path.Base(name)
	return base == "package.json" || path.Ext(base) == ".json" && (strings.HasPrefix(base, "tsconfig") || strings.HasPrefix(base, "jsconfig"))
}

func (p *project) readManifest(file proof.File) error {
	content, err := p.Head.Read(file.Blob)
	if err != nil {
		return err
	}
	var m manifest
	if err := decodeManifest(content, &m); err != nil {
		// What cannot be read configures nothing, or else stops the tool too.
		if language.IsFixture(file.Path) || !proof.Within(path.Dir(file.Path), p.Gate.Dir) {
			return nil
		}
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	dir := path.Dir(file.Path)
	for _, declared := range []map[string]string{m.Dependencies, m.DevDependencies, m.PeerDependencies, m.OptionalDependencies} {
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			p.declared[name] = true
			if protocol, target, _ := strings.Cut(declared[name], ":"); protocol == "file" || protocol == "link" || protocol == "portal" {
				p.workspaces[name] = append(p.workspaces[name], workspace{dir: path.Join(dir, target)})
			}
		}
	}
	if path.Base(file.Path) == "package.json" {
		own := workspace{dir, slices.Concat(m.Main, m.Module, m.Browser, m.Exports)}
		p.packages[dir] = own
		p.workspaces[m.Name] = append(p.workspaces[m.Name], own)
	}
	p.addAliases(m.Imports, dir)
	p.addAliases(m.CompilerOptions.Paths, path.Join(dir, m.CompilerOptions.BaseURL))
	if m.CompilerOptions.BaseURL != "" {
		p.addAliases(map[string]leaves{"*": {"*"}}, path.Join(dir, m.CompilerOptions.BaseURL))
	}
	if m.Jest != nil && p.configures(file.Path) {
		p.configure(file.Path, scanConfig("jest.config.js", m.Jest))
	}
	return nil
}

func decodeManifest(content []byte, m *manifest) error {
	if len(content) > filegraph.MaxSourceBytes || bytes.Count(content, []byte("["))+bytes.Count(content, []byte("{")) > maxManifestLists {
		return fmt.Errorf("is larger than %d MiB or %d lists and objects", filegraph.MaxSourceBytes>>20, maxManifestLists)
	}
	// The newline ends a last comment, and makes a copy for Standardize to edit.
	standard, err := hujson.Standardize(slices.Concat(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\n")))
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, m)
}

// alias rewrites specifiers that start with its key in the project's table.
type alias struct {
	// wild means that the key was followed by "*" and then by suffix.
	wild    bool
	suffix  string
	dir     string
	targets []string
}

func (p *project) addAliases(patterns map[string]leaves, dir string) {
	for pattern, targets := range patterns {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		p.aliases[prefix] = append(p.aliases[prefix], alias{wild, suffix, dir, targets})
	}
}
