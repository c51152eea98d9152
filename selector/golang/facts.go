package golang

import (
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// factsKind must change whenever extractFacts gives different answers.
const factsKind = "go/4"

// facts is what the import graph needs of a file. Each string starts with its kind.
type facts []string

const (
	factImport = 'i'
	factEmbed  = 'e'
	factTest   = 't'
	// factMain marks a program, or tests with a TestMain.
	factMain = 'm'
	// factPath is a string literal that may name a file or a folder.
	factPath = 'p'
	// factSpawns marks code that starts a process or loads Go packages.
	factSpawns = 's'
	// factRoams marks code that finds folders without naming them.
	factRoams = 'r'
	// factMerges marks a dot import, under which a new name in another package can clash.
	factMerges = 'd'
)

func (f facts) all(kind byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, fact := range f {
			if fact[0] == kind && !yield(fact[1:]) {
				return
			}
		}
	}
}

func (f facts) has(kind byte) bool {
	return slices.ContainsFunc(f, func(fact string) bool { return fact[0] == kind })
}

func factsOf(q language.Query, tree *proof.Snapshot, file proof.File) (facts, error) {
	file, err := outline.Follow(tree, file)
	if err != nil {
		return nil, err
	}
	return q.Facts.Of(factsKind, tree, file, extractFacts)
}

// launchers are packages that run the go command or other programs for their caller.
var launchers = []string{
	"go/build", "go/importer", "plugin", "golang.org/x/tools/go/packages", "golang.org/x/tools/go/analysis/analysistest",
	"golang.org/x/tools/go/loader", "golang.org/x/sys/execabs", "github.com/rogpeppe/go-internal/testscript", "rsc.io/script",
	"github.com/onsi/gomega/gexec", "gotest.tools/v3/icmd", "github.com/magefile/mage/sh", "github.com/google/go-cmdtest",
	"github.com/testcontainers/testcontainers-go",
}

var (
	spawnCalls = []string{"os/exec.Command", "os/exec.CommandContext", "os/exec.Cmd", "os.StartProcess", "syscall.Exec", "syscall.ForkExec", "syscall.StartProcess"}
	// fileCalls take a path, whatever package they come from; listCalls reach files that they do not name.
	fileCalls = []string{"Open", "OpenFile", "ReadFile", "Stat", "Lstat", "Join", "Abs", "FromSlash", "ParseFile", "ParseFiles", "Chdir"}
	listCalls = []string{"ReadDir", "Walk", "WalkDir", "Glob", "DirFS", "OpenRoot", "ParseDir", "ParseGlob"}
	pathLike  = regexp.MustCompile(`^[^\s"'<>|{}():,;=]{1,200}$`)
	fileLike  = regexp.MustCompile(`\.[A-Za-z*]\w{0,7}$|(^|/)\.\.(/|$)|testdata`)
)

// scanner collects one file's facts.
type scanner struct {
	facts   []string
	imports map[string]string
	// words are literals that count as paths only if the file lists a folder.
	words                  []string
	lists, locates, climbs bool
}

// extractFacts makes what it can of a file that does not parse: its package
// will fail to build whatever else is selected.
func extractFacts(content []byte) []string {
	file, _ := parser.ParseFile(token.NewFileSet(), "", content, parser.ParseComments|parser.SkipObjectResolution)
	s := &scanner{imports: outline.Imports(file)}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		s.add(factImport, importPath)
		merges := spec.Name != nil && spec.Name.Name == "."
		if merges {
			s.add(factMerges, "")
		}
		if slices.Contains(launchers, importPath) || importPath == "os/exec" && merges {
			s.add(factSpawns, "")
		}
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			for _, pattern := range outline.EmbedPatterns(comment.Text) {
				s.add(factEmbed, pattern)
			}
		}
	}
	for _, decl := range file.Decls {
		if function, ok := decl.(*ast.FuncDecl); ok && outline.IsTest(function) {
			s.add(factTest, function.Name.Name)
		} else if ok && function.Recv == nil && (function.Name.Name == "main" || function.Name.Name == "TestMain") {
			s.add(factMain, "")
		}
		ast.Inspect(decl, s.visit)
	}
	if s.locates && s.climbs {
		s.add(factRoams, "")
	}
	for _, word := range s.words {
		if s.lists || fileLike.MatchString(word) {
			s.add(factPath, word)
		}
	}
	slices.Sort(s.facts)
	return slices.Compact(s.facts)
}

func (s *scanner) add(kind byte, text string) { s.facts = append(s.facts, string(kind)+text) }

// qualified spells pkg.Name with the package's import path, and is empty for anything else.
func (s *scanner) qualified(expr ast.Expr) string {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		if name, ok := selector.X.(*ast.Ident); ok && s.imports[name.Name] != "" {
			return s.imports[name.Name] + "." + selector.Sel.Name
		}
	}
	return ""
}

func (s *scanner) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.ImportSpec:
		return false
	case *ast.BasicLit:
		if text, ok := stringOf(node); ok && pathLike.MatchString(text) {
			s.words = append(s.words, text)
		}
	case *ast.BinaryExpr:
		// Code that compares a string with ".." is checking a path, not climbing one.
		if text, _ := stringOf(node.Y); strings.Trim(text, "./") == "" && (node.Op == token.EQL || node.Op == token.NEQ) && text != "" {
			ast.Inspect(node.X, s.visit)
			return false
		}
	case *ast.SelectorExpr:
		switch name := s.qualified(node); {
		case slices.Contains(spawnCalls, name):
			s.add(factSpawns, "")
		case name == "runtime.Caller", name == "os.Getwd", name == "path/filepath.Abs":
			s.locates = true
		case name == "path/filepath.Dir", name == "path.Dir", name == "path/filepath.Split", name == "path.Split":
			s.climbs = true
		}
	case *ast.CallExpr:
		return s.visitCall(node)
	}
	return true
}

func (s *scanner) visitCall(call *ast.CallExpr) bool {
	selector, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return true
	}
	name := s.qualified(selector)
	isText := strings.HasPrefix(name, "strings.") || strings.HasPrefix(name, "bytes.")
	lists := slices.Contains(listCalls, selector.Sel.Name)
	if !isText && !lists && !slices.Contains(fileCalls, selector.Sel.Name) {
		return true
	}
	s.lists = s.lists || lists
	ast.Inspect(call.Fun, s.visit)
	joined := ""
	flush := func() {
		if joined != "" {
			s.add(factPath, joined)
		}
		joined = ""
	}
	for _, arg := range call.Args {
		text, literal := stringOf(arg)
		switch {
		case !literal:
			flush()
			ast.Inspect(arg, s.visit)
		case isText && strings.Trim(text, `./\`) == "":
		case isText:
			s.visit(arg)
		case selector.Sel.Name == "Join":
			joined = path.Join(joined, text)
		default:
			s.add(factPath, text)
		}
	}
	flush()
	return false
}

func stringOf(expr ast.Expr) (string, bool) {
	literal, ok := expr.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	text, err := strconv.Unquote(literal.Value)
	return text, err == nil
}
