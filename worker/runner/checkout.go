package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

const (
	checkoutsFolder = "checkouts"
	// maxUpdates bounds the objects that pile up in a checkout that has its own.
	maxUpdates = 200
	emptyTree  = proof.Tree("4b825dc642cb6eb9a060e54bf8d69288fbee4904")
)

// checkoutConfig compares only what overlays and a change of owner leave alone.
const checkoutConfig = `[core]
	repositoryformatversion = 0
	filemode = true
	checkStat = minimal
	trustctime = false
[gc]
	auto = 0
`

// checkoutRecord describes a kept checkout. Sandboxes never write to one, so it stays true.
type checkoutRecord struct {
	Commit proof.Commit `json:"commit"`
	// View names all else that decides what the checkout shows.
	View string `json:"view"`
	// Tree is what is checked out, which lacks any hidden lifecycle files.
	Tree    proof.Tree `json:"tree"`
	LFS     bool       `json:"lfs"`
	Updates int        `json:"updates"`
}

// checkOut finds a kept checkout of the run's commit, or updates an idle one.
func (run *run) checkOut(ctx context.Context) error {
	history, err := run.history(ctx)
	if err != nil {
		return err
	}
	run.objects = history.mounts
	choosing, err := takeLease(ctx, run.namespace.path("choosing"), exclusive)
	if err != nil {
		return err
	}
	defer choosing.release()
	slot := func(n int) string { return run.namespace.path(checkoutsFolder, fmt.Sprint(history.kind(), n)) }
	kept, _ := os.ReadDir(run.namespace.path(checkoutsFolder))
	for n := range kept {
		current := func() bool {
			record, _ := readRecord[checkoutRecord](filepath.Join(slot(n), recordName))
			return record.Commit == run.Commit && record.View == history.view()
		}
		if !current() {
			continue
		}
		if run.checkout, err = takeLease(ctx, slot(n), shared); err != nil {
			return err
		}
		if run.keep(run.checkout); current() {
			return nil
		}
	}
	run.checkout = nil
	for n := 0; run.checkout == nil; n++ {
		if run.checkout, err = tryLease(slot(n), exclusive); err != nil {
			return err
		}
	}
	run.keep(run.checkout)
	if err := run.updateCheckout(ctx, history); err != nil {
		return err
	}
	return run.checkout.share()
}

func (run *run) updateCheckout(ctx context.Context, history *history) error {
	commit, err := run.Repo.Commit(run.Commit)
	if err != nil {
		return err
	}
	if run.Plan.Tree != "" && run.Plan.Tree != commit.Tree {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "the plan is for another tree than that of %s", run.Commit.Short())
	}
	recordPath := run.checkout.path(recordName)
	last, warm := readRecord[checkoutRecord](recordPath)
	if err := os.RemoveAll(recordPath); err != nil {
		return err
	}
	tree := &worktree{dir: run.checkout.path(treeFolder), source: run.Repo, external: cmp.Or(run.External, External(fromClone{run.Repo})), history: history}
	next := checkoutRecord{Commit: run.Commit, View: history.view()}
	if warm && last.View == next.View && (last.Updates < maxUpdates || !history.own) {
		next.LFS, next.Updates = last.LFS, last.Updates+1
		// Whatever stops an update, such as a tree that was since pruned, a new checkout settles.
		if tree.update(ctx, run, commit, last.Tree, &next) == nil {
			return writeRecord(recordPath, next)
		}
	}
	next.LFS, next.Updates = false, 0
	if err := tree.create(); err != nil {
		return err
	}
	if err := tree.update(ctx, run, commit, emptyTree, &next); err != nil {
		return err
	}
	return writeRecord(recordPath, next)
}

// worktree is a checkout while it is being made.
type worktree struct {
	dir      string
	source   *git.Repo
	external External
	history  *history
}

var errStartOver = errors.New("the change affects files that it does not touch")

// git sees no configuration but the checkout's own, so no filter or hook can run.
func (w *worktree) git() *git.Repo {
	return (&git.Repo{Dir: w.dir}).With(
		"GIT_DIR="+w.gitPath(), "GIT_WORK_TREE="+w.dir, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=", "GIT_LITERAL_PATHSPECS=0", "HOME=/dev/null", "XDG_CONFIG_HOME=/dev/null",
	).With(w.history.variables()...)
}

func (w *worktree) gitPath(names ...string) string {
	return filepath.Join(w.dir, ".git", filepath.Join(names...))
}

func (w *worktree) create() error {
	return errors.Join(
		sandbox.Remove(w.dir), os.MkdirAll(w.gitPath("refs/heads"), 0o755), os.MkdirAll(w.gitPath("objects/pack"), 0o755), os.MkdirAll(w.gitPath("objects/info"), 0o755),
		os.WriteFile(w.gitPath("config"), []byte(checkoutConfig), 0o644), os.WriteFile(w.gitPath("HEAD"), []byte("ref: refs/heads/main\n"), 0o644),
	)
}

// update takes the checkout from one tree to a commit's, and completes its record.
func (w *worktree) update(ctx context.Context, run *run, commit git.CommitInfo, from proof.Tree, record *checkoutRecord) error {
	head, tree, err := w.history.install(ctx, w, run, commit, from)
	if err != nil {
		return err
	}
	record.Tree = tree
	changes, err := w.changes(ctx, from, tree)
	if err != nil {
		return err
	}
	var submodules []change
	for _, changed := range changes {
		attributes := path.Base(changed.path) == ".gitattributes"
		if from != emptyTree && (attributes || changed.submodule) {
			return errStartOver
		}
		record.LFS = record.LFS || attributes && w.mentionsLFS(changed.id)
		if changed.submodule {
			submodules = append(submodules, changed)
		}
	}
	// A merge often has the tree of the change that was just tested. Otherwise
	// git looks at every file, and so restores any that the host's cleaners removed.
	if tree != from || from == emptyTree || record.LFS {
		if _, err := w.git().Run(ctx, "read-tree", "--reset", "-u", string(tree)); err != nil {
			return err
		}
	}
	if err := os.WriteFile(w.gitPath("HEAD"), []byte(head+"\n"), 0o644); err != nil {
		return err
	}
	if err := w.addSubmodules(ctx, run, submodules); err != nil {
		return err
	}
	if record.LFS {
		if err := w.addLFSFiles(ctx, run); err != nil {
			return err
		}
	}
	return w.give(changes, from == emptyTree || record.LFS)
}

// change is a path that differs between two trees, with its new object.
type change struct {
	path, id           string
	removed, submodule bool
}

func (w *worktree) changes(ctx context.Context, from, to proof.Tree) (changes []change, err error) {
	out, err := w.git().Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", string(from), string(to))
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		// ":old-mode new-mode old-id new-id status"
		header := strings.Fields(fields[0])
		changes = append(changes, change{path: fields[1], id: header[3], removed: header[4] == "D", submodule: header[0] == ":160000" || header[1] == "160000"})
	}
	return changes, err
}

// give hands the sandbox user what git wrote, with modes that the host's umask has no say in.
func (w *worktree) give(changes []change, all bool) error {
	if all {
		return sandbox.PresentAll(w.dir)
	}
	given := map[string]bool{".": true}
	for _, changed := range changes {
		for name := changed.path; !changed.removed && !given[name]; name = path.Dir(name) {
			given[name] = true
			if err := sandbox.Present(filepath.Join(w.dir, name)); err != nil {
				return err
			}
		}
	}
	return sandbox.PresentAll(w.gitPath())
}
