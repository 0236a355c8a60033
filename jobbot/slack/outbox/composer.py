"""Words a message from what is true at the moment of sending."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from jobbot.core.alert import Alert, HeldBack, JobList, Muted, Outage, Recovered, Recovery, Summary
from jobbot.core.commands import Action
from jobbot.core.errors import StoreUnavailable
from jobbot.core.feed import FeedNotice
from jobbot.core.message import (
    AmbiguousId,
    Card,
    CopyProgress,
    Declined,
    Files,
    Fold,
    Garbled,
    Message,
    RerunFailed,
    Results,
    Started,
    Stopped,
    StreamText,
    Stuck,
)
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Numbered, Watch
from jobbot.core.watch_rules import representative
from jobbot.slack.api import Json
from jobbot.slack.render import (
    alerts,
    card,
    ending,
    feeds,
    fold,
    reruns,
    subscriptions,
    summary,
    updates,
)
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.outputs import WITHOUT_FILES, Simplification, without_files
from jobbot.slack.render.phrases import RenderContext
from jobbot.slack.workspace import Workspace
from jobbot.store import Tables

log = logging.getLogger(__name__)

EVENT_TYPE = "jobbot_message"
TRIES_IN_FULL = 2  # then a plain message replaces one that cannot be rendered


@dataclass(frozen=True)
class Post:
    """A message in words, and where in Slack it goes."""

    draft: Draft
    thread_ts: str = ""
    watch: Watch | None = None
    # We join a channel only to begin a thread. If we are removed during one, we stay out.
    begins_a_thread: bool = False
    pictures: tuple[str, ...] = ()  # the ids of the uploaded pictures that it shows

    def body(self, key: str) -> Json:
        """Slack's arguments. The key is also a block's id, in case Slack drops the metadata."""
        blocks = self.draft.blocks
        return {
            "text": self.draft.text,
            "blocks": [{**blocks[0], "block_id": key}, *blocks[1:]] if blocks else [],
            "metadata": {"event_type": EVENT_TYPE, "event_payload": {"key": key}},
        }


class Composer:
    """Reads what a message is about from the store, and renders it."""

    def __init__(self, db: Tables, workspace: Workspace) -> None:
        self._db, self._workspace = db, workspace

    async def compose(self, message: Message) -> Post | None:
        """Render the message, or return None if it is no longer needed."""
        try:
            return await self._in_full(message)
        except StoreUnavailable:
            raise
        except Exception:
            if message.failures < TRIES_IN_FULL or not _has_plain_form(message):
                raise
            log.exception("Message %s cannot be shown in full", message.key)
        # A fold is given up, so that its endings go one by one.
        return None if message.is_fold else await self._plain(message)

    async def endings(self, keys: Sequence[str]) -> list[fold.Ended]:
        """Each watch and job that these stored endings tell of."""
        found = []
        for key in keys:
            message = await self._db.messages.get(key)
            watch = message and await self._db.watches.get(message.watch_id)
            if message and watch:
                if not isinstance(message.content, Results):
                    raise ValueError(f"message {key} holds no results")
                found += [(watch, job) for job in message.content.jobs.values()]
        return found

    async def _in_full(self, message: Message) -> Post | None:
        """Render the message in the fullest form that Slack has not refused."""
        if isinstance(message.content, Garbled):
            raise ValueError("its content cannot be read")
        files = _files_to_show(message)
        simplification = message.simplification % WITHOUT_FILES
        message = replace(message, copy_progress=files, simplification=simplification)
        post = await (self._of_watch(message) if message.watch_id else self._of_channel(message))
        if post and files:
            shown = (file.id for file in files.pictures if file.id not in files.late)
            post = replace(post, pictures=tuple(shown))
        if post and message.simplification >= Simplification.TEXT_ONLY:
            return replace(post, draft=replace(post.draft, blocks=[]))
        return post

    async def _plain(self, message: Message) -> Post | None:
        watch = await self._db.watches.get(message.watch_id)
        render = updates.plain_card if message.is_card else updates.plain_ending
        return _in_thread(message, watch, render(watch)) if watch else None

    async def _of_watch(self, message: Message) -> Post | None:
        watch = await self._db.watches.get(message.watch_id)
        draft = watch and await self._draft(message, watch)
        return _in_thread(message, watch, draft) if watch and draft else None

    async def _of_channel(self, message: Message) -> Post | None:
        """Render a message that belongs to no one watch."""
        ctx = self._workspace.render_context()
        match content := message.content:
            case Stopped():
                return Post(await self._stopped(content))
            case Alert() if not content.summary:
                return Post(await self._alert(message, content))
            case JobList(page):
                return await self._job_list(message, page)
            case Recovery(recovered):
                return Post(alerts.recovery(ctx, content, await self._alert_links(recovered)))
            case Muted(user, until):
                ctx = await self._workspace.context_with_names([user])
                return Post(subscriptions.muted(ctx, until, user))
            case Fold(keys, pictures):
                endings = await self.endings(keys)
                no_cards_yet = not any(watch.card_ts for watch, _ in endings)
                shown = {} if message.simplification else pictures
                return Post(fold.fold(ctx, endings, shown), begins_a_thread=no_cards_yet)
            case Outage():
                return Post(alerts.outage(ctx, content))
            case FeedNotice():
                return Post(feeds.notice(ctx, content))
            case HeldBack():
                return Post(
                    alerts.held_back(ctx, content, await self._alert_links(content.recoveries))
                )
            case Summary():
                return Post(summary.summary(ctx, content, "Daily digest"))
        return None

    async def _alert(self, message: Message, content: Alert) -> Draft:
        watches = await self._public_watches([content.first.key, *content.latest])
        first = watches.get(content.first.key)
        ctx = await self._workspace.context_with_names([first.owner] if first else [])
        can_retry = (
            content.first.state.failure
            and ctx.backends.can(content.first.key.backend, Action.RETRY)
            and bool(await self._db.alerts.still_failed(message.channel, message.key, most=1))
        )
        return alerts.alert(ctx, content, watches, message.key, can_retry=can_retry)

    async def _job_list(self, message: Message, page: int) -> Post | None:
        alert = await self._db.messages.get(message.key.rpartition(":")[0])
        if not (alert and alert.ts):
            return None
        jobs = await self._db.alerts.job_list(message.channel, alert.key, page)
        watches = await self._public_watches([key for key, *_ in jobs])
        if isinstance(alert.content, Alert):  # it gives the one cause itself
            jobs = [(key, state, "") for key, state, _ in jobs]
        return Post(alerts.job_list(self._workspace.render_context(), jobs, watches), alert.ts)

    async def _alert_links(self, recovered: Sequence[Recovered]) -> dict[str, str]:
        """A link to each alert, or to the summary that was posted in its place."""
        ctx, links = self._workspace.render_context(), {}
        for each in recovered:
            told = await self._db.messages.get(each.alert)
            if told and isinstance(told.content, Alert) and told.content.summary:
                told = await self._db.messages.get(told.content.summary)
            if told and told.ts:
                links[each.alert] = ctx.post(told.channel, told.ts, "Open the alert")
        return links

    async def _public_watches(self, keys: Sequence[JobKey]) -> dict[JobKey, Watch]:
        """One public watch of each job, preferring one that has a thread."""
        found = {}
        for key in keys:
            if public := [watch for watch in await self._db.watches.of_job(key) if watch.public]:
                found[key] = next((watch for watch in public if watch.channel), public[0])
        return found

    async def _draft(self, message: Message, watch: Watch) -> Draft | None:
        """Render a watch's message. Every kind is listed, so that mypy finds a forgotten one."""
        ctx = self._workspace.render_context()
        is_current = watch.open and message.key.startswith(watch.key_for(""))
        match content := message.content:
            case Card():
                jobs = await self._jobs(watch)
                ctx = await self._with_names(card.people_named(watch, jobs.values()))
                return card.card(ctx, watch, jobs)
            case Results() if message.folded_into:
                return ending.remainder(
                    ctx, watch, content, message.copy_progress, message.simplification
                )
            case Results() if content.final or is_current or message.ts:
                cancellers = {job.cancelled_by for job in content.jobs.values()}
                return ending.ending(
                    await self._with_names(cancellers),
                    watch,
                    content,
                    message.copy_progress,
                    message.simplification,
                    is_latest=message.key == watch.ending_key,
                )
            case AmbiguousId():
                return ending.ambiguous_id(ctx, watch, content)
            case Files() if await self._ts_of(message.parent):
                return updates.files(content, message.simplification)
            case RerunFailed():
                return reruns.failed(ctx, watch, content)
            case Declined():
                return updates.declined(ctx, watch, content)
            case Stopped():
                return await self._stopped(content)
            case StreamText():
                return await self._stream(content)
            case Started() if is_current:
                return updates.started(ctx, content)
            case Stuck() if is_current:
                return updates.stuck(ctx, watch, content)
            case Results() | Files() | Started() | Stuck():
                return None  # no longer needed
            case (
                Alert()
                | JobList()
                | Fold()
                | Outage()
                | Recovery()
                | Muted()
                | HeldBack()
                | Summary()
                | FeedNotice()
                | Garbled()
            ):
                return None  # never a watch's: see `_of_channel`
            case _:
                assert_never(content)

    async def _jobs(self, watch: Watch) -> Numbered:
        """The jobs for a card. Once the watch has ended they are the ending's, so both agree."""
        last = None if watch.open else await self._db.messages.get(watch.ending_key)
        if last and not isinstance(last.content, Garbled):
            return last.content.jobs if isinstance(last.content, Results) else {}
        candidates = await self._db.watches.candidates(watch.id)
        return {number: representative(jobs) for number, jobs in candidates.items()}

    async def _stopped(self, content: Stopped) -> Draft:
        return updates.stopped(await self._with_names([content.by]), content)

    async def _with_names(self, users: Iterable[str]) -> RenderContext:
        return await self._workspace.context_with_names(sorted(set(users) - {""}))

    async def _ts_of(self, key: str) -> str:
        message = await self._db.messages.get(key)
        return message.ts if message else ""

    async def _stream(self, content: StreamText) -> Draft | None:
        job = await self._db.jobs.get(content.job)
        if job is None or job.attempt != content.attempt:
            return None
        shown_from = job.stream.length - updates.STREAM_SHOWN
        text = await self._db.jobs.stream_text(content.job, content.attempt, shown_from)
        return updates.stream(text, job.stream, ended=job.state.ended)


def _in_thread(message: Message, watch: Watch, draft: Draft) -> Post:
    thread_ts = watch.thread or ("" if message.is_card else watch.card_ts)
    return Post(draft, thread_ts, watch, begins_a_thread=message.is_card)


def _has_plain_form(message: Message) -> bool:
    """Whether something simpler may replace the message if it cannot be rendered.

    An ending must be told. It waits for its card and its fold, so those must not stay stuck either.
    """
    must_be_told = message.is_ending and not message.folded_into
    return message.is_card or (not message.ts and (must_be_told or message.is_fold))


def _files_to_show(message: Message) -> CopyProgress | None:
    if message.copy_progress is None:
        return None
    if message.simplification >= WITHOUT_FILES:
        return without_files(message.copy_progress)
    return replace(message.copy_progress, late=tuple(file.id for file in message.late_pictures))
