package outline

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// pureCalls are packages and functions that only compute from their arguments.
var pureCalls = regexp.MustCompile(`^(errors|regexp|strings|bytes|strconv|reflect|math|math/big|math/bits|unicode|unicode/utf8|unsafe|path|net/netip|net/url|` +
	`encoding/hex|encoding/base64|encoding/base32|sync|cmp|github.com/pkg/errors) |^fmt (Errorf|Sprint)|^time (Date|Unix|Duration|Month|FixedZone|Now)|` +
	`^net (IP|Parse|CIDRMask)|^path/filepath (Join|FromSlash)|^context (Background|TODO)$|^net/http (CanonicalHeaderKey|HandlerFunc)$|^encoding/json (RawMessage|Number)$`)

// frozenCalls return values that their own methods never change.
var frozenCalls = regexp.MustCompile(`^(errors|regexp|time|github.com/pkg/errors) |^fmt |^reflect Type|^strings NewReplacer$|^encoding/base(32|64) `)

// processSetters change state that belongs to the whole process.
var processSetters = regexp.MustCompile(`^(os|syscall|log|log/slog|flag|math/rand|runtime|runtime/debug|net/http|os/signal|mime|encoding/gob|database/sql|image|crypto|expvar) ` +
	`(Setenv|Unsetenv|Clearenv|Chdir|Umask|Set$|Set(Output|Flags|Prefix|Default|GCPercent|Max|Memory|LogLogger)|Seed|GOMAXPROCS|Handle$|HandleFunc|Ignore|Register|AddExtension|Publish)`)

// mutators are the methods by which code usually changes a container or a lock that it was given.
var mutators = []string{"Reset", "Clear", "Truncate", "Store", "Swap", "Delete", "Remove", "Put", "Unlock", "RUnlock"}

const unknownCallee = "?"

// isPure reports whether a call in an initialiser can have no effect but its value, or a panic.
func isPure(callee string, declared Kind) bool {
	if declared != "" {
		return declared == Type || declared == Alias
	}
	if builtin := types.Universe.Lookup(callee); builtin != nil {
		return !slices.Contains([]string{"append", "copy"}, callee)
	}
	return pureCalls.MatchString(callee)
}

func isFrozen(callee string) bool { return frozenCalls.MatchString(callee) }

// callee spells what a call calls. It is empty for a conversion to a type literal.
func (w *walker) callee(fun ast.Expr) string {
	switch fun := fun.(type) {
	case *ast.ParenExpr:
		return w.callee(fun.X)
	case *ast.StarExpr:
		return w.callee(fun.X)
	case *ast.IndexExpr:
		return w.callee(fun.X)
	case *ast.IndexListExpr:
		return w.callee(fun.X)
	case *ast.ArrayType, *ast.MapType, *ast.ChanType, *ast.FuncType, *ast.InterfaceType, *ast.StructType:
		return ""
	case *ast.Ident:
		if !w.isLocal(fun) {
			return fun.Name
		}
	case *ast.SelectorExpr:
		if importPath := w.importOf(fun.X); importPath != "" {
			return Imported(importPath, fun.Sel.Name)
		}
		// A method of a fresh, immutable value, as in reflect.TypeOf(x).Elem().
		if inner, ok := fun.X.(*ast.CallExpr); ok {
			if maker, ok := inner.Fun.(*ast.SelectorExpr); ok && isFrozen(Imported(w.importOf(maker.X), maker.Sel.Name)) {
				return w.callee(maker)
			}
		}
	}
	return unknownCallee
}

// noteState records how a node may change state that outlives a test.
func (w *walker) noteState(node ast.Node) {
	assigns := func(targets ...ast.Expr) {
		for _, target := range targets {
			w.decl.Assigns = append(w.decl.Assigns, w.variableOf(target)...)
			_, isWhole := target.(*ast.Ident)
			_, isCall := node.(*ast.CallExpr)
			w.decl.Mutates = w.decl.Mutates || (isCall || !isWhole) && isParameter(rootOf(target))
		}
	}
	switch node := node.(type) {
	case *ast.AssignStmt:
		assigns(node.Lhs...)
	case *ast.IncDecStmt:
		assigns(node.X)
	case *ast.SendStmt:
		assigns(node.Chan)
	case *ast.UnaryExpr:
		if node.Op == token.AND || node.Op == token.ARROW {
			w.decl.Handles = append(w.decl.Handles, w.variableOf(node.X)...)
		}
		if node.Op == token.ARROW && w.current == 0 {
			w.decl.calls = append(w.decl.calls, unknownCallee)
		}
	case *ast.CallExpr:
		callee := w.callee(node.Fun)
		if callee != "" && w.current == 0 && !isTypedNil(node) {
			w.decl.calls = append(w.decl.calls, callee)
		}
		selector, isMember := node.Fun.(*ast.SelectorExpr)
		switch {
		case len(node.Args) > 0 && (slices.Contains([]string{"delete", "clear", "copy", "close"}, callee) || strings.HasPrefix(callee, "sort ") || strings.HasPrefix(callee, "slices Sort")):
			assigns(node.Args[0])
		case strings.Contains(callee, " ") && processSetters.MatchString(callee):
			w.decl.Assigns = append(w.decl.Assigns, strings.Replace(callee, "Unsetenv", "Setenv", 1))
		case isMember && w.importOf(selector.X) == "":
			w.decl.Handles = append(w.decl.Handles, w.variableOf(selector.X)...)
			w.decl.Mutates = w.decl.Mutates || slices.Contains(mutators, selector.Sel.Name) && isParameter(rootOf(selector.X))
		}
	}
}

// call walks a call, and notes what runs in an initialiser and what a test puts back when it ends.
func (w *walker) call(call *ast.CallExpr) {
	w.noteState(call)
	calling, assigned := w.calling, len(w.decl.Assigns)
	w.calling = calling || w.current == 0
	w.walk(call.Fun)
	for _, argument := range call.Args {
		w.walk(argument)
	}
	w.calling = calling
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok && selector.Sel.Name == "Cleanup" && isParameter(selector.X) {
		w.decl.Restores = append(w.decl.Restores, w.decl.Assigns[assigned:]...)
	}
}

// isTypedNil matches (*T)(nil), by which code asserts that a type has an interface.
func isTypedNil(call *ast.CallExpr) bool {
	_, isPointer := ast.Unparen(call.Fun).(*ast.StarExpr)
	return isPointer && len(call.Args) == 1 && types.ExprString(call.Args[0]) == "nil"
}

// rootOf finds v, or v.name, at the root of v.name.field, v[i] or *v.
func rootOf(expr ast.Expr) ast.Expr {
	switch expr := expr.(type) {
	case *ast.SelectorExpr:
		if _, ok := expr.X.(*ast.Ident); !ok {
			return rootOf(expr.X)
		}
	case *ast.IndexExpr:
		return rootOf(expr.X)
	case *ast.SliceExpr:
		return rootOf(expr.X)
	case *ast.StarExpr:
		return rootOf(expr.X)
	case *ast.ParenExpr:
		return rootOf(expr.X)
	}
	return expr
}

// variableOf spells the package-level variables that an expression may be part of.
func (w *walker) variableOf(expr ast.Expr) []string {
	root := rootOf(expr)
	if selector, ok := root.(*ast.SelectorExpr); ok && w.importOf(selector.X) == "" {
		return append(w.names(root), w.names(selector.X)...)
	}
	return w.names(root)
}

func isParameter(root ast.Expr) bool {
	if selector, ok := root.(*ast.SelectorExpr); ok {
		root = selector.X
	}
	name, ok := root.(*ast.Ident)
	if ok && name.Obj != nil {
		_, ok = name.Obj.Decl.(*ast.Field)
		return ok
	}
	return false
}
