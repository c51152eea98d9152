package store

import (
	"context"
	"time"
)

// Expire deletes what is older than age, unless a verdict rests on it or open work needs it.
func (q Queries) Expire(ctx context.Context, age time.Duration) error {
	for _, batch := range []string{expireJobs, expireCandidates, expireBlobs} {
		for {
			n, err := first(column[int](ctx, q, batch, age))
			if err != nil {
				return err
			}
			if n == 0 {
				break
			}
		}
	}
	return q.exec(ctx, `DELETE FROM invitations WHERE expires_at < now()`)
}

// ExpiringBytes is the size of a repository's blobs that are not kept for good.
func (q Queries) ExpiringBytes(ctx context.Context, repo string) (int64, error) {
	return first(column[int64](ctx, q, `
		SELECT (SELECT coalesce(sum(size), 0) FROM blobs WHERE repo = $1 AND NOT keep)::bigint FROM repos WHERE name = $1`, text(repo)))
}

// ExpireOldest deletes a repository's oldest expiring blobs until that many bytes are free, and says how many are.
// It spares those younger than age, and those that open work needs.
func (q Queries) ExpireOldest(ctx context.Context, repo string, bytes int64, age time.Duration) (int64, error) {
	return first(column[int64](ctx, q, withNeededBlobs+`
		oldest AS (
			SELECT id, sum(size) OVER (ORDER BY touched_at, id) - size AS before FROM blobs b
			WHERE repo = $1 AND NOT keep AND touched_at < now() - $3::interval AND NOT EXISTS (SELECT FROM needed WHERE needed.digest = b.digest)),
		deleted AS (DELETE FROM blobs WHERE NOT keep AND touched_at < now() - $3::interval AND id = ANY(ARRAY(SELECT id FROM oldest WHERE before < $2::bigint)) RETURNING size)
		SELECT coalesce(sum(size), 0)::bigint FROM deleted`, planEachTime, repo, bytes, age))
}

// Each statement does a batch, short enough to hold up no other write, and counts it.
const (
	expireJobs = `
		WITH live AS (SELECT id, projection, intent FROM candidates WHERE state IN ('live', 'landing', 'abandoned')),
		needed AS (
			SELECT unnest(ARRAY[review->>'job', review->>'baseline'])::bigint AS id FROM changes WHERE open
			UNION SELECT jsonb_array_elements(coalesce(projection->'reuse', '[]') || coalesce(intent->'jobs', '[]'))::bigint FROM live),
		old AS (
			SELECT j.id, EXISTS (SELECT FROM blobs WHERE repo = b.repo AND digest = j.evidence AND keep) AS cited
			FROM jobs j JOIN branches b ON b.id = j.branch_id
			WHERE NOT spared AND state NOT IN ('pending', 'running') AND created_at < now() - $1::interval
			-- Dispatch learns from the row that a job has ended, and would hold the slot of one deleted at once.
			AND (ended_at IS NULL OR ended_at < now() - $1::interval)
			AND NOT EXISTS (SELECT FROM needed WHERE id = j.id) AND NOT EXISTS (SELECT FROM live WHERE id = j.candidate_id)
			AND NOT EXISTS (SELECT FROM changes WHERE id = j.change_id AND open)
			-- A red run is what keeps an earlier green one of the same plan from being reused.
			AND NOT (j.evidence <> '' AND NOT j.green AND EXISTS (SELECT FROM jobs WHERE green AND plan = j.plan AND id < j.id)) LIMIT 1000),
		spared AS (UPDATE jobs SET spared = true WHERE id IN (SELECT id FROM old WHERE cited)),
		deleted AS (DELETE FROM jobs WHERE id IN (SELECT id FROM old WHERE NOT cited)),
		forgotten AS (DELETE FROM failures WHERE job_id IN (SELECT id FROM old WHERE NOT cited))
		SELECT count(*) FROM old`

	expireCandidates = `
		WITH deleted AS (DELETE FROM candidates WHERE id IN (
			SELECT id FROM candidates c WHERE state = 'dropped' AND created_at < now() - $1::interval
			AND NOT EXISTS (SELECT FROM landings WHERE candidate_id = c.id)
			AND NOT EXISTS (SELECT FROM jobs WHERE candidate_id <> 0 AND candidate_id = c.id) LIMIT 1000) RETURNING id)
		SELECT count(*) FROM deleted`

	withNeededBlobs = `
		WITH live AS (SELECT id, projection FROM candidates WHERE state IN ('live', 'landing')),
		needed AS (
			SELECT unnest(ARRAY[pack, review->>'plan', review->>'contract', review->>'map']) AS digest FROM changes WHERE open
			UNION SELECT unnest(ARRAY[projection->>'plan', projection->>'contract']) FROM live
			UNION SELECT map FROM branches
			UNION SELECT unnest(artifacts) FROM jobs WHERE candidate_id <> 0 AND candidate_id IN (SELECT id FROM live)
			UNION SELECT unnest(ARRAY[plan, contract, evidence, work->>'inputs', work->>'map']) FROM jobs
			WHERE state IN ('pending', 'running') OR candidate_id IN (SELECT id FROM live) OR change_id IN (SELECT id FROM changes WHERE open)
				OR id IN (SELECT (review->>'job')::bigint FROM changes WHERE open)
				OR id IN (SELECT jsonb_array_elements(projection->'reuse')::bigint FROM live)),`

	expireBlobs = withNeededBlobs + `
		deleted AS (DELETE FROM blobs WHERE NOT keep AND touched_at < now() - $1::interval AND id IN (
			SELECT id FROM blobs b WHERE NOT keep AND touched_at < now() - $1::interval
			AND NOT EXISTS (SELECT FROM needed WHERE needed.digest = b.digest) LIMIT 1000) RETURNING id)
		SELECT count(*) FROM deleted`
)
