"""Record what the sender learns: where a watch's thread is, and whether it is public."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from jobbot.alerts import announce as alerts
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.message import Message, Results, Stopped, WantedMessage
from jobbot.core.watch import Asker, Watch
from jobbot.store.change import Change, Context
from jobbot.tracker import unwatching, watching


class Threads:
    """The sender's changes to watches, each in one transaction."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def posted(self, message: Message, ts: str) -> Watch | None:
        """Record a post's ts. For a card, returns its watch as it was before."""
        async with self._context.change() as change:
            await change.db.messages.mark_posted(message, ts, change.now)
            if message.copy_progress and message.copy_progress.done:
                await change.db.messages.follow_up(message.key, change.now)
            if not message.is_card:
                return None
            watch = await change.watch(message.watch_id)
            await change.db.watches.save(replace(watch, card_ts=ts, response_url=""))
            return watch

    async def forget_response_url(self, watch_id: str) -> None:
        async with self._context.change() as change:
            await change.db.watches.save(replace(await change.watch(watch_id), response_url=""))

    async def move(self, watch_id: str, direct: Mapping[str, str]) -> None:
        """Begin the thread again in direct messages. `direct` maps each user to their channel.

        The first user gets this watch. The others each get a new one, of the jobs that they want,
        unless the ending was told.
        """
        (user, channel), *others = direct.items()
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            ending = await change.db.messages.get(watch.ending_key)
            is_told = watch.stopped or (ending and (ending.ts or ending.folded_into))
            for other, theirs in others:
                if not is_told:
                    await _begin_again(change, watch, Asker(other, theirs))
                await _pass_on_stop(change, watch, other, theirs)
            for other in (each for each in watch.mentions if each != user):
                await change.db.watches.remove_follower(watch.id, other)
                if watch.open and user in watch.mentions:
                    numbers = list(await change.db.watches.candidates(watch.id))
                    watch = (await unwatching.release(change, watch, other, numbers)).watch
            mentions = tuple(each for each in watch.mentions if each == user)
            watch = replace(
                watch, channel=channel, thread="", card_ts="", public=False, mentions=mentions
            )
            await change.db.watches.save(watch)
            await change.db.messages.move(watch.id, watch.card_key, channel)

    async def set_visibility(self, channel: str, *, public: bool) -> None:
        """Record whether a channel is public and, if so, send the alerts that waited for that."""
        async with self._context.change() as change:
            for watch in await change.db.watches.of_unknown_visibility(channel):
                await change.db.watches.save(replace(watch, public=public))
                if public:
                    candidates = await change.db.watches.candidates(watch.id)
                    await _announce_past_rounds(change, watch)
                    for job in itertools.chain(*candidates.values()):
                        await alerts.publish(change, job, watch)


async def _begin_again(change: Change, watch: Watch, asker: Asker) -> None:
    jobs = tuple(
        Candidates(tuple(job.key for job in each), named=len(each) == 1)
        for number, each in (await change.db.watches.candidates(watch.id)).items()
        if watch.wants(asker.user, number)
    )
    if jobs:
        command = WatchJobs(jobs, watch.label, watch.streaming, watch.warning)
        await watching.begin(change, asker, command)


async def _pass_on_stop(change: Change, watch: Watch, user: str, channel: str) -> None:
    """Tell the person that the watch was stopped, if its thread could not."""
    notice = await change.db.messages.get(watch.key_for("stopped"))
    if notice and not notice.ts and isinstance(notice.content, Stopped):
        content = replace(notice.content, mentions=(user,))
        want = WantedMessage(f"{notice.key}:{user}", channel, content)
        await change.db.messages.want(want, change.now)


async def _announce_past_rounds(change: Change, watch: Watch) -> None:
    """Alert on attempts that were retried before we knew. Only their endings record them."""
    for past in range(1, watch.round):
        ending = await change.db.messages.get(replace(watch, round=past).ending_key)
        if ending and isinstance(ending.content, Results):
            for job in ending.content.jobs.values():
                await alerts.announce(change, replace(job, public=True))
