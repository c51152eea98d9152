package git

import (
	"path"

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

// FilesIn lists the files that lie directly in each of some folders of a tree. It reads only the folders on the way.
func (r *Repo) FilesIn(tree proof.Tree, dirs []string) (map[string][]string, error) {
	known, files := map[string]plumbing.Hash{".": plumbing.NewHash(string(tree))}, map[string][]string{}
	var read func(dir string) error
	read = func(dir string) error {
		if _, done := files[dir]; done {
			return nil
		}
		files[dir] = nil
		if err := read(path.Dir(dir)); err != nil || known[dir].IsZero() {
			return err
		}
		var folder object.Tree
		err := r.objects.decode(plumbing.TreeObject, known[dir], folder.Decode)
		for _, entry := range folder.Entries {
			if name := path.Join(dir, entry.Name); entry.Mode == filemode.Dir {
				known[name] = entry.Hash
			} else {
				files[dir] = append(files[dir], name)
			}
		}
		return err
	}
	for _, dir := range dirs {
		if err := read(dir); err != nil {
			return nil, err
		}
	}
	return files, nil
}
