package javascript

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/filegraph"
)

var configName = regexp.MustCompile(`^((jest|vite|vitest|babel|postcss).*\.(config|preset|workspace|projects)\b.*\.(json|[cm]?[jt]s)|vitest\.(workspace|projects)\.json|\.babelrc(\..*)?)$`)

// idleKeys hold paths that the tool does not load: what to measure, build or leave out.
var idleKeys = []string{
	"coverage", "collectCoverageFrom", "coveragePathIgnorePatterns", "coverageThreshold", "build",
	"include", "exclude", "testMatch", "testRegex", "testPathIgnorePatterns", "moduleFileExtensions",
}

// folderKeys hold folders in which the tool searches, so their index files are not loaded.
var folderKeys = []string{"alias", "root", "roots", "rootDir", "dir", "modulePaths", "moduleDirectories", "moduleNameMapper", "projects"}

// implicitImports are plugins with which a file uses modules that it does not import.
var implicitImports = []string{"unplugin-auto-import", "unplugin-vue-components", "unimport", "@nuxt/test-utils", "@rollup/plugin-inject"}

// scanConfig reads a configuration file without running it. Its Texts may name
// files that the tool loads, and its Types are those that may also name a folder's index.
func scanConfig(name string, content []byte) filegraph.Source {
	code, ok := tokenize(name, content)
	if !ok {
		return scan(name, content)
	}
	loaded := without(code, idleKeys)
	source := scanCode(loaded)
	source.Types = slices.Sorted(slices.Values(scanCode(without(loaded, folderKeys)).Texts))
	// A configuration imports its own tool, which it does not thereby run.
	source.Habits = filegraph.Habits{}
	if slices.ContainsFunc(loaded, func(t token) bool { return t.value == "resolver" }) {
		source.Opaque = "replaces the resolver"
	}
	for _, specifier := range source.Imports {
		if slices.Contains(implicitImports, packageName(specifier)) {
			source.Opaque = "lets files use modules without importing them"
		}
	}
	return source
}

// without drops the values of some properties.
func without(code tokens, keys []string) tokens {
	var kept tokens
	for i := 0; i < len(code); i++ {
		if kept = append(kept, code[i]); code.is(i-2, "{", ",") && code.is(i, ":") && slices.Contains(keys, code[i-1].value) {
			i = valueEnd(code, i+1) - 1
		}
	}
	return kept
}

// valueEnd finds the comma or bracket that follows the value which starts at i.
func valueEnd(code tokens, i int) int {
	for depth := 0; i < len(code) && (depth > 0 || !code.is(i, ",", ")", "]", "}")); i++ {
		if code.is(i, "(", "[", "{") {
			depth++
		} else if code.is(i, ")", "]", "}") {
			depth--
		}
	}
	return i
}

// configures reports whether a file lies where the gate's tool may look for its settings.
func (p *project) configures(name string) bool {
	return proof.Within(p.Gate.Dir, name) || proof.Within(path.Dir(name), p.Gate.Dir)
}

// configure notes what a configuration makes every test depend on.
func (p *project) configure(name string, source filegraph.Source) {
	p.configs[name] = source
	p.setUp = append(p.setUp, name)
	p.typed = p.typed || slices.ContainsFunc(slices.Concat(source.Texts, source.Imports), func(text string) bool {
		return strings.Contains(text, "ts-jest") || strings.Contains(text, "jest-preset-angular")
	})
}

// configLinks resolves the strings of a configuration. Code may have joined
// each to any folder, so one that looks like a path stands for all that end with it.
func (p *project) configLinks(name string, source filegraph.Source) filegraph.Links {
	links := filegraph.Links{Habits: source.Habits}
	for _, specifier := range source.Imports {
		if found, ok := p.resolve(name, specifier); ok {
			links.Runs = append(links.Runs, found...)
		}
	}
	dir := path.Dir(name)
	for _, text := range source.Texts {
		relative := strings.TrimPrefix(strings.TrimPrefix(text, "<rootDir>"), "/")
		found := p.file("/" + path.Join(dir, relative))
		if strings.ContainsAny(text, "./") {
			found = append(found, p.file(strings.TrimLeft(path.Clean(relative), "./"))...)
		}
		if _, loadable := slices.BinarySearch(source.Types, text); loadable && path.Clean(relative) != "." {
			found = append(found, p.file("/"+path.Join(dir, relative, "index"))...)
			for _, w := range p.workspaces[packageName(text)] {
				if w.dir != dir && packageName(text) != "" {
					found = append(found, p.fromWorkspace(w, "")...)
				}
			}
		}
		links.Runs = append(links.Runs, found...)
	}
	return links
}
