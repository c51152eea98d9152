package recording

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
)

func buildOf(tb testing.TB, source string) *Build {
	tb.Helper()
	tree := &proof.Snapshot{
		Files: []proof.File{{Path: "p/p.go", Blob: "1", Mode: proof.ModeFile}},
		Read:  func(proof.Blob) ([]byte, error) { return []byte(source), nil },
	}
	build, err := NewBuild(tree, "/src", "/io")
	if err != nil {
		tb.Fatal(err)
	}
	return build
}

const awkward = "\ufeff" + `package p // comment
func empty() {}
func ends(n int) int { switch n { case 1: fallthrough; default: return 1 } }
func loops() int { for { if ends(1) > 0 { continue }; select {} } }
func jumps(n int) { if n > 0 { goto out }; if n < 0 { return }; n++; out: }
func kinds(v any, c chan int) { switch v.(type) {}; switch x := v.(type) { case int: _ = x; case nil: }; select { case <-c: default: } }
func nested() { if f := func() bool { return true }; f() { return } else if !f() {} else {}; defer func() {}() }
func generic[T any](T) { outer: for range 3 { for { break outer } } }
var table = map[string]func(){"a": func() {}, "b": empty}
const (size = len([1]func(){func() {}}); again)
type array [len([1]func(){func() {}})]int
//line other.go:100
func last() {}`

type probeImporter struct{}

func (probeImporter) Import(path string) (*types.Package, error) {
	p := types.NewPackage(path, path)
	p.Scope().Insert(types.NewVar(token.NoPos, p, "H", types.NewSlice(types.Typ[types.Byte])))
	p.MarkComplete()
	return p, nil
}

func TestProbedSourceCompilesAndKeepsItsLines(t *testing.T) {
	t.Parallel()
	for _, source := range []string{awkward, strings.ReplaceAll(awkward, "\n", "\r\n"), "package p; var x int"} {
		files, err := buildOf(t, source).Files()
		if err != nil {
			t.Fatal(err)
		}
		probed := files[fmt.Sprintf("probed/%d.go", len(files)-2)]
		positions := token.NewFileSet()
		syntax, err := parser.ParseFile(positions, "p.go", probed, 0)
		if err == nil {
			_, err = (&types.Config{Importer: probeImporter{}}).Check("p", positions, []*ast.File{syntax}, nil)
		}
		if err != nil || bytes.Count(probed, []byte("\n")) != strings.Count(source, "\n") || !bytes.Contains(probed, []byte(probePackage)) {
			t.Errorf("%v in\n%s", err, probed)
		}
	}
}

func TestOnlyAWholeTraceCounts(t *testing.T) {
	t.Parallel()
	const trace = `unit "/src/p"
run start true 1
run together true 1
begin TestA
blocks 1025
result TestA PASS
run apart true 7 TestA
begin TestA
open "/src/p/../p/p.go"
open "/src2/elsewhere"
blocks 1025
result TestA PASS
end
`
	build := buildOf(t, "package p; func f() {}")
	reader := &traceReader{Build: build, states: map[string]string{}}
	dir, processes, err := reader.read(trace)
	if err != nil || dir != "p" {
		t.Fatal(dir, err)
	}
	test := build.attribute(processes).Tests["TestA"]
	if test.Status != impactmap.Passed || !test.Blocks["p"].Has(1) || len(test.Reads) != 1 || test.Reads["p/p.go"] == "" {
		t.Errorf("got %+v", test)
	}
	for _, spoil := range [][2]string{
		{"end\n", ""}, {`"/src/p"`, `"/etc"`}, {"1025", "1026"}, {"1025", "-1"}, {"start true", "start false"},
		{"run start true 1\n", "waits\n"}, {"begin TestA", "begin TestUnlisted"}, {"result", "verdict"},
	} {
		if _, _, err := reader.read(strings.Replace(trace, spoil[0], spoil[1], 1)); err == nil {
			t.Errorf("a trace with %q for %q was accepted", spoil[1], spoil[0])
		}
	}
}

func TestFlagsThatWouldSpoilARecordingAreDropped(t *testing.T) {
	t.Parallel()
	got := wanted(strings.Fields("-race -coverprofile cover.out -tags count --count=5 -cover -short"))
	if want := strings.Fields("-race -tags count -short"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// BenchmarkOneHugeFunction shows that time grows in step with the number of blocks.
func BenchmarkOneHugeFunction(b *testing.B) {
	for _, branches := range []int{5_000, 50_000} {
		source := "package p\nfunc f(n int) {\n" + strings.Repeat("if n > limit { return }\n", branches) + "x" + strings.Repeat(".y()", branches/2) + "}"
		b.Run(fmt.Sprint(branches), func(b *testing.B) {
			for b.Loop() {
				if _, err := buildOf(b, source).Files(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
