package selector_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/assay/assay/selector/impactmap"
)

// registry serves modules at v1.0.0, and gives their go.sum.
func registry(t *testing.T, modules map[string]tree) (url, sums string) {
	t.Helper()
	served := make(map[string]string)
	hash := func(files tree) string {
		sum, err := dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(files[name])), nil })
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		var archive bytes.Buffer
		writer, zipped := zip.NewWriter(&archive), tree{}
		for name, content := range modules[module] {
			zipped[module+"@v1.0.0/"+name] = content
			file, err := writer.Create(module + "@v1.0.0/" + name)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(file, content)
		}
		if err := writer.Close(); err != nil {
			t.Fatal(err)
		}
		at, goMod := "/"+module+"/@v/v1.0.0", modules[module]["go.mod"]
		served[at+".info"], served[at+".mod"], served[at+".zip"] = `{"Version":"v1.0.0"}`, goMod, archive.String()
		sums += fmt.Sprintf("%[1]s v1.0.0 %[2]s\n%[1]s v1.0.0/go.mod %[3]s\n", module, hash(zipped), hash(tree{"go.mod": goMod}))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, served[r.URL.Path]) }))
	t.Cleanup(server.Close)
	return server.URL, sums
}

func TestAMapBoundsAChangeOfVersions(t *testing.T) {
	t.Parallel()
	url, sums := registry(t, map[string]tree{
		"example.com/front": {"go.mod": "module example.com/front\nrequire example.com/back v1.0.0\n", "front.go": `package front; import _ "example.com/back"`},
		"example.com/back":  {"go.mod": "module example.com/back\n", "back.go": "package back"},
		"example.com/side":  {"go.mod": "module example.com/side\n", "side.go": "package side"},
	})
	const contract, indirect = ".assay/contract.yaml", "example.com/back v1.0.0 // indirect\n"
	tests := func(name, imports string) string {
		return "package " + name + "\nimport (\"testing\"; " + imports + ")\nfunc TestOne(*testing.T) {}\n"
	}
	repo := tree{
		contract:           "version: 1\nenv: {GOPROXY: '" + url + "', GOSUMDB: 'off'}\ngates: [{name: unit, runner: go}]\n",
		"go.mod":           "module m\ngo 1.18\nrequire (\nexample.com/front v1.0.0\nexample.com/side v1.0.0\n" + indirect + ")\n",
		"go.sum":           sums,
		"front/a_test.go":  tests("front", `_ "example.com/front"`),
		"side/a_test.go":   tests("side", `_ "example.com/side"`),
		"plain/plain.go":   "package plain\n",
		"_tools/go.mod":    "module tools\ngo 1.22\n",
		"reader/a_test.go": strings.Replace(tests("reader", `"os"`), "{}", `{ os.ReadFile("../go.sum") }`, 1),
	}
	recorder := newRecorder(t)
	recorded := recorder.record(t, repo, nil)
	bump := func(base tree, module string) tree {
		return tree{
			"go.mod": strings.Replace(base["go.mod"], module+" v1.0.0", module+" v1.1.0", 1),
			"go.sum": strings.ReplaceAll(base["go.sum"], module+" v1.0.0", module+" v1.1.0"),
		}
	}
	const full, front, side = "full/dependency_changed", "front plain(compile) reader side(compile)", "front(compile) plain(compile) reader side"
	repo.tellWith(t, recorded, []story{
		{"a module that one package links", bump(repo, "side"), side},
		{"one that it links through another", bump(repo, "back"), front},
		{"go.mod alone", repo.edit("go.mod", "side v1.0.0", "side v1.1.0").with(repo.edit("reader/a_test.go", "One", "Two")), side},
		{"a module that none links", repo.edit("go.sum", "", "example.com/other v1.0.0 h1:a="), "front(compile) plain(compile) reader side(compile)"},
		{"a module that the gate does not build", repo.edit("_tools/go.mod", "", "require example.com/side v1.1.0").with(repo.edit("go.sum", "", "")), "front(compile) plain(compile) reader side(compile)"},
		{"a go version that behaves alike", repo.edit("go.mod", "1.18", "1.20").with(repo.edit("go.sum", "", "")), "front(compile) plain(compile) reader side(compile)"},
		{"one that does not", repo.edit("go.mod", "1.18", "1.21"), full},
		{"a replacement", repo.edit("go.mod", "", "replace (\nexample.com/back => ./back\n)"), full},
		{"a setting", repo.edit("go.mod", "", "godebug panicnil=1"), full},
		{"a new module", tree{"plain/go.mod": "module plain"}, full},
		{"a workspace", tree{"go.work": "use ."}, full},
		{"a go.mod that does not parse", repo.edit("go.mod", "", "require"), "full/diff_unreadable"},
	})
	repo.tell(t, []story{{"with no map", bump(repo, "side"), full}})

	bumped := repo.with(bump(repo, "side"))
	bumped.tellWith(t, recorded, []story{
		{"a map from before a bump", bumped.edit("side/a_test.go", "", "// A note.").with(bumped.edit("front/a_test.go", "", "// A note.")), "front(compile) side"},
		{"a bump that is taken back", tree{"go.mod": repo["go.mod"], "go.sum": sums}, side},
	})
	// Before go 1.17, go.mod need not list what its requirements require.
	old := repo.with(repo.edit("go.mod", "1.18", "1.16", indirect, ""))
	old.tellWith(t, recorded, []story{
		{"a module that only go.sum shows", bump(old, "back"), front},
		{"one of which go.sum has two versions", old.edit("go.sum", "", "example.com/back v1.1.0 h1:a="), front},
	})
	for name, settings := range map[string]string{"dependencies": "dependencies: [go.mod], bootstrap: {run: go mod download, inputs: [go.mod, go.sum]}", "prepare": "prepare: 'true'"} {
		t.Run("a gate with "+name, func(t *testing.T) {
			t.Parallel()
			wary := repo.with(repo.edit(contract, "runner: go", "runner: go, "+settings))
			wary.tellWith(t, newRecorder(t).record(t, wary, nil), []story{{"runs in full", bump(wary, "side"), full}})
		})
	}

	t.Run("recording again runs only the packages that link a changed module", func(t *testing.T) {
		t.Parallel()
		earlier, err := impactmap.Decode(recorded.Encode())
		if err != nil {
			t.Fatal(err)
		}
		for _, unit := range earlier.Gates["unit"].Units {
			unit.Shared.Enter("mark", 0)
		}
		earlier.Gates["unit"].Units["side"].Modules["example.com/side"] = "v0.9.0"
		for dir, unit := range recorder.record(t, repo.with(repo.edit("go.mod", "", "// A note.")), earlier).Gates["unit"].Units {
			if kept := unit.Shared.Blocks["mark"] != nil; kept != (dir != "side") {
				t.Errorf("the entry for %s was kept: %t", dir, kept)
			}
		}
	})
}

func TestAnEditThatOnlyThirdPartyCodeImportsRunsItsTests(t *testing.T) {
	t.Parallel()
	url, sums := registry(t, map[string]tree{
		"example.com/front": {"go.mod": "module example.com/front\n", "front.go": `package front; import (_ "example.com/back"; _ "example.com/m/core")`},
	})
	const test = "\nimport (\"testing\"; _ \"%s\")\nfunc TestOne(*testing.T) {}\n"
	repo := tree{
		".assay/contract.yaml": "version: 1\nenv: {GOPROXY: '" + url + "', GOSUMDB: 'off'}\ngates: [{name: unit, runner: go}]\n",
		"go.mod":               "module example.com/m\ngo 1.20\nrequire example.com/front v1.0.0\nrequire example.com/back v1.0.0 // indirect\nreplace example.com/back => ./_fork\n",
		"go.sum":               sums,
		"_fork/go.mod":         "module example.com/back\ngo 1.20\n",
		"_fork/back.go":        "package back\nconst Size = 1\n",
		"core/core.go":         "package core\nconst Size = 1\n",
		"front/a_test.go":      "package front" + fmt.Sprintf(test, "example.com/front"),
		"plain/a_test.go":      "package plain" + fmt.Sprintf(test, "os"),
	}
	newTest := repo.edit("plain/a_test.go", "", "func TestTwo(*testing.T) {}")
	fork := story{"a replaced module", repo.edit("_fork/back.go", "1", "2").with(newTest), "full/dependency_changed"}
	repo.tell(t, []story{fork})
	const user = "package user\nimport _ \"example.com/back\"\n"
	repo.with(tree{"tools/go.mod": "module tools", "tools/user.go": user}).tell(t, []story{fork})
	repo.with(repo.edit("go.mod", "", "require tools v0.0.0\nreplace tools => ./tools").with(tree{"tools/go.mod": "module tools", "tools/user.go": user})).tell(t, []story{
		{"but for one that the repository's own modules import", fork.edits, "plain tools(compile)"},
	})
	recorded := newRecorder(t).record(t, repo, nil)
	repo.tellWith(t, recorded, []story{
		{"a package of the same module", repo.edit("core/core.go", "1", "2"), "core(compile) front"},
		{"a replaced module's go version", repo.edit("_fork/go.mod", "1.20", "1.17").with(newTest), "full/dependency_changed"},
	})
}
