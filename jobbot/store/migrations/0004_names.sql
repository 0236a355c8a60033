ALTER TABLE jobs RENAME COLUMN nudged TO needs_refresh;
ALTER TABLE outcomes RENAME COLUMN hinted TO had_webhook;
ALTER TABLE watches RENAME COLUMN review_at TO reconcile_at;
ALTER TABLE watches RENAME COLUMN gathers_in TO accepts_jobs_in;
ALTER TABLE messages RENAME COLUMN delivery TO copy_progress;
ALTER TABLE messages RENAME COLUMN plainness TO simplification;
ALTER TABLE replicas RENAME COLUMN beats TO heartbeats;

-- SQLite cannot rename an index.
DROP INDEX jobs_nudged;
CREATE INDEX jobs_to_refresh ON jobs (backend, endpoint) WHERE needs_refresh = 1;
DROP INDEX watches_gathering;
CREATE INDEX watches_accepting_jobs ON watches (accepts_jobs_in, label)
    WHERE accepts_jobs_in IS NOT NULL;
DROP INDEX watches_to_survey;
CREATE INDEX watches_of_unknown_visibility ON watches (channel) WHERE public IS NULL;
DROP INDEX watches_to_review;
CREATE INDEX watches_to_reconcile ON watches (reconcile_at) WHERE reconcile_at IS NOT NULL;
