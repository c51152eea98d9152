package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Submit sends a commit of a clone, with whatever of it the branch lacks.
func (c *Client) Submit(ctx context.Context, clone *git.Repo, repo string, s wire.Submission) (wire.ChangeDetail, error) {
	bases, err := c.bases(ctx, repo, s.Branch)
	if err != nil {
		return wire.ChangeDetail{}, err
	}
	dependencies := make([]string, len(s.DependsOn))
	for i, id := range s.DependsOn {
		dependencies[i] = number(id)
	}
	query := params("commit", string(s.Commit), "branch", s.Branch, "priority", number(s.Priority), "effects", strings.Join(s.Effects, ","),
		"depends_on", strings.Join(dependencies, ","), "replaces", number(s.Replaces), "task_branch", s.TaskBranch, "worker", string(s.Worker))
	var change wire.ChangeDetail
	err = pipe(func(w io.Writer) error { return clone.WritePack(ctx, w, s.Commit, bases...) }, func(pack io.Reader) (err error) {
		change, err = send[wire.ChangeDetail](ctx, c, http.MethodPost, repoPath(repo)+"/changes", query, "application/x-git-packed-objects", pack)
		return err
	})
	return change, err
}

// pipe streams what write produces into a request. The writer's failure is
// reported only if it, and not the hub, is what ended the request.
func pipe(write func(io.Writer) error, request func(io.Reader) error) error {
	type writeError struct{ error }
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		var err error
		if failed := write(writer); failed != nil {
			err = writeError{failed}
		}
		writer.CloseWithError(err)
	}()
	err := request(reader)
	failed, _ := errors.AsType[writeError](err)
	return cmp.Or(failed.error, err)
}

// Change shows one change.
func (c *Client) Change(ctx context.Context, id proof.ChangeID) (wire.ChangeDetail, error) {
	return get[wire.ChangeDetail](ctx, c, changePath(id), nil)
}

// outagePatience is how long Follow waits for a hub that has gone away, which is enough for a restart.
const outagePatience = 2 * time.Minute

// Follow shows each version of a change to seen, starting with the one given,
// until seen says that it is done or the change has ended.
func (c *Client) Follow(ctx context.Context, change wire.ChangeDetail, seen func(wire.ChangeDetail) (done bool)) (wire.ChangeDetail, error) {
	for !seen(change) && !change.State.Final() {
		for lost := time.Now(); ; {
			next, err := get[wire.ChangeDetail](ctx, c, changePath(change.ID), params("wait", string(change.Version)))
			if err == nil {
				change = next
				break
			}
			if proof.Explain(err).Class != proof.Infrastructure || time.Since(lost) > outagePatience {
				return change, err
			}
			select {
			case <-ctx.Done():
				return change, err
			case <-time.After(500 * time.Millisecond):
			}
		}
	}
	return change, nil
}

// Glance is Follow for a short while. Whatever happens, it returns the latest version that it saw.
func (c *Client) Glance(ctx context.Context, change wire.ChangeDetail, patience time.Duration, done func(wire.ChangeDetail) bool) wire.ChangeDetail {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	change, _ = c.Follow(ctx, change, done)
	return change
}

// Changes lists one page of changes, newest first.
func (c *Client) Changes(ctx context.Context, by wire.ChangeFilter) (wire.Page[wire.Change], error) {
	return get[wire.Page[wire.Change]](ctx, c, "/changes",
		params("repo", by.Repo, "state", string(by.State), "commit", string(by.Commit), "limit", number(by.Limit), "cursor", number(by.Cursor)))
}

// LandedChanges lists every change of a repository that the hub calls landed.
func (c *Client) LandedChanges(ctx context.Context, repo string) ([]wire.Change, error) {
	return list[wire.Change](ctx, c, "/changes", params("repo", repo, "state", string(wire.Landed), "limit", number(pageSize)))
}

// Approve approves a change's exact commit.
func (c *Client) Approve(ctx context.Context, id proof.ChangeID, note wire.Note) (wire.ChangeDetail, error) {
	return post[wire.ChangeDetail](ctx, c, changePath(id)+"/approve", note)
}

// Cancel withdraws a change.
func (c *Client) Cancel(ctx context.Context, id proof.ChangeID, note wire.Note) (wire.ChangeDetail, error) {
	return post[wire.ChangeDetail](ctx, c, changePath(id)+"/cancel", note)
}

// Retry submits an ended change's commit again.
func (c *Client) Retry(ctx context.Context, id proof.ChangeID) (wire.ChangeDetail, error) {
	return send[wire.ChangeDetail](ctx, c, http.MethodPost, changePath(id)+"/retry", nil, "", nil)
}

// Take leases a change's sanity job to this worker.
func (c *Client) Take(ctx context.Context, id proof.ChangeID) (wire.Assignment, error) {
	return send[wire.Assignment](ctx, c, http.MethodPost, changePath(id)+"/take", nil, "", nil)
}

// Documents lists the signed documents behind a change's verdicts.
func (c *Client) Documents(ctx context.Context, id proof.ChangeID) ([]wire.Document, error) {
	return list[wire.Document](ctx, c, changePath(id)+"/evidence", params())
}

// Logs lists a change's logs.
func (c *Client) Logs(ctx context.Context, id proof.ChangeID) ([]wire.Log, error) {
	return list[wire.Log](ctx, c, changePath(id)+"/logs", params())
}
