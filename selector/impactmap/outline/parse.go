package outline

import (
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
)

// platforms are the suffixes by which a file's name constrains its build.
var platforms = strings.Fields(`aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris wasip1 windows zos
	386 amd64 amd64p32 arm armbe arm64 arm64be loong64 mips mipsle mips64 mips64le mips64p32 mips64p32le ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm`)

// fileParser outlines one file.
type fileParser struct {
	*File
	pkg     *Package
	syntax  *ast.File
	lines   *token.File
	place   string
	imports map[string]string
	// strays are the imports whose name in this file is unknown, so any name may come from them.
	strays []string
	// spans holds each declaration's blocks, in the order of Decls.
	spans [][]span
}

func (p *Package) parse(name string, content []byte, embedded func(patterns []string) []string) {
	files := token.NewFileSet()
	syntax, err := parser.ParseFile(files, name, content, parser.ParseComments)
	if err != nil {
		p.Opaque = true
		return
	}
	f := &fileParser{File: &File{Path: name, Content: content}, pkg: p, syntax: syntax, lines: files.File(syntax.Package), imports: Imports(syntax)}
	f.Clause, f.Header = f.offset(syntax.Name.End()), f.offset(syntax.Name.End())
	f.readHeader()
	for _, decl := range syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			f.addFunc(decl)
		case *ast.GenDecl:
			if f.addGroup(decl); decl.Tok == token.IMPORT {
				f.Header = f.offset(decl.End())
			}
		}
	}
	f.hash(embedded)
	if slices.ContainsFunc(f.Decls, func(decl *Decl) bool { return decl.Fragile && (decl.Kind == Var || decl.Kind == Const) }) {
		// Any test of the file may use the table.
		for _, decl := range f.Decls {
			decl.Fragile = true
		}
	}
	p.Files, p.Decls = append(p.Files, f.File), append(p.Decls, f.Decls...)
}

func (f *fileParser) offset(pos token.Pos) int { return f.lines.Offset(pos) }

func (f *fileParser) text(node ast.Node) string {
	return string(f.Content[f.offset(node.Pos()):f.offset(node.End())])
}

func (f *fileParser) readHeader() {
	stem, isTest := strings.CutSuffix(strings.TrimSuffix(path.Base(f.Path), ".go"), "_test")
	imports := &f.pkg.Imports
	if isTest {
		f.Side, imports = InternalTest, &f.pkg.TestImports
		if strings.HasSuffix(f.syntax.Name.Name, "_test") {
			f.Side = ExternalTest
		}
	}
	if f.Side == Code {
		f.pkg.name = f.syntax.Name.Name
	}
	words := strings.Split(stem, "_")[1:]
	for _, word := range words[max(0, len(words)-2):] {
		if slices.Contains(platforms, word) {
			f.place += "_" + word
		}
	}
	if len(words) > 0 && !slices.Contains(platforms, words[len(words)-1]) {
		f.place = ""
	}
	f.place += constraintOf(f.syntax)
	unresolved := make(map[string]bool)
	for _, name := range f.syntax.Unresolved {
		unresolved[name.Name] = true
	}
	for _, spec := range f.syntax.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		*imports = append(*imports, importPath)
		f.pkg.importsNamesake = f.pkg.importsNamesake || guessName(importPath) == f.syntax.Name.Name
		if name := importName(spec); name != "_" && (!unresolved[name] || f.imports[name] != importPath) {
			f.strays = append(f.strays, importPath)
		}
	}
}

// constraintOf spells a file's build constraint one way, in whichever syntax it is written.
func constraintOf(file *ast.File) string {
	var all constraint.Expr
	for _, group := range file.Comments {
		for _, comment := range group.List {
			switch line, err := constraint.Parse(comment.Text); {
			case comment.Pos() > file.Package || err != nil:
			case constraint.IsGoBuild(comment.Text):
				return "//go:build " + line.String()
			case all == nil:
				all = line
			default:
				all = &constraint.AndExpr{X: all, Y: line}
			}
		}
	}
	if all == nil {
		return ""
	}
	return "//go:build " + all.String()
}

func (f *fileParser) addFunc(function *ast.FuncDecl) {
	decl := &Decl{Kind: Func, Names: []string{function.Name.Name}}
	switch name := function.Name.Name; {
	case function.Recv != nil && len(function.Recv.List) > 0:
		decl.Kind, decl.Receiver, decl.Arity = Method, typeName(function.Recv.List[0].Type), arityOf(function.Type)
	case f.Side != Code && IsTest(function):
		decl.Kind = Test
	case name == "init", name == "TestMain" && f.Side != Code:
		decl.Kind = Effect
	}
	if parameters := function.Type.Params.List; len(parameters) > 0 {
		_, decl.Variadic = parameters[len(parameters)-1].Type.(*ast.Ellipsis)
	}
	w := f.begin(decl, function.Doc, function, "")
	if function.Recv != nil {
		w.walk(function.Recv)
	}
	w.walk(function.Type)
	w.body(function.Body)
	w.end()
	decl.Holds = !decl.Uses(Imported("errors", "As"))
}

// typeName finds T in *T, (T) and T[K].
func typeName(receiver ast.Expr) string {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

func (f *fileParser) addGroup(group *ast.GenDecl) {
	var explicit *ast.ValueSpec
	for position, spec := range group.Specs {
		// A directive above `var x` belongs to the declaration; above a group, to the file.
		var doc *ast.CommentGroup
		if !group.Lparen.IsValid() {
			doc = group.Doc
		}
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			decl := &Decl{Kind: Type, Names: []string{spec.Name.Name}, Interface: listsMethods(spec.Type) && !spec.Assign.IsValid(), Holds: onlyHolds(spec.Type)}
			if spec.Assign.IsValid() {
				decl.Kind = Alias
			}
			w := f.begin(decl, doc, spec, "")
			if spec.TypeParams != nil {
				w.walk(spec.TypeParams)
			}
			w.walk(spec.Type)
			w.end()
		case *ast.ValueSpec:
			if group.Tok == token.VAR || len(spec.Values) > 0 || explicit == nil {
				explicit = spec
			}
			if spec.Doc != nil {
				doc = spec.Doc
			}
			f.addValue(group.Tok, doc, spec, explicit, position)
		}
	}
}

// addValue adds a variable, or a constant, which may repeat an earlier line's expression.
func (f *fileParser) addValue(keyword token.Token, doc *ast.CommentGroup, spec, explicit *ast.ValueSpec, position int) {
	decl, context := &Decl{Kind: Var}, ""
	for _, name := range spec.Names {
		decl.Names = append(decl.Names, name.Name)
	}
	expressions := slices.Clone(explicit.Values)
	if explicit.Type != nil {
		expressions = append(expressions, explicit.Type)
	}
	if keyword == token.CONST {
		decl.Kind = Const
		for _, expression := range expressions {
			context += f.text(expression) + "\n"
		}
		if strings.Contains(context, "iota") {
			context += strconv.Itoa(position)
		}
	}
	w := f.begin(decl, doc, spec, context)
	for _, expression := range expressions {
		w.walk(expression)
	}
	w.end()
	if len(spec.Values) == 1 {
		call, ok := spec.Values[0].(*ast.CallExpr)
		decl.Frozen, decl.scalar = ok && isFrozen(w.callee(call.Fun)), w.isConstant(spec.Values[0])
	}
}
