package hub

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
)

// spoolMemory holds most jobs' logs, and is little even for a thousand uploads at once.
const spoolMemory = 64 << 10

// spool holds content in transit, so that no transaction waits for the network.
// Past spoolMemory it moves to disk, so that no upload fills memory.
type spool struct {
	dir    string
	memory []byte
	file   *os.File
	size   int64
}

func (h *Hub) newSpool() *spool { return &spool{dir: h.config.Dir} }

// add appends a repository's content, as write produces it, as long as the spool stays within the limit.
func (s *spool) add(repo string, limit int64, write func(io.Writer) error) (store.Content, error) {
	hash, start := sha256.New(), s.size
	err := write(io.MultiWriter(limited{s, limit}, hash))
	if s.size > limit {
		err = proof.Errorf(proof.Usage, proof.CodeTooLarge, "the upload is larger than %d MiB", limit>>20)
	}
	return store.Content{Repo: repo, Digest: proof.DigestFromSum(hash.Sum(nil)), SectionReader: io.NewSectionReader(s, start, s.size-start)}, err
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

type limited struct {
	*spool
	limit int64
}

func (l limited) Write(p []byte) (int, error) {
	switch l.size += int64(len(p)); {
	case l.size > l.limit:
		return 0, io.ErrShortWrite
	case l.size <= spoolMemory:
		l.memory = append(l.memory, p...)
		return len(p), nil
	case l.file == nil:
		if err := l.spill(); err != nil {
			return 0, err
		}
	}
	return l.file.Write(p)
}

func (s *spool) spill() (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if s.file, err = os.CreateTemp(s.dir, "upload-"); err != nil {
		return err
	}
	// Unlinked, it cannot outlive a crash.
	if err := os.Remove(s.file.Name()); err != nil {
		return err
	}
	_, err = s.file.Write(s.memory)
	return err
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.memory).ReadAt(p, offset)
	}
	return s.file.ReadAt(p, offset)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
	}
}
