-- +goose Up

-- A landed commit that was forced off its branch may be submitted again.
ALTER TABLE changes ADD forced_off boolean NOT NULL DEFAULT false;
DROP INDEX changes_once;
CREATE UNIQUE INDEX changes_once ON changes (branch_id, commit) WHERE open OR state = 'landed' AND NOT forced_off;

-- Every change that one is stacked directly on. stacked_on is the nearest of them.
ALTER TABLE changes ADD lowers bigint[] NOT NULL DEFAULT '{}';
UPDATE changes SET lowers = ARRAY[stacked_on] WHERE stacked_on <> 0;

-- The commits under a change's own that no change below it accounts for. One may be submitted later.
CREATE TABLE carried (
    commit    text NOT NULL,
    change_id bigint NOT NULL REFERENCES changes,
    PRIMARY KEY (commit, change_id)
);

-- A worker that has started since a job ran may have other tools.
ALTER TABLE workers ADD started_at timestamptz NOT NULL DEFAULT '-infinity';

CREATE INDEX jobs_of_key ON jobs (key, branch_id) WHERE key <> '';
