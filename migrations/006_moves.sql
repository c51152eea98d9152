-- +goose Up

-- The transaction that last moved a row. Dispatch and the queues read only what has moved since they last looked.
-- +goose StatementBegin
CREATE FUNCTION note_move() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.moved_in := pg_current_xact_id();
    RETURN NEW;
END $$;
-- +goose StatementEnd

ALTER TABLE jobs ADD moved_in xid8;
CREATE INDEX jobs_moved ON jobs (moved_in) WHERE moved_in IS NOT NULL;
CREATE TRIGGER moved BEFORE INSERT OR UPDATE OF state, reason, priority ON jobs FOR EACH ROW EXECUTE FUNCTION note_move();

ALTER TABLE changes ADD moved_in xid8;
CREATE INDEX changes_moved ON changes (branch_id, moved_in) WHERE moved_in IS NOT NULL;
CREATE TRIGGER moved BEFORE INSERT OR UPDATE ON changes FOR EACH ROW EXECUTE FUNCTION note_move();

-- These rows are rewritten all the time. With room on its page, a new version touches no index.
ALTER TABLE workers SET (fillfactor = 50);
ALTER TABLE unit_history SET (fillfactor = 70);

-- The default method costs more than all else in storing evidence. It stays on a server that lacks LZ4.
-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE 'ALTER TABLE blob_parts ALTER data SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL;
END $$;
-- +goose StatementEnd

-- A busy table is analysed every few seconds, mostly over columns by which no query picks its rows.
ALTER TABLE jobs SET (autovacuum_analyze_scale_factor = 0.5),
    ALTER work SET STATISTICS 0, ALTER request SET STATISTICS 0, ALTER reason SET STATISTICS 0, ALTER labels SET STATISTICS 0, ALTER avoid SET STATISTICS 0;
ALTER TABLE changes ALTER review SET STATISTICS 0, ALTER reason SET STATISTICS 0, ALTER hold SET STATISTICS 0, ALTER title SET STATISTICS 0,
    ALTER effects SET STATISTICS 0, ALTER involves SET STATISTICS 0;
ALTER TABLE events ALTER reason SET STATISTICS 0;
ALTER TABLE places ALTER reason SET STATISTICS 0;
ALTER TABLE blob_parts ALTER data SET STATISTICS 0;
