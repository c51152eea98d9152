package hub

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/attest"
	"github.com/assay/assay/hub/review"
	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// answer is a report of evidence for a job's running attempt.
type answer struct {
	job    store.Job
	report wire.Report
}

// result is a job with its admitted evidence.
type result struct {
	store.Job
	units       []proof.UnitResult
	recordedMap proof.Digest
	// bundle is the bytes received. It is nil if they were uploaded, and so are stored already.
	bundle []byte
}

// admitAll verifies answers side by side, and settles those that it refuses.
func (t *term) admitAll(ctx context.Context, answers []answer) ([]result, error) {
	workers := make([]wire.WorkerID, len(answers))
	for i, a := range answers {
		workers[i] = a.job.Worker
	}
	keys, err := t.store.KeysOf(ctx, workers)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(answers))
	var verifying errgroup.Group
	// Each may hold a large bundle in several forms.
	verifying.SetLimit(min(4, runtime.GOMAXPROCS(0)))
	for i, a := range answers {
		verifying.Go(func() (err error) {
			results[i], err = t.admitAnswer(ctx, a, keys)
			t.settle(ctx, a.job, err)
			return nil
		})
	}
	err = verifying.Wait()
	return slices.DeleteFunc(results, func(r result) bool { return r.Evidence == "" }), err
}

func (t *term) admitAnswer(ctx context.Context, a answer, keys []store.Key) (_ result, err error) {
	r := result{Job: a.job}
	repo, bundle := r.Work.Repo, a.report.Evidence
	if a.report.Uploaded == "" {
		r.bundle = bundle
	} else if bundle, err = t.store.Get(ctx, repo, a.report.Uploaded); err != nil {
		return result{}, orNotFound(err, "it was not uploaded")
	}
	verified, err := t.admitEvidence(ctx, a.job, bundle, keys)
	if err != nil {
		return result{}, err
	}
	evidence := verified.Value()
	if _, err := t.impactMap(ctx, repo, evidence.RecordedMap); err != nil {
		return result{}, orNotFound(err, "its impact map was not uploaded")
	}
	r.Evidence, r.Key, r.Environment = verified.Digest(), verified.Key(), evidence.Result.Environment.Digest()
	r.Green, r.Reason, r.units, r.recordedMap = evidence.Result.Green(), proof.Reason{}, evidence.Result.Units, evidence.RecordedMap
	if red := evidence.Result.Red(); len(red) > 0 {
		r.Reason = red[0].Explain()
	}
	t.cache.evidence.add(blobKey{repo, r.Evidence}, verified, len(bundle))
	return r, nil
}

// admitEvidence checks that a bundle answers exactly this attempt, under a key of the worker that holds it.
func (t *term) admitEvidence(ctx context.Context, job store.Job, bundle []byte, keys []store.Key) (verified attest.Verified[attest.Evidence], _ error) {
	named, err := attest.KeyHint(bundle)
	if err != nil {
		return verified, err
	}
	// A key that was replaced still signs the attempts that began before its worker could know.
	i := slices.IndexFunc(keys, func(key store.Key) bool {
		return key.ID == named && key.Worker == job.Worker && (key.RetiredAt == nil || job.StartedAt.Sub(*key.RetiredAt) <= wire.LeaseDuration)
	})
	if i < 0 {
		return verified, proof.Errorf(proof.Infrastructure, proof.CodeEvidenceMismatch, "it is signed by key %.64q, which is not the worker's current one", named)
	}
	signer, err := signerOf(keys[i])
	if err != nil {
		return verified, err
	}
	plan, planErr := t.plan(ctx, job.Work.Repo, job.Plan)
	verified, err = attest.VerifyEvidence(bundle, signer.Key)
	if err = cmp.Or(planErr, err); err != nil {
		return verified, err
	}
	return verified, review.Admit(verified, signer, review.Assignment{
		Repo: job.Work.Repo, Job: job.ID, Attempt: job.Attempt, Kind: job.Kind, Worker: named,
		Commit: job.Commit, Base: job.Work.Base, Plan: job.Plan, Shard: job.Work.Shard(plan),
	})
}

// storeResults ends jobs with their evidence: all of them, or none.
func (t *term) storeResults(ctx context.Context, results ...result) error {
	var bundles []store.Content
	runs := make([]store.Finished, len(results))
	for i, r := range results {
		if runs[i] = (store.Finished{Job: r.Job, Units: r.units}); r.bundle != nil {
			bundles = append(bundles, store.Document(r.Work.Repo, r.bundle))
		}
	}
	return t.write(ctx, func(tx *store.Tx) error {
		if err := checkEnvironments(ctx, tx, results); err != nil {
			return err
		}
		if err := tx.PutAll(ctx, store.Expiring, bundles...); err != nil {
			return err
		}
		if err := tx.Finish(ctx, runs...); err != nil {
			return err
		}
		for _, r := range results {
			if r.Kind == proof.JobMap {
				if err := tx.SetMap(ctx, r.BranchID, r.recordedMap); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// checkEnvironments holds a candidate's shards to the environment of the first that finished.
func checkEnvironments(ctx context.Context, tx *store.Tx, results []result) error {
	shards := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Kind != proof.JobFull })
	candidates := make([]proof.CandidateID, len(shards))
	for i, shard := range shards {
		candidates[i] = shard.CandidateID
	}
	first, err := tx.CandidateEnvironments(ctx, candidates)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if first[shard.CandidateID] = cmp.Or(first[shard.CandidateID], shard.Environment); first[shard.CandidateID] != shard.Environment {
			return proof.Errorf(proof.Infrastructure, proof.CodeEnvironmentMismatch,
				"its tools differ from those of the candidate's other shards: give the workers the same toolchain, or name an image in the contract")
		}
	}
	return nil
}
