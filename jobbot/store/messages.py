import logging
from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from jobbot.core.message import (
    Content,
    CopyProgress,
    Garbled,
    Message,
    Urgency,
    WantedMessage,
    follow_up,
)
from jobbot.store.drivers.base import Row, Table, Topic, marks
from jobbot.store.records import CONTENT, COPY_PROGRESS

log = logging.getLogger(__name__)

COLUMNS = """m.key, m.channel, m.content, m.watch_id, m.parent, m.copy_progress, m.created_at,
    m.wanted, m.ts, m.thread_ts, m.shown_digest, m.sending_after, m.looks,
    m.failures, m.folded_into,
    m.simplification"""
UNPOSTED = "wanted > shown AND ts = ''"
# A message waits until its parent, and any fold that it is in, are posted or given up.
TO_POST = """FROM messages m WHERE m.wanted > m.shown AND m.ts = '' AND NOT EXISTS (
    SELECT 1 FROM messages p WHERE p.key IN (m.parent, m.folded_into)
    AND p.ts = '' AND p.wanted > p.shown)"""
TO_EDIT = "FROM messages m WHERE m.wanted > m.shown AND m.ts <> ''"
# A wait that the sender chose, after a fault, is not for the rules to shorten.
UNTROUBLED = "messages.failures = 0 AND (messages.sending_after = '' OR messages.ts <> '')"
FOLDABLE = f"{UNPOSTED} AND folded_into = '' AND sending_after = '' AND failures = 0"


class Messages(Table):
    async def get(self, key: str) -> Message | None:
        rows = await self._run(f"SELECT {COLUMNS} FROM messages m WHERE m.key = ?1", key)
        return _message(rows[0]) if rows else None

    async def copy_progress(self, key: str) -> CopyProgress | None:
        stored = await self._value("SELECT copy_progress FROM messages WHERE key = ?1", key)
        return _copy_progress(key, stored)

    async def want(self, want: WantedMessage, now: float) -> None:
        if not want.channel:
            return
        # An edit that is already waiting keeps its place in the queue.
        edit = f"""UPDATE SET wanted = messages.wanted + 1, urgency = ?5, content = ?10,
            due_at = CASE WHEN messages.wanted = messages.shown
                            OR ({UNTROUBLED} AND messages.due_at > ?7)
                          THEN ?7 ELSE messages.due_at END"""
        await self._run(
            f"""INSERT INTO messages (key, channel, watch_id, parent, urgency, created_at, due_at,
                                      copy_at, copy_progress, content, folded_into)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
                ON CONFLICT (key) DO {edit if want.edits else "NOTHING"}""",
            want.key,
            want.channel,
            want.watch_id,
            want.parent,
            int(want.urgency),
            now,
            max(want.not_before, now),
            0.0 if want.copies else None,
            COPY_PROGRESS.dump(CopyProgress()) if want.copies else None,
            CONTENT.dump(want.content),
            "" if want.foldable else None,
        )
        self._notify(Topic.SEND)
        if want.copies:
            self._notify(Topic.COPY)

    async def move(self, watch_id: str, card_key: str, channel: str) -> None:
        """Send a watch's card, and all of it that is still unposted, to another channel.

        A reply to something that stays behind now waits for the card.
        """
        await self._run(
            """UPDATE messages SET channel = ?3, wanted = shown + 1, due_at = CASE
                   WHEN copy_at IS NULL THEN 0 ELSE due_at END, ts = '', thread_ts = '',
                   sending_after = '', tidy_at = NULL, looks = 0, failures = 0, simplification = 0,
                   parent = CASE WHEN parent IN (
                       SELECT key FROM messages WHERE watch_id = ?1 AND ts <> ''
                   ) THEN ?2 ELSE parent END
               WHERE watch_id = ?1 AND (key = ?2 OR (ts = '' AND wanted > shown))""",
            watch_id,
            card_key,
            channel,
        )
        self._notify(Topic.SEND)

    async def pull_back(self, latest: float) -> None:
        """Nothing waits long, so a time beyond `latest` means that the clock has jumped back."""
        for waiting in "ts = ''", "ts <> ''":
            await self._run_long(
                f"""UPDATE messages SET due_at = 0
                    WHERE wanted > shown AND {waiting} AND due_at > ?1""",
                latest,
            )
        await self._run_long("UPDATE messages SET copy_at = 0 WHERE copy_at > ?1", latest)
        self._notify(Topic.SEND)

    # The sender's queues

    async def channels_to_post_in(self) -> list[tuple[str, float]]:
        """Each channel and when its next post is due, the longest due first.

        It leaps from channel to channel in the index, so a backlog does not slow it.
        """
        rows = await self._run(
            f"""WITH RECURSIVE waiting (channel) AS (
                    SELECT MIN(channel) FROM messages WHERE {UNPOSTED}
                    UNION ALL
                    SELECT (SELECT MIN(channel) FROM messages
                            WHERE {UNPOSTED} AND channel > w.channel)
                    FROM waiting w WHERE w.channel IS NOT NULL)
                SELECT channel, (SELECT m.due_at {TO_POST} AND m.channel = w.channel
                                 ORDER BY m.due_at LIMIT 1)
                FROM waiting w ORDER BY 2"""
        )
        return [(channel, due_at) for channel, due_at in rows if due_at is not None]

    async def foldable(self, channel: str, most: int) -> list[str]:
        sql = f"""SELECT key FROM messages WHERE channel = ?1 AND {FOLDABLE}
                  ORDER BY created_at LIMIT ?2"""
        return [key for (key,) in await self._run(sql, channel, most)]

    async def next_post(self, channel: str, now: float) -> Message | None:
        """Doubts first; then, within an urgency, threads are finished before more are begun.

        The `+ 0` steers SQLite to the index that has this order, so no backlog is sorted.
        """
        rows = await self._run(
            f"""SELECT {COLUMNS} {TO_POST} AND m.channel = ?1 AND m.due_at + 0 <= ?2
                ORDER BY m.sending_after = '', m.urgency, m.parent = '', m.created_at, m.key DESC
                LIMIT 1""",
            channel,
            now,
        )
        return _message(rows[0]) if rows else None

    async def due_edits(self, now: float, most: int) -> list[str]:
        rows = await self._run(
            f"SELECT m.key {TO_EDIT} AND m.due_at <= ?1 ORDER BY m.urgency, m.due_at LIMIT ?2",
            now,
            most,
        )
        return [key for (key,) in rows]

    async def next_edit_after(self, now: float) -> float | None:
        at: float | None = await self._value(
            f"SELECT MIN(m.due_at) {TO_EDIT} AND m.due_at > ?1", now
        )
        return at

    async def suspects(self, most: int) -> list[tuple[str, float]]:
        """Posted messages that may stand twice, and since when we have thought so."""
        rows = await self._run(
            """SELECT key, tidy_at FROM messages WHERE tidy_at IS NOT NULL AND ts <> ''
               ORDER BY tidy_at LIMIT ?1""",
            most,
        )
        return [(key, since) for key, since in rows]

    # The sender's progress

    async def fold(self, keys: Sequence[str], into: str) -> list[str]:
        """The endings that were folded. They and their cards are no longer urgent."""
        routine = f"UPDATE messages SET urgency = {Urgency.ROUTINE:d}"
        rows = await self._run(
            f"""{routine}, folded_into = ?1 WHERE key IN ({marks(2, len(keys))}) AND {FOLDABLE}
                RETURNING key, parent""",
            into,
            *keys,
        )
        if cards := {row[0]: row[1] for row in rows}:
            await self._run(f"{routine} WHERE key IN ({marks(1, len(cards))})", *cards.values())
        return [key for key in keys if key in cards]

    async def unfold(self, fold_key: str) -> None:
        """Each ending must now find its own way. The failure keeps it out of another fold."""
        await self._run(
            f"""UPDATE messages SET folded_into = '', failures = 1, urgency = {Urgency.ENDING:d}
                WHERE {UNPOSTED} AND folded_into = ?1""",
            fold_key,
        )

    async def mark_sending(
        self, message: Message, thread_ts: str, digest: str, look_at: float
    ) -> None:
        """The search for a lost post starts from Slack's own last ts, as our clock may be wrong."""
        await self._run(
            """UPDATE messages SET sending = ?2, thread_ts = ?3, shown_digest = ?4, due_at = ?5,
                   looks = 0, sending_after = CASE WHEN sending_after <> '' THEN sending_after
                       ELSE COALESCE((SELECT MAX(p.ts) FROM messages p
                                      WHERE p.channel = ?6 AND p.ts <> ''), '0') END
               WHERE key = ?1""",
            message.key,
            message.wanted,
            thread_ts,
            digest,
            look_at,
            message.channel,
        )

    async def mark_carried(
        self, key: str, copy_progress: CopyProgress, pictures: tuple[str, ...]
    ) -> None:
        await self._set_delivery(key, replace(copy_progress, carried=pictures))

    async def follow_up(self, key: str, now: float) -> None:
        """Want the replies that share the files which the message cannot show itself."""
        message = await self.get(key)
        if not (message and message.copy_progress):
            return
        sql = "SELECT channel FROM watches WHERE id = ?1"
        if channel := await self._value(sql, message.watch_id):
            copy_progress, wants = follow_up(message, message.copy_progress, channel)
            await self._set_delivery(key, copy_progress)
            for want in wants:
                await self.want(want, now)

    async def _set_delivery(self, key: str, copy_progress: CopyProgress) -> None:
        sql = "UPDATE messages SET copy_progress = ?2 WHERE key = ?1"
        await self._run(sql, key, COPY_PROGRESS.dump(copy_progress))

    async def mark_posted(self, key: str, ts: str, now: float) -> None:
        sql = (
            "UPDATE messages SET ts = ?2, shown = sending, failures = 0, due_at = ?3 WHERE key = ?1"
        )
        await self._run(sql, key, ts, now)
        self._notify(Topic.SEND)

    async def mark_shown(self, message: Message, digest: str, now: float) -> None:
        """This version needs no more work: it is in Slack, or is not to be sent after all."""
        await self._run(
            """UPDATE messages SET shown = ?2, shown_digest = ?3, failures = 0, due_at = ?4
               WHERE key = ?1 AND channel = ?5""",
            message.key,
            message.wanted,
            digest,
            now,
            message.channel,
        )
        self._notify(Topic.SEND)

    async def postpone(self, message: Message, until: float) -> None:
        """Store the message's counts, and when to take it up again.

        After a failed edit, we no longer know what Slack shows.
        """
        await self._run(
            """UPDATE messages SET due_at = ?2, sending_after = ?3, looks = ?4, failures = ?5,
                   simplification = ?6,
                   shown_digest = CASE WHEN ts = '' THEN shown_digest ELSE '' END
               WHERE key = ?1 AND channel = ?7""",
            message.key,
            until,
            message.sending_after,
            message.looks,
            message.failures,
            message.simplification,
            message.channel,
        )
        self._notify(Topic.SEND)

    async def count_failure(self, key: str) -> int:
        sql = "UPDATE messages SET failures = failures + 1 WHERE key = ?1 RETURNING failures"
        return int(await self._value(sql, key) or 1)

    async def put_off(self, key: str, until: float) -> None:
        await self._run("UPDATE messages SET due_at = ?2 WHERE key = ?1", key, until)
        self._notify(Topic.SEND)

    async def post_again(self, key: str) -> None:
        await self._run(
            """UPDATE messages SET ts = '', sending_after = '', tidy_at = NULL, failures = 0,
                   simplification = 0 WHERE key = ?1""",
            key,
        )
        self._notify(Topic.SEND)

    async def distrust(self, key: str, at: float) -> None:
        """A deposed replica may have posted this again, or edited it back to an older state."""
        await self._run(
            """UPDATE messages SET tidy_at = ?2, shown_digest = '',
                   wanted = CASE WHEN ts = '' THEN wanted ELSE wanted + 1 END,
                   due_at = CASE WHEN ts = '' THEN due_at ELSE ?2 END
               WHERE key = ?1""",
            key,
            at,
        )
        self._notify(Topic.SEND)

    async def suspect(self, key: str, now: float) -> None:
        await self._run("UPDATE messages SET tidy_at = ?2 WHERE key = ?1", key, now)

    async def mark_tidied(self, key: str, since: float) -> None:
        """A suspicion that arose during the search still stands."""
        sql = "UPDATE messages SET tidy_at = NULL WHERE key = ?1 AND tidy_at = ?2"
        await self._run(sql, key, since)

    # The copier's queue

    async def to_copy(self, most: int) -> list[tuple[str, float]]:
        rows = await self._run(
            "SELECT key, copy_at FROM messages WHERE copy_at IS NOT NULL ORDER BY copy_at LIMIT ?1",
            most,
        )
        return [(key, at) for key, at in rows]

    async def save_copy_progress(self, key: str, copy_progress: CopyProgress) -> None:
        """Store the copier's progress, and keep what is on record about posting."""
        stored = await self.copy_progress(key) or CopyProgress()
        copy_progress = replace(copy_progress, carried=stored.carried, late=stored.late)
        await self._run(
            """UPDATE messages SET copy_progress = ?2, wanted = wanted + 1
               WHERE key = ?1 AND (ts <> '' OR wanted > shown)""",
            key,
            COPY_PROGRESS.dump(copy_progress),
        )
        self._notify(Topic.SEND)

    async def stop_waiting_for_copy(self, key: str, now: float, again_at: float | None) -> None:
        await self._run(
            f"""UPDATE messages SET copy_at = ?3,
                    due_at = CASE WHEN {UNTROUBLED} THEN ?2 ELSE due_at END
                WHERE key = ?1""",
            key,
            now,
            again_at,
        )
        self._notify(Topic.SEND)


def _message(row: Row) -> Message:
    key, channel, content, watch_id, parent, copy_progress, *rest = row
    return Message(
        key,
        channel,
        _content(key, content),
        watch_id,
        parent,
        _copy_progress(key, copy_progress),
        *rest,
    )


def _content(key: str, stored: str) -> Content | Garbled:
    try:
        return CONTENT.load(stored)
    except ValidationError:
        log.error("The content of message %s cannot be read", key)
        return Garbled()


def _copy_progress(key: str, stored: str | None) -> CopyProgress | None:
    try:
        return COPY_PROGRESS.load(stored) if stored else None
    except ValidationError:
        log.error("The list of files of message %s cannot be read", key)
        return None
