// Package detect writes a first contract from what a tree holds.
package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

const nothingDetected = `found no Go, pytest or JavaScript tests, and no Makefile with a test target. Write ` + contract.Path + ` with the command that tests this project:

  version: 1
  gates:
    - name: test
      run: ./run-tests`

// foreignFolders hold other people's code, or projects that exist to be tested on.
var foreignFolders = []string{"node_modules", "vendor", "third_party", "site-packages", "testdata", "fixtures", "__fixtures__"}

var (
	testTarget = regexp.MustCompile(`(?m)^test *:(?:[^=]|$)`)
	quotedText = regexp.MustCompile(`'[^']*'|"[^"]*"`)
)

// suite is one gate to write, with the host's programs that it needs.
type suite struct {
	contract.Gate
	tools []string
	// protected holds the files that say what a plain command does.
	protected contract.Globs
}

// tree is a snapshot without foreign and hidden folders. It keeps its first read error.
type tree struct {
	*proof.Snapshot
	paths []string
	err   error
}

// Contract returns the text of a contract with a gate for each test suite in the tree.
func Contract(snapshot *proof.Snapshot) ([]byte, error) {
	t := &tree{Snapshot: snapshot}
	for _, file := range snapshot.Files {
		folders := strings.Split(file.Path, "/")
		foreign := slices.ContainsFunc(folders[:len(folders)-1], func(name string) bool {
			return slices.Contains(foreignFolders, name) || strings.HasPrefix(name, ".")
		})
		if !foreign && file.Mode != proof.ModeSubmodule {
			t.paths = append(t.paths, file.Path)
		}
	}
	suites := slices.Concat(t.goSuites(), t.pytestSuites(), t.nodeSuites())
	if len(suites) == 0 && testTarget.MatchString(t.read(".", "Makefile")) {
		suites = []suite{{Gate: contract.Gate{Run: "make test", Dir: "."}, protected: contract.Globs{"Makefile"}}}
	}
	if t.err != nil {
		return nil, t.err
	}
	if len(suites) == 0 {
		return nil, proof.Errorf(proof.Usage, proof.CodeNothingDetected, "%s", nothingDetected)
	}
	source := render(suites)
	if _, err := contract.Parse(source); err != nil {
		return nil, err
	}
	return source, nil
}

func (t *tree) has(dir, name string) bool {
	_, ok := t.Find(path.Join(dir, name))
	return ok
}

// read returns a file's text, which is empty if the file is absent.
func (t *tree) read(dir, name string) string {
	file, ok := t.Find(path.Join(dir, name))
	if !ok || t.err != nil || file.Mode == proof.ModeSubmodule {
		return ""
	}
	content, err := t.Read(file.Blob)
	if err == nil {
		// PowerShell writes `pip freeze > requirements.txt` in UTF-16.
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	t.err = err
	return string(content)
}

// under lists the paths below a folder, relative to it.
func (t *tree) under(dir string) []string {
	if dir == "." {
		return t.paths
	}
	start, _ := slices.BinarySearch(t.paths, dir+"/")
	var paths []string
	for _, name := range t.paths[start:] {
		rest, ok := strings.CutPrefix(name, dir+"/")
		if !ok {
			break
		}
		paths = append(paths, rest)
	}
	return paths
}

func (t *tree) holds(dir string, patterns contract.Globs) bool {
	return slices.ContainsFunc(t.under(dir), patterns.Match)
}

// foldersWith lists the folders that hold a file of one of these names, parents first.
func (t *tree) foldersWith(names ...string) []string {
	var folders []string
	for _, name := range t.paths {
		if slices.Contains(names, path.Base(name)) {
			folders = append(folders, path.Dir(name))
		}
	}
	slices.SortFunc(folders, func(a, b string) int {
		return strings.Compare(strings.TrimPrefix(a+"/", "./"), strings.TrimPrefix(b+"/", "./"))
	})
	return slices.Compact(folders)
}

// outermost drops each folder that lies in an earlier one.
func outermost(folders []string) []string {
	var kept []string
	for _, dir := range folders {
		if len(kept) == 0 || !proof.Within(kept[len(kept)-1], dir) {
			kept = append(kept, dir)
		}
	}
	return kept
}

// quotedIn lists the string literals in the first group of each match.
func quotedIn(list *regexp.Regexp, source string) (texts []string) {
	for _, match := range list.FindAllStringSubmatch(source, -1) {
		for _, text := range quotedText.FindAllString(match[1], -1) {
			texts = append(texts, text[1:len(text)-1])
		}
	}
	return texts
}

// goSuites needs one gate for each outermost module or workspace: a go gate includes nested modules.
func (t *tree) goSuites() []suite {
	var suites []suite
	for _, dir := range outermost(t.foldersWith("go.mod", "go.work")) {
		if t.holds(dir, contract.Globs{"**/*_test.go"}) {
			suites = append(suites, suite{Gate: contract.Gate{Runner: contract.Go, Dir: dir}})
		}
	}
	return suites
}
