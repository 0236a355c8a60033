"""Tracks one try at a message's files: which are in Slack, and why others are not."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from jobbot.core.clock import Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.message import CopyProgress, Results, SlackFile, part_name
from jobbot.core.snapshot import Output
from jobbot.core.watch_rules import COPY_WAIT
from jobbot.results.fetcher import DownloadLater, Fetcher
from jobbot.runtime.tasks import steady_time
from jobbot.store import Store
from jobbot.store.files import StoredFile
from jobbot.store.outputs import OutputKey

WILL_TRY_AGAIN = "the upload to Slack failed, and will be tried again"
GAVE_UP = "the upload to Slack kept failing"

# A try goes on without its slow downloads early enough for a sheet of the others to be in time.
DOWNLOAD_WAIT = COPY_WAIT - 4
# How long a message waits for its lesser files, such as a ZIP. The wait saves an edit.
WAIT_AFTER_PICTURES = 0.3
WAIT_WITHOUT_PICTURES = 5.0


@dataclass(frozen=True)
class Item:
    """One output of one of the message's jobs."""

    number: int  # of its job, within the message
    key: OutputKey
    output: Output

    @property
    def part(self) -> str:
        return part_name(self.number, self.key.place)


class _StillDownloading(Exception):
    """The download goes on, and the next try waits for it again."""


def given_up(progress: CopyProgress) -> CopyProgress:
    """The same progress, with its problems reworded so that none promises another try."""
    problems = progress.problems.items()
    reworded = {part: GAVE_UP if why == WILL_TRY_AGAIN else why for part, why in problems}
    return replace(progress, problems=reworded)


class UploadState:
    """One message's copy progress, saved so that a restart repeats no upload."""

    def __init__(
        self,
        store: Store,
        fetcher: Fetcher,
        clock: Clock,
        key: str,
        results: Results,
        progress: CopyProgress,
    ) -> None:
        self.store, self._fetcher, self._clock = store, fetcher, clock
        self.key, self.results, self.progress = key, results, progress
        self.upload_failed = False  # and is worth another try
        self.downloads_at: list[float] = []  # when to come back for each unfinished download
        self.items = [
            Item(number, OutputKey(str(job.key), job.attempt, place), output)
            for number, place, output in results.outputs
            if (job := results.jobs[number]) and part_name(number, place) not in progress.repeats
        ]
        self._is_awaited = not progress.tries  # the message is not yet free to be posted
        self._downloaded_at = steady_time()

    @contextlib.contextmanager
    def trying(self, part: str) -> Iterator[None]:
        """Note why a part could not be copied, and let the other parts go on."""
        try:
            yield
        except _StillDownloading:
            self.downloads_at.append(self._clock())
        except DownloadLater as fault:
            self.downloads_at.append(fault.at)
            self.note_problem(part, f"{fault}, and will be tried again")
        except (TryLater, NeedsAdmin):
            self.upload_failed = True
            self.note_problem(part, WILL_TRY_AGAIN)
        except GiveUp as fault:
            self.note_problem(part, str(fault))

    def note_problem(self, part: str, why: str | None) -> None:
        problems = {**self.progress.problems, part: why}
        self.progress = replace(self.progress, problems={p: w for p, w in problems.items() if w})

    async def download(self, item: Item) -> StoredFile:
        """Wait for the output, as long as the message's downloads keep finishing."""
        while (left := self._downloaded_at + DOWNLOAD_WAIT - steady_time()) > 0.001:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    file = await self._fetcher.file(item.key, item.output.url)
                self._downloaded_at = steady_time()
                return file
        raise _StillDownloading

    async def add(self, part: str, file: SlackFile, *, is_stored: bool = False) -> None:
        """Note an upload. One that is stored with its output need not cost the message an edit."""
        self.note_problem(part, None)
        self.progress = replace(self.progress, files={**self.progress.files, part: file})
        if self._is_awaited or not is_stored:
            await self._save()

    async def plan(self, bundles: Mapping[str, tuple[str, ...]]) -> None:
        """Record what new sheets and ZIPs hold, so that a late output goes into another."""
        if bundles:
            self.progress = replace(self.progress, bundles={**self.progress.bundles, **bundles})
            await self._save()

    async def skip_repeat(self, item: Item) -> None:
        """Leave out an output that has the same bytes as another."""
        self.note_problem(item.part, None)
        self.progress = replace(self.progress, repeats=(*self.progress.repeats, item.part))
        await self.mark_delivered([item])

    async def mark_delivered(self, items: Iterable[Item]) -> None:
        async with self.store.transaction() as db:
            for item in items:
                await db.outputs.delivered(item.key)

    async def stop_waiting(self, rest: Collection[asyncio.Task[None]], *, shown: bool) -> None:
        """Let the message be posted, unless the rest ends in a moment, and with it the try.

        `shown` says whether it has pictures or videos, which have now been tried.
        """
        wait = WAIT_AFTER_PICTURES if shown else WAIT_WITHOUT_PICTURES
        if self._is_awaited and rest and (await asyncio.wait(rest, timeout=wait))[1]:
            self._is_awaited = False
            async with self.store.transaction() as db:
                await db.messages.save_copy_progress(self.key, self.progress)
                await db.messages.stop_waiting_for_copy(self.key, self._clock(), again_at=0)

    async def share(self) -> None:
        """Want replies for the files so far that the message cannot show."""
        async with self.store.transaction() as db:
            await db.messages.save_copy_progress(self.key, self.progress)
            await db.messages.follow_up(self.key, self._clock())

    async def _save(self) -> None:
        async with self.store.transaction() as db:
            await db.messages.save_copy_progress(self.key, self.progress)
