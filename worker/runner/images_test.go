package runner_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/testenv"
	"github.com/assay/assay/internal/testenv/dockertest"
	"github.com/assay/assay/worker/runner"
)

func shellImage(t *testing.T, changes ...string) string {
	return dockertest.Image(t, dockertest.Contents{Programs: append([]string{"busybox", "git"}, dockertest.Shell...), Changes: changes})
}

func TestContainersRunGatesAsBubblewrapDoes(t *testing.T) {
	t.Parallel()
	image := shellImage(t, "ENV FROM_IMAGE=yes")
	p := newProject(t, `
bootstrap: {run: 'echo "fetched ${FROM_IMAGE-}" > deps', inputs: [lock]}
gates:
  - {name: host, run: cat deps}
  - name: contained
    image: `+image+`
    prepare: echo built > out
    run: cat deps out && git log --format=%s && busybox wget -qO- http://localhost:80/etc/hostname > /dev/null
    services:
      web: {image: `+image+`, port: 80, args: [busybox, httpd, -f, -h, /]}
  - {name: vandal, image: `+image+`, run: echo edited > lock}
  - {name: deserted, image: `+image+`, run: "true", services: {db: {image: `+image+`, port: 1, args: [sh, -c, exit 1]}}}
`, files{"lock": "1"})
	result, err := p.runner.Run(t.Context(), p.request())
	must(t, err)
	equal(t, p.pass(result.Units[:2]), "fetched \nfetched yes\nbuilt\nChange\n")
	p.want(result.Units[2], proof.Failed, proof.CodeTreeModified)
	p.want(result.Units[3], proof.Failed, proof.CodeServiceFailed)
	equal(t, result.Environment.Sandbox, "bubblewrap+container")
}

func TestContainersShareOnlyTheCacheWritesThatLanded(t *testing.T) {
	t.Parallel()
	p := newProject(t, "sandbox: {image: "+shellImage(t)+"}\n"+script, files{"check.sh": `cat "$ASSAY_CACHE/entry" 2> /dev/null || true; echo "$(cat word)" > "$ASSAY_CACHE/entry"`, "word": "landed"})
	request := p.request()
	request.Hold = "job"
	p.pass(p.do(request))
	must(t, p.runner.Share("job"))
	p.commit(files{"word": "poison"})
	equal(t, p.pass(p.run())+p.pass(p.run()), "landed\nlanded\n")
}

func TestContainersAreKnownByTheirDigest(t *testing.T) {
	t.Parallel()
	api, tag := dockertest.Engine(t), shellImage(t)
	p := newProject(t, "sandbox: {image: "+tag+", tools: [git]}\n"+script, nil)
	before, err := p.runner.Environment(t.Context(), p.contract)
	must(t, err)
	equal(t, before.Sandbox, "container")
	contains(t, before.Tools["image "+tag], "sha256:", "linux/"+runtime.GOARCH)

	_, err = api.ImageTag(t.Context(), client.ImageTagOptions{Source: shellImage(t, "ENV NEWER=yes"), Target: tag})
	must(t, err)
	after, err := p.runner.Environment(t.Context(), p.contract)
	must(t, err)
	equal(t, after.Digest() == before.Digest(), false)

	p.use("sandbox: {image: " + tag + ", tools: [git, cobol]}\n" + script)
	contains(t, p.refused(proof.CodeToolMissing), "needs cobol, which the image")
}

func TestContainersServeAMachineWithoutBubblewrap(t *testing.T) {
	p := newProject(t, "sandbox: {image: "+shellImage(t)+"}\n"+script, files{"check.sh": "echo ran"})
	git, err := exec.LookPath("git")
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(git, filepath.Join(bin, "git")))
	t.Setenv("PATH", bin)
	must(t, p.runner.SelfTest(t.Context()))
	equal(t, strings.TrimSpace(p.pass(p.run())), "ran")
}

func TestAGoGateRunsWithTheGoOfItsImage(t *testing.T) {
	t.Parallel()
	found, err := exec.Command("go", "env", "GOROOT", "GOTOOLDIR").Output()
	must(t, err)
	root, tools, _ := strings.Cut(strings.TrimSpace(string(found)), "\n")
	// The image has only the packages that a test needs, and compiles them without optimising.
	needed, err := exec.Command("go", "list", "-deps", "-f", "{{.Dir}}", "testing", "testing/internal/testdeps").Output()
	must(t, err)
	var paths []string
	for _, name := range []string{"bin/go", "VERSION", "go.env", "pkg/include", "src/runtime/cgo"} {
		paths = append(paths, filepath.Join(root, name))
	}
	for _, tool := range []string{"asm", "compile", "link", "vet"} {
		paths = append(paths, filepath.Join(tools, tool))
	}
	for dir := range strings.Lines(string(needed)) {
		sources, err := filepath.Glob(filepath.Join(strings.TrimSpace(dir), "*.*"))
		must(t, err)
		paths = append(paths, sources...)
	}
	image := dockertest.Image(t, dockertest.Contents{Programs: dockertest.Shell, Paths: paths, Changes: []string{
		"ENV PATH=" + filepath.Join(root, "bin") + ":/usr/bin", "ENV CGO_ENABLED=0", "ENV GOFLAGS=-gcflags=all=-N", "ENV FROM_IMAGE=yes",
	}})
	p := newProject(t, "sandbox: {image: "+image+"}\n"+goGate, files{
		"go.mod":        goMod("example.com/m"),
		"root_test.go":  goTests(`func TestA(t *testing.T) { if os.Getenv("FROM_IMAGE") == "" { t.Fail() } }; func TestUnselected(t *testing.T) { t.Fail() }`),
		"red/p_test.go": goTests(`func TestSum(t *testing.T) { t.Error("2 != 3") }`),
	})
	// Each image has a library of its own, which must not pile up in the tests' shared cache.
	p.configure(runner.Config{Dir: testenv.SandboxDir(t), Toolchains: testenv.SandboxDir(t)})
	plan := steps("unit", ".", "red")
	plan[0].Only = []string{"TestA"}
	units := p.run(plan...)
	p.pass(units[:1])
	p.want(units[1], proof.Failed, proof.CodeTestFailed)
	contains(t, units[1].Failures[0].Output, "2 != 3")
}
