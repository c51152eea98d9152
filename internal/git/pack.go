package git

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
)

const unpackLimit = 100

// WritePack writes a pack of everything that commit needs and the bases do
// not hold. Bases that this repository lacks are ignored.
func (r *Repo) WritePack(ctx context.Context, w io.Writer, commit proof.Commit, bases ...proof.Commit) error {
	held, err := r.holding(ctx, append([]proof.Commit{commit}, bases...))
	if err != nil {
		return err
	}
	if len(held) == 0 || held[0] != string(commit) {
		return proof.Errorf(proof.Usage, proof.CodeUnknownRevision, "this repository has no commit %s", commit)
	}
	// A sparse walk reads only the folders that changed. As in git push, a file that moved may be sent again.
	revisions := strings.NewReader(strings.Join(held, "\n^") + "\n")
	return r.Pipe(ctx, revisions, w, "pack-objects", "--quiet", "--revs", "--sparse", "--stdout", "--delta-base-offset")
}

// holding keeps, in order, the commits that this repository has.
func (r *Repo) holding(ctx context.Context, commits []proof.Commit) (held []string, _ error) {
	var asked, answers strings.Builder
	for _, commit := range commits {
		if commit.Valid() {
			fmt.Fprintln(&asked, commit)
		}
	}
	err := r.Pipe(ctx, strings.NewReader(asked.String()), &answers, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	for line := range strings.Lines(answers.String()) {
		if id, ok := strings.CutSuffix(line, " commit\n"); ok {
			held = append(held, id)
		}
	}
	return held, err
}

// ReadPack stores a pack from a source that is not trusted. git checks each
// object, so a tree cannot name ".git" or "..", and each link must resolve.
func (r *Repo) ReadPack(ctx context.Context, pack io.Reader, maxBytes int64) error {
	// As in git's own receive-pack, a small pack becomes loose objects: many packs slow every look-up.
	buffered, checks := bufio.NewReader(pack), []string{"--strict", fmt.Sprintf("--max-input-size=%d", maxBytes)}
	var err error
	if header, _ := buffered.Peek(12); len(header) == 12 && binary.BigEndian.Uint32(header[8:]) < unpackLimit {
		err = r.Pipe(ctx, buffered, nil, append([]string{"unpack-objects", "-q"}, checks...)...)
	} else {
		err = r.indexPack(ctx, buffered, checks)
	}
	switch {
	case !Exited(err, 128) && !Exited(err, 1):
		return err
	case strings.Contains(err.Error(), "No space left on device"):
		return err // The machine's fault, not the pack's.
	case strings.Contains(err.Error(), "exceeds maximum allowed size"):
		return proof.Errorf(proof.Usage, proof.CodeTooLarge, "the change's git objects exceed %d MiB", maxBytes>>20)
	}
	return proof.Errorf(proof.Usage, proof.CodeBadPack, "the git objects were refused: %w", err)
}

// indexPack keeps the pack aside until it is accepted, since git leaves a refused one on the disk.
func (r *Repo) indexPack(ctx context.Context, pack io.Reader, checks []string) error {
	packs := filepath.Join(r.CommonDir, "objects", "pack")
	aside, err := os.MkdirTemp(packs, "tmp_incoming_")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	var out strings.Builder
	if err := r.Pipe(ctx, pack, &out, slices.Concat([]string{"index-pack", "--stdin"}, checks, []string{filepath.Join(aside, "new.pack")})...); err != nil {
		return err
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(out.String(), "pack\t"), "\n")
	// The index goes first, so no reader finds a pack without one.
	for _, extension := range []string{".idx", ".pack"} {
		if err := os.Rename(filepath.Join(aside, "new"+extension), filepath.Join(packs, "pack-"+name+extension)); err != nil {
			return err
		}
	}
	return nil
}
