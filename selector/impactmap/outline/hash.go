package outline

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// lexeme is a token or a comment, without the layout around it.
type lexeme struct {
	offset int
	kind   token.Token
	text   string
}

// hasher gives each block of a file the hash of its own tokens.
type hasher struct {
	*fileParser
	scanner  scanner.Scanner
	scanned  *token.File
	next     lexeme
	embedded func(patterns []string) []string
}

func (f *fileParser) hash(embedded func(patterns []string) []string) {
	h := &hasher{fileParser: f, embedded: embedded, scanned: token.NewFileSet().AddFile("", -1, len(f.Content))}
	h.scanner.Init(h.scanned, f.Content, nil, scanner.ScanComments)
	h.advance()
	var loose []byte
	skipTo := func(offset int) {
		for ; h.next.offset < offset && h.next.kind != token.EOF; h.advance() {
			if h.next.kind == token.COMMENT {
				// The C that cgo compiles is a comment.
				loose = h.append(loose, f.imports["C"] == "C")
			}
		}
	}
	for i, decl := range f.Decls {
		skipTo(f.spans[i][0].from)
		decl.Shape = make(Shape, len(f.spans[i])*blockBytes)
		h.block(decl, f.spans[i], 0)
	}
	skipTo(len(f.Content))
	if len(loose) > 0 {
		directives := &Decl{Place: f.place, Side: f.Side, Kind: Effect, Blocks: []Block{{}}, Shape: make(Shape, blockBytes)}
		directives.Shape.set(0, loose, 1)
		f.Decls = append(f.Decls, directives)
	}
}

func (h *hasher) advance() {
	pos, kind, text := h.scanner.Scan()
	h.next = lexeme{h.scanned.Offset(pos), kind, text}
}

func (h *hasher) block(decl *Decl, spans []span, index int) {
	own := spans[index]
	content := []byte(own.context)
	if index == 0 {
		content = append(content, strings.Join(h.strays, " ")+h.syntax.Name.Name...)
	}
	// An example's comments hold the output that it must print.
	comments := decl.Kind == Test && index > 0 && strings.HasPrefix(decl.Names[0], "Example")
	readTo := func(offset int) {
		for ; h.next.offset < offset && h.next.kind != token.EOF; h.advance() {
			content = h.append(content, comments)
		}
	}
	for child := index + 1; child < own.next; child = spans[child].next {
		readTo(spans[child].from)
		h.block(decl, spans, child)
		content = append(content, byte(token.ILLEGAL))
	}
	readTo(own.to)
	decl.Shape.set(index, content, own.next)
}

// inertDirectives change nothing in a build, or are part of a declaration's Place.
var inertDirectives = []string{"//go:build", "//go:generate", "//go:fix"}

func (h *hasher) append(content []byte, comments bool) []byte {
	text := h.next.text
	switch h.next.kind {
	case token.SEMICOLON:
		text = ""
	case token.RBRACE:
		// The two spellings are one type, and whole repositories change from one to the other.
		if before, isEmpty := bytes.CutSuffix(content, openInterface); isEmpty {
			return appendToken(before, token.IDENT, "any")
		}
	case token.IDENT:
		text += h.imports[text]
	case token.COMMENT:
		isDirective := slices.ContainsFunc([]string{"//go:", "//line ", "/*line ", "//export "}, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) &&
			!slices.ContainsFunc(inertDirectives, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
		if !isDirective && !comments {
			return content
		}
		patterns := EmbedPatterns(text)
		h.pkg.Embeds = append(h.pkg.Embeds, patterns...)
		text += strings.Join(h.embedded(patterns), "\x00")
	}
	return appendToken(content, h.next.kind, text)
}

var openInterface = appendToken(appendToken(nil, token.INTERFACE, "interface"), token.LBRACE, "")

func appendToken(content []byte, kind token.Token, text string) []byte {
	return append(binary.AppendUvarint(append(content, byte(kind)), uint64(len(text))), text...)
}

func (s Shape) set(block int, content []byte, end int) {
	sum := sha256.Sum256(content)
	copy(s[block*blockBytes:], sum[:hashBytes])
	binary.BigEndian.PutUint32(s[block*blockBytes+hashBytes:], uint32(end))
}
