package store

import (
	"context"

	"github.com/assay/assay/internal/wire"
)

// countVerdicts adds a transaction's verdicts to the activity. It runs under
// the lock of the events, so that these shared rows can be part of no deadlock.
func (tx *Tx) countVerdicts(ctx context.Context) error {
	if len(tx.verdicts) == 0 {
		return nil
	}
	return tx.exec(ctx, `
		INSERT INTO activity AS a
		SELECT step, v.repo, date_trunc(step, v.created_at, 'UTC'),
			count(*) FILTER (WHERE outcome = 'landed'), count(*) FILTER (WHERE outcome = 'rejected'), sum(wait), max(wait),
			count(*) FILTER (WHERE selected), count(*) FILTER (WHERE selected AND scope = 'full'), sum(ran),
			sum(CASE WHEN selected AND (scope <> 'full' OR outcome = 'reused') THEN greatest(0, coalesce(suite, 0) - ran) ELSE 0 END)
		FROM verdicts v JOIN changes c ON c.id = v.change_id, unnest('{minute,hour,day}'::text[]) step,
		LATERAL (SELECT phase = 'sanity' AND scope <> '' AS selected,
			CASE WHEN outcome = 'landed' THEN (1000 * extract(epoch FROM v.created_at - c.created_at))::bigint ELSE 0 END AS wait,
			CASE WHEN phase = 'sanity' AND outcome <> 'reused' THEN v.millis ELSE 0 END AS ran,
			(SELECT millis FROM verdicts WHERE repo = v.repo AND outcome = 'landed' AND scope = 'full' ORDER BY id DESC LIMIT 1) AS suite) facts
		WHERE v.id = ANY($1) GROUP BY 1, 2, 3
		ON CONFLICT (step, repo, start) DO UPDATE SET landed = a.landed + excluded.landed, rejected = a.rejected + excluded.rejected,
			wait_millis = a.wait_millis + excluded.wait_millis, longest_wait_millis = greatest(a.longest_wait_millis, excluded.longest_wait_millis),
			selections = a.selections + excluded.selections, fallbacks = a.fallbacks + excluded.fallbacks,
			ran_millis = a.ran_millis + excluded.ran_millis, saved_millis = a.saved_millis + excluded.saved_millis`, tx.verdicts)
}

const activitySums = `
	coalesce(sum(landed), 0) AS landed, coalesce(sum(rejected), 0) AS rejected,
	coalesce(sum(wait_millis), 0)::bigint AS wait_millis, coalesce(max(longest_wait_millis), 0) AS longest_wait_millis,
	coalesce(sum(selections), 0) AS selections, coalesce(sum(fallbacks), 0) AS fallbacks,
	coalesce(sum(ran_millis), 0)::bigint AS ran_millis, coalesce(sum(saved_millis), 0)::bigint AS saved_millis`

// Activity lists a repository's latest periods, oldest first, quiet ones included.
func (q Queries) Activity(ctx context.Context, repo string, step wire.Step, periods int) ([]wire.Activity, error) {
	return all[wire.Activity](ctx, q, `
		SELECT period AS start, `+activitySums+`
		FROM generate_series(0, $3 - 1) ago
		CROSS JOIN LATERAL (SELECT (date_trunc($2, now() AT TIME ZONE 'UTC') - ago * ('1 ' || $2)::interval) AT TIME ZONE 'UTC' AS period) p
		LEFT JOIN LATERAL (SELECT * FROM activity WHERE step = $2 AND repo = $1 AND start = period LIMIT 1) a ON true
		GROUP BY period ORDER BY period`, repo, step, periods)
}

// Totals is all that a repository has ever done.
type Totals struct {
	Repo string
	wire.Activity
	Flakes, Escapes int
}

// Totals sums up each repository.
func (q Queries) Totals(ctx context.Context) ([]Totals, error) {
	return all[Totals](ctx, q, `
		SELECT r.name AS repo, a.*, h.* FROM repos r,
		LATERAL (SELECT `+activitySums+` FROM activity WHERE step = 'day' AND repo = r.name) a,
		LATERAL (SELECT coalesce(sum(flakes), 0) AS flakes, (SELECT count(*) FROM escapes WHERE repo = r.name) AS escapes
			FROM unit_history WHERE repo = r.name) h`)
}

// Backlog counts a branch's open changes in one state.
type Backlog struct {
	Repo, Branch string
	State        wire.State
	Count        int
	// OldestSeconds is the time since the first of them was submitted.
	OldestSeconds float64
}

// Backlogs counts the open changes of the repositories in scope, or of all.
func (q Queries) Backlogs(ctx context.Context, scope []string) ([]Backlog, error) {
	return all[Backlog](ctx, q, `
		SELECT b.repo, b.name AS branch, c.state, count(*) AS count, extract(epoch FROM now() - min(c.created_at))::float8 AS oldest_seconds
		FROM changes c JOIN branches b ON b.id = c.branch_id WHERE c.open AND ($1 = '{}'::text[] OR b.repo = ANY($1))
		GROUP BY 1, 2, 3`, list(scope))
}
