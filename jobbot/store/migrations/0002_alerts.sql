CREATE TABLE subscriptions (
    channel  TEXT NOT NULL,
    backend  TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    label    TEXT NOT NULL,
    event    TEXT NOT NULL,
    mention  TEXT NOT NULL,
    PRIMARY KEY (channel, backend, endpoint, label, event)
);

CREATE TABLE channels (
    id     TEXT PRIMARY KEY,
    due_at DOUBLE PRECISION,  -- its mute ends, or its digest is due
    body   TEXT NOT NULL
);

-- Each time that a channel heard of a job, or would have but for a mute.
CREATE TABLE alerts (
    job_key     TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt     INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    channel     TEXT NOT NULL,
    message_key TEXT NOT NULL,  -- empty while it is held back
    place       INTEGER NOT NULL,
    state       TEXT NOT NULL,
    cause       TEXT NOT NULL,
    error       TEXT NOT NULL,
    PRIMARY KEY (job_key, attempt, ended, channel)
);
CREATE INDEX alerts_by_message ON alerts (channel, message_key, place);

-- The latest alert for each cause, which the next job of that cause may join.
CREATE TABLE storms (
    backend     TEXT NOT NULL,
    channel     TEXT NOT NULL,
    cause       TEXT NOT NULL,
    message_key TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    failing     TEXT NOT NULL,  -- each endpoint yet to succeed again, between spaces
    PRIMARY KEY (backend, channel, cause)
);
CREATE INDEX storms_failing ON storms (backend) WHERE failing <> '';
CREATE INDEX storms_by_message ON storms (message_key);

CREATE TABLE outages (
    backend TEXT PRIMARY KEY,
    body    TEXT NOT NULL
);
