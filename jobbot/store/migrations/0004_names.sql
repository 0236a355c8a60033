ALTER TABLE jobs RENAME COLUMN nudged TO needs_refresh;
ALTER TABLE outcomes RENAME COLUMN hinted TO had_webhook;
ALTER TABLE watches RENAME COLUMN review_at TO reconcile_at;
ALTER TABLE watches RENAME COLUMN gathers_in TO accepts_jobs_in;
ALTER TABLE messages RENAME COLUMN delivery TO copy_progress;
ALTER TABLE messages RENAME COLUMN plainness TO simplification;
