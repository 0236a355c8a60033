CREATE TABLE feeds (
    id      TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    body    TEXT NOT NULL
);

CREATE TABLE feed_jobs (
    feed_id   TEXT NOT NULL REFERENCES feeds ON DELETE CASCADE,
    job_key   TEXT NOT NULL,
    listed_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (feed_id, job_key)
);
CREATE INDEX feed_jobs_by_time ON feed_jobs (feed_id, listed_at);

CREATE TABLE reruns (
    key      TEXT PRIMARY KEY,
    watch_id TEXT NOT NULL REFERENCES watches ON DELETE CASCADE,
    backend  TEXT NOT NULL,
    state    TEXT NOT NULL,
    body     TEXT NOT NULL
);
CREATE INDEX reruns_by_watch ON reruns (watch_id);
CREATE INDEX reruns_open ON reruns (state) WHERE state IN ('wanted', 'sending');

CREATE TABLE inputs (
    job_key TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    body    TEXT NOT NULL
);
