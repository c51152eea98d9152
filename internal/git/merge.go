package git

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/assay/assay/internal/proof"
)

// Merged is the outcome of a merge.
type Merged struct {
	// Tree is empty if the merge conflicts, or the histories are unrelated.
	Tree proof.Tree
	// Conflicts lists, sorted, the paths that git could not resolve.
	Conflicts []string
	Unrelated bool
}

// withoutHostConfig makes a merge the same on every machine, and leaves no
// merge driver or filter defined that a .gitattributes file could start.
var withoutHostConfig = []string{
	"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=",
}

// Merge gives the tree that "git merge theirs" would on a checkout of ours. It
// needs no checkout, moves no ref, and runs nothing but git.
//
// Commits in absorbed count as ancestors of ours, whose tree already holds their
// work. That is how to merge a commit whose parent was squashed into ours.
func (r *Repo) Merge(ctx context.Context, ours CommitInfo, theirs proof.Commit, absorbed ...proof.Commit) (Merged, error) {
	if len(absorbed) > 0 {
		var err error
		if ours, err = r.graft(ours, append([]proof.Commit{ours.ID}, absorbed...)); err != nil {
			return Merged{}, err
		}
	}
	// git reads .gitattributes only from a working tree. Attributes matter only to files that
	// both sides edited, so the tree starts empty and gets those above such files, if any exist.
	dir, err := os.MkdirTemp(r.CommonDir, "merge-")
	if err != nil {
		return Merged{}, err
	}
	defer os.RemoveAll(dir)
	checkout := r.With(withoutHostConfig...).With("GIT_DIR="+r.CommonDir, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+dir+".index")
	checkout.Dir = dir
	merged, contested, err := checkout.mergeTree(ctx, ours.ID, theirs)
	if err != nil || len(contested) == 0 {
		return merged, err
	}
	if found, err := checkout.writeAttributes(ours.Tree, contested); err != nil || !found {
		return merged, err
	}
	merged, _, err = checkout.mergeTree(ctx, ours.ID, theirs)
	return merged, err
}

// Pick gives the tree that "git cherry-pick" of a commit with one parent would on a checkout of ours.
func (r *Repo) Pick(ctx context.Context, ours, commit CommitInfo) (Merged, error) {
	sibling, err := r.graft(ours, commit.Parents)
	if err != nil {
		return Merged{}, err
	}
	return r.Merge(ctx, sibling, commit.ID)
}

// graft writes a scratch commit with other parents, as merge-tree takes no merge base before git 2.40.
func (r *Repo) graft(commit CommitInfo, parents []proof.Commit) (CommitInfo, error) {
	return r.WriteCommit(CommitInfo{Tree: commit.Tree, Parents: parents, Author: commit.Committer, Committer: commit.Committer})
}

// mergeTree also returns each path that git had something to say about.
func (r *Repo) mergeTree(ctx context.Context, ours, theirs proof.Commit) (merged Merged, contested []string, _ error) {
	out, err := r.Run(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--messages", "--end-of-options", string(ours), string(theirs))
	if Exited(err, 128) && strings.Contains(err.Error(), "unrelated histories") {
		return Merged{Unrelated: true}, nil, nil
	}
	// The output is a tree, the conflicting files, an empty field, then the messages.
	head, messages, _ := strings.Cut(out, "\x00\x00")
	files := strings.Split(strings.TrimSuffix(head, "\x00"), "\x00")
	tree := proof.Tree(files[0])
	// A bad revision also exits 1, but prints no tree.
	conflicted := Exited(err, 1) && tree.Valid()
	if err != nil && !conflicted {
		return Merged{}, nil, err
	}
	contested, disputed := parseMergeMessages(messages)
	if !conflicted {
		return Merged{Tree: tree}, contested, nil
	}
	// A folder that was renamed two ways conflicts without any file doing so.
	if files = files[1:]; len(files) == 0 {
		files = disputed
	}
	slices.Sort(files)
	return Merged{Conflicts: slices.Compact(files)}, contested, nil
}

// parseMergeMessages reads records of a count, that many paths, a type and a sentence.
func parseMergeMessages(messages string) (all, inConflict []string) {
	fields := strings.Split(messages, "\x00")
	for len(fields) > 0 {
		count, err := strconv.Atoi(fields[0])
		if err != nil || count < 0 || count > len(fields)-3 {
			break // Advice for people may follow the records.
		}
		paths := fields[1 : 1+count]
		all = append(all, paths...)
		if strings.HasPrefix(fields[1+count], "CONFLICT") {
			inConflict = append(inConflict, paths...)
		}
		fields = fields[count+3:]
	}
	return all, inConflict
}

// writeAttributes copies to the working tree each .gitattributes of tree that governs one of the paths.
func (r *Repo) writeAttributes(tree proof.Tree, paths []string) (found bool, _ error) {
	governing := map[string]bool{}
	for _, name := range paths {
		for folder := path.Dir(name); !governing[folder]; folder = path.Dir(folder) {
			governing[folder] = true
		}
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	var visit func(folder string, id plumbing.Hash) error
	visit = func(folder string, id plumbing.Hash) error {
		delete(governing, folder)
		var listing object.Tree
		if err := r.objects.decode(plumbing.TreeObject, id, listing.Decode); err != nil {
			return err
		}
		for _, entry := range listing.Entries {
			var err error
			switch name := path.Join(folder, entry.Name); {
			case entry.Mode == filemode.Dir && governing[name]:
				err = visit(name, entry.Hash)
			case entry.Name == ".gitattributes" && entry.Mode.IsFile() && entry.Mode != filemode.Symlink:
				found, err = true, r.copyBlob(proof.Blob(entry.Hash.String()), root, name)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := visit(".", plumbing.NewHash(string(tree))); err != nil {
		return false, fmt.Errorf("read merge attributes: %w", err)
	}
	return found, nil
}

func (r *Repo) copyBlob(id proof.Blob, root *os.Root, name string) error {
	content, err := r.ReadBlob(id)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return root.WriteFile(name, content, 0o600)
}
