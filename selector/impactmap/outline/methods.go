package outline

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

// An interface's method is spelt as its name, then a space and its arity if that is known.

func arityOf(signature *ast.FuncType) string {
	return fmt.Sprintf("%d/%d", signature.Params.NumFields(), signature.Results.NumFields())
}

func methodsOf(field *ast.Field) (methods []string) {
	if signature, ok := field.Type.(*ast.FuncType); ok {
		for _, name := range field.Names {
			methods = append(methods, name.Name+" "+arityOf(signature))
		}
	}
	return methods
}

func listsMethods(expr ast.Expr) bool {
	declared, ok := expr.(*ast.InterfaceType)
	return ok && slices.ContainsFunc(declared.Methods.List, func(field *ast.Field) bool { return len(field.Names) > 0 })
}

// onlyHolds is false of a type that is declared as another, or that embeds one at any depth.
func onlyHolds(expr ast.Expr) bool {
	embeds := func(fields *ast.FieldList) bool {
		return slices.ContainsFunc(fields.List, func(field *ast.Field) bool { return len(field.Names) == 0 })
	}
	for node := range ast.Preorder(expr) {
		switch node := node.(type) {
		case *ast.StructType:
			if embeds(node.Fields) {
				return false
			}
		case *ast.InterfaceType:
			if embeds(node.Methods) {
				return false
			}
		case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.IndexListExpr, *ast.ParenExpr, *ast.StarExpr:
			if node == expr {
				return false
			}
		}
	}
	return true
}

// MethodOf spells the method that some text may declare in an interface. The text starts with its name.
func MethodOf(text string) string {
	parsed, err := parser.ParseExprFrom(token.NewFileSet(), "", "interface{"+text+"\n}", parser.SkipObjectResolution)
	if declared, ok := parsed.(*ast.InterfaceType); ok && err == nil && len(declared.Methods.List) == 1 {
		if methods := methodsOf(declared.Methods.List[0]); len(methods) == 1 {
			return methods[0]
		}
	}
	name, _, _ := strings.Cut(text, "(")
	return name
}

// MaySatisfy reports whether a method could be one of these, which are sorted.
func (d *Decl) MaySatisfy(methods []string) bool {
	name := d.Names[0]
	_, anyArity := slices.BinarySearch(methods, name)
	next, sameArity := slices.BinarySearch(methods, name+" "+d.Arity)
	return anyArity || sameArity || d.Arity == "" && next < len(methods) && strings.HasPrefix(methods[next], name+" ")
}
