-- +goose Up

-- The files that a job left for its candidate's last steps, which the quota must spare.
ALTER TABLE jobs ADD artifacts text[];
