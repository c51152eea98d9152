package app

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/worker"
	"github.com/assay/assay/worker/runner"
)

// WorkerOptions describe a worker on a machine of its own.
type WorkerOptions struct {
	Data string
	// Hub and Join are needed only the first time. Hub also tells a worker that its hub has moved.
	Hub, Join  string
	Slots      int
	Toolchains string
	Release    string
	Log        *slog.Logger
	Ready      func(worker.Identity)
}

// Worker runs a worker until ctx ends, or its hub refuses it.
func Worker(ctx context.Context, o WorkerOptions) error {
	data, err := claim(o.Data)
	if err != nil {
		return err
	}
	defer data.release()
	// The sandbox is tried first, so that a machine without one does not spend its token.
	sandbox, err := OpenRunner(ctx, data.dir, o.Toolchains)
	if err != nil {
		return err
	}
	identity, err := worker.LoadIdentity(data.dir)
	if o.Hub != "" {
		hub, hubErr := client.New(o.Hub, "")
		if hubErr != nil {
			return hubErr
		}
		if identity.Hub = hub.URL(); o.Join != "" {
			identity, err = Enrol(ctx, data.dir, hub, o.Join, "")
		}
	} else if o.Join != "" && err != nil {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "--join needs --hub")
	}
	if err != nil {
		return err
	}
	w, err := worker.New(worker.Config{Identity: identity, Runner: sandbox, Slots: o.Slots, Release: o.Release, Log: o.Log})
	if err != nil {
		return err
	}
	o.Ready(identity)
	return w.Serve(ctx)
}

// OpenRunner returns the runner of a worker's folder, once its sandbox has passed the self-test.
func OpenRunner(ctx context.Context, workerDir, toolchains string) (*runner.Runner, error) {
	if err := checkFormat(workerDir); err != nil {
		return nil, err
	}
	r, err := runner.New(ctx, runner.Config{Dir: filepath.Join(workerDir, "runner"), Toolchains: toolchains})
	if err != nil {
		return nil, err
	}
	return r, r.SelfTest(ctx)
}

// Enrol returns the identity in dir while the hub accepts it, so that the same
// command can start a worker again. Otherwise it joins: with the given token or,
// if there is none and the client is an admin, with one that it makes for the role.
func Enrol(ctx context.Context, dir string, hub *client.Client, token string, role proof.Role) (worker.Identity, error) {
	identity, missing := worker.LoadIdentity(dir)
	if identity.Hub = hub.URL(); missing == nil && identity.Accepted(ctx) {
		return identity, nil
	}
	if token == "" {
		invitation, err := hub.Invite(ctx, wire.Invitation{Role: role})
		if proof.HasCode(err, proof.CodeForbidden) || !hub.HasToken() {
			err = proof.Errorf(proof.Usage, proof.CodeNotEnrolled,
				"this machine is not an enrolled worker of %s: an admin makes a token with `assay worker invite --role %s`, and you pass it with --join", hub.URL(), role)
		}
		if err != nil {
			return identity, err
		}
		token = invitation.Token
	}
	name, err := os.Hostname()
	if err != nil {
		return identity, err
	}
	return worker.Join(ctx, dir, hub, token, name)
}
