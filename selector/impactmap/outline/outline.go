// Package outline cuts a Go package into declarations, and each declaration
// into nested blocks of code, named by identity and content and never by line.
// The recorder puts a probe in each block; the selector compares outlines to
// learn which probes an edit touched.
package outline

import (
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
)

// Kind is how an edit to a declaration can reach a test.
type Kind string

// The kinds of declaration.
const (
	Func   Kind = "func"
	Test   Kind = "test"
	Method Kind = "method"
	Type   Kind = "type"
	Alias  Kind = "alias"
	Const  Kind = "const"
	// Var is a variable whose initialiser can do nothing but compute its value, or panic.
	Var Kind = "var"
	// Effect runs, or acts, before any test: init, TestMain, any other
	// initialiser, or a directive for the whole file.
	Effect Kind = "effect"
)

// Side is which of a folder's three packages holds a declaration.
type Side string

// The sides.
const (
	Code         Side = ""
	InternalTest Side = "test"
	ExternalTest Side = "xtest"
)

// Package is the outline of one folder, over all build tags.
type Package struct {
	// Source is the Fingerprint of the folder.
	Source proof.Digest `json:"source"`
	Embeds []string     `json:"embeds,omitempty"`
	// Opaque packages carry no probes, so any edit may affect whatever links them.
	Opaque bool `json:"opaque,omitempty"`
	// Native packages hold C or assembly, which uses names without a Go mention.
	Native      bool     `json:"native,omitempty"`
	Imports     []string `json:"imports,omitempty"`
	TestImports []string `json:"test_imports,omitempty"`
	Decls       []*Decl  `json:"decls,omitempty"`

	// Files and InterfaceMethods, the latter as MethodOf spells them, are known only to the outline that parsed them.
	Files            []*File  `json:"-"`
	InterfaceMethods []string `json:"-"`
	// name is what the package clause says, outside external tests.
	name            string
	importsNamesake bool
}

// Decl is a top-level declaration, or one line of a group of them.
type Decl struct {
	// Place tells apart declarations that share their names: it holds the build
	// constraint and, where order matters, the file and the position in it.
	Place    string   `json:"place,omitempty"`
	Side     Side     `json:"side,omitempty"`
	Kind     Kind     `json:"kind"`
	Receiver string   `json:"receiver,omitempty"`
	Names    []string `json:"names,omitempty"`
	Shape    Shape    `json:"shape"`
	// Arity is a method's count of parameters and of results.
	Arity string `json:"arity,omitempty"`
	// Interface marks a type that is an interface with methods.
	Interface bool `json:"interface,omitempty"`
	// Assigns lists the package-level variables and process settings that the
	// code sets, and Handles those whose methods it calls, as in Block.Mentions.
	Assigns []string `json:"assigns,omitempty"`
	Handles []string `json:"handles,omitempty"`
	// Mutates marks code that writes through its receiver or a parameter, which may be such a variable.
	Mutates bool `json:"mutates,omitempty"`

	// Blocks has an entry for each block of Shape. It and the fields below are not stored.
	Blocks []Block `json:"-"`
	// Restores lists those of Assigns that the code also sets in a t.Cleanup.
	Restores []string `json:"-"`
	// Frozen marks a variable that no method call can change, such as a compiled pattern.
	Frozen bool `json:"-"`
	// Fragile marks test code that observes line numbers or allocations, which
	// change with edits to code that never runs.
	Fragile  bool `json:"-"`
	Variadic bool `json:"-"`
	// Computed marks a Var whose initialiser may run the package's own code.
	Computed bool `json:"-"`
	// Aloof marks an initialiser that, whatever else it does, runs no code of the repository.
	Aloof bool `json:"-"`
	// Holds marks a declaration that takes no methods from the types in its first block: they
	// are only those of its parameters, results, elements or named fields, and errors.As tests for none.
	Holds bool `json:"-"`
	// calls lists what an initialiser calls, and eager all that those calls mention.
	calls, eager []string
	// scalar marks a variable that starts as a constant, and so refers to no other.
	scalar bool
}

// Block is code that runs only after its probe. A declaration's first block is
// what lies outside any function body, and has no probe.
type Block struct {
	// Probe is the offset in the file at which a statement can be inserted.
	Probe int
	// Mentions lists the names that the block uses outside its nested blocks:
	// "name" in its own package, Imported(path, name), and ".name" after any dot.
	Mentions []string
}

// File is a parsed source file.
type File struct {
	Path    string
	Content []byte
	// Clause is the offset at which the package clause ends, and Header that at which the imports do.
	Clause, Header int
	Side           Side
	Decls          []*Decl
}

// Imported is how a mention spells a name from another package.
func Imported(importPath, name string) string { return importPath + " " + name }

// Key is the declaration's identity within its folder.
func (d *Decl) Key() string {
	return strings.Join(append([]string{d.Place, string(d.Side), string(d.Kind), d.Receiver}, d.Names...), " ")
}

// IsEntry reports whether a declaration is init or TestMain, which run before any test and which no code calls.
func (d *Decl) IsEntry() bool {
	return d.Kind == Effect && len(d.Names) > 0 && (d.Names[0] == "init" || d.Names[0] == "TestMain")
}

// Tags lists the words of the declaration's build constraint.
func (d *Decl) Tags() []string {
	_, expression, _ := strings.Cut(d.Place, "//go:build ")
	return strings.FieldsFunc(expression, func(r rune) bool { return strings.ContainsRune(" !&|()@#", r) })
}

// Uses reports whether any block of a declaration has a mention.
func (d *Decl) Uses(name string) bool {
	return slices.ContainsFunc(d.Blocks, func(block Block) bool { return slices.Contains(block.Mentions, name) })
}

// Title names the declaration for people.
func (d *Decl) Title() string {
	if len(d.Names) == 0 {
		return "a directive"
	}
	return strings.TrimPrefix(d.Receiver+"."+d.Names[0], ".")
}

// Offsets numbers a package's blocks: it gives each declaration's first, and their count.
func (p *Package) Offsets() (first map[*Decl]int, count int) {
	first = make(map[*Decl]int, len(p.Decls))
	for _, decl := range p.Decls {
		first[decl] = count
		count += decl.Shape.Len()
	}
	return first, count
}
