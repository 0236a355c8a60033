-- One text for every database. Times are seconds since the epoch, and flags are 0 or 1.
-- Where a table has a `body`, that JSON is the record, and the other columns exist to find it.

CREATE TABLE jobs (
    key      TEXT PRIMARY KEY,  -- backend:endpoint:id
    backend  TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    id       TEXT NOT NULL,     -- in lower case, like `prompt`, for searching
    prompt   TEXT NOT NULL,
    state    TEXT NOT NULL,
    polled   INTEGER NOT NULL,
    nudged   INTEGER NOT NULL,  -- the poller has yet to read a change that it did not make
    body     TEXT NOT NULL
);
CREATE INDEX jobs_by_id ON jobs (id);
CREATE INDEX jobs_polled ON jobs (backend, endpoint, key) WHERE polled = 1;
CREATE INDEX jobs_nudged ON jobs (backend, endpoint) WHERE nudged = 1;

CREATE TABLE chunks (
    job_key TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    start   INTEGER NOT NULL,  -- characters before it in the stream
    text    TEXT NOT NULL,
    PRIMARY KEY (job_key, attempt, start)
);

CREATE TABLE outputs (
    job_key    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt    INTEGER NOT NULL,
    place      INTEGER NOT NULL,
    url        TEXT NOT NULL,
    to_fetch   INTEGER NOT NULL,
    problem    TEXT NOT NULL DEFAULT '',
    digest     TEXT NOT NULL DEFAULT '',
    slack_file TEXT,
    delivered  INTEGER NOT NULL DEFAULT 0,
    held       INTEGER NOT NULL,  -- `data` is there
    data       BYTEA,
    PRIMARY KEY (job_key, attempt, place)
);
CREATE INDEX outputs_to_fetch ON outputs (job_key) WHERE to_fetch = 1;
CREATE INDEX outputs_held ON outputs (job_key) WHERE held = 1;

-- How each attempt ended, for estimates and statistics.
CREATE TABLE outcomes (
    job_key  TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt  INTEGER NOT NULL,
    backend  TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    state    TEXT NOT NULL,
    ended_at DOUBLE PRECISION NOT NULL,
    took     DOUBLE PRECISION,
    ran_for  DOUBLE PRECISION,
    cost     DOUBLE PRECISION,
    cause    TEXT NOT NULL,  -- the error without its ids and numbers
    error    TEXT NOT NULL,
    minute   INTEGER NOT NULL,  -- `ended_at`, as a number that every database divides alike
    public   INTEGER NOT NULL,
    waited   DOUBLE PRECISION,  -- what pacing learned from it
    hinted   INTEGER NOT NULL,
    PRIMARY KEY (job_key, attempt)
);
CREATE INDEX outcomes_by_endpoint ON outcomes (backend, endpoint, ended_at);
CREATE INDEX outcomes_by_time ON outcomes (ended_at);

CREATE TABLE watches (
    id         TEXT PRIMARY KEY,
    owner      TEXT NOT NULL,
    channel    TEXT NOT NULL,
    label      TEXT NOT NULL,  -- in lower case
    public     INTEGER,        -- NULL while Slack is to be asked
    open       INTEGER NOT NULL,
    gathers_in TEXT,           -- the channel asked for, while scripts may add jobs
    created_at DOUBLE PRECISION NOT NULL,
    closed_at  DOUBLE PRECISION,
    review_at  DOUBLE PRECISION,
    body       TEXT NOT NULL
);
CREATE INDEX watches_by_owner ON watches (owner, open, created_at);
CREATE INDEX watches_by_channel ON watches (channel, open, created_at);
CREATE INDEX watches_gathering ON watches (gathers_in, label) WHERE gathers_in IS NOT NULL;
CREATE INDEX watches_to_survey ON watches (channel) WHERE public IS NULL;
CREATE INDEX watches_closed ON watches (closed_at);
CREATE INDEX watches_to_review ON watches (review_at) WHERE review_at IS NOT NULL;

-- A watch's jobs. Rows that share a number are candidates for one id.
CREATE TABLE members (
    watch_id   TEXT NOT NULL REFERENCES watches ON DELETE CASCADE,
    job_key    TEXT NOT NULL REFERENCES jobs,
    number     INTEGER NOT NULL,
    preference INTEGER NOT NULL,
    joined_at  DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (watch_id, job_key)
);
CREATE INDEX members_by_job ON members (job_key);
CREATE INDEX members_by_time ON members (joined_at);

CREATE TABLE followers (
    user_id  TEXT NOT NULL,
    watch_id TEXT NOT NULL REFERENCES watches ON DELETE CASCADE,
    PRIMARY KEY (user_id, watch_id)
);
CREATE INDEX followers_by_watch ON followers (watch_id);

CREATE TABLE messages (
    key            TEXT PRIMARY KEY,
    channel        TEXT NOT NULL,
    watch_id       TEXT NOT NULL,
    parent         TEXT NOT NULL,
    folded_into    TEXT,
    urgency        INTEGER NOT NULL,
    created_at     DOUBLE PRECISION NOT NULL,
    due_at         DOUBLE PRECISION NOT NULL,
    copy_at        DOUBLE PRECISION,  -- when the copier should next work on it
    tidy_at        DOUBLE PRECISION,  -- since when a duplicate of it is to be looked for
    wanted         INTEGER NOT NULL DEFAULT 1,
    shown          INTEGER NOT NULL DEFAULT 0,
    sending        INTEGER NOT NULL DEFAULT 0,  -- the version in the last post that was tried
    sending_after  TEXT NOT NULL DEFAULT '',
    looks          INTEGER NOT NULL DEFAULT 0,
    failures       INTEGER NOT NULL DEFAULT 0,
    plainness      INTEGER NOT NULL DEFAULT 0,
    ts             TEXT NOT NULL DEFAULT '',
    thread_ts      TEXT NOT NULL DEFAULT '',
    shown_digest   TEXT NOT NULL DEFAULT '',
    delivery       TEXT,
    content        TEXT NOT NULL
);
CREATE INDEX messages_by_watch ON messages (watch_id);
CREATE INDEX messages_by_ts ON messages (channel, ts);
CREATE INDEX messages_to_post ON messages (channel, due_at) WHERE wanted > shown AND ts = '';
CREATE INDEX messages_in_turn
    ON messages (channel, (sending_after = ''), urgency, (parent = ''), created_at, key DESC)
    WHERE wanted > shown AND ts = '';
CREATE INDEX messages_to_fold ON messages (channel, created_at)
    WHERE wanted > shown AND ts = '' AND folded_into = '';
CREATE INDEX messages_to_edit ON messages (urgency, due_at) WHERE wanted > shown AND ts <> '';
CREATE INDEX messages_to_copy ON messages (copy_at) WHERE copy_at IS NOT NULL;
CREATE INDEX messages_to_tidy ON messages (tidy_at) WHERE tidy_at IS NOT NULL;

-- Events that Slack may deliver again.
CREATE TABLE receipts (
    key TEXT PRIMARY KEY,
    at  DOUBLE PRECISION NOT NULL
);
