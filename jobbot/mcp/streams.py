"""Holds what has been read of a stream until a call returns it, a page at a time."""

import asyncio
from dataclasses import dataclass, field

from jobbot.core.secrets import Scrubber
from jobbot.standalone.following import PollResult

LONGEST_PAGE = 12_000  # characters, of text and data together

MORE_STREAM = "There is more to come. Call stream-job again: it goes on from here."
READ_LOST = "A read of the stream was lost, so it may be incomplete."
WAS_EMPTY = "The stream was empty. Chunks are read only once, so an earlier call may have had them."


@dataclass
class Unreturned:
    """What has been read of a stream and not yet returned. It exists nowhere else."""

    last: PollResult
    scrubber: Scrubber
    text: str = ""
    data: str = ""
    was_empty: bool = True
    lost_a_read: bool = False
    has_ended: bool = False  # or the backend has forgotten the job
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    answering: asyncio.Lock = field(default_factory=asyncio.Lock)

    def add(self, result: PollResult) -> None:
        self.text = self.scrubber.text(self.text + result.streamed)  # a key may span two reads
        self.data += result.streamed_data
        self.was_empty &= not (self.text or self.data)
        self.lost_a_read |= result.lost_a_read
        self.last = result.after(self.last)

    @property
    def is_full(self) -> bool:
        return len(self.text) + len(self.data) >= LONGEST_PAGE

    def page(self, saved_in: str) -> tuple[PollResult, list[str]]:
        """The next part and its notes. It stays here until it is passed to `remove`."""
        data = self.data[:LONGEST_PAGE]
        data = data[: data.rfind("\n") + 1] or data  # whole rows, unless one fills a page
        text = self.text[: LONGEST_PAGE - len(data)]
        has_more = (text, data) != (self.text, self.data)
        if snapshot := self.last.snapshot:
            # Files come once, with the last page. The text that it repeats came in the pages.
            files = tuple(o for o in snapshot.outputs if o.name != "stream.txt" and not has_more)
            own_text = "" if snapshot.text_was_streamed else snapshot.text
            snapshot = snapshot.model_copy(update={"outputs": files, "text": own_text})
        notes = [
            MORE_STREAM * (has_more or not (self.has_ended or self.last.final)),
            READ_LOST * self.lost_a_read,
            WAS_EMPTY * (self.has_ended and self.was_empty and not saved_in),
        ]
        return PollResult(
            self.last.key, snapshot, self.last.poll_error, text, data, saved_in
        ), notes

    def remove(self, page: PollResult) -> None:
        self.text = self.text[len(page.streamed) :]
        self.data = self.data[len(page.streamed_data) :]
