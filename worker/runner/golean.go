package runner

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/worker/sandbox"
)

// deadFrom makes the rest of a function dead code, which the compiler and vet
// check as before, and for which no machine code is made or linked.
const deadFrom = "if 0 == 0 { return };"

// leanFolder is what the compiler's messages put before the path of a rewritten file.
var leanFolder = regexp.MustCompile(`(\.\./|/assay/)+io/lean/`)

var testName = regexp.MustCompile(`\b(Test|Example|Fuzz|Benchmark)\w*`)

// leanOverlay is go's overlay, as files of the exchange folder, in which the
// Lean packages' tests that will not run are dead code. It is empty if there are none.
func (g *gateRun) leanOverlay(tree sandbox.Layers, packages []goPackage) (map[string][]byte, error) {
	files, replace := map[string][]byte{}, map[string]string{}
	packages = slices.DeleteFunc(slices.Clone(packages), func(p goPackage) bool { return !p.Lean || len(p.Only) == 0 && !p.CompileOnly })
	var dirs []string
	for _, p := range packages {
		dirs = append(dirs, p.Name)
	}
	commit, err := g.run.Repo.Commit(g.run.Commit)
	if err != nil {
		return nil, err
	}
	folders, err := g.run.Repo.FilesIn(commit.Tree, dirs)
	if err != nil {
		return nil, err
	}
	for _, p := range packages {
		for _, source := range leanSources(tree, folders[p.Name], p) {
			// vet goes by the name of the overlay's file.
			name := path.Join("lean", source.path)
			files[name], replace[path.Join(Root, source.path)] = source.content, path.Join(exchangeRoot, name)
		}
	}
	if len(files) > 0 {
		files["lean.json"] = proof.Encode(struct{ Replace map[string]string }{replace})
	}
	return files, nil
}

type testSource struct {
	path    string
	content []byte
	syntax  *ast.File
}

// leanSources rewrites a package's test files. It leaves all alone if go would find fault with one.
func leanSources(tree sandbox.Layers, names []string, p goPackage) (rewritten []testSource) {
	var sources []testSource
	positions, named := token.NewFileSet(), make(map[string]int)
	for _, selected := range p.Only {
		named[selected]++
	}
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") || !outline.IsSource(name) {
			continue
		}
		source, err := readTestSource(tree, positions, name)
		if err != nil {
			return nil
		}
		countTestNames(source.syntax, named)
		sources = append(sources, source)
	}
	for _, source := range sources {
		var lean []byte
		done := 0
		for _, decl := range source.syntax.Decls {
			if function, ok := decl.(*ast.FuncDecl); ok && isUnused(function, named) {
				body := positions.PositionFor(function.Body.Lbrace, false).Offset + 1
				lean, done = append(append(lean, source.content[done:body]...), deadFrom...), body
			}
		}
		if done > 0 {
			rewritten = append(rewritten, testSource{path: source.path, content: append(lean, source.content[done:]...)})
		}
	}
	return rewritten
}

func readTestSource(tree sandbox.Layers, positions *token.FileSet, name string) (source testSource, err error) {
	file, err := tree.Open(name)
	if err != nil {
		return source, err
	}
	defer file.Close()
	if source.content, err = io.ReadAll(file); err != nil {
		return source, err
	}
	source.path = name
	source.syntax, err = parser.ParseFile(positions, name, source.content, parser.SkipObjectResolution)
	return source, err
}

// countTestNames counts the names in strings too, by which a test may start another in a process of its own.
func countTestNames(file *ast.File, named map[string]int) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.Ident:
			named[node.Name]++
		case *ast.BasicLit:
			for _, name := range testName.FindAllString(node.Value, -1) {
				named[name]++
			}
		}
	}
}

// isUnused reports whether a function is a test or a benchmark that nothing names but its declaration.
func isUnused(function *ast.FuncDecl, named map[string]int) bool {
	name := function.Name.Name
	isBenchmark := function.Recv == nil && strings.HasPrefix(name, "Benchmark")
	return (outline.IsTest(function) || isBenchmark) && named[name] == 1 && function.Body != nil && function.Type.Results == nil
}
