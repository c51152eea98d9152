package outline

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

var pureValues = regexp.MustCompile(`^time ((Nano|Micro|Milli)second|Second|Minute|Hour|Time|UTC)$`)

// aloofCalls are given no chance to call back unless their arguments name code.
var aloofCalls = regexp.MustCompile(`^(os|flag|runtime|time|math/rand|path/filepath) `)

func (d *Decl) isAloof(declared map[string]Kind) bool {
	return d.Shape.Len() == 1 && !slices.ContainsFunc(d.eager, func(name string) bool {
		if strings.Contains(name, " ") {
			return !aloofCalls.MatchString(name) && !pureCalls.MatchString(name)
		}
		return declared[name] != ""
	})
}

// actors finds the functions and initialisers that may do more than compute a
// value: those that can reach a variable, or another package, through which to act.
func (p *Package) actors() map[*Decl]bool {
	variables, users := make(map[string][]*Decl), make(map[string][]*Decl)
	for _, decl := range p.Decls {
		if decl.Kind == Var {
			for _, name := range decl.Names {
				variables[name] = append(variables[name], decl)
			}
		}
	}
	local := p.localiser()
	changeable := func(name string) bool {
		return slices.ContainsFunc(variables[local(name)], func(variable *Decl) bool { return !variable.Frozen })
	}
	var found []*Decl
	for _, decl := range p.Decls {
		bodiless := decl.Shape.Len() == 1 && (decl.Kind == Func || decl.Kind == Method)
		acts := bodiless || len(decl.Assigns) > 0 || slices.ContainsFunc(decl.Handles, changeable)
		for _, name := range decl.running() {
			if name = local(name); strings.Contains(name, " ") {
				acts = acts || !pureCalls.MatchString(name) && !pureValues.MatchString(name)
			}
			acts = acts || slices.ContainsFunc(variables[name], func(variable *Decl) bool { return !variable.Frozen && !variable.scalar })
			users[name] = append(users[name], decl)
		}
		if acts {
			found = append(found, decl)
		}
	}
	actors := make(map[*Decl]bool)
	for ; len(found) > 0; found = found[1:] {
		decl := found[0]
		if actors[decl] = true; decl.Kind != Var && len(decl.Names) > 0 {
			found = append(found, users[decl.Mention()]...)
			delete(users, decl.Mention())
		}
	}
	return actors
}

// Mention is how code names a function or a method.
func (d *Decl) Mention() string {
	if d.Kind == Method {
		return "." + d.Names[0]
	}
	return d.Names[0]
}

// running lists what a function's body mentions, or the calls of an initialiser.
func (d *Decl) running() []string {
	if d.Kind == Var {
		return d.eager
	}
	var names []string
	for _, block := range d.Blocks[1:] {
		names = append(names, block.Mentions...)
	}
	return sortedSet(names)
}

// localiser turns an external test's mention of its own package into the plain name.
func (p *Package) localiser() func(mention string) string {
	own := slices.DeleteFunc(sortedSet(slices.Concat(p.Imports, p.TestImports)), func(importPath string) bool { return guessName(importPath) != p.name })
	// A package cannot import itself, so a namesake that its own files import is another.
	if len(own) != 1 || p.importsNamesake {
		return func(mention string) string { return mention }
	}
	return func(mention string) string { return strings.TrimPrefix(mention, Imported(own[0], "")) }
}

// isConstant reports whether an expression is made of literals and units of time alone.
func (w *walker) isConstant(expr ast.Expr) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.BasicLit:
		return true
	case *ast.BinaryExpr:
		return w.isConstant(expr.X) && w.isConstant(expr.Y)
	case *ast.UnaryExpr:
		return expr.Op == token.SUB && w.isConstant(expr.X)
	case *ast.Ident:
		return expr.Name == "true" || expr.Name == "false"
	case *ast.SelectorExpr:
		return pureValues.MatchString(Imported(w.importOf(expr.X), expr.Sel.Name))
	}
	return false
}
