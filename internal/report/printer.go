// Package report writes what people and agents read. Text that came from a
// repository or a hub never controls the terminal: its escapes are shown as text.
package report

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
)

// Printer writes lines to one stream, in colour if that is a terminal.
type Printer struct {
	w io.Writer
	// columns is the terminal's width, and 0 for any other stream.
	columns int
	colour  bool
}

// New returns a printer for w. It honours NO_COLOR and TERM=dumb.
func New(w io.Writer) *Printer {
	p := &Printer{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.columns, _, _ = term.GetSize(int(file.Fd()))
		p.colour = os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Styled is text with an emphasis that only a terminal shows.
type Styled struct{ text, style string }

// Good marks a success.
func Good(text string) Styled { return Styled{text, "32"} }

// Bad marks a failure.
func Bad(text string) Styled { return Styled{text, "1;31"} }

// Warn marks something that needs attention.
func Warn(text string) Styled { return Styled{text, "33"} }

// Bold marks a name or a heading.
func Bold(text string) Styled { return Styled{text, "1"} }

// Faint marks a detail.
func Faint(text string) Styled { return Styled{text, "2"} }

// Line prints one line. The format is the caller's own; every argument is
// made safe, its newlines included.
func (p *Printer) Line(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = p.render(arg)
	}
	fmt.Fprintf(p.w, format+"\n", safe...)
}

func (p *Printer) render(arg any) any {
	if styled, ok := arg.(Styled); ok {
		if !p.colour {
			return Safe(styled.text)
		}
		return "\x1b[" + styled.style + "m" + Safe(styled.text) + "\x1b[0m"
	}
	if value := reflect.ValueOf(arg); value.CanInt() || value.CanUint() || value.CanFloat() {
		return arg
	}
	return Safe(fmt.Sprint(arg))
}

// Blank prints an empty line.
func (p *Printer) Blank() { fmt.Fprintln(p.w) }

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Block prints text of many lines, each after the prefix. It drops the colours
// that test tools force on, which would bury their words if spelled out.
func (p *Printer) Block(prefix, text string) {
	var block strings.Builder
	for line := range strings.Lines(colourCode.ReplaceAllString(text, "")) {
		block.WriteString(prefix + Safe(strings.TrimRight(line, "\r\n")) + "\n")
	}
	fmt.Fprint(p.w, block.String())
}

// Table prints rows in aligned columns.
func (p *Printer) Table(indent string, rows [][]string) {
	table := tabwriter.NewWriter(p.w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.ReplaceAll(Safe(cell), "\t", `\t`)
		}
		fmt.Fprintln(table, indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = table.Flush() // As for every other line, a closed stream is not the command's failure.
}

// Next prints the action that a message ends with.
func (p *Printer) Next(format string, args ...any) {
	p.Line("%s "+format, append([]any{Bold("Next:")}, args...)...)
}
