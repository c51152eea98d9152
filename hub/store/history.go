package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

type unitRun struct {
	Repo string `json:"repo"`
	proof.Unit
	Failed bool `json:"failed"`
	Flaky  bool `json:"flaky"`
	// Millis is zero unless the run says how long the whole unit takes.
	Millis int64 `json:"millis"`
	// The time in tests alone is TestMillis for a whole run, and PartMillis for a run of some tests.
	TestMillis int64 `json:"test_millis"`
	PartMillis int64 `json:"part_millis"`
}

type failedTest struct {
	Repo string      `json:"repo"`
	Job  proof.JobID `json:"job"`
	proof.Unit
	Test  string `json:"test"`
	Flaky bool   `json:"flaky"`
	// Tested is false for a failure before any test ran, such as that of a build.
	Tested bool `json:"tested"`
}

// averaged is the SQL that moves a column's average towards a new time, if there is one.
func averaged(column string) string {
	return fmt.Sprintf(`%[1]s = CASE WHEN excluded.%[1]s = 0 THEN h.%[1]s WHEN h.%[1]s = 0 THEN excluded.%[1]s ELSE (2 * h.%[1]s + excluded.%[1]s) / 3 END`, column)
}

// history lists what a job adds to its units' histories, and each test that failed in it, once.
func (j Finished) history() (runs []unitRun, failures []failedTest) {
	seen := map[failedTest]bool{}
	for _, unit := range j.Units {
		if unit.Outcome == proof.NotRun || unit.CompileOnly && unit.Outcome.Green() {
			continue
		}
		run := unitRun{Repo: j.Work.Repo, Unit: unit.Unit, Failed: unit.Outcome.Red(), Flaky: unit.Outcome.Green() && len(unit.Earlier) > 0}
		if inTests := cmp.Or(unit.TestMillis, unit.Millis, 1); unit.Outcome.Green() && len(unit.Only) == 0 {
			run.Millis, run.TestMillis = max(1, unit.Millis), inTests
		} else if unit.Outcome.Green() {
			run.PartMillis = inTests
		}
		runs = append(runs, run)
		for _, attempt := range append([]proof.Attempt{unit.Attempt}, unit.Earlier...) {
			tested := attempt.TestsPassed+attempt.TestsFailed > 0 || attempt.Outcome == proof.TimedOut
			for _, failure := range attempt.Failures {
				if test := (failedTest{Repo: run.Repo, Job: j.ID, Unit: unit.Unit, Test: failure.Test, Flaky: run.Flaky, Tested: tested}); !seen[test] {
					seen[test], failures = true, append(failures, test)
				}
			}
		}
	}
	return runs, failures
}

// recordRuns adds jobs' results to each unit's history. A map job's say nothing of the tests.
func (tx *Tx) recordRuns(ctx context.Context, jobs []Finished) error {
	var runs []unitRun
	var failures []failedTest
	for _, job := range jobs {
		if job.Kind != proof.JobMap {
			ran, failed := job.history()
			runs, failures = append(runs, ran...), append(failures, failed...)
		}
	}
	// Rows are locked in one order, so that two writers cannot deadlock.
	err := tx.exec(ctx, `
		INSERT INTO unit_history AS h (repo, gate, name, runs, failures, flakes, millis, test_millis, part_millis)
		SELECT repo, gate, coalesce(name, ''), count(*), sum(failed::int), sum(flaky::int), max(millis), max(test_millis), max(part_millis)
		FROM jsonb_to_recordset($1) AS run(repo text, gate text, name text, failed boolean, flaky boolean, millis bigint, test_millis bigint, part_millis bigint)
		GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
		ON CONFLICT (repo, gate, name) DO UPDATE SET runs = h.runs + excluded.runs, failures = h.failures + excluded.failures, flakes = h.flakes + excluded.flakes,
			`+averaged("millis")+`, `+averaged("test_millis")+`, `+averaged("part_millis"), list(runs))
	if err != nil || len(failures) == 0 {
		return err
	}
	return tx.exec(ctx, `
		INSERT INTO failures (repo, job_id, gate, name, test, flaky, tested)
		SELECT repo, job, gate, coalesce(name, ''), test, flaky, tested
		FROM jsonb_to_recordset($1) AS f(repo text, job bigint, gate text, name text, test text, flaky boolean, tested boolean)`, failures)
}

// RecordFlake marks a unit's failure in one job as a flake, because it passed on the same commit in another.
func (tx *Tx) RecordFlake(ctx context.Context, repo string, job proof.JobID, unit proof.Unit) error {
	return tx.exec(ctx, `
		WITH marked AS (UPDATE failures SET flaky = true WHERE job_id = $2 AND gate = $3 AND name = $4 AND NOT flaky RETURNING 1)
		UPDATE unit_history SET flakes = flakes + 1, failures = greatest(0, failures - 1)
		WHERE repo = $1 AND gate = $3 AND name = $4 AND EXISTS (SELECT FROM marked)`, repo, job, unit.Gate, text(unit.Name))
}

// RecordEscape notes a change that a unit rejected in the queue although sanity did not select it.
func (tx *Tx) RecordEscape(ctx context.Context, repo string, change proof.ChangeID, unit proof.Unit) error {
	return tx.exec(ctx, `INSERT INTO escapes (repo, gate, name, change_id) VALUES ($1, $2, $3, $4)`, repo, unit.Gate, text(unit.Name), change)
}

// Escapes lists a repository's selector escapes, newest first.
func (q Queries) Escapes(ctx context.Context, repo string, paging wire.Paging) (wire.Page[wire.Escape], error) {
	var f filter
	f.add("e.repo = %s", repo)
	return page(ctx, q, `
		SELECT e.id, e.gate, e.name, e.change_id, e.created_at, c.title, coalesce(c.review->>'plan', '') AS plan
		FROM escapes e JOIN changes c ON c.id = e.change_id`, "e.id", f, paging, func(e wire.Escape) int64 { return e.ID })
}

// latestCounted is how many of a repository's latest flakes, or catches, a ranking counts.
const latestCounted = 2000

// TrackRecord is a unit's rank, but for its standing and drift.
type TrackRecord struct {
	wire.CanaryRank
	// PartMillis is its usual time when only some of its tests run.
	PartMillis int64
}

// TrackRecords says what each of a repository's units has caught, and what it costs.
func (q Queries) TrackRecords(ctx context.Context, repo string) ([]TrackRecord, error) {
	return all[TrackRecord](ctx, q, `
		SELECT gate, name, runs AS trees, coalesce(catches, 0) AS catches, flakes, escapes, part_millis,
			coalesce(nullif(test_millis, 0), nullif(millis, 0), part_millis) AS millis
		FROM `+historyWithEscapes+` LEFT JOIN (
			SELECT gate, name, count(*) AS catches FROM (SELECT * FROM catches WHERE repo = $1 ORDER BY change_id DESC LIMIT $2) latest
			GROUP BY gate, name) caught USING (gate, name)`, planEachTime, repo, latestCounted)
}

// historyWithEscapes is the history of the repository $1.
const historyWithEscapes = `(
	SELECT h.*, coalesce(escapes, 0) AS escapes FROM unit_history h
	LEFT JOIN (SELECT gate, name, count(*) AS escapes FROM escapes WHERE repo = $1 GROUP BY gate, name) e USING (gate, name) WHERE repo = $1) history `

// UnitHistory lists what is recorded of each of a repository's units.
func (q Queries) UnitHistory(ctx context.Context, repo string) ([]wire.UnitHistory, error) {
	return all[wire.UnitHistory](ctx, q, `
		SELECT gate, name, runs, failures, flakes, escapes, millis FROM `+historyWithEscapes+`ORDER BY gate, name`, repo)
}

// Durations is the usual time of each unit that has passed whole.
func (q Queries) Durations(ctx context.Context, repo string) (map[proof.Unit]time.Duration, error) {
	history, err := q.UnitHistory(ctx, repo)
	durations := make(map[proof.Unit]time.Duration, len(history))
	for _, unit := range history {
		if unit.Millis > 0 {
			durations[unit.Unit] = time.Duration(unit.Millis) * time.Millisecond
		}
	}
	return durations, err
}

// Flakes lists a repository's flaky tests, worst first.
func (q Queries) Flakes(ctx context.Context, repo string) ([]wire.Flake, error) {
	return all[wire.Flake](ctx, q, `
		SELECT gate, name, test, count(*) AS count, max(created_at) AS last_at
		FROM (SELECT * FROM failures WHERE repo = $1 AND flaky ORDER BY job_id DESC LIMIT $2) latest
		GROUP BY gate, name, test ORDER BY count DESC, last_at DESC LIMIT 1000`, planEachTime, repo, latestCounted)
}
