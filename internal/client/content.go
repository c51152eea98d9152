package client

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// CopyBlob streams a stored blob.
func (c *Client) CopyBlob(ctx context.Context, w io.Writer, repo string, digest proof.Digest) error {
	response, err := c.do(ctx, http.MethodGet, repoPath(repo)+"/blobs/"+url.PathEscape(string(digest)), nil, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(w, io.LimitReader(response.Body, wire.MaxUploadBytes))
	return err
}

// Blob reads a stored blob as the hub sends it. Whoever relies on it checks its digest.
func (c *Client) Blob(ctx context.Context, repo string, digest proof.Digest) ([]byte, error) {
	var content bytes.Buffer
	err := c.CopyBlob(ctx, &content, repo, digest)
	return content.Bytes(), err
}

// Document is Blob for content that must match its digest.
func (c *Client) Document(ctx context.Context, repo string, digest proof.Digest) ([]byte, error) {
	content, err := c.Blob(ctx, repo, digest)
	if err == nil && proof.DigestOf(content) != digest {
		return nil, proof.Errorf(proof.Negative, proof.CodeDocumentAltered, "what the hub sent for %s does not have that digest", digest)
	}
	return content, err
}

// Upload stores files, each under the digest of its content.
func (c *Client) Upload(ctx context.Context, repo string, files fs.FS) error {
	return pipe(func(w io.Writer) error {
		archive := tar.NewWriter(w)
		if err := archive.AddFS(files); err != nil {
			return err
		}
		return archive.Close()
	}, func(archive io.Reader) error {
		response, err := c.do(ctx, http.MethodPost, repoPath(repo)+"/blobs", nil, "application/x-tar", archive)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// fetchBatch keeps a fetch's list of commits within a header's usual limit.
const fetchBatch = 100

// Fetch copies commits from the hub's mirror into a bare repository. The last
// gets a ref, so that the next fetch can leave out what this one brought.
// CodeCommitLost means that the hub answered, and no longer has one of them.
func (c *Client) Fetch(ctx context.Context, into *git.Repo, repo string, commits ...proof.Commit) error {
	hub := c.choose(ctx)
	ctx, done := c.whileAlive(ctx, hub)
	defer done()
	for batch := range slices.Chunk(commits, fetchBatch) {
		ids := make([]string, len(batch))
		for i, commit := range batch {
			if ids[i] = string(commit); !commit.Valid() {
				return proof.Errorf(proof.Usage, proof.CodeUnknownRevision, "%q is not a commit id", commit)
			}
		}
		source := into.With(c.trust.gitEnv()...).WithPassword(c.token, wire.ObjectsHeader+": "+strings.Join(ids, " "))
		ids[len(ids)-1] = "+" + ids[len(ids)-1] + ":refs/assay/fetched"
		err := source.Fetch(ctx, hub+wire.GitPrefix+"/"+url.PathEscape(repo), ids...)
		if exit, ok := errors.AsType[*git.ExitError](err); ok && strings.Contains(exit.Stderr, fmt.Sprint("returned error: ", http.StatusGone)) {
			return proof.Errorf(proof.Infrastructure, proof.CodeCommitLost, "the hub has lost a commit: %w", exit)
		} else if err != nil {
			return c.reconsider(err)
		}
	}
	return nil
}
