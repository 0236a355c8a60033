"""What a channel has asked to hear, and when."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from jobbot.core.alert import Outage, Recovered
from jobbot.core.commands import Event, Filter


@dataclass(frozen=True)
class Subscription:
    """A channel's filter for one event. An empty backend, endpoint or label matches any."""

    channel: str
    backend: str
    endpoint: str
    label: str
    event: Event
    mention: str = ""

    def takes(self, labels: Collection[str]) -> bool:
        return not self.label or self.label.casefold() in map(str.casefold, labels)

    def is_named_by(self, words: Filter, mention: str) -> bool:
        """Whether `unsubscribe` with these words removes it."""
        return (
            mention in ("", self.mention)
            and words.backend in ("", self.backend)
            and words.endpoint in ("", self.endpoint)
            and words.label.casefold() in ("", self.label.casefold())
            and (not words.events or self.event in words.events)
        )


@dataclass(frozen=True)
class DailyTime:
    """A time on someone's wall clock. One that daylight saving skips comes an hour later."""

    at: time
    zone: str

    def after(self, moment: float) -> float:
        return min(each for each in self._around(moment) if each > moment)

    def by(self, moment: float) -> float:
        """The latest occurrence that is not after the moment."""
        return max(each for each in self._around(moment) if each <= moment)

    def _around(self, moment: float) -> list[float]:
        today = datetime.fromtimestamp(moment, ZoneInfo(self.zone)).date()
        return [self._on(today + timedelta(days)) for days in range(-2, 3)]

    def _on(self, day: date) -> float:
        return datetime.combine(day, self.at, ZoneInfo(self.zone)).timestamp()


@dataclass(frozen=True)
class Channel:
    """A channel's mute and digest, and its wait before a recovery is told."""

    id: str
    muted_until: float | None = None
    held_outages: tuple[Outage, ...] = ()
    digest: DailyTime | None = None
    next_digest_at: float | None = None
    summary: str = ""  # the key that the mute's summary will have, once it has held back a job
    held_recoveries: tuple[Recovered, ...] = ()
    held_mentions: tuple[str, ...] = ()
    recovery_at: float | None = None  # when one of its alerts may next count as recovered
    original: str = field(default="", repr=False)  # the unusable record that this one replaced

    @property
    def due_at(self) -> float | None:
        times = self.muted_until, self.next_digest_at, self.recovery_at
        return min(filter(None, times), default=None)

    def pinging(self, mentions: Iterable[str]) -> Self:
        """The channel, with more people for its mute's summary to ping."""
        return replace(self, held_mentions=tuple(sorted({*self.held_mentions, *mentions})))

    def unmuted(self) -> Self:
        return replace(
            self,
            muted_until=None,
            summary="",
            held_outages=(),
            held_recoveries=(),
            held_mentions=(),
        )
