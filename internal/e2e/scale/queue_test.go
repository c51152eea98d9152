package scale

import (
	"fmt"
	"strings"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// fillQueue submits changes to documents, which need no sanity run, so that only the hub's own work is timed.
func (w *world) fillQueue() {
	w.once("queue pause", "--repo", repoName)
	w.Git("fetch", "--quiet")
	var changes stream
	changes.commits = w.commits
	for n := range w.queued {
		changes.commit(fmt.Sprint("queued/", n), "refs/remotes/origin/main")
		changes.put(fmt.Sprintf("docs/%d/%d.md", n/30, n), "text")
	}
	rig.Must(w.t, w.Pipe(w.t.Context(), strings.NewReader(changes.String()), nil, "fast-import", "--quiet"))
	commits := strings.Fields(w.Git("for-each-ref", "--format=%(objectname)", "refs/heads/queued"))
	began := time.Now()
	for _, commit := range commits {
		_, err := w.front.client.Submit(w.t.Context(), w.Repo.Repo, repoName, wire.Submission{Commit: proof.Commit(commit)})
		rig.Must(w.t, err)
	}
	w.awaitNone(wire.Verifying)
	w.add("the queue fills", ", for each change", time.Since(began)/time.Duration(w.queued))
}

func (w *world) awaitNone(state wire.State) {
	w.await("no change is "+string(state), func() bool {
		page, err := w.hub.Client.Changes(w.t.Context(), wire.ChangeFilter{Repo: repoName, State: state, Paging: wire.Paging{Limit: 1}})
		rig.Must(w.t, err)
		return len(page.Items) == 0
	})
}

// operateQueue reads and steers a queue that is full.
func (w *world) operateQueue(landed wire.ChangeDetail) {
	for _, command := range []string{"queue", "flakes", "canary audit --hub"} {
		w.often(command, "--repo", repoName)
	}
	for _, command := range []string{"status", "verdicts", "events", "doctor", "dashboard", "repo list", "worker list", "token list", "webhook list"} {
		w.often(command)
	}
	for range w.repeats {
		w.run(call{command: "status", variant: " ID"}, landed.ID.String())
	}
	w.often("logs", landed.ID.String())

	w.Git("checkout", "--quiet", "--detach", "origin/main")
	w.Write(rig.Files{contract.Dir + "/note": "needs an operator"})
	w.Git("add", contract.Dir)
	w.Git("commit", "--quiet", "--message", "Add a note")
	id := decode[wire.ChangeDetail](w, w.once("submit", "--json", "--repo", repoName)).ID.String()
	w.once("cancel", id)
	id = decode[wire.ChangeDetail](w, w.once("retry", id, "--json")).ID.String()
	w.once("approve", id)
	w.front.request("POST", "/changes/"+id+"/cancel", "")
	w.front.request("POST", "/r/"+repoName+"/mode?to=paused", "")
}

func (w *world) drainQueue() {
	began := time.Now()
	w.once("queue freeze", "--repo", repoName)
	w.once("queue resume", "--repo", repoName)
	w.awaitNone(wire.Open)
	w.add("the queue drains", "", time.Since(began))
	w.Git("fetch", "--quiet")
	if landed := strings.Count(w.Git("ls-tree", "-r", "origin/main", "docs"), ".md"); landed != w.queued {
		w.t.Fatalf("%d of %d changes landed", landed, w.queued)
	}
}
