package git

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/assay/assay/internal/proof"
)

// Limits on a tree that is listed. A tree can name the same subtree many
// times, so a few objects can describe billions of files.
const (
	MaxFiles     = 2_000_000
	MaxDepth     = 256
	MaxPathBytes = 256 << 20
)

// SnapshotOf lists a commit's tree.
func (r *Repo) SnapshotOf(id proof.Commit) (*proof.Snapshot, error) {
	commit, err := r.Commit(id)
	if err != nil {
		return nil, err
	}
	return r.Snapshot(commit.Tree)
}

// Snapshot lists a tree. It measures the tree first, reading each distinct
// folder once, so one past the limits is refused before it is expanded. While
// the previous snapshot is in use, the folders that it shares are not read again.
func (r *Repo) Snapshot(tree proof.Tree) (*proof.Snapshot, error) {
	r.latest.Lock()
	defer r.latest.Unlock()
	previous := cmp.Or(r.latest.listing.Value(), &listing{})
	root, err := folders{}.load(r.objects, plumbing.NewHash(string(tree)), previous.root, 0)
	if err != nil {
		return nil, err
	}
	next := &listing{repo: r, root: root, files: root.list(make([]proof.File, 0, root.files), "", previous.root, previous.files)}
	r.latest.listing = weak.Make(next)
	return &proof.Snapshot{Tree: tree, Files: sortedByPath(next.files), Read: next.read}, nil
}

// sortedByPath has to copy only the files of a malformed tree, as git's own order is that of whole paths.
func sortedByPath(files []proof.File) []proof.File {
	byPath := func(a, b proof.File) int { return strings.Compare(a.Path, b.Path) }
	if slices.IsSortedFunc(files, byPath) {
		return files
	}
	return slices.SortedFunc(slices.Values(files), byPath)
}

// latestListing is weak, so that a repository costs no memory once its snapshots are dropped.
type latestListing struct {
	sync.Mutex
	listing weak.Pointer[listing]
}

// listing is a tree's folders, and its files in their order.
type listing struct {
	repo  *Repo
	root  *folder
	files []proof.File
}

// read keeps the listing alive for as long as its snapshot.
func (l *listing) read(id proof.Blob) ([]byte, error) { return l.repo.ReadBlob(id) }

// folder is a tree object, with the size of everything below it.
type folder struct {
	id                              plumbing.Hash
	entries                         []object.TreeEntry
	below                           map[string]subfolder
	files, total, levels, pathBytes int
}

// subfolder knows where its files start among its parent's.
type subfolder struct {
	*folder
	offset int
}

func (f *folder) child(name string) subfolder {
	if f == nil {
		return subfolder{}
	}
	return f.below[name]
}

type folders map[plumbing.Hash]*folder

// load reads a folder. old, which may be nil, is what an earlier tree had in its place.
func (all folders) load(objects *objectReader, id plumbing.Hash, old *folder, depth int) (*folder, error) {
	if old != nil && old.id == id {
		return old, nil
	}
	if all[id] != nil {
		return all[id], nil
	}
	if depth > MaxDepth {
		return nil, treeTooLarge()
	}
	var tree object.Tree
	if err := objects.decode(plumbing.TreeObject, id, tree.Decode); err != nil {
		return nil, err
	}
	f := &folder{id: id, entries: tree.Entries, below: map[string]subfolder{}}
	for _, entry := range tree.Entries {
		below := &folder{files: 1}
		if entry.Mode == filemode.Dir {
			var err error
			if below, err = all.load(objects, entry.Hash, old.child(entry.Name).folder, depth+1); err != nil {
				return nil, err
			}
			if _, repeated := f.below[entry.Name]; repeated {
				return nil, proof.Errorf(proof.Usage, proof.CodeBadPack, "tree %s is malformed: it has two folders named %q", id, entry.Name)
			}
			f.below[entry.Name] = subfolder{below, f.files}
		}
		f.files += below.files
		f.total += 1 + below.total
		f.levels = max(f.levels, 1+below.levels)
		f.pathBytes += (len(entry.Name)+1)*(1+below.total) + below.pathBytes
		if f.total > MaxFiles || f.levels > MaxDepth || f.pathBytes > MaxPathBytes {
			return nil, treeTooLarge()
		}
	}
	all[id] = f
	return f, nil
}

// list appends the folder's files. oldFiles starts with those of old, the folder that an earlier listing had in its place.
func (f *folder) list(files []proof.File, prefix string, old *folder, oldFiles []proof.File) []proof.File {
	if f == old {
		return append(files, oldFiles[:f.files]...)
	}
	for _, entry := range f.entries {
		if entry.Mode == filemode.Dir {
			was := old.child(entry.Name)
			files = f.below[entry.Name].list(files, prefix+entry.Name+"/", was.folder, oldFiles[was.offset:])
		} else {
			files = append(files, proof.File{Path: prefix + entry.Name, Blob: proof.Blob(entry.Hash.String()), Mode: proof.Mode(entry.Mode)})
		}
	}
	return files
}

func treeTooLarge() error {
	return proof.Errorf(proof.Usage, proof.CodeTooLarge, "the tree has more than %d entries, %d levels or %d MiB of paths", MaxFiles, MaxDepth, MaxPathBytes>>20)
}
