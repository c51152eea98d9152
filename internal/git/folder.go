package git

import (
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/assay/assay/internal/proof"
)

// Folder is a snapshot that lists only one top-level folder of a tree, and so
// costs nothing for the size of the rest.
func (r *Repo) Folder(tree proof.Tree, name string) (*proof.Snapshot, error) {
	var root object.Tree
	if err := r.objects.decode(plumbing.TreeObject, plumbing.NewHash(string(tree)), root.Decode); err != nil {
		return nil, err
	}
	part := &proof.Snapshot{Tree: tree, Read: r.ReadBlob}
	for _, entry := range root.Entries {
		if entry.Name != name || entry.Mode != filemode.Dir {
			continue
		}
		folder, err := folders{}.load(r.objects, entry.Hash, nil, 0)
		if err != nil {
			return nil, err
		}
		part.Files = sortedByPath(folder.list(part.Files, name+"/", nil, nil))
	}
	return part, nil
}
