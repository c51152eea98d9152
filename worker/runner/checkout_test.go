package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
)

func TestTheCheckoutIsTheExactCommitWithItsHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t, "gates: [{name: check, run: sh -e check.sh, history: true}]", files{
		"check.sh":       "pwd; git diff --name-only $ASSAY_BASE_TREE; git rev-parse HEAD; git describe --tags --abbrev=0; git log --format=%s; git status --short; git fsck --no-dangling; ls",
		".gitattributes": "hidden export-ignore\n", "hidden": "",
	})
	p.Git("tag", "v1")
	base := proof.Tree(p.Git("rev-parse", "HEAD^{tree}"))
	p.commit(files{"hidden": "edited"})
	p.Write(files{"uncommitted": ""})
	request := p.request()
	request.Plan.BaseTree = base
	equal(t, p.pass(p.do(request)), fmt.Sprintf("/assay/src\nhidden\n%s\nv1\nChange\nChange\ncheck.sh\nhidden\n", p.head))
}

func TestAKeptCheckoutFollowsEveryKindOfChange(t *testing.T) {
	t.Parallel()
	const list = `git status --short; find . -name .git -prune -o ! -name '*.sh' ! -name '.*' -printf '%p %y %u %l\n' | sort; test ! -x same || echo runs; od -An -c same`
	p := newProject(t, script, files{"check.sh": list, "same": "a\n", "dir/file": "", "swap": ""})
	first := p.head
	before := p.pass(p.run())
	equal(t, before, "./dir d assay \n./dir/file f assay \n./same f assay \n./swap f assay \n   a  \\n\n")

	p.Write(files{"dir": gittest.Deleted, "swap": gittest.Deleted})
	must(t, os.Symlink("same", filepath.Join(p.Dir, "dir")))
	must(t, os.Chmod(filepath.Join(p.Dir, "same"), 0o755))
	p.commit(files{"same": "b\n", "swap/deep/file": ""})
	equal(t, p.pass(p.run()), "./dir l assay same\n./same f assay \n./swap d assay \n./swap/deep d assay \n./swap/deep/file f assay \nruns\n   b  \\n\n")

	p.commit(files{".gitattributes": "same text eol=crlf\n"})
	contains(t, p.pass(p.run()), `b  \r  \n`)

	p.head = first
	equal(t, p.pass(p.run()), before)
}

func TestAnUpdateRestoresWhatTheHostDidToACheckout(t *testing.T) {
	t.Parallel()
	p := newProject(t, script, files{"check.sh": "cat lost edited", "lost": "one\n", "edited": "two\n"})
	p.pass(p.run())
	kept, err := filepath.Glob(filepath.Join(p.config.Dir, "namespaces/*/checkouts/*/tree"))
	must(t, err)
	equal(t, len(kept), 1)
	must(t, os.Remove(filepath.Join(kept[0], "lost")))
	must(t, os.WriteFile(filepath.Join(kept[0], "edited"), []byte("something else\n"), 0o644))
	p.commit(files{"other": ""})
	equal(t, p.pass(p.run()), "one\ntwo\n")
}

func TestACommitWithTheSameTreeGetsItsOwnHeadAndNoEarlierEdit(t *testing.T) {
	t.Parallel()
	p := newProject(t, script, files{"check.sh": "git rev-parse HEAD; git status --short; cat file; echo edit > file; touch new", "file": "one\n"})
	for range 2 {
		p.head = proof.Commit(p.Git("commit-tree", "-p", string(p.head), "-m", "Again", "HEAD^{tree}"))
		unit := p.run()[0]
		p.want(unit, proof.Failed, proof.CodeTreeModified)
		equal(t, p.log(unit), string(p.head)+"\none\n")
	}
}

func TestTheHostsGitSettingsNeverRun(t *testing.T) {
	p := newProject(t, script, files{"check.sh": "cat file", "file": "plain\n", ".gitattributes": "file filter=shout\n"})
	home := t.TempDir()
	ran := filepath.Join(home, "ran")
	settings := fmt.Sprintf("[filter \"shout\"]\nsmudge = touch %s\n[core]\nautocrlf = true\nfsmonitor = touch %[1]s\n", ran)
	must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(settings), 0o644))
	p.Git("config", "include.path", filepath.Join(home, ".gitconfig"))
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))

	equal(t, p.pass(p.run()), "plain\n")
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("a command from the host's git settings ran")
	}
}

func TestLifecycleFilesShowOnlyInTheirPhase(t *testing.T) {
	t.Parallel()
	const search = "git status --short; git log --format=%s; cat code; find . -name '*ticket*'; git cat-file --batch-all-objects --batch | grep -a -o -e 'ticket' -e 'secre[t]' | sort | uniq -c | grep -v ticket || true; git ls-tree -r --name-only HEAD"
	p := newProject(t, script+"lifecycle: ['.tasks/**']", files{"check.sh": search, "code": "one\n", ".tasks/ticket": "secret"})
	equal(t, p.pass(p.run()), "Change\none\ncheck.sh\ncode\n")
	p.commit(files{"code": "two\n", ".tasks/ticket2": "secret too"})
	equal(t, p.pass(p.run()), "Change\ntwo\ncheck.sh\ncode\n")

	request := p.request()
	request.Plan.Phase = proof.PhaseLifecycle
	contains(t, p.pass(p.do(request)), "./.tasks/ticket2", "secret")

	p.commit(files{"check.sh": "git fsck --no-dangling; git show HEAD:code"})
	equal(t, p.pass(p.run()), "two\n")
}

func TestSourcesOfEveryShapeGiveAUsableGit(t *testing.T) {
	t.Parallel()
	p := newProject(t, script, files{"check.sh": "git show --format=%H --no-patch; git log --oneline > /dev/null; git show HEAD:file", "file": "one\n"})
	p.commit(files{"file": "two\n"})
	for _, flags := range [][]string{{"--shared"}, {"--depth=1"}, {"--no-local", "--config=core.sharedRepository=0600"}} {
		dir := filepath.Join(t.TempDir(), "odd: clone")
		from := p.Dir
		if flags[0] == "--depth=1" {
			from = "file://" + from
		}
		p.Git(append([]string{"clone", "--quiet", from, dir}, flags...)...)
		request := p.request()
		var err error
		request.Repo, err = git.Open(t.Context(), dir)
		must(t, err)
		request.Namespace = flags[0]
		equal(t, p.pass(p.do(request)), string(p.head)+"\ntwo\n")
	}
}

func TestSubmodulesArePresentOrRefusedByName(t *testing.T) {
	t.Parallel()
	library := gittest.New(t)
	library.Save("Start", files{"code": "library\n"})
	p := newProject(t, script, files{"check.sh": "cat third/lib/code; git status --short"})
	p.Git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.Dir, "third/lib")
	p.commit(nil)
	equal(t, p.pass(p.run()), "library\n")
	p.commit(files{"other": ""})
	equal(t, p.pass(p.run()), "library\n")

	p.Git("update-index", "--cacheinfo", "160000,"+string(library.Save("Later", files{"code": "later\n"}))+",third/lib")
	p.Git("commit", "--quiet", "--message", "Bump")
	p.head = proof.Commit(p.Git("rev-parse", "HEAD"))
	contains(t, p.refused(proof.CodeSubmoduleMissing), "third/lib")
}

func TestLFSFilesArePresentOrRefusedByName(t *testing.T) {
	t.Parallel()
	p := newProject(t, script, files{"check.sh": "cat big.bin; git status --short", ".gitattributes": "*.bin filter=lfs\n"})
	for _, content := range []string{"first\n", "second\n"} {
		id := proof.DigestOf([]byte(content)).Hex()
		p.commit(files{"big.bin": fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content))})
		if content == "first\n" {
			contains(t, p.refused(proof.CodeLFSObjectMissing), "big.bin")
		}
		p.Write(files{filepath.Join(".git/lfs/objects", id[:2], id[2:4], id): content})
		equal(t, p.pass(p.run()), content)
	}
}

func TestConcurrentRunsEachSeeTheirOwnCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, script, files{"check.sh": "cat number; git rev-parse HEAD"})
	var runs sync.WaitGroup
	for n := range 8 {
		p.commit(files{"number": fmt.Sprintln(n)})
		for range 2 {
			request := p.request()
			runs.Go(func() {
				result, err := p.runner.Run(t.Context(), request)
				if want := proof.DigestOf(fmt.Appendf(nil, "%d\n%s\n", n, request.Commit)); err != nil || result.Units[0].Log != want {
					t.Errorf("run %d: %+v, %v", n, result, err)
				}
			})
		}
	}
	runs.Wait()
}

func BenchmarkDoNothingGate(b *testing.B) {
	for _, count := range []int{1, 50_000} {
		content := files{}
		for i := range count {
			content[fmt.Sprint("dir", i/50, "/file", i)] = strings.Repeat("text ", i%100)
		}
		p := newProject(b, "gates: [{name: nothing, run: 'true'}]", content)
		commits := []proof.Commit{p.head, p.Save("Edit", files{"dir0/file0": "edited"})}
		p.pass(p.run())
		for name, step := range map[string]int{"same commit": 0, "new commit": 1} {
			b.Run(fmt.Sprint(count, " files/", name), func(b *testing.B) {
				for i := 0; b.Loop(); i += step {
					p.head = commits[i%2]
					p.pass(p.run())
				}
			})
		}
	}
}

func TestFileModesDoNotFollowTheUmask(t *testing.T) {
	const list = "stat -c '%a %n' . dir dir/*"
	p := newProject(t, "bootstrap: {run: \""+list+" > seen\", inputs: [dir]}\ngates: [{name: check, run: \"cat seen; "+list+"\"}]", files{"dir/a": "a"})
	defer syscall.Umask(syscall.Umask(0o077))
	equal(t, p.pass(p.run()), strings.Repeat("755 .\n755 dir\n644 dir/a\n", 2))
	syscall.Umask(0)
	p.commit(files{"dir/a": "edited"})
	equal(t, p.pass(p.run()), strings.Repeat("755 .\n755 dir\n644 dir/a\n", 2))
}
