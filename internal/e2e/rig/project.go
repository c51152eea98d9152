package rig

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/audit"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Files maps paths to their content.
type Files = gittest.Files

// Scripts is a contract whose tests are shell scripts. A change to data/ runs only
// checks/ok.sh before the queue, so a script that reads data/ can fail in the queue alone.
const Scripts = `version: 1
gates:
  - {name: checks, runner: files, tests: ["checks/*.sh"], run: "sh {test}", paths: [checks]}
impact:
  - {paths: [data], tests: [checks/ok.sh]}
`

// Project is a registered repository: a bare remote, and a clone to work in.
type Project struct {
	*gittest.Repo
	Name, Remote string
	Hub          *Hub
	// Root is main's first commit.
	Root proof.Commit
	// Env is the hub's, and a test may add to it.
	Env []string
	// Audited, which a test may clear, requires a clean audit when the test ends.
	Audited bool

	t testing.TB
}

// Project registers a repository whose main holds the Scripts contract, one
// passing script and these files, which may replace or delete those.
func (h *Hub) Project(t testing.TB, files Files) *Project {
	t.Helper()
	p := h.Unregistered(t, files)
	p.Remote = p.Publish()
	p.Assay("repo", "add", p.Name, p.Remote).Exits(0)
	t.Cleanup(func() {
		if p.Audited && !t.Failed() {
			p.Audit()
		}
	})
	return p
}

// Unregistered is a project with no remote yet, for a test that registers and audits it itself.
func (h *Hub) Unregistered(t testing.TB, files Files) *Project {
	t.Helper()
	p := &Project{Repo: gittest.New(t), Name: "r" + strings.ToLower(rand.Text()[:10]), Hub: h, Env: slices.Clone(h.Env), Audited: true, t: t}
	all := Files{contract.Path: Scripts, "checks/ok.sh": "true\n"}
	maps.Copy(all, files)
	p.Root = p.Save("Start", all)
	return p
}

// Clone is a project for a repository that the hub already has. The test audits it itself.
func (h *Hub) Clone(t testing.TB, name, remote string) *Project {
	t.Helper()
	return &Project{Repo: gittest.Clone(t, remote), Name: name, Remote: remote, Hub: h, Env: slices.Clone(h.Env), t: t}
}

// Assay runs a command in the clone.
func (p *Project) Assay(args ...string) Output {
	p.t.Helper()
	return Run(p.t, p.Dir, p.Env, args...)
}

// As runs a command in the clone with another token.
func (p *Project) As(token string, args ...string) Output {
	p.t.Helper()
	return Run(p.t, p.Dir, append(slices.Clone(p.Env), "ASSAY_TOKEN="+token), args...)
}

// Audit requires a clean audit, and returns it.
func (p *Project) Audit() audit.Report {
	p.t.Helper()
	return Decode[audit.Report](p.Assay("audit", "--json", "--repo", p.Name).Exits(0))
}

// Tip fetches main from the remote.
func (p *Project) Tip() proof.Commit {
	p.t.Helper()
	p.Git("fetch", "--quiet", p.Remote, "+main:refs/remotes/origin/main")
	return proof.Commit(p.Git("rev-parse", "origin/main"))
}

// OnMain is a file's content on main, or empty if main lacks it.
func (p *Project) OnMain(path string) string {
	p.t.Helper()
	content, _ := p.Run(p.t.Context(), "show", string(p.Tip())+":"+path)
	return content
}

// PushOutside commits files to main without Assay.
func (p *Project) PushOutside(files Files) proof.Commit {
	p.t.Helper()
	commit := p.SaveOn(p.Tip(), "Outside", files)
	p.Git("push", "--quiet", "origin", string(commit)+":refs/heads/main")
	return commit
}

// Hook installs a shell script as one of the remote's hooks.
func (p *Project) Hook(name, script string) {
	p.t.Helper()
	Must(p.t, os.MkdirAll(filepath.Join(p.Remote, "hooks"), 0o755))
	Must(p.t, os.WriteFile(filepath.Join(p.Remote, "hooks", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// Submit sends a commit, and requires the hub to accept it.
func (p *Project) Submit(commit proof.Commit, flags ...string) proof.ChangeID {
	p.t.Helper()
	out := p.Assay(append([]string{"submit", "--json", "--repo", p.Name, string(commit)}, flags...)...)
	// The exit code is the verdict's if the change has already ended.
	change := Decode[wire.ChangeDetail](out)
	if change.ID == 0 {
		p.t.Fatalf("want a change from %s", out)
	}
	return change.ID
}

// Propose commits files on main's tip, and submits that.
func (p *Project) Propose(title string, files Files, flags ...string) proof.ChangeID {
	p.t.Helper()
	return p.Submit(p.SaveOn(p.Tip(), title, files), flags...)
}

// Await follows a change until a condition holds, and fails if it ends first.
func (p *Project) Await(id proof.ChangeID, what string, holds func(wire.ChangeDetail) bool) wire.ChangeDetail {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), Patience)
	defer cancel()
	change, err := p.Hub.Client.Change(ctx, id)
	if err == nil {
		change, err = p.Hub.Client.Follow(ctx, change, holds)
	}
	if err != nil || !holds(change) {
		p.t.Fatalf("want change %d %s, but it is %s (%s: %s); error: %v", id, what, change.State, change.Reason.Code, change.Reason.Message, err)
	}
	return change
}

// Reaches follows a change to a state.
func (p *Project) Reaches(id proof.ChangeID, state wire.State) wire.ChangeDetail {
	p.t.Helper()
	return p.Await(id, string(state), func(c wire.ChangeDetail) bool { return c.State == state })
}

// Because follows a change until it has a reason, and requires each text in that reason's message.
func (p *Project) Because(id proof.ChangeID, code proof.Code, texts ...string) wire.ChangeDetail {
	p.t.Helper()
	change := p.Await(id, "to say "+string(code), func(c wire.ChangeDetail) bool { return c.Reason.Code == code })
	for _, text := range texts {
		if !strings.Contains(change.Reason.Message, text) {
			p.t.Fatalf("want %q in the reason of change %d: %s", text, id, change.Reason.Message)
		}
	}
	return change
}

// Running follows a change until a job of that kind runs for it, and returns the job.
func (p *Project) Running(id proof.ChangeID, kind proof.JobKind) wire.Job {
	p.t.Helper()
	runs := func(job wire.Job) bool { return job.Kind == kind && job.State == wire.JobRunning }
	change := p.Await(id, "in a "+string(kind)+" job", func(c wire.ChangeDetail) bool { return slices.ContainsFunc(c.Jobs, runs) })
	return change.Jobs[slices.IndexFunc(change.Jobs, runs)]
}

// Queue runs one of `assay queue`'s subcommands, or none, and returns the queue.
func (p *Project) Queue(action ...string) wire.Queue {
	p.t.Helper()
	return Decode[wire.Queue](p.Assay(slices.Concat([]string{"queue", "--json", "--repo", p.Name}, action)...).Exits(0))
}
