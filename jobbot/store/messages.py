"""The messages table: storing a message, and each change to it.

Which message comes next is in message_queues.py.
"""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace

from pydantic import ValidationError

from jobbot.core.message import (
    Content,
    CopyProgress,
    Fold,
    Garbled,
    Message,
    Urgency,
    WantedMessage,
    follow_up,
)
from jobbot.core.message_states import TRANSITIONS, IllegalTransition, MessageState, Trigger
from jobbot.store.drivers import Row, Table, Topic, marks
from jobbot.store.records import CONTENT, COPY_PROGRESS

log = logging.getLogger(__name__)

FIELDS = [field.name for field in fields(Message)]
COLUMNS = ", ".join(FIELDS)

# These four repeat the conditions of partial indexes, word for word, as SQLite requires.
UNPOSTED = "state IN ('wanted', 'folded', 'sending', 'in_doubt')"
POSTABLE = "state IN ('wanted', 'sending', 'in_doubt')"
FOLDABLE = "state = 'wanted' AND folded_into = '' AND failures = 0"
OUTDATED = "state = 'posted' AND wanted > shown"

# Only the sender may shorten a wait that it chose after a failure or before a lookup.
NOT_BACKING_OFF = "messages.failures = 0 AND messages.state NOT IN ('sending', 'in_doubt')"


class Messages(Table):
    """Reads and changes stored messages."""

    async def get(self, key: str) -> Message | None:
        rows = await self._run(f"SELECT {COLUMNS} FROM messages WHERE key = ?1", key)
        return message_from_row(rows[0]) if rows else None

    async def copy_progress(self, key: str) -> CopyProgress | None:
        stored = await self._value("SELECT copy_progress FROM messages WHERE key = ?1", key)
        return _copy_progress(key, stored)

    async def want(self, want: WantedMessage, now: float) -> None:
        """Store a new message, or a new version of one that may be edited."""
        if not want.channel:
            return
        # An edit that is already waiting keeps its place in the queue.
        edit = f"""UPDATE SET wanted = messages.wanted + 1, urgency = ?5, content = ?10,
            state = {_state_after(Trigger.WANT_AGAIN)},
            due_at = CASE WHEN messages.wanted = messages.shown
                            OR ({NOT_BACKING_OFF} AND messages.due_at > ?7)
                          THEN ?7 ELSE messages.due_at END"""
        await self._run(
            f"""INSERT INTO messages (key, channel, watch_id, parent, urgency, created_at, due_at,
                                      copy_at, copy_progress, content, folded_into, state)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 'wanted')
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

    async def reword(self, key: str) -> None:
        """Have a message edited, in no hurry, if its words have changed since it was sent."""
        await self._run(
            f"""UPDATE messages SET wanted = wanted + 1,
                    urgency = CASE WHEN state = 'posted' THEN {Urgency.ROUTINE:d} ELSE urgency END
                WHERE key = ?1 AND state <> 'given_up'""",
            key,
        )
        self._notify(Topic.SEND)

    async def move(self, watch_id: str, card_key: str, channel: str) -> None:
        """Send a watch's card, and its unposted messages, to another channel.

        A reply whose parent stays behind becomes a reply to the card.
        """
        await self._apply(
            Trigger.MOVE,
            f"""channel = ?3, wanted = shown + 1, ts = '', thread_ts = '', lookup_after = '',
                lookups = 0, cleanup_since = NULL, failures = 0, simplification = 0,
                due_at = CASE WHEN copy_at IS NULL THEN 0 ELSE due_at END,
                parent = CASE WHEN parent IN (
                    SELECT key FROM messages WHERE watch_id = ?1 AND state = 'posted'
                ) THEN ?2 ELSE parent END
                WHERE watch_id = ?1 AND (key = ?2 OR {UNPOSTED})""",
            watch_id,
            card_key,
            channel,
        )

    async def pull_back(self, latest: float) -> None:
        """Make all that is due after `latest` due now: the clock must have jumped back."""
        for waiting in UNPOSTED, OUTDATED:
            sql = f"UPDATE messages SET due_at = 0 WHERE {waiting} AND due_at > ?1"
            await self._run_long(sql, latest)
        await self._run_long("UPDATE messages SET copy_at = 0 WHERE copy_at > ?1", latest)
        self._notify(Topic.SEND)

    # Changes of state

    async def _apply(self, trigger: Trigger, changes: str, *args: object) -> set[str]:
        """Run `SET changes` (which ends in a WHERE) on the rows whose state allows the trigger.

        Returns their keys.
        """
        allowed = " OR ".join(f"state = '{state}'" for state in TRANSITIONS[trigger])
        rows = await self._run(
            f"""UPDATE messages SET state = {_state_after(trigger)}, {changes} AND ({allowed})
                RETURNING key""",
            *args,
        )
        self._notify(Topic.SEND)
        return {key for (key,) in rows}

    async def _apply_to(
        self, message: Message, trigger: Trigger, changes: str, *args: object
    ) -> bool:
        """`_apply` to one message, unless it has changed channel since. `args` begin at ?3."""
        changes += " WHERE key = ?1 AND channel = ?2"
        return bool(await self._apply(trigger, changes, message.key, message.channel, *args))

    async def mark_sending(
        self, message: Message, thread_ts: str, digest: str, lookup_at: float
    ) -> None:
        """Record that a post is about to be made, and where and when to look it up.

        A lookup starts from the last ts that Slack gave us there, since our clock may be wrong.
        It may find any of the message's posts, so the digest is cleared if their words differ.
        """
        changes = """sent_version = ?3, thread_ts = ?4, due_at = ?6, lookups = 0,
            shown_digest = CASE WHEN lookup_after = '' OR shown_digest = ?5 THEN ?5 ELSE '' END,
            lookup_after = CASE WHEN lookup_after <> '' THEN lookup_after ELSE COALESCE(
                (SELECT MAX(p.ts) FROM messages p WHERE p.channel = ?2 AND p.ts <> ''), '0') END"""
        args = message.wanted, thread_ts, digest, lookup_at
        if not await self._apply_to(message, Trigger.SEND, changes, *args):
            raise IllegalTransition(f"message {message.key} may not be posted")

    async def mark_posted(self, message: Message, ts: str, now: float) -> None:
        """Store the post's ts. An edit follows if we do not know which words it has."""
        changes = """ts = ?3, shown = sent_version, failures = 0, due_at = ?4,
            wanted = CASE WHEN shown_digest = '' THEN wanted + 1 ELSE wanted END"""
        if not await self._apply_to(message, Trigger.CONFIRM, changes, ts, now):
            raise IllegalTransition(f"message {message.key} was not being posted")
        if message.is_fold:
            # Its endings keep its key, so that they post only what it left out.
            await self._apply(
                Trigger.UNFOLD, "folded_into = ?1 WHERE folded_into = ?1", message.key
            )

    async def postpone(self, message: Message, until: float) -> None:
        """Store the given message's counts, and when to try its post or lookup again.

        Pass it as it was read before its post, if that post certainly had no effect.
        """
        trigger = Trigger.DOUBT if message.may_have_arrived else Trigger.NOT_SENT
        changes = "due_at = ?3, failures = ?4, simplification = ?5, lookup_after = ?6, lookups = ?7"
        args = message.failures, message.simplification, message.lookup_after, message.lookups
        await self._apply_to(message, trigger, changes, until, *args)

    async def give_up(self, message: Message, now: float) -> None:
        """Never post this version. If a newer one is already wanted, that is tried instead."""
        changes = """shown = ?3, shown_digest = '', failures = 0, due_at = ?4
                     WHERE key = ?1 AND channel = ?2 AND wanted = ?3"""
        await self._apply(
            Trigger.GIVE_UP, changes, message.key, message.channel, message.wanted, now
        )
        if message.is_fold:
            # Each ending is posted by itself. Counting a failure keeps it out of another fold.
            changes = f"folded_into = '', failures = 1, urgency = {Urgency.ENDING:d}"
            await self._apply(Trigger.UNFOLD, f"{changes} WHERE folded_into = ?1", message.key)

    async def fold(self, keys: Sequence[str], into: str) -> list[str]:
        """Fold those endings that still can be, and return their keys.

        They and their unposted cards are no longer urgent. A posted card's last edit still is.
        """
        routine, listed = f"urgency = {Urgency.ROUTINE:d}", marks(2, len(keys))
        changes = f"{routine}, folded_into = ?1 WHERE key IN ({listed}) AND {FOLDABLE}"
        folded = await self._apply(Trigger.FOLD, changes, into, *keys)
        await self._run(
            f"""UPDATE messages SET {routine} WHERE state <> 'posted' AND key IN (
                    SELECT parent FROM messages WHERE state = 'folded' AND folded_into = ?1)""",
            into,
        )
        return [key for key in keys if key in folded]

    async def mark_edited(self, message: Message, digest: str, now: float) -> None:
        """Record that this version needs no more editing."""
        changes = "shown = ?3, shown_digest = ?4, failures = 0, due_at = ?5"
        await self._apply_to(message, Trigger.EDIT, changes, message.wanted, digest, now)

    async def postpone_edit(self, message: Message, until: float) -> None:
        """Store a failed edit. The digest is cleared, as we no longer know what Slack shows."""
        changes = "due_at = ?3, failures = ?4, simplification = ?5, shown_digest = ''"
        args = until, message.failures, message.simplification
        await self._apply_to(message, Trigger.EDIT, changes, *args)

    async def post_again(self, message: Message) -> None:
        """Forget a post that can no longer be edited, so that a new one is made.

        It goes to where its watch's thread is now, which may have moved since.
        """
        changes = """ts = '', lookup_after = '', cleanup_since = NULL, failures = 0,
            simplification = 0, channel = COALESCE(
                (SELECT w.channel FROM watches w WHERE w.id = messages.watch_id), channel)"""
        await self._apply_to(message, Trigger.LOSE, changes)

    # The sender's other records

    async def follow_up(self, key: str, now: float) -> None:
        """Want the replies that share the files which the message cannot show itself."""
        message = await self.get(key)
        if not (message and message.copy_progress):
            return
        sql = "SELECT channel FROM watches WHERE id = ?1"
        if channel := await self._value(sql, message.watch_id):
            copy_progress, wants = follow_up(message, message.copy_progress, channel)
            await self.set_copy_progress(key, copy_progress)
            for want in wants:
                await self.want(want, now)

    async def set_copy_progress(self, key: str, copy_progress: CopyProgress) -> None:
        sql = "UPDATE messages SET copy_progress = ?2 WHERE key = ?1"
        await self._run(sql, key, COPY_PROGRESS.dump(copy_progress))

    async def count_failure(self, key: str) -> int:
        sql = "UPDATE messages SET failures = failures + 1 WHERE key = ?1 RETURNING failures"
        return int(await self._value(sql, key) or 1)

    async def put_off(self, key: str, until: float) -> None:
        await self._run("UPDATE messages SET due_at = ?2 WHERE key = ?1", key, until)
        self._notify(Topic.SEND)

    async def recheck(self, key: str, at: float) -> None:
        """Edit the message again and search for duplicates of it.

        A replica that lost its lease may have posted it too, or edited it back to older words.
        """
        await self._run(
            """UPDATE messages SET cleanup_since = ?2, shown_digest = '',
                   wanted = CASE WHEN state = 'posted' THEN wanted + 1 ELSE wanted END,
                   due_at = CASE WHEN state = 'posted' THEN ?2 ELSE due_at END
               WHERE key = ?1""",
            key,
            at,
        )
        self._notify(Topic.SEND)

    async def request_cleanup(self, key: str, now: float) -> None:
        await self._run("UPDATE messages SET cleanup_since = ?2 WHERE key = ?1", key, now)

    async def mark_cleaned_up(self, key: str, since: float) -> None:
        """Close the request made at `since`. One made during the search stays open."""
        sql = "UPDATE messages SET cleanup_since = NULL WHERE key = ?1 AND cleanup_since = ?2"
        await self._run(sql, key, since)

    # The copier's records

    async def save_copy_progress(self, key: str, copy_progress: CopyProgress) -> None:
        """Store the copier's progress as a new version. Keeps which pictures have been shared."""
        stored = await self.copy_progress(key) or CopyProgress()
        copy_progress = replace(copy_progress, carried=stored.carried, late=stored.late)
        await self._run(
            """UPDATE messages SET copy_progress = ?2, wanted = wanted + 1
               WHERE key = ?1 AND state <> 'given_up'""",
            key,
            COPY_PROGRESS.dump(copy_progress),
        )
        self._notify(Topic.SEND)

    async def stop_waiting_for_copy(self, key: str, now: float, again_at: float | None) -> None:
        """Let the message be sent now. The copier comes back to it at `again_at`, if given."""
        await self._run(
            f"""UPDATE messages SET copy_at = ?3,
                    due_at = CASE WHEN {NOT_BACKING_OFF} THEN ?2 ELSE due_at END
                WHERE key = ?1""",
            key,
            now,
            again_at,
        )
        await self._hurry_if_unseen(key)
        self._notify(Topic.SEND)

    async def _hurry_if_unseen(self, key: str) -> None:
        """Put pictures that missed their fold before the replies of jobs that it did show."""
        sql = "SELECT folded_into FROM messages WHERE key = ?1 AND state <> 'posted'"
        fold_key = await self._value(sql, key)
        fold, message = (
            (await self.get(fold_key), await self.get(key)) if fold_key else (None, None)
        )
        if fold and message and isinstance(fold.content, Fold) and message.first_sight:
            shown = {file.id for files in fold.content.pictures.values() for file in files}
            if shown.isdisjoint(file.id for file in message.first_sight):
                await self._run(
                    "UPDATE messages SET urgency = ?2 WHERE key = ?1", key, int(Urgency.CARD)
                )


def _state_after(trigger: Trigger) -> str:
    """SQL for a row's state after the trigger."""
    cases = " ".join(f"WHEN '{old}' THEN '{new}'" for old, new in TRANSITIONS[trigger].items())
    return f"CASE messages.state {cases} ELSE messages.state END"


def message_from_row(row: Row) -> Message:
    values = dict(zip(FIELDS, row, strict=True))
    values["state"] = MessageState(values["state"])
    values["content"] = _content(values["key"], values["content"])
    values["copy_progress"] = _copy_progress(values["key"], values["copy_progress"])
    return Message(**values)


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
