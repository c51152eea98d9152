package outline

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
)

// span is the stretch of a file that a block covers, nested blocks included.
type span struct {
	from, to int
	// next is the index that follows the block's last descendant.
	next int
	// context is what the block's meaning depends on outside its own tokens.
	context string
}

// walker cuts one declaration into blocks and notes what each mentions.
type walker struct {
	*fileParser
	decl    *Decl
	blocks  []span
	current int
	// exits counts the statements so far that return or branch.
	exits int
	// calling says that the walk is inside a call of an initialiser.
	calling bool
}

func (f *fileParser) begin(decl *Decl, doc *ast.CommentGroup, node ast.Node, context string) *walker {
	decl.Place, decl.Side, decl.Blocks = f.place, f.Side, []Block{{}}
	from := node.Pos()
	if doc != nil {
		from = doc.Pos()
	}
	return &walker{fileParser: f, decl: decl, blocks: []span{{from: f.offset(from), to: f.offset(node.End()), context: context}}}
}

func (w *walker) end() {
	w.blocks[0].next = len(w.blocks)
	for i := range w.decl.Blocks {
		w.decl.Blocks[i].Mentions = sortedSet(w.decl.Blocks[i].Mentions)
	}
	w.decl.Assigns, w.decl.Handles = sortedSet(w.decl.Assigns), sortedSet(w.decl.Handles)
	w.Decls, w.spans = append(w.Decls, w.decl), append(w.spans, w.blocks)
}

func (w *walker) body(body *ast.BlockStmt) {
	if body != nil {
		w.statements(body.Lbrace+1, body.Rbrace, body.List)
	}
}

// statements makes a block of a list. What follows a statement that may leave
// the list is a block nested in it, as fewer tests get that far.
func (w *walker) statements(from, to token.Pos, list []ast.Stmt) {
	parent := w.current
	open := func(at token.Pos) int {
		w.current = len(w.blocks)
		w.blocks = append(w.blocks, span{from: w.offset(at), to: w.offset(to)})
		w.decl.Blocks = append(w.decl.Blocks, Block{Probe: w.offset(at)})
		return w.current
	}
	opened := []int{open(from)}
	// A goto could jump over a probe.
	splits := !slices.ContainsFunc(list, func(s ast.Stmt) bool { _, labelled := s.(*ast.LabeledStmt); return labelled })
	for i, statement := range list {
		exits := w.exits
		w.walk(statement)
		if splits && w.exits > exits && i+1 < len(list) {
			opened = append(opened, open(list[i+1].Pos()))
		}
	}
	for _, block := range opened {
		w.blocks[block].next = len(w.blocks)
	}
	w.current = parent
}

// clauses makes a block of each case of a switch or select. The conditions belong to the parent.
func (w *walker) clauses(body *ast.BlockStmt) {
	for i, clause := range body.List {
		to := body.Rbrace
		if i+1 < len(body.List) {
			to = body.List[i+1].Pos()
		}
		switch clause := clause.(type) {
		case *ast.CaseClause:
			for _, condition := range clause.List {
				w.walk(condition)
			}
			w.statements(clause.Colon+1, to, clause.Body)
		case *ast.CommClause:
			w.walk(clause.Comm)
			w.statements(clause.Colon+1, to, clause.Body)
		}
	}
}

func (w *walker) walk(node ast.Node) {
	if node != nil {
		ast.Inspect(node, w.visit)
	}
}

var (
	sourceLine     = regexp.MustCompile(`\.go:(\d|%)`)
	fragileMembers = []string{"AllocsPerRun", "AllocsPerOp", "AllocedBytesPerOp", "ReadMemStats"}
)

// NamesLines reports whether a text may hold a position in Go source.
func NamesLines(text []byte) bool { return sourceLine.Match(text) }

func (w *walker) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.BlockStmt:
		w.body(node)
		return false
	case *ast.SwitchStmt:
		w.walk(node.Init)
		w.walk(node.Tag)
		w.clauses(node.Body)
		return false
	case *ast.TypeSwitchStmt:
		w.walk(node.Init)
		w.walk(node.Assign)
		w.clauses(node.Body)
		return false
	case *ast.SelectStmt:
		w.clauses(node.Body)
		return false
	case *ast.FuncLit:
		exits := w.exits
		w.walk(node.Type)
		w.body(node.Body)
		w.exits = exits
		return false
	case *ast.ReturnStmt, *ast.BranchStmt:
		w.exits++
	case *ast.InterfaceType:
		for _, method := range node.Methods.List {
			w.pkg.InterfaceMethods = append(w.pkg.InterfaceMethods, methodsOf(method)...)
		}
	case *ast.CallExpr:
		w.call(node)
		return false
	case *ast.Field:
		w.walk(node.Type)
		return false
	case *ast.BasicLit:
		w.decl.Fragile = w.decl.Fragile || w.Side != Code && node.Kind == token.STRING && sourceLine.MatchString(node.Value)
	case *ast.Ident:
		w.mention(w.names(node)...)
	case *ast.SelectorExpr:
		w.decl.Fragile = w.decl.Fragile || w.Side != Code && slices.Contains(fragileMembers, node.Sel.Name)
		w.mention(w.names(node)...)
		if w.importOf(node.X) == "" {
			w.mention("." + node.Sel.Name)
			w.walk(node.X)
		}
		return false
	default:
		w.noteState(node)
	}
	return true
}

func (w *walker) mention(names ...string) {
	block := &w.decl.Blocks[w.current]
	block.Mentions = append(block.Mentions, names...)
	if w.calling {
		w.decl.eager = append(w.decl.eager, names...)
	}
}

// isLocal reports whether a name is declared inside a function or a signature.
func (w *walker) isLocal(name *ast.Ident) bool {
	return name.Obj != nil && w.syntax.Scope.Lookup(name.Name) != name.Obj
}

// importOf gives the import path that an expression names, if it names one.
func (w *walker) importOf(expr ast.Expr) string {
	if name, ok := expr.(*ast.Ident); ok && !w.isLocal(name) && !slices.Contains(w.strays, w.imports[name.Name]) {
		return w.imports[name.Name]
	}
	return ""
}

// names spells each package-level name that x or pkg.x could stand for.
func (w *walker) names(expr ast.Expr) []string {
	var names []string
	member, qualifier := "", expr
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		member, qualifier = selector.Sel.Name, selector.X
	}
	name, ok := qualifier.(*ast.Ident)
	switch {
	case !ok || w.isLocal(name) || name.Name == "_":
		return nil
	case member == "":
		names, member = []string{name.Name}, name.Name
	case w.importOf(name) != "":
		return []string{Imported(w.importOf(name), member)}
	}
	if token.IsExported(member) {
		for _, stray := range w.strays {
			names = append(names, Imported(stray, member))
		}
	}
	return names
}
