ALTER TABLE jobs ADD COLUMN error TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN stuck INTEGER NOT NULL DEFAULT 0;

-- The two databases read JSON in different ways, so the error comes from the job's last outcome.
UPDATE jobs SET error = COALESCE((SELECT LOWER(o.error) FROM outcomes o WHERE o.job_key = jobs.key
                                  ORDER BY o.attempt DESC LIMIT 1), '')
WHERE state IN ('failed', 'timed_out');
-- No prompt can match this, since JSON escapes the quotes in a string.
UPDATE jobs SET stuck = 1
WHERE polled = 1 AND state IN ('unseen', 'queued', 'running') AND body LIKE '%"stuck":true%';

CREATE INDEX watches_by_time ON watches (created_at);
