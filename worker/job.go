package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/worker/runner"
)

// hubPatience is how long a job waits out a hub that is away, before it reports that as a fault.
const hubPatience = 5 * time.Minute

func holdName(lease wire.Lease) string { return fmt.Sprintf("job-%d-%d", lease.Job, lease.Attempt) }

// work runs an ordered job. What it cannot run becomes a fault, which blames no change.
func (w *Worker) work(ctx context.Context, job wire.Assignment) wire.Report {
	// A slot is one unit at a time: the hub's shards are what runs side by side.
	report, err := w.perform(ctx, job, 1, nil)
	if err == nil {
		return report
	}
	w.selfTest(ctx)
	if ctx.Err() != nil {
		return wire.Report{Lease: job.Lease, Fault: proof.Reasonf(proof.CodeWorkerStopped, "the worker was stopped")}
	}
	return faultReport(job.Lease, err)
}

func faultReport(lease wire.Lease, err error) wire.Report {
	const mostRunes = 4000
	explained := proof.Explain(err)
	return wire.Report{Lease: lease, Fault: proof.Reasonf(explained.Code, "%.*s", mostRunes, explained.Message)}
}

// perform fetches a job's inputs, runs it, uploads its logs and signs its result.
func (w *Worker) perform(ctx context.Context, job wire.Assignment, parallel int, watch func(runner.Event)) (wire.Report, error) {
	output, err := w.outputFolder(job.Lease)
	if err != nil {
		return wire.Report{}, err
	}
	defer os.RemoveAll(output)
	request, err := patiently(ctx, func() (runner.Request, error) { return w.request(ctx, job, output) })
	if err != nil {
		return wire.Report{}, err
	}
	plan := request.Plan
	evidence := attest.Evidence{
		Repo: job.Repo, Job: job.Job, Attempt: job.Attempt, Kind: job.Kind, Commit: job.Commit, Tree: plan.Tree, Base: job.Base,
		Plan: job.Plan, Phase: plan.Phase, Scope: plan.Scope, Reasons: plan.Reasons, Contract: plan.Contract, Map: plan.Map,
	}
	hints := w.startHints(job.Lease, watch)
	request.Plan, request.Jobs, request.Progress = job.Shard(plan), parallel, hints.note
	if job.Kind == proof.JobMap {
		evidence.RecordedMap, err = w.recordMap(ctx, job, request)
	} else {
		evidence.Result, err = w.Runner.Run(ctx, request)
	}
	hints.stop()
	if request.Hold != "" && (err != nil || !evidence.Result.Green()) {
		_ = w.Runner.Discard(request.Hold) // The runner expires what is left.
	}
	if err != nil {
		return wire.Report{}, err
	}
	return w.seal(ctx, job, evidence, output)
}

// outputFolder is new and empty. Those that a killed process left go once they are old.
func (w *Worker) outputFolder(lease wire.Lease) (string, error) {
	const forgottenAfter = 7 * 24 * time.Hour
	parent := filepath.Join(w.Identity.Dir, "output")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	removeOlder(parent, forgottenAfter)
	return os.MkdirTemp(parent, holdName(lease)+"-")
}

// request gathers a job's code, plan, contract and input artifacts, and checks that they belong together.
func (w *Worker) request(ctx context.Context, job wire.Assignment, output string) (runner.Request, error) {
	r := runner.Request{Commit: job.Commit, Namespace: job.Repo, External: fromHub{w.hub, job.Repo}, Attempts: job.Attempts, KeepGoing: job.KeepGoing, Output: output}
	if job.Kind == proof.JobFull {
		r.Hold = holdName(job.Lease)
	}
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.Go(func() (err error) {
		r.Repo, err = w.sources.fetch(ctx, job.Repo, job.Objects)
		return err
	})
	fetching.Go(func() (err error) {
		r.Plan, err = decode[proof.Plan](ctx, w.hub, job.Repo, job.Plan)
		return err
	})
	fetching.Go(func() error {
		source, err := w.hub.Document(ctx, job.Repo, job.Contract)
		if err == nil {
			r.Contract, err = contract.Parse(source)
		}
		return err
	})
	fetching.Go(func() (err error) {
		r.Inputs, err = w.fetchInputs(ctx, job, output)
		return err
	})
	if err := fetching.Wait(); err != nil {
		return r, err
	}
	commit, err := r.Repo.Commit(job.Commit)
	switch {
	case err != nil:
		return r, err
	case commit.Tree != r.Plan.Tree:
		return r, proof.Errorf(proof.Infrastructure, proof.CodeTreeMismatch, "commit %s has tree %s, and the plan is for %s", job.Commit.Short(), commit.Tree, r.Plan.Tree)
	case r.Contract.Digest() != r.Plan.Contract:
		return r, proof.Errorf(proof.Infrastructure, proof.CodeVersionMismatch, "this worker reads the contract differently from the hub: run the same release of Assay on both")
	}
	return r, nil
}

func (w *Worker) fetchInputs(ctx context.Context, job wire.Assignment, output string) ([]proof.UnitResult, error) {
	if job.Inputs == "" {
		return nil, nil
	}
	units, err := decode[[]proof.UnitResult](ctx, w.hub, job.Repo, job.Inputs)
	for _, unit := range units {
		for _, artifact := range unit.Artifacts {
			// Content that matches the digest also shows that the digest is safe as a name.
			content, err := w.hub.Document(ctx, job.Repo, artifact.Digest)
			if err == nil {
				err = os.WriteFile(filepath.Join(output, artifact.Digest.Hex()), content, 0o600)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return units, err
}

func (w *Worker) recordMap(ctx context.Context, job wire.Assignment, request runner.Request) (proof.Digest, error) {
	var previous *impactmap.Map
	if job.Map != "" {
		// Without the previous map, everything is recorded again.
		if content, err := w.hub.Document(ctx, job.Repo, job.Map); err == nil {
			previous, _ = impactmap.Decode(content)
		}
	}
	recorded, err := w.Runner.RecordMap(ctx, request, previous)
	if err != nil {
		return "", err
	}
	return leave(request.Output, recorded.Encode())
}

// leave puts content among what the job uploads.
func leave(output string, content []byte) (proof.Digest, error) {
	digest := proof.DigestOf(content)
	return digest, os.WriteFile(filepath.Join(output, digest.Hex()), content, 0o600)
}

// seal signs the evidence, and uploads all that it names before anyone can hear of it.
func (w *Worker) seal(ctx context.Context, job wire.Assignment, evidence attest.Evidence, output string) (wire.Report, error) {
	report := wire.Report{Lease: job.Lease}
	key, err := patiently(ctx, func() (*attest.Key, error) { return w.keys.current(ctx) })
	if err != nil {
		return report, err
	}
	bundle, err := key.SignEvidence(evidence)
	if err != nil {
		return report, err
	}
	if len(bundle) <= wire.MaxInlineBytes {
		report.Evidence = bundle
	} else if report.Uploaded, err = leave(output, bundle); err != nil {
		return report, err
	}
	return patiently(ctx, func() (wire.Report, error) { return report, w.hub.Upload(ctx, job.Repo, os.DirFS(output)) })
}

// passing lists the failures that end by themselves, and that another worker would meet too.
var passing = []proof.Code{proof.CodeHubUnreachable, proof.CodeDatabaseUnreachable, proof.CodeRemoteUnreachable, proof.CodeRateLimited, proof.CodeQuotaFull}

// patiently repeats a call for as long as the hub or its database is what fails.
func patiently[T any](ctx context.Context, call func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, longestPause
	return backoff.Retry(ctx, func() (T, error) {
		value, err := call()
		if err != nil && !slices.ContainsFunc(passing, func(code proof.Code) bool { return proof.HasCode(err, code) }) {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(hubPatience))
}
