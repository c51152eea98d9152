package hub

import (
	"archive/tar"
	"bytes"
	"io"
	"testing"
	"testing/fstest"

	"github.com/assay/assay/internal/proof"
)

func FuzzUpload(f *testing.F) {
	for _, size := range []int{3, spoolMemory + 1} {
		var seed bytes.Buffer
		if err := tar.NewWriter(&seed).AddFS(fstest.MapFS{"a": {Data: []byte("log")}, "b/c": {Data: make([]byte, size)}}); err != nil {
			f.Fatal(err)
		}
		f.Add(seed.Bytes())
		f.Add(seed.Bytes()[:513])
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, archive []byte) {
		s := &spool{dir: dir}
		defer s.close()
		files, err := spoolArchive(s, "shop", tar.NewReader(bytes.NewReader(archive)))
		if err != nil && proof.Explain(err).Class != proof.Usage {
			t.Fatalf("refused as %v", err)
		}
		for _, file := range files {
			if content, err := io.ReadAll(file); err != nil || proof.DigestOf(content) != file.Digest {
				t.Fatalf("%s holds other content: %v", file.Digest, err)
			}
		}
	})
}
