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

ALTER TABLE messages RENAME COLUMN sending TO sent_version;
ALTER TABLE messages RENAME COLUMN sending_after TO lookup_after;
ALTER TABLE messages RENAME COLUMN looks TO lookups;
ALTER TABLE messages RENAME COLUMN tidy_at TO cleanup_since;

DROP INDEX messages_to_post;
DROP INDEX messages_in_turn;
DROP INDEX messages_to_fold;
DROP INDEX messages_to_edit;
DROP INDEX messages_to_tidy;

-- See core/message_states.py. Most rows are posted, and the default saves rewriting those.
ALTER TABLE messages ADD COLUMN state TEXT NOT NULL DEFAULT 'posted';
UPDATE messages SET state = CASE
    WHEN wanted <= shown THEN 'given_up'
    WHEN lookup_after <> '' THEN 'in_doubt'
    WHEN EXISTS (SELECT 1 FROM messages fold WHERE fold.key = messages.folded_into
                 AND fold.ts = '' AND fold.wanted > fold.shown) THEN 'folded'
    ELSE 'wanted' END
WHERE ts = '';

-- SQLite uses a partial index only for a query that repeats its condition word for word.
CREATE INDEX messages_to_post ON messages (channel, due_at)
    WHERE state IN ('wanted', 'folded', 'sending', 'in_doubt');
CREATE INDEX messages_in_turn
    ON messages (channel, (state = 'wanted'), urgency, (parent = ''), created_at, key DESC)
    WHERE state IN ('wanted', 'sending', 'in_doubt');
CREATE INDEX messages_to_fold ON messages (channel, created_at)
    WHERE state = 'wanted' AND folded_into = '';
CREATE INDEX messages_folded ON messages (folded_into) WHERE state = 'folded';
CREATE INDEX messages_to_edit ON messages (urgency, due_at)
    WHERE state = 'posted' AND wanted > shown;
CREATE INDEX messages_to_clean_up ON messages (cleanup_since) WHERE cleanup_since IS NOT NULL;
