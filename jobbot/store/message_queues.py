"""Reads which messages come next: to post, fold, edit, clean up, or copy files for."""

from jobbot.core.message import Message, Urgency
from jobbot.store.drivers import Table
from jobbot.store.messages import COLUMNS, FOLDABLE, OUTDATED, POSTABLE, UNPOSTED, message_from_row

# An ending waits until those of earlier rounds are told, by a fold or by themselves, so that a
# thread's last ending is the true one. Their keys give the order, since the clock may have jumped.
IN_TURN = """(m.key NOT LIKE '%:ending' OR NOT EXISTS (
    SELECT 1 FROM messages e WHERE e.watch_id = m.watch_id AND e.key LIKE '%:ending'
    AND (LENGTH(e.key), e.key) < (LENGTH(m.key), m.key) AND e.state NOT IN ('posted', 'given_up')
    AND (e.state = 'folded' OR COALESCE(e.folded_into, '') = '')))"""
# A reply waits until its parent is posted or given up.
TO_POST = f"""FROM messages m WHERE {POSTABLE} AND {IN_TURN}
    AND NOT EXISTS (SELECT 1 FROM messages p WHERE p.key = m.parent AND {UNPOSTED})"""


class MessageQueues(Table):
    """The sender's and the copier's queues, which are views of the messages table."""

    async def channels_to_post_in(self) -> list[tuple[str, float]]:
        """Each channel and when its next post is due, the longest due first.

        It skips from channel to channel in the index, so a backlog does not slow it.
        """
        rows = await self._run(
            f"""WITH RECURSIVE waiting (channel) AS (
                    SELECT MIN(channel) FROM messages WHERE {UNPOSTED}
                    UNION ALL
                    SELECT (SELECT MIN(channel) FROM messages
                            WHERE {UNPOSTED} AND channel > w.channel)
                    FROM waiting w WHERE w.channel IS NOT NULL)
                SELECT channel, (SELECT m.due_at {TO_POST} AND {UNPOSTED} AND m.channel = w.channel
                                 ORDER BY m.due_at LIMIT 1)
                FROM waiting w ORDER BY 2"""
        )
        return [(channel, due_at) for channel, due_at in rows if due_at is not None]

    async def foldable(self, channel: str, most: int) -> list[str]:
        sql = f"""SELECT key FROM messages m WHERE channel = ?1 AND {FOLDABLE} AND {IN_TURN}
                  ORDER BY created_at LIMIT ?2"""
        return await self._column(sql, channel, most)

    async def next_post(self, channel: str, now: float) -> Message | None:
        """The channel's next post: those in doubt, then by urgency, then replies before cards.

        The `+ 0` steers SQLite to the index that has this order, so no backlog is sorted.
        """
        rows = await self._run(
            f"""SELECT {COLUMNS} {TO_POST} AND m.channel = ?1 AND m.due_at + 0 <= ?2
                ORDER BY m.state = 'wanted', m.urgency, m.parent = '', m.created_at, m.key DESC
                LIMIT 1""",
            channel,
            now,
        )
        return message_from_row(rows[0]) if rows else None

    async def due_edits(self, urgency: Urgency, now: float, most: int) -> list[str]:
        """The edits of one urgency that are due, the longest due first."""
        sql = f"""SELECT key FROM messages WHERE {OUTDATED} AND urgency = ?1 AND due_at <= ?2
                  ORDER BY due_at LIMIT ?3"""
        return await self._column(sql, int(urgency), now, most)

    async def next_edit_after(self, now: float) -> float | None:
        sql = f"SELECT MIN(due_at) FROM messages WHERE {OUTDATED} AND due_at > ?1"
        return await self._value(sql, now)

    async def to_clean_up(self, most: int) -> list[tuple[str, float]]:
        """Posted messages that may have a duplicate, and since when we have thought so."""
        sql = """SELECT key, cleanup_since FROM messages
                 WHERE cleanup_since IS NOT NULL AND state = 'posted'
                 ORDER BY cleanup_since LIMIT ?1"""
        return await self._pairs(sql, most)

    async def to_copy(self, most: int) -> list[tuple[str, float]]:
        return await self._pairs(
            "SELECT key, copy_at FROM messages WHERE copy_at IS NOT NULL ORDER BY copy_at LIMIT ?1",
            most,
        )
