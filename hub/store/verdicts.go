package store

import (
	"context"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// AddVerdict indexes a signed verdict, and keeps what it rests on forever.
func (tx *Tx) AddVerdict(ctx context.Context, v wire.Verdict) error {
	if err := tx.Keep(ctx, v.Repo, append([]proof.Digest{v.Document, v.Plan}, v.Evidence...)...); err != nil {
		return err
	}
	id, err := first(column[int64](ctx, tx.Queries, `
		WITH cited AS (SELECT id, worker, millis FROM jobs WHERE evidence <> '' AND evidence = ANY($11)),
		failed AS (SELECT * FROM failures WHERE job_id = ANY(ARRAY(SELECT id FROM cited))),
		verdict AS (
			INSERT INTO verdicts (repo, change_id, phase, commit, tree, outcome, reason, scope, plan, document, evidence, workers, millis)
			SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, coalesce(array_agg(DISTINCT worker), '{}'), coalesce(sum(millis), 0) FROM cited
			RETURNING id),
		terms AS (
			INSERT INTO verdict_terms SELECT md5(term)::uuid, id, $1 FROM verdict, (
				SELECT 'worker ' || worker FROM cited
				UNION SELECT 'test ' || term FROM failed, unnest(ARRAY[test, split_part(test, '/', 1), name, gate]) term WHERE term <> '') found(term)),
		caught AS (INSERT INTO catches SELECT DISTINCT $1, $2, gate, name FROM failed WHERE $6 = 'rejected' AND tested AND NOT flaky)
		SELECT id FROM verdict`,
		planEachTime, v.Repo, v.ChangeID, v.Phase, v.Commit, v.Tree, v.Outcome, v.Reason, v.Scope, v.Plan, v.Document, list(v.Evidence)))
	tx.verdicts = append(tx.verdicts, id)
	return err
}

// startsWith is a condition on a column of hex digits that its index can answer.
func startsWith(column string) string { return column + " >= %[1]s AND " + column + " < %[1]s || 'g'" }

// Verdicts lists verdicts, newest first.
func (q Queries) Verdicts(ctx context.Context, scope []string, by wire.VerdictFilter) (wire.Page[wire.Verdict], error) {
	var terms []string
	if by.Test != "" {
		terms = append(terms, "test "+text(by.Test))
	}
	if by.Worker != "" {
		terms = append(terms, "worker "+text(string(by.Worker)))
	}
	var f filter
	query, id, repo := `SELECT v.* FROM verdicts v`, "v.id", "v.repo"
	// The first term's index leads, so that a page reads no more rows than it shows.
	if len(terms) > 0 {
		query, id, repo = query+` JOIN verdict_terms t ON t.verdict = v.id`, "t.verdict", "t.repo"
		f.add("t.term = md5(%s)::uuid", terms[0])
	}
	if len(terms) > 1 {
		f.add("t.verdict IN (SELECT verdict FROM verdict_terms WHERE term = md5(%s)::uuid)", terms[1])
	}
	f.within(repo, scope)
	where(&f, repo+" = %s", text(by.Repo))
	where(&f, "v.change_id = %s", by.Change)
	where(&f, "v.id = ANY(ARRAY(SELECT id FROM verdicts WHERE "+startsWith("tree")+"))", text(string(by.Tree)))
	// A change in the middle of a batch became a commit that no verdict names.
	where(&f, `v.id = ANY(ARRAY(SELECT id FROM verdicts WHERE `+startsWith("commit")+` UNION ALL SELECT id FROM verdicts WHERE change_id = ANY(ARRAY(
		SELECT id FROM changes WHERE `+startsWith("commit")+` OR landed_as <> '' AND `+startsWith("landed_as")+`))))`, text(string(by.Commit)))
	return page(ctx, q, query, id, f, by.Paging, func(v wire.Verdict) int64 { return v.ID })
}
