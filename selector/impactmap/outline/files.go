package outline

import (
	"fmt"
	"go/ast"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/assay/assay/internal/proof"
)

const maxLinkHops = 8

// Follow returns the file that a symbolic link leads to. Any other file is itself.
func Follow(tree *proof.Snapshot, file proof.File) (proof.File, error) {
	link := file.Path
	for hop := 0; file.Mode == proof.ModeSymlink; hop++ {
		target, err := tree.Read(file.Blob)
		if err != nil {
			return file, err
		}
		next, ok := tree.Find(path.Join(path.Dir(file.Path), string(target)))
		if !ok || hop == maxLinkHops {
			return file, fmt.Errorf("the link %s leads to no file of the repository", link)
		}
		file = next
	}
	return file, nil
}

var nativeExtensions = strings.Fields(".c .h .cc .cpp .cxx .hh .hpp .hxx .m .s .S .sx .f .F .for .f90 .inc .swig .swigcxx .syso")

// IsNative reports whether the go command hands a file to an assembler, a C compiler or the linker.
func IsNative(name string) bool { return slices.Contains(nativeExtensions, path.Ext(name)) }

// Embeds reports whether a go:embed pattern covers a path from the package's folder.
func Embeds(pattern, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}

// IsTest reports whether `go test -run` can name the function, if it is in a test file.
func IsTest(function *ast.FuncDecl) bool {
	if function.Recv != nil || function.Name.Name == "TestMain" && !takes(function, "T") {
		return false
	}
	return slices.ContainsFunc([]string{"Test", "Example", "Fuzz"}, func(prefix string) bool {
		rest, ok := strings.CutPrefix(function.Name.Name, prefix)
		first, _ := utf8.DecodeRuneInString(rest)
		return ok && !unicode.IsLower(first)
	})
}

func takes(function *ast.FuncDecl, typeName string) bool {
	found := false
	ast.Inspect(function.Type.Params, func(node ast.Node) bool {
		name, ok := node.(*ast.Ident)
		found = found || ok && name.Name == typeName
		return !found
	})
	return found
}

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

// Imports maps the names by which a file calls its imports to their paths. A
// package's name is guessed from its path, so an unusual one is missing.
func Imports(file *ast.File) map[string]string {
	imports := make(map[string]string, len(file.Imports))
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		imports[importName(spec)] = importPath
	}
	return imports
}

func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	importPath, _ := strconv.Unquote(spec.Path.Value)
	return guessName(importPath)
}

func guessName(importPath string) string {
	return strings.TrimPrefix(path.Base(majorVersion.ReplaceAllString(importPath, "")), "go-")
}

// EmbedPatterns lists the patterns of a comment that is a go:embed directive.
func EmbedPatterns(comment string) []string {
	directive, _ := ast.ParseDirective(token.NoPos, comment)
	if directive.Tool != "go" || directive.Name != "embed" {
		return nil
	}
	args, _ := directive.ParseArgs()
	patterns := make([]string, len(args))
	for i, arg := range args {
		patterns[i] = strings.TrimPrefix(arg.Arg, "all:")
	}
	return patterns
}

// IsSource reports whether the go command would consider a file for a package.
func IsSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !isHidden(name[strings.LastIndexByte(name, '/')+1:])
}

// IsSkipped reports whether `./...` leaves out a folder of this name, and all below it.
func IsSkipped(folder string) bool {
	return isHidden(folder) || folder == "testdata" || folder == "node_modules"
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// Below lists the files in a folder, at any depth. The root is ".".
func Below(tree *proof.Snapshot, dir string) []proof.File {
	if dir == "." {
		return tree.Files
	}
	search := func(name string) int {
		i, _ := slices.BinarySearchFunc(tree.Files, name, func(file proof.File, name string) int { return strings.Compare(file.Path, name) })
		return i
	}
	return tree.Files[search(dir+"/"):search(dir+string('/'+1))]
}
