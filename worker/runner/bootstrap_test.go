package runner_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
)

func TestBootstrapAloneHasNetworkSeesOnlyItsInputsAndIsCachedOnThem(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	var fetches atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "fetch", fetches.Add(1)) }))
	defer registry.Close()
	fetch := "curl --noproxy '*' -s " + registry.URL
	p := newProject(t, script+`bootstrap: {run: "mkdir deps; ls -A > deps/seen; `+fetch+` > ~/fetched; echo built > source; echo edited > lock", inputs: [lock]}`, files{
		"lock": "one\n", "source": "first\n",
		"check.sh": "cat deps/seen ~/fetched lock source; touch deps/writable; if " + fetch + "; then exit 1; fi",
	})
	equal(t, p.pass(p.run()), "deps\nlock\nfetch 1\none\nfirst\n")

	// What the bootstrap built from workspace code cannot hide a change to it.
	p.commit(files{"source": "second\n"})
	equal(t, p.pass(p.run()), "deps\nlock\nfetch 1\none\nsecond\n")

	p.commit(files{"lock": "two\n"})
	contains(t, p.pass(p.run()), "fetch 2")

	request := p.request()
	request.Namespace = "another"
	contains(t, p.pass(p.do(request)), "fetch 3")
}

func TestAFailedBootstrapReddensItsOwnGatesAndIsNotKept(t *testing.T) {
	t.Parallel()
	p := newProject(t, `gates:
  - {name: checks, runner: files, tests: ['*.sh'], run: 'sh {test}', bootstrap: {run: 'echo no such version; exit 1', inputs: [lock]}}
  - {name: other, run: 'true'}
`, files{"a.sh": "", "b.sh": ""})
	for range 2 {
		units := p.run(append(steps("checks", "a.sh", "b.sh"), steps("other", "")...)...)
		for _, unit := range units[:2] {
			p.want(unit, proof.Failed, proof.CodeBootstrapFailed)
			equal(t, unit.Failures[0].Output, "no such version\n")
		}
		p.pass(units[2:])
	}
}

func TestPrepareRunsOnEveryTree(t *testing.T) {
	t.Parallel()
	p := newProject(t, script+"prepare: sh build.sh", files{"build.sh": "cp source built", "source": "one\n", "check.sh": "cat built"})
	equal(t, p.pass(p.run()), "one\n")
	p.commit(files{"source": "two\n"})
	equal(t, p.pass(p.run()), "two\n")

	for _, build := range []string{"exit 1", "echo generated > source"} {
		p.commit(files{"build.sh": build})
		p.want(p.run()[0], proof.Failed, proof.CodePrepareFailed)
	}
}

func TestBootstrapGetsTheHostsRegistriesWithoutItsCredentials(t *testing.T) {
	p := newProject(t, script+"bootstrap: {run: 'env > ~/env; cat $NODE_EXTRA_CA_CERTS >> ~/env', inputs: []}", files{"check.sh": "cat ~/env; env | sed s/^/gate:/"})
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte("registry=https://npm.example/\n//npm.example/:_authToken=hunter2\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "ca.pem"), []byte("an authority"), 0o644))
	for name, value := range map[string]string{
		"HOME": home, "NODE_EXTRA_CA_CERTS": filepath.Join(home, "ca.pem"), "npm_config_registry": "", "NPM_TOKEN": "hunter2", "ASSAY_TOKEN": "hunter2",
		"HTTPS_PROXY": "http://user:hunter2@proxy.example:3128", "http_proxy": "user:hunter2@proxy.example", "GOPROXY": "https://a:hunter2@one.example,https://b:hunter2@two.example",
	} {
		t.Setenv(name, value)
	}
	seen := p.pass(p.run())

	contains(t, seen, "npm_config_registry=https://npm.example/", "HTTPS_PROXY=http://proxy.example:3128", "GOPROXY=https://one.example,https://two.example", "an authority")
	if strings.Contains(seen, "hunter2") || strings.Contains(seen, "gate:HTTPS_PROXY") {
		t.Fatal(seen)
	}
}

func TestGoModulesAreDownloadedOnceAndCompiledAheadOfAnyLanding(t *testing.T) {
	t.Parallel()
	const module = "example.com/dep"
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	file, err := writer.Create(module + "@v1.0.0/dep.go")
	must(t, err)
	fmt.Fprint(file, "package dep\nconst Answer = 42\n")
	must(t, writer.Close())
	served := map[string]string{".info": `{"Version":"v1.0.0"}`, ".mod": goMod(module), ".zip": archive.String()}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, ok := served[strings.TrimPrefix(r.URL.Path, "/"+module+"/@v/v1.0.0")]; ok {
			fmt.Fprint(w, content)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer proxy.Close()
	compilesAhead := func(gate string, units ...proof.Step) *project {
		p := newProject(t, gate+"bootstrap: {run: 'GOPROXY="+proxy.URL+" GOSUMDB=off go mod download all', inputs: [go.mod]}", files{
			"go.mod":    goMod("m") + "require " + module + " v1.0.0\n",
			"p_test.go": "package p\nimport (\"testing\"; \"" + module + "\")\nfunc TestAnswer(t *testing.T) { t.Log(dep.Answer) }",
		})
		contains(t, p.pass(p.run(units...)), "42")
		warmed, _ := filepath.Glob(filepath.Join(p.config.Dir, "namespaces/*/bootstraps/*/content/go-build/*/*-d"))
		if !slices.ContainsFunc(warmed, func(entry string) bool {
			content, _ := os.ReadFile(entry)
			return bytes.HasPrefix(content, []byte("!<arch>")) && bytes.Contains(content, []byte(module))
		}) {
			t.Fatalf("nothing was compiled ahead for %s", gate)
		}
		return p
	}
	compilesAhead(strings.Replace(goGate, "runner: go", "run: go test -v", 1), steps("unit", "")...)
	p := compilesAhead(goGate, steps("unit", ".")...)

	p.commit(files{"go.mod": goMod("m") + "require " + module + " v1.9.9\n"})
	unit := p.run(steps("unit", ".")...)[0]
	p.want(unit, proof.Failed, proof.CodeBootstrapFailed)
	contains(t, unit.Failures[0].Output, "v1.9.9")
}
