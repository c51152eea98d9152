package recording

import (
	"bytes"
	"fmt"
	"go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/assay/assay/selector/impactmap"
)

func FuzzProbes(f *testing.F) {
	f.Add(awkward)
	f.Add("package p\nimport \"sync\"\nconst (a = iota; b)\nvar once sync.Once\ntype T[K any] struct{ k K }\ntype I interface{ M() }\nfunc (t *T[K]) M() { once.Do(func() {}) }\n")
	f.Fuzz(func(t *testing.T, source string) {
		build := buildOf(t, source)
		files, err := build.Files()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := impactmap.Decode((&impactmap.Map{Version: impactmap.Version, Packages: build.Packages}).Encode()); err != nil {
			t.Fatalf("its outline cannot be stored: %v", err)
		}
		probed := files[fmt.Sprintf("probed/%d.go", len(files)-2)]
		if !bytes.Contains(probed, []byte(".H[")) {
			return
		}
		if _, err := parser.ParseFile(token.NewFileSet(), "p.go", probed, 0); err != nil || bytes.Count(probed, []byte("\n")) != strings.Count(source, "\n") {
			t.Fatalf("%v in\n%s", err, probed)
		}
	})
}

func FuzzTrace(f *testing.F) {
	f.Add("unit \"/src/p\"\nrun start true 1\nblocks 0\nrun together true 5\nbegin TestA\nparallel TestA\nblocks 1 2\nresult TestA PASS\n" +
		"run alone true 2 TestA\nbegin TestA\nopen \"/src/p\"\nstat \"/src/p/p.go\"\nstart \"/bin/a\"\njoin \"/bin/a\"\nbuild m\nprogram m\nblocks 1\nresult TestA PASS\nend\n")
	build := buildOf(f, awkward)
	f.Fuzz(func(t *testing.T, trace string) {
		reader := &traceReader{Build: build, isGenerated: func(string) bool { return false }, states: map[string]string{}}
		dir, processes, err := reader.read(trace)
		if err != nil {
			return
		}
		reader.followChildren(processes)
		recorded := &impactmap.Map{Version: impactmap.Version, Gates: map[string]*impactmap.Gate{"unit": {Units: map[string]*impactmap.Unit{dir: build.attribute(processes)}}}}
		if _, err := impactmap.Decode(recorded.Encode()); err != nil || strings.HasPrefix(dir+"/", "../") {
			t.Fatalf("the unit %q cannot be stored: %v", dir, err)
		}
	})
}
