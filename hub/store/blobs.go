package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// partBytes is how much of a blob is in memory at once.
const partBytes = 1 << 20

// Retention is how long a blob is stored.
type Retention bool

// The retentions.
const (
	// Forever is for what a verdict or a landing rests on.
	Forever Retention = true
	// Expiring blobs go when they are old and no open work needs them.
	Expiring Retention = false
)

// Blob describes stored content.
type Blob struct {
	ID   int64
	Size int64
	// Head is its first part, which is all of most blobs.
	Head []byte
}

const blobColumns = `blobs.id, blobs.size, (SELECT data FROM blob_parts WHERE blob = blobs.id AND part = 0) AS head`

// Content is a blob to store, whose digest the caller has checked.
type Content struct {
	Repo   string
	Digest proof.Digest
	*io.SectionReader
}

// Document is content that is in memory.
func Document(repo string, data []byte) Content {
	return Content{repo, proof.DigestOf(data), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
}

func (c Content) part(n int64) ([]byte, error) {
	data := make([]byte, min(c.Size()-n*partBytes, partBytes))
	_, err := io.ReadFull(io.NewSectionReader(c, n*partBytes, partBytes), data)
	return data, err
}

// Put stores a document under its digest.
func (tx *Tx) Put(ctx context.Context, repo string, content []byte, retention Retention) error {
	return tx.PutAll(ctx, retention, Document(repo, content))
}

// PutAll stores blobs, many small ones to a statement.
func (tx *Tx) PutAll(ctx context.Context, retention Retention, contents ...Content) error {
	for _, batch := range batches(contents) {
		if err := tx.putBatch(ctx, retention, batch); err != nil {
			return err
		}
	}
	return nil
}

// batches divides blobs into groups of at most a part's bytes, or of one blob.
// Each comes once and all in one order, so that two writers that share some cannot deadlock.
func batches(contents []Content) (groups [][]Content) {
	const rowBytes = 256
	order := func(a, b Content) int { return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Digest, b.Digest)) }
	sorted := slices.SortedFunc(slices.Values(contents), order)
	var room int64
	for _, content := range slices.CompactFunc(sorted, func(a, b Content) bool { return order(a, b) == 0 }) {
		if room -= rowBytes + content.Size(); room < 0 {
			groups, room = append(groups, nil), partBytes-rowBytes-content.Size()
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], content)
	}
	return groups
}

func (tx *Tx) putBatch(ctx context.Context, retention Retention, batch []Content) (err error) {
	n := len(batch)
	repos, digests, sizes, heads := make([]string, n), make([]proof.Digest, n), make([]int64, n), make([][]byte, n)
	for i, content := range batch {
		repos[i], digests[i], sizes[i] = content.Repo, content.Digest, content.Size()
		if heads[i], err = content.part(0); err != nil {
			return err
		}
	}
	created, err := column[int64](ctx, tx.Queries, `
		WITH blob AS (
			INSERT INTO blobs (repo, digest, size, keep) SELECT *, $5 FROM unnest($1::text[], $2::text[], $3::bigint[])
			ON CONFLICT (repo, digest) DO UPDATE SET keep = blobs.keep OR excluded.keep, touched_at = now()
			RETURNING id, repo, digest, xmax = 0 AS created)
		INSERT INTO blob_parts SELECT id, 0, head FROM blob JOIN unnest($1::text[], $2::text[], $4::bytea[]) AS given(repo, digest, head) USING (repo, digest)
		WHERE created RETURNING blob`, repos, digests, sizes, heads, retention)
	if err != nil || len(created) == 0 {
		return err
	}
	// A blob of several parts is alone in its batch.
	for part := int64(1); part*partBytes < sizes[0]; part++ {
		data, err := batch[0].part(part)
		if err == nil {
			err = tx.exec(ctx, `INSERT INTO blob_parts VALUES ($1, $2, $3)`, created[0], part, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Keep stores blobs forever. It fails with ErrNotFound if one has already gone.
func (tx *Tx) Keep(ctx context.Context, repo string, digests ...proof.Digest) error {
	missing, err := column[proof.Digest](ctx, tx.Queries, `
		WITH kept AS (UPDATE blobs SET keep = true WHERE repo = $1 AND digest = ANY($2) RETURNING digest)
		SELECT unnest($2::text[]) EXCEPT SELECT digest FROM kept EXCEPT SELECT ''`, repo, list(digests))
	if err == nil && len(missing) > 0 {
		return ErrNotFound
	}
	return err
}

// Blob looks content up.
func (q Queries) Blob(ctx context.Context, repo string, digest proof.Digest) (Blob, error) {
	return first(all[Blob](ctx, q, `SELECT `+blobColumns+` FROM blobs WHERE repo = $1 AND digest = $2`, text(repo), digest))
}

// CopyBlob writes content a part at a time, holding no connection while w is slow.
func (q Queries) CopyBlob(ctx context.Context, w io.Writer, blob Blob) error {
	if _, err := w.Write(blob.Head); err != nil {
		return err
	}
	for part := int64(1); part*partBytes < blob.Size; part++ {
		data, err := first(column[[]byte](ctx, q, `SELECT data FROM blob_parts WHERE blob = $1 AND part = $2`, blob.ID, part))
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Get reads a document.
func (q Queries) Get(ctx context.Context, repo string, digest proof.Digest) ([]byte, error) {
	blob, err := q.Blob(ctx, repo, digest)
	if err != nil {
		return nil, err
	}
	if blob.Size > wire.MaxDocumentBytes {
		return nil, proof.Errorf(proof.Usage, proof.CodeTooLarge, "document %s is larger than %d MiB", digest, wire.MaxDocumentBytes>>20)
	}
	content := bytes.NewBuffer(make([]byte, 0, blob.Size))
	if err := q.CopyBlob(ctx, content, blob); err != nil {
		return nil, err
	}
	if proof.DigestOf(content.Bytes()) != digest {
		return nil, fmt.Errorf("%w for %s", ErrAltered, digest)
	}
	return content.Bytes(), nil
}
