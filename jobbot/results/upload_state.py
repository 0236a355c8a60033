"""Tracks the upload of one message's files: which are in Slack, and why others are not."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.message import CopyProgress, Results, SlackFile, part_name
from jobbot.core.snapshot import Output
from jobbot.store import Store
from jobbot.store.outputs import OutputKey

AT_ONCE = 4
WILL_TRY_AGAIN = "the upload to Slack failed, and will be tried again"
GAVE_UP = "the upload to Slack kept failing"


class Upload(Protocol):
    """Uploads one file to Slack."""

    async def __call__(self, name: str, data: bytes, *, picture: bool) -> SlackFile: ...


@dataclass(frozen=True)
class Item:
    """One output of one of the message's jobs."""

    number: int  # of its job, within the message
    key: OutputKey
    output: Output

    @property
    def part(self) -> str:
        return part_name(self.number, self.key.place)


def given_up(progress: CopyProgress) -> CopyProgress:
    """The same progress, with its problems reworded so that none promises another try."""
    problems = progress.problems.items()
    reworded = {part: GAVE_UP if why == WILL_TRY_AGAIN else why for part, why in problems}
    return replace(progress, problems=reworded)


class UploadState:
    """One message's copy progress, saved after each upload so that a restart repeats none."""

    def __init__(self, store: Store, key: str, results: Results, progress: CopyProgress) -> None:
        self.store, self.key, self.results, self.progress = store, key, results, progress
        self.unfinished = False  # an upload is worth another try
        self.items = [
            Item(number, OutputKey(str(job.key), job.attempt, place), output)
            for number, place, output in results.outputs
            if (job := results.jobs[number])
        ]

    @contextlib.asynccontextmanager
    async def trying(self, part: str) -> AsyncIterator[None]:
        """Note why a part could not be copied, and let the other parts go on."""
        try:
            yield
        except (GiveUp, TryLater, NeedsAdmin) as fault:
            reason = str(fault)
            if not isinstance(fault, GiveUp):
                self.unfinished, reason = True, WILL_TRY_AGAIN
            self.progress = replace(
                self.progress, problems={**self.progress.problems, part: reason}
            )

    async def add(self, part: str, file: SlackFile) -> None:
        problems = {name: why for name, why in self.progress.problems.items() if name != part}
        files = {**self.progress.files, part: file}
        self.progress = replace(self.progress, files=files, problems=problems)
        async with self.store.transaction() as db:
            await db.messages.save_copy_progress(self.key, self.progress)

    async def skip_repeat(self, item: Item) -> None:
        """Leave out an output that has the same bytes as another."""
        repeats = tuple(dict.fromkeys((*self.progress.repeats, item.part)))
        self.progress = replace(self.progress, repeats=repeats)
        await self.mark_delivered([item])

    async def mark_delivered(self, items: Iterable[Item]) -> None:
        async with self.store.transaction() as db:
            for item in items:
                await db.outputs.delivered(item.key)

    async def for_each_item(self, work: Callable[[Item], Awaitable[None]]) -> None:
        """Do the work on every output, a few at a time."""
        waiting = iter(self.items)

        async def worker() -> None:
            for item in waiting:
                async with self.trying(item.part):
                    await work(item)

        async with asyncio.TaskGroup() as workers:
            for _ in range(min(AT_ONCE, len(self.items))):
                workers.create_task(worker())
